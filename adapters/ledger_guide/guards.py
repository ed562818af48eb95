"""Bindings that prove nothing: a check that cannot fail, a value found by its own text, and
absence that was sought in the wrong place. None of these rules depends on a language."""

import re
from itertools import product
from typing import Final

from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import OpenStep, read_once
from ledger_core.errors import Refused
from ledger_core.model import paths, wording
from ledger_core.model.compare import OF_PARTS, PASSED, PATTERN_OPS, Judgement, kind
from ledger_core.model.dates import is_dated
from ledger_core.model.filters import Filter
from ledger_core.model.paths import MISSING, Every, parse
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import OF_THE_TAB, Check, Get, Locator, Read
from ledger_core.model.translation import tr
from ledger_core.model.values import Value, shown
from ledger_guide.expectations import (
    DENIALS,
    FLAGS,
    chain,
    expected_values,
    own_names,
    passes_any_text,
    passes_on,
)
from ledger_guide.literals import folded, holds, is_same, leaves
from ledger_guide.trace import Trace
from ledger_guide.words import Finding, Words

_WHOLE_PAGE: Final = re.compile(r"(?i)\s*(?:html|body|:root|\*|html\s*>?\s*body)\s*")
_POSITIONAL: Final = re.compile(r":(?:nth|first|last|only)-|nth=")
# Only what selects by content counts: `#total` may well hold the word "total".
_BY_CONTENT: Final = re.compile(
    r"(?:text[\w-]*\(|text=|\[\s*(?!data-test|name|id)[\w-]+\s*\W?=)(.*)"
)
_READS_TEXT: Final = ("text", "texts", "number", "numbers", "date")
# A date and a time as a plan writes them. An app may write them in any other way.
_NOTATIONS: Final = (r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]+)?", r"\d\d:\d\d(?::\d\d)?")
# A case calls any of these a button or a link.
_CONTROLS: Final = ("button", "link", "menuitem", "tab")
_ITEMS: Final = (Locator(role="row"), Locator(role="listitem"))
_ALWAYS_THERE: Final = ("status", "headers", "elapsed_ms", "polls", "sha256")
# What each read gives when its locator matches nothing.
NOTHING: Final[dict[str, Value]] = {"count": 0, "visible": False, "texts": [], "numbers": []}


def _is_whole_page(locator: Locator) -> bool:
    plain = replace(locator, css=None, role=None, frame=None, nth=None, exact=True)
    is_root = locator.role == "document" or bool(_WHOLE_PAGE.fullmatch(locator.css or ""))
    return plain == Locator() and is_root


def is_placed(on: Locator) -> bool:
    return on.nth is not None or _POSITIONAL.search(on.css or "") is not None


def require_substance(check: Check, words: Words) -> None:
    """Refuse a check, with its placeholders filled in, that every reading would pass."""
    read = check.read
    if passes_any_text(check):
        raise words.refusal("any_text")
    if isinstance(read, str) and check.expected_from and parse(read) == parse(check.expected_from):
        raise words.refusal("with_itself")
    if isinstance(read, str) and check.op in ("exists", "type"):
        part = parse(read)[1:]
        if (len(part) == 1 and part[0] in _ALWAYS_THERE) or (
            check.op == "exists" and part in ((), ("body",))
        ):
            raise words.refusal("always_there", what=read)
    # Items that are picked by their values can still be in the wrong order.
    is_order = check.position and check.op == "eq" and not check.any_order
    if filters_by_expected(check) and not (is_order and len(expected_values(check)) > 1):
        raise words.refusal("by_own_value")
    counts = read.get == "count" if isinstance(read, Read) else (read or "").endswith(".length")
    if counts and check.op != "neq" and passes_on(check, 0) and passes_on(check, 10**9):
        raise words.refusal("any_count")
    if not isinstance(read, Read) or read.get in OF_THE_TAB:
        return
    on = read.on or Locator(css="body")
    if read.get == "count" and is_placed(on):
        raise words.refusal("limits_own_count")
    if check.op == "exists":
        raise words.refusal("reading_exists")
    if _is_whole_page(on) and (read.get in (*FLAGS, "count") or check.op == "empty"):
        raise words.refusal("page_is_there")
    if finds_by_expected(check, read, on):
        raise words.refusal("by_own_text")


