"""What a case's plan commits an agent to, and the rules that the plan must keep."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from attrs import define, field, frozen
from msgspec.structs import replace

from ledger_core.model.events import Doubted
from ledger_core.model.instances import PlannedStep
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Case, Check
from ledger_core.model.values import shown
from ledger_guide.calls import CasePlan, TextStep
from ledger_guide.case_text import CaseText, overlaps
from ledger_guide.expectations import (
    expectation_of,
    expected_values,
    expects,
    is_in_milliseconds,
    passes_on,
)
from ledger_guide.literals import Written, folded, holds, is_same, literals_in, numbers, past_host
from ledger_guide.words import Finding, Words


@frozen
class Owed:
    """A literal that must be used by one of the steps or checks that quote it."""

    literal: Written
    steps: tuple[str, ...]
    checks: tuple[str, ...]
    # The last step that can use it.
    due: str
    has_reading: bool = False


@define
class Commitment:
    text: CaseText
    # What the case says to do: the words that steps quote and no check does, and the context.
    instructions: str = ""
    owed: list[Owed] = field(factory=list)
    # By step: how often it makes one change, and whether it has no words, or only another step's.
    times: dict[str, int] = field(factory=dict)
    unquoted: set[str] = field(factory=set)
    requoted: set[str] = field(factory=set)
    findings: list[Finding] = field(factory=list)


def written_commitment(case: Case, steps: Sequence[PlannedStep], words: Words) -> Commitment:
    """For a case that came with its steps. Their sentences stand for the quotes."""
    sentences = [text for it in steps for text in (it.step.text, *(c.text for c in it.step.checks))]
    made = Commitment(CaseText("\n".join([case.task or "", *sentences])))
    made.instructions = "\n".join(it.step.text for it in steps)
    # A case that an agent began in an earlier run has its readings on record.
    read = [it.text for it in case.review.choices if it.kind == "reading"] if case.review else []
    made.times = {it.id: it.step.times for it in steps if it.step.times > 1}
    quoted = ""
    for it in steps:
        quoted += "\n" + (own := folded(it.step.text))
        again = quoted + "".join(folded(check.text) for check in it.step.checks)
        if case.review and again.count(own) > max(1, folded(case.task or "").count(own)):
            made.requoted.add(it.id)
        users: list[tuple[str, tuple[str, ...], tuple[str, ...]]]
        users = [(c.text, (), (c.id or "",)) for c in it.step.checks if c.read is None]
        if it.step.text.startswith((words.say("own_words"), words.say("only_checks"))):
            made.unquoted.add(it.id)
        elif it.step.actions is None:
            users.append((it.step.text, (it.id,), ()))
        for text, by_steps, by_checks in users:
            for each in literals_in(text):
                has_reading = any(holds(reading, each.text) for reading in read)
                made.owed.append(Owed(each, by_steps, by_checks, it.id, has_reading))
    return made


class Quoted(NamedTuple):
    """Where a step's own quotes stand, and where each of its checks' does."""

    acts: Sequence[range]
    checks: Sequence[range]


class CaseReview:
    """Holds one case's draft against its words. It has a `commitment` if it has no `faults`.

    `kept` has, by id, the steps that an edited case keeps. They were held to their words when they
    were bound, so they only count for the order of things.
    """

    def __init__(
        self,
        text: CaseText,
        draft: CasePlan,
        steps: Sequence[tuple[PlannedStep, TextStep]],
        words: Words,
        kept: Mapping[str, Quoted] | None = None,
    ) -> None:
        self._text, self._draft, self._words = text, draft, words
        self._order = [planned for planned, _ in steps]
        self._kept = {n: kept[it.id] for n, it in enumerate(self._order) if kept and it.id in kept}
        self.commitment = Commitment(text)
        self.faults: list[str] = []
        # Doubts that the agent must be told of before it may accept them.
        self.avoidable: list[Doubted] = []
        # Where each quote stands, with the number of its step.
        self._steps: list[tuple[int, range]] = []
        self._checks: list[tuple[int, Check, range]] = []
        self._notes: list[range] = []
        self._waived: list[range] = []
        self._place(steps)
        if not self.faults:
            self._account_for_words()
        if not self.faults:
            self._account_for_literals()
            self._compare_order()
            self._list_choices(steps)

    def _fault(self, key: str, **values: object) -> None:
        self.faults.append(self._words.say(key, **values))

    def _place(self, steps: Sequence[tuple[PlannedStep, TextStep]]) -> None:
        draft = self._draft
        acts = [(n, quote) for n, (_, written) in enumerate(steps) for quote in written.quotes]
        checks = [(n, check) for n, it in enumerate(self._order) for check in it.step.checks]
        checks = [it for it in checks if it[0] not in self._kept]
        quotes = [("step", quote) for _, quote in acts]
        quotes += [("check", check.quote or "") for _, check in checks]
        quotes += [("note", it) for it in draft.notes] + [("note", w.quote) for w in draft.waivers]
        placed = self._text.placed(quotes)
        for (_, quote), span in zip(quotes, placed, strict=True):
            if span is None:
                self._fault("not_verbatim", quote=shown(quote, 200))
        spans = iter(span or range(0) for span in placed)
        self._steps = [(n, next(spans)) for n, _ in acts]
        self._checks = [(n, check, next(spans)) for n, check in checks]
        self._notes = [next(spans) for _ in draft.notes]
        self._waived = list(spans)
        for n, check, span in self._checks:
            # Cleanup may be skipped, so a check there answers for nothing.
            if self._order[n].phase == "cleanup" and self._text.demanded.intersection(span):
                self._fault("check_in_cleanup", quote=shown(check.quote, 200))
        if not all(waiver.reason.strip() for waiver in draft.waivers):
            self._fault("waiver_needs_reason")

    def _account_for_words(self) -> None:
        text = self._text
        checked = {n for span in [*(it for *_, it in self._checks), *self._waived] for n in span}
        acted = {n for _, span in self._steps for n in span}
        left = text.words - checked - acted - {n for span in self._notes for n in span}
        if left.intersection(text.title):
            self._notes.append(text.title)
        if left := left - set(text.title) - text.demanded:
            self._fault("left_over", stretches=_listed(text.stretches(left)))
        if unchecked := text.demanded - checked:
            self._fault("needs_check", stretches=_listed(text.stretches(unchecked)))
        if not any(it.phase == "business" and it.step.checks for it in self._order):
            self._fault("no_check")
        self.commitment.instructions = "".join(
            letter if (n in acted or n not in text.own) and n not in checked else " "
            for n, letter in enumerate(text.text)
        )

    def _reading(self, literal: Written) -> bool:
        return any(holds(quote, literal.text) for quote in self._draft.readings)

    def _account_for_literals(self) -> None:
        spans = [*(span for _, span in self._steps), *(span for *_, span in self._checks)]
        quoted = self._text.literals_at(spans)
        for literal in quoted:
            steps = [n for n, span in self._steps if overlaps(literal, span)]
            checks = [(n, check) for n, check, span in self._checks if overlaps(literal, span)]
            # What the check turns out to read will tell whether the unit is right.
            is_time = any(is_in_milliseconds(check, literal.text) for _, check in checks)
            is_checked_only = checks and not steps and not is_time
            if any(expects(check, literal.text) for _, check in checks) or (
                is_checked_only and self._is_settled(literal, [it for _, it in checks])
            ):
                continue
            # What a row or an amount stands for is not a matter of reading.
            is_fixed = literal.has_placeholder or literal.is_amount or is_time
            last = max([*steps, *(n for n, _ in checks)])
            owed = Owed(
                literal,
                tuple(self._order[n].id for n in steps),
                tuple(check.id or "" for _, check in checks),
                self._order[last].id,
                self._reading(literal) and not is_fixed,
            )
            self.commitment.owed.append(owed)
        used = {folded(it.text) for it in quoted}
        for literal in self._text.literals_at(self._notes):
            if literal.start in self._text.own and folded(literal.text) not in used:
                self._account_for_noted(literal)

    def _is_settled(self, literal: Written, checks: Sequence[Check]) -> bool:
        """For a literal that only checks quote, and none of them expects as it is written."""
        said, amounts = shown(literal.text), numbers(literal.text)
        if not self._reading(literal):
            # The others may yet turn up in a locator or a path.
            may_locate = any(type(check.expected) is bool for check in checks)
            may_locate |= not literal.is_amount and all(map(self._expects_quoted_text, checks))
            if literal.form != "address" and all(check.op is None for check in checks):
                self._fault("open_with_literal", literal=said, quote=shown(checks[0].quote, 200))
            elif literal.form == "token" and amounts and not may_locate:
                self._fault("unused_number", literal=said, quote=shown(checks[0].quote, 200))
            return False
        ranges = [it for it in checks if it.op == "range"]
        if any(not amounts or any(passes_on(it, n) for n in amounts) for it in ranges):
            return True
        values = [as_text(value) for check in checks for value in expected_values(check)]
        written = {it.text for it in self._text.literals if it.form == "quoted"}
        spelled = [it.text for value in set(values) - written for it in literals_in(value)]
        others = {n for it in spelled if not self._is_written(it, literal) for n in numbers(it)}
        is_scaled = literal.is_amount or not literal.text.isdigit()
        if others and is_scaled and _digits(others) <= _digits(amounts):
            return True
        if is_other := bool(others and amounts):
            listed = ", ".join(map(str, sorted(others)))
            self.avoidable.append(self._words.doubt("other_number", literal=said, value=listed))
        return is_other

    def _expects_quoted_text(self, check: Check) -> bool:
        quoted = [it.text for it in self._text.literals if it.form == "quoted"]
        own = (it.text for it in literals_in(check.quote or "") if it.form == "quoted")
        return check.expected in quoted or any(expects(check, it) for it in own)

    def _is_written(self, number: str, beside: Written) -> bool:
        """Whether the case gives it, in digits or in words that have a reading."""
        readings = {} if beside.is_amount else self._draft.readings
        spelled = [as_text(it) for quote, it in readings.items() if not any(literals_in(quote))]
        is_literal = any(numbers(number) & numbers(it.text) for it in self._text.literals)
        return is_literal or any(holds(it, number) for it in spelled)

    def _account_for_noted(self, literal: Written) -> None:
        text = self._text
        is_site = literal.form == "address" and past_host(literal.text) == "/"
        is_secret = literal.text.startswith("${secret:")
        if is_site or is_secret or (text.sums_up and literal.start in text.title):
            return
        # Where the file marks what is expected, an amount outside that is no expectation.
        is_claim = literal.is_amount and not text.expected
        is_claim |= literal.has_placeholder
        if is_claim or not self._reading(literal):
            key = "noted_value" if is_claim else "noted_literal"
            self._fault(key, literal=shown(literal.text))

    def _compare_order(self) -> None:
        text = self._text
        acts, checks = [*self._steps], [*self._checks]
        for n, kept in self._kept.items():
            acts += [(n, it) for it in kept.acts]
            checks += [(n, *it) for it in zip(self._order[n].step.checks, kept.checks, strict=True)]
        acts.sort(key=lambda it: it[0])
        steps = {span: n for n, span in reversed(acts) if span.start in text.own}
        checks = [it for it in checks if it[2].start in text.own]
        # By its own step and the next: each quote that is checked in between, with its check.
        early: dict[tuple[int, int], dict[str, str | None]] = {}
        for made, check, span in checks:
            end = text.holds_after(span)
            after = (n for it, n in steps.items() if n > made and it.start < end)
            if ahead := sorted(n for n in after if not {n, made} <= self._kept.keys()):
                quote = shown(check.quote, 200)
                # A list of expected results follows all the steps, so only some are about the last.
                later = (it for n, _, it in checks if n >= max(ahead) and it.start >= span.stop)
                again = (replace(it, id=check.id) for n, it, _ in checks if n >= max(ahead))
                if (text.expected.intersection(span) and any(later)) or (
                    check.op and check in again
                ):
                    early.setdefault((made, ahead[0]), {})[quote] = check.id
                else:
                    step = self._sentence(ahead[0])
                    doubt = self._words.doubt("order", check.id, quote=quote, step=step)
                    self.avoidable.append(doubt)
        for (_, next_), quotes in early.items():
            said = {"quote": ", ".join(quotes), "step": self._sentence(next_)}
            self._choose("checked_early", next(iter(quotes.values())), **said)

    def _sentence(self, step: int) -> str:
        return shown(self._order[step].step.text, 200)

    def _choose(self, kind: str, check: str | None = None, **values: object) -> None:
        self.commitment.findings.append(self._words.choice(kind, check, **values))

    def _list_choices(self, steps: Sequence[tuple[PlannedStep, TextStep]]) -> None:
        made, text, words, taken = self.commitment, self._text, self._words, set[int]()
        # A heading that only names what is spelled out under it leaves nothing to choose.
        sums_up = text.sums_up or any(span.start >= text.title.stop for *_, span in self._checks)
        for span in (it for it in self._notes if not sums_up or set(it) - set(text.title)):
            self._choose("note", quote=shown(text.text[span.start : span.stop]))
        for quote, meaning in self._draft.readings.items():
            self._choose("reading", literal=shown(quote), meaning=as_text(meaning))
        for it in self._draft.waivers:
            made.findings.append(
                replace(words.doubt("waiver", quote=shown(it.quote)), reason=it.reason)
            )
        for number, (planned, written) in enumerate(steps):
            if number in self._kept:
                taken.update(*self._kept[number].acts)
                continue
            own = {n for index, span in self._steps if index == number for n in span}
            checked = {place for n, _, span in self._checks if n == number for place in span}
            # All that is marked as expected lies in checks, also where it says to do something.
            is_own_part = own < checked and own & text.words <= text.expected - taken
            if not any(text.text[n].isalnum() for n in own):
                made.unquoted.add(planned.id)
            elif is_own_part:
                self._choose("acts_in_result", step=self._sentence(number))
            elif own <= taken | checked:
                made.requoted.add(planned.id)
            taken |= own
            if number and all(
                it.step.session != planned.step.session for it in self._order[:number]
            ):
                self._choose("session", step=self._sentence(number))
            if written.times > 1:
                made.times[planned.id] = written.times
                self._choose("times", step=self._sentence(number), times=written.times)
            for check in planned.step.checks:
                made.findings += [replace(it, step=planned.id) for it in choices_of(check, words)]


def choices_of(check: Check, words: Words) -> Iterator[Finding]:
    """A value that the check's own words do not spell is the agent's reading of them."""
    quote = check.quote or check.text
    literals = [it.text for it in literals_in(quote)]
    # As a number, the version 2.10 is 2.1.
    spelled = [it for it in literals if not (it[0].isdigit() and "." in it and it[-1] == "0")]
    is_spelled = all(
        holds(quote, as_text(value)) or any(is_same(value, it) for it in spelled)
        for value in ([] if type(check.expected) is bool else expected_values(check))
    )
    if check.op and (check.ignore_case or check.any_order or not is_spelled):
        expectation = expectation_of(check, words)
        yield words.choice("reading", check.id, literal=shown(quote), meaning=expectation)


def _digits(amounts: set[Decimal]) -> set[tuple[int, ...]]:
    """Alike for 20% and 0.2, or for $36.00 and 3600 cents."""
    return {it.normalize().as_tuple().digits for it in amounts}


def _listed(stretches: Iterator[str]) -> str:
    return ", ".join(shown(it, 300) for it in stretches)
