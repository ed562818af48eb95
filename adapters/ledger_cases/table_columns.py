"""A table's header: where it stands, and which field of a case each column holds."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from attrs import Factory, define

from ledger_cases.fields import Field, Named, folded, headed, is_step_number, is_word
from ledger_cases.readings import Reading
from ledger_cases.text_files import part_of
from ledger_cases.written_cases import ID, place_in
from ledger_core.errors import BadInput

# How many rows of titles and notes may stand above the header.
MOST_ABOVE: Final = 30
_STEP_NUMBER: Final = re.compile(r"(?:[^\W\d]{1,8} ?#?)?(\d{1,4})(?:\.\d+)*[.)、]?")
_NUMBERED_HEADER: Final = re.compile(r"(.+?)[ _.]?(\d{1,3})")
_ASIDE: Final = re.compile(r"\s*[(（][^()（）]*[)）]\W*$|^custom field \(|\)$", re.I)
_AFTER_ALL_NAMES: Final = 10_000


class Row(NamedTuple):
    line: int
    cells: list[str]
    # The columns whose cell is merged with the one above, and repeats it.
    merged: frozenset[int] = frozenset()
    # The columns whose cell is merged with the one to its left, and is empty.
    covered: frozenset[int] = frozenset()


class Table(NamedTuple):
    path: Path
    # Each row that holds anything. All are as wide as the header, or wider.
    rows: list[Row]
    sheet: str = ""

    @property
    def lines(self) -> range:
        """In Markdown, from 0 and with the rule under the header."""
        return range(self.rows[0].line - 1, self.rows[0].line + len(self.rows))

    def refusal(self, row: Row, message: str) -> BadInput:
        return BadInput(f"{place_in(self.path, self.sheet, row.line)}: {message}")


@define(eq=False)
class Column:
    index: int
    header: str
    # None: it is not known, so its cells are words of the case.
    field: Field | None
    rank: int = 0
    # Its header says more than its field does, as in "Expected status", so its cells need it.
    is_particular: bool = False
    # The 2 of "Step 2", where each step has columns of its own.
    turn: int = 0
    is_declared: bool = False
    # For a column of numbers: they start again with each case.
    counts_steps: bool = False


@define
class Header:
    table: Table
    # Its place among the rows.
    at: int
    columns: list[Column] = Factory(list)

    @property
    def row(self) -> Row:
        return self.table.rows[self.at]

    @property
    def body(self) -> list[Row]:
        return self.table.rows[self.at + 1 :]

    def of(self, *fields: Field | None) -> list[Column]:
        return [column for column in self.columns if column.field in fields]

    def values(self, column: Column) -> list[str]:
        cells = (row.cells[column.index] for row in self.body if row.cells != self.row.cells)
        return [cell for cell in cells if cell]

    def described(self) -> Iterator[str]:
        known = [it for it in self.columns if it.field not in (None, "ignore")]
        yield "Columns: " + ", ".join(f"{it.header}={it.field}" for it in known)
        for field, words in ((None, "Not known, so kept as words"), ("ignore", "Left out")):
            if headers := [it.header for it in self.columns if it.field == field]:
                yield f"{words}: {', '.join(headers)}"


def padded(rows: list[Row]) -> list[Row]:
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]


def step_number(cell: str) -> int | None:
    return int(found[1]) if (found := _STEP_NUMBER.fullmatch(cell)) else None


def known_in(cells: Sequence[str], reading: Reading) -> set[Named]:
    return {it[0] for cell in cells if cell and (it := _named(cell, reading))}


def header_of(table: Table, reading: Reading, most_above: int = MOST_ABOVE) -> Header | None:
    """The first row that names the steps or what is expected, and one more field."""
    best: tuple[int, int] | None = None
    for at, row in enumerate(islice(table.rows, most_above + 1)):
        named = known_in(row.cells, reading)
        if named & {"steps", "expected"} and len(named) > 1:
            score = len(named & {"steps", "expected"}) + bool(named & {"id", "title"})
            best = max(best or (0, 0), (score, -at))
    if best is None:
        return None
    header = Header(table, -best[1])
    for row in table.rows:
        if row.cells != header.row.cells and _is_header(row):
            raise table.refusal(
                row,
                f"this is a header, and so is row {header.row.line}, with other columns. Give each "
                "table a sheet or a file of its own, or give both the same columns.",
            )
    header.columns = list(_columns(header, reading))
    _settle(header)
    return header


def _is_header(row: Row) -> bool:
    fields = {found[0] for cell in row.cells if 0 < len(cell) < 60 and (found := headed(cell))}
    return {"steps", "expected"} <= fields


def _named(header: str, reading: Reading) -> tuple[Named, int] | None:
    name = folded(header)
    for declared, field in reversed(reading.columns.items()):
        if declared == header or (name and folded(declared) == name):
            return field, -1
    if not header or len(header) > 80:
        return None
    # "Expected result (预期结果)", "Priority (P0-P3)", "Step 2", and a name over its translation.
    numbered = _NUMBERED_HEADER.fullmatch(header)
    plainer = [_ASIDE.sub("", header), *re.split(r"\n| / ", header)]
    if found := headed(header) or next(filter(None, map(headed, plainer)), None):
        return found
    if numbered and (found := headed(numbered[1])) and found[0] in ("steps", "expected"):
        return found
    is_expected = ":" not in header and part_of(f"{header}:") == "expected"
    return ("expected", _AFTER_ALL_NAMES) if is_expected else None


def _columns(header: Header, reading: Reading) -> Iterator[Column]:
    known = known_in(header.row.cells, reading)
    for index, text in enumerate(header.row.cells):
        column = Column(index, " ".join(text.split()), None)
        named, values = _named(text, reading), header.values(column)
        if not text and values:
            if not all(step_number(it) is not None for it in values):
                raise header.table.refusal(
                    next(row for row in header.body if row.cells[index]),
                    f"column {index + 1} holds text, but has no header in row {header.row.line}. "
                    "Give it one. In a CSV file, quote a cell that holds the separator.",
                )
            named = "number", 0
        if named is None:
            column.field = reading.columns.get("*")
        elif named[0] == "unsure":
            column.field = _unsure(column, values, known)
        else:
            column.field, column.rank = named[0], named[1]
            column.is_declared = column.rank < 0
            column.counts_steps = is_step_number(text)
            column.is_particular = column.rank == _AFTER_ALL_NAMES
            if numbered := _NUMBERED_HEADER.fullmatch(column.header):
                column.turn = int(numbered[2])
        # An empty column of expectations still shows what kind of table this is.
        if values or column.field == "expected":
            yield column


def _unsure(column: Column, values: list[str], named: set[Named]) -> Field | None:
    """A status may be that of the last run or of a response, and a result may be the expected."""
    if values and all(re.fullmatch(r"[1-5]\d\d", it) for it in values):
        return None
    if is_word(column.header, "result") and "expected" not in named and "data" in named:
        return "ignore" if any(is_word(it, "verdicts") for it in values) else "expected"
    return "ignore"


def _settle(header: Header) -> None:
    """Some names mean one thing or another, by their cells or by the other columns."""
    for column in header.of("steps"):
        if not column.is_declared and _all_match(header, column, _STEP_NUMBER.pattern):
            column.field, column.counts_steps = "number", True
    for column in header.of("title"):
        if not column.is_declared and not header.of("id") and _all_match(header, column, ID):
            column.field = "id"
    for column in header.of("number"):
        is_id = _all_match(header, column, ID) and not _all_match(header, column, r"(?i)s\D*\d+")
        if is_id and not column.is_declared:
            column.field, column.rank = "id", _AFTER_ALL_NAMES
        ones = [it for it in header.values(column) if step_number(it) == 1]
        column.counts_steps = len(ones) > 1 or column.counts_steps
    _keep_one(header.of("id"), "ignore", header)
    _keep_one(header.of("title"), "description", header)
    names = [it for it in header.of("description") if folded(it.header) not in ("note", "notes")]
    if not header.of("title") and names and header.of("id"):
        first = min(names, key=lambda it: it.rank)
        # A description in each row is that of a step.
        if len(header.values(first)) <= len(header.values(header.of("id")[0])):
            first.field = "title"
    if not header.of("steps", "title") and names:
        names[0].field = "steps"


def _all_match(header: Header, column: Column, pattern: str) -> bool:
    return all(re.fullmatch(pattern, it.strip("*`")) for it in header.values(column))


def _keep_one(columns: Sequence[Column], rest: Field, header: Header) -> None:
    ranked = sorted(columns, key=lambda column: column.rank)
    if len(ranked) > 1 and ranked[0].rank == ranked[1].rank:
        first, second = ranked[:2]
        if header.values(first) != header.values(second):
            raise header.table.refusal(
                header.row,
                f"both {first.header!r} and {second.header!r} could be the {first.field}. Rename "
                f'one, or name the right one alone with --column "HEADER={first.field}".',
            )
    for column in ranked[1:]:
        column.field = rest
