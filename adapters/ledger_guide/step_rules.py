"""Rules about what a step does: no more changes, and by no other way, than the case says."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from msgspec.structs import replace

from ledger_core.drivers import Intent
from ledger_core.model.dates import moment
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action, Check
from ledger_core.model.values import shown
from ledger_guide.actions import (
    NAVIGATIONS,
    PASSIVE,
    TYPING,
    effective,
    inputs_of,
    is_change,
    presses,
    target_of,
    url_of,
)
from ledger_guide.expectations import chain, own_names
from ledger_guide.guards import is_placed
from ledger_guide.literals import (
    TELLING,
    goes_to,
    holds,
    is_address,
    is_same,
    leaves,
    numbers,
    past_host,
)
from ledger_guide.substitutes import about_substitute, about_unread
from ledger_guide.trace import Trace
from ledger_guide.words import Finding


def about_action(trace: Trace, intent: Intent) -> Iterator[Finding]:
    """Before it is dispatched."""
    step, action = trace.step, intent.action
    # Following a link does no more than `goto` could.
    changes = is_change(action) and not (action.do == "click" and intent.is_link)
    if step.planned.id in trace.commitment.unquoted and changes:
        yield trace.words.doubt("unquoted_change", action=trace.worded(action))
    yield from _detour(trace, action)
    if action.do == "request" and step.planned.phase != "business":
        # How a precondition comes about is not under test.
        return
    yield from _repeats(trace, intent)
    yield from about_substitute(trace, intent)
    if action.do == "goto" or step.case.sessions.page is not None:
        yield from _unoffered(trace, action)
    else:
        trace.beside_pages += _unoffered(trace, action)


def _unsent(sent: Sequence[Intent], action: Action) -> list[Action]:
    """What `action` would send: all that was done since the last press, newest first."""
    done = [it.action for it in reversed(sent)] if presses(action) else []
    return list(takewhile(lambda it: not presses(it), done))


def _detour(trace: Trace, action: Action) -> Iterator[Finding]:
    """A browser puts back what was typed, but the page's own checks of it do not run again."""
    since = _unsent(trace.step.dispatched, action)
    typed_anew = [it.value for it in takewhile(lambda it: it.do != "back", since)]
    for it in dropwhile(lambda it: it.do != "back", since):
        if it.do in TYPING and it.value not in typed_anew:
            yield trace.words.doubt("detour", action=trace.worded(it))


def disturbed(trace: Trace, action: Action) -> Iterator[tuple[Action, str]]:
    """Literals that were typed for `action` to send, and that may have been lost since."""
    is_disturbed = False
    for it in _unsent(trace.all_sent(), action):
        # After Tab, only the app itself can have changed the value.
        is_disturbed |= it.do in ("press", "reload", "goto", "back") and it.key != "Tab"
        for owed in trace.commitment.owed if is_disturbed and it.do in TYPING else ():
            literal = trace.filled(owed.literal.text)
            # A field takes a day in a notation of its own.
            is_day = moment(it.value) and (moment(literal) or numbers(literal))
            if owed.steps and (is_same(it.value, literal) or is_day):
                yield it, as_text(it.value) if is_day else owed.literal.text


def _repeats(trace: Trace, *ahead: Intent) -> Iterator[Finding]:
    here, made = trace.step.planned.id, trace.commitment
    # A step that has no words of its own goes on with the one before it.
    keys = trace.in_session() if here in made.requoted else [here]
    sent = [it for key in keys for it in trace.sent[key]]
    # The changes since the last one that was not to follow a link, each with its count so far.
    recent: list[tuple[Intent, int]] = []
    has_moved = False
    prepared = trace.preconditions() if trace.step.planned.phase == "setup" else []
    for change in (*sent, *ahead):
        has_moved |= change.action.do in NAVIGATIONS
        only_opens = change.action.do == "click" and change.role == "combobox"
        if only_opens or not is_change(change.action) or change.action in prepared:
            continue
        is_link = presses(change.action) and trace.acts_on("link", change) and not change.writes
        previous, count = (recent or [(change, 0)])[-1 if is_link else 0]
        is_there = not (has_moved and change.action.on) or _path(previous.url) == _path(change.url)
        is_again = (
            is_there
            and _is_repeat(previous, change)
            and not (_led_away(trace, previous, change) or _confirms(trace, previous, change))
        )
        count = count + 1 if is_again else 1
        count += change.action.do == "dblclick" and trace.acts_on("button", change)
        recent = [*recent[:is_link], (change, count)]
        has_moved = is_link and len(recent) > 1 and not _is_repeat(previous, change)
        # No plan can know which way a column sorts at its first click.
        most = made.times.get(here, 1 + trace.acts_on("columnheader", change))
        if count > most and change in (ahead or trace.step.dispatched):
            yield trace.words.doubt("repeat", action=trace.worded(change.action))


