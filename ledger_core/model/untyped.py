"""Giving untyped text, such as a CSV cell or an agent's string, the type of what was observed."""

from collections.abc import Iterable
from typing import Final

from ledger_core.model.compare import PATTERN_OPS, kind
from ledger_core.model.numbers import as_written
from ledger_core.model.paths import Every
from ledger_core.model.placeholders import VAR, is_parameter
from ledger_core.model.values import Value

ORDERINGS: Final = ("gt", "gte", "lt", "lte", "range")
_FLAG_OPS: Final = ("visible", "exists", "empty")
_FLAGS: Final = {"true": True, "false": False}


def as_number(value: Value) -> Value | None:
    """The number that `value` is or plainly spells, else None."""
    if kind(value) == "number":
        return value
    return as_written(value) if type(value) is str else None


def is_untyped(names: Iterable[str], has_untyped_cells: bool) -> bool:
    """Whether one of these placeholders gives text that may stand for a number or a flag."""
    return any(it.startswith(VAR) or (has_untyped_cells and is_parameter(it)) for it in names)


def typed_like(actual: Value, op: str, expected: Value) -> Value:
    """`expected`, with text turned into the type that comparing it with `actual` needs."""
    if op == "range" and type(expected) is list:
        return [typed_like(actual, op, bound) for bound in expected]
    if type(expected) is not str or op in (
        *PATTERN_OPS,
        "sorted",
        "type",
        "starts_with",
        "ends_with",
    ):
        return expected
    if type(actual) is Every and actual:
        actual = actual[0]
    if op == "some" and type(actual) is not list:
        actual = [actual]
    if op in ("contains", "not_contains", "some"):
        actual = actual[0] if type(actual) is list and actual else ""
    is_amount = op in ORDERINGS or op == "sum"
    wanted = "number" if is_amount else "boolean" if op in _FLAG_OPS else kind(actual)
    word = expected.strip().lower()
    if wanted == "number" and (number := as_number(expected)) is not None:
        return number
    if wanted == "boolean" and word in _FLAGS:
        return _FLAGS[word]
    return None if wanted == "null" and word == "null" else expected
