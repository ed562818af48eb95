"""From pytest's reports on a test to the check and the status of its case."""

from collections.abc import Sequence
from typing import Final

import pytest

from ledger_core import Case
from ledger_core.model.statuses import Halt
from ledger_pytest.book import Book

Report = pytest.TestReport | pytest.CollectReport

# Gravest first. A test's outcome is the gravest of those of its set-up, call and teardown.
_HALTS: Final[dict[str, Halt | None]] = {
    "error": "ERROR",
    "failed": None,
    "not run": "CANCELLED",
    "xfailed": "SKIPPED",
    "skipped": "SKIPPED",
    "xpassed": None,
    "passed": None,
}
_HARMLESS: Final = ("xfailed", "skipped", "xpassed")
_LONGEST_REASON: Final = 2000
_LONGEST_TRACEBACK: Final = 1_000_000


def record_outcome(book: Book, case: Case, reports: Sequence[Report]) -> str:
    """Add the step that holds pytest's outcome, and return that outcome."""
    told = [(outcome, report) for report in reports if (outcome := _outcome(report))]
    outcome = next((word for word in _HALTS if any(word == it for it, _ in told)), "not run")
    if outcome == "not run":
        case.halt("CANCELLED", "pytest stopped before this test had an outcome.")
        return outcome
    deciding = next(report for word, report in told if word == outcome)
    reason = book.masked(_reason(deciding))[:_LONGEST_REASON]
    expected = outcome if outcome in _HARMLESS else "passed"
    with case.step("Run the test") as step:
        reported = step.observe(
            "outcome", outcome if outcome == expected else f"{outcome}: {reason}"
        )
        step.check(f"pytest reports it as {expected}", reported, "eq", expected)
        if tracebacks := [report.longreprtext for report in reports if report.failed]:
            step.attach("traceback.txt", book.masked("\n\n".join(tracebacks)[:_LONGEST_TRACEBACK]))
    if halt := _HALTS[outcome]:
        case.halt(halt, reason or outcome)
    return outcome


def _outcome(report: Report) -> str | None:
    """None for a report that says nothing of the test as a whole."""
    if report.failed:
        return "failed" if report.when == "call" else "error"
    # A subtest has a `context`. Only its failure counts.
    if hasattr(report, "context"):
        return None
    expected_to_fail = hasattr(report, "wasxfail")
    if report.skipped and report.when != "teardown":
        return "xfailed" if expected_to_fail else "skipped"
    if report.passed and report.when == "call":
        return "xpassed" if expected_to_fail else "passed"
    return None


def _reason(report: Report) -> str:
    if not report.failed:
        skip = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        return str(getattr(report, "wasxfail", skip))
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
    return str(message) if report.when == "call" else f"In {report.when}: {message}"
