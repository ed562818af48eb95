"""The `ledger` fixture: the recorder's steps, with a failed one failing the test."""

from pathlib import Path
from types import TracebackType
from typing import Any, Final, Self

import pytest
from msgspec import UNSET

import ledger_core
from ledger_core import CheckResult, Observation
from ledger_core.model.plan import Op
from ledger_core.recorder import Operation
from ledger_pytest import readings
from ledger_pytest.book import Book
from ledger_pytest.nowhere import Nowhere

# Set by the recording session, before the test's set-up.
CASE: Final = pytest.StashKey[tuple[Book, ledger_core.Case]]()
_LEDGER: Final = pytest.StashKey["Ledger"]()
_UNKEPT: Final = pytest.StashKey[Book]()
_GUARD: Final = "ledger-guard"
_EXCUSES: Final = (pytest.skip.Exception, pytest.xfail.Exception)


class Ledger:
    """One test's case."""

    def __init__(self, book: Book, case: ledger_core.Case, *, may_fail: bool) -> None:
        self._book, self._case, self._may_fail = book, case, may_fail
        self._open: Step | None = None
        # Required steps that went wrong, until pytest has been told.
        self.faults: list[str] = []

    def step(self, text: str, *, required: bool = True) -> "Step":
        """A block for `with` or `async with`. If it is `required` and goes wrong, it raises."""
        # An expected failure must not fail the run. The check of pytest's outcome still binds.
        inner = self._case.step(text, required=required and not self._may_fail)
        return Step(self, inner, text, required=required)

    def check(
        self, text: str, actual: object, op: Op, expected: object = UNSET, **options: Any
    ) -> CheckResult:
        """A check in the open step, or else in a step of its own."""
        __tracebackhide__ = True
        if self._open is not None:
            return self._open.check(text, actual, op, expected, **options)
        with self.step(text) as step:
            return step.check(text, actual, op, expected, **options)

    def add_secret(self, secret: str | bytes, name: str = "SECRET") -> None:
        """Mask `secret` from now on, in this and later tests."""
        self._book.add_secret(secret, name)

    def note(self, kind: str, data: object = None) -> None:
        self._case.note(kind, data)

    def attach(self, name: str, content: bytes | str | Path) -> None:
        self._case.attach(name, content)


class Step:
    def __init__(
        self, ledger: Ledger, inner: ledger_core.Step, text: str, *, required: bool
    ) -> None:
        self._ledger, self._inner, self._text, self._required = ledger, inner, text, required
        self._failed: list[CheckResult] = []

    def operation(self, description: str, /, **inputs: Any) -> Operation:
        """An action. Its intent is on disk before its block's body runs."""
        return self._inner.operation(description, **inputs)

    def observe(self, name: str, value: object) -> Observation:
        return self._inner.observe(name, value)

    def observe_response(self, name: str, response: object) -> Observation:
        """An httpx response as `status`, `headers` and `body`."""
        return self.observe(name, readings.response_value(response))

    def observe_locator(
        self, name: str, locator: object, get: str = "text", *, attribute: str | None = None
    ) -> Any:
        """The `Observation` of a Playwright locator. Await it under Playwright's async API."""

        def reading() -> readings.Reading[Observation]:
            learn = self._ledger.add_secret
            seen = yield from readings.locator_value(locator, get, attribute, learn)
            return self.observe(name, seen).at("value")

        return readings.driven(reading())

    def check(
        self, text: str, actual: object, op: Op, expected: object = UNSET, **options: Any
    ) -> CheckResult:
        """Judge now. All checks of a step are judged before a failed one raises, at its end."""
        result = self._inner.check(text, actual, op, expected, **options)
        if options.get("required", True) and not result:
            self._failed.append(result)
        return result

    def attach(self, name: str, content: bytes | str | Path) -> None:
        self._inner.attach(name, content)

    def __enter__(self) -> Self:
        self._inner.__enter__()
        self._ledger._open = self
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        __tracebackhide__ = True
        self._inner.__exit__(None, self._breakdown(error), None)
        self._conclude(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: object, error: BaseException | None, _: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        await self._inner.__aexit__(None, self._breakdown(error), None)
        self._conclude(error)

    def _breakdown(self, error: BaseException | None) -> BaseException | None:
        """`error`, unless it is a skip or a failed `assert`, which is recorded as a check."""
        self._ledger._open = None
        if isinstance(error, _EXCUSES):
            return None
        if isinstance(error, AssertionError | pytest.fail.Exception):
            said = self._ledger._book.masked(str(error)) or type(error).__name__
            self.check("No assertion in this step fails", [said], "empty")
            return None
        return error

    def _conclude(self, error: BaseException | None) -> None:
        __tracebackhide__ = True
        if not self._required or self._inner.status in ("PASS", "SUCCEEDED"):
            return
        causes = [str(result) for result in self._failed] or ["An exception cut it short."]
        text = self._ledger._book.masked(self._text)
        fault = "\n  ".join([f"The step {text!r} ended {self._inner.status}.", *causes])
        self._ledger.faults.append(fault)
        if error is None:
            raise AssertionError(fault)


class _Guard:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """Catching a step's failure, or skipping after it, does not save the test."""
        if (ledger := item.stash.get(_LEDGER, None)) is None or not ledger.faults:
            return
        faults, ledger.faults = ledger.faults, []
        if call.excinfo is None or call.excinfo.errisinstance(_EXCUSES):
            try:
                pytest.fail("\n".join(faults), pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()


def ledger_for(item: pytest.Item) -> Ledger:
    if not item.config.pluginmanager.has_plugin(_GUARD):
        item.config.pluginmanager.register(_Guard(), _GUARD)
    book, case = item.stash.get(CASE, None) or _unkept_case(item)
    may_fail = item.get_closest_marker("xfail") is not None
    item.stash[_LEDGER] = Ledger(book, case, may_fail=may_fail)
    return item.stash[_LEDGER]


def _unkept_case(item: pytest.Item) -> tuple[Book, ledger_core.Case]:
    if _UNKEPT not in item.config.stash:
        item.config.stash[_UNKEPT] = Book(Path(), "pytest", disk=Nowhere())
    book = item.config.stash[_UNKEPT]
    book.add_secret_parameters([item])
    return book, book.run.case(item.nodeid).__enter__()
