"""The verdicts of the runs that a list shows. A large run is verified while the list is read."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Final

from attrs import frozen

from ledger_core import Finding, NotARun, Progress, Result, verify
from ledger_core.model.statuses import Integrity, Status
from ledger_web.freshness import Freshness

_PATIENCE_SECONDS: Final = 1
_KEPT: Final = 2000


@frozen
class Verdict:
    integrity: Integrity
    status: Status | None
    counts: Counter[Status]
    finding: Finding | None

    @classmethod
    def of(cls, result: Result) -> "Verdict":
        counts = Counter(instance.status for instance in result.instances)
        return cls(result.integrity, result.status, counts, next(iter(result.findings), None))


class Verdicts:
    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        # Two, so that one large run does not hold up the rest.
        self._workers = ThreadPoolExecutor(2)
        self._known: dict[Path, tuple[Freshness, Future[Verdict | None]]] = {}

    def of(self, runs: Sequence[Path]) -> dict[Path, Verdict | None]:
        """None for a run that is still being verified, or has just gone."""
        with self._lock:
            futures = {run: self._future(run) for run in runs}
            for oldest in list(self._known)[:-_KEPT]:
                del self._known[oldest]
        done = wait(futures.values(), _PATIENCE_SECONDS).done
        return {run: future.result() if future in done else None for run, future in futures.items()}

    def close(self) -> None:
        self._closed = True
        self._workers.shutdown(wait=False, cancel_futures=True)

    def _future(self, run: Path) -> Future[Verdict | None]:
        known = self._known.pop(run, None)
        if known is None or not known[0].holds():
            freshness = Freshness(run)
            known = freshness, self._workers.submit(self._verify, run, freshness)
        self._known[run] = known
        return known[1]

    def _verify(self, run: Path, freshness: Freshness) -> Verdict | None:
        began = time.monotonic()
        try:
            return Verdict.of(verify(run, progress=self._pulse))
        except NotARun:
            return None
        finally:
            freshness.took(time.monotonic() - began)

    def _pulse(self, _: Progress) -> None:
        if self._closed:
            raise InterruptedError
