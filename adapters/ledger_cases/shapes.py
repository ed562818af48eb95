"""From JSON text to Structs, with every fault and its path, not just the first."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec
from msgspec import inspect

from ledger_cases.files import Reader, with_line_feeds
from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_DIGITS
from ledger_core.model.values import exact, shown, too_deep

_Shape = TypeVar("_Shape")

_MOST_FAULTS: Final = 1000
_SURROGATE: Final = re.compile("[\ud800-\udfff]")
_KINDS: Final[dict[type, str]] = {
    type(None): "null",
    bool: "true or false",
    int: "a whole number",
    Decimal: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
_HOLDS: Final[dict[type[inspect.Type], type]] = {
    inspect.NoneType: type(None),
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.FloatType: Decimal,
    inspect.StrType: str,
    inspect.TupleType: list,
    inspect.VarTupleType: list,
    inspect.DictType: dict,
    inspect.StructType: dict,
}


class BadPlan(BadInput):
    """A plan that cannot run. Each of `faults` starts with its place."""

    def __init__(self, heading: str, faults: list[str]) -> None:
        super().__init__("\n  ".join([heading, *faults]))
        self.faults = faults


def refuse_any(faults: Iterable[str], source: object) -> None:
    if found := list(islice(faults, _MOST_FAULTS + 1)):
        count = f"more than {_MOST_FAULTS}" if len(found) > _MOST_FAULTS else len(found)
        noun = "fault" if count == 1 else "faults"
        raise BadPlan(f"{source} has {count} {noun}:", [fault.lstrip(".") for fault in found])


def read_json(path: Path, reader: Reader) -> tuple[Any, list[str]]:
    """The document with exact numbers, and the faults of values that a plan cannot hold."""
    # The objects are kept here, so that their ids stay their own.
    repeats: dict[int, tuple[object, list[str]]] = {}

    def an_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            uses = Counter(key for key, _ in pairs)
            repeats[id(value)] = value, [key for key in value if uses[key] > 1]
        return value

    def faults(value: Any, at: str) -> Iterator[str]:
        if type(value) is dict:
            for key in repeats.get(id(value), (None, []))[1]:
                yield f"{at}.{key}: this key is given more than once"
            for key, item in value.items():
                yield from faults(key, at)
                yield from faults(item, f"{at}.{key}")
        elif type(value) is list:
            for index, item in enumerate(value):
                yield from faults(item, f"{at}[{index}]")
        elif type(value) is Decimal and not value.is_finite():
            yield f"{at}: {value} is not a JSON number"
        elif type(value) is str and not value.isascii() and _SURROGATE.search(value):
            yield f"{at}: a \\u escape here is half of a character; add its other half"

    text = with_line_feeds(reader.text(path))
    if not text.strip():
        raise BadInput(f"{path}: the file is empty. `ledger schema` describes a plan.")
    deep = f"{path}: the JSON is nested more than {reader.limits.nesting} levels deep. Flatten it."
    try:
        document = json.loads(
            text,
            object_pairs_hook=an_object,
            parse_float=lambda digits: Decimal(_short(digits)),
            parse_int=lambda digits: int(_short(digits)),
            parse_constant=Decimal,
        )
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise BadInput(
            f"{path}:{error.lineno}:{error.colno}: this is not JSON ({cause}). "
            "JSON has double quotes, no comments and no trailing commas."
        ) from None
    except RecursionError:
        raise BadInput(deep) from None
    except ArithmeticError:
        raise BadInput(f"{path}: a number is too long to be kept exactly. Quote it.") from None
    if too_deep(document, reader.limits.nesting):
        raise BadInput(deep)
    return document, list(islice(faults(document, ""), _MOST_FAULTS + 1))


def _short(digits: str) -> str:
    if len(digits) > MAX_DIGITS:
        raise OverflowError
    return digits


def structured(document: Any, shape: type[_Shape], known: list[str], path: Path) -> _Shape:
    """`document` as `shape`. Any faults are raised together with those already `known`."""
    try:
        value = msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        faults = list(islice(_misfits(document, inspect.type_info(shape), ""), _MOST_FAULTS + 1))
        refuse_any(known + faults or [str(error)], path)
    refuse_any(known, path)
    return value


def _misfits(value: Any, shape: inspect.Type, at: str) -> Iterator[str]:
    options = shape.types if isinstance(shape, inspect.UnionType) else (shape,)
    match next((option for option in options if _holds(option, value)), None):
        case None:
            wanted = " or ".join(_words(o) for o in options if not isinstance(o, inspect.NoneType))
            found = "a decimal" if type(value) is Decimal else _KINDS[type(value)]
            yield f"{at or 'the plan'}: must be {wanted}, not {found}"
        case inspect.LiteralType(values) if value not in values:
            yield f"{at}: {shown(exact(value), 60)} is unknown; {_instead(value, values)}"
        case inspect.VarTupleType(item_type):
            for index, item in enumerate(value):
                yield from _misfits(item, item_type, f"{at}[{index}]")
        case inspect.TupleType(item_types):
            if len(value) != len(item_types):
                yield f"{at}: must have {len(item_types)} items"
            for index, (item, item_type) in enumerate(zip(value, item_types, strict=False)):
                yield from _misfits(item, item_type, f"{at}[{index}]")
        case inspect.DictType(value_type=value_type):
            for key, item in value.items():
                yield from _misfits(item, value_type, f"{at}.{key}")
        case inspect.StructType() as struct:
            fields = {field.encode_name: field for field in struct.fields}
            for key, item in value.items():
                if key in fields:
                    yield from _misfits(item, fields[key].type, f"{at}.{key}")
                elif struct.forbid_unknown_fields:
                    yield f"{at}.{key}: unknown field; {_instead(key, fields)}"
            for key, field in fields.items():
                if field.required and key not in value:
                    yield f"{at}.{key}: this field is required"


def _holds(shape: inspect.Type, value: object) -> bool:
    if isinstance(shape, inspect.LiteralType):
        return type(value) is type(shape.values[0])
    if isinstance(shape, inspect.FloatType) and type(value) is int:
        return True
    return isinstance(shape, inspect.AnyType) or _HOLDS[type(shape)] is type(value)


def _words(shape: inspect.Type) -> str:
    if isinstance(shape, inspect.LiteralType):
        return " or ".join(map(json.dumps, shape.values))
    return _KINDS[_HOLDS[type(shape)]]


def _instead(given: object, choices: Iterable[object]) -> str:
    names = [str(choice) for choice in choices]
    close = get_close_matches(str(given)[:60].lower(), names, n=1, cutoff=0.8)
    return f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(names)}"
