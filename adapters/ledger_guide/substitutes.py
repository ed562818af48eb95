"""Rules against doing what the case says, and then a thing like it whose outcome counts instead."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, takewhile

from msgspec.structs import replace

from ledger_core.drivers import Intent
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action, Check
from ledger_guide.actions import NAVIGATIONS, PASSIVE, TYPING, is_change, presses, target_of, url_of
from ledger_guide.literals import TELLING, goes_to, holds, is_address, is_same, past_host
from ledger_guide.trace import Trace
from ledger_guide.words import Finding


def about_substitute(trace: Trace, intent: Intent) -> Iterator[Finding]:
    """Before it is dispatched."""
    step, action = trace.step, intent.action
    if action.do in TYPING:
        yield from _retyped(trace, intent)
    last = [it.action for it in step.dispatched if it.action.do not in PASSIVE][-1:]
    if action.do == "goto" and step.step.checks and last and last[0].do == "goto":
        is_offered = past_host(url_of(action)) in trace.offered
        is_read = any(it.do == "read" for it in step.done[-1:])
        if not (is_offered or is_read):
            yield from _other_address(trace, last[0], action)


def about_unread(trace: Trace, checks: Sequence[Check]) -> Iterator[Finding]:
    """Of two requests of the step, the checks read one and pass over the other."""
    paths = {it for check in checks for it in (check.read, check.expected_from) if type(it) is str}
    read = {it.partition(".")[0] for it in paths}
    sent = [it.action for it in trace.step.dispatched if it.action.do == "request"]
    for first, second in combinations(sent, 2):
        if not is_change(first) and not is_change(second):
            if first.as_ not in read and f"{second.as_}.status" in paths:
                yield from _other_address(trace, first, second)
        elif first.as_ in read and second.as_ not in read and _differs_in_user(first, second):
            yield trace.words.doubt("other_user", action=trace.worded(second))


def _differs_in_user(first: Action, second: Action) -> bool:
    one, other = (replace(it, as_=None, auth=None, headers=None) for it in (first, second))
    return one == other and (first.auth, first.headers) != (second.auth, second.headers)


def _other_address(trace: Trace, named: Action, own: Action) -> Iterator[Finding]:
    """`named` goes where the step says, and `own` where nothing in the case does."""

    def leads(action: Action, literals: Sequence[str]) -> bool:
        pages = (it for it in literals if is_address(it) and past_host(it) != "/")
        return any(goes_to(url_of(action), it) for it in pages)

    url, literals = past_host(url_of(own)), trace.step_literals()
    # The step may go on to a page that it calls by its name.
    name = re.split("[/=]", url.rstrip("/"))[-1].replace("_", " ")
    is_said = len(name) >= TELLING and holds(_words_but(trace, filter(is_address, literals)), name)
    if leads(named, literals) and not (is_said or leads(own, trace.literals())):
        yield trace.words.doubt("other_address", named=past_host(url_of(named)), url=url)


def _words_but(trace: Trace, literals: Iterable[str]) -> str:
    """The step's words. A part of a literal, as bob is of bob@example.com, is not one of them."""
    sentence = trace.filled(trace.step.step.text)
    for it in sorted(literals, key=len, reverse=True):
        sentence = sentence.replace(it, " ")
    return sentence


def _retyped(trace: Trace, intent: Intent) -> Iterator[Finding]:
    """A form that was sent with the case's value gets one that the step does not give."""
    step, literals, text = trace.step, trace.step_literals(), as_text(intent.action.value)
    is_given = any(is_same(intent.action.value, it) for it in literals)
    if (
        is_given
        or holds(_words_but(trace, literals), text)
        or not text
        or step.values.unique in text
    ):
        return
    is_sent = False
    for it in takewhile(lambda it: it.action.do not in NAVIGATIONS, reversed(step.dispatched)):
        if it.url != intent.url:
            return
        if it.action.do in TYPING and target_of(it) == target_of(intent):
            if is_sent and any(is_same(it.action.value, each) for each in literals):
                yield trace.words.doubt("retyped", action=trace.worded(intent.action))
            return
        is_sent |= presses(it.action)
