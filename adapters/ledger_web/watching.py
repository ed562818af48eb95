"""The runs that someone is looking at, in full and up to date."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from ledger_core import Follower, Result
from ledger_web.freshness import Freshness

_IDLE_SECONDS: Final = 60
_ENDED_KEPT: Final = 4


class _Watch:
    def __init__(self, run: Path) -> None:
        self.lock, self.asked = threading.Lock(), time.monotonic()
        self.result: Result | None = None
        self._run = run

    def refreshed(self) -> Result:
        if self.result is None or not self._can_go_on(self.result):
            # Following reads only what is new, so a live run too is read afresh now and then.
            self.result, began = None, time.monotonic()
            self._freshness, self._follower = Freshness(self._run), Follower(self._run)
            self.result = self._follower.poll()
            self._freshness.took(time.monotonic() - began)
        elif self.result.running:
            self.result = self._follower.poll()
        return self.result

    def _can_go_on(self, result: Result) -> bool:
        return not self._freshness.expired if result.running else self._freshness.holds()


class Watches:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The one that was asked for longest ago comes first.
        self._watches: dict[Path, _Watch] = {}

    @contextmanager
    def reading(self, run: Path) -> Iterator[Result]:
        """The run as it stands. Its detail stays still only inside the block."""
        with self._lock:
            self._forget()
            self._watches[run] = watch = self._watches.pop(run, None) or _Watch(run)
            watch.asked = time.monotonic()
        with watch.lock:
            yield watch.refreshed()

    def _forget(self) -> None:
        watches, long_ago = self._watches.items(), time.monotonic() - _IDLE_SECONDS
        ended = [run for run, it in watches if it.result and not it.result.running]
        idle = [run for run, it in watches if it.asked < long_ago and not it.lock.locked()]
        for run in {*ended[:-_ENDED_KEPT], *idle}:
            del self._watches[run]
