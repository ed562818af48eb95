"""A page's snapshot, shortened for an agent that has seen the pages before it.

Dialogs and alerts come first. What the agent was shown already, under the same refs, is named and
not repeated. What is short shares a line: `menu [e4] {link "Home" [e5], "New" [e6]}`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Final, Literal, NamedTuple

from attrs import define

from ledger_guide.snapshots import URL_STATE, Node

_MESSAGES: Final = ("alert", "status")
_URGENT: Final = ("dialog", "alertdialog", *_MESSAGES)
# Fewer lines than this take less room than saying that they are as before.
_LEAST_FOLDED: Final = 3
_MOST_OPTIONS: Final = 10
_LONG_LIST: Final = 4
# The rows of a form look like a list, but no one of them tells of the others.
_NOT_IN_A_LIST: Final = ("textbox", "searchbox", "combobox", "heading", *_URGENT)
_FIELDS: Final = ("textbox", "searchbox", "combobox", "spinbutton", "checkbox", "radio")
_PLAIN: Final = ("generic", "text", "paragraph")
_LINE_CHARACTERS: Final = 300
# Of prose, such as a form's help. A ref reads all of it.
_TEXT_CHARACTERS: Final = 60
_FOOTER_LINES: Final = 30
_MOST_GONE: Final = 5

# A message is told in full, and so is the prose of a change. A later item of a long list, and each
# part of it, goes without the roles and tooltips that the first item has shown.
_Style = Literal["full", "change", "brief", "item", "part"]


@define(eq=False)
class _Node(Node):
    # What it is known by, and its sibling before it, with all that is in it.
    key: str = ""
    content: tuple[str, int] = ("", 0)
    was_shown: bool = False


class _Line(NamedTuple):
    text: str
    offset: int
    # Those that have been shown in full once this line has.
    completes: Sequence[_Node] = ()
    stands_alone: bool = False


class Shortened(NamedTuple):
    text: str
    # Where in the snapshot the part begins that there was no room for.
    rest: int | None


class PageChanges:
    """Remembers what one agent has been shown. `say` words a key of the guidance."""

    def __init__(self, say: Callable[..., str]) -> None:
        self._say = say
        self._shown: dict[str, tuple[str, int]] = {}
        self._last: list[_Node] = []

    def note(self, snapshot: str) -> list[_Node]:
        """Forget whatever reads otherwise now, since the agent may be shown that."""
        _identify(top := _Node.parsed(snapshot))
        for node in _walk(top.children):
            if self._shown.get(node.key) != node.content:
                self._shown.pop(node.key, None)
        return top.children

    def shortened(self, snapshot: str, most: int) -> Shortened:
        roots = self.note(snapshot)
        heading = [it for it in roots if not it.role]
        body = [it for it in roots if it.role]
        is_same_page = bool(roots and self._last) and roots[0].line == self._last[0].line
        if not is_same_page:
            self._pass_over_footer(body)
        lines = [
            *(_Line(it.line, it.offset) for it in heading),
            *(line for it in _urgent(body) for line in self._whole(it, "full")),
            *(self._gone(roots) if is_same_page else ()),
            *_flowed(self._lines(body, "change" if is_same_page else "brief")),
        ]
        self._last, room = roots, most
        for at, line in enumerate(lines):
            if (room := room - len(line.text) - 1) < 0:
                rest = min(it.offset for it in lines[at:])
                return Shortened("\n".join(it.text for it in lines[:at]), rest)
            for node in line.completes:
                self._shown[node.key], node.was_shown = node.content, True
        return Shortened("\n".join(it.text for it in lines), None)

    def _pass_over_footer(self, body: list[_Node]) -> None:
        """A footer that differs only in numbers, such as its time to render, counts as shown."""

        def footers(nodes: list[_Node]) -> dict[str, _Node]:
            starts = (it for it in _walk(nodes) if "contentinfo" in _first_roles(it))
            found = (it for it in starts if sum(1 for _ in it.walk()) <= _FOOTER_LINES)
            return {re.sub(r"\d+", "", "".join(it.line for it in top.walk())): top for top in found}

        earlier = footers(self._last)
        for words, footer in footers(body).items():
            if words in earlier and earlier[words].was_shown:
                self._shown[footer.key] = footer.content

    def _gone(self, roots: list[_Node]) -> Iterator[_Line]:
        refs = {it.ref for it in _walk(roots)}

        def outermost(nodes: list[_Node]) -> Iterator[_Node]:
            for node in nodes:
                is_gone = node.ref and all(it.ref not in refs for it in node.walk() if it.ref)
                yield from [node] if is_gone else outermost(node.children)

        if gone := list(outermost(self._last)):
            more = ", …" * (len(gone) > _MOST_GONE)
            what = ", ".join(map(_label, gone[:_MOST_GONE])) + more
            yield _Line(self._say("gone", what=what), 0)

    def _lines(self, nodes: list[_Node], style: _Style) -> Iterator[_Line]:
        nodes = [it for it in nodes if not _is_urgent(it)]
        later = _later_items(nodes)
        for is_known, group in groupby(nodes, lambda it: self._shown.get(it.key) == it.content):
            run = list(group)
            if is_known and sum(1 for _ in _walk(run)) >= _LEAST_FOLDED:
                ends = " … ".join(dict.fromkeys(map(_label, (run[0], run[-1]))))
                yield _Line(f"({self._say('as_before', what=ends)})", run[0].offset, [*_walk(run)])
                continue
            options = [it for it in run if it.role == "option"]
            spare = options[_MOST_OPTIONS // 2 :] if len(options) > _MOST_OPTIONS else []
            left_out = {it for it in spare if not it.is_chosen}
            for node in (it for it in run if it not in left_out):
                yield from self._whole(node, "item" if node in later and style != "full" else style)
            if left_out:
                told = self._say("more_options", count=len(left_out))
                yield _Line(told, spare[0].offset, list(left_out))

    def _whole(self, node: _Node, style: _Style) -> Iterator[_Line]:
        inner = list(self._lines(_telling(node), "part" if style == "item" else style))
        own = _Line(_own(node, style), node.offset)
        is_wrapper = node.role in _PLAIN and (style == "part" or not (node.name or node.states))
        if (
            inner
            and is_wrapper
            and style != "item"
            and (style == "part" or len(node.children) == 1)
        ):
            lines = inner
        elif not inner:
            lines = [own]
        elif style in ("item", "part") or sum(len(it.text) for it in inner) <= _LINE_CHARACTERS:
            joined = _joined(inner)
            lines = [own._replace(text=f"{own.text} {{{joined.text}}}", completes=joined.completes)]
        else:
            lines = [own, *(it._replace(text=f" {it.text}") for it in _flowed(inner))]
            lines = [it._replace(stands_alone=True) for it in lines]
        yield from lines[:-1]
        last = lines[-1]
        yield _Line(
            last.text, last.offset, [*last.completes, node], last.stands_alone or style == "item"
        )


def _joined(lines: Sequence[_Line]) -> _Line:
    completes = [node for it in lines for node in it.completes]
    return _Line(", ".join(it.text.strip() for it in lines), lines[0].offset, completes)


def _flowed(lines: Iterable[_Line]) -> Iterator[_Line]:
    """With as many siblings on each line as there is room for."""
    for stands_alone, group in groupby(lines, lambda it: it.stands_alone):
        row: list[_Line] = []
        for line in group:
            if row and (
                stands_alone or sum(len(it.text) for it in (*row, line)) > _LINE_CHARACTERS
            ):
                yield _joined(row) if len(row) > 1 else row[0]
                row = []
            row.append(line)
        yield _joined(row) if len(row) > 1 else row[0]


def _identify(parent: _Node) -> None:
    before = ""
    for node in parent.children:
        node.key = node.ref or f"{before or parent.key} {node.line}"
        _identify(node)
        node.content = before, hash((node.line, *(it.content for it in node.children)))
        before = node.key if node.role else ""


def _walk(nodes: Sequence[_Node]) -> Iterator[_Node]:
    return (it for node in nodes for it in node.walk())


def _first_roles(node: _Node) -> list[str]:
    return [it.role for it in (node, *node.children[:1])]


def _is_urgent(node: _Node) -> bool:
    is_marked = node.role in _URGENT or "[overlay]" in node.states
    return is_marked and bool(node.name or node.text or node.children)


def _urgent(nodes: list[_Node]) -> list[_Node]:
    return sorted(filter(_is_urgent, _walk(nodes)), key=lambda it: it.role in _MESSAGES)


def _telling(node: _Node) -> list[_Node]:
    """Its children, without what only repeats a control's name: its picture, words or label."""
    if node.name and node.role in ("link", "button", "menu"):
        return [
            it
            for it in node.children
            if it.children or not (it.role == "img" or (not it.ref and it.text[1:-1] in node.name))
        ]
    names = {it.name.rstrip('" *') for it in node.children if it.role in _FIELDS} - {""}
    return [
        it for it in node.children if it.role != "generic" or it.text.rstrip('" *') not in names
    ]


