"""Checks, locators and failures in plain words, the same in every output."""

from functools import lru_cache
from typing import Final, NamedTuple

from msgspec import UNSET

from ledger_core.errors import BadInput
from ledger_core.model import paths
from ledger_core.model.detail import (
    CheckDetail,
    InstanceDetail,
    ObservationDetail,
    Remark,
    StepDetail,
)
from ledger_core.model.statuses import GRAVITY, StepStatus
from ledger_core.model.values import Value
from ledger_report.text import literal
from ledger_report.words import Words

# Remarks about a whole step that are a reason to doubt any check that passed in it.
_DOUBTS: Final = frozenset(
    ("failed_request", "page_error", "refused", "url_after_goto", "read_back", "no_action")
)
_EQUALITIES: Final = ("eq", "text", "visible")


class Problem(NamedTuple):
    """A check that did not pass, or else a step or a case that went wrong without one."""

    status: StepStatus
    text: str
    reason: str | None
    step: StepDetail | None = None
    check: CheckDetail | None = None


def problems(instance: InstanceDetail, words: Words) -> list[Problem]:
    """Why the instance is not PASS, the cause of its status first."""
    if instance.status in ("PASS", "SKIPPED"):
        return []
    found: list[Problem] = []
    for step in instance.steps:
        # A step that an earlier problem kept from running is its consequence, not another one.
        if not step.required or step.started is None or (found and step.status == "BLOCKED"):
            continue
        failed = [
            Problem(check.status, check.text, check.reason, step, check)
            for check in step.checks
            if check.required and check.status and check.status != "PASS"
        ]
        found += failed
        if GRAVITY[step.status] > max(
            (GRAVITY[p.status] for p in failed), default=GRAVITY["SKIPPED"]
        ):
            errors = (operation.error for operation in step.operations[::-1] if operation.error)
            unfinished = words("case.unfinished") if step.ended is None else None
            reason = step.reason or next(errors, unfinished)
            found.append(Problem(step.status, step.text, reason, step))
    found.sort(key=lambda problem: -GRAVITY[problem.status])
    if not found or found[0].status != instance.status:
        usual = f"why.{instance.status}" if instance.finished else "case.unfinished"
        found.insert(0, Problem(instance.status, instance.reason or words(usual), None))
    return found


def doubts(step: StepDetail) -> list[Remark]:
    """The caveats that stand beside every passing check of the step."""
    return [r for r in step.remarks if r.check is None and r.kind in _DOUBTS]


def caveated(step: StepDetail) -> int:
    """How many checks of the step passed with a caveat."""
    if not step.remarks:
        return 0
    every, named = bool(doubts(step)), {remark.check for remark in step.remarks}
    return sum(c.status == "PASS" and (every or c.id in named) for c in step.checks)


def warnings(step: StepDetail) -> int:
    """How much went wrong in the step that is optional, and so changed no status."""
    failed = [c for c in step.checks if c.status not in ("PASS", None)]
    if step.required:
        return sum(not check.required for check in failed) if failed else 0
    return len(failed) or int(step.status == "ERROR")


def is_equality(check: CheckDetail) -> bool:
    return check.op in _EQUALITIES


def comparison(check: CheckDetail, words: Words) -> str:
    """What goes before the expected value: "at least". Equality needs no word."""
    if check.op is None or is_equality(check):
        return ""
    return words.table.get(f"op.{check.op}", check.op)


def margin(check: CheckDetail) -> str:
    """What goes after the expected value: "+ 1", or "± 0.5 kg"."""
    pieces = []
    if check.offset is not None:
        offset = literal(check.offset)
        pieces += ["-" if offset[0] == "-" else "+", offset.lstrip("-")]
    if check.tolerance:
        pieces += ["±", literal(check.tolerance)]
    if check.unit:
        pieces.append(check.unit)
    return " ".join(pieces)


def expectation(check: CheckDetail, value: str, words: Words) -> str:
    return f"{comparison(check, words)} {value} {margin(check)}".strip()


def operands(check: CheckDetail, words: Words, limit: int) -> tuple[str, str]:
    """Expected and actual, a line each."""
    expected = "" if check.expected is UNSET else literal(check.expected, limit)
    actual = words("check.absent") if check.actual is UNSET else literal(check.actual, limit)
    return expectation(check, expected, words), actual


def locator(on: Value, words: Words) -> str:
    """`button "Order" in #cart`, from a locator in the plan's vocabulary."""
    if type(on) is not dict:
        return on if type(on) is str else literal(on)
    pieces = []
    for key, value in on.items():
        if key in ("within", "frame"):
            pieces.append(words(f"locator.{key}", value=locator(value, words)))
        elif key in ("role", "css"):
            pieces.append(str(value))
        elif f"locator.{key}" in words.table:
            pieces.append(words(f"locator.{key}", value=literal(value)))
        else:
            pieces.append(f"{key}={literal(value)}")
    return " ".join(pieces)


def origin(observation: ObservationDetail, path: str, words: Words) -> str:
    """Where a value was read: `order.body.total`, or `text of #total at http://shop/cart`."""
    source = observation.source
    if not source or "get" not in source:
        return observation.name + ("." if path[:1] not in ("", "[") else "") + path
    what = words.table.get(f"get.{source['get']}", str(source["get"]))
    if "attribute" in source:
        what += f" {literal(source['attribute'])}"
    if source.get("on"):
        what = words("check.of", what=what, on=locator(source["on"], words))
    if path:
        what += f" → {path}"
    return words("check.at", what=what, url=source["url"]) if source.get("url") else what


@lru_cache(maxsize=1024)
def segments(path: str) -> tuple[str | None, ...]:
    """The keys of a checked path, with None for "every item"."""
    try:
        return tuple(part if isinstance(part, str) else None for part in paths.parse(path))
    except BadInput:
        # Another format's path: its value is shown all the same, only not marked in the body.
        return ()
