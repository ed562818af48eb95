"""Exact values: the one form in which data is stored, masked and compared.

It is JSON with fractions as `Decimal`. What JSON cannot hold becomes an object tagged `$exact`.
"""

import dataclasses
import datetime
import json
import re
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from enum import Enum
from os import PathLike
from typing import Any, Final, TypeAlias

import msgspec

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_DIGITS, MAX_NESTING

# None, bool, int, Decimal, str, or a list or str-keyed dict of these.
Value: TypeAlias = Any

TAG: Final = "$exact"
_TOO_LARGE: Final = 10**MAX_DIGITS
_SURROGATE: Final = re.compile("([\ud800-\udfff])")
_MOMENTS: Final[dict[str, Any]] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}

encode: Final = msgspec.json.Encoder(decimal_format="number").encode
decode: Final = msgspec.json.Decoder(float_hook=Decimal).decode


def exact(value: object, depth: int = 0) -> Value:
    """A deep copy of `value` in exact form, so that later changes to it alter nothing."""
    if type(value) is str:
        return value if value.isascii() or not _SURROGATE.search(value) else _parts("text", value)
    if value is None or value is True or value is False:
        return value
    if type(value) is int:
        if -_TOO_LARGE < value < _TOO_LARGE:
            return value
        raise _too_many_digits()
    if type(value) is float:
        return _number(Decimal(repr(value)))
    if depth >= MAX_NESTING:
        raise BadInput(
            f"The value is nested more than {MAX_NESTING} levels deep, or contains itself. "
            "Record the part that you need."
        )
    depth += 1
    if type(value) is dict:
        return {
            key if type(key) is str and key.isascii() and TAG not in key else _key(key): (
                item if type(item) is str and item.isascii() else exact(item, depth)
            )
            for key, item in value.items()
        }
    if type(value) is list:
        return [exact(item, depth) for item in value]
    return _other(value, depth - 1)


def _other(value: Any, depth: int) -> Value:
    match value:
        case Enum():
            return exact(value.value, depth)
        case Decimal():
            if len(value.as_tuple().digits) > MAX_DIGITS:
                raise _too_many_digits()
            return _number(Decimal(value))
        case str():
            return exact(str.__str__(value))
        case int():
            return exact(int(value))
        case float():
            return exact(float(value))
        case bytes() | bytearray() | memoryview():
            # Readable stretches stay text, so that masking finds the secrets in them.
            return _parts("bytes", bytes(value).decode(errors="surrogateescape"))
        case Mapping():
            return exact(dict(value), depth)
        case Set():
            return sorted(exact(list(value), depth), key=encode)
        case Sequence():
            return exact(list(value), depth)
    for kind, moment in _MOMENTS.items():
        if isinstance(value, moment):
            return {TAG: kind, "text": value.isoformat()}
    return exact(_plain(value), depth)


def _plain(value: Any) -> object:
    from uuid import UUID

    import attrs

    if isinstance(value, UUID | PathLike):
        return str(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    raise BadInput(
        f"A value of type {type(value).__name__} has no exact stored form. "
        "Convert it to text, a number, a list or a dict first."
    )


def _too_many_digits() -> BadInput:
    return BadInput(f"A number has more than {MAX_DIGITS} digits. Record it as text.")


def _number(number: Decimal) -> Value:
    if number.is_finite():
        return number
    return {TAG: "nan"} if number.is_nan() else {TAG: "-inf" if number < 0 else "inf"}


def _parts(kind: str, text: str) -> Value:
    base = 0xDC00 if kind == "bytes" else 0
    pieces = enumerate(_SURROGATE.split(text))
    return {TAG: kind, "parts": [ord(p) - base if odd % 2 else p for odd, p in pieces if p]}


def _key(key: object) -> str:
    stored = exact(key)
    if type(stored) is str and not stored.startswith(TAG):
        return stored
    return f"{TAG}:{encode(stored).decode()}"


def restored(value: Value) -> Any:
    """The Python object that a tagged value stands for. Any other value comes back as it is."""
    if type(value) is not dict or TAG not in value:
        return value
    kind = value[TAG]
    try:
        if kind in ("nan", "inf", "-inf"):
            return Decimal(kind)
        if kind == "text":
            return "".join(p if type(p) is str else chr(p) for p in value["parts"])
        if kind == "bytes":
            return b"".join(p.encode() if type(p) is str else bytes([p]) for p in value["parts"])
        return _MOMENTS[kind].fromisoformat(value["text"])
    except (KeyError, TypeError, ValueError, OverflowError):
        # Masking or an edit made it unreadable, so it is only equal to its like.
        return value


def parse_json(text: str | bytes) -> Any:
    """Foreign JSON as Python objects, with no digit lost. Raises `ValueError` if it is not JSON.

    The standard parser, because msgspec rejects NaN and lone surrogates, which servers do send.
    """
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=Decimal)
    except RecursionError:
        raise BadInput(f"The JSON is nested more than {MAX_NESTING} levels deep.") from None
    except ArithmeticError:
        raise ValueError("a number's exponent is out of range") from None


def too_deep(value: Value, limit: int = MAX_NESTING) -> bool:
    """Whether `value` has lists or objects more than `limit` levels deep."""
    level = [value]
    for _ in range(limit + 1):
        boxes = [item for item in level if type(item) in (dict, list)]
        if not boxes:
            return False
        level = [item for box in boxes for item in (box.values() if type(box) is dict else box)]
    return True


def shown(value: Value, limit: int | None = None) -> str:
    """`value` as one line of JSON for people, cut with an ellipsis past `limit` characters."""
    text = msgspec.json.format(encode(value), indent=0).decode()
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"
