"""Rules about a case's literals: each must turn up in what was dispatched or checked."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Final

from ledger_core.drivers import Intent
from ledger_core.errors import Refused
from ledger_core.model.dates import moment
from ledger_core.model.paths import MISSING, extract, parse
from ledger_core.model.placeholders import SEEN, as_text, names_in
from ledger_core.model.plan import Action, Check, Locator, Read
from ledger_core.model.values import exact, shown
from ledger_guide.actions import PASSIVE, effective, inputs_of, is_change, presses, url_of
from ledger_guide.commitment import Owed
from ledger_guide.expectations import (
    all_names,
    chain,
    expected_values,
    expects,
    is_in_milliseconds,
    own_names,
)
from ledger_guide.guards import filter_terms
from ledger_guide.literals import (
    goes_to,
    holds,
    is_address,
    is_one_of,
    is_piece_of_day,
    is_same,
    leaves,
    numbers,
    past_host,
    stem,
)
from ledger_guide.trace import CHOSEN, LINK, Trace
from ledger_guide.words import Finding

# An API may take a day only as an instant.
_TIME_OF_DAY: Final = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T[\d:.]+(?:Z|[+-][\d:]+)?$")
_BY_TEXT: Final = re.compile(r""":(?:text-is|has-text|text|under)\((?:"[^"]*"|'[^']*'|[\w ]*)\)""")
_FIELDS: Final = ("textbox", "searchbox", "combobox", "spinbutton")
_PLACES: Final = "heading|dialog|alertdialog|region|group|form|tabpanel|navigation|table|title:"


def about_literals(
    trace: Trace, owed: Iterable[Owed], checks: Sequence[Check]
) -> Iterator[Finding]:
    """`checks` are those about to be judged, with their placeholders filled in."""
    known = trace.checks | {check.id: check for check in checks}
    waiting = {check.id for check in trace.step.unjudged} - known.keys()
    for it in owed:
        if it.due != trace.step.planned.id or (waiting & set(it.checks) and not it.steps):
            continue
        # A check that was added later may quote it too.
        added = [key for key in known if it.checks and str(key).startswith("added_")]
        users = [known[key] for key in (*it.checks, *added) if key in known]
        literal = trace.filled(it.literal.text)
        # A reading cannot leave it open which other number is to stand for this one.
        chosen = (v for check in users if check.interpreted for v in expected_values(check))
        is_replaced = numbers(literal) and any(map(numbers, chosen))
        using = {check.id for check in users if _checks(trace, check, literal)}
        said = shown(trace.step.worded(it.literal.text))
        # A number that stands beside the value is another value, and no label.
        near = (c.id for c in users if holds(trace.labels.get(c.id, ""), literal))
        if not (using or re.search(r"\d", literal)) and (beside := next(near, None)):
            yield trace.words.choice("only_beside", beside, literal=said)
        elif not using and (is_replaced or not _acts(trace, it, literal)):
            if not is_replaced and _points(trace, it, literal, known.values()):
                yield trace.words.choice("only_points", literal=said)
            else:
                kind = "unused_literal" if it.steps else "unchecked_literal"
                yield trace.words.doubt(kind, literal=said)
        elif using and not it.steps and using.isdisjoint(it.checks):
            yield trace.words.choice("checked_apart", literal=said)


def _points(trace: Trace, owed: Owed, literal: str, checks: Iterable[Check]) -> bool:
    """Whether a literal that no action used may only say where to click or what to read."""
    acted = [it for it in trace.step.dispatched if it.action.do not in PASSIVE]
    if not owed.steps:
        # A check may say which choice it follows, as in: With "Yes", one user is left.
        return not numbers(literal) and any(is_one_of(literal, it.names) for it in acted[-1:])
    controls = r"button(?!.*\[expanded\])|link|option(?!.*\[selected\])|checkbox|radio|tab|menuitem"
    is_control = _is_shown_as(trace, controls, literal)
    if acted and not is_control and _is_title(trace, acted, literal):
        return True
    if any(is_change(it.action) and inputs_of(it.action) for it in acted) or is_address(literal):
        return False
    if is_control:
        clicks = [it for it in acted if presses(it.action)]
        return owed.has_reading and any(trace.acts_on("link", it) for it in clicks)
    own = {check.id for check in trace.step.step.checks}
    return any(holds(name, literal) for it in checks if it.id in own for name in _anchors(it))


