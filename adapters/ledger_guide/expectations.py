"""A check's comparator and expected value: as declared, and as fitted to what the agent reads.

Fitting changes the form and never the claim: "contains Saved" may become "Saved is visible".
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Final

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.errors import Refused
from ledger_core.model import wording
from ledger_core.model.compare import (
    DEFAULT_EXPECTED,
    OF_PARTS,
    PASSED,
    PATTERN_OPS,
    Options,
    judge,
    kind,
    same,
)
from ledger_core.model.dates import is_dated, moment
from ledger_core.model.placeholders import DATE, SEEN, as_text, names_in
from ledger_core.model.plan import Check, Locator, Op, Read
from ledger_core.model.translation import tr
from ledger_core.model.untyped import ORDERINGS, as_number, typed_like
from ledger_core.model.validation import check_faults
from ledger_core.model.values import Value, exact, shown
from ledger_guide.calls import Binding, Expectation
from ledger_guide.literals import folded, goes_to, holds, is_piece_of_day, is_same, leaves, numbers
from ledger_guide.words import Words

FLAGS: Final = ("visible", "enabled", "checked")
DENIALS: Final = ("neq", "not_contains")
_FLAG_OPS: Final = ("visible", "exists", "empty")
# What is asked of some item of a list, as asked of the one item that was pointed at.
_OF_ONE_ITEM: Final[dict[Op | None, Op]] = {"some": "eq", "some_matches": "matches"}
_OPTIONS: Final = ("offset", "tolerance", "plus", "minus", "any_order", "ignore_case")
_TEXTS: Final = ("text", "texts", "value", "attribute", "title", "url", "path", "style", "dialog")
# Comparators whose expected value has a form of its own, with a reading to try that on. Once the
# plan is frozen, a slip in it could not be mended.
_OF_A_FORM: Final[dict[str, Value]] = {
    "type": 0, "sorted": [1, 2], "matches": "", "some_matches": [""], "schema": {},
}  # fmt: skip
# What lets a pattern match without one of its parts.
_OPTIONAL: Final = re.compile(r"(?<!\\)(?:\||\)[?*]|\{0|(?<![\\.])\w[?*]|\(\?<?!)")


def declared(check: Check, said: Expectation, words: Words) -> Check:
    """`check` with what `said` expects. Raises `Refused` if that is malformed."""
    op, (expected, source) = said.op, _value_or_source(said)
    if op is None and expected is UNSET and source is None:
        return replace(check, interpreted=True)
    if op in _FLAG_OPS:
        expected = typed_like(True, "eq", expected)
    if op == "visible" and type(expected) is str:
        op = "contains"
    elif op in (None, "text"):
        op = "eq"
    if expected is UNSET and source is None:
        expected = DEFAULT_EXPECTED.get(op or "", UNSET)
    if said.type == "number" or op in (*ORDERINGS, "sum"):
        expected = typed_like(0, op or "", expected)
    elif said.type == "text" and kind(expected) == "number":
        raise words.refusal("text_as_number")
    if op in ("eq", "neq") and not said.type and _reads_two_ways(expected):
        raise words.refusal("state_type", value=shown(expected))
    offset, tolerance = (typed_like(0, "eq", exact(it)) for it in (said.offset, said.tolerance))
    if type(offset) is str and not names_in(offset):
        raise words.refusal("offset_is_a_number")
    check = replace(
        check, op=op, expected=expected, expected_from=source, offset=offset, tolerance=tolerance,
        numeric=said.type == "number", textual=said.type == "text",
        plus=tuple(exact(said.plus)), minus=tuple(exact(said.minus)),
        any_order=said.any_order, ignore_case=said.ignore_case,
    )  # fmt: skip
    if faults := check_faults(replace(check, read=check.read or "it")):
        raise Refused("; ".join(faults))
    if op in _FLAG_OPS and source is None and type(expected) is not bool and not names_in(expected):
        raise words.refusal("needs_flag", op=op)
    if op in ("contains", "not_contains") and type(expected) is list:
        raise words.refusal("one_value_each", op=op)
    if passes_any_text(check):
        raise words.refusal("any_text")
    if op in _OF_A_FORM and source is None and not names_in(expected):
        tried = judge(op, _OF_A_FORM[op], expected, tolerance)
        if tried.verdict == "ERROR":
            raise Refused(tr(tried.reason or ""))
    return check


def _value_or_source(said: Expectation) -> tuple[Value, str | None]:
    """Expecting just a `${seen:}` is another way to write `expected_from`."""
    expected = said.expected if said.expected is UNSET else exact(said.expected)
    if type(expected) is str and (seen := re.fullmatch(rf"\$\{{{SEEN}([^{{}}]+)\}}", expected)):
        return UNSET, said.expected_from or seen[1]
    return expected, said.expected_from


def _reads_two_ways(value: Value) -> bool:
    """Whether it is text that would lose something as a number, as 2.10 does."""
    number = as_number(value) if type(value) is str and value[:1].isdigit() else None
    return number is not None and f"{Decimal(number).normalize():f}" != value


def passes_on(check: Check, actual: Value) -> bool:
    """Whether a check, with its placeholders filled in, would pass on `actual`."""
    expected = typed_like(actual, check.op or "", check.expected)
    options = Options(check.ignore_case, check.any_order, check.textual)
    options = options._replace(whole_numbers=check.whole_numbers)
    return judge(check.op or "", actual, expected, check.tolerance, options=options) == PASSED


def passes_any_text(check: Check) -> bool:
    nothing = [""] if check.op == "some_matches" else ""
    return check.op in ("contains", *PATTERN_OPS) and passes_on(check, nothing)


def bound(planned: Check, binding: Binding, words: Words) -> Check:
    """The planned check with the agent's part. Raises `Refused` if that changes what it expects."""
    if binding.unchecked is not None:
        check = Check(planned.text, planned.id, required=planned.required, quote=planned.quote)
        check = replace(check, unchecked=binding.unchecked)
    elif binding.read is None:
        raise words.refusal("needs_read")
    elif planned.op is None:
        if binding.op is None and isinstance(binding.read, Read) and binding.read.get == "visible":
            binding = replace(binding, op="visible")
        check = declared(replace(planned, read=binding.read, interpreted=True), binding, words)
        if check.op is None:
            raise words.refusal("needs_op")
    else:
        check = _as_declared(replace(planned, read=binding.read), binding, words)
    if faults := check_faults(check):
        raise Refused("; ".join(faults))
    return check


