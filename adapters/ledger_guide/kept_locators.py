"""The locator that is kept for a check: free of refs, and tied to what the check's words name."""

import re
from contextlib import suppress
from itertools import product
from typing import Final

from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import OpenStep, as_template, read_once
from ledger_core.errors import Refused
from ledger_core.model import wording
from ledger_core.model.plan import Check, Locator, Read, has_ref
from ledger_core.model.translation import spoken, tr
from ledger_core.model.values import shown
from ledger_guide import guards
from ledger_guide.expectations import all_names, chain, own_names
from ledger_guide.guards import is_placed
from ledger_guide.literals import holds
from ledger_guide.trace import Trace
from ledger_guide.words import Words

CELLS: Final = ("cell", "gridcell", "rowheader")
ITEMS: Final = ("row", "listitem", "article")


class KeptLocators:
    """For the checks of one step."""

    def __init__(self, step: OpenStep, trace: Trace, words: Words) -> None:
        self._step, self._trace, self._words = step, trace, words
        # What each read by a ref stood for before its call's actions.
        self._before: dict[Read, Locator | None] = {}

    async def remember(self, check: Check) -> None:
        """Before actions that may replace the element, as a reload or a filter does."""
        if isinstance(read := check.read, Read) and has_ref(read.on):
            with suppress(Refused):
                self._before[read] = await durable(self._step, self._step.values.filled(read))

    async def of(self, check: Check, read: Read) -> Read:
        """Raises `Refused`."""
        read = await self._in_named_row(check, await self._durable(check, read))
        return await self._under_named_heading(check, read)

    async def _durable(self, check: Check, read: Read) -> Read:
        on, is_positional = read.on, check.position and read.get != "box"
        if had_ref := has_ref(on):
            on = await self._stood_for(read)
            # An item may be known by nothing but the words that the check expects.
            is_circular = on and guards.finds_by_expected(self._trace.ready(check), read, on)
            on = as_template(await self._by_position(on) if is_positional or is_circular else on)
        has_place = any(map(is_placed, chain(on)))
        names = (all_names if had_ref else own_names)(on)
        # A column's header picks no item.
        is_column = on and on.role in CELLS and names == [on.label]
        if is_positional and names and not (has_place or is_column):
            raise self._words.refusal("by_position")
        return replace(read, on=on)

    async def _stood_for(self, read: Read) -> Locator | None:
        """A ref passes on to what reads alike, which may be an old value quoted in a history."""
        step, before = self._step, self._before.get(read)
        try:
            now = await durable(step, ready := step.values.filled(read))
        except Refused:
            if before is None:
                raise
            return before
        if before is None or before == now:
            return now
        with suppress(Unreadable):
            first, second = [await read_once(step, replace(ready, on=it)) for it in (before, now)]
            if first.value != second.value:
                del self._before[read]
                raise self._words.refusal("ref_moved")
        return now

    async def _in_named_row(self, check: Check, read: Read) -> Read:
        """Tie the element to its row, if the check's words name that and the locator does not."""
        on, named = read.on, self._trace.named_by(check)
        if on is None or read.get in guards.NOTHING or check.position:
            return read
        has_own_ref = isinstance(check.read, Read) and check.read.on and check.read.on.ref
        for text, role in product(named, ITEMS):
            row, anchor = Locator(role=role, text=text), on.within
            if has_own_ref and not any(holds(it, self._trace.filled(text)) for it in all_names(on)):
                if found := await self._ref_in(row, check):
                    return replace(read, on=found)
            elif anchor is None and not on.nth and not any(holds(it, text) for it in own_names(on)):
                if await counts(self._step, on, tied := replace(on, within=row), row) == [1, 1, 1]:
                    return replace(read, on=tied)
            elif anchor and holds(anchor.text or "", text) and anchor.role != role:
                await self._require_one_row(anchor, row)
        return read

    async def _ref_in(self, row: Locator, check: Check) -> Locator | None:
        """A locator in `row` for the ref that the check reads, if that lies there."""
        given = check.read
        assert isinstance(given, Read) and given.on
        with suppress(Refused):
            found = (
                await self._durable(check, replace(given, on=replace(given.on, within=row)))
            ).on
            if found and found.within == self._step.values.filled(row):
                return replace(found, within=row)
        return None

    async def _require_one_row(self, anchor: Locator, row: Locator) -> None:
        """A whole table holds the words too, and so does not tie them to the value."""
        found = await counts(
            self._step, Locator(role=row.role, within=anchor), replace(row, within=anchor)
        )
        if found and found[0] > 1 and found[1] == 1:
            raise self._words.refusal("name_the_row", role=row.role, text=shown(row.text))

    async def _under_named_heading(self, check: Check, read: Read) -> Read:
        """Tie it to a heading that the check's words name, so that later runs hold it there."""
        on = read.on
        if on is None or on.nth is not None or re.search("[,(]", on.css or ""):
            return read
        for text in self._trace.named_by(check):
            if not (re.search(r'["\\$]', text) or any(holds(it, text) for it in all_names(on))):
                tied = replace(on, css=f'{on.css or ""}:under("{text}")')
                if len(found := set(await counts(self._step, on, tied))) == 1 and any(found):
                    return replace(read, on=tied)
        return read

    async def _by_position(self, on: Locator | None) -> Locator | None:
        """`on`, with the item that it picks by its words picked by its place instead."""
        if on is None or not (own_names(on) and (on.role or on.css)):
            return on and replace(on, within=await self._by_position(on.within))
        alike = Locator(role=on.role, css=on.css, within=on.within, frame=on.frame)
        own = await guards.read_now(self._step, "text", on)
        texts = await guards.read_now(self._step, "texts", alike)
        return replace(alike, nth=texts.index(own)) if texts.count(own) == 1 else on


async def counts(step: OpenStep, *locators: Locator) -> list[int]:
    """Empty if one cannot be counted."""
    with suppress(Refused):
        return [await guards.read_now(step, "count", it) for it in step.values.filled(locators)]
    return []


async def durable(step: OpenStep, read: Read) -> Locator | None:
    try:
        with step.on_page(tr("finding {read}", read=wording.read(read, spoken()))) as page:
            return (await page.durable(read)).on
    except Unreadable as refusal:
        raise Refused(str(refusal)) from None
