"""The locators that could stand for an element, and how well each would last."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Final

import msgspec
from attrs import frozen
from msgspec.structs import replace

from ledger_core.model.locators import is_generated, is_styling, weakness
from ledger_core.model.plan import Locator

_LONGEST_TEXT: Final = 80
_UNNAMED_ROLES: Final = ("", "generic", "text", "iframe", "none", "presentation", "paragraph")
# A page has one of each, or one at a time.
_REGIONS: Final = (
    "alert", "status", "dialog", "alertdialog", "main", "navigation", "banner", "contentinfo",
    "search", "complementary",
)  # fmt: skip


class Grade(IntEnum):
    """Best first. A restarted site hands out other numbers, but a number that is gone fails
    loudly, where a position would quietly choose another element."""

    STABLE = 0
    STEM = 1
    NUMBERED = 2
    UNNAMED = 3
    WEAK = 4
    POSITION = 5


class Facts(msgspec.Struct, rename="camel"):
    """One element, from page/identity.js."""

    id: str
    tag: str
    # Its tag, with its position if it has siblings of that tag.
    place: str
    test_id: str
    # Those that name no state.
    classes: list[str]
    attributes: dict[str, str]
    label: str
    # The header above it, if it is a cell.
    column: str
    placeholder: str
    text: str
    # The tag and text of a title that stands just before it.
    caption: tuple[str, str] | None
    repeated: bool
    # Whether it is, or lies in, something that is made to be clicked.
    control: bool
    # To screen readers. An action finds no other element by its role.
    exposed: bool
    # Texts in it that tell a row or a card from its like, or else its heading.
    landmarks: list[str]
    role: str
    name: str


@frozen
class Candidates:
    test_id_attribute: str
    # The values under test, which no locator may depend on. None for an action.
    tested: Sequence[str] | None = None

    def of(self, facts: Facts, *, is_anchor: bool = False) -> Iterator[tuple[Grade, Locator]]:
        """In order of preference within each grade."""
        has_role = facts.role not in _UNNAMED_ROLES and (facts.exposed or self.tested is not None)
        role = facts.role if has_role else None
        classes = list(self._by_class(facts))
        if facts.test_id and not self._embeds(facts.test_id) and _lasts(facts.test_id):
            yield Grade.STABLE, Locator(test_id=facts.test_id)
        # A row's name is all its text, any of which may change.
        for grade, text in self._wordings(facts.name if role and role != "row" else ""):
            yield grade, Locator(role=role, name=text, exact=grade != Grade.STEM)
        for grade, text in self._wordings(facts.label):
            yield grade, Locator(label=text, exact=grade != Grade.STEM)
        for grade, text in self._wordings(facts.placeholder):
            yield grade, Locator(placeholder=text, exact=grade != Grade.STEM)
        for name, text in {self.test_id_attribute: facts.test_id, **facts.attributes}.items():
            yield from self._by_attribute(facts.tag, name, text)
        kind = Locator(role=role) if role else Locator(css=next(iter(classes), facts.tag))
        for grade, text in self._wordings(facts.text):
            if role and not facts.name:
                yield grade, Locator(role=role, text=text, exact=grade != Grade.STEM)
            # An action refuses what is only some words of a plain text.
            if grade != Grade.STEM or facts.control or self.tested is not None:
                yield grade, Locator(text=text, exact=grade != Grade.STEM)
            yield grade, replace(kind, text=text, exact=grade != Grade.STEM)
        for landmark in facts.landmarks if role or classes or facts.repeated else ():
            # What lies between several numbers, such as a date's month, names nothing.
            is_stemless = len(re.findall(r"\S*\d\S*", landmark)) > 1
            for grade, text in self._wordings(landmark):
                if grade == Grade.STEM and is_stemless:
                    continue
                if grade != Grade.NUMBERED or facts.repeated:
                    yield grade, replace(kind, text=text, exact=grade != Grade.STEM)
        # What is only read needs no name: if it is replaced, the value is judged all the same.
        # But an anchor without one may be any row, or the only row for now.
        is_plain = self.tested is None or (is_anchor and facts.repeated)
        unnamed = Grade.UNNAMED if is_plain else Grade.STEM
        if facts.caption and (Grade.STABLE, facts.caption[1]) in self._wordings(facts.caption[1]):
            tag, caption = facts.caption
            yield Grade.STEM, Locator(css=f"{tag}:text-is({_string(caption)}) + {facts.tag}")
        for cell in self.in_column(facts.role, facts.column):
            yield Grade.STEM, cell
        if role in _REGIONS:
            yield Grade.STEM if is_anchor else unnamed, Locator(role=role)
        if facts.tag == "h1":
            yield unnamed, Locator(css="h1")
        for css in classes:
            yield unnamed, Locator(css=css)
        if role:
            yield Grade.UNNAMED, Locator(role=role)
        yield (
            Grade.WEAK if weakness(Locator(css=facts.tag)) else Grade.UNNAMED,
            Locator(css=facts.tag),
        )

    def in_column(self, role: str, header: str) -> list[Locator]:
        is_lasting = (Grade.STABLE, header) in self._wordings(header)
        return [Locator(role=role, label=header)] * is_lasting

    def admits(self, css: str) -> bool:
        """Whether a selector for a part of each item is made of no value under test."""
        names = re.findall(r"""[."]([\w-]+)""", css.partition(" ")[2])
        return not any(map(self._embeds, names))

    def _wordings(self, text: str) -> Iterator[tuple[Grade, str]]:
        """`text` itself and, if it holds numbers, its longest stretch of words without one."""
        if not text or len(text) > _LONGEST_TEXT or self._overlaps(text):
            return
        if not re.search(r"\d", text):
            yield Grade.STABLE, text
            return
        stem = max(re.split(r"[!-~]*\d[!-~]*", text), key=len).strip(" #:(),.-")
        if len(stem) > 1:
            yield Grade.STEM, stem
        yield Grade.NUMBERED, text

    def _by_attribute(self, tag: str, name: str, text: str) -> Iterator[tuple[Grade, Locator]]:
        if not text or len(text) > _LONGEST_TEXT or self._embeds(text):
            return
        if _lasts(text):
            plain = name == "id" and re.fullmatch(r"[A-Za-z][\w-]*", text)
            css = f"#{text}" if plain else f"{tag}[{name}={_string(text)}]"
            yield Grade.STABLE, Locator(css=css)
        elif (stem := re.match(r"[A-Za-z/_-]{3,}[/_-]", text)) and _lasts(stem[0]):
            yield Grade.STEM, Locator(css=f"{tag}[{name}^={_string(stem[0])}]")

    def _by_class(self, facts: Facts) -> Iterator[str]:
        tested = {word for value in self.tested or () for word in _words(value)}
        for name in facts.classes:
            plain = re.fullmatch(r"[A-Za-z][\w-]*", name) and _lasts(name)
            if plain and not is_styling(name) and tested.isdisjoint(_words(name)):
                yield f"{facts.tag}.{name}"

    def _embeds(self, text: str) -> bool:
        """Whether `text` spells out a value under test, as "status-paid" does "Status: Paid"."""
        squashed = "".join(_words(text))
        values = (_words(re.split("[:：] ", value)[-1]) for value in self.tested or ())
        return any(
            set(words) <= set(_words(text)) or (len(joined) > 2 and joined in squashed)
            for words in values
            if (joined := "".join(words))
        )

    def _overlaps(self, text: str) -> bool:
        inside = (text.casefold() in value.casefold() for value in self.tested or ())
        return self._embeds(text) or any(inside)


def _lasts(identifier: str) -> bool:
    return not is_generated(identifier) and not re.search(r"\d", identifier)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _string(text: str) -> str:
    """`text` as a CSS string."""
    return '"' + re.sub(r'["\\\n\r\f>]', lambda odd: f"\\{ord(odd[0]):x} ", text) + '"'
