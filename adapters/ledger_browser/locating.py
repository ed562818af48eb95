"""From a locator of the plan to elements of the page.

A whole match wins over a partial one, and what is shown wins over what is hidden.
"""

import re
from collections.abc import Container, Iterator
from functools import cache, reduce
from importlib.resources import files
from typing import Any, Final, cast, get_args, get_type_hints

import msgspec
from attrs import evolve, frozen
from playwright.async_api import ElementHandle, FrameLocator, Page
from playwright.async_api import Locator as Query

from ledger_browser.wording import target
from ledger_core.drivers import Unreadable
from ledger_core.model.origins import Origins, origin_of
from ledger_core.model.plan import Locator, has_ref
from ledger_core.model.values import shortened

# Set on a password field that is typed into, so that a "show password" button cannot unmask it.
TYPED_PASSWORD: Final = "data-ledger-password"
PASSWORD_FIELDS: Final = (
    f'input[type="password" i], input[autocomplete*="password" i], [{TYPED_PASSWORD}]'
)
_LETTER: Final = "A-Za-z\\u00c0-\\u024f\\u0370-\\u052f"
_NOTHING: Final = "css=:not(*)"


class Missing(Unreadable):
    """Nothing matches."""


class Ambiguous(Unreadable):
    """Several elements match where one is needed."""


class Invalid(Unreadable):
    """The locator is wrong in itself, so waiting will not help."""


class Match(msgspec.Struct):
    # Its place among all that the query matches, and the `nth` that would choose it.
    index: int
    nth: int
    tag: str
    id: str
    label: str
    shown: bool
    enabled: bool
    # Whether it is, or lies in, something that is made to be clicked.
    control: bool
    readonly: bool
    password: bool
    # What an iframe is to load.
    source: str
    same: bool

    def __str__(self) -> str:
        name = f"<{self.tag}#{self.id}>" if self.id else f"<{self.tag}>"
        label = f' "{shortened(self.label, 80)}"' if self.label else ""
        return f"nth {self.nth}: {name}{label}" + ("" if self.shown else " (hidden)")


class Look(msgspec.Struct):
    """What probe.js returns."""

    href: str
    around: list[str]
    title: str
    parsing: bool
    blank: bool
    listed: int
    shown: bool
    count: int
    # The first few.
    matches: list[Match]
    value: Any = None
    refusal: str | None = None


@frozen
class Found:
    on: Locator
    query: Query
    look: Look
    partial: bool
    anchors_whole: bool

    @property
    def whole(self) -> bool:
        """Whether it is shown, and it and its anchors were found by whole matches."""
        return self.look.shown and self.anchors_whole and not self.partial

    def one(self) -> Match:
        look, what = self.look, target(self.on)
        if look.count > 1:
            more = "; …" if look.count > len(look.matches) else ""
            raise Ambiguous(
                f"{look.count} elements match {what}: {'; '.join(map(str, look.matches))}{more}. "
                "Narrow it with `within`, or choose one with `nth`."
            )
        if look.count == 0:
            there = f" Without `nth`, {look.listed} do." if look.listed else ""
            raise Missing(f"Nothing matches {what} on {look.href}.{there}")
        if look.refusal:
            raise Unreadable(f"T{what[1:]} {look.refusal}.")
        return look.matches[0]

    def element(self) -> Query:
        index = self.one().index
        # Left strict where it can be, so that a twin that appears later is refused too.
        return self.query if index == 0 and self.look.listed == 1 else self.query.nth(index)