def _as_declared(check: Check, binding: Binding, words: Words) -> Check:
    op = "eq" if binding.op == "text" else binding.op or check.op
    given, source = _value_or_source(binding)
    # Saying "visible" again of a read of visibility adds nothing.
    if _get(check) == "visible" and op in ("visible", "eq") and type(check.expected) is not bool:
        is_shown = check.op not in DENIALS
        if given is is_shown or (given is UNSET and is_shown):
            op, given = check.op, UNSET
    if type(check.expected) is bool and {op, check.op} == {"eq", "visible"}:
        op = check.op
    source, root = source or check.expected_from, check.expected_from
    options = ((exact(getattr(it, name)) for it in (binding, check)) for name in _OPTIONS)
    changes = [*(("eq", it) for it in OF_PARTS), ("contains", "some")]
    # A page writes a date in its own way, and only eq reads it as one.
    changes += [("contains", "eq")] * is_dated(check.expected)
    is_kept = (
        (op == check.op or (check.op, op) in changes)
        and (given is UNSET or same(typed_like(check.expected, "eq", given), check.expected))
        # The plan was made before any response was seen, so it may name just the observation.
        and (source == root or (source or "").partition(".")[0] == root)
        and all(not again or again == first for again, first in options)
    )
    if not is_kept:
        raise words.refusal("expected_is_fixed", expectation=expectation_of(check, words))
    return replace(check, op=op, expected_from=source)


def expectation_of(check: Check, words: Words) -> str:
    """In the fields of the plan call, since an agent wrote it so."""
    if check.op is None:
        return words.say("open")
    value = f"${{{SEEN}{check.expected_from}}}" if check.expected_from else check.expected
    more = (f", {name} {shown(exact(it))}" for name in _OPTIONS if (it := getattr(check, name)))
    return f"{check.op} {'' if value is UNSET else wording.literal(exact(value))}{''.join(more)}"


def _get(check: Check) -> str | None:
    return check.read.get if isinstance(check.read, Read) else None


def _is_of_fields(check: Check) -> bool:
    on = check.read.on if isinstance(check.read, Read) else None
    return on is not None and on.role == "textbox"


