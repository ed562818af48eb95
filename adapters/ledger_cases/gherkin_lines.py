"""Gherkin's steps among other text, by the keywords that its own parser has for each language."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Final

import msgspec

_MARKUP: Final = re.compile(r"^\W{0,6}|[*_:,：]")
_KINDS: Final = {"given": "opens", "when": "opens", "then": "then", "and": "and", "but": "and"}


def gherkin_outcomes(lines: Iterable[tuple[int, str]], *, with_ands: bool = False) -> Iterator[int]:
    """The numbers of the lines that start with Then, after one that starts with Given or When."""
    opened, expecting = set[str](), set[str]()
    for number, line in lines:
        languages = _languages_by_kind(line)
        expecting = (languages["then"] & opened) or (languages["and"] & expecting)
        if expecting and (with_ands or expecting & languages["then"]):
            yield number
        opened |= languages["opens"]


def _languages_by_kind(line: str) -> defaultdict[str, set[str]]:
    text = _MARKUP.sub(" ", line[:80]).lstrip().replace("’", "'").casefold() + " "
    found = defaultdict(set)
    for keyword, kind, language in _keywords().get(text[0], ()):
        if text.startswith(keyword):
            found[kind].add(language)
    return found


@cache
def _keywords() -> dict[str, list[tuple[str, str, str]]]:
    """By their first letter. Importing the parser would take longer than reading most files."""
    package = find_spec("gherkin")
    assert package and package.origin
    table = Path(package.origin).with_name("gherkin-languages.json").read_bytes()
    found = defaultdict(list)
    for language, dialect in msgspec.json.decode(table).items():
        for name, kind in _KINDS.items():
            for keyword in map(str.casefold, dialect[name]):
                found[keyword[0]].append((keyword, kind, language))
    return found
