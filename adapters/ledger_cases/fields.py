"""Which field of a case a column's header or a label names. The names are in `fields.toml`."""

import re
import unicodedata
from functools import cache
from typing import Final, Literal, cast

Field = Literal[
    "id", "title", "description", "preconditions", "steps", "data", "expected", "number",
    "section", "tags", "priority", "known_failure", "skip", "ignore",
]  # fmt: skip
Named = Field | Literal["unsure"]

_NOT_A_LETTER: Final = re.compile(r"[^\w#]|_")


def folded(name: str) -> str:
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", name[:200]).casefold())


@cache
def _tables() -> dict[str, dict[str, list[str]]]:
    import tomllib
    from importlib.resources import files

    text = files(__package__).joinpath("fields.toml").read_text(encoding="utf-8")
    return {
        table: {key: [folded(it) for it in names.split(",")] for key, names in entries.items()}
        for table, entries in tomllib.loads(text).items()
    }


@cache
def _fields(table: str) -> dict[str, tuple[Named, int]]:
    return {
        name: (cast(Named, field), rank)
        for field, names in _tables()[table].items()
        for rank, name in enumerate(names)
    }


def labelled(label: str) -> Named | None:
    return _fields("names").get(folded(label), (None,))[0]


def headed(header: str) -> tuple[Named, int] | None:
    """A column's field, and the rank of its name among that field's."""
    name = folded(header)
    return _fields("names").get(name) or _fields("columns").get(name)


def words_for(kind: str) -> list[str]:
    return _tables()["words"][kind]


def is_word(text: str, kind: str) -> bool:
    return folded(text) in words_for(kind)
