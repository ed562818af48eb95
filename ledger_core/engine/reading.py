"""Reading the page: at rest, all reads on one state, and onto the record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Final

import anyio
from attrs import evolve, frozen
from msgspec import to_builtins
from msgspec.structs import replace

from ledger_core.drivers import Reading, Transient, Unreadable, WatchedPage
from ledger_core.engine.step import OpenStep
from ledger_core.errors import BadInput
from ledger_core.model import wording
from ledger_core.model.dates import dates_in
from ledger_core.model.numbers import has_several_numbers, numbers_in, with_mark
from ledger_core.model.observation import Observation
from ledger_core.model.placeholders import escaped
from ledger_core.model.plan import Locator, Read, has_ref
from ledger_core.model.seen_text import as_seen
from ledger_core.model.statuses import Verdict
from ledger_core.model.translation import spoken, tr, tr_noop
from ledger_core.model.values import Value, exact, shortened

_FIRST_PAUSE: Final = 0.02
_LONGEST_PAUSE: Final = 0.25
# For a page that cannot be read in one instant.
_MOST_ROUNDS: Final = 5
_MOST_AROUND_A_DATE: Final = 1000
# The reads whose value is text as a person sees it.
SEEN_TEXT: Final = ("text", "texts", "date", "title", "dialog")
_NAME_THE_PART: Final = tr_noop(
    ' Or add `part` to the read, with # for the number and the words beside it: "# products".'
)
# What each read gives where nothing is shown.
_NOTHING: Final[dict[str, Value]] = {
    "visible": False, "count": 0, "text": "", "texts": [], "numbers": [],
}  # fmt: skip


@frozen
class Seen:
    value: Value
    url: str
    # The text or texts that a number was read from.
    text: str | list[str] | None = None
    language: str | None = None
    # It was shown for a while, and has gone since.
    meanwhile: bool = False
    # No later state of the page can change the verdict.
    final: bool = False
    hint: str | None = None
    context: Mapping[str, object] | None = None


@frozen
class Expectation:
    read: Read
    verdict: Callable[[Seen], Verdict]
    # Whether it holds of the whole if it holds of a part, as `contains` does.
    by_part: bool = False
    is_check: bool = True

    def is_met(self, answer: Seen | Unreadable) -> bool:
        return isinstance(answer, Seen) and self.verdict(answer) == "PASS"

    @property
    def is_negative(self) -> bool:
        """Whether it holds where nothing is shown, so that to miss something would be to pass."""
        nothing = _NOTHING.get(self.read.get)
        return self.is_check and nothing is not None and self.is_met(Seen(nothing, ""))


def as_template(locator: Locator | None) -> Locator | None:
    """A locator made of the page's own text, in which `${` must stay text."""
    return locator and replace(
        locator,
        **{k: escaped(v) for k, v in to_builtins(locator).items() if isinstance(v, str)},
        within=as_template(locator.within),
        frame=as_template(locator.frame),
    )


async def made_durable(step: OpenStep, read: Read) -> Read:
    if not has_ref(read.on):
        return read
    with step.on_page(tr("finding {read}", read=wording.read(read, spoken()))) as page:
        return await page.durable(read)


async def read_at_rest(
    step: OpenStep, awaited: Sequence[Expectation], beside: Sequence[Expectation] = ()
) -> list[Seen | Unreadable]:
    """The readings of the first state at rest in which all that is `awaited` is decided, or else of
    the last one within the action budget. Those `beside` it are read too, but not waited for."""
    await step.settle(always=True)
    deadline, pause = anyio.current_time() + step.budgets.action, _FIRST_PAUSE
    everything = [*awaited, *beside]
    while True:
        step.require_going()
        last = anyio.current_time() >= deadline
        readings = await _read_together(step, [it.read for it in everything])
        answers = [_answer(step, *pair) for pair in zip(everything, readings, strict=True)]
        if last or all(
            it.is_met(answer) or (isinstance(answer, Seen) and answer.final)
            for it, answer in zip(awaited, answers, strict=False)
        ):
            return answers
        await anyio.sleep(min(pause, max(0, deadline - anyio.current_time())))
        pause = min(2 * pause, _LONGEST_PAUSE)
        await step.settle(always=True)


async def read_until(step: OpenStep, read: Read, holds: Callable[[Value], bool]) -> Seen:
    """One reading that is no check. Raises `Unreadable` if it has no single answer in time."""

    def verdict(seen: Seen) -> Verdict:
        return "PASS" if holds(seen.value) else "FAIL"

    [answer] = await read_at_rest(step, [Expectation(read, verdict, is_check=False)])
    if isinstance(answer, Unreadable):
        raise answer
    return answer


async def read_once(step: OpenStep, read: Read) -> Seen:
    """What the page shows now, without waiting."""
    [reading] = await _read_together(step, [read])
    if isinstance(reading, Unreadable):
        raise reading
    return _seen(step, read, reading)


