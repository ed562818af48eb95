"""What one pytest process records: its tests, what could not be collected, and what never ran."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from ledger_core import BadInput, Case, LedgerError, StorageFailed
from ledger_core.model.values import exact
from ledger_pytest.book import Book, parameters_of
from ledger_pytest.fixture import CASE
from ledger_pytest.outcomes import Report, record_outcome


class Recording:
    """The hooks that all roles share. `book` is None until the session has started."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self.book: Book | None = None
        self.outcomes = Counter[str]()
        # Tests that were collected and have not started.
        self.waiting = Counter[str]()
        self._uncollected: list[Report] = []

    def open(self, group: str | None = None, shard: tuple[int, int] | None = None) -> None:
        try:
            self.book = Book(self.root, self.name, group=group, shard=shard)
        except LedgerError as error:
            raise pytest.UsageError(f"--ledger: {error}") from None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._uncollected.append(report)

    def record_the_rest(self, book: Book) -> None:
        rest: list[tuple[str, Sequence[Report]]] = [(it.nodeid, [it]) for it in self._uncollected]
        for name, reports in [*rest, *((name, ()) for name in self.waiting.elements())]:
            with book.run.case(name or "collection") as case:
                self.outcomes[record_outcome(book, case, reports)] += 1


class Running(Recording):
    """A process that runs tests."""

    def __init__(self, root: Path, name: str) -> None:
        super().__init__(root, name)
        self._case: Case | None = None
        self._reports: list[Report] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.book:
            self.book.add_secret_parameters(session.items)
            self.waiting.update(item.nodeid for item in session.items)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        assert self.book is not None
        path, line, _ = item.location
        parameters = {name: _storable(value) for name, value in parameters_of(item).items()}
        source = path if line is None else f"{path}:{line + 1}"
        self.waiting[item.nodeid] -= 1
        with stopping_pytest():
            case = self.book.run.case(item.nodeid, parameters=parameters or None, source=source)
            self._case, self._reports = case.__enter__(), []
        item.stash[CASE] = self.book, case
        # After Ctrl-C the case stays open, for the fixtures that are torn down at the very end.
        result = yield
        with stopping_pytest():
            self.end_case(self.book)
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def end_case(self, book: Book) -> None:
        case, self._case = self._case, None
        if case is None:
            return
        try:
            outcome = record_outcome(book, case, self._reports)
        except StorageFailed:
            raise
        except LedgerError as error:
            # The test left a step open, say.
            outcome = "error"
            case.halt("ERROR", str(error))
        if outcome == "passed" and not any(it.when == "teardown" for it in self._reports):
            case.halt("CANCELLED", "pytest stopped before this test was torn down.")
        self.outcomes[outcome] += 1
        case.__exit__(None, None, None)

    def record_the_rest(self, book: Book) -> None:
        self.end_case(book)
        super().record_the_rest(book)


@contextmanager
def stopping_pytest() -> Iterator[None]:
    """No test may run unrecorded."""
    try:
        yield
    except StorageFailed as error:
        pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)


def _storable(value: object) -> object:
    """An object's repr could hold anything, so its type stands for it."""
    try:
        exact([value])
    except BadInput:
        return f"<{type(value).__name__}>"
    return value
