"""Text and values from a run, made fit to be read."""

import re
from decimal import Decimal
from typing import Final

from ledger_core.model.values import TAG, Value, restored, shown

# What XML forbids, a terminal obeys, or a reader cannot see. The page's script uses it too.
HIDDEN: Final = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """`text` with hidden characters spelled out. Line breaks and tabs stay."""
    if text.isprintable():
        return text
    return HIDDEN.sub(lambda hidden: f"\\u{ord(hidden[0]):04x}", text.replace("\r\n", "\n"))


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def literal(value: Value, limit: int | None = None) -> str:
    """`value` on one line, with every digit. What JSON cannot hold is written as Python would."""
    if type(value) is int:
        return str(value)
    if type(value) is dict and TAG in value and (real := restored(value)) is not value:
        text = repr(real) if isinstance(real, str | bytes) else str(real)
        return text if limit is None else cut(text, limit)
    return shown(value[:limit] if type(value) is str else value, limit)


def is_number(value: Value) -> bool:
    return type(value) in (int, Decimal)
