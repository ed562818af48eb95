"""The baseline: the same events and sync points with `eventsourcing` on SQLite.

It hashes nothing, masks nothing and judges nothing, all of which favours it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from benchmarks.workloads import STEPS_A_CASE, USUAL


class Case(Aggregate):
    def __init__(self, name: str) -> None:
        self.name, self.status = name, "PASS"

    @event("StepStarted")
    def start_step(self, step: str, text: str) -> None:
        self.step = step

    @event("OperationStarted")
    def start_operation(self, description: str, inputs: dict[str, Any]) -> None:
        self.in_flight = True

    @event("OperationEnded")
    def end_operation(self, outcome: str) -> None:
        self.in_flight = False

    @event("Observed")
    def observe(self, name: str, value: Any) -> None:
        self.observed = name

    @event("Checked")
    def check(self, text: str, status: str, op: str, path: str, actual: Any, expected: Any) -> None:
        self.status = status

    @event("StepEnded")
    def end_step(self, status: str) -> None:
        self.step = ""

    @event("Ended")
    def end(self, status: str) -> None:
        self.status = status


def _application(folder: Path) -> Application[UUID]:
    # Its defaults: a write-ahead log, synced at every commit.
    database = str(folder / "events.db")
    return Application(
        env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": database}
    )


def record(folder: Path, responses: Sequence[Any], *, each_step: bool = True) -> list[UUID]:
    """Without `each_step` it commits once a case, to prepare a replay sooner."""
    application, cases = _application(folder), []
    fetch, status, total, state = USUAL.words
    for first in range(0, len(responses), STEPS_A_CASE):
        case = Case(f"Orders from {first}")
        for number, response in enumerate(responses[first : first + STEPS_A_CASE], first):
            case.start_step(f"step_{number}", f"{fetch} {number}")
            case.start_operation("GET /orders", {"url": f"http://shop.test/orders/{number}"})
            if each_step:
                application.save(case)
            case.end_operation("SUCCEEDED")
            case.observe("order", response)
            case.check(status, "PASS", "eq", "status", 200, 200)
            case.check(total, "PASS", "eq", "body.total", 42.5, 42.5)
            case.check(state, "PASS", "contains", "body.state", "confirmed", "confirm")
            case.end_step("PASS")
            if each_step:
                application.save(case)
        case.end("PASS")
        application.save(case)
        cases.append(case.id)
    application.close()
    return cases


def replay(folder: Path, cases: Sequence[UUID]) -> int:
    """Rebuild every case from its events, and count them."""
    application = _application(folder)
    events = sum(application.repository.get(case).version for case in cases)
    application.close()
    return events
