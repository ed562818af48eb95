"""A page's snapshot, which a driver gives as text, read back into its elements."""

import json
import re
from collections.abc import Iterator
from typing import Final, Self

from attrs import define, field

_STRING: Final = r'"(?:[^"\\]|\\.)*"'
_LINE: Final = re.compile(
    rf"(?P<role>\w+)(?: (?P<name>{_STRING}))?(?P<states>(?: \[(?:{_STRING}|[^]\"])*\])*?)"
    rf"(?: \[ref=(?P<ref>\w+)\])?(?:: (?P<text>{_STRING}))?"
)
_FACES: Final = ("combobox", "generic", "text")
URL_STATE: Final = re.compile(rf" \[url=({_STRING})\]")


@define(eq=False)
class Node:
    """One line. Those above the elements, such as the page's address, have no role."""

    line: str
    # Where its line starts in the snapshot.
    offset: int
    role: str = ""
    # The name and the text are in their quote marks.
    name: str = ""
    states: str = ""
    ref: str = ""
    text: str = ""
    children: list[Self] = field(factory=list)

    @classmethod
    def parsed(cls, snapshot: str) -> Self:
        """A root that holds all the lines."""
        top, offset = cls("", 0), 0
        open_nodes = [(-1, top)]
        for whole in snapshot.split("\n"):
            line = whole.lstrip(" ")
            depth, parts = len(whole) - len(line), _LINE.fullmatch(line.removeprefix("- "))
            if line.startswith("- ") and parts:
                node = cls(line[2:], offset, **parts.groupdict(""))  # type: ignore[arg-type]
            else:
                node = cls(line, offset)
            while open_nodes[-1][0] >= depth or (open_nodes[1:] and not open_nodes[-1][1].role):
                open_nodes.pop()
            open_nodes[-1][1].children.append(node)
            open_nodes.append((depth, node))
            offset += len(whole) + 1
        return top

    def walk(self) -> Iterator[Self]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def called(self) -> str:
        return _unquoted(self.name)

    @property
    def says(self) -> str:
        return _unquoted(self.text)

    @property
    def is_chosen(self) -> bool:
        return self.role == "option" and "[selected]" in self.states


class Page:
    def __init__(self, snapshot: str = "") -> None:
        self.nodes = list(Node.parsed(snapshot).walk())
        above = dict(it.line.partition(": ")[::2] for it in reversed(self.nodes) if not it.role)
        self.url, self.title = above.get("url", ""), _unquoted(above.get("title", ""))

    def chosen(self) -> list[str]:
        """What its drop-downs show."""
        boxes = (it for it in self.nodes if it.role == "combobox")
        faces = (it for box in boxes for it in (box, *box.children) if it.role in _FACES)
        return [it.says for it in faces] + [
            it.called or it.says for it in self.nodes if it.is_chosen
        ]

    def links(self) -> list[str]:
        return [_unquoted(url) for it in self.nodes for url in URL_STATE.findall(it.states)]


def _unquoted(text: str) -> str:
    return str(json.loads(text)) if text else ""
