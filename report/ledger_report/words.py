"""The report's own words, in English or Chinese. What a run says is never translated."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Final

from ledger_core.model.plan import Language

_COLUMN: Final[dict[Language, int]] = {"en": 0, "zh": 1}


def asset(name: str) -> str:
    return (files("ledger_report") / "assets" / name).read_text(encoding="utf-8")


class Words:
    def __init__(self, language: Language) -> None:
        self.language = language
        self.table: dict[str, str] = {
            f"{section}.{key}": pair[_COLUMN[language]]
            for section, pairs in tomllib.loads(asset("words.toml")).items()
            for key, pair in pairs.items()
        }

    def __call__(self, key: str, /, **values: object) -> str:
        """The phrase with its blanks filled. In "one|many", `n` chooses."""
        phrase = self.table[key]
        if "|" in phrase:
            phrase = phrase.split("|")[values["n"] != 1]
        return phrase.format_map(values)


words_in: Final = cache(Words)
