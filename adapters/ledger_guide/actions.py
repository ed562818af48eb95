"""What an action does, whatever its driver: whether it changes things, and what it enters."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import Final
from urllib.parse import parse_qsl

from msgspec import UNSET

from ledger_core.drivers import Intent
from ledger_core.model import wording
from ledger_core.model.plan import Action
from ledger_core.model.values import Value, exact
from ledger_guide.literals import leaves

PASSIVE: Final = ("hover", "wait", "read", "scroll")
TYPING: Final = ("fill", "type")
NAVIGATIONS: Final = ("goto", "reload", "back", "switch_tab", "close_tab")


def is_change(action: Action) -> bool:
    if action.do == "request":
        return (action.method or "GET").upper() not in ("GET", "HEAD", "OPTIONS")
    return action.do not in (*PASSIVE, *NAVIGATIONS, "dialog")


def presses(action: Action) -> bool:
    return "click" in action.do or action.key in ("Enter", "Space", " ")


def target_of(intent: Intent) -> object:
    """The element, whatever located it. A count in its row may change with each click."""
    return (intent.names, re.sub(r"\d", "", intent.row)) if intent.names else intent.action.on


def effective(sent: Sequence[Intent]) -> Iterator[Intent]:
    """Without text that was typed over before anything else was done."""
    for is_fill, run in groupby(sent, lambda it: it.action.do in ("fill", *PASSIVE)):
        keys = ((is_fill or n, it) for n, it in enumerate(run, 2))
        yield from {(key, it.action.do, target_of(it)): it for key, it in keys}.values()


def inputs_of(action: Action, *, keys: bool = False) -> list[Value]:
    given = [action.value, action.params, _json(action), action.form, action.args, action.auth]
    return list(leaves(exact([*given, action.headers, action.files]), keys=keys))


def fields_of(intent: Intent) -> Iterator[tuple[str, Value]]:
    """Each value that it enters or sends, after a name of its field."""
    action = intent.action
    if action.on:
        yield from product(intent.names, [*inputs_of(action), *intent.names])
    for given in exact([action.params, action.form, action.headers, action.args, _json(action)]):
        yield from given.items() if type(given) is dict else ()
    yield from parse_qsl(url_of(action).partition("?")[2]) + parse_qsl(action.body or "")


def _json(action: Action) -> Value:
    return None if action.json is UNSET else action.json


def url_of(action: Action) -> str:
    return wording.request(action).partition(" ")[2] if action.url else ""
