"""Signs that a Markdown file is not laid out as it seems. Such a file is refused."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Final

from ledger_cases.gherkin_lines import gherkin_outcomes
from ledger_cases.markdown_outline import Block, Item, Outline, Section
from ledger_cases.markdown_tables import may_hold_cases
from ledger_cases.table_columns import Table
from ledger_cases.text_files import part_of
from ledger_cases.titles import has_id

# A line, and what there speaks against the layout.
Doubt = tuple[int, str]

# What people take for the start of an item. `-5`, `1.5`, `--flag` and `*emphasis*` are none.
_ITEM_LIKE: Final = re.compile(
    r"(?:[\s\u200b-\u200f\u2060\ufeff]|\x1b\[[\d;]*m)*+"
    r"(?:[-+](?![-+>\d]|\s*$)|\*(?:\s|(?!.*\*))"
    r"|[•·・‣⁃▪■□●○◦◆◇►▶☐☑–—−－＊＋①-⒛]\s*+[^—–\s]|\[[ xX]\]\s"
    r"|\d{1,4} ?(?:[.．。](?!\d)|[)）、])|[(（]\d{1,4}[)）]"
    r"|[一二三四五六七八九十]{1,3}、|[a-zA-Z][.)]\s)"
)
_COUNT: Final = re.compile(r"(?:[^\w\s]*+|\s*+)(\d{1,4})(?![.,:]?\d)")
# "TC-12 ...", "Test case 3: ...", "2.1 ...": the words before the number name the series.
_SERIAL: Final = re.compile(r"[\W_]*+(\D{0,24}?)\d")
_SENTENCE_END: Final = re.compile(r"\n|[.;,] |[。；，]")
_UNKNOWN_TABLE: Final = (
    'this table may hold cases (name its columns, like --column "Check=title" --column '
    '"See=expected")'
)


def refuse_any(doubts: Iterable[Doubt], outline: Outline, level: int = 0) -> None:
    """`level` is that of the headings that seem to be the cases."""
    for line, cause in doubts:
        above = [it for it in outline.sections[1:] if it.start <= line]
        nearest = next((it.level for it in reversed(above) if not part_of(it.title)), 2)
        marks = "#" * (level or nearest)
        lacking = "" if above else " The steps of one case need a heading above them."
        raise outline.refusal(
            line,
            f"{cause}, so it is not clear what the cases are. Say so with --layout, or in a first "
            f"line: <!-- cases: {marks} --> if each {marks} heading is a case, <!-- cases: {marks} "
            "TC --> if only those that start with TC are, <!-- cases: list --> if each list item "
            f"is, or <!-- cases: rows --> if each row of a table is.{lacking}",
        )


def series_of(title: str) -> str | None:
    serial = _SERIAL.match(title)
    return "tc" if has_id(title) else serial and serial[1].casefold()


def first_line(item: Item) -> str:
    return item.text.partition("\n")[0]


def holds_preconditions(section: Section) -> bool:
    return part_of(section.title) == "preconditions"


def again(named: Iterable[tuple[int, str | None]]) -> Iterator[int]:
    """The lines whose name an earlier line has."""
    seen = set()
    for line, name in named:
        if name is not None and name in seen:
            yield line
        seen.add(name)


def expects_last(block: Block) -> bool:
    expects = (
        "expected" in map(part_of, _SENTENCE_END.split(item.text)[1:])
        for item in reversed(block.items)
    )
    return next(expects) and not any(expects)


def mistyped_items(outline: Outline, sections: Iterable[Section]) -> Iterator[int]:
    for section in sections:
        items = [item for block in section.lists for item in block.items]
        starts = [item.start for item in items]
        lines = chain(outline.loose_lines(section), *map(outline.unindented_lines, items))
        for line in sorted(lines):
            if _ITEM_LIKE.match(outline.lines[line]) or _continues_count(line, starts, outline):
                yield line


def _continues_count(line: int, starts: Sequence[int], outline: Outline) -> bool:
    """Whether it starts with the number that the items around it leave out, whatever follows."""

    def number_at(start: int) -> int | None:
        return int(found[1]) if (found := _COUNT.match(outline.lines[start])) else None

    if (number := number_at(line)) is None:
        return False
    place = bisect(starts, line)
    above = number_at(starts[place - 1]) if place else None
    below = number_at(starts[place]) if place < len(starts) else None
    return number not in (above, below) and (above == number - 1 or below == number + 1)


def other_layouts(
    outline: Outline, sections: Iterable[Section], known: Iterable[Table] = ()
) -> Iterator[Doubt]:
    """Cases that stand in a table or in Gherkin would be taken for context, and never run."""
    settled = {table.rows[0].line for table in known}
    for section in sections:
        for table in outline.tables(section):
            if table.rows[0].line not in settled and may_hold_cases(table):
                yield table.rows[0].line - 1, _UNKNOWN_TABLE
        for line in gherkin_outcomes(outline.step_lines(section)):
            yield line, "this is a step in Gherkin, which is best kept in a .feature file"
