"""Long work in a thread, which is called off when whoever asked for it goes away."""

import math
import threading
from collections.abc import Callable
from typing import TypeVar

import anyio
from starlette.requests import Request

from ledger_core.errors import LedgerError, ungrouped

T = TypeVar("T")
# To be called now and then by the work. It raises once the work is called off.
Pulse = Callable[[object], None]


class CalledOff(LedgerError):
    def __init__(self) -> None:
        super().__init__("It took too long, or the page was closed, so it was called off.")


async def errand(request: Request, work: Callable[[Pulse], T], seconds: float = math.inf) -> T:
    """Read the request's body first, if it is needed."""
    called_off = threading.Event()

    def pulse(_: object) -> None:
        if called_off.is_set():
            raise CalledOff

    async def listen(scope: anyio.CancelScope) -> None:
        with anyio.move_on_after(seconds):
            while (await request.receive())["type"] != "http.disconnect":
                pass
        scope.cancel()

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(listen, tasks.cancel_scope)
            result = await anyio.to_thread.run_sync(work, pulse, abandon_on_cancel=True)
            tasks.cancel_scope.cancel()
            return result
    except ExceptionGroup as group:
        raise ungrouped(group) from None
    finally:
        called_off.set()
    raise CalledOff
