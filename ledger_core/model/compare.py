"""The comparators. They take exact values and never coerce one type into another."""

import operator
from collections.abc import Callable, Iterable
from decimal import Context, Decimal, Inexact
from itertools import pairwise
from typing import Any, Final, NamedTuple

from msgspec import UNSET

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_DIGITS
from ledger_core.model.numbers import numbers_in
from ledger_core.model.paths import MISSING, Every
from ledger_core.model.statuses import GRAVITY, Verdict
from ledger_core.model.values import TAG, Value, restored, shown

MATCH_SECONDS: Final = 1.0
DEFAULT_EXPECTED: Final[dict[str, Value]] = {
    "empty": True,
    "exists": True,
    "visible": True,
    "sorted": "ascending",
}


class Judgement(NamedTuple):
    verdict: Verdict
    # Why there is no PASS or FAIL. It names types, never values, so it needs no masking.
    reason: str | None = None


PASSED: Final = Judgement("PASS")
FAILED: Final = Judgement("FAIL")
ABSENT: Final = Judgement("INCONCLUSIVE", "There is no value at this path.")
TIMED_OUT: Final = Judgement("ERROR", "The pattern ran past its time limit. Simplify it.")

_KINDS: Final[dict[type, str]] = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    Decimal: "number",
    str: "text",
    list: "list",
    dict: "object",
}
_DIRECTIONS: Final = {
    "ascending": operator.le,
    "asc": operator.le,
    "descending": operator.ge,
    "desc": operator.ge,
}
_UNROUNDED: Final = Context(prec=3 * MAX_DIGITS, traps=[Inexact])


class _IllTyped(Exception):
    pass


def kind(value: Value) -> str:
    """The type of an exact value, in words. NaN is a type of its own, and so never a number."""
    if type(value) is dict and TAG in value:
        return "number" if value[TAG] in ("inf", "-inf") else str(value[TAG])
    return _KINDS.get(type(value), "nothing")


def same(left: Value, right: Value) -> bool:
    """Deep equality. Python's own would take true for 1."""
    shape = type(left)
    if shape is list:
        return type(right) is list and len(left) == len(right) and all(map(same, left, right))
    if shape is dict:
        if type(right) is not dict or left.keys() != right.keys():
            return False
        if TAG in left:
            return bool(left == right or restored(left) == restored(right))
        return all(map(same, left.values(), map(right.__getitem__, left)))
    return bool(left == right) and (shape is bool) == (type(right) is bool)


def _as(wanted: str, value: Value, role: str) -> Any:
    if kind(value) != wanted or (type(plain := restored(value)) is dict):
        raise _IllTyped(f"needs {wanted} as the {role}, and got {kind(value)}")
    return plain


def _sum(left: Any, right: Any) -> Any:
    try:
        total = _UNROUNDED.add(left, right)
    except ArithmeticError:
        total = Decimal("NaN")
    if total.is_nan():
        raise _IllTyped("cannot add these numbers exactly")
    return total


def _differs(actual: Value, expected: Value) -> bool:
    return kind(actual) == kind(expected) and not same(actual, expected)


def _contains(actual: Value, expected: Value) -> bool:
    if type(actual) is str and type(expected) is str:
        return expected in actual
    if type(actual) is list:
        return any(same(item, expected) for item in actual)
    if kind(actual) != "text":
        raise _IllTyped(f"needs text or a list as the actual value, and got {kind(actual)}")
    return _as("text", expected, "expected value") in _as("text", actual, "actual value")


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Value, Value], bool]:
    def compare(actual: Value, expected: Value) -> bool:
        if type(actual) is int and type(expected) is int:
            return holds(actual, expected)
        return holds(_as("number", actual, "actual value"), _as("number", expected, "bound"))

    return compare


def _empty(actual: Value, expected: Value) -> bool:
    if kind(actual) not in ("text", "list", "object"):
        raise _IllTyped(f"needs text, a list or an object, and got {kind(actual)}")
    return (not actual) is _as("boolean", expected, "expected value")


def _sorted(actual: Value, expected: Value) -> bool:
    in_order = _DIRECTIONS.get(_as("text", expected, "direction"))
    if in_order is None or len(_as("list", actual, "actual value")) < 2:
        raise _IllTyped('needs two or more items, and "ascending" or "descending"')
    wanted = "text" if kind(actual[0]) == "text" else "number"
    items = [_as(wanted, item, "type of every item") for item in actual]
    return all(in_order(*pair) for pair in pairwise(items))


