"""Work on a second core that needs the whole run, which is too large to send to another process."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def meanwhile(work: Callable[[], object], *, fork: bool) -> Iterator[None]:
    """Do `work` by the end of the block: in a forked child if `fork` is set and that is safe.

    Work that fails in the child is done again here, so that its error is raised as usual.
    """
    child = os.fork() if fork and threading.active_count() == 1 else None
    if child == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    done = False
    try:
        yield
        if child:
            done, child = os.waitpid(child, 0)[1] == 0, None
    finally:
        if child:
            os.kill(child, signal.SIGINT)
            os.waitpid(child, 0)
    if not done:
        work()