def fitted(check: Check, ready: Check, found: Value, words: Words) -> Check:
    """`check` in the form that its read needs. `ready` has its placeholders filled in.

    `found` is the value at its path, if it reads one.
    """
    get, op, expected = _get(check), check.op, check.expected
    first = found[0] if isinstance(found, list) and found else found
    if op in _FLAG_OPS and type(expected) is bool:
        is_there = expected is (op != "empty")
        if get is None and op == "empty" and found is None:
            return replace(check, op="type", expected="not null" if is_there else "null")
        if get == "count":
            return replace(check, op="gt" if is_there else "eq", expected=0)
        if get in FLAGS:
            return replace(check, op="visible" if get == "visible" else "eq", expected=is_there)
        if get == "texts" and op == "empty" and expected and _is_of_fields(check):
            return replace(check, op="eq", expected="")
        if get == "attribute" and op == "exists":
            return replace(check, op="type", expected="not null" if is_there else "null")
    if get == "visible" and type(ready.expected) is not bool and not check.expected_from:
        return _as_presence(check, ready, words)
    if get == "text" and op in _OF_ONE_ITEM:
        check = replace(check, op=(op := _OF_ONE_ITEM[op]))
    if get == "text" and op in ("eq", *ORDERINGS) and not check.textual and moment(ready.expected):
        # A page often has its date in a sentence.
        assert isinstance(check.read, Read)
        return replace(check, read=replace(check.read, get="date"), numeric=False)
    if get == "attribute" and type(expected) is bool and op in ("eq", "neq"):
        return replace(check, expected=as_text(expected))
    is_flag = type(typed_like(True, "eq", ready.expected)) is bool
    is_other_type = not is_flag if get in FLAGS else type(expected) is bool
    if get and op in ("eq", "neq", "visible") and not check.expected_from and is_other_type:
        raise words.refusal("other_type", get=get, expectation=expectation_of(check, words))
    if not (get in _TEXTS if get else type(first) is str) or op == "empty":
        return replace(check, numeric=False)
    is_one_text = get != "texts" and type(found) is not list
    may_split = expected is not UNSET and re.search(r"^-?\d|\d$|\$\{", as_text(expected))
    if op == "contains" and is_one_text and may_split:
        return replace(check, whole_numbers=True, numeric=False)
    amounts = list(leaves(expected)) if expected is not UNSET and op != "schema" else []
    is_number = bool(amounts) and all(kind(it) == "number" for it in amounts)
    if op == "not_contains" and is_one_text and is_number:
        return replace(check, expected=as_text(expected), numeric=False)
    is_number |= op in (*ORDERINGS, "sum") or check.offset is not None
    return replace(check, numeric=check.numeric or is_number)


def _as_presence(check: Check, ready: Check, words: Words) -> Check:
    """That a text is shown may be checked by looking for an element with that text."""
    assert isinstance(check.read, Read) and isinstance(ready.read, Read)
    sought = as_text(ready.expected) if ready.expected is not UNSET else ""
    names = own_names(ready.read.on)
    is_named = any(folded(it) == folded(sought) for it in names)
    if check.op not in ("eq", "contains", "some", "not_contains") or not (
        is_named or (check.op == "contains" and any(holds(it, sought) for it in names))
    ):
        raise words.refusal("presence_needs_text", expectation=expectation_of(check, words))
    on = check.read.on
    # Absence counts a part too. Presence may not, where "1 item" would be found in "11 items".
    if on and (check.op != "contains" or sought[0].isdigit()):
        on = replace(on, exact=check.op != "not_contains")
    wanted = check.op != "not_contains"
    return replace(check, read=replace(check.read, on=on), op="visible", expected=wanted)


def own_names(on: Locator | None) -> list[str]:
    """The words by which a locator picks an element, which a person can see."""
    return [it for it in (on.name, on.label, on.placeholder, on.text) if it] if on else []


def all_names(on: Locator | None) -> list[str]:
    return [name for it in chain(on) for name in own_names(it)]


def chain(on: Locator | None) -> Iterator[Locator]:
    """A locator and its anchors."""
    while on is not None:
        yield on
        on = on.within


def expected_values(check: Check) -> list[Any]:
    parts = check.expected, check.offset, check.tolerance, check.plus, check.minus
    given = [exact(it) for it in parts if it is not UNSET]
    if check.op in PATTERN_OPS and type(check.expected) is str:
        return [re.sub(r"\\([^A-Za-z0-9])|\\[bAZ]|\(\?[a-z]+\)|^\^|\$$", r"\1", check.expected)]
    return list(leaves(given, keys=True))


def is_in_milliseconds(check: Check, seconds: str) -> bool:
    """Whether the check's bound is that many seconds, were it to read a response's time."""
    bounds = numbers(check.expected) if check.op in ORDERINGS else set()
    return any(1000 * it in bounds for it in numbers(seconds.removesuffix("s")))


def expects(check: Check, literal: str) -> bool:
    """Whether the literal is, or is in, what the check expects."""
    if check.op in PATTERN_OPS and _OPTIONAL.search(as_text(check.expected)):
        alternatives = re.findall(r"[^\W_]+", re.sub(r"\\.|\(\?\w+\)", " ", check.expected))
        if not all(holds(check.quote or check.text, it) for it in alternatives):
            return False
        # Nor may it do with a part of the literal.
        parts = filter(None, (literal.partition(" ")[2], literal.rpartition(" ")[0]))
        if any(passes_on(replace(check, op="matches"), it) for it in parts):
            return False
    values = expected_values(check)
    values += [abs(it) for it in numbers(check.offset)]
    values += [int(it) for it in re.findall(rf"\{{{DATE}[-+](\d+)", " ".join(map(as_text, values)))]
    texts = [it for it in values if type(it) is str]
    is_path = literal.startswith("/") and any(goes_to(it, literal) for it in texts if "/" in it)
    return (
        is_path
        or any(holds(it, literal) for it in texts)
        or any(is_same(it, literal) for it in values)
        or any(is_piece_of_day(it, literal, check.quote or check.text) for it in texts)
    )
