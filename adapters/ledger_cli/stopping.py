"""Turning Ctrl-C and SIGTERM into an orderly stop."""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import anyio

from ledger_cli.watching import say

T = TypeVar("T")


class Signals:
    """The first signal calls `stop`. A second ends the process, and leaves the run interrupted."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._stop: Callable[[str], None] | None = None

    def stop_with(self, stop: Callable[[str], None]) -> None:
        self._stop = stop
        if self.received is not None:
            stop(f"Stopped by {self.received.name}.")

    async def around(self, work: Callable[[], Awaitable[T]]) -> T:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._listen, signals)
                    result = await work()
                    tasks.cancel_scope.cancel()
            except ExceptionGroup as group:
                raise _first(group) from None
        return result

    async def _listen(self, signals: AsyncIterator[signal.Signals]) -> None:
        async for received in signals:
            if self.received is not None:
                os._exit(128 + received)
            self.received = received
            if self._stop is not None:
                self.stop_with(self._stop)
            say("Stopping: cleaning up, then sealing. Press Ctrl-C again to quit at once.")


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