def _is_of_type(actual: Value, expected: Value) -> bool:
    if expected == "not null":
        return actual is not None
    if expected not in (kinds := sorted(set(_KINDS.values()))):
        raise _IllTyped(f'needs "not null", or one of: {", ".join(kinds)}')
    return bool(kind(actual) == expected)


def _in_range(actual: Value, expected: Value, tolerance: Value) -> bool:
    if len(_as("list", expected, "bounds")) != 2:
        raise _IllTyped("needs two bounds, [low, high]")
    low, high = (_as("number", bound, "bound") for bound in expected)
    slack = Decimal(0 if tolerance is None else _as("number", tolerance, "tolerance"))
    if low > high or slack < 0:
        raise _IllTyped("needs low <= high, and no negative tolerance")
    number = _as("number", actual, "actual value")
    return bool(_sum(low, slack.copy_negate()) <= number <= _sum(high, slack))


def _matches(actual: Value, expected: Value, seconds: float) -> bool:
    # The standard `re` cannot be given a time limit.
    import regex

    text, pattern = _as("text", actual, "actual value"), _as("text", expected, "pattern")
    try:
        return regex.search(pattern, text, timeout=seconds, concurrent=True) is not None
    except (regex.error, RecursionError, OverflowError, MemoryError, ValueError, KeyError):
        raise _IllTyped("needs a valid regular expression") from None


_COMPARATORS: Final[dict[str, Callable[[Value, Value], bool]]] = {
    "eq": same,
    "text": same,
    "visible": same,
    "neq": _differs,
    "contains": _contains,
    "not_contains": lambda actual, expected: not _contains(actual, expected),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "empty": _empty,
    "sorted": _sorted,
    "some": lambda actual, expected: _contains(_as("list", actual, "actual value"), expected),
    "type": _is_of_type,
}
OPS: Final = frozenset({*_COMPARATORS, "range", "matches", "exists"})


def judge(
    op: str,
    actual: Value,
    expected: Value,
    tolerance: Value = None,
    numeric: bool = False,
    offset: Value = None,
    seconds: float = MATCH_SECONDS,
) -> Judgement:
    """Compare what `paths.extract` found with what was expected, plus `offset` if there is one."""
    if type(actual) is Every:
        if op not in ("sorted", "some"):
            return _gravest(
                judge(op, item, expected, tolerance, numeric, offset, seconds) for item in actual
            )
        actual = MISSING if MISSING in actual else list(actual)
    if expected is MISSING or (actual is MISSING and op != "exists"):
        return ABSENT
    try:
        if expected is UNSET:
            raise _IllTyped("needs an expected value")
        if numeric and op != "exists":
            actual = _numeric(actual)
            expected = expected if op == "sorted" else _numeric(expected)
        if offset is not None:
            expected = _sum(_as("number", expected, "base"), _as("number", offset, "offset"))
        if (compare := _COMPARATORS.get(op)) is not None:
            holds = compare(actual, expected)
        elif op == "range":
            holds = _in_range(actual, expected, tolerance)
        elif op == "matches":
            holds = _matches(actual, expected, seconds)
        elif op == "exists":
            holds = (actual is not MISSING) is _as("boolean", expected, "expected value")
        else:
            raise _IllTyped("is unknown")
    except _IllTyped as fault:
        return Judgement("ERROR", f"The comparator {shown(op)} {fault}.")
    except TimeoutError:
        return TIMED_OUT
    return PASSED if holds else FAILED


def _gravest(judgements: Iterable[Judgement]) -> Judgement:
    gravest = PASSED
    for judgement in judgements:
        if judgement.verdict == "ERROR":
            # Nothing is graver, and a slow pattern would take its time limit for every item.
            return judgement
        if GRAVITY[judgement.verdict] > GRAVITY[gravest.verdict]:
            gravest = judgement
    return gravest


def _numeric(value: Value) -> Value:
    if type(value) is list:
        return [_numeric(item) for item in value]
    try:
        return numbers_in(value) if type(value) is str else value
    except BadInput:
        raise _IllTyped("needs text that holds exactly one unambiguous number") from None