def _led_away(trace: Trace, first: Intent, second: Intent) -> bool:
    """Whether one click stayed on its page and the next, on another element, left it."""
    if first.action.on == second.action.on:
        return False
    if second not in trace.step.dispatched:
        # That shows only afterwards.
        return second not in trace.all_sent()
    later = trace.step.dispatched[trace.step.dispatched.index(second) + 1 :]
    after = later[0].url if later else trace.page.url
    return bool(after) and _path(first.url) == _path(second.url) != _path(after)


def _confirms(trace: Trace, first: Intent, second: Intent) -> bool:
    """Whether a button gave way to a form, which has a button of the same name to send it."""
    buttons = ([it.called for it in page.nodes if it.role == "button"] for page in trace.pages)
    is_alone = all(names.count(name) < 2 for names in buttons for name in second.names)
    return second.in_form and not first.in_form and is_alone


def _unoffered(trace: Trace, action: Action) -> Iterator[Finding]:
    url, address = url_of(action), past_host(url_of(action))
    literals = trace.literals()
    for it in filter(is_address, literals):
        # A request may add to the address that it was given. A browser may not.
        path = past_host(it).partition("?")[0]
        is_under = path != "/" and (address.startswith(path) or goes_to(url, path))
        is_it = path != "/" and goes_to(url, it) and it.count("=") == url.count("=")
        if is_under if action.do == "request" else is_it:
            return
    observed = (it for each in trace.step.values.seen.values() for it in leaves(each.real))
    offered = trace.offered | {past_host(it) for it in map(str, observed) if is_address(it)}
    if not url or address in offered:
        return
    alike = (it for it in map(past_host, filter(is_address, literals)) if _is_sibling(address, it))
    if action.do == "goto" and (like := next(alike, None)):
        yield trace.words.choice("by_name", url=address, like=like)
        return
    is_own_query = action.do == "goto" and bool(address.partition("?")[2])
    if is_own_query and address not in map(past_host, literals):
        yield trace.words.choice("own_query", url=address)
    words = trace.known_words()
    # What a precondition has made is not sent, but only named, by an address.
    made = [as_text(value) for it in trace.preconditions() for value in inputs_of(it)]
    path, _, query = _own_part(address, offered).partition("?")
    segments = [it for it in path.split("/") if it not in made]
    for owed in trace.commitment.owed:
        literal, is_own = trace.filled(owed.literal.text), trace.step.planned.id in owed.steps
        is_sent = is_own and any(is_same(it, literal) for it in inputs_of(action))
        # A name that the case gives may hold the literal by chance, as team-wiki does "Wiki".
        names = (it for it in segments if not holds(words, it) or holds(literal, it))
        is_in_query = holds(query, literal) and (is_own or len(literal) >= TELLING)
        is_sent |= is_in_query or (is_own and holds("/".join(names), literal))
        if is_sent and owed.steps and not is_address(literal):
            yield trace.words.doubt("address", literal=shown(owed.literal.text), url=address)


def _is_sibling(address: str, written: str) -> bool:
    """An address that ends in a name, as /wiki/Title does, shows how pages are opened by theirs."""
    (folder, _, name), (own, _, _) = (it.rpartition("/") for it in (written, address))
    is_name = name != name.lower() or not name.isascii()
    return is_name and folder == own != "" and "?" not in address + written


def _own_part(address: str, offered: set[str]) -> str:
    """What it adds to an address of the app, as /issues does to that of a new repository."""
    pages = (it.rstrip("/") + "/" for it in offered)
    return min((address.removeprefix(it) for it in pages), key=len, default=address)


