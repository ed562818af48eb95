"""What is wrong with one action or check taken alone. Each fault is "path: what to do"."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec import UNSET, structs

from ledger_core.errors import BadInput
from ledger_core.model import paths
from ledger_core.model.compare import DEFAULT_EXPECTED
from ledger_core.model.plan import Action, Check, Do, Locator, Op, Read

# The fields that each action needs, and those that it may also take.
_TAKES: Final[dict[Do, tuple[str, str]]] = {
    "goto": ("url", ""),
    "click": ("on", "if_present"),
    "dblclick": ("on", "if_present"),
    "hover": ("on", "if_present"),
    "fill": ("on value", "if_present"),
    "press": ("key", "on if_present"),
    "select": ("on value", "if_present"),
    "check": ("on", "if_present"),
    "uncheck": ("on", "if_present"),
    "upload": ("on value", "if_present"),
    "wait": ("", "on seconds if_present"),
    "back": ("", ""),
    "reload": ("", ""),
    "dialog": ("", "accept value"),
    "switch_tab": ("tab", ""),
    "close_tab": ("", ""),
    "read": ("get as", "on attribute"),
    "request": ("url", "method headers params json form body auth follow_redirects as"),
    "call": ("driver tool", "args as"),
}
_OPTIONAL: Final = [f for f in structs.fields(Action) if f.name not in ("do", "description")]
_FINDERS: Final = ("role", "label", "placeholder", "text", "test_id", "css", "ref")
_OF_THE_PAGE: Final = ("url", "path", "title")
_METHOD: Final = re.compile(r"[A-Za-z-]+|\$\{.+\}")
_NAME: Final = re.compile(r"[\w-]+")


def action_faults(action: Action, at: str = "") -> list[str]:
    """`at` is the action's own path, such as "actions[0]"."""
    return [f"{at}.{fault}".removeprefix(".") for fault in _action(action)]


def check_faults(check: Check, at: str = "") -> list[str]:
    """A check with neither `read` nor `op` is just not bound yet, which is no fault."""
    return [f"{at}.{fault}".removeprefix(".") for fault in _check(check)]


def _action(action: Action) -> Iterator[str]:
    needs, may = (names.split() for names in _TAKES[action.do])
    given = [f.encode_name for f in _OPTIONAL if getattr(action, f.name) is not f.default]
    for name in needs:
        if name not in given:
            yield f"{name}: {action.do} needs this field"
    for name in given:
        if name not in needs and name not in may:
            takes = ", ".join(needs + may) or "no fields"
            yield f"{name}: {action.do} does not take this field; it takes {takes}"
    for name in ("url", "key", "driver", "tool"):
        if getattr(action, name) == "":
            yield f"{name}: cannot be empty"
    if action.do == "read" and action.get:
        yield from _read(Read(action.get, action.on, action.attribute))
    elif action.on:
        yield from _locator(action.on, "on")
    elif action.if_present and "on" in may:
        yield "if_present: needs `on`, the element that may be absent"
    elif action.do == "wait" and action.seconds is None:
        yield "on: wait needs an element to wait for, or `seconds`"
    if action.seconds is not None and not 0 <= action.seconds < float("inf"):
        yield "seconds: must be 0 or more"
    if action.as_ is not None and not _NAME.fullmatch(action.as_):
        yield "as: a name has only letters, digits, _ and -"
    if action.method is not None and not _METHOD.fullmatch(action.method):
        yield "method: write one word, such as GET or POST"
    if len(bodies := [name for name in ("json", "form", "body") if name in given]) > 1:
        yield f"{bodies[1]}: a request has one body, and `{bodies[0]}` already gives it"
    elif bodies and action.do == "request" and action.method is None:
        yield "method: a request with a body needs one, such as POST"


def _read(read: Read) -> Iterator[str]:
    if read.get in _OF_THE_PAGE:
        if read.on:
            yield f"on: {read.get} is read from the page, not from an element; leave this out"
    elif read.on:
        yield from _locator(read.on, "on")
    else:
        yield f"on: reading {read.get} needs an element"
    if read.get == "attribute" and not read.attribute:
        yield "attribute: name the attribute to read"
    elif read.get != "attribute" and read.attribute is not None:
        yield 'attribute: goes only with "get": "attribute"'


def _locator(locator: Locator, at: str) -> Iterator[str]:
    if locator.name is not None and locator.role is None:
        yield f"{at}.name: goes with `role`; for a form field use `label`"
    elif all(getattr(locator, name) is None for name in _FINDERS):
        yield f"{at}: the locator is empty; give one of {', '.join(_FINDERS[:-1])}"
    for name in (*_FINDERS, "name"):
        if (text := getattr(locator, name)) is not None and not text.strip():
            yield f"{at}.{name}: cannot be empty"
    for name in ("within", "frame"):
        if outer := getattr(locator, name):
            yield from _locator(outer, f"{at}.{name}")


def _check(check: Check) -> Iterator[str]:
    if not check.text.strip():
        yield "text: say in a sentence what is checked"
    if isinstance(check.read, Read):
        yield from (f"read.{fault}" for fault in _read(check.read))
    for name, path in (("read", check.read), ("expected_from", check.expected_from)):
        if isinstance(path, str) and (fault := path_fault(path)):
            yield f"{name}: {fault}"
    if check.unchecked is not None:
        if not check.unchecked.strip():
            yield "unchecked: give the reason why no reading can decide this"
        if check.op:
            yield "op: a check is either compared or `unchecked`, not both"
    elif check.op:
        yield from _comparison(check, check.op)
    elif check.read is not None:
        yield "op: a check that reads needs a comparator"


def _comparison(check: Check, op: Op) -> Iterator[str]:
    if check.read is None:
        yield "read: a check that compares needs something to read"
    if check.expected_from is not None:
        if check.expected is not UNSET:
            yield "expected_from: give either this or `expected`, not both"
    elif check.expected is UNSET and op not in DEFAULT_EXPECTED:
        yield f"expected: {op} needs this field or `expected_from`"
    elif check.offset is not None:
        yield "offset: goes only with `expected_from`"
    # Text may be a placeholder, whose value is not known yet.
    if op == "range" and check.expected is not UNSET and not isinstance(check.expected, str):
        if not isinstance(check.expected, list | tuple) or len(check.expected) != 2:
            yield "expected: range needs two bounds, like [1, 5]"
    elif op != "range" and check.tolerance is not None:
        yield "tolerance: goes only with range"


def path_fault(path: str) -> str | None:
    """Why `path` is no path into an observation."""
    try:
        segments = paths.parse(path)
    except BadInput as error:
        return str(error)
    if segments and isinstance(segments[0], str):
        return None
    return "start with the name of an observation, like order.body.total"
