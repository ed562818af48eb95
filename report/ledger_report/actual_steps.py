"""What was really done and checked, in order and numbered, and `actual-steps.json`."""

from collections.abc import Iterator
from math import inf
from typing import Any, Final, Literal, TypeAlias

from msgspec import UNSET, Raw

from ledger_core.model.detail import CheckDetail, InstanceDetail, OperationDetail, StepDetail
from ledger_core.model.statuses import Phase
from ledger_core.model.values import Value, encode
from ledger_core.store.folder import LOG
from ledger_report.text import literal
from ledger_report.whole import Case, Whole

# A larger operand is in the ledger, behind the check's origin.
_OPERAND_BYTES: Final = 16_000
_SECTIONS: Final[dict[Phase, str]] = {"setup": "setup", "business": "steps", "cleanup": "cleanup"}
_APPENDICES: Final = ("automatic", "outside_steps", "not_dispatched", "not_checked")


# An operation or a check, and its number from 1 in its phase. What was automatic, undispatched or
# never judged has no number.
Row: TypeAlias = tuple[int | None, OperationDetail | CheckDetail]


def numbered(instance: InstanceDetail) -> Iterator[tuple[StepDetail, list[Row]]]:
    """Each step with its operations and checks as they happened; checks never judged come last."""
    counts = dict.fromkeys(_SECTIONS, 0)
    for step in instance.steps:
        rows: list[Row] = []
        count = counts[step.phase]
        items: list[OperationDetail | CheckDetail] = [*step.operations, *step.checks]
        items.sort(key=_moment)
        for item in items:
            if isinstance(item, CheckDetail):
                real = item.status is not None
            else:
                real = not item.automatic and item.outcome != "NOT_DISPATCHED"
            rows.append((count := count + 1, item) if real else (None, item))
        counts[step.phase] = count
        yield step, rows


def _moment(item: OperationDetail | CheckDetail) -> float:
    return inf if item.seq is None else item.seq


def completeness(instance: InstanceDetail) -> Literal["COMPLETE", "PARTIAL", "NOT_RECORDED"]:
    """Whether the operations tell all that was done. It has no bearing on the verdict."""
    if not instance.operations_recorded:
        return "NOT_RECORDED"
    if instance.started is not None and not instance.finished:
        return "PARTIAL"
    for operations in (instance.operations, *(step.operations for step in instance.steps)):
        for operation in operations:
            hidden = operation.compound and operation.outcome != "NOT_DISPATCHED"
            if hidden or operation.outcome == "UNKNOWN":
                return "PARTIAL"
    return "COMPLETE"


def document(whole: Whole) -> Iterator[bytes]:
    """The JSON, with a line for each instance."""
    runs = [
        {"id": part.detail.id, "name": part.detail.name, "mode": part.detail.mode}
        | {key: getattr(part.result, key) for key in ("format", "integrity", "status", "head")}
        for part in whole.parts
    ]
    head = {
        "format": "actual-steps",
        "version": 1,
        "status": whole.status,
        "integrity": whole.integrity,
        "faults": [fault._asdict() for fault in whole.faults],
        "runs": runs,
    }
    yield encode(head)[:-1] + b',"instances":['
    for case in whole.cases:
        yield (b"\n" if case.number == 1 else b",\n") + encode(_instance(case))
    yield b"\n]}\n"


def _instance(case: Case) -> dict[str, Any]:
    instance = case.instance
    sections: dict[str, list[dict[str, Any]]] = {
        name: [] for name in (*_SECTIONS.values(), *_APPENDICES)
    }
    for step, rows in numbered(instance):
        for number, item in rows:
            row: dict[str, Any] = {"number": number} if number else {}
            row["step"] = step.id
            if isinstance(item, CheckDetail):
                _add_check(row, item)
                apart = "not_checked"
            else:
                _add_operation(row, item)
                apart = _apart(item)
            sections[_SECTIONS[step.phase] if number else apart].append(row)
    for operation in instance.operations:
        _add_operation(row := {"step": None}, operation)
        sections[_apart(operation)].append(row)
    return {
        "run": case.part.detail.id,
        "id": instance.id,
        "name": instance.name,
        "status": instance.status,
        "completeness": completeness(instance),
        "source": instance.source,
        "parameters": instance.parameters,
        **sections,
    }


def _apart(operation: OperationDetail) -> str:
    """Where an operation with no number is listed."""
    if operation.outcome == "NOT_DISPATCHED":
        return "not_dispatched"
    return "automatic" if operation.automatic else "outside_steps"


def _add_operation(row: dict[str, Any], operation: OperationDetail) -> None:
    row.update(
        kind="operation",
        seq=operation.seq,
        description=operation.description,
        status=operation.outcome,
        inputs=operation.inputs,
    )
    if operation.error:
        row["error"] = operation.error


def _add_check(row: dict[str, Any], check: CheckDetail) -> None:
    row.update(
        kind="check", seq=check.seq, description=check.text, status=check.status, op=check.op
    )
    _add_operand(row, "expected", check.expected)
    _add_operand(row, "actual", check.actual)
    evidence = [check.screenshot.path] if check.screenshot else []
    if seen := check.observation:
        row["origin"] = {
            "observation": seen.name,
            "seq": seen.seq,
            "operation": seen.operation,
            "path": check.path,
            **(seen.source or {}),
        }
        evidence.append(seen.file or LOG)
    row["evidence"] = evidence
    for key in (
        "expected_from",
        "offset",
        "tolerance",
        "unit",
        "reason",
        "interpreted",
        "post_hoc",
    ):
        if value := getattr(check, key):
            row[key] = value
    for key in ("required", "recomputed"):
        if not getattr(check, key):
            row[key] = False


def _add_operand(row: dict[str, Any], key: str, value: Value) -> None:
    if value is UNSET:
        return
    if len(encoded := encode(value)) <= _OPERAND_BYTES:
        row[key] = Raw(encoded)
    else:
        row[f"{key}_begins"] = literal(value, 200)
