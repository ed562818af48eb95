"""What the server says to agents, in English and Chinese."""

import tomllib
from functools import cache
from importlib.resources import files

from ledger_core.model.plan import Language

Guidance = dict[str, dict[str, str]]


@cache
def guidance(language: Language) -> Guidance:
    return tomllib.loads((files(__name__) / f"{language}.toml").read_text(encoding="utf-8"))
