"""Judging bound checks: our own readings, against what was fixed before they were taken."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Final

from attrs import evolve, frozen
from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import reading
from ledger_core.engine.resolving import NeverSeen
from ledger_core.engine.step import OpenStep
from ledger_core.errors import Refused
from ledger_core.model import events as ev
from ledger_core.model.compare import (
    DEFAULT_EXPECTED,
    OF_PARTS,
    PATTERN_OPS,
    Judgement,
    judge,
)
from ledger_core.model.dates import is_dated, moment
from ledger_core.model.equality import Options
from ledger_core.model.numbers import with_mark
from ledger_core.model.observation import CheckResult, Observation
from ledger_core.model.paths import Every, extract, is_absent, plain
from ledger_core.model.placeholders import names_in
from ledger_core.model.plan import Check, Read, has_ref
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.untyped import ORDERINGS, is_untyped, typed_like
from ledger_core.model.values import Value, exact
from ledger_core.rules.verdicts import actual_at, found_at, segments_for

# Sees the actual value and the verdict that it would get, and may raise `Refused` instead.
Veto = Callable[[Value, Judgement], None]
_VACUOUS: Final = tr_noop(
    "The expected text is empty, so any text would pass. To expect no text, use empty."
)
_SHOWN_MEANWHILE: Final = tr_noop(
    "This was shown after the action, and has gone since. If it is meant to come and go, `wait` "
    "for it before the check."
)


@frozen
class _Comparison:
    """A check with its placeholders filled in."""

    check: Check
    expected: Value
    other: Observation | None
    untyped: bool
    # Where its dates are meant, if they come from `${date:…}`.
    zone: int | None = None

    def typed_for(self, actual: Value) -> Check:
        """The check as it applies to `actual`, whose type untyped text takes."""
        check, op = self.check, self.check.op or ""
        # Dates have an order of their own, and hold no one number.
        are_dates = not check.textual and is_dated(actual if op == "sorted" else self.expected)
        if not self.untyped:
            return replace(check, expected=self.expected, numeric=check.numeric and not are_dates)
        numeric = (check.numeric or op in ORDERINGS) and _holds_text(actual) and not are_dates
        like = 0 if numeric else actual
        if self.other is None:
            return replace(check, expected=typed_like(like, op, self.expected), numeric=numeric)
        items = [0] if numeric else [*_items(actual), *_items(self.expected)]
        plus, minus = (
            tuple(typed_like(items, "some", it) for it in given)
            for given in (check.plus, check.minus)
        )
        return replace(check, expected=self.expected, numeric=numeric, plus=plus, minus=minus)

    @property
    def is_of_each(self) -> bool:
        """Whether it compares a page's texts or numbers with what only one of them can be."""
        read, op = self.check.read, self.check.op
        is_one = op == "eq" and self.other is None and not isinstance(self.expected, list)
        is_many = isinstance(read, Read) and read.get in ("texts", "numbers")
        return is_many and (is_one or op in (*ORDERINGS, "matches", "starts_with", "ends_with"))

    def operand(self, found: Value) -> Value:
        return extract(found, segments_for("eq", "*")) if self.is_of_each else found

    def at(self, observation: Observation) -> Value:
        """What the check finds in a recorded value."""
        how = self.check.op or "", self.expected, _changes_list(self.check)
        return actual_at(observation.real, observation.path, *how)

    def options(self, typed: Check) -> Options:
        flags = typed.ignore_case, typed.any_order, typed.textual
        return Options(*flags, typed.plus, typed.minus, self.zone, None, typed.whole_numbers)

    def judged(self, found: Value, language: str | None) -> Judgement:
        it = self.typed_for(actual := self.operand(found))
        operands = it.op or "", actual, it.expected, it.tolerance, it.numeric, it.offset
        return judge(*operands, language=language, options=self.options(it))

    def of_page(self) -> reading.Expectation:
        assert isinstance(self.check.read, Read), "a check with no read is unbound"
        return reading.Expectation(
            self.check.read,
            lambda seen: self.judged(seen.value, seen.language).verdict,
            by_part=self.check.op in ("contains", "some", "some_matches"),
        )