async def _read_together(step: OpenStep, reads: Sequence[Read]) -> Sequence[Reading | Unreadable]:
    with step.on_page(
        tr("reading {reads}", reads=", ".join(wording.read(it, spoken()) for it in reads))
    ) as page:
        if isinstance(page, WatchedPage):
            return await page.read_together(reads)
        before = None
        for _ in range(_MOST_ROUNDS):
            readings: list[Reading | Unreadable] = []
            for read in reads:
                try:
                    readings.append(await page.read(read))
                except Unreadable as refusal:
                    readings.append(refusal)
            values = [it.value if isinstance(it, Reading) else str(it) for it in readings]
            if len(reads) == 1 or values == before:
                return readings
            before = values
    unsteady = tr("The page keeps changing, so it has no one state to judge.")
    return [Unreadable(unsteady)] * len(reads)


def _answer(step: OpenStep, it: Expectation, reading: Reading | Unreadable) -> Seen | Unreadable:
    """What `it` is judged on: the page as it is, unless what it has shown meanwhile decides."""
    now: Seen | Unreadable
    try:
        now = _seen(step, it.read, reading) if isinstance(reading, Reading) else reading
    except Unreadable as refusal:
        now = refusal
    earlier, is_negative = list(_earlier(step, it.read, reading.meanwhile)), it.is_negative
    doubt = reading.unseen if isinstance(reading, Reading) else None
    for shown, seen in earlier if is_negative else ():
        if not shown.awaited and it.verdict(seen) == "FAIL":
            if not shown.doubt:
                return evolve(seen, final=True)
            doubt = shown.doubt
    if not it.is_met(now):
        is_gone = isinstance(reading, Unreadable) or not reading.value
        for shown, seen in reversed(earlier):
            if shown.message and shown.latest and shown.part and it.by_part and it.is_met(seen):
                return seen
            if shown.message and shown.latest and not shown.part and is_gone:
                return seen
    elif is_negative and doubt:
        now = Unreadable(tr("Its absence is not certain. {doubt}", doubt=doubt))
    if isinstance(now, Unreadable):
        return Unreadable(
            tr("Cannot read {read}. {now}", read=wording.read(it.read, spoken()), now=now)
        )
    return now


def _earlier(
    step: OpenStep, read: Read, meanwhile: Sequence[Transient]
) -> Iterator[tuple[Transient, Seen]]:
    for shown in meanwhile:
        with suppress(Unreadable):
            reading = Reading(shown.value, shown.url, language=shown.language)
            yield shown, evolve(_seen(step, read, reading), meanwhile=True)


def _seen(step: OpenStep, read: Read, reading: Reading) -> Seen:
    value = exact(reading.value)
    if read.on is not None and (read.get not in ("count", "visible", "texts", "numbers") or value):
        step.case.matched.add(read.on)
    language = with_mark(reading.language, step.target.decimal_mark)
    if read.get not in ("number", "numbers"):
        value = folded(value) if read.get in SEEN_TEXT else value
        value = _one_date(value, language) if read.get == "date" and value else value
        return Seen(
            value, reading.url, language=language, hint=reading.hint, context=reading.context
        )
    try:
        return Seen(
            numbers_in(value, language, part=read.part),
            reading.url,
            value,
            language,
            hint=reading.hint,
            context=reading.context,
        )
    except BadInput as refusal:
        texts = value if isinstance(value, list) else [value]
        is_choice = read.part is None and any(has_several_numbers(str(it)) for it in texts)
        raise Unreadable(f"{refusal}{tr(_NAME_THE_PART) * is_choice}") from None


def _one_date(text: str, language: str | None) -> str:
    dates = dates_in(text, language) if len(text) <= _MOST_AROUND_A_DATE else []
    if len(dates) != 1:
        raise Unreadable(
            tr(
                "{text} does not hold exactly one date. Read an element that does, or an "
                "attribute such as datetime or title.",
                text=f'"{shortened(text, 200)}"',
            )
        )
    return dates[0]


def folded(value: Value, *, trim: bool = True) -> Value:
    """A text, or each text of a list, as a person sees it."""
    if isinstance(value, list):
        return type(value)(folded(item, trim=trim) for item in value)
    return as_seen(value, trim=trim) if type(value) is str else value


def record(step: OpenStep, name: str, read: Read, seen: Seen, operation: int | None) -> Observation:
    source = (
        to_builtins(read) | {"url": seen.url} | ({"shown": "meanwhile"} if seen.meanwhile else {})
    )
    if seen.context:
        source["context"] = dict(seen.context)
    observation = step.observe(
        name, seen.value, operation=operation, source=exact(source), text=seen.text,
        language=None if seen.text is None else seen.language,
    )  # fmt: skip
    step.case.languages[observation.seq] = seen.language
    return observation
