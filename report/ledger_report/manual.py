"""Manual cases: what a person would do and expect, in Markdown, with no word of how it went."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Final, get_args

from msgspec import UNSET

from ledger_core.model.detail import CheckDetail, InstanceDetail, OperationDetail
from ledger_core.model.plan import Do
from ledger_core.model.statuses import Phase
from ledger_core.model.values import Value
from ledger_report.actual_steps import numbered
from ledger_report.explain import expectation, locator
from ledger_report.text import literal, visible
from ledger_report.words import Words

# Only what could act as markup where it stands, so that the file reads well unrendered.
_MARKUP: Final = re.compile(
    r"[\\`*<|~]|_(?:(?<![^\W_]_)|(?![^\W_]))|\((?<=\]\()|&(?=#?\w+;)|\$(?=[^$]*\$)|#(?=\s*$)"
)
_ACTIONS: Final = get_args(Do)
_PHASES: Final[tuple[Phase, ...]] = ("setup", "business", "cleanup")
# Inputs that direct the product, and mean nothing to a person.
_DIRECTIONS: Final = ("do", "as", "description", "if_present")


def manual_case(
    instance: InstanceDetail, words: Words, secrets: Mapping[str, str] | None = None
) -> bytes:
    """With `secrets`, each marker gives way to its real text."""
    real = _revealer(secrets) if secrets else lambda value: value
    tables: dict[Phase, list[str]] = {phase: [] for phase in _PHASES}
    for step, rows in numbered(instance):
        table = tables[step.phase]
        for number, item in rows:
            if number is None:
                continue
            if isinstance(item, CheckDetail):
                action = words("manual.check", text=real(item.text))
                expected = _escaped(_expected(item, real, words))
            elif item.outcome == "SUCCEEDED":
                action, expected = _action(item, real, words), ""
            else:
                continue
            table.append(f"| {len(table) + 1} | {_escaped(action)} | {expected} |")

    original = visible(real(instance.template or instance.task or ""))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", original))])
    blocks = [f"# {_escaped(real(instance.name))}", f"## {words('manual.original')}"]
    if original:
        blocks.append(f"{fence}text\n{original}\n{fence}")
    columns = " | ".join(words(f"manual.{key}") for key in ("number", "action", "expected"))
    for phase, table in tables.items():
        blocks.append(f"## {words(f'manual.{phase}')}")
        if table:
            blocks.append("\n".join([f"| {columns} |", "|---|---|---|", *table]))
    return ("\n\n".join(blocks) + "\n").encode()


def _action(operation: OperationDetail, real: Callable[[Value], Value], words: Words) -> str:
    """The action in the reader's language if it is one of a plan's, with every input."""
    inputs = dict(real(operation.inputs or {}))
    action = real(operation.description)
    if inputs.get("do") in _ACTIONS:
        phrase = words.table.get(f"do.{inputs['do']}", "")
        if inputs["do"] == "request":
            inputs.setdefault("method", "GET")
        blanks = re.findall(r"\{(\w+)\}", phrase)
        if phrase and all(blank in inputs for blank in blanks):
            action = phrase.format_map({key: _input(key, inputs.pop(key), words) for key in blanks})
        if inputs.get("if_present"):
            action = words("manual.if_present", action=action)
        inputs = {key: value for key, value in inputs.items() if key not in _DIRECTIONS}
    return "\n".join([action, *(f"{k}: {_input(k, v, words)}" for k, v in inputs.items())])


def _input(key: str, value: Value, words: Words) -> str:
    if key == "on":
        return locator(value, words)
    if type(value) is not str:
        return literal(value)
    if key == "get":
        return words.table.get(f"get.{value}", value)
    # As it would be typed, so with no escapes.
    return value if key in ("url", "method", "key") else f'"{value}"'


def _expected(check: CheckDetail, real: Callable[[Value], Value], words: Words) -> str:
    stated = "" if check.expected is UNSET else literal(real(check.expected))
    return expectation(check, check.expected_from or stated, words)


def _revealer(secrets: Mapping[str, str]) -> Callable[[Value], Value]:
    markers = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))

    def real(value: Value) -> Value:
        if type(value) is str:
            return markers.sub(lambda marker: secrets[marker[0]], value)
        if type(value) is dict:
            return {real(key): real(item) for key, item in value.items()}
        return [real(item) for item in value] if type(value) in (list, tuple) else value

    return real


@lru_cache(maxsize=256)
def _escaped(text: str) -> str:
    return _MARKUP.sub(_backslashed, visible(text)).replace("\n", "<br>")


def _backslashed(markup: re.Match[str]) -> str:
    return "\\" + markup[0]
