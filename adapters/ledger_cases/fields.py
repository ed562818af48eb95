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
    found = _fields("names").get(name) or _fields("columns").get(name)
    return found or (("number", 0) if is_step_number(header) else None)


def is_step_number(header: str) -> bool:
    """Whether it joins a word for a step and one for a number, as "Schritt Nr." does."""
    name, numbers = folded(header), _tables()["names"]["number"]
    rests = (
        rest for it in words_for("step") for rest in (name.removeprefix(it), name.removesuffix(it))
    )
    return is_word(header, "step_number") or any(it != name and it in numbers for it in rests)


def words_for(kind: str) -> list[str]:
    return _tables()["words"][kind]


def is_word(text: str, kind: str) -> bool:
    return folded(text) in words_for(kind)