def _changes_list(check: Check) -> bool:
    return bool(check.plus or check.minus)


def _items(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def _holds_text(actual: Value) -> bool:
    return type(actual) is str or (isinstance(actual, list) and str in map(type, actual))


def _any_text_passes(check: Check, actual: Value) -> bool:
    """A blank cell, or an earlier reading that came up empty, must not earn a pass."""
    is_membership = type(actual) is list and check.op == "contains"
    return check.op in (*OF_PARTS, *PATTERN_OPS) and check.expected == "" and not is_membership


def is_bound(check: Check) -> bool:
    return check.unchecked is not None or (check.read is not None and check.op is not None)


async def judge_checks(
    step: OpenStep,
    checks: Sequence[Check],
    *,
    from_agent: bool = False,
    vetoes: Mapping[str, Veto] | None = None,
) -> dict[str, Refused]:
    """Record a verdict for each check. Those that read the page share one wait and one state of it.

    Returns, by id, why a check got no verdict. Such a check stays open.
    """
    refusals: dict[str, Refused] = {}
    on_page: dict[str, _Comparison] = {}
    for check in checks:
        step.require_going()
        if isinstance(check.read, Read) and check.unchecked is None:
            try:
                on_page[check.id or ""] = await _bind_to_page(step, check, from_agent)
            except Refused as refusal:
                refusals[check.id or ""] = refusal
    answers = await _read_page(step, on_page)
    # Verdicts are recorded in the order of the checks, whatever they read.
    for check in checks:
        name = check.id or ""
        veto = (vetoes or {}).get(name)
        try:
            if name in refusals:
                raise refusals.pop(name)
            if name in answers:
                await _judge_on_page(step, check, on_page[name], answers[name], veto)
            else:
                await _judge_on_record(step, check, from_agent, veto)
        except Refused as refusal:
            if isinstance(refusal, NeverSeen) and not from_agent:
                _conclude(step, check, step.judge(check, None, reason=str(refusal)))
            else:
                refusals[name] = refusal
    reads = {name: it.of_page().read for name, it in on_page.items() if name not in refusals}
    await step.screenshots({name: read.on for name, read in reads.items()})
    return refusals


async def would_pass(step: OpenStep, checks: Sequence[Check]) -> bool:
    """Whether all of `checks` hold as soon as the page is at rest. Nothing is recorded."""
    passed, on_page = [], []

    def withhold(_: Value, judgement: Judgement) -> None:
        passed.append(judgement.verdict == "PASS")
        raise Refused("It gets no verdict yet.")

    for check in checks:
        with suppress(Refused):
            if isinstance(check.read, Read):
                on_page.append(_as_seen(_comparison(step, check, from_agent=False)).of_page())
            else:
                await _judge_on_record(step, check, False, withhold)
    answers = await reading.read_at_rest(step, [], on_page) if on_page else []
    passed += map(reading.Expectation.is_met, on_page, answers)
    return sum(passed) == len(checks)


async def _bind_to_page(step: OpenStep, check: Check, from_agent: bool) -> _Comparison:
    """Put on record what will be compared, before the page is read."""
    comparison = _comparison(step, check, from_agent=from_agent)
    try:
        read = await reading.made_durable(step, comparison.of_page().read)
    except Unreadable as refusal:
        raise Refused(str(refusal)) from None
    ready = replace(comparison.check, read=read, text=step.worded(check.text))
    step.record(
        ev.CheckBound(
            step.instance, check.id or "", exact(to_builtins(ready, builtin_types=(Decimal, bytes)))
        )
    )
    return _as_seen(evolve(comparison, check=replace(comparison.check, read=read)))


def _as_seen(comparison: _Comparison) -> _Comparison:
    check, read, expected = comparison.check, comparison.of_page().read, comparison.expected
    if read.get in reading.SEEN_TEXT:
        # A space at the end of a part, or of a pattern, says something.
        is_item = read.get == "texts" and check.op in ("contains", "not_contains")
        is_part = check.op in (*OF_PARTS, "not_contains", *PATTERN_OPS) and not is_item
        expected = reading.folded(expected, trim=not is_part)
        plus, minus = reading.folded([list(check.plus), list(check.minus)])
        check = replace(check, plus=tuple(plus), minus=tuple(minus))
    return evolve(comparison, check=check, expected=expected)


async def _read_page(
    step: OpenStep, comparisons: dict[str, _Comparison]
) -> dict[str, reading.Seen | Refused]:
    """An agent may bind a step's checks in several calls. Those that have passed since the last
    action are read again, so that no two checks pass on states that exclude each other."""
    if not comparisons:
        return {}
    passed = [check for actions, check in step.passed_on_page if actions == _actions(step)]
    zones = {it.id: step.values.zone_for(it.expected) for it in step.step.checks}
    held = [_Comparison(it, it.expected, None, False, zones.get(it.id)).of_page() for it in passed]
    awaited = [it.of_page() for it in comparisons.values()]
    try:
        answers = await reading.read_at_rest(step, awaited, held)
    except Refused as refusal:
        return dict.fromkeys(comparisons, refusal)
    again = zip(passed, held, answers[len(awaited) :], strict=True)
    lapsed = next((check.id for check, it, answer in again if not it.is_met(answer)), None)
    read: dict[str, reading.Seen | Refused] = {}
    for name, it, answer in zip(comparisons, awaited, answers, strict=False):
        if isinstance(answer, Unreadable):
            read[name] = Refused(str(answer))
        elif lapsed and it.is_met(answer):
            read[name] = Refused(
                tr(
                    "The page has changed since {lapsed} passed, and that check holds no longer. "
                    "A step's checks must hold together: check a later state in a later step.",
                    lapsed=lapsed,
                )
            )
        else:
            read[name] = answer
    return read


def _actions(step: OpenStep) -> int:
    return sum(action.do != "read" for action in step.done)


async def _judge_on_page(
    step: OpenStep,
    check: Check,
    comparison: _Comparison,
    seen: reading.Seen | Refused,
    veto: Veto | None,
) -> None:
    if isinstance(seen, Refused):
        raise seen
    read, name = comparison.of_page().read, check.id or ""
    if veto is not None:
        veto(comparison.operand(seen.value), comparison.judged(seen.value, seen.language))
    other = comparison.other
    if other is not None and comparison.expected != _expected_at(other, check):
        # The verdict is recomputed from the ledger, so the text that was compared must be in it.
        source = {"as_seen": comparison.check.expected_from}
        as_seen = plain(comparison.expected)
        other = step.observe(step.free_name(f"{name}_expected"), as_seen, source=source)
        other = other.at("*") if type(comparison.expected) is Every else other
    observation = reading.record(step, step.free_name(name), read, seen, None)
    observation = observation.at("*") if comparison.is_of_each else observation
    result = _give_verdict(step, check, evolve(comparison, other=other), observation, seen.language)
    if result.passed:
        step.passed_on_page.append(
            (_actions(step), comparison.typed_for(comparison.operand(seen.value)))
        )
    elif hint := tr(_SHOWN_MEANWHILE) if seen.final else seen.hint:
        step.remark("warning", hint, check.id)
    _remark_on_echoes(step, check, read)


async def _judge_on_record(
    step: OpenStep, check: Check, from_agent: bool, veto: Veto | None
) -> None:
    if check.unchecked is not None:
        _conclude(step, check, step.judge(check, None, reason=check.unchecked))
        await step.screenshot(None, check.id)
        return
    comparison = _comparison(step, check, from_agent=from_agent)
    assert isinstance(comparison.check.read, str), "a check with no read is unbound"
    observation = step.values.observation(comparison.check.read)
    language = with_mark(step.case.languages.get(observation.seq), step.target.decimal_mark)
    if veto is not None:
        actual = (
            comparison.at(observation)
            if "?" in observation.path or _changes_list(check)
            else step.values.real(observation)
        )
        veto(actual, comparison.judged(actual, language))
    _give_verdict(step, check, comparison, observation, language)


def _give_verdict(
    step: OpenStep,
    check: Check,
    comparison: _Comparison,
    observation: Observation,
    language: str | None,
) -> CheckResult:
    actual = comparison.at(observation)
    typed, reason = comparison.typed_for(actual), None
    if check.op != "exists" and is_absent(actual):
        reason = str(step.values.missing(observation))
    if reason is None and _any_text_passes(typed, actual):
        result = step.judge(typed, None, reason=tr(_VACUOUS))
    else:
        is_read = typed.numeric or check.op == "sorted" or _has_dates(actual, typed, language)
        options = comparison.options(typed)._replace(language=language if is_read else None)
        result = step.judge(
            typed, observation, comparison.other or typed.expected, reason=reason,
            offset=typed.offset, tolerance=typed.tolerance, unit=typed.unit,
            numeric=typed.numeric, **options._asdict(),
        )  # fmt: skip
    _conclude(step, _as_bound(check, typed, comparison.check.read), result)
    return result


def _has_dates(actual: Value, check: Check, language: str | None) -> bool:
    """Whether a language may settle how an operand is read. Only a page's text has one."""
    operands = (
        [actual, check.expected, *_items(actual), *_items(check.expected)] if language else []
    )
    return any(moment(it, language) != moment(it) for it in [*operands, *check.plus, *check.minus])


def _expected_at(other: Observation, check: Check) -> Value:
    return found_at(other.real, other.path, _changes_list(check))


def _comparison(step: OpenStep, check: Check, *, from_agent: bool) -> _Comparison:
    values = step.values
    ready = replace(check, text="", quote=None, expected=UNSET)
    # Few checks have a placeholder anywhere else, and to look is much quicker than to fill.
    ready = values.filled(ready) if "${" in repr(ready) else ready
    ready = replace(
        ready,
        text=check.text,
        expected=values.filled(check.expected),
        offset=typed_like(0, "eq", exact(ready.offset)),
        tolerance=typed_like(0, "eq", exact(ready.tolerance)),
    )
    if ready.expected is UNSET and ready.expected_from is None:
        return _Comparison(ready, DEFAULT_EXPECTED.get(check.op or "", UNSET), None, untyped=False)
    given = check.expected if ready.expected_from is None else [*check.plus, *check.minus]
    names, zone = names_in(given), values.zone_for(given)
    # A secret and an earlier reading of the page are text whatever they spell.
    untyped = is_untyped(names, step.case.instance.case.untyped_data) or (from_agent and not names)
    untyped &= not check.textual
    if ready.expected_from is None:
        return _Comparison(ready, exact(ready.expected), None, untyped, zone)
    other = values.observation(ready.expected_from)
    ready = replace(ready, plus=tuple(exact(ready.plus)), minus=tuple(exact(ready.minus)))
    return _Comparison(ready, _expected_at(other, check), other, untyped and bool(given), zone)


def _as_bound(check: Check, typed: Check, read: Read | str | None) -> Check:
    """The check as a replay repeats it: with a durable locator, and a literal in its final type."""
    if isinstance(check.read, Read) and isinstance(read, Read) and has_ref(check.read.on):
        check = replace(check, read=replace(check.read, on=reading.as_template(read.on)))
    if _changes_list(check) and not names_in([check.plus, check.minus]):
        is_retyped = any(type(it) is not str for it in (*typed.plus, *typed.minus))
        return replace(check, plus=typed.plus, minus=typed.minus) if is_retyped else check
    if check.expected is UNSET or names_in(check.expected):
        return check
    retyped = type(typed.expected) is not str
    return replace(check, expected=typed.expected, numeric=typed.numeric) if retyped else check


def _conclude(step: OpenStep, check: Check, result: CheckResult) -> None:
    step.bound[check.id or ""], step.results[check.id or ""] = check, result


def _remark_on_echoes(step: OpenStep, check: Check, read: Read) -> None:
    """Point out a reading that may only repeat what the test itself has just put there."""
    last, actual = step.case.last_action, step.results[check.id or ""].actual
    if last is None:
        return
    if last.do == "goto" and read.get in ("url", "path") and (last.url or "").endswith(str(actual)):
        step.remark("url_after_goto", tr("This reads the address that was just opened."), check.id)
    if last.do in ("fill", "type") and read.get == "value" and read.on == last.on:
        step.remark("read_back", tr("This reads back a field that was just filled."), check.id)