def filters_by_expected(check: Check) -> bool:
    if not isinstance(read := check.read, str) or check.op in ("exists", *DENIALS):
        return False
    last, expected = parse(read)[-1], expected_values(check)
    return any(key == last and is_same(v, it) for it, key in filter_terms(read) for v in expected)


def filter_terms(path: str) -> list[tuple[str, str]]:
    """The values by which the path's filters pick items, each with the field that it is held to."""
    terms: list[tuple[str, str]] = []

    def note(text: str, field: str) -> str:
        terms.append((text, field))
        return text

    paths.with_texts(paths.written([it for it in parse(path) if type(it) is Filter]), note)
    return [it for it in terms if it[1]] or terms


def finds_by_expected(check: Check, read: Read, on: Locator) -> bool:
    if read.get in (*FLAGS, "count") or check.expected_from is not None:
        return False
    if isinstance(check.expected, bool) or check.op in ("sorted", "type", *DENIALS):
        return False
    names = _BY_CONTENT.findall(on.css or "")
    names += [it for it in (on.text, on.name) if it and read.get in _READS_TEXT]
    around = own_names(on.within)
    return any(
        any(is_same(value, it) for it in (*names, *around))
        or any(holds(it, text) or (holds(text, it) and 2 * len(it) > len(text)) for it in names)
        for value in expected_values(check)
        for text in [as_text(value)]
    )


def require_well_typed(check: Check, actual: Value, judgement: Judgement, words: Words) -> None:
    """Refuse a binding whose verdict would say nothing about the target."""
    if judgement.verdict == "ERROR":
        raise words.refusal("ill_typed", cause=tr(judgement.reason or ""))
    first = actual[0] if type(actual) is Every and actual else actual
    if check.op == "not_contains" and judgement == PASSED and type(check.expected) is str:
        # On a list, `not_contains` compares whole items.
        items = actual if isinstance(actual, list) else [actual]
        if any(holds(as_text(item), check.expected) for item in leaves(list(items))):
            raise words.refusal("there_after_all")
    is_response = type(first) is dict and first.keys() >= {"status", "headers", "body"}
    if check.op in ("empty", "neq") and (is_response or str(check.read).endswith(".headers")):
        raise words.refusal("always_there", what=check.read)
    if check.op in ("eq", "neq") and check.expected_from is None and first is not MISSING:
        boxes = ("list", "object")
        if kind(first) in boxes and kind(check.expected) not in boxes:
            raise words.refusal("whole_container")


def require_same_notation(check: Check, actual: Value, words: Words) -> None:
    """Refuse to compare a date, time or colour with text that may say the same in another way."""
    # Nothing at all is no way to write a date, so that gets its verdict.
    texts = [] if paths.is_absent(actual) else [as_text(it) for it in leaves(actual) if it != ""]
    is_colour = isinstance(check.read, Read) and check.read.get == "style" and texts[:1] != []
    if is_colour and texts[0].startswith("rgb") and "rgb" not in as_text(check.expected):
        raise words.refusal("other_colour", actual=shown(texts[0]))
    if check.op not in (*OF_PARTS, "not_contains", *PATTERN_OPS) and is_dated(texts):
        return
    for notation, value in product(_NOTATIONS, expected_values(check) if texts else ()):
        if re.fullmatch(notation, as_text(value)) and not re.search(notation, "\n".join(texts)):
            raise words.refusal("other_notation", value=shown(value))


