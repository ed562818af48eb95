"""Review cards: what an agent made of a case, from the ledger alone, for someone else to judge.

A card is a list of lines. Each has a label, which is ours, and a text, which may be anyone's. A
text never leaves its line, so nothing on a page can pose as a part of the card.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.model import paths, wording
from ledger_core.model.bindings import BoundCase, bound_cases
from ledger_core.model.detail import (
    CheckDetail,
    FileDetail,
    InstanceDetail,
    ObservationDetail,
    OperationDetail,
    RunDetail,
    StepDetail,
)
from ledger_core.model.filters import Filter
from ledger_core.model.locators import weakness
from ledger_core.model.placeholders import is_parameter, names_in
from ledger_core.model.plan import Check, Language, Locator, Read, Review, ReviewItem, Step
from ledger_core.model.repairs import REPAIRED, is_covered
from ledger_core.model.reviews import ReviewStatus, merged, review_status
from ledger_core.model.values import Value
from ledger_core.model.wording import literal
from ledger_report import descriptions, explanation
from ledger_report.words import Words, one_line, words_in

_VALUE_CHARACTERS: Final = 2000
# The kinds of choice that tell what is new in a binding. Each stands where the change is.
_MARKS: Final = (REPAIRED, "edited", "bound_anew")
_OF_ANY: Final = ("some", "some_matches")
_NEIGHBOURS: Final = 30
_NEIGHBOUR_CHARACTERS: Final = 80


class Card(NamedTuple):
    """One binding, with the rows that share it."""

    # The id of its case in the run.
    case: str
    digest: str
    review: Review
    bound: BoundCase
    rows: list[InstanceDetail]
    # The row whose actions and values it shows.
    shown: InstanceDetail
    # What the operator added to the cases on approving their plan.
    additions: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.bound.case.name

    @property
    def key(self) -> str:
        return self.bound.case.key or self.name

    @property
    def instances(self) -> list[str]:
        return [row.id for row in self.rows]

    @property
    def status(self) -> ReviewStatus:
        return review_status(self.review)

    @property
    def has_run(self) -> bool:
        return any(check.status for step in self.shown.steps for check in step.checks)

    @property
    def needs_model(self) -> bool:
        return self.status == "not_reviewed" and self.has_run

    @property
    def screenshots(self) -> list[FileDetail]:
        taken = (it.screenshot for step in self.shown.steps for it in step.checks)
        return list({it.path: it for it in taken if it}.values())


class Line(NamedTuple):
    depth: int
    label: str
    text: str = ""
    # A status, to colour it by.
    tone: str | None = None
    picture: FileDetail | None = None


def cards(run: RunDetail) -> list[Card]:
    """One for each binding that an agent made, in this run or before it."""
    instances = {it.id: it for it in run.instances}
    if run.plan is None or not any(it.review for it in run.instances):
        return []
    alike: dict[tuple[str, str], list[BoundCase]] = {}
    for bound in bound_cases(run.plan):
        if bound.case.review is not None:
            alike.setdefault((bound.declared, bound.digest), []).append(bound)
    found, additions = [], tuple(it.comment for it in run.reviews if it.comment)
    for (case, digest), parts in alike.items():
        rows = [instances[it] for part in parts for it in part.instances]
        review = merged([part.case.review or Review() for part in parts], digest)
        found.append(Card(case, digest, review, parts[0], rows, max(rows, key=_reach), additions))
    return found


def by_repair(found: Sequence[Card]) -> list[tuple[Card, list[Card]]]:
    """The cards to look at, each with those in which nothing is new but a repair that it shows."""
    groups: list[tuple[Card, list[Card]]] = []
    for card in found:
        shown = (others for it, others in groups if is_covered(card.review, it.review))
        if card.review.before_repair and (others := next(shown, None)) is not None:
            others.append(card)
        else:
            groups.append((card, []))
    return groups


def _reach(row: InstanceDetail) -> int:
    return sum(check.status is not None for step in row.steps for check in step.checks)


def card_text(
    card: Card, language: Language = "en", *, for_model: bool = False, folder: Path = Path()
) -> str:
    """Screenshots are named by their paths in `folder`, which is the run's."""
    lines = [
        it._replace(text=str(folder / it.picture.path)) if it.picture else it
        for it in card_lines(card, language, for_model=for_model)
    ]
    form = words_in(language).table["reviewed.line"]
    return "\n".join(
        "  " * it.depth + (form.format(label=it.label, text=it.text) if it.text else it.label)
        for it in lines
    )


