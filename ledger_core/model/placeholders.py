"""`${name}`, replaced in one pass, so that no value can name a secret. `$${` is a literal `${`."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, Final, get_args

from msgspec import UNSET, Struct, structs

from ledger_core.model.values import encode, exact

SECRET: Final = "secret:"
SEEN: Final = "seen:"
# `${number:qty}` is the cell qty as a number, for a JSON body.
NUMBER: Final = "number:"
UNIQUE: Final = "unique"

Resolve = Callable[[str], object]

_PLACEHOLDER: Final = re.compile(r"\$\$\{|\$\{([^{}\n]+)\}")


def substitute(value: Any, resolve: Resolve) -> Any:
    """A copy of `value` with each placeholder replaced by `resolve(name)`, unless that is UNSET.

    A string that is one placeholder takes the resolved value with its type. Inside longer text,
    in a key, or in a field of the plan that holds only text, the value becomes text.
    """
    return _replaced(value, resolve, True)


def _replaced(value: Any, resolve: Resolve, typed: bool) -> Any:
    if isinstance(value, str):
        return _in_text(value, resolve, typed) if "${" in value else value
    if isinstance(value, dict):
        return {
            _replaced(k, resolve, False): _replaced(v, resolve, typed) for k, v in value.items()
        }
    if isinstance(value, list | tuple):
        return type(value)([_replaced(item, resolve, typed) for item in value])
    if isinstance(value, Struct):
        changes = {
            name: _replaced(held, resolve, any_type)
            for name, any_type in _fields(type(value))
            if (held := getattr(value, name)) is not None
        }
        return structs.replace(value, **changes)
    return value


@cache
def _fields(kind: type[Struct]) -> list[tuple[str, bool]]:
    def admits_any(annotation: object) -> bool:
        return annotation is Any or any(map(admits_any, get_args(annotation)))

    return [(field.name, admits_any(field.type)) for field in structs.fields(kind)]


def _in_text(text: str, resolve: Resolve, typed: bool) -> object:
    if typed and (whole := _PLACEHOLDER.fullmatch(text)) and whole[1]:
        found = resolve(whole[1].strip())
        return text if found is UNSET else found

    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return "${"
        found = resolve(match[1].strip())
        return match[0] if found is UNSET else as_text(found)

    return _PLACEHOLDER.sub(replacement, text)


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(exact(value)).decode()


def escaped(value: Any) -> Any:
    """Plain data in the form that `substitute` turns back into `value`."""
    if isinstance(value, dict):
        return {escaped(key): escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(escaped, value))
    return value.replace("${", "$${") if isinstance(value, str) else value


def names_in(value: object) -> list[str]:
    """The names that `substitute` would resolve, each once, in order."""
    names: dict[str, object] = {}
    substitute(value, lambda name: names.setdefault(name, UNSET))
    return list(names)


def is_parameter(name: str) -> bool:
    """Whether `name` comes from a data row. The others are resolved only at dispatch."""
    return name != UNIQUE and not name.startswith((SECRET, SEEN))


def column_for(name: str, columns: Collection[str]) -> str | None:
    """The column of exactly this name, else the only one that differs from it just in case."""
    if name in columns:
        return name
    name = name.removeprefix(NUMBER)
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def parameter(name: str, row: Mapping[str, object]) -> Any:
    """The cell that `${name}` stands for, or UNSET."""
    column = column_for(name, row) if is_parameter(name) else None
    return UNSET if column is None else row[column]


def secret_named_by(cell: object) -> str | None:
    """NAME, if the cell is `{"secret": "NAME"}`."""
    name = cell.get("secret") if isinstance(cell, dict) and len(cell) == 1 else None
    return name if isinstance(name, str) else None
