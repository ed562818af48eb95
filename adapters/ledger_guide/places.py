"""Literals that no action uses, because they only say where a step takes place.

The app must show that, and the step must have entered nothing in the literal's place.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from ledger_core.drivers import Intent
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Check, Read
from ledger_guide.actions import PASSIVE, inputs_of, is_change, presses
from ledger_guide.commitment import Owed
from ledger_guide.expectations import all_names
from ledger_guide.guards import filter_terms
from ledger_guide.literals import (
    Written,
    gaps_in,
    holds,
    is_address,
    is_one_of,
    is_piece_of_day,
    is_same,
    leaves,
    numbers,
    past_host,
)
from ledger_guide.snapshots import Node
from ledger_guide.trace import Trace

_FIELDS: Final = ("textbox", "searchbox", "combobox", "spinbutton")
_CONTROLS: Final = ("button", "link", "option", "checkbox", "radio", "tab", "menuitem")
_BOXES: Final = ("dialog", "alertdialog", "region", "group", "form", "tabpanel", "navigation")
_SECTIONS: Final = ("heading", "table", *_BOXES)


def is_subject(trace: Trace, acted: Sequence[Intent], literal: str) -> bool:
    """Whether it names the page or section that was acted on, or a thing that the case made."""
    if not acted:
        return False
    is_section = any(it.role in _SECTIONS for it in trace.named(literal))
    if is_section or is_one_of(literal, (page.title for page in trace.pages)):
        return True
    if not any(is_same(v, literal) for it in trace.all_sent() for v in inputs_of(it.action)):
        return False
    places = [trace.page.title, *(past_host(it.url or "") for it in acted if is_change(it.action))]
    is_about = _enters_nothing_else(trace, acted) and any(holds(it, literal) for it in places)
    return is_about or not any(inputs_of(it.action) for it in acted)


def only_points(trace: Trace, owed: Owed, literal: str, checks: Iterable[Check]) -> bool:
    """Whether it may only say where to click or what to read, which is for a reviewer to tell."""
    acted = [it for it in trace.step.dispatched if it.action.do not in PASSIVE]
    if not owed.steps:
        # A check may say which choice it follows, as in: With "Yes", one user is left.
        return not numbers(literal) and any(is_one_of(literal, it.names) for it in acted[-1:])
    if _is_in_answer(trace, acted, owed.literal) or is_subject(trace, acted, literal):
        return True
    is_control = any(map(_awaits_use, trace.named(literal)))
    is_label = bool(acted) and not is_control and is_one_of(literal, _labels(trace, acted))
    if is_label and _enters_nothing_else(trace, acted):
        return True
    if any(is_change(it.action) and inputs_of(it.action) for it in acted) or is_address(literal):
        return False
    if is_control:
        clicks = [it for it in acted if presses(it.action)]
        return owed.has_reading and any(trace.acts_on("link", it) for it in clicks)
    own = {check.id for check in trace.step.step.checks}
    return any(holds(name, literal) for it in checks if it.id in own for name in _anchors(it))


def _awaits_use(node: Node) -> bool:
    """A case may say to open what is open, or to choose what is chosen already."""
    return node.role in _CONTROLS and not re.search(r"\[(?:expanded|selected)\]", node.states)


def _labels(trace: Trace, acted: Sequence[Intent]) -> list[str]:
    """What the app calls the things around the actions: titles, addresses, fields and choices."""
    labels = [title for it in acted for title in it.titles]
    labels += [it for page in trace.pages for it in page.chosen()]
    segments = (
        it for each in acted if each.action.on for it in past_host(each.url or "").split("/")
    )
    labels += [re.sub("[_-]", " ", it) for it in segments]
    labels += [it.name or "" for it in trace.shown if it.role in _FIELDS]
    return labels


def _is_in_answer(trace: Trace, acted: Sequence[Intent], literal: Written) -> bool:
    """A word such as sha1 may name a field, and a precondition may state what the app sets."""
    is_set = literal.text.isdigit() and any(it.action in trace.preconditions() for it in acted)
    bodies = [it.real.get("body") for it in trace.step.observations if type(it.real) is dict]
    if is_set:
        return any(is_same(it, literal.text) for it in leaves(bodies))
    fields = set(leaves(bodies, keys=True)) - set(leaves(bodies))
    # A step may say to keep the field that a later address needs.
    is_kept = any(literal.text in gaps_in(it) for it in trace.literals() if is_address(it))
    is_word = literal.form == "token" and not numbers(literal.text)
    return (is_word or is_kept) and literal.text in fields


def _enters_nothing_else(trace: Trace, acted: Sequence[Intent]) -> bool:
    """Whether all that was entered is the case's own, or was read from the app."""
    known = [*trace.literals(), *map(as_text, trace.read_values())]
    sentence = trace.filled(trace.commitment.instructions)
    return all(
        holds(sentence, as_text(value))
        or any(is_same(value, it) or is_piece_of_day(value, it, sentence) for it in known)
        for it in acted
        for value in inputs_of(it.action)
    )


def _anchors(check: Check) -> list[str]:
    """The words by which it finds the row or the item that holds its value."""
    if isinstance(read := check.read, Read):
        return all_names(read.on and read.on.within)
    return [term for term, _ in filter_terms(read or "")]