def card_lines(card: Card, language: Language = "en", *, for_model: bool = False) -> list[Line]:
    """`for_model` leaves out all that the agent said for itself, and what others have answered."""
    lines = _Wording(card, words_in(language), for_model).lines()
    return [line._replace(text=one_line(line.text)) for line in lines]


class _Wording:
    def __init__(self, card: Card, words: Words, for_model: bool) -> None:
        self._card, self._words, self._for_model = card, words, for_model
        self._case = " ".join((card.bound.case.task or "").split())
        # The agent names its observations, so the card tells them by their actions' numbers.
        self._actions: dict[int | None, int] = {}
        self._observed: dict[str, ObservationDetail] = {}
        # How the card has told each step and check, by its id.
        self._places: dict[str | None, str] = {}

    def _line(self, depth: int, key: str, text: str = "", tone: str | None = None) -> Line:
        return Line(depth, self._words(f"card.{key}"), text, tone)

    def lines(self) -> Iterator[Line]:
        card, words = self._card, self._words
        yield self._line(0, "case", card.name, card.shown.status)
        task = card.bound.case.task or ""
        said = [] if task == card.name else task.splitlines()
        yield from (self._line(1, "words", line.strip()) for line in said if line.strip())
        yield from (self._line(1, "added", comment) for comment in card.additions)
        if card.key != card.name and not self._for_model:
            yield Line(1, words("case.key"), card.key)
        if card.shown.parameters:
            yield self._line(1, "row", self._value(card.shown.parameters))
        if len(card.rows) > 1:
            yield self._line(1, "rows", str(len(card.rows)))
        marks = (it for it in card.review.choices if it.kind in _MARKS and it.step is None)
        yield from (self._line(1, "choice", it.text, "SKIPPED") for it in marks)
        numbers = Counter[str]()
        for planned, step in zip(card.bound.steps, card.shown.steps, strict=True):
            numbers[step.phase] += 1
            label = words(f"card.{step.phase}", n=numbers[step.phase])
            self._places[step.id] = label
            heading, *lines = self._step(label, planned.step, step)
            marks = (it for it in card.review.choices if it.kind in _MARKS and it.step == step.id)
            yield from (heading, *(self._line(1, "choice", it.text, "SKIPPED") for it in marks))
            yield from lines
        for key, tone, items in (
            ("doubt", "INCONCLUSIVE", card.review.doubts),
            ("choice", "SKIPPED", [it for it in card.review.choices if it.kind not in _MARKS]),
        ):
            # A shared step's item is recorded for the step itself, and again for each use of it.
            alike: dict[tuple[str, str], list[ReviewItem]] = {}
            for item in items:
                alike.setdefault((item.kind, item.text), []).append(item)
            for same in alike.values():
                yield from self._item(key, tone, same)
        if self._for_model:
            return
        for it in card.review.answers:
            key = f"{'accepted' if it.accepted else 'rejected'}_by_{it.by}"
            text = " · ".join(filter(None, (it.reviewer, it.comment)))
            yield self._line(0, key, text, "PASS" if it.accepted else "FAIL")
        yield self._line(0, "binding", f"{card.digest}, {words(f'reviewed.{card.status}')}")

    def _item(self, key: str, tone: str, same: list[ReviewItem]) -> Iterator[Line]:
        yield self._line(0, key, same[0].text, tone)
        places = dict.fromkeys(self._places.get(it.check or it.step) for it in same)
        yield from (self._line(1, "about", place) for place in places if place)
        for reason in dict.fromkeys(it.reason for it in same):
            yield from self._own_words(1, reason)

    def _own_words(self, depth: int, text: object) -> Iterator[Line]:
        if text and not self._for_model:
            yield self._line(depth, "agent", text if isinstance(text, str) else self._value(text))

    def _quoting(
        self, depth: int, label: str, text: str, tone: str | None, *, is_quote: bool = False
    ) -> Iterator[Line]:
        """Words that are not the case's are the agent's, and are shown as such."""
        stretches = (" ".join(it.split()) for it in text.split("…"))
        is_quote = is_quote or not self._case or all(it in self._case for it in stretches)
        yield Line(depth, label, text if is_quote else self._words("card.unquoted"), tone)
        yield from self._own_words(depth + 1, None if is_quote else text)

    def _labelled(self, label: str, required: bool, outcome: str | None = None) -> str:
        label = label if required else self._words("card.optional", label=label)
        return self._words("card.outcome", label=label, outcome=outcome) if outcome else label

    def _step(self, label: str, bound: Step, step: StepDetail) -> Iterator[Line]:
        tone = None if step.started is None else step.status
        if step.session:
            label = self._words("card.session", label=label, name=step.session)
        yield from self._quoting(0, self._labelled(label, step.required), bound.text, tone)
        checks = {check.id: check for check in bound.checks}
        described = [it.description for it in bound.actions or () if it.description]
        done = [it for it in step.operations if not it.automatic]
        if step.restored_from:
            yield self._line(1, "restored", step.restored_from)
        elif bound.once:
            yield self._line(1, "once")
        if step.started is None or step.restored_from:
            if bound.actions is None:
                yield self._line(1, "unbound")
            for action in bound.actions or ():
                yield self._line(1, "not_run", wording.action(action, self._words.language))
        elif not done:
            yield self._line(1, "no_action")
        self._observed |= {it.name: it for it in step.observations}
        happened: list[OperationDetail | CheckDetail] = [*done, *step.checks]
        for it in sorted(happened, key=lambda it: (it.seq is None, it.seq or 0)):
            if isinstance(it, CheckDetail):
                yield from self._check(checks.get(it.id) or Check(it.text), it, step)
            else:
                yield from self._action(it, is_described=bool(described))
        for action in bound.actions or () if step.started is not None else ():
            if any(map(is_parameter, names_in(replace(action, description=None)))):
                sent = wording.other_inputs(action)
                text = wording.action(action, self._words.language)
                yield self._line(1, "bound_as", f"{text} {self._value(sent)}" if sent else text)
        yield from () if self._for_model else self._weak_locators(bound)
        for text in (*described, *(it.data for it in step.notes if it.kind == "agent_description")):
            yield from self._own_words(1, text)

    def _weak_locators(self, bound: Step) -> Iterator[Line]:
        """They may miss in a later run, which says nothing against the verdict of this one."""
        acted = (on for it in bound.actions or () for on in (it.on, it.to))
        read = (it.read.on for it in bound.checks if isinstance(it.read, Read))
        for on in dict.fromkeys((*acted, *read)):
            if isinstance(on, Locator) and (kind := weakness(on)):
                what = self._cut(wording.locator(on, self._words.language))
                yield self._line(1, "weak", self._words(f"card.weak_{kind}", what=what), "SKIPPED")

    def _action(self, operation: OperationDetail, *, is_described: bool) -> Iterator[Line]:
        """A description that the plan gives stands in the ledger in place of the product's."""
        words, action = self._words, descriptions.action_of(operation.inputs)
        number = self._actions[operation.seq] = len(self._actions) + 1
        failed = operation.outcome != "SUCCEEDED"
        outcome = words(f"status.{operation.outcome}") if failed else None
        label = self._labelled(words("card.action", n=number), True, outcome)
        text = operation.description
        if action is not None and (is_described or action.until or words.language != "en"):
            text = wording.action(action, words.language)
        yield Line(1, label, self._cut(text), "INCONCLUSIVE" if failed else None)
        if action is not None and (sent := wording.other_inputs(action)):
            yield self._line(2, "sent", self._value(sent))

    def _check(self, bound: Check, check: CheckDetail, step: StepDetail) -> Iterator[Line]:
        words, quote = self._words, bound.quote or bound.text
        label = self._labelled(words("card.check"), check.required, words(f"status.{check.status}"))
        told = list(self._quoting(1, label, quote, check.status, is_quote=bool(bound.quote)))
        self._places[check.id] = told[0].text
        yield from told
        if (seen := check.observation) is None:
            if bound.unchecked is not None:
                yield from self._own_words(2, bound.unchecked)
            elif planned := wording.check(bound, words.language):
                yield self._line(2, "not_run", planned)
            return
        yield self._line(2, "read", self._origin(seen, check.path))
        yield from self._on_page(seen, check) if seen.source else self._in_value(seen, check)
        expected = explanation.expectation(check, words).around(self._value(check.expected))
        yield self._line(2, "expected", expected)
        if bound.expected_from is not None:
            name, *path = paths.parse(bound.expected_from)
            other = self._observed.get(str(name))
            source = self._origin(other, paths.written(path)) if other else words("card.earlier")
            yield self._line(2, "source", source)
        elif names_in(bound.expected):
            yield self._line(2, "bound_as", self._value(bound.expected))
        yield self._line(2, "actual", self._value(check.actual))
        if seen.text is not None:
            yield self._line(2, "shown_as", self._value(seen.text))
        if reason := explanation.reason_of(check, words):
            yield self._line(2, "why", self._cut(reason))
        for remark in step.remarks:
            # A refusal may quote the agent.
            if remark.check == check.id and remark.kind != "refused":
                yield self._line(2, "caveat", self._cut(remark.text))
        if picture := check.screenshot:
            yield self._line(2, "screenshot", picture.path)._replace(picture=picture)

    def _origin(self, seen: ObservationDetail, path: str) -> str:
        words, read = self._words, descriptions.read_of(seen)
        if read is not None:
            whole = wording.read(read, words.language)
        elif seen.operation in self._actions:
            whole = words("card.result", n=self._actions[seen.operation])
        else:
            whole = words("card.earlier")
        return words("card.part", path=path, whole=whole) if path else whole

    def _on_page(self, seen: ObservationDetail, check: CheckDetail) -> Iterator[Line]:
        source, read = seen.source or {}, descriptions.read_of(seen) or Read("text")
        context = source.get("context") or {}
        if read.get in ("texts", "numbers") and type(found := seen.load()) is list:
            is_any = check.op in _OF_ANY or (check.op == "contains" and not check.path)
            key = "card.any_match" if is_any else "card.every_match"
            yield self._line(2, "scope", self._words(key, n=len(found)))
        elif place := context.get("place"):
            yield self._line(2, "scope", self._words("card.one_match", at=place[0], n=place[1]))
        for key in ("label", "around", "heading", "titles"):
            if context.get(key):
                yield self._line(2, key, self._value(context[key]))
        if source.get("url"):
            yield self._line(2, "at", self._cut(str(source["url"])))

    def _in_value(self, seen: ObservationDetail, check: CheckDetail) -> Iterator[Line]:
        """How many items the path passes by, and the fields beside the one that it reads."""
        whole, segments = seen.load(), list(paths.parse(check.path))
        for at, segment in enumerate(segments):
            holder = paths.extract(whole, segments[:at])
            if type(holder) is paths.Every:
                holder = holder[0]
            where = paths.written(segments[:at])
            if type(holder) is list and segment is paths.Special.EVERY:
                key = "card.any" if check.op in _OF_ANY else "card.every"
                yield self._line(2, "scope", self._words(key, n=len(holder), path=where))
            elif type(holder) in (list, dict) and type(segment) is Filter:
                matches = paths.extract(holder, (segment, "length"))
                picked = {"matches": matches if type(matches) is int else 0, "n": len(holder)}
                yield self._line(2, "scope", self._words("card.filtered", **picked, path=where))
            elif type(holder) is list and str(segment).removeprefix("-").isdecimal():
                index = int(str(segment))
                place = {"at": index + 1 + len(holder) * (index < 0), "n": len(holder)}
                yield self._line(2, "scope", self._words("card.one_of", **place, path=where))
            elif type(holder) is dict and 0 < at == len(segments) - 1:
                others = [(key, it) for key, it in holder.items() if key != segment]
                fields = [
                    f"{literal(key, _NEIGHBOUR_CHARACTERS)}: {literal(it, _NEIGHBOUR_CHARACTERS)}"
                    for key, it in others[:_NEIGHBOURS]
                ]
                if fields:
                    rest = ", …" if len(others) > _NEIGHBOURS else ""
                    yield self._line(2, "beside", ", ".join(fields) + rest)

    def _value(self, value: Value) -> str:
        if value is UNSET:
            return literal(value, language=self._words.language)
        return self._cut(literal(value))

    def _cut(self, text: str) -> str:
        if (more := len(text) - _VALUE_CHARACTERS) <= 0:
            return text
        return text[:_VALUE_CHARACTERS] + self._words("card.more", n=more)
