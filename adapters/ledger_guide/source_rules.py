"""Rules about where a checked value comes from: the app as it is now, and not the agent."""

from collections.abc import Iterator

from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action, Check, Read
from ledger_core.model.values import shown
from ledger_guide.actions import PASSIVE, TYPING, inputs_of, is_change, url_of
from ledger_guide.expectations import DENIALS, all_names, expected_values
from ledger_guide.literals import TELLING, folded, holds, is_same, past_host
from ledger_guide.trace import Trace
from ledger_guide.words import Finding


def about_source(trace: Trace, check: Check) -> Iterator[Finding]:
    """Whether the check's value is older than the last change, or the agent's own entry."""
    done, read = [it for each in trace.done.values() for it in each], check.read
    if isinstance(read, Read):
        is_field = "value" in (read.get, read.attribute) and check.op not in DENIALS
        typed = (it.action.value for it in trace.all_sent() if it.action.do in TYPING)
        if is_field and any(
            holds(as_text(it), as_text(value)) for it in typed for value in expected_values(check)
        ):
            yield trace.words.choice("own_entry", check.id, quote=shown(check.text, 200))
        return
    made = [n for n, it in enumerate(done) if it.as_ == (read or "").partition(".")[0]]
    if made and not is_change(source := done[made[-1]]):
        for later in list(filter(is_change, done[made[-1] :]))[:1]:
            # One step may well fetch a thing, change it and fetch it again.
            note = trace.words.doubt if source.do == "read" else trace.words.choice
            yield note("stale", check.id, action=trace.worded(later))


def about_echo(trace: Trace, check: Check) -> Iterator[Finding]:
    """Whether the check may only read back what the agent itself has put there."""
    step, made, read = trace.step, trace.commitment, check.read
    sought = [] if check.op in (*DENIALS, "type") else expected_values(check)
    if isinstance(read, Read) and read.get in ("visible", "count"):
        sought = all_names(read.on) if check.expected or check.op == "gt" else []
    asked = [trace.filled(it.literal.text) for it in made.owed if it.steps]
    last = [it.action for it in step.dispatched if it.action.do not in PASSIVE][-1:]
    is_address = isinstance(read, Read) and read.get in ("url", "path")
    for value in sought:
        text = as_text(value)
        if len(text) < TELLING or text in ("true", "false") or step.values.unique in text:
            continue
        if holds(trace.filled(made.instructions), text) or any(
            is_same(value, it) or folded(it) == folded(text) for it in asked
        ):
            continue
        # A value that the agent declared as its own is there to be entered.
        is_named = holds(trace.filled(check.text), text)
        is_named |= any(is_same(value, it.text) for it in made.text.literals)
        sent = trace.all_sent() if is_named else step.dispatched if check.interpreted else []
        is_opened = is_address and any(it.do == "goto" and text in url_of(it) for it in last)
        if is_opened or any(_puts(it.action, text) for it in sent):
            yield trace.words.doubt("echo", check.id, value=shown(value, 200))


def _puts(action: Action, text: str) -> bool:
    """One plain word in a path names a page, and in a request a state, as "closed" does."""
    is_word, address = text.isascii() and text.isalpha(), past_host(action.url or "")
    put = [address if " " in text or not text.isascii() else address.partition("?")[2]]
    if action.do in (*TYPING, "dialog") or (action.do != "select" and not is_word):
        put += [*inputs_of(action), action.body or ""]
    return any(is_same(it, text) or holds(as_text(it), text) for it in put)
