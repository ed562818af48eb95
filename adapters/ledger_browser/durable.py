"""Turning a snapshot's refs into locators that still work in a later run."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Final

import msgspec
from attrs import frozen
from msgspec.structs import replace

from ledger_browser import page_script
from ledger_browser.candidates import Candidates, Facts, Grade
from ledger_browser.context import Context
from ledger_browser.errors import Invalid
from ledger_browser.locating import Finder
from ledger_core.drivers import Unreadable
from ledger_core.model.locators import weakness
from ledger_core.model.plan import Locator
from ledger_core.model.translation import tr

_AT_ONCE: Final = 30
# Of each element around the target, the anchors that are tried.
_MOST_ANCHORS: Final = 2
_MOST_STEPS: Final = 3

# A locator after the key to try it by.
_Ranked = tuple[tuple[int, ...], Locator]


class _Selection(msgspec.Struct):
    css: str
    ids: list[str]


class _List(msgspec.Struct):
    """From page/identity.js."""

    holder: str
    # Of the items.
    role: str
    choices: list[_Selection]
    count: int = 0
    # The role of the part, and the header above it, if it is a cell.
    cell: tuple[str, str] | None = None


async def durable_locator(
    context: Context, on: Locator, tested: Sequence[str] | None = None
) -> Locator:
    """`on` with no ref in it, and made of none of the `tested` values."""
    candidates = Candidates(context.options.test_id_attribute, tested)
    return await _RefResolver(context.finder(), candidates).of(on)


async def durable_list(
    context: Context, ref: str, tested: Sequence[str], *, of_each: bool
) -> Locator:
    """For the items of the list `ref`, or for `ref` and all its like, perhaps one `of_each`."""
    candidates = Candidates(context.options.test_id_attribute, tested)
    return await _RefResolver(context.finder(), candidates).of_list(ref, of_each)


@frozen
class _RefResolver:
    finder: Finder
    candidates: Candidates

    async def of(self, on: Locator, is_anchor: bool = False) -> Locator:
        """An anchor is never located by its whole text, which changes with what is in it."""
        within = on.within and await self.of(on.within, is_anchor=True)
        if on.ref is not None and is_anchor and (on.text or on.css):
            raise Invalid(tr("A ref is one element, which `text` and `css` cannot narrow."))
        if on.ref is not None:
            tied = within and await self._inside(on.ref, within, is_anchor)
            return tied or await self._of_ref(on.ref, is_anchor)
        frame = on.frame and await self.of(on.frame, is_anchor=True)
        return replace(on, within=within, frame=frame)

    async def of_list(self, name: str, of_each: bool) -> Locator:
        unlike = Invalid(
            tr("No locator finds just the like of ref {name}. Give a locator for them.", name=name)
        )
        listed = msgspec.convert(await self._ask(name, "listOf"), _List)
        if not (choices := [it for it in listed.choices if self.candidates.admits(it.css)]):
            raise unlike
        # A part that only some items have would filter the list.
        chosen = min(choices, key=lambda it: (-len(it.ids), bool(weakness(Locator(css=it.css)))))
        if of_each and len(chosen.ids) < listed.count:
            raise Invalid(
                tr(
                    "Only {count} of {total} items have a part like ref {name}, so the others "
                    "would go unread. Read the items themselves, or give a locator.",
                    count=len(chosen.ids),
                    total=listed.count,
                    name=name,
                )
            )
        chain = await self._chain(name, id=listed.holder)
        cells = self.candidates.in_column(*listed.cell) if listed.cell else []
        ranked: list[_Ranked] = []
        for depth, grade, anchor in await self._anchors(name, chain, 0):
            steps = [it.tag for it in reversed(chain[:depth])]
            places = [it.place for it in reversed(chain[:depth])]
            owns = [
                (Grade.STABLE, Locator(role=listed.role)) if listed.role and depth < 2 else None,
                *((Grade.STABLE, it) for it in cells),
                (Grade.STEM, Locator(css=" > ".join([":scope", *steps, chosen.css]))),
                (Grade.POSITION, Locator(css=" > ".join([":scope", *places, chosen.css]))),
            ]
            # Of anchors with a name, the nearest is best. A long way down from one is no better
            # than an anchor without.
            least = Grade.NUMBERED if depth < _MOST_STEPS else Grade.UNNAMED
            ranked += [
                ((max(grade, own_grade, least), depth), replace(own, within=anchor))
                for own_grade, own in filter(None, owns)
            ]
        if found := await self._finding(name, ranked, chosen.ids, "count"):
            return replace(found[0], frame=await self._frame(name))
        raise unlike

    async def _of_ref(self, name: str, is_anchor: bool) -> Locator:
        chain, frame = await self._chain(name, isAnchor=is_anchor), await self._frame(name)
        owns = list(self.candidates.of(chain[0], is_anchor=is_anchor))
        alone: list[_Ranked] = [((grade, 0, 0), own) for grade, own in owns]
        # Most elements have a name of their own, and looking for anchors takes longer.
        best = [it for it in alone if it[0][0] == Grade.STABLE]
        if found := await self._first(name, best, frame):
            return found
        anchored: list[_Ranked] = []
        for depth, anchor_grade, anchor in await self._anchors(name, chain, 1):
            for grade, own in [*owns, (Grade.POSITION, _path(chain[:depth]))]:
                # A plain tag is sound in an anchor that says what it is.
                is_sound = not weakness(candidate := replace(own, within=anchor))
                worst = max(min(grade, Grade.UNNAMED) if is_sound else grade, anchor_grade)
                anchored.append(((worst, anchor_grade >= Grade.UNNAMED, depth), candidate))
        if found := await self._first(name, [*alone, *anchored], frame):
            return found
        raise Invalid(
            tr(
                "No locator singles out ref {name}. Look again, or give a locator for it.",
                name=name,
            )
        )

    async def _inside(self, name: str, anchor: Locator, is_anchor: bool) -> Locator | None:
        """None unless `anchor` is one element around the ref."""
        chain = await self._chain(name, isAnchor=is_anchor)
        [found] = await self._ask(name, "findAll", paths=[self.finder.path(anchor)], get=None)
        for depth in (n for n, it in enumerate(chain) if n and found == [it.id]):
            owns = list(self.candidates.of(chain[0], is_anchor=is_anchor))
            owns.append((Grade.POSITION, _path(chain[:depth])))
            ranked = [((grade,), replace(own, within=anchor)) for grade, own in owns]
            return await self._first(name, ranked, await self._frame(name))
        return None

    async def _anchors(
        self, name: str, chain: Sequence[Facts], start: int
    ) -> list[tuple[int, Grade, Locator]]:
        """The best locators that single out each of `chain`, if need be within one further out."""
        anchors: list[tuple[int, Grade, Locator]] = []
        for depth in reversed(range(start, len(chain))):
            owns = list(self.candidates.of(chain[depth], is_anchor=True))
            outer = [it for it in anchors if it[1] < Grade.UNNAMED and it[2].within is None][-1:]
            ranked: list[_Ranked] = [((grade, 0), own) for grade, own in owns]
            ranked += [
                ((max(grade, outer_grade), 1), replace(own, within=around))
                for _, outer_grade, around in outer
                for grade, own in owns
            ]
            grades = {locator: Grade(key[0]) for key, locator in reversed(ranked)}
            found = await self._finding(name, ranked, [chain[depth].id])
            anchors += [(depth, grades[it], it) for it in reversed(found[:_MOST_ANCHORS])]
        return anchors[::-1]

    async def _first(
        self, name: str, ranked: Iterable[_Ranked], frame: Locator | None
    ) -> Locator | None:
        key = self.finder.refs[name].key
        for candidate in await self._finding(name, ranked, [key]):
            # As a later run will look for it: from the top, through its frames.
            found = replace(candidate, frame=frame)
            with suppress(Unreadable):
                if (await self.finder.find(found)).one().key == key:
                    return found
        return None

    async def _finding(
        self, name: str, ranked: Iterable[_Ranked], ids: list[str], get: str | None = None
    ) -> list[Locator]:
        """The best few of those that find just the elements `ids`."""
        locators = list(dict.fromkeys(it for _, it in sorted(ranked, key=lambda pair: pair[0])))
        for at in range(0, len(locators), _AT_ONCE):
            some = locators[at : at + _AT_ONCE]
            paths = [self.finder.path(it) for it in some]
            found = await self._ask(name, "findAll", paths=paths, get=get)
            if fitting := [it for it, matches in zip(some, found, strict=True) if matches == ids]:
                return fitting
        return []

    async def _chain(self, name: str, **given: object) -> list[Facts]:
        return msgspec.convert(await self._ask(name, "ancestry", **given), list[Facts])

    async def _frame(self, name: str) -> Locator | None:
        inside = self.finder.refs[name].inside
        return await self._of_ref(inside, is_anchor=True) if inside else None

    async def _ask(self, name: str, question: str, **given: object) -> Any:
        ref = self.finder.ref(name)
        if told := await page_script.call(ref.frame, question, **{"id": ref.key, **given}):
            return told
        raise ref.gone(name)


def _path(chain: Sequence[Facts]) -> Locator:
    """The first of `chain` by its position, under the element around the last."""
    return Locator(css=" > ".join([":scope", *(it.place for it in reversed(chain))]))