@frozen
class Finder:
    page: Page
    origins: Origins
    # Those of the newest snapshot.
    refs: Container[str]
    # An action's target is not found by half a word: "Follow" must not click "Following".
    acting: bool = False

    async def document(self) -> Look:
        """The page itself. One that holds no site is refused: everything is absent from it."""
        return await self._look(self.page.locator(_NOTHING), Locator(), {})

    async def find(self, on: Locator, **asked: str | ElementHandle | None) -> Found:
        """Look once. `asked` goes to probe.js: `get`, `attribute`, and the element `same`."""
        root, anchor = await self._root(on)
        source = anchor.one().source if anchor and not on.within else None
        tried = []
        for partial, query in enumerate(self._queries(on, root)):
            look = await self._look(query, on, asked, source)
            tried.append(Found(on, query, look, bool(partial), anchor is None or anchor.whole))
            if look.shown and partial:
                # A whole match that arrived between the two looks is among the partial ones.
                again = await self._look(tried[0].query, on, asked, source)
                return evolve(tried[0], look=again) if again.shown else tried[-1]
            if look.shown:
                return tried[-1]
        if tried[-1].look.parsing:
            raise Unreadable(f"{tried[-1].look.href} is still loading.")
        if on.within or on.frame:
            # The anchor may have gone since it was found, and that is no proof of absence.
            await self._root(on)
        return next((found for found in tried if found.look.listed), tried[-1])

    async def _root(self, on: Locator) -> tuple[Page | FrameLocator | Query, Found | None]:
        """Where to search, and the anchor that gave it."""
        if on.within:
            within = on.within
            if on.frame and not within.frame:
                within = msgspec.structs.replace(within, frame=on.frame)
            found = await self.find(within)
            return found.element(), found
        if on.frame:
            found = await self.find(on.frame)
            frame = found.one()
            if frame.tag not in ("iframe", "frame"):
                raise Invalid(f"`frame` must be an iframe, and {target(on.frame)} is {frame}.")
            if not frame.shown:
                raise Missing(f"The frame of {target(on.frame)} is hidden.")
            return found.element().content_frame, found
        return self.page, None

    async def _look(
        self, query: Query, on: Locator, asked: dict[str, Any], source: str | None = None
    ) -> Look:
        arguments = {"nth": on.nth, "passwords": PASSWORD_FIELDS, **asked}
        # `evaluate_all` searches in the page's own world, where refs are unknown.
        if has_ref(on) and (handles := await query.element_handles()):
            spread = f"(_, all) => ({script('probe')})(...all)"
            told = await handles[0].evaluate(spread, [handles, arguments])
        else:
            told = await query.evaluate_all(script("probe"), arguments)
        look = msgspec.convert(told, Look)
        if look.href.startswith("chrome-error:"):
            raise Unreadable("The page did not load, and the browser shows its error page.")
        # These documents are made by the page around them, or by the one that opened them.
        if not look.href.startswith(("about:", "data:")):
            self.origins.require(look.href.removeprefix("blob:"))
        for origin in filter(origin_of, look.around):
            self.origins.require(origin)
        if look.blank and not look.around:
            raise Unreadable("The tab is blank. Open a page with `goto` first.")
        if source is not None and (not look.around or (look.blank and origin_of(source))):
            raise Unreadable("The frame has not loaded yet.")
        return look

    def _queries(self, on: Locator, root: Page | FrameLocator | Query) -> Iterator[Query]:
        """The query for whole matches and then, if it differs, the one for partial matches."""
        if on.ref is not None:
            if on.ref not in self.refs:
                raise Invalid(f"The newest snapshot has no ref {on.ref!r}. Look at the page again.")
            yield self.page.get_by_ref(on.ref)
            return
        if on.role is not None and on.role not in _roles():
            raise Invalid(f"{on.role!r} is not an ARIA role, such as button, link or textbox.")
        if on.name is not None and on.role is None:
            raise Invalid("`name` needs a `role`. For other elements use `label` or `text`.")
        if on.text is not None and not on.text.strip():
            raise Invalid("The locator's `text` is blank, and every page has an element with none.")
        yield self._query(on, root, whole=True)
        if not on.exact and (on.name or on.label or on.placeholder or on.text):
            yield self._query(on, root, whole=False)

    def _query(self, on: Locator, root: Page | FrameLocator | Query, whole: bool) -> Query:
        def pattern(text: str) -> re.Pattern[str]:
            return _pattern(text, whole, self.acting)

        def worded(page_or_root: Page | FrameLocator | Query) -> Iterator[Query]:
            if on.role is not None:
                name = None if on.name is None else pattern(on.name)
                yield page_or_root.get_by_role(cast(Any, on.role), name=name)
            if on.label is not None:
                yield page_or_root.get_by_label(pattern(on.label))
            if on.placeholder is not None:
                yield page_or_root.get_by_placeholder(pattern(on.placeholder))
            if on.test_id is not None:
                yield page_or_root.get_by_test_id(on.test_id)
            if on.css is not None:
                yield page_or_root.locator(f"css={on.css}")

        text = None if on.text is None else pattern(on.text)
        first = next(worded(root), None)
        if first is None:
            if text is None:
                raise Invalid("A locator needs a role, label, placeholder, text, test_id or css.")
            return root.get_by_text(text)
        # Playwright evaluates the operands of `and_` and `has` relative to the first query.
        query = reduce(Query.and_, list(worded(self.page))[1:], first)
        if text is None:
            return query
        return query.filter(has=self.page.get_by_text(text))


def _pattern(text: str, whole: bool, whole_words: bool) -> re.Pattern[str]:
    """Case and spacing are ignored. A part starts where a word does and splits no number, so
    "valid" is not in "invalid", nor "Order 1" in "Order 12"."""
    words = text.split()
    body = r"\s+".join("".join(map(_escaped, word)) for word in words)
    if whole or not words:
        return re.compile(rf"^\s*{body}\s*$", re.I)
    before = rf"(?<![{_LETTER}])" if re.match(f"[{_LETTER}]", words[0]) else ""
    before += r"(?<!\d)(?<!\d[.,])" if words[0][0].isdigit() else ""
    after = r"(?![.,]?\d)" if words[-1][-1].isdigit() else ""
    after += rf"(?![{_LETTER}])" if whole_words and re.match(f"[{_LETTER}]", words[-1][-1]) else ""
    return re.compile(before + body + after, re.I)


def _escaped(character: str) -> str:
    """In a form that means the same to Python, to JavaScript and inside a selector."""
    plain = character.isalnum() or ord(character) > 0xFFFF
    return character if plain else f"\\u{ord(character):04x}"


@cache
def _roles() -> tuple[str, ...]:
    return get_args(get_type_hints(Page.get_by_role)["role"])


@cache
def script(name: str) -> str:
    source = files(__package__).joinpath(f"{name}.js").read_text(encoding="utf-8")
    return source[source.index("\n(") :]
