"""From a check and its observations to a verdict: the one route for writer and verifier alike."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Final

from msgspec import UNSET

from ledger_core.model.compare import (
    OF_ALL_ITEMS,
    OF_LISTS,
    PASSED,
    RULES,
    TIMED_OUT,
    Judgement,
    Rules,
    judge,
)
from ledger_core.model.documents import xml_fault
from ledger_core.model.equality import PLAIN, Options, kind
from ledger_core.model.events import Checked
from ledger_core.model.filters import Filter
from ledger_core.model.markers import holds_marker
from ledger_core.model.paths import (
    MISSING,
    Every,
    Search,
    Segment,
    Special,
    could_hold,
    dead_ends,
    extract,
    has_filter,
    is_absent,
    nearest,
    parse,
    plain,
    widened,
)
from ledger_core.model.patterns import MATCH_SECONDS
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import Value, is_cut_off, is_digest

# The value of the instance's observation with this `seq`, or UNSET if it has no such one.
Lookup = Callable[[int], Value]

_FOREIGN: Final = Judgement("ERROR", tr_noop("The observation belongs to another case or run."))
_UNREAD: Final = Judgement("INCONCLUSIVE", tr_noop("Nothing was observed."))
_CUT_OFF: Final = Judgement("ERROR", tr_noop("This is the length of JSON text that is cut off."))
_BINARY: Final = Judgement("ERROR", tr_noop("** has met binary data, whose texts cannot be read."))
_NO_SEARCH: Final = Judgement(
    "ERROR",
    tr_noop("** does not search for a key. To show that one is nowhere, use not_contains on **."),
)
_NO_PARENT: Final = Judgement(
    "ERROR",
    tr_noop(
        "The path breaks off before its last part, as a misspelled one would. Absence needs a "
        "parent that exists: correct the path, or end it at the first part that should be absent."
    ),
)
_BLIND: Final = Judgement(
    "ERROR",
    tr_noop(
        "The filter compares a field that no item has, or has in that type, so matching nothing "
        "proves nothing. Correct the name or the quotes. To show that no item has a field, write "
        "[?@.field]."
    ),
)
_NO_NULLS: Final = Judgement("ERROR", tr_noop("** does not reach nulls. Name the field, or use *."))
_CANNOT_HOLD: Final = {
    "text": tr_noop("text that is not whole JSON"),
    "list": tr_noop("a list by a key (for its items, write *)"),
    "object": tr_noop("an object by *"),
    "binary": tr_noop("a binary body"),
}
# The comparators that pass by not finding something.
_DENIALS: Final = ("not_contains", "neq")
_ANYWHERE: Final = Special.ANYWHERE


def evaluate(
    check: Checked, lookup: Lookup, seconds: float = MATCH_SECONDS, rules: Rules = RULES
) -> tuple[Judgement, Value]:
    """The verdict that the operands give, whatever `check.status` says, and the actual value."""
    op, path = check.op, check.path
    if op is None or check.observation is None:
        return _UNREAD, MISSING
    observed = lookup(check.observation)
    if observed is UNSET:
        return _FOREIGN, MISSING
    expected, reference, offset, search = check.expected, check.expected_from, None, None
    is_plain = not (reference or check.ignore_case or check.any_order or check.textual)
    is_plain = is_plain and check.zone is None and not check.whole_numbers
    options = PLAIN if is_plain else options_of(check)
    other = None if reference is None else lookup(reference.observation)
    segments = segments_for(op, path) if rules.strict else parse(path)
    if other is UNSET:
        return _FOREIGN, rules.extract(observed, segments)
    if not rules.strict or (reference is None and "?" not in path and "*" not in path):
        actual = rules.extract(observed, segments)
        if reference is not None:
            expected = plain(rules.extract(other, parse(reference.path)))
    else:
        search, changes_list = Search(seconds), options.changes_list
        if reference is not None:
            expected = found_at(other, reference.path, changes_list, search)
        actual = actual_at(observed, path, op, expected, changes_list, search)
        if reference is not None and op in OF_LISTS and isinstance(actual, list):
            expected = _one_as_list(expected, parse(reference.path))
        if (fault := search.fault) is not None:
            reason = tr("The filter in the path {fault}.", fault=fault)
            return TIMED_OUT if type(fault) is TimeoutError else Judgement("ERROR", reason), MISSING
    if reference is not None:
        offset = reference.offset
    if type(actual) is Every:
        expected = as_sought(check, segments, actual, expected)
    judgement = judge(
        op, actual, expected, check.tolerance, check.numeric, offset, seconds, check.language,
        rules, options,
    )  # fmt: skip
    if actual is MISSING and rules.strict:
        for holder, _ in dead_ends(observed, segments):
            if cause := xml_fault(holder):
                return Judgement(
                    "ERROR", tr("No path can enter this XML: it {cause}.", cause=cause)
                ), actual
    # The tests on the path only spare most checks a call.
    if (
        (op == "exists" or "length" in path or "**" in path)
        and judgement is PASSED
        and rules.strict
    ):
        judgement = _unread_part(op, observed, segments, actual, expected) or PASSED
    if search is not None and judgement is PASSED and search.was_blind():
        judgement = _BLIND
    return judgement, actual


def options_of(check: Checked) -> Options:
    it = check.expected_from
    plus, minus = (it.plus or (), it.minus or ()) if it else ((), ())
    flags = check.ignore_case, check.any_order, check.textual
    options = Options(*flags, plus, minus, check.zone, None, check.whole_numbers)
    return PLAIN if options == PLAIN else options


def found_at(observed: Value, path: str, changes_list: bool, search: Search | None = None) -> Value:
    """What a path gives as an operand. A list that gains or loses items may have none, or one."""
    found = extract(observed, segments := parse(path), search)
    if not changes_list:
        return found
    if found is not MISSING:
        return _one_as_list(found, segments)
    # In `[?…].tags`, no match may as well mean that the item with the list is gone.
    ends = list(dead_ends(observed, segments))
    followed = zip(segments, (*segments[1:], Special.EVERY), strict=True)
    listing = {
        Special.EVERY,
        *(it for it, after in followed if type(it) is Filter and after is Special.EVERY),
    }
    return (
        []
        if ends and all(type(holder) is list and it in listing for holder, it in ends)
        else MISSING
    )


def actual_at(
    observed: Value,
    path: str,
    op: str,
    expected: Value,
    changes_list: bool,
    search: Search | None = None,
) -> Value:
    """`found_at`, as this comparator follows the path and takes the matches of a filter."""
    if changes_list:
        return found_at(observed, path, changes_list, search)
    found = extract(observed, segments := segments_for(op, path), search)
    if op == "empty" and segments and type(segments[-1]) is Filter:
        # It is about the matches, and not about each of them.
        matches = extract(observed, (*segments, "length"), search)
        return [] if matches == 0 else _matches_as_list(found, matches)
    takes_list = op in OF_ALL_ITEMS or (op in OF_LISTS and isinstance(expected, list))
    return _one_as_list(found, segments) if takes_list else found


def _matches_as_list(found: Value, matches: Value) -> Value:
    if type(matches) is not Every:
        return [found] if matches == 1 else plain(found)
    # Under `*`, all the items' matches together.
    return MISSING if MISSING in matches else [it for it in found if it is not MISSING]


def _one_as_list(found: Value, segments: Sequence[Segment]) -> Value:
    is_one = found is not MISSING and not isinstance(found, list) and has_filter(segments)
    return Every([found]) if is_one else found


@lru_cache(maxsize=4096)
def segments_for(op: str | None, path: str) -> Sequence[Segment]:
    """The path as this comparator follows it."""
    return widened(parse(path)) if op in _DENIALS else parse(path)


def as_sought(check: Checked, segments: Sequence[Segment], actual: Value, expected: Value) -> Value:
    """A number is sought by its digits where numbers have become text."""
    is_text = type(actual) is Every and segments[-1] is _ANYWHERE and not check.numeric
    return _as_text(expected) if is_text else expected


def _as_text(expected: Value) -> Value:
    if type(expected) is Every:
        return Every(map(_as_text, expected))
    return str(expected) if type(expected) in (int, Decimal) else expected


def _unread_part(
    op: str, observed: Value, segments: Sequence[Segment], actual: Value, expected: Value
) -> Judgement | None:
    """The error for a check that would pass on data that its path could not look into."""
    if is_absent(actual):
        if Special.TEXTS in segments:
            return _NO_SEARCH
        ends = list(dead_ends(observed, segments))
        for holder, segment in ends:
            if not could_hold(holder, segment):
                return _cannot_hold(holder)
        # A list without items has no parents to show. In any other, one item that has it will do.
        is_vacuous = any(it is Special.EVERY or type(it) is Filter for _, it in ends)
        if not is_vacuous and all(it is MISSING for it in _each(observed, segments[:-1])):
            return _NO_PARENT
    elif expected is None and _ANYWHERE in segments:
        return _NO_NULLS
    elif segments[-1:] == ("length",):
        if any(type(item) is str and is_cut_off(item) for item in _each(observed, segments[:-1])):
            return _CUT_OFF
    elif segments[-1:] == (Special.TEXTS,) and op not in ("some", "exists"):
        everything = extract(observed, widened(segments))
        if any(is_digest(item) or kind(item) == "bytes" for item in everything):
            return _BINARY
    return None


def _each(observed: Value, segments: Sequence[Segment]) -> list[Value]:
    found = extract(observed, segments)
    return found if type(found) is Every else [found]


def _cannot_hold(holder: Value) -> Judgement:
    sort = "binary" if is_digest(holder) else kind(holder)
    what = _CANNOT_HOLD.get(sort, tr("a value of type {sort}", sort=sort))
    return Judgement(
        "ERROR",
        tr("The path cannot look into {what}, so finding nothing proves nothing.", what=tr(what)),
    )


def referenced(check: Checked, lookup: Lookup, rules: Rules = RULES) -> Value:
    """The expected value, before any offset: the literal, or what `expected_from` points at."""
    if check.expected_from is None:
        return check.expected
    if (other := lookup(check.expected_from.observation)) is UNSET:
        return UNSET
    path = check.expected_from.path
    if not rules.strict:
        return plain(rules.extract(other, parse(path)))
    return plain(found_at(other, path, options_of(check).changes_list))


def rests_on_marker(check: Checked, lookup: Lookup, rules: Rules = RULES) -> bool:
    """Whether masking has touched an operand: the only excuse for not recomputing a verdict."""
    operands = [(check.observation, check.path)]
    if (reference := check.expected_from) is None:
        literals = [] if check.expected is UNSET else [check.expected]
    else:
        literals = [reference.offset, reference.plus, reference.minus]
        operands.append((reference.observation, reference.path))
    if check.op == "range":
        literals.append(check.tolerance)
    observed = [(UNSET if seq is None else lookup(seq), path) for seq, path in operands]
    if check.op is None or any(value is UNSET for value, _ in observed):
        return False
    if rules.strict:
        subject, segments = observed[0][0], segments_for(check.op, check.path)
        ends = [
            list(it) if type(it) is dict else it
            for it, _ in dead_ends(subject, segments)
            if type(it) is not list
        ]
        if holds_marker(ends) or any(_filters_masked(*pair) for pair in observed):
            return True
        # `**` also meets what masking has turned into text, or hidden as a key.
        if (_ANYWHERE in segments or Special.TEXTS in segments) and type(
            found := extract(subject, segments)
        ) is Every:
            literals += [item for item in found if item is not MISSING]
    return holds_marker(literals) or any(
        holds_marker(path)
        or _masked_at(value, path, rules, presence=check.op == "exists" and not index)
        for index, (value, path) in enumerate(observed)
    )


def _filters_masked(observed: Value, path: str) -> bool:
    """Whether masking has touched an item that a filter chooses among."""
    search = Search()
    extract(observed, parse(path), search)
    return holds_marker(list(search.items.values()))


def _masked_at(observed: Value, path: str, rules: Rules, *, presence: bool) -> bool:
    segments = parse(path)
    reached, found = nearest(observed, segments, rules.extract)
    if reached < len(segments):
        # The path breaks off here, which masking explains only if it hid a key or this very value.
        items = found if type(found) is Every else [found]
        return holds_marker(
            [list(item) if type(item) is dict else item for item in items if type(item) is not list]
        )
    if segments[-1:] == ("length",):
        # Masking changes the length of a text, and can turn a number into one. Lists keep theirs.
        items = _each(observed, segments[:-1])
        if holds_marker([item for item in items if kind(item) in ("text", "bytes")]):
            return True
    return not presence and holds_marker(plain(found))
