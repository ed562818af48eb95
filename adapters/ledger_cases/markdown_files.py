"""Cases in Markdown: a list item, a heading or a table's row for each.

The user may declare the layout. Otherwise it follows from where "Expected" stands, and a file that
could be read in two ways is refused.
"""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Final

from ledger_cases.files import Reader, with_line_feeds
from ledger_cases.markdown_doubts import Doubt, mistyped_items, other_layouts, refuse_any, series_of
from ledger_cases.markdown_fields import label_in
from ledger_cases.markdown_headings import (
    Contexts,
    expectations_in,
    heading_cases,
    is_aside,
    is_context,
    is_index,
    owner_of,
    sections_by_id,
    sections_with,
    warnings_about_headings,
)
from ledger_cases.markdown_list_doubts import doubts_about_lists, warnings_about_lists
from ledger_cases.markdown_lists import list_cases
from ledger_cases.markdown_outline import CONTEXT, Outline, Section
from ledger_cases.markdown_tables import header_in, names_its_rows
from ledger_cases.readings import LAYOUT, LAYOUTS, Reading
from ledger_cases.table_cases import starts_steps, table_cases
from ledger_cases.table_columns import Header
from ledger_cases.titles import names_one_case
from ledger_cases.written_cases import WrittenFile
from ledger_core.errors import BadInput

Placed = tuple[Section, Header]

_DECLARATION: Final = re.compile(r"(?is)cases *:\s*(.*)")
_BESIDE_THE_TABLE: Final = (
    "this is in no row of the table of cases (if both hold cases, give each a file of its own)"
)
_PLAIN_HEADING: Final = re.compile(r"^(?:#+ |---|===)", re.M)
_PLAIN_ITEM: Final = re.compile(r"^(?:[-+*]|[0-9]+[.)])[ \t]", re.M)


def markdown_cases(path: Path, reader: Reader) -> WrittenFile:
    text = with_line_feeds(reader.text(path))
    _refuse_the_plainly_too_long(text, path, reader)
    outline, reading = Outline(path, text, reader.limits.nesting), reader.reading(path)
    line, layout = (0, reading.layout) if reading.layout else _declared_layout(outline)
    if layout is None:
        read = _as_it_seems(outline, reader)
    elif layout.startswith("#"):
        read = heading_cases(outline, _declared_headings(layout, line, outline), reader)
    elif layout == "list":
        read = list_cases(outline, reader)
    else:
        read = _row_cases(outline, list(_headers(outline, reading)), layout, reader)
    reader.require_few(len(read.cases), path, "cases")
    return read