def _is_title(trace: Trace, acted: Sequence[Intent], literal: str) -> bool:
    """Whether it titles a section or a field, and nothing was entered in its place."""
    titles = [title for it in acted for title in it.titles]
    # A case may say to leave a field alone, or to choose what is chosen already.
    titles += CHOSEN.findall("\n".join(trace.pages))
    titles += [it.name or "" for it in trace.shown if it.role in _FIELDS]
    return is_one_of(literal, titles) and _enters_nothing_else(trace, acted)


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


def _checks(trace: Trace, check: Check, literal: str) -> bool:
    """Whether the check expects the literal, or finds its value by it."""
    if check.unchecked is not None or expects(check, literal):
        return True
    if is_address(literal) and any(
        goes_to(it, literal) for it in _asked(trace, check.expected_from)
    ):
        return True
    name, _, other = (check.expected_from or "").partition(".")
    own = check.read.partition(".")[0] if isinstance(check.read, str) else None
    reads = (it for each in trace.done.values() for it in each if it.do == "read")
    sources = [it for it in reads if it.as_ in (name, own)]
    if holds(other, literal) or any(_names(it, literal) for it in sources):
        return True
    if str(check.read).endswith(".elapsed_ms") and is_in_milliseconds(check, literal):
        return True
    if isinstance(read := check.read, Read):
        # A selector can hold any text without needing it, so only a plain one counts.
        selectors = (it for on in chain(read.on) for it in (on.test_id, on.css) if it)
        plain = (it for it in selectors if not re.search("[(,]", _BY_TEXT.sub("", it)))
        names = (*all_names(read.on), *plain, read.attribute or "", read.part or "")
        return any(holds(it, literal) for it in names) or _has_been_at(trace, literal, [])
    path, urls = (read or "").partition(".")[2], _asked(trace, read)
    # The address that was asked may name what the check is about, if it expects another.
    is_subject = any(holds(check.text, as_text(it)) for it in expected_values(check))
    names = (path, *(map(past_host, urls) if is_subject else ()))
    requests = [it for each in trace.done.values() for it in each if it.as_ == own][-1:]
    if is_subject and any(_refers_to(trace, it, literal) for it in requests):
        return True
    return any(holds(it, literal) for it in names) or _has_been_at(trace, literal, urls)


def _asked(trace: Trace, path: str | None) -> list[str]:
    """The address whose response `path` reads, if there is one."""
    name = (path or "").partition(".")[0]
    return [url_of(it.action) for it in trace.all_sent() if it.action.as_ == name][-1:]


def _has_been_at(trace: Trace, literal: str, urls: list[str]) -> bool:
    urls = urls + [url for page in trace.pages for url in LINK.findall(page)[:1]]
    return is_address(literal) and any(goes_to(it, literal) for it in urls)


def _acts(trace: Trace, owed: Owed, literal: str) -> bool:
    """Whether the steps that quote the literal have used it."""
    step, is_site = trace.step, past_host(literal) == "/"
    sent = [it for key in owed.steps for it in effective(trace.sent.get(key, []))]
    acted = [it for it in sent if it.action.do not in PASSIVE]
    urls = [url_of(it.action) or it.url or "" for it in (trace.all_sent() if is_site else sent)]
    # A number may say how often, and 1 may say that there is nothing to enter.
    enters = any(inputs_of(it.action) for it in acted)
    times = (trace.commitment.times.get(key, None if enters else 1) for key in owed.steps)
    if any(_carries(trace, it, literal) for it in acted) or _has_been_at(trace, literal, urls):
        return True
    if _is_confirmed(trace, acted, literal):
        return True
    if any(_refers_to(trace, it, literal) for key in owed.steps for it in trace.done.get(key, ())):
        return True
    if acted and any(it and is_same(it, literal) for it in times):
        return True
    looked = [it.action for it in sent] + [it for it in step.done if it.do == "read"]
    is_named = bool(owed.steps) and any(_names(it, literal) for it in looked)
    if not is_named and any(_names(step.values.filled(it), literal) for it in step.done):
        # It was left out, since its target was not there.
        return owed.has_reading and not owed.steps
    if _is_shown_as(trace, "button", literal) and owed.steps:
        return owed.has_reading and is_named
    if owed.has_reading and (sent or not owed.steps):
        return True
    # Words may also say where to act or look, or name what an earlier step entered.
    around = [text for it in acted for text in (it.row, *it.names, *all_names(it.action.on))]
    earlier = (value for it in trace.all_sent() for value in inputs_of(it.action))
    # If the step enters nothing in its place, a page's address or title may show it is about it.
    places = [past_host(it.url or "") for it in acted if is_change(it.action)]
    places += re.findall(r"(?m)^title: .*", "\n".join(trace.pages[-1:]))
    is_about = _enters_nothing_else(trace, acted) and any(holds(it, literal) for it in places)
    return (
        any(holds(it, literal) for it in around)
        or (is_named and not _is_shown_as(trace, "link", literal))
        or (bool(acted) and _is_shown_as(trace, _PLACES, literal))
        or (
            bool(acted) and (is_about or not enters) and any(is_same(it, literal) for it in earlier)
        )
    )


