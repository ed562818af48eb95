"""From locators to elements: asking the page's script, and wording why there is no single one."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Final

import msgspec
from attrs import evolve, field, frozen
from msgspec.structs import replace
from playwright.async_api import Frame, Page
from playwright.async_api import Locator as Query

from ledger_browser import page_script
from ledger_browser.errors import Ambiguous, Invalid, Missing
from ledger_core.drivers import Transient, Unreadable
from ledger_core.model import wording
from ledger_core.model.origins import Origins, origin_of
from ledger_core.model.plan import Locator
from ledger_core.model.translation import spoken, tr, tr_noop
from ledger_core.model.values import shortened

_OWN_FIELDS: Final = ("role", "name", "label", "placeholder", "text", "test_id", "css", "nth")
_LONGEST_LABEL: Final = 80
# Why the page's script gives no value.
_REFUSALS: Final = {
    "hidden": tr_noop("{what} is hidden."),
    "changing": tr_noop("{what} is still changing."),
    "field": tr_noop("{what} is a field, so read its `value`."),
    "no_field": tr_noop("{what} is not a field, so read its `text`."),
    "no_box": tr_noop("{what} is not a checkbox, radio button or switch."),
    "no_select": tr_noop("{what} is not a <select>. Click it, then click the option."),
    "no_style": tr_noop(
        '{what} has no style "{property}". Write a CSS property, such as background-color.'
    ),
    "no_single_value": tr_noop('{what} has no single value for "{property}".'),
}


_DOUBTS: Final = {
    "passing": tr_noop(
        '"{text}" was shown for a while, and may have been an error or a sign of progress. If it '
        "is meant to come and go, `wait` for it before the check."
    ),
    "case": tr_noop(
        "The page has that wording, and a style sheet changes its case. Write it as it is shown."
    ),
}


def as_subject(on: Locator) -> str:
    """The locator in words, to begin a sentence with."""
    words = wording.locator(on, spoken())
    return words[0].upper() + words[1:]


class Element(msgspec.Struct):
    tag: str
    id: str
    label: str

    def __str__(self) -> str:
        name = f"<{self.tag}#{self.id}>" if self.id else f"<{self.tag}>"
        return name + (f' "{shortened(self.label, _LONGEST_LABEL)}"' if self.label else "")


class Pointer(msgspec.Struct):
    """The element around one that takes no clicks itself, and the spot in it."""

    key: str
    position: dict[str, float] | None
    # The browser says that a click would reach it, and Playwright would not believe that.
    force: bool = False


class Match(Element):
    # The `nth` that would choose it.
    nth: int
    shown: bool
    enabled: bool
    # Whether it is, or lies in, something that is made to be clicked.
    control: bool
    readonly: bool
    # Of an <input>.
    type: str
    password: bool
    # An iframe that the page around it cannot look into.
    foreign: bool
    # What the script calls it, and the iframes around it.
    key: str
    frames: list[str]
    # It lies in the document itself: in no frame and no shadow root.
    plain: bool
    # The text near it, if it is one of several.
    around: str = ""
    # For an action alone.
    pointer: Pointer | None = None
    names: tuple[str, ...] = ()
    row: str = ""
    in_form: bool = False
    is_link: bool = False
    writes: bool = False
    role: str = ""
    titles: tuple[str, ...] = ()

    def listed(self, among: "Sequence[Match]") -> str:
        said = f"nth {self.nth}: {self}" + ("" if self.shown else tr(" (hidden)"))
        if self.around and any(str(it) == str(self) and it.around != self.around for it in among):
            return said + tr(' near "{text}"', text=shortened(self.around, _LONGEST_LABEL))
        return said


class BlindSpot(Element):
    # The address of a frame; None for a closed shadow root.
    source: str | None
    # It matters only if it is a part of the site under test.
    ours_only: bool


@frozen
class _Transient(Transient):
    """The script gives `doubt` as a key of `_DOUBTS`, and the text that it is about."""

    text: str = ""


class Look(msgspec.Struct):
    """The answer to one question, from page/reads.js."""

    href: str
    around: list[str]
    title: str
    parsing: bool
    blank: bool
    # A request that may change something, and has outlasted the budget.
    unanswered: str | None
    # How far the locator's path was followed.
    at: int = -1
    invalid: bool = False
    partial: bool = False
    listed: int = 0
    count: int = 0
    # The first few.
    matches: list[Match] = []
    nearest: list[str] = []
    # Locators of another kind that do match, and how many matches lie outside `within`.
    instead: list[Locator] = []
    outside: int = 0
    language: str | None = None
    value: Any = None
    # A key of `_REFUSALS`, and the CSS property that it is about.
    refusal: str | None = None
    property: str = ""
    blind: list[BlindSpot] = []
    # Where no alert is found: what the markup calls an error.
    error: Element | None = None
    # A text of which the wording is a part, where it is the whole of none.
    part: str | None = None
    meanwhile: list[_Transient] = []
    surroundings: dict[str, Any] = {}
    # The script's errors in working out surroundings or suggestions, which it then left out.
    mishaps: list[str] = []

    def __post_init__(self) -> None:
        for mishap in self.mishaps:
            logging.getLogger("ledger.page").debug("A reading lacks its context: %s", mishap)
        self.meanwhile = [
            evolve(it, doubt=tr(_DOUBTS[it.doubt], text=it.text)) if it.doubt else it
            for it in self.meanwhile
        ]


@frozen
class Question:
    on: Locator | None = None
    get: str | None = None
    attribute: str | None = None
    with_surroundings: bool = False
    property: str | None = None


@frozen
class Found:
    # The locator that `look` is about: the one asked for or, if not `arrived`, an anchor of it.
    on: Locator
    frame: Frame
    look: Look
    arrived: bool = True

    def require_arrived(self) -> "Found":
        """Nothing is absent from an anchor that is itself missing."""
        if self.arrived:
            return self
        frame, what = self.one(), wording.locator(self.on, spoken())
        if frame.tag not in ("iframe", "frame"):
            raise Invalid(
                tr("`frame` must be an iframe, and {what} is {frame}.", what=what, frame=frame)
            )
        if not frame.shown:
            raise Missing(tr("The frame of {what} is hidden.", what=what))
        raise Unreadable(tr("The frame has not loaded yet."))

    def one(self) -> Match:
        look, what = self.look, wording.locator(self.on, spoken())
        if look.count > 1:
            listed = "; ".join(match.listed(look.matches) for match in look.matches)
            more = "; …" if look.count > len(look.matches) else ""
            raise Ambiguous(
                tr(
                    "{count} elements match {what}: {listed}{more}. Narrow it with `within`, or "
                    "choose one with `nth`.",
                    count=look.count,
                    what=what,
                    listed=listed,
                    more=more,
                )
            )
        if look.count == 0:
            raise Missing(self.miss())
        if look.refusal:
            raise Unreadable(
                tr(_REFUSALS[look.refusal], what=as_subject(self.on), property=look.property)
            )
        return look.matches[0]

    def miss(self) -> str:
        look = self.look
        on = wording.locator(self.on, spoken())
        said = (
            tr("Nothing that is shown matches {on}", on=on)
            if look.count
            else tr("Nothing matches {on}", on=on)
        )
        if look.meanwhile:
            return tr(
                "{said} on {href} any more. It was shown for a while. If that is all that is "
                "meant, `wait` for it in place of a check.",
                said=said,
                href=look.href,
            )
        if look.listed and not look.count:
            return tr(
                "{said} on {href}. Without `nth`, {listed} do.",
                said=said,
                href=look.href,
                listed=look.listed,
            )
        sentences = [tr("{said} on {href}.", said=said, href=look.href)]
        if look.outside:
            sentences.append(tr("Without `within`, {outside} would.", outside=look.outside))
        if look.nearest:
            nearest = wording.quoted(
                (shortened(text, _LONGEST_LABEL) for text in look.nearest), spoken()
            )
            sentences.append(tr("The nearest there: {nearest}.", nearest=nearest))
        if look.nearest and self.on.exact:
            sentences.append(tr('Write the whole wording, or add "exact": false to match a part.'))
        if look.instead:
            others = tr(" or ").join(msgspec.json.encode(it).decode() for it in look.instead)
            sentences.append(tr("The page has {others}.", others=others))
        return " ".join(sentences)

    @property
    def has_suggestions(self) -> bool:
        return bool(self.look.nearest or self.look.instead or self.look.outside)

    def query(self, key: str | None = None) -> Query:
        match = self.one()
        return page_script.query(
            self.frame, [*match.frames, key or match.key], by_event=match.plain
        )


@frozen
class Ref:
    """What is remembered of an element of a snapshot."""

    frame: Frame
    key: str
    # The ref of the iframe that it lies in.
    inside: str | None
    # What its line in the snapshot called it.
    seen_as: Locator | None = None

    def gone(self, name: str) -> Invalid:
        was = (
            tr(" It was {seen_as}.", seen_as=msgspec.json.encode(self.seen_as).decode())
            if self.seen_as
            else ""
        )
        return Invalid(
            tr(
                "The element with ref {name} is gone.{was} Look at the page again.",
                name=name,
                was=was,
            )
        )


@frozen(kw_only=True)
class Finder:
    page: Page
    origins: Origins
    refs: Mapping[str, Ref]
    # An action's target is not found by half a word: "Follow" must not click "Following".
    acting: bool = False
    # Only an agent's actions are traced to the titles near their targets.
    with_titles: bool = False
    # What the script needs to tell what was shown meanwhile.
    history: Mapping[str, object] = field(factory=dict)
    # The address whose answer, an error with no content, the browser shows a page of its own for.
    empty_answer: str | None = None

    async def find(self, on: Locator | None, get: str | None = None) -> Found:
        """Look once. A page that holds no site is refused, since everything is absent from it."""
        [found] = await self.find_together([Question(on, get)])
        if isinstance(found, Unreadable):
            raise found
        return found.require_arrived()

    async def find_together(self, questions: Sequence[Question]) -> list[Found | Unreadable]:
        """All that is in one document and its frames of the same origin is read at one instant."""
        answers: dict[int, Found | Unreadable] = {}
        waiting: dict[Frame, dict[int, list[tuple[Locator, bool]]]] = {}
        for number, question in enumerate(questions):
            try:
                frame, path = self._start(question.on)
                waiting.setdefault(frame, {})[number] = path
            except Invalid as refusal:
                answers[number] = refusal
        while waiting:
            frame, paths = waiting.popitem()
            asked = [self._asked(questions[number], path) for number, path in paths.items()]
            told = await page_script.call(frame, "look", questions=asked, **self.history)
            if told is None:
                raise Unreadable(tr("The tab is blank. Open a page with `goto` first."))
            looks = msgspec.convert(told, list[Look])
            for (number, path), look in zip(paths.items(), looks, strict=True):
                try:
                    answers[number] = found = self._checked(frame, path, look)
                    anchor = look.matches[0] if look.count == 1 and not found.arrived else None
                    if anchor and anchor.foreign and anchor.shown:
                        inner = await page_script.enter(frame, [*anchor.frames, anchor.key])
                        waiting.setdefault(inner, {})[number] = path[look.at + 1 :]
                except Unreadable as refusal:
                    answers[number] = refusal
        return [answers[number] for number in range(len(questions))]

    def path(self, on: Locator) -> list[dict[str, object]]:
        """`on` as the script takes it."""
        return [self._step(*step) for step in self._start(on)[1]]

    def ref(self, name: str) -> Ref:
        if (ref := self.refs.get(name)) is None:
            raise Invalid(tr("There is no ref {name!r}. Look at the page again.", name=name))
        if ref.frame.page is not self.page or ref.frame.is_detached():
            raise ref.gone(name)
        return ref

    def _start(self, on: Locator | None) -> tuple[Frame, list[tuple[Locator, bool]]]:
        """Where to search, and each anchor and then `on`, with whether it is a frame."""
        if on is None:
            return self.page.main_frame, []
        if on.ref is not None:
            return self.ref(on.ref).frame, [(on, False)]
        _require_sound(on)
        within = on.within and replace(on.within, frame=on.within.frame or on.frame)
        frame, path = self._start(within or on.frame)
        if path and not within:
            path[-1] = path[-1][0], True
        return frame, [*path, (on, False)]

    def _step(self, on: Locator, is_frame: bool) -> dict[str, object]:
        if on.ref is not None:
            return {"id": self.refs[on.ref].key, "is_frame": is_frame}
        own = {name: value for name in _OWN_FIELDS if (value := getattr(on, name)) is not None}
        return {**own, "exact": on.exact, "is_frame": is_frame}

    def _asked(self, question: Question, path: list[tuple[Locator, bool]]) -> dict[str, object]:
        return {
            "path": [self._step(*step) for step in path],
            "get": question.get,
            "attribute": question.attribute,
            "property": question.property,
            "surroundings": question.with_surroundings,
            "acting": self.acting,
            "titles": self.with_titles,
        }

    def _checked(self, frame: Frame, path: list[tuple[Locator, bool]], look: Look) -> Found:
        if look.href.startswith("chrome-error:"):
            if look.around or self.empty_answer is None:
                raise Unreadable(tr("The page did not load, and the browser shows its error page."))
            look.href = self.empty_answer
        # These documents are made by the page around them, or by the one that opened them.
        if not look.href.startswith(("about:", "data:")):
            self.origins.require(look.href.removeprefix("blob:"))
        for origin in filter(origin_of, look.around):
            self.origins.require(origin)
        if look.blank and not look.around:
            raise Unreadable(tr("The tab is blank. Open a page with `goto` first."))
        if not path:
            return Found(Locator(), frame, look)
        on = path[look.at][0]
        if look.invalid:
            raise Invalid(
                tr(
                    "The locator cannot be used: {css!r} is not a CSS selector. For wording use "
                    "`text`, and for a place `within` or `nth`.",
                    css=on.css,
                )
            )
        if look.parsing and not any(match.shown for match in look.matches):
            raise Unreadable(tr("{href} is still loading.", href=look.href))
        return Found(on, frame, look, arrived=look.at == len(path) - 1)


def _require_sound(on: Locator) -> None:
    if on.role is not None and on.role not in page_script.roles():
        raise Invalid(
            tr("{role!r} is not an ARIA role, such as button, link or textbox.", role=on.role)
        )
    if on.name is not None and on.role is None:
        raise Invalid(tr("`name` needs a `role`. For other elements use `label` or `text`."))
    if on.text is not None and not on.text.strip():
        raise Invalid(tr("The locator's `text` is blank, and every page has an element with none."))
    if all(getattr(on, name) is None for name in _OWN_FIELDS if name != "nth"):
        raise Invalid(tr("A locator needs a role, label, placeholder, text, test_id or css."))
