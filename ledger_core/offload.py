"""Waiting for the disk without blocking the event loop."""

import threading
from collections.abc import Callable


async def offload(work: Callable[[], object]) -> None:
    """Run `work` in a thread, exactly once and to its end, even if the task is cancelled."""
    import anyio.to_thread

    pending, running = [work], threading.Lock()

    def once() -> None:
        with running:
            if pending:
                pending.pop()()

    try:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(once)
    except anyio.get_cancelled_exc_class():
        # asyncio's own `Task.cancel` pierces the shield.
        once()
        raise