def _is_confirmed(trace: Trace, acted: Sequence[Intent], literal: str) -> bool:
    """A precondition may state a number that the app sets itself, as a version is."""
    if not (literal.isdigit() and any(it.action in trace.preconditions() for it in acted)):
        return False
    bodies = (extract(it.real, ("body",)) for it in trace.step.observations)
    return any(
        is_same(value, literal) for it in bodies if it is not MISSING for value in leaves(it)
    )


def _refers_to(trace: Trace, action: Action, literal: str) -> bool:
    """Whether it sends a field, such as the id, of a thing that the literal names."""
    if action.do in PASSIVE or numbers(literal):
        return False
    for name in (it for it in names_in(action) if it.startswith(SEEN)):
        with suppress(Refused):
            seen = trace.step.values.at(name.removeprefix(SEEN))
            if holds(trace.read_beside.get(seen.name, ""), literal):
                return True
            thing = extract(seen.real, parse(seen.path)[:-1])
            if type(thing) is dict and any(it in (literal, stem(literal)) for it in thing.values()):
                return True
    return False


def _is_shown_as(trace: Trace, roles: str, literal: str) -> bool:
    names = re.findall(rf'^[ -]*(?:{roles}) "(.*?)"(?![^\s:])', "\n".join(trace.pages), re.M)
    return is_one_of(literal, names)


def _carries(trace: Trace, intent: Intent, literal: str) -> bool:
    """Whether the literal is the target's very name, or is what the action enters or sends."""
    action = intent.action
    names = intent.names or own_names(action.on)
    parts = [action.key, action.tool, action.body, action.url and past_host(url_of(action))]
    parts += [action.method or "GET"] * (action.do == "request")
    files = action.value if action.do == "upload" else action.files
    parts += [*map(as_text, leaves(exact(files))), *(action.modifiers or ())]
    if is_one_of(literal, names) or any(holds(it or "", literal) for it in parts):
        return True
    written = sorted(trace.literals(), key=len)
    sentence = trace.filled(trace.commitment.instructions)
    for value in inputs_of(action, keys=True):
        # With other words around it, it may be another user or another code.
        rest = _TIME_OF_DAY.sub("", text := as_text(value))
        for it in reversed(written):
            rest = rest.replace(it, "")
        is_part = literal in text and holds(text, literal) and not any(map(str.isalnum, rest))
        # A number may be one word of a name that the step spells out, as in Sprint 12.
        is_part |= literal.isdigit() and holds(text, literal) and holds(sentence, text)
        # One field may take a day and a time that the case gives apart.
        is_time = ":" in literal and moment(value, None) is not None
        is_part |= is_time and holds(text.replace("T", " "), literal)
        is_part |= is_piece_of_day(value, literal, " ".join(written))
        if is_part or is_same(value, literal) or value == b64encode(literal.encode()).decode():
            return True
    return False


def _anchors(check: Check) -> list[str]:
    """The words by which it finds the row or the item that holds its value."""
    if isinstance(read := check.read, Read):
        return all_names(read.on and read.on.within)
    return [term for term, _ in filter_terms(read or "")]


def _names(action: Action, literal: str) -> bool:
    is_pause = action.seconds is not None and is_same(exact(action.seconds), literal)
    awaited = leaves(exact(it.expected)) if (it := action.until) and it.expected else ()
    names = all_names(action.on) + (all_names(action.to) if isinstance(action.to, Locator) else [])
    return is_pause or any(holds(as_text(each), literal) for each in (*names, *awaited))
