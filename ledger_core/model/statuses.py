"""The words for how checks, steps, instances and runs end, and their order of gravity."""

from collections.abc import Iterable
from typing import Final, Literal

Verdict = Literal["PASS", "FAIL", "ERROR", "INCONCLUSIVE"]
Status = Literal["PASS", "FAIL", "ERROR", "CANCELLED", "BLOCKED", "INCONCLUSIVE", "SKIPPED"]
# SUCCEEDED: the step did its work and had nothing to check. That is not a pass.
StepStatus = Status | Literal["SUCCEEDED"]
Outcome = Literal["SUCCEEDED", "ERROR", "NOT_DISPATCHED", "UNKNOWN"]
# Why a step or an instance was ended early. None of these can improve a status.
Halt = Literal["ERROR", "CANCELLED", "BLOCKED", "SKIPPED"]
Phase = Literal["setup", "business", "cleanup"]
Integrity = Literal["verified", "interrupted", "damaged"]

GRAVITY: Final[dict[StepStatus, int]] = {
    "SUCCEEDED": 0,
    "PASS": 1,
    "SKIPPED": 2,
    "INCONCLUSIVE": 3,
    "BLOCKED": 4,
    "CANCELLED": 5,
    "FAIL": 6,
    "ERROR": 7,
}


def run_status(instances: Iterable[Status], *, sound: bool) -> Status:
    """The status of a run. `sound` means sealed, with no error outside the instances."""
    if not sound:
        return "ERROR"
    ran = set(instances) - {"SKIPPED"}
    return max(ran, key=GRAVITY.__getitem__) if ran else "INCONCLUSIVE"
