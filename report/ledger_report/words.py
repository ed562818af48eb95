"""The report's own words, in English or Chinese. What a run says is never translated."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Final

from ledger_core.model.detail import RunDetail
from ledger_core.model.plan import Language

_COLUMN: Final[dict[Language, int]] = {"en": 0, "zh": 1}
_TASKS_SAMPLED: Final = 200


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


def language_of(runs: Iterable[RunDetail]) -> Language:
    """The language that a run was set to, else Chinese if its tasks are, else English."""
    tasks: list[str] = []
    for run in runs:
        if run.language:
            return run.language
        written = (case.template or case.task or case.name for case in run.instances)
        tasks += islice(written, _TASKS_SAMPLED) if run.instances else [run.name]
    # A label or an address that a task quotes says nothing of the language it is written in.
    prose = re.sub(r'[!-~]*[/_][!-~]*|"[^"\n]*"', " ", "\n".join(task[:500] for task in tasks))
    characters = len(re.findall("[\u4e00-\u9fff]", prose))
    others = len(re.findall("[A-Za-z]+|[\u3040-\u30ff]", prose))
    return "zh" if characters > others else "en"
