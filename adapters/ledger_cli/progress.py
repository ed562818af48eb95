"""A progress bar on standard error, which appears only on a terminal and for long work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Final

from ledger_cli.terminal import inert
from ledger_core import Progress

_PATIENCE_SECONDS: Final = 0.4


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[Progress], None]]:
    """Yields the function to report progress to."""
    due = time.monotonic() + _PATIENCE_SECONDS if sys.stderr.isatty() else float("inf")
    update: Callable[[Progress], None] | None = None

    def report(progress: Progress) -> None:
        nonlocal update
        if update is None and time.monotonic() >= due:
            update = stack.enter_context(_bar(label))
        if update is not None:
            update(progress)

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(label: str) -> Iterator[Callable[[Progress], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    # Lines printed meanwhile go above the bar, unless standard output leads elsewhere.
    with Bar(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(escape(inert(label)))
        yield lambda progress: bar.update(task, completed=progress.done, total=progress.total)
