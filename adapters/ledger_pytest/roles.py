"""The three kinds of pytest process: one alone, and pytest-xdist's workers and their controller."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import pytest

from ledger_core.store.writer import run_started
from ledger_pytest.book import Book
from ledger_pytest.recording import Recording, Running, stopping_pytest

_KEY: Final = "ledger"
_NOT_PASSING: Final = ("error", "failed", "not run")


def record_exit(book: Book, name: str, status: int, *, tested: bool = True) -> None:
    """A case for the process itself. If nothing was `tested`, a clean exit proves nothing."""
    with book.run.case(name) as case, case.step("End the session") as step:
        if status == pytest.ExitCode.INTERRUPTED:
            step.halt("CANCELLED", "pytest was interrupted.")
        else:
            step.check("pytest exits with 0", int(status), "eq", 0, required=tested or bool(status))


class Alone(Running):
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self.open()

    def finish(self, book: Book, status: int) -> dict[Path, str | None]:
        """Seal, and return each run of the session with its head, if that is known."""
        self.record_the_rest(book)
        if status and not any(self.outcomes[outcome] for outcome in _NOT_PASSING):
            record_exit(book, "pytest session", status)
        book.run.__exit__(None, None, None)
        return {book.run.directory: book.run.head}


class Worker(Running):
    def __init__(self, given: dict[str, Any], name: str) -> None:
        root, self._group, self._shard = given[_KEY]
        super().__init__(Path(root), name)
        self._id = given["workerid"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self.open(self._group, self._shard)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        """Seals before the controller hears that this worker has finished."""
        if (book := self.book) is None:
            return
        with stopping_pytest():
            self.end_case(book)
            if not any(self.outcomes[it] for it in ("passed", "xpassed", *_NOT_PASSING)):
                # An idle worker's run would be INCONCLUSIVE, and fail `ledger verify` of them all.
                record_exit(book, f"pytest worker {self._id}", exitstatus)
            book.run.__exit__(None, None, None)
        session.config.workeroutput[_KEY] = book.run.directory.name, book.run.head


class Controller(Recording):
    """Its own run is the last shard. If it dies, the workers stop early and seal, but that run
    stays interrupted, so the whole cannot pass."""

    def __init__(self, root: Path, name: str) -> None:
        self._group = run_started(name, "harness").run
        super().__init__(root / self._group, name)
        self._shards = 0
        self._free: list[int] = []
        self._heads: dict[str, str] = {}
        self._collected = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        self._shards = len(specs) + 1
        self._free = list(range(1, self._shards))
        self.open(self._group, (self._shards, self._shards))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = str(self.root), self._group, (self._free.pop(0), self._shards)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        # A crashed worker's replacement takes its number.
        self._free.append(node.workerinput[_KEY][2][0])
        if sealed := getattr(node, "workeroutput", {}).get(_KEY):
            self._heads.update([sealed])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if not self._collected:
            self._collected = True
            self.waiting.update(map(_without_parameters, ids))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.waiting[_without_parameters(nodeid)] -= 1

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.outcomes["passed"] += report.passed and report.when == "call"

    def finish(self, book: Book, status: int) -> dict[Path, str | None]:
        self.record_the_rest(book)
        book.run.note("heads of the workers' runs", self._heads)
        record_exit(book, "pytest session", status, tested=bool(self.outcomes["passed"]))
        book.run.__exit__(None, None, None)
        heads = self._heads | {book.run.directory.name: book.run.head}
        runs = sorted(self.root.glob("[!.]*/"))
        return {path: heads.get(path.name) for path in runs}


def _without_parameters(nodeid: str) -> str:
    """Only the workers know which parameters are secret."""
    path, separator, test = nodeid.partition("::")
    name, bracket, _ = test.partition("[")
    return f"{path}{separator}{name}{'[…]' if bracket else ''}"