def _refuse_the_plainly_too_long(text: str, path: Path, reader: Reader) -> None:
    """Parsing is slow. A case under a heading holds many items, but rarely a hundred."""
    most = reader.limits.instances
    headings = sum(1 for _ in islice(_PLAIN_HEADING.finditer(text), 10 * (most + 1)))
    reader.require_few(headings // 10, path, "headings")
    items = islice(_PLAIN_ITEM.finditer(text), most + 1 + 100 * headings)
    reader.require_few(sum(1 for _ in items) - 100 * headings, path, "list items")


def _declared_layout(outline: Outline) -> tuple[int, str | None]:
    comments = outline.comments.items()
    found = [(line, it[1]) for line, text in comments if (it := _DECLARATION.fullmatch(text))]
    if not found:
        return 0, None
    line, layout = found[-1]
    if len(found) > 1:
        raise outline.refusal(line, "the layout is declared twice. Delete one of the comments.")
    layout = layout if layout.startswith("#") else layout.lower()
    if not LAYOUT.fullmatch(layout) or layout == "none":
        raise outline.refusal(line, f"write <!-- cases: list --> or the like, with {LAYOUTS}.")
    return line, layout


def _declared_headings(layout: str, line: int, outline: Outline) -> list[Section]:
    marks, _, opening = layout.partition(" ")
    at_level = (it for it in outline.sections if it.level == len(marks))
    if sections := [it for it in at_level if it.title.startswith(opening.strip())]:
        return sections
    raise outline.refusal(line, f"no heading starts with {layout!r}. Mend the declared layout.")


def _as_it_seems(outline: Outline, reader: Reader) -> WrittenFile:
    reading = reader.reading(outline.path)
    expectations = list(expectations_in(outline))
    expecting, by_id = {owner_of(it) for it, _ in expectations}, sections_by_id(outline)
    of_cases, of_steps = _sorted_tables(outline, reading, expecting, set(by_id))
    expectations += of_steps
    if of_cases:
        mixed = ((n, _BESIDE_THE_TABLE) for _, n in expectations)
        refuse_any(mixed, outline)
        refuse_any(_doubts_about_rows(outline, of_cases, reading), outline)
        return _row_cases(outline, of_cases, None, reader)
    expectations += [(it, it.start) for it in by_id if it not in expecting]
    if expectations:
        cases = sections_with(expectations, outline, reading)
        warnings = list(warnings_about_headings(outline, cases))
        return heading_cases(outline, cases, reader)._replace(warnings=warnings)
    refuse_any(doubts_about_lists(outline), outline)
    return list_cases(outline, reader)._replace(warnings=warnings_about_lists(outline))


def _sorted_tables(
    outline: Outline, reading: Reading, expecting: set[Section], by_id: Container[Section]
) -> tuple[list[Placed], list[tuple[Section, int]]]:
    """The tables of cases, and where a table of steps is all that says what a case expects.

    `expecting` are the sections known to expect something, and gains those that a table shows to.
    Any other table is data.
    """
    is_one_case = cache(partial(_is_one_case, outline=outline))
    # A heading that is numbered along with those of cases is a case too.
    series = {(it.level, series_of(it.title)) for it in expecting}
    of_cases: list[Placed] = []
    of_steps: list[tuple[Section, int]] = []
    for section, header in _headers(outline, reading, expecting):
        line, owner = header.row.line - 1, owner_of(section)
        counts_steps = any(column.counts_steps for column in header.columns)
        is_in_a_case = owner in expecting or is_one_case(owner)
        is_in_a_case |= (owner.level, series_of(owner.title) or "") in series
        if not header.of("expected") and not is_in_a_case:
            continue
        if names_its_rows(header) and header.of("steps") and (is_in_a_case or is_aside(section)):
            refuse_any([(line, "this table may hold cases, or be a part of one")], outline)
        elif is_in_a_case or ((counts_steps or owner in by_id) and not names_its_rows(header)):
            if header.of("expected") and owner not in expecting:
                expecting.add(owner)
                of_steps.append((section, line))
        elif is_aside(section):
            continue
        elif names_its_rows(header) or all(starts_steps(row, header) for row in header.body):
            of_cases.append((section, header))
        else:
            refuse_any([(line, "the rows of this table may be cases, steps or data")], outline)
    return of_cases, of_steps


def _headers(
    outline: Outline, reading: Reading, cases: Container[Section] = ()
) -> Iterator[Placed]:
    for section in outline.sections:
        for table in outline.tables(section):
            if header := header_in(table, reading, is_in_a_case=owner_of(section) in cases):
                yield section, header


def _is_one_case(section: Section, outline: Outline) -> bool:
    """Whether the heading, or a label under it, shows that it is a case and not a group."""
    lines = [line for _, line in outline.step_lines(section)]
    lines += (f"# {it.title}" for it in section.children)
    return section.level > 0 and (
        names_one_case(section.title)
        or any(it and it.field in ("id", "steps") for it in map(label_in, lines))
    )


def _doubts_about_rows(
    outline: Outline, placed: Sequence[Placed], reading: Reading
) -> Iterator[Doubt]:
    others = [it for it in outline.sections if not is_aside(it)]
    tables = (table for it in others for table in outline.tables(it))
    indexes = [it for it in tables if is_index(it, outline, reading)]
    yield from other_layouts(outline, others, [*(it.table for _, it in placed), *indexes])
    for section in others:
        if _is_one_case(section, outline):
            yield section.start, "this seems to be a case beside those in the table"
        for block in section.lists:
            if not is_context(block, section, outline, numbered=False):
                yield block.start, "this list may hold cases beside those in the table"
    yield from ((line, "this item is in no case") for line in mistyped_items(outline, others))


def _row_cases(
    outline: Outline, placed: Sequence[Placed], layout: str | None, reader: Reader
) -> WrittenFile:
    if not placed:
        raise BadInput(
            f"{outline.path}: no table has a header of cases. Name its columns, like --column "
            '"Check=title" --column "See=expected".'
        )
    for line in outline.stray_rows():
        raise outline.refusal(
            line, "this row is in no table. Write each row on one line, with no gap above it."
        )
    holders, tables = [section for section, _ in placed], [it.table for _, it in placed]
    contexts = Contexts(outline, holders, reader.reading(outline.path), tables)
    read, size = WrittenFile([], []), 0
    for section, header in placed:
        cases, how, *_ = table_cases(header, layout, reader)
        for case in cases:
            case.group = " > ".join(filter(None, [section.path, case.group]))
            case.context = "\n\n".join(filter(None, [contexts.of(section), case.context]))
            reader.require_small(size := size + len(case.context), outline.path, CONTEXT)
        read.cases.extend(cases)
        read.how.extend(how)
    if not read.cases:
        raise BadInput(f"{outline.path}: there are no cases: no row stands under the header.")
    return read