def about_step(trace: Trace, checks: Sequence[Check]) -> Iterator[Finding]:
    """Before the step's first verdict, or its end."""
    step, made = trace.step, trace.commitment
    yield from _repeats(trace)
    yield from trace.beside_pages if step.case.sessions.page is not None else ()
    is_idle = not step.done and not _opens_download(trace, checks)
    if is_idle and step.planned.id not in made.unquoted | made.requoted:
        yield trace.words.doubt("no_action", step=shown(step.step.text, 200))
    if step.step.checks and step.planned.id in made.unquoted | made.requoted:
        yield from _elsewhere(trace)
    acted = [it.action for it in step.dispatched if it.action.do not in PASSIVE]
    times = made.times.get(step.planned.id, 0)
    if len(acted) < times and not any(
        is_same(v, str(times)) for it in acted for v in inputs_of(it)
    ):
        yield trace.words.doubt("too_few", times=times, count=len(acted))
    yield from about_unread(trace, checks)
    moves = [it for it in step.dispatched if presses(it.action) or it.action.do == "goto"]
    if step.planned.id in made.unquoted and step.step.checks:
        yield from _moved_on(trace, moves)
    # Among the links of one name that stand in no row, the place says nothing more.
    unclear = (it for it in moves if it.names and (it.row or not own_names(it.action.on)))
    for it in (it for it in unclear if any(map(is_placed, chain(it.action.on)))):
        said = {"action": trace.worded(it.action), "name": shown(it.names[0])}
        yield trace.words.choice("acted_by_place", **said)
    yield from _skipped(trace, trace.filled(step.step.text), trace.step_literals())


def _opens_download(trace: Trace, checks: Sequence[Check]) -> bool:
    """Whether they read the file that the last action downloaded, which no action could open."""
    last = [it.action for it in trace.all_sent() if it.action.do not in PASSIVE][-1:]
    names = {it.as_ for it in last if it.as_ and it.do not in ("request", "call")}
    return bool(checks) and all(str(it.read).partition(".")[0] in names for it in checks)


def _elsewhere(trace: Trace) -> Iterator[Finding]:
    """In a clean browser much is empty or gone, so only the case's words may lead to one."""
    made, own = trace.commitment, trace.in_session()
    is_used = any(is_change(it.action) for key in own for it in trace.sent[key])
    if len(own) < len(trace.sent) and not is_used and set(own) <= made.unquoted | made.requoted:
        yield trace.words.doubt("session", step=shown(trace.step.step.text, 200))


def _skipped(trace: Trace, sentence: str, owed: Sequence[str]) -> Iterator[Finding]:
    """Words of the step that the agent took for a value, in an action that was skipped."""
    step = trace.step
    entered = [value for it in effective(step.dispatched) for value in inputs_of(it.action)]
    for value in (v for it in step.done if it.if_present for v in inputs_of(it)):
        text = trace.filled(as_text(value))
        # A literal has its own rule, which knows of readings.
        if holds(sentence, text) and not any(is_same(it, text) for it in (*entered, *owed)):
            yield trace.words.doubt("unused_literal", literal=shown(step.worded(as_text(value))))


def _moved_on(trace: Trace, moves: Sequence[Intent]) -> Iterator[Finding]:
    """For a step with no words of its own, which may check another page than the case's."""
    named = [it for it in trace.literals() if is_address(it) and past_host(it) != "/"]
    if any(presses(it.action) for it in trace.all_sent()):
        for it in moves[:1]:
            if any(goes_to(url_of(it.action), address) for address in named):
                return
            yield trace.words.choice("moved_on", action=trace.worded(it.action))


def _path(url: str | None) -> str | None:
    return url and re.split(r"\?|#(?!/)", past_host(url))[0]


def _is_repeat(first: Intent, second: Intent) -> bool:
    """Filling a field again changes nothing, and nor does moving about with keys."""
    one, other = (replace(it.action, as_=None, headers=None) for it in (first, second))
    if other.do in ("request", "call", "drag"):
        return one == other
    is_alike = target_of(first) == target_of(second) if second.names else one.on == other.on
    return is_alike and presses(one) and presses(other)
