"""An agent's wrong guess is no verdict, so it is told once what the target has."""

from typing import Final

from attrs import define, field
from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.engine import OpenStep, Veto
from ledger_core.model.compare import PATTERN_OPS, Judgement
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Check, Read
from ledger_core.model.trees import with_texts
from ledger_core.model.values import Value, shown
from ledger_guide import guards
from ledger_guide.expectations import own_names, passes_on
from ledger_guide.literals import folded, holds
from ledger_guide.snapshots import Page
from ledger_guide.words import Finding, Words

_MOST_LINES: Final = 5


@define
class Pointed:
    """A check that is ready to be judged."""

    check: Check
    # With placeholders filled in: as the agent gave it, and as it will be judged.
    given: Check
    ready: Check
    findings: list[Finding] = field(factory=list)


class SecondLook:
    def __init__(self, step: OpenStep, words: Words) -> None:
        self._step, self._words = step, words
        # By check, the binding that was last sent back for a second look. Sent again, it stands.
        self.queried: dict[str | None, Check] = {}

    def query(self, check: Check, key: str, **values: object) -> None:
        """Raises `Refused`, unless this very binding was sent back before."""
        if self.queried.get(check.id) != check:
            self.queried[check.id] = check
            raise self._words.refusal(key, **values)

    def veto(self, pointed: Pointed, page: str, first: str | None) -> Veto:
        """The last look at a reading, before its verdict. `page` is what a person sees now."""

        def veto(actual: Value, judgement: Judgement) -> None:
            self._look_again(pointed, page, actual, judgement)
            if first != pointed.check.id and first not in self._step.results:
                raise self._words.refusal("held_back", first=first)

        return veto

    def _look_again(self, pointed: Pointed, page: str, actual: Value, judged: Judgement) -> None:
        check, ready, words = pointed.check, pointed.ready, self._words
        get = ready.read.get if isinstance(ready.read, Read) else None
        if not (get == "visible" and actual):
            guards.require_same_notation(pointed.given, page if get == "visible" else actual, words)
        guards.require_well_typed(ready, actual, judged, words)
        # A count that has found some has found its words.
        if judged.verdict != "FAIL" or (get == "count" and actual):
            return
        told = shown(with_texts(actual, self._step.redactor.text), 300) if get else ""
        is_text = get is not None and type(actual) is type(ready.expected) is str
        # A path that goes on is another page.
        is_text = is_text and not (get == "path" and actual.startswith(f"{ready.expected}/"))
        if is_text and ready.op == "eq" and ready.expected and ready.expected in actual:
            self.query(check, "only_a_part", actual=told)
        if get in ("text", "texts") and ready.op not in PATTERN_OPS and not ready.expected_from:
            expected, read = (with_texts(it, folded) for it in (ready.expected, actual))
            if (expected, read) != (ready.expected, actual) and passes_on(
                replace(ready, expected=expected), read
            ):
                self.query(check, "other_spacing", actual=told)
        is_in_list = type(actual) is list and ready.op == "contains"
        if is_in_list and any(holds(as_text(it), as_text(ready.expected)) for it in actual):
            self.query(check, "whole_items")
        if get == "value" and ready.expected in Page(page).chosen():
            self.query(check, "value_of_option")
        if actual == [] and get in guards.NOTHING:
            self.query(check, "no_items")
        sought = folded(_sought(pointed, actual))
        nodes = (it for it in Page(page).nodes if it.role) if sought else ()
        if lines := [f"- {it.line}" for it in nodes if sought in folded(f"{it.called} {it.says}")]:
            key = "words_are_out_of_place" if check.position else "words_are_there"
            self.query(check, key, actual=told, lines="\n  ".join(lines[:_MOST_LINES]))


def _sought(pointed: Pointed, actual: Value) -> str:
    """What a check for presence looks for on the page, if it is one."""
    given, read = pointed.given, pointed.ready.read
    if not isinstance(read, Read) or guards.proves_absence(pointed.ready):
        return ""
    if read.get in ("visible", "count"):
        return next(iter(own_names(read.on)), "")
    if read.get == "texts" and isinstance(given.expected, list) and isinstance(actual, list):
        listed = "\n".join(map(as_text, actual))
        return next((it for it in map(as_text, given.expected) if not holds(listed, it)), "")
    is_text = given.expected is not UNSET and read.get in ("text", "texts")
    # A part of a name may fit several elements, and the one taken may not be the one meant.
    is_guess = given.op == "eq" and read.on and not read.on.exact and read.on.nth is not None
    is_presence = is_guess or given.op in ("contains", "some")
    return as_text(given.expected) if is_text and is_presence else ""
