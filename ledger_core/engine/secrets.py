"""Collecting a plan's secrets before anything is written."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Final

from msgspec import UNSET, to_builtins

from ledger_core.errors import BadInput
from ledger_core.model.instances import placed_steps
from ledger_core.model.placeholders import SECRET, column_for, names_in, secret_named_by
from ledger_core.model.plan import Action, Case, Plan
from ledger_core.model.values import Value, exact
from ledger_core.store.redaction import Redactor, is_secret_key

VARIABLE_PREFIX: Final = "LEDGER_SECRET_"
_NAME: Final = re.compile(r"\w+", re.ASCII)
_PASSWORD_PARAMETER: Final = re.compile(
    r"(?i)(?:password|密码)\s*(?:is|to|[:：=为是])?\s*[\"'`“]?\$\{([^{}]+)\}"
)


def plan_redactor(plan: Plan, environ: Mapping[str, str] = os.environ) -> Redactor:
    """A redactor that knows every secret that the operator has declared or written in `plan`."""
    redactor = Redactor()
    for variable, value in environ.items():
        name = variable.removeprefix(VARIABLE_PREFIX)
        if name != variable and _NAME.fullmatch(name):
            redactor.declare(name, value)
    for case in plan.cases:
        _declare_case(plan, case, redactor)
    return redactor


def require_secrets(plan: Plan, redactor: Redactor) -> None:
    """Refuse a plan whose secrets are not all set, before it acts."""
    wanted: list[str | None] = []
    for case in plan.cases:
        if case.skip is None:
            steps = [placed.step for placed in placed_steps(plan, case)]
            used = names_in([[step.actions, [c.expected for c in step.checks]] for step in steps])
            used += [] if steps else names_in(case.task)
            wanted += [name.removeprefix(SECRET) for name in used if name.startswith(SECRET)]
            wanted += [secret_named_by(cell) for row in case.data for cell in row.values()]
    missing = [name for name in dict.fromkeys(wanted) if name and redactor.declared(name) is None]
    if missing:
        variables = ", ".join(VARIABLE_PREFIX + name for name in missing)
        raise BadInput(
            f"The plan needs secrets that are not set. Set {variables}, and run it again."
        )


def _declare_case(plan: Plan, case: Case, redactor: Redactor) -> None:
    steps = [placed.step for placed in placed_steps(plan, case)]
    sentences = [case.name, case.task or ""]
    sentences += [step.text for step in steps] + [c.text for step in steps for c in step.checks]
    columns = {name for text in sentences for name in _PASSWORD_PARAMETER.findall(text)}
    for sentence in sentences:
        redactor.learn_from_prose(sentence)
    for action in (action for step in steps for action in step.actions or ()):
        for key, value in secret_inputs(action):
            if names := names_in(value):
                columns.update(names)
            elif value and (len(value) >= 8 or action.do == "fill" or key == "password"):
                redactor.declare(_name_for(key), value)
    for number, row in enumerate(case.data, 1):
        secret = {column_for(name, row) for name in columns}
        for column, cell in row.items():
            if (
                (column in secret or is_secret_key(column))
                and type(cell) in (str, int)
                and cell != ""
            ):
                redactor.declare(f"{_name_for(column)}_ROW_{number}", str(cell))


def _name_for(key: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", key.upper()).strip("_") or "SECRET"


def secret_inputs(action: Action) -> Iterator[tuple[str, str]]:
    """The inputs that an action's own wording marks as secret, each with the word that does."""
    if action.do == "fill" and action.on is not None and isinstance(action.value, str):
        words = [word for word in to_builtins(action.on).values() if isinstance(word, str)]
        if any(map(is_secret_key, words)):
            yield "password", action.value
    if action.auth is not None:
        yield (
            ("token", action.auth) if isinstance(action.auth, str) else ("password", action.auth[1])
        )
    body = None if action.json is UNSET else action.json
    yield from _under_secret_keys(exact([action.params, body, action.form, action.args]), None)


def _under_secret_keys(value: Value, key: str | None) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _under_secret_keys(item, name if is_secret_key(name) else None)
    elif isinstance(value, list):
        for item in value:
            yield from _under_secret_keys(item, key)
    elif key and isinstance(value, str):
        yield key, value
