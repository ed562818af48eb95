"""Markdown with a heading for each case."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Final

from ledger_cases.fields import labelled
from ledger_cases.files import Reader
from ledger_cases.gherkin_lines import gherkin_outcomes
from ledger_cases.markdown_doubts import (
    Doubt,
    again,
    expects_last,
    first_line,
    holds_preconditions,
    mistyped_items,
    other_layouts,
    refuse_any,
    series_of,
)
from ledger_cases.markdown_fields import fill, label_in
from ledger_cases.markdown_outline import CONTEXT, Block, Item, Outline, Section
from ledger_cases.markdown_tables import fields_in
from ledger_cases.readings import Reading
from ledger_cases.table_columns import Table, known_in
from ledger_cases.text_files import CUE, label_of, part_of, title_of
from ledger_cases.titles import (
    are_a_series,
    has_id,
    names_one_case,
    opens_with_code,
    take_ids,
    take_tags,
    uncounted,
)
from ledger_cases.written_cases import TextCase, WrittenFile

_SETTING: Final = re.compile(r"[^:：]{1,40}[:：][* ]*[!-~]+")
_LINK: Final = re.compile(r"\[[^\]]*\]\(#")
_GHERKIN_SCENARIO: Final = re.compile(r"(?i)\W*(?:scenario|examples|场景)[\w ]{0,9}[:：]")


def expectations_in(outline: Outline) -> Iterator[tuple[Section, int]]:
    """Each line that says "Expected" for a whole section, and not inside one list item."""
    for section in outline.sections:
        lines = {number: outline.lines[number] for number in outline.loose_lines(section)}
        for quote in (block for block in section.blocks if block.kind == "blockquote"):
            lines |= {number: outline.lines[number] for number in range(quote.start, quote.end)}
        if section.level:
            lines[section.start] = section.title
        for block in section.lists:
            lines |= {item.start: first_line(item) for item in block.items}
            if expects_last(block) and (block.kind == "ordered_list" or len(block.items) > 1):
                lines |= {n: outline.lines[n] for n in outline.unindented_lines(block.items[-1])}
        for table in outline.tables(section):
            if fields_in(table) is not None:
                lines |= {it.line - 1: it.cells[0].strip("*_:： ") + ":" for it in table.rows}
        found = [n for n in sorted(lines) if part_of(lines[n]) == "expected"]
        yield from ((section, n) for n in found or _outcome_of_one_scenario(section, outline))


def _outcome_of_one_scenario(section: Section, outline: Outline) -> list[int]:
    lines = outline.step_lines(section)
    outcomes = list(gherkin_outcomes(lines))
    return outcomes if section.level and len(outcomes) == 1 and not _has_scenarios(lines) else []


def sections_by_id(outline: Outline) -> list[Section]:
    """Headings in a series of ids, which show in any language that they are the cases."""
    coded = [it for it in outline.sections if opens_with_code(it.title)]
    if len({it.level for it in coded}) != 1 or not are_a_series([it.title for it in coded]):
        return []
    chosen = set(coded)
    others = (it for it in outline.sections if chosen.isdisjoint(it.lineage()) and not is_aside(it))
    has_other_cases = any(
        not is_context(block, it, outline, numbered=False) for it in others for block in it.lists
    )
    return [] if has_other_cases or any(_may_be_a_group(it, outline) for it in coded) else coded


def _may_be_a_group(section: Section, outline: Outline) -> bool:
    """A heading with an id may also name a requirement, whose cases stand under it."""
    starts = [outline.lines[it.start].lstrip()[:2] for it in section.lists]
    return (
        not section.blocks
        or starts not in ([], ["1."], ["1)"])
        or any(owner_of(it) is not section for it in section.children)
        or any(opens_with_code(first_line(it)) for block in section.lists for it in block.items)
        or _has_scenarios(outline.step_lines(section))
    )


def _has_scenarios(lines: Iterable[tuple[int, str]]) -> bool:
    return sum(bool(_GHERKIN_SCENARIO.match(line)) for _, line in lines) > 1


def sections_with(
    expectations: Sequence[tuple[Section, int]], outline: Outline, reading: Reading
) -> list[Section]:
    """The sections that are cases, given where the expectations stand."""
    lines: dict[Section, list[int]] = defaultdict(list)
    for section, line in expectations:
        lines[owner_of(section)].append(line)
    if (root := outline.sections[0]) in lines:
        raise outline.refusal(
            lines[root][0],
            "this expectation stands under no case's heading. Put a heading above each case, or "
            "indent this line to make it a part of a list item.",
        )
    # If all cases are in one numbered series, the series tells cases from other sections.
    series = {(it.level, series_of(it.title)) for it in lines}
    numbered = len(series) == 1 and None not in next(iter(series))
    cases = [
        section
        for section in outline.sections
        if section in lines or (numbered and (section.level, series_of(section.title)) in series)
    ]
    doubts = _doubts_about_headings(outline, cases, lines, reading, numbered=numbered)
    refuse_any(doubts, outline, cases[0].level * numbered)
    return cases


def _doubts_about_headings(
    outline: Outline,
    cases: list[Section],
    expected: dict[Section, list[int]],
    reading: Reading,
    *,
    numbered: bool,
) -> Iterator[Doubt]:
    chosen = set(cases)
    for case in cases:
        if not chosen.isdisjoint(islice(case.lineage(), 1, None)):
            yield case.start, "this heading and one that holds it both have an expectation"
        # An expectation may stand under each step, but not after the steps have started again.
        steps = [it for block in case.lists if block.kind == "ordered_list" for it in block.items]
        firsts = sum(outline.lines[it.start].lstrip().startswith(("1.", "1)")) for it in steps)
        found = (
            []
            if firsts == 1 < len(steps) and _alternate(steps, expected.get(case, []))
            else expected.get(case, [])
        )
        labels = ((n, label_of(outline.lines[n]) or "") for n in found)
        yield from (
            (line, "this is a second expectation under one heading") for line in again(labels)
        )
    titles = ((case.start, case.title) for case in cases)
    yield from ((line, "this heading is repeated, as a field is") for line in again(titles))
    if len(cases) == 1 and [block.kind for block in cases[0].lists] == ["bullet_list"]:
        line = expected[cases[0]][0]
        if not any(item.start <= line < item.end for item in cases[0].lists[0].items):
            yield line, "this expectation may be meant for each item or for all"
    groups = {it for case in cases for it in case.lineage()}
    others = [it for it in outline.sections if chosen.isdisjoint(it.lineage())]
    others = [it for it in others if it in groups or not is_aside(it)]
    tables = (table for it in others for table in outline.tables(it))
    yield from other_layouts(
        outline, others, (it for it in tables if is_index(it, outline, reading))
    )
    for section in others:
        if not numbered and section not in groups and section.blocks:
            yield section.start, "this heading has no line that starts with 'Expected:'"
        for block in section.lists:
            is_apart = section not in groups or _is_introduction(block, section)
            if not is_context(block, section, outline, numbered=numbered and is_apart):
                yield block.start, "this list stands under no case's heading"
        if section not in groups and _is_like_a_case(section, outline):
            yield section.start, "this seems to be a case, but no line of its own says 'Expected:'"
    yield from ((line, "this item is in no case") for line in mistyped_items(outline, others))


def _is_introduction(block: Block, section: Section) -> bool:
    """Whether a list above the cases goes on from a paragraph, and has no sign of a case."""
    above = section.blocks[: section.blocks.index(block)]
    return [it.kind for it in above[-1:]] == ["paragraph"] and not any(
        has_id(it.text) or CUE.search(it.text) for it in block.items
    )


def _is_like_a_case(section: Section, outline: Outline) -> bool:
    """By its heading, or by an expectation at any depth, which would go into every case."""
    lines = outline.kept_lines(section.body, section.own_end)
    return names_one_case(section.title) or any(part_of(it) == "expected" for it in lines)


def warnings_about_headings(outline: Outline, cases: Sequence[Section]) -> Iterator[str]:
    """A heading beside the cases may be an appendix, or a case that lacks its number."""
    beside, groups = {it.parent for it in cases}, {it for case in cases for it in case.lineage()}
    for section in outline.sections:
        is_after_a_case = section.parent in beside and section.start > cases[0].start
        if is_after_a_case and section.blocks and section not in groups and not is_aside(section):
            yield (
                f"{outline.path}:{section.start + 1}: this heading is read as context, and is not "
                "run. If it is a case, give it a line 'Expected: ...'. If not, move it above the "
                "cases."
            )


def _alternate(steps: Sequence[Item], expected: Sequence[int]) -> bool:
    starts = [step.start for step in steps]
    return len({bisect(starts, line) for line in expected}) == len(expected)


def is_context(block: Block, section: Section, outline: Outline, *, numbered: bool) -> bool:
    """A table of contents, settings, preconditions, or the bullets of an appendix."""
    lead = outline.text(max(section.body, block.start - 2), block.start).strip()
    return (
        part_of(lead.rpartition("\n")[2]) == "preconditions"
        or all(_LINK.match(item.text) for item in block.items)
        or (
            block.kind == "bullet_list"
            and (numbered or all(_SETTING.fullmatch(item.text) for item in block.items))
        )
    )


def owner_of(section: Section) -> Section:
    """The section itself, or the one that it is a part of."""
    return next(it for it in section.lineage() if not (part_of(it.title) or _is_field(it)))


def _is_field(section: Section) -> bool:
    """Elsewhere a heading such as Tags may name a case."""
    above = section.parent.title if section.parent else ""
    return bool(labelled(section.title)) and names_one_case(above)


def is_aside(section: Section) -> bool:
    """Whether it stands under a heading such as Preconditions or Notes."""
    return any(
        holds_preconditions(it) or labelled(it.title) in ("description", "ignore", "data")
        for it in section.lineage()
    )


def heading_cases(outline: Outline, sections: list[Section], reader: Reader) -> WrittenFile:
    reading = reader.reading(outline.path)
    cases, left_out = [], dict[str, None]()
    for section in sections:
        case = TextCase(section.start + 1, title_of(section.title))
        case.group = section.parent.path if section.parent else ""
        take_tags(case, outline.path)
        left_out |= dict.fromkeys(fill(case, section, outline, reading))
        if not (trimmed(case.text) or case.context):
            raise outline.refusal(section.start, "this case is empty. Fill or delete it.")
        cases.append(case)
    take_ids(cases)
    contexts, size = Contexts(outline, sections, reading), 0
    for case, section in zip(cases, sections, strict=True):
        case.title = uncounted(case.title) or title_of(case.text.strip())
        case.text = trimmed(f"{'#' * section.level} {case.title}\n{case.text}")
        case.context = "\n\n".join(filter(None, [contexts.of(section), case.context]))
        reader.require_small(size := size + len(case.context), outline.path, CONTEXT)
    marks = " or ".join(sorted({"#" * it.level for it in sections}))
    how = [f"Read with a case under each {marks} heading."]
    return WrittenFile(cases, how + [f"Left out: {', '.join(left_out)}"] * bool(left_out))


class Contexts:
    """A case's context is all that stands outside the cases, except under other cases' groups.

    An index of the cases is left out, or each new case would change the words of all the others.
    """

    def __init__(
        self,
        outline: Outline,
        holders: list[Section],
        reading: Reading,
        tables: Iterable[Table] = (),
    ) -> None:
        """`holders` are the cases, or with `tables` the sections in which those stand."""
        read = {table.rows[0].line for table in tables}
        chosen = set() if read else set(holders)
        groups = {it for case in holders for it in case.lineage()}
        self._shared: dict[Section, list[tuple[int, str]]] = defaultdict(list)
        self._made: dict[Section | None, str] = {}
        self._own = not chosen
        for section in outline.sections:
            owner = next(it for it in section.lineage() if it in groups)
            if owner not in chosen and (text := _context_in(section, outline, reading, read)):
                self._shared[owner].append((section.start, text))

    def of(self, holder: Section) -> str:
        group = holder if self._own else holder.parent
        if group not in self._made:
            parts = sorted(part for it in holder.lineage() for part in self._shared[it])
            self._made[group] = "\n\n".join(text for _, text in parts)
        return self._made[group]


def _context_in(section: Section, outline: Outline, reading: Reading, read: set[int]) -> str:
    omitted: set[int] = set()
    for table in outline.tables(section):
        if table.rows[0].line in read or is_index(table, outline, reading):
            omitted.update(table.lines)
    for block in section.lists:
        if all(_LINK.match(item.text) for item in block.items):
            omitted.update(range(block.start, block.end))
    for number in outline.loose_lines(section):
        label = label_in(outline.lines[number])
        if label and label.value and label.field == "ignore" and "://" not in label.value:
            omitted.add(number)
    text = "\n".join(outline.kept_lines(section.start, section.own_end, omitted))
    return trimmed(text)


def is_index(table: Table, outline: Outline, reading: Reading) -> bool:
    """Whether its rows only name cases that stand further on, or further back."""
    named, body = known_in(table.rows[0].cells, reading), table.rows[1:]
    if not body or named & {"steps", "expected", "data"} or not named & {"id", "title"}:
        return False
    return all(outline.is_named_twice(row.cells[0]) for row in body)


def trimmed(text: str) -> str:
    """Without the rule that parts it from the next section."""
    body, gap, last = text.strip().rpartition("\n\n")
    return (body if re.fullmatch(r"\s*[-*_]{3,}", last) else body + gap + last).strip()
