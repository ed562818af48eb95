"""Verifying many runs, on any executor."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final

from ledger_core.errors import Damage
from ledger_core.model.result import Result
from ledger_core.verify.faces import damaged, verify

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_LARGEST_BATCH: Final = 32


def verify_many(
    paths: Iterable[str | os.PathLike[str]], executor: "Executor | None" = None
) -> Iterator[Result]:
    """A result for each path, in order. A run that cannot be verified is damaged, and no more."""
    runs = [Path(path) for path in paths]
    if executor is None:
        yield from map(_verify_one, runs)
        return
    # Sending small runs one at a time would cost more than verifying them.
    size = min(_LARGEST_BATCH, len(runs) // _LARGEST_BATCH + 1)
    batches = [runs[start : start + size] for start in range(0, len(runs), size)]
    futures: list[Future[list[Result]] | None] = [_submit(executor, batch) for batch in batches]
    try:
        for batch, future in zip(batches, futures, strict=True):
            # A dead worker says nothing about its runs, so they are verified here instead.
            lost = future is None or future.exception() is not None
            yield from _verify_batch(batch) if lost or future is None else future.result()
    finally:
        for future in filter(None, futures):
            future.cancel()


def _submit(executor: "Executor", batch: list[Path]) -> "Future[list[Result]] | None":
    from concurrent.futures import BrokenExecutor

    try:
        return executor.submit(_verify_batch, batch)
    except BrokenExecutor:
        return None


def _verify_batch(runs: list[Path]) -> list[Result]:
    return [_verify_one(run) for run in runs]


def _verify_one(run: Path) -> Result:
    try:
        return verify(run)
    except Exception as error:
        return damaged(run, Damage("unverifiable", ".", str(error) or type(error).__name__))
