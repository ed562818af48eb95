"""Letting an agent point a check at a value: every rule first, then the engine's own reading."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Final

from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import OpenStep, read_once
from ledger_core.errors import Refused
from ledger_core.model import paths, wording
from ledger_core.model.observation import Observation
from ledger_core.model.plan import OF_A_LIST, Check, Locator, Read
from ledger_core.model.trees import with_texts
from ledger_core.model.values import Value, shown
from ledger_guide import guards
from ledger_guide.actions import PASSIVE
from ledger_guide.commitment import choices_of
from ledger_guide.expectations import chain, expectation_of, fitted, passes_on
from ledger_guide.guards import is_placed
from ledger_guide.kept_locators import CELLS, ITEMS, KeptLocators, counts
from ledger_guide.literals import folded, holds
from ledger_guide.second_look import Pointed, SecondLook
from ledger_guide.source_rules import about_echo, about_source
from ledger_guide.trace import Trace
from ledger_guide.words import Finding, Words

_PARTS: Final = ("part", "attribute", "property")
_EACH_VALUE: Final = paths.parse("[?@]")[0]
_INDEX: Final = re.compile("-?[0-9]+")
_FILTER: Final = re.compile(r":(?:has|not|is|where|text)|[+~](?!=)")


class Binder:
    """Binds the checks of one step."""

    def __init__(self, step: OpenStep, trace: Trace, words: Words) -> None:
        self._step, self._trace, self._words = step, trace, words
        self.second_look = SecondLook(step, words)
        self.locators = KeptLocators(step, trace, words)

    async def pointed(self, planned: Check, check: Check, not_before: int) -> Pointed:
        """Raises `Refused`. The check may rest on no observation older than `not_before`."""
        step, words = self._step, self._words
        if check.unchecked is not None:
            return Pointed(check, check, check)
        found, own = None, check.read.on if isinstance(check.read, Read) else None
        if isinstance(check.read, Read):
            read = await self.locators.of(check, check.read)
            check = replace(check, read=read)
            self._trace.labels[check.id] = await self._label(check, read)
        else:
            check = replace(check, read=(path := self._into_objects(check.read or "")))
            observation = step.values.at(path)
            found = self._found(check, observation, not_before)
        given = self._trace.ready(check)
        fit = fitted(check, given, found, words)
        fit = await self._anchored(fit)
        ready = self._trace.ready(fit)
        guards.require_substance(ready, words)
        if own and own.ref:
            await self._show_its_like(fit, ready)
        findings = [*about_echo(self._trace, ready), *about_source(self._trace, ready)]
        findings += [*self._choices(planned, check), *self._about_position(ready, own)]
        if await self._is_hidden_field(ready.read):
            findings.append(words.choice("hidden_field", check.id, quote=shown(check.text, 200)))
        sought = ready
        if ready.expected_from is not None:
            self._require_earlier(ready, other := step.values.observation(ready.expected_from))
            if not (ready.offset or ready.plus):
                # Nothing is as before if nothing was found either time.
                sought = replace(ready, expected=step.values.real(other), expected_from=None)
        if guards.proves_absence(sought):
            findings += await guards.about_absence(self._trace, sought)
        if (
            isinstance(first := self.second_look.queried.get(check.id, fit).read, Read)
            and first != fit.read
        ):
            findings.append(
                words.choice("repointed", check.id, first=wording.read(first, words.language))
            )
        return Pointed(fit, given, ready, findings)

    async def _anchored(self, check: Check) -> Check:
        """A list that has items shows for itself that the right place was searched."""
        read = check.read
        if isinstance(read, Read) and read.get in OF_A_LIST and (on := read.on):
            if on.within is None:
                on = replace(on, within=Locator(css="body", frame=on.frame), frame=None)
            # Counting also makes it a locator that has matched.
            if guards.proves_absence(self._trace.ready(check)) and any(
                await counts(self._step, on)
            ):
                return replace(check, read=replace(read, on=on))
        return check

    async def _show_its_like(self, check: Check, ready: Check) -> None:
        """Where no role marks a list's items, what is like a ref is our guess, and no verdict."""
        read = ready.read
        if not isinstance(read, Read) or read.get not in OF_A_LIST or not read.on:
            return
        is_guess = read.on.role not in (*ITEMS, *CELLS) and not ready.expected_from
        # Items that are only in another order are the right ones.
        unordered = replace(ready, any_order=ready.op == "eq" and type(ready.expected) is list)
        if is_guess and not await self.would_pass(unordered):
            texts = await guards.read_now(self._step, "texts", read.on)
            told = shown(with_texts(texts, self._step.redactor.text), 300)
            self.second_look.query(check, "its_like", texts=told)

    async def _is_hidden_field(self, read: Read | str | None) -> bool:
        on = read.on if isinstance(read, Read) and read.get == "value" else None
        return on is not None and not await guards.read_now(self._step, "visible", on)

    def _choices(self, planned: Check, check: Check) -> Iterator[Finding]:
        words, quote = self._words, shown(check.text, 200)
        if planned.op is None:
            chosen = expectation_of(check, words)
            # A flag or a number says little without what it is of.
            if type(check.expected) is not str and isinstance(check.read, Read):
                chosen = f"{wording.read(check.read, words.language)}: {chosen}"
            yield words.choice("open", check.id, quote=quote, expectation=chosen)
        elif check.op != planned.op:
            yield words.choice("loosened", check.id, quote=quote, was=planned.op, now=check.op)
        yield from choices_of(planned, words)

    def _about_position(self, check: Check, own: Locator | None) -> Iterator[Finding]:
        """Picking items by their places may pass over those that fail, unless the plan said so.

        `own` is the locator as the agent gave it, with its refs.
        """
        if check.position:
            if guards.filters_by_expected(check):
                yield self._words.choice("order_only", check.id)
            return
        read, values, quote = check.read, self._step.values, shown(check.text, 200)
        if isinstance(read, str):
            known = self._trace.known_words()
            if not all(holds(known, it) for it, _ in guards.filter_terms(read)):
                yield self._words.choice("filtered", check.id, quote=quote)
            segments = paths.parse(read)
            every = [
                paths.Special.EVERY if _INDEX.fullmatch(str(it)) else it for it in segments[1:]
            ]
            items = paths.extract(values.seen[str(segments[0])].real, every)
            if (
                every != list(segments[1:])
                and type(items) is paths.Every
                and not check.expected_from
            ):
                failing = sum(not passes_on(check, it) for it in items)
                if 0 < failing < len(items):
                    yield self._words.choice(
                        "one_item", check.id, count=len(items), failing=failing
                    )
                return
            source = (it.on for it in self._step.done if it.as_ == segments[0])
            read = Read("text", next(source, None))
        if read and any(map(is_placed, chain(read.on))):
            kind = "by_place" if not own or any(map(is_placed, chain(own))) else "unnamed"
            # A place in a row that is found by its words is a column, and no choice of an item.
            row = read.on and read.on.within
            is_column = (
                row and row.role == "row" and row.text and not any(map(is_placed, chain(row)))
            )
            if kind == "by_place" or not is_column:
                yield self._words.choice(kind, check.id, quote=quote)
        elif read and read.get in OF_A_LIST:
            filters = [it for it in chain(own) if _FILTER.search(it.css or "")]
            yield from (self._words.choice("filtered", check.id, quote=quote) for _ in filters[:1])

    def _into_objects(self, path: str) -> str:
        """In JSONPath, `*` also enters an object. Refused, an agent would copy today's key."""
        if "${" in path or "*" not in path:
            return path
        observed = self._step.values.at(path).real
        name, *segments = paths.parse(path)
        while True:
            reached, found = paths.nearest(observed, segments)
            held = found[0] if type(found) is paths.Every else found
            if segments[reached : reached + 1] != [paths.Special.EVERY] or type(held) is not dict:
                return path
            segments[reached] = _EACH_VALUE
            path = paths.written([name, *segments])

    def _found(self, check: Check, observation: Observation, not_before: int) -> Value:
        found = self._step.values.real(observation)
        if observation.seq < not_before:
            raise self._words.refusal("observe_afresh")
        if paths.is_absent(found) and check.op != "exists":
            self.second_look.query(
                check, "no_such_path", cause=self._step.values.missing(observation)
            )
        elif type(found) is paths.Every and check.op in ("contains", "matches"):
            ready = self._trace.ready(check)
            if len({passes_on(ready, item) for item in found}) > 1:
                self.second_look.query(check, "every_or_some")
        return found

    def _require_earlier(self, check: Check, other: Observation) -> None:
        step = self._step
        if paths.is_absent(step.values.real(other)):
            raise step.values.missing(other)
        for it in takewhile(lambda it: it.do in PASSIVE, reversed(step.done)):
            if it.as_ != other.name or not isinstance(read := check.read, Read):
                continue
            first = step.values.filled(it)
            # One element may hold two values, as "2 open, 2 closed" does.
            pairs = ((getattr(first, it), getattr(read, it)) for it in _PARTS)
            is_other_value = any(a and b and folded(a) != folded(b) for a, b in pairs)
            is_changed = check.offset is not None or check.plus or check.minus
            if first.on == read.on and not is_other_value and not is_changed:
                raise self._words.refusal("nothing_since", name=other.name)

    async def _label(self, check: Check, read: Read) -> str:
        """A literal may name the value's label, heading or page, as in: "Due" shows tomorrow."""
        if not self._trace.named_by(check):
            return ""
        return f"{self._trace.page.title}\n{await text_beside(self._step, read)}"

    async def would_pass(self, ready: Check) -> bool:
        read = ready.read
        with suppress(Refused, Unreadable):
            return not isinstance(read, Read) or passes_on(
                ready, (await read_once(self._step, read)).value
            )
        return False


async def text_beside(step: OpenStep, read: Read) -> str:
    with suppress(Refused, Unreadable):
        context = (await read_once(step, step.values.filled(read))).context or {}
        return "\n".join(it for it in context.values() if type(it) is str)
    return ""
