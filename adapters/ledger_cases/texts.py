"""Cases in plain language: a line each in TXT, a list item each in Markdown."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from ledger_cases.files import Reader, with_line_feeds
from ledger_core.errors import BadInput

if TYPE_CHECKING:
    from markdown_it.token import Token

_MARKER: Final = re.compile(r"( *)(?:[-+*]|[0-9]+[.)])(?:[ \t]{1,4}(?! )|[ \t]|$)")
_PLAIN_ITEM: Final = re.compile(r"^(?:[-+*]|[0-9]+[.)])[ \t]", re.M)
_CHECKBOX: Final = re.compile(r"\[[ xX]\](?:\s+|$)")
_FRONT_MATTER: Final = re.compile(r"---\n[\w-]+:.*\n(?:.+\n)*?---(?=\n)")
_TITLE: Final = re.compile(r"(?:#+ +)?(?:\*\*([^*]+)\*\*|(.*))", re.S)


class Written(NamedTuple):
    line: int
    text: str


def title_of(text: str) -> str:
    """The first line. It is never shortened: masking would miss a secret that was cut in two."""
    title = _TITLE.fullmatch(with_line_feeds(text).partition("\n")[0].strip())
    assert title
    return (title[1] or "").strip() or title[0 if title[1] else 2]


def txt_cases(path: Path, reader: Reader) -> tuple[str, list[Written]]:
    """No context, and the cases."""
    lines = enumerate(map(str.strip, io.StringIO(reader.text(path), newline="")), 1)
    filled = (Written(number, line) for number, line in lines if line)
    cases = list(islice(filled, reader.limits.instances + 1))
    reader.require_few(len(cases), path, "lines")
    if not cases:
        raise BadInput(f"{path}: there are no cases. Write one case on each line.")
    return "", cases


def markdown_cases(path: Path, reader: Reader) -> tuple[str, list[Written]]:
    """The text outside the top-level lists, and the items of those lists."""
    text = with_line_feeds(reader.text(path))
    # Parsing is slow, so a file that is plainly too long is refused before it.
    items = islice(_PLAIN_ITEM.finditer(text), reader.limits.instances + 1)
    reader.require_few(sum(1 for _ in items), path, "list items")
    lines = text.split("\n")
    context: list[str | None] = list(lines)
    cases = []
    previous_end = previous_indent = -1
    for token, start, end in _blocks(text, path, reader):
        if token.type == "list_item_open":
            marker = _MARKER.match(lines[start])
            assert marker
            if start == previous_end and len(marker[1]) > previous_indent:
                raise BadInput(
                    f"{path}:{start + 1}: this item is indented, but not enough to belong to the "
                    "case above. Indent it as far as that case's text, or not at all."
                )
            previous_end, previous_indent = end, len(marker[1])
            cases.append(Written(start + 1, _item(lines[start:end], marker[0])))
            if not cases[-1].text:
                raise BadInput(f"{path}:{start + 1}: this list item is empty. Fill or delete it.")
        elif _is_unclosed(token, end - start):
            raise BadInput(
                f"{path}:{start + 1}: this block is never closed, so it would hide every case "
                "below it. Close it."
            )
        elif not (
            token.type == "html_block" and re.fullmatch(r"(?s)\s*<!--.*-->\s*", token.content)
        ):
            continue
        context[start:end] = [None] * (end - start)
    if not cases:
        raise BadInput(f"{path}: there are no cases. Start each case with '- ' or '1. '.")
    return "\n".join(line for line in context if line is not None).strip(), cases


def _blocks(text: str, path: Path, reader: Reader) -> Iterator[tuple["Token", int, int]]:
    """Top-level blocks and the items of top-level lists, each with its range of lines."""
    from markdown_it import MarkdownIt

    # A list in YAML front matter is no list of cases.
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    deepest = reader.limits.nesting
    # Past its own limit the parser drops the rest of the file, so ours must be met first.
    parser = MarkdownIt("commonmark", {"maxNesting": deepest + 3}).disable("inline")
    for token in parser.parse(text):
        if token.map is None:
            continue
        start, end = token.map
        if token.level > deepest:
            raise BadInput(f"{path}:{start + 1}: this is nested too deeply. Flatten it.")
        if token.level == (1 if token.type == "list_item_open" else 0):
            yield token, start, end


def _is_unclosed(token: "Token", lines: int) -> bool:
    if token.type == "fence":
        return len(token.content.removesuffix("\n").split("\n")) == lines - 1 and bool(
            token.content
        )
    return token.content.lstrip().startswith("<!--") and "-->" not in token.content


def _item(lines: Sequence[str], marker: str) -> str:
    width = max(len(marker.expandtabs(4)), len(marker.rstrip()) + 1)
    indent = re.compile(rf"^(?: {{0,3}}\t| {{0,{width}}})")
    rest = (indent.sub("", line, count=1) for line in lines[1:])
    text = "\n".join([lines[0][len(marker) :], *rest]).strip()
    checkbox = _CHECKBOX.match(text)
    return text[checkbox.end() :] if checkbox else text