def proves_absence(check: Check) -> bool:
    """Whether the check would pass if its locator or key matched nothing."""
    if isinstance(check.read, Read):
        return check.read.get in NOTHING and passes_on(check, NOTHING[check.read.get])
    if filter_terms(path := check.read or "") and check.op != "exists":
        return passes_on(check, 0 if path.endswith(".length") else [])
    return check.op == "exists" and passes_on(check, MISSING)


async def about_absence(trace: Trace, check: Check) -> list[Finding]:
    step, known, words = trace.step, trace.known_words(), trace.words
    if not isinstance(check.read, Read):
        return _about_absent_key(step, check, known, words)
    if (on := check.read.on) is None or on.within is None:
        raise words.refusal("absence_needs_anchor")
    what, alone = wording.locator(on, words.language), replace(on, within=None, exact=True)
    matched = (it for each in (*step.case.matched, *trace.shown) for it in chain(each))
    is_worded = all(folded(it) in folded(known) for it in own_names(on)) and on.nth is None
    is_worded &= all(_is_made_of(it, known) for it in (on.css, on.test_id) if it)
    if not is_worded and alone not in (replace(it, within=None, exact=True) for it in matched):
        return [words.doubt("absence", check.id, what=what)]
    is_there = await read_now(step, "count", on)
    return [] if is_there else await _about_its_like(trace, check, on, on.within)


async def _about_its_like(
    trace: Trace, check: Check, on: Locator, anchor: Locator
) -> list[Finding]:
    """What is absent may be there under another role, or outside the anchor."""
    step, words, what = trace.step, trace.words, wording.locator(on, trace.words.language)
    others = (replace(on, role=it) for it in _CONTROLS if on.role in _CONTROLS and on.name)
    for other in others:
        if await read_now(step, "count", other):
            return [words.doubt("other_role", check.id, what=what, role=other.role)]
    wider = replace(on, within=None, frame=on.frame or anchor.frame)
    if _is_whole_page(anchor) or not await read_now(step, "count", wider):
        return []
    is_meant = on in step.case.matched or any(
        holds(trace.known_words(), it) for it in own_names(anchor)
    )
    is_meant |= check.position and any(map(is_placed, chain(anchor)))
    # Rows and items outside the main part belong to menus. A message may stand anywhere.
    is_meant |= anchor.role == "main" and replace(on, within=None, exact=True) in _ITEMS
    return [(words.choice if is_meant else words.doubt)("elsewhere", check.id, what=what)]


def _about_absent_key(step: OpenStep, check: Check, known: str, words: Words) -> list[Finding]:
    observation = step.values.observation(str(check.read))
    seen = (it for earlier in step.values.seen.values() for it in leaves(earlier.real, keys=True))
    if terms := [it for it, _ in filter_terms(observation.path) if not holds(known, it)]:
        unknown = sorted(set(terms) - set(map(as_text, seen)))
        return [words.doubt("absence", check.id, what=shown(it)) for it in unknown[:1]]
    *parent, key = parse(observation.path)
    if type(key) is Filter or check.op != "exists":
        return []
    holder = paths.extract(observation.real, parent)
    if paths.is_absent(holder) or not isinstance(holder, dict | list):
        raise words.refusal("absence_needs_parent", cause=step.values.missing(observation))
    is_known = _is_made_of(str(key), known) or str(key).isdigit() or key in seen
    return [] if is_known else [words.doubt("absence", check.id, what=shown(key))]


def _is_made_of(name: str, known: str) -> bool:
    """Whether a key or a plain selector has one of the known words in it."""
    parts = re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}|[^\W\x00-\x7f]+", name)
    is_plain = re.fullmatch(r"[\w#.-]+", name) is not None and name[1:].count(".") < 2
    return is_plain and any(holds(known, it) or holds(known, f"{it}s") for it in parts)


async def read_now(step: OpenStep, get: Get, on: Locator) -> Value:
    await step.settle()
    try:
        return (await read_once(step, Read(get, on))).value
    except Unreadable as refusal:
        raise Refused(str(refusal)) from None
