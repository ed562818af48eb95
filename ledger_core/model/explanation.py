"""Why a run did not pass, in a few lines."""

from collections.abc import Iterator
from typing import Final

from msgspec import UNSET

from ledger_core.model.detail import CheckDetail, InstanceDetail, RunDetail
from ledger_core.model.values import shown

_MOST_INSTANCES: Final = 20


def explanation(run: RunDetail) -> Iterator[str]:
    wrong = [it for it in run.instances if it.status not in ("PASS", "SKIPPED")]
    for instance in wrong[:_MOST_INSTANCES]:
        yield f"{instance.status} {instance.id}: {instance.name}"
        yield from (f"  {cause}" for cause in causes(instance))
    if len(wrong) > _MOST_INSTANCES:
        yield f"The report has {len(wrong) - _MOST_INSTANCES:,} more."
    if run.error:
        yield f"The run failed: {run.error}"
    if run.quarantined:
        yield f"{run.environment} is quarantined. {run.quarantined}"


def causes(instance: InstanceDetail) -> Iterator[str]:
    for step in instance.steps:
        if step.started is None or step.status in ("PASS", "SUCCEEDED", "SKIPPED"):
            continue
        for check in step.checks:
            if check.status != "PASS" and (check.status or not step.reason):
                yield f"{check.status or 'Not judged'}: {check.text}{_operands(check)}"
        if step.reason:
            yield f"{step.status} in {step.id} ({step.text}): {step.reason}"
    if instance.reason:
        yield instance.reason


def _operands(check: CheckDetail) -> str:
    reason = f" {check.reason}" if check.reason else ""
    if check.actual is UNSET or check.expected is UNSET:
        return reason and f" ({reason.strip()})"
    offset = "" if check.offset is None else f" + {shown(check.offset)}"
    expected = f"{check.op} {shown(check.expected, 200)}{offset}"
    return f" (expected {expected}, got {shown(check.actual, 200)}){reason}"
