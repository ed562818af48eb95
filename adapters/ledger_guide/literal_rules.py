"""Rules about a case's literals: each must turn up in what was dispatched or checked."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Final

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.drivers import Intent
from ledger_core.errors import Refused
from ledger_core.model.dates import moment
from ledger_core.model.paths import extract, parse
from ledger_core.model.placeholders import SEEN, as_text, names_in
from ledger_core.model.plan import Action, Check, Locator, Read
from ledger_core.model.values import exact, shown
from ledger_guide.actions import PASSIVE, effective, fields_of, inputs_of, url_of
from ledger_guide.commitment import Owed
from ledger_guide.expectations import (
    all_names,
    chain,
    expected_values,
    expects,
    is_in_milliseconds,
    own_names,
)
from ledger_guide.literals import (
    goes_to,
    holds,
    is_address,
    is_code_in,
    is_one_of,
    is_piece_of_day,
    is_same,
    leaves,
    numbers,
    pairs_in,
    past_host,
    stem,
)
from ledger_guide.places import is_subject, only_points
from ledger_guide.trace import Trace
from ledger_guide.words import Finding

# An API may take a day only as an instant.
_TIME_OF_DAY: Final = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T[\d:.]+(?:Z|[+-][\d:]+)?$")
_BY_TEXT: Final = re.compile(r""":(?:text-is|has-text|text|under)\((?:"[^"]*"|'[^']*'|[\w ]*)\)""")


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
            if not is_replaced and only_points(trace, it, literal, known.values()):
                yield trace.words.choice("only_points", literal=said)
            else:
                kind = "unused_literal" if it.steps else "unchecked_literal"
                yield trace.words.doubt(kind, literal=said)
        elif using and not it.steps and using.isdisjoint(it.checks):
            yield trace.words.choice("checked_apart", literal=said)


def _checks(trace: Trace, check: Check, literal: str) -> bool:
    """Whether the check expects the literal, or finds its value by it."""
    if check.unchecked is not None or expects(check, literal):
        return True
    if (pairs := pairs_in(literal)) and all(
        expects(check, value) and _checks(trace, replace(check, expected=UNSET), name)
        for name, value in pairs
    ):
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
    is_other = any(holds(check.text, as_text(it)) for it in expected_values(check))
    names = (path, *(map(past_host, urls) if is_other else ()))
    requests = [it for each in trace.done.values() for it in each if it.as_ == own][-1:]
    if is_other and any(_refers_to(trace, it, literal) for it in requests):
        return True
    return any(holds(it, literal) for it in names) or _has_been_at(trace, literal, urls)


def _asked(trace: Trace, path: str | None) -> list[str]:
    """The address whose response `path` reads, if there is one."""
    name = (path or "").partition(".")[0]
    return [url_of(it.action) for it in trace.all_sent() if it.action.as_ == name][-1:]


def _has_been_at(trace: Trace, literal: str, urls: list[str]) -> bool:
    urls = urls + [page.url for page in trace.pages]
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
    if any(_refers_to(trace, it, literal) for key in owed.steps for it in trace.done.get(key, ())):
        return True
    if acted and any(it and is_same(it, literal) for it in times):
        return True
    looked = [it.action for it in sent] + [it for it in step.done if it.do == "read"]
    is_named = bool(owed.steps) and any(_names(it, literal) for it in looked)
    if not is_named and any(_names(step.values.filled(it), literal) for it in step.done):
        # It was left out, since its target was not there.
        return owed.has_reading and not owed.steps
    roles = {it.role for it in trace.named(literal)}
    if "button" in roles and owed.steps:
        return owed.has_reading and is_named
    if owed.has_reading and (sent or not owed.steps):
        return True
    around = [text for it in acted for text in (it.row, *it.names, *all_names(it.action.on))]
    return (
        any(holds(it, literal) for it in around)
        or (is_named and "link" not in roles)
        # An address that was typed may have gone round a link that is missing.
        or (any(it.action.do != "goto" for it in acted) and is_subject(trace, acted, literal))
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
    fields, pairs = list(fields_of(intent)), pairs_in(literal)
    if pairs and all(
        any(is_one_of(name, [key]) and is_same(value, said) for key, value in fields)
        for name, said in pairs
    ):
        return True
    whole = trace.filled(trace.commitment.text.text)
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
        # Code, and any run of signs such as ^[0-9]{3}$, is entered whole, whatever is in it.
        is_part |= holds(text, literal) and (
            is_code_in(whole, text) or text in map(stem, re.findall("[!-~]+", sentence))
        )
        # One field may take a day and a time that the case gives apart.
        is_time = ":" in literal and moment(value, None) is not None
        is_part |= is_time and holds(text.replace("T", " "), literal)
        is_part |= is_piece_of_day(value, literal, " ".join(written))
        if is_part or is_same(value, literal) or value == b64encode(literal.encode()).decode():
            return True
    return False


def _names(action: Action, literal: str) -> bool:
    is_pause = action.seconds is not None and is_same(exact(action.seconds), literal)
    awaited = leaves(exact(it.expected)) if (it := action.until) and it.expected else ()
    names = all_names(action.on) + (all_names(action.to) if isinstance(action.to, Locator) else [])
    return is_pause or any(holds(as_text(each), literal) for each in (*names, *awaited))