def _own(node: _Node, style: _Style) -> str:
    if not node.role:
        return node.line
    name, text, states = node.name, node.text, node.states
    # A link's words say where it leads.
    if re.search(r"[^\W\d]", name) or style == "part":
        states = URL_STATE.sub("", states)
    if name.casefold() == text.casefold():
        text = ""
    is_plain = node.role in _PLAIN or (style == "part" and node.role in ("link", "cell"))
    if is_plain and style == "part" and (text or node.children):
        name = name if node.role == "link" else ""
    if is_plain and style not in ("full", "change"):
        text = _cut(text)
    called = " ".join(filter(None, [node.role * (not is_plain), name]))
    said = ": ".join(filter(None, [called, text]))
    return " ".join(filter(None, [said, states.strip(), node.ref and f"[{node.ref}]"]))


def _cut(quoted: str) -> str:
    """Between words, if the language has spaces."""
    if len(quoted) <= _TEXT_CHARACTERS + 10:
        return quoted
    end = quoted.find(" ", _TEXT_CHARACTERS - 10, _TEXT_CHARACTERS + 10)
    return f'{quoted[: _TEXT_CHARACTERS if end < 0 else end]}…"'


def _label(node: _Node) -> str:
    words = next((text for it in node.walk() if (text := it.name or it.text)), "")
    role = "" if node.role in _PLAIN else node.role
    return " ".join(filter(None, [role, _cut(words), node.ref and f"[{node.ref}]"]))


def _later_items(nodes: list[_Node]) -> set[_Node]:
    """The items of a long list after its first."""
    runs = (list(run) for _, run in groupby(nodes, lambda it: (it.role, bool(it.children))))
    return {
        node
        for run in runs
        if len(run) >= _LONG_LIST and run[0].children
        if not any(it.role in _NOT_IN_A_LIST for it in _walk(run))
        for node in run[1:]
        if sum(len(it.line) for it in node.walk()) <= 5 * _LINE_CHARACTERS
    }
