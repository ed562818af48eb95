"""How long what was learned by verifying a run may be used again."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

# Two writes this close together can have the same time, on a file system with a coarse clock.
_TICK_NANOSECONDS: Final = 2_000_000_000
_LEAST_SECONDS: Final = 10
_COSTS: Final = 50


class Freshness:
    """Made just before a run is verified.

    It ends when any file changes, and after a while in any case, as a failing disk changes no time.
    """

    def __init__(self, run: Path) -> None:
        self._run, self._stamp = run, _stamp(run)
        self._expires = float("inf")

    def took(self, seconds: float) -> None:
        """Start the clock. A large run gets longer, so that verifying stays a small load."""
        self._expires = time.monotonic() + _LEAST_SECONDS + _COSTS * seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._expires

    def holds(self) -> bool:
        return not self.expired and self._stamp is not None and self._stamp == _stamp(self._run)


def _stamp(run: Path) -> int | None:
    """Of every name, size and change time, which no program can set back. None: cannot be told."""
    now, seen, pending = time.time_ns(), [], [str(run)]
    with suppress(OSError):
        while pending:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    found = entry.stat(follow_symlinks=False)
                    if abs(now - found.st_ctime_ns) < _TICK_NANOSECONDS:
                        return None
                    seen.append((entry.path, found.st_ino, found.st_size, found.st_ctime_ns))
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        return hash(frozenset(seen))
    return None
