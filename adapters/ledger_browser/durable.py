"""Turning a snapshot's refs into locators that still work in a later run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

import msgspec
from attrs import frozen
from msgspec.structs import replace
from playwright.async_api import ElementHandle

from ledger_browser.candidates import Candidates, Facts, Grade, path
from ledger_browser.locating import Finder, Invalid, script
from ledger_browser.snapshot import Snapshot
from ledger_core.drivers import Unreadable
from ledger_core.model.plan import Locator

_DEPTH: Final = """(outer, inner) => {
  let depth = 0;
  for (; inner && inner !== outer; depth++) inner = inner.parentElement ?? inner.getRootNode().host;
  return inner ? depth : -1;
}"""


@frozen
class Durables:
    finder: Finder
    snapshot: Snapshot
    candidates: Candidates

    async def of(self, on: Locator, is_anchor: bool = False) -> Locator:
        """An anchor is never located by its whole text, which changes with what is in it."""
        if on.ref is not None:
            return await self._of_ref(on.ref, is_anchor)
        within, frame = [it and await self.of(it, is_anchor=True) for it in (on.within, on.frame)]
        return replace(on, within=within, frame=frame)

    async def _of_ref(self, ref: str, is_anchor: bool) -> Locator:
        found = await self.finder.find(Locator(ref=ref))
        handles = await found.query.element_handles()
        if not handles:
            raise Invalid(f"The element with ref {ref} is gone. Look at the page again.")
        frame = await self._frame_around(ref)
        chain = await self._ancestry(ref, handles[0], is_anchor)
        # An anchor is often shared by many candidates, and is tried once.
        single: dict[Locator, bool] = {}
        for _, own, anchor in sorted(self._pairs(chain), key=lambda pair: pair[0]):
            if anchor and anchor not in single:
                single[anchor] = await self._hits(replace(anchor, frame=frame), None)
            candidate = replace(own, within=anchor, frame=frame)
            if (not anchor or single[anchor]) and await self._hits(candidate, handles[0]):
                return candidate
        raise Invalid(f"No locator singles out ref {ref}. Look again, or give a locator for it.")

    def _pairs(
        self, chain: Sequence[Facts]
    ) -> Iterator[tuple[tuple[int, ...], Locator, Locator | None]]:
        """Each locator of the element with each anchor around it, after the key to try them by."""
        owns = list(self.candidates.of(chain[0]))
        for grade, own in owns:
            yield (grade, 0, 0), own, None
        for depth, around in enumerate(chain[1:-1], 1):
            for anchor_grade, anchor in self.candidates.of(around):
                for grade, own in [*owns, (Grade.POSITION, path(chain[:depth], ":scope"))]:
                    worst = max(grade, anchor_grade)
                    yield (worst, anchor_grade >= Grade.UNNAMED, depth, anchor_grade), own, anchor
        yield (Grade.POSITION + 1,), path(chain, "html"), None

    async def _hits(self, candidate: Locator, element: ElementHandle | None) -> bool:
        with suppress(Unreadable):
            match = (await self.finder.find(candidate, same=element)).one()
            return element is None or match.same
        return False

    async def _frame_around(self, ref: str) -> Locator | None:
        for outer in self._around(ref):
            if self.snapshot.nodes[outer].role == "iframe":
                return await self._of_ref(outer, is_anchor=True)
        return None

    async def _ancestry(self, ref: str, element: ElementHandle, is_anchor: bool) -> list[Facts]:
        asked = {"testIdAttribute": self.candidates.test_id_attribute, "isAnchor": is_anchor}
        told = await element.evaluate(script("ancestry"), asked)
        chain = msgspec.convert(told, list[Facts])
        if not chain:
            raise Invalid(f"Ref {ref} is the whole document. Point at an element in it.")
        for known in (ref, *self._around(ref)):
            node = self.snapshot.nodes[known]
            if known != ref and node.role == "iframe":
                break
            query = self.finder.page.get_by_ref(known)
            for outer in await query.element_handles() if node.role != "generic" else ():
                if 0 <= (depth := await outer.evaluate(_DEPTH, element)) < len(chain):
                    chain[depth].role, chain[depth].name = node.role, node.name
        return chain

    def _around(self, ref: str) -> Iterator[str]:
        outer = self.snapshot.nodes[ref].parent
        while outer:
            yield outer
            outer = self.snapshot.nodes[outer].parent
