"""Cases in a table, with a row for each case or for each step. Unclear rows are refused."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from ledger_cases.fields import Field, is_word, labelled
from ledger_cases.files import Reader
from ledger_cases.table_columns import Header, Row, step_number
from ledger_cases.table_words import cell_of, counts_results, numbered_items, words_of
from ledger_cases.text_files import label_of, part_of, title_of
from ledger_cases.titles import has_id, take_ids
from ledger_cases.written_cases import TextCase, WrittenFile, labelled_text, unnumbered

ROWS_OR_STEPS: Final = (
    "Give --layout rows if each row is a case, or --layout steps if each is a step."
)
# Stands for the title until all the titles have shown whether they hold ids.
_TITLE_HERE: Final = "\0"
_RECORDS: Final = ("ignore", "unsure", "section")
_ABOUT_A_CASE: Final[tuple[Field, ...]] = (
    "id", "section", "tags", "priority", "known_failure", "skip",
)  # fmt: skip


def table_cases(header: Header, layout: str | None, reader: Reader) -> WrittenFile:
    """`layout` is "rows" or "steps", if the user has said which."""
    path = header.table.path
    if not header.body:
        return WrittenFile([], [])
    _require_columns(header, layout)
    above = _Above(header)
    is_named = bool(header.of("id", "title"))
    layout = layout or (None if is_named else _layout_of_unnamed(header, above))
    cases, size, unit, is_counted = [], 0, "case", counts_results(header)
    for rows, section in _grouped(header, layout):
        cases.append(case := _case(rows, section, header, above, layout, is_counted))
        reader.require_few(len(cases), path, "cases")
        size += len(case.text) + len(case.context)
        reader.require_small(size, path, "what is merged or stands above the header")
        unit = "step" if len(rows) > 1 else unit
    if not header.of("id"):
        take_ids(cases)
    for case in cases:
        case.text = case.text.replace(_TITLE_HERE, case.title, 1)
    table = f"the sheet {header.table.sheet}" if header.table.sheet else "a table"
    how = [f"Read {table} with a row for each {unit}, under the header in row {header.row.line}."]
    left_out = [f"Left out above the header: {'; '.join(above.left_out)}"] if above.left_out else []
    return WrittenFile(cases, [*how, *header.described(), *left_out])


def _require_columns(header: Header, layout: str | None) -> None:
    lines = (it for column in header.of("steps") for it in header.values(column))
    expects = any(part_of(line) == "expected" for cell in lines for line in cell.split("\n"))
    if not (header.of("expected") or expects or layout):
        raise header.table.refusal(
            header.row,
            "no column is known to hold what is expected. Name it, like --column "
            '"Outcome=expected". If the steps say it themselves, give --layout rows or steps.',
        )
    if not (header.of("steps") or layout) and header.of(None) and not _has_case_ids(header):
        unknown = header.of(None)[0].header
        raise header.table.refusal(
            header.row,
            f'no column is known to hold the steps. Name it, like --column "{unknown}=steps". If '
            "the titles say what to do, give --layout rows. If these are rows of parameters, give "
            "the file with --data.",
        )
    if not header.of("steps", "title"):
        raise header.table.refusal(
            header.row, 'no column is known to hold the steps. Name it, like --column "Do=steps".'
        )


def _has_case_ids(header: Header) -> bool:
    return any(has_id(cell) for column in header.of("id") for cell in header.values(column))


class _Above:
    """The rows above the header: titles, what all cases need, or the fields of the only case."""

    def __init__(self, header: Header) -> None:
        self.fields: list[tuple[Field, str]] = []
        self.context: list[str] = []
        self.left_out: list[str] = []
        for row in header.table.rows[: header.at]:
            # In a CSV file, a comment's commas part it into cells.
            is_comment = row.cells[0].startswith("#")
            cells = [cell for cell in row.cells if cell]
            for label, text in _pairs([", ".join(cells).lstrip("# ")] if is_comment else cells):
                field = labelled(label)
                if field in ("id", "title", "tags", "priority", "known_failure", "skip"):
                    self.fields.append((field, text))
                    self.left_out += [f"{label}: {text}"] * bool(header.of("id", "title"))
                elif field in _RECORDS or not (label or _is_prose(text)):
                    self.left_out.append(f"{label}: {text}" if label else text)
                else:
                    self.context.append(labelled_text(f"{label}:", text) if label else text)

    @property
    def names_a_case(self) -> bool:
        return any(field in ("id", "title") for field, _ in self.fields)


def _pairs(cells: list[str]) -> Iterator[tuple[str, str]]:
    while cells:
        cell = cells.pop(0)
        if labelled(cell) or cell.endswith((":", "：")):
            if cells and not labelled(cells[0]):
                yield cell.rstrip(":： "), cells.pop(0)
        elif label_of(cell):
            label, text = re.split("[:：]", cell, maxsplit=1)
            yield label, text.strip()
        else:
            yield (cell, cells.pop(0)) if cells else ("", cell)


def _is_prose(text: str) -> bool:
    return text.endswith((".", "。")) or "://" in text


def _layout_of_unnamed(header: Header, above: _Above) -> str:
    if above.names_a_case:
        return "steps"
    if all(starts_steps(row, header) for row in header.body):
        return "rows"
    raise header.table.refusal(
        header.row,
        f"no column is known to hold a case's id or title, so it is not clear what a row is. "
        f'{ROWS_OR_STEPS} Or name the column, like --column "Check=title".',
    )


def starts_steps(row: Row, header: Header) -> bool:
    """Whether the row holds a numbered list of steps of its own."""
    items = numbered_items(cell_of(row, header.of("steps")))
    return len(items) > 1 and next(iter(items)) == "1"


def _grouped(header: Header, layout: str | None) -> Iterator[tuple[list[Row], str]]:
    """The rows of each case, and the divider that it stands under."""
    rows: list[Row] = []
    section, is_named = "", bool(header.of("id", "title"))
    body = list(_spelled_out(header))
    for row, below in zip(body, [*body[1:], None], strict=True):
        if row.cells == header.row.cells:
            if is_named or layout == "rows":
                continue
            raise header.table.refusal(
                row, "the header is repeated here. Give each case a sheet, or add a column of ids."
            )
        is_divider = _is_divider(row, below, header)
        if rows and (is_divider or not _goes_on(rows, row, header, layout)):
            yield rows, section
            rows = []
        if is_divider:
            section = next(filter(None, row.cells)).strip("*")
        elif rows or _is_named(row, header) or not is_named or layout == "rows":
            rows.append(row)
        else:
            raise header.table.refusal(
                row, "this row has no id and no title, and follows no case. Give it one."
            )
    if rows:
        yield rows, section


def _spelled_out(header: Header) -> Iterator[Row]:
    """The rows that say anything, with the words that each "same as above" stands for."""
    above = [""] * len(header.row.cells)
    kinds = [it.index for it in header.of("ignore") if is_word(it.header, "kind_of_item")]
    worded = [it.index for it in header.of("preconditions", "steps", "data", "expected")]
    for row in header.body:
        for kind in (row.cells[n] for n in kinds if is_word(row.cells[n], "no_case")):
            raise header.table.refusal(
                row,
                f"this row is no case, but of the kind {kind!r}. Delete it, and write what cases "
                "need of it into those cases.",
            )
        cells = row.cells.copy()
        for n in worded:
            is_ditto = len(cells[n]) < 20 and (cells[n] == "〃" or is_word(cells[n], "as_above"))
            cells[n] = above[n] if is_ditto and above[n] else cells[n]
        if not _is_blank(row, header):
            yield row._replace(cells=cells)
            above = cells


def _is_blank(row: Row, header: Header) -> bool:
    """A template's rows come with their number, or with a status such as "Not run"."""
    idle = {it.index for it in header.of("number", "ignore")}
    filled = [(n, cell) for n, cell in enumerate(row.cells) if cell and n not in row.merged]
    if not any(letter.isalnum() for _, cell in filled for letter in cell):
        return not cell_of(row, header.of("expected")).strip("….-–— ")
    return all(n in idle and (n or step_number(cell) is not None) for n, cell in filled)


def _is_named(row: Row, header: Header) -> bool:
    return bool(cell_of(row, header.of("id", "title")))


def _is_divider(row: Row, below: Row | None, header: Header) -> bool:
    """One cell that names the rows below it. It holds no words of a case, or lies across them."""
    filled = [n for n, cell in enumerate(row.cells) if cell]
    if len(filled) > 1 or (below and not _is_named(below, header) and header.of("id", "title")):
        return False
    is_across = all(it.index in row.covered for it in header.of("steps", "expected"))
    if below and is_across and any(it.index in filled for it in header.of("title")):
        return True
    if any(it.index in filled for it in header.of("id")):
        return not re.fullmatch(r"\S*\d\S*", row.cells[filled[0]])
    return any(it.index in filled for it in header.of("number", "section", "ignore"))


def _goes_on(rows: Sequence[Row], row: Row, header: Header, layout: str | None) -> bool:
    """Whether `row` is one more step of the case that `rows` began."""
    if layout == "rows":
        return False
    first, named = rows[0], header.of("id", "title")
    if any(row.cells[it.index] not in ("", first.cells[it.index]) for it in named):
        numbers = (
            step_number(row.cells[it.index]) for it in header.of("number") if it.counts_steps
        )
        lacks_id = cell_of(first, header.of("id")) and not cell_of(row, header.of("id"))
        has_only_an_id = not cell_of(first, header.of("id")) and not cell_of(
            row, header.of("title")
        )
        counts_on = any(it not in (None, 0, 1) for it in numbers)
        if (lacks_id and not _has_words(rows, header)) or has_only_an_id or counts_on:
            raise header.table.refusal(
                row,
                f"this row has a title or an id of its own, but seems to be a step of the case in "
                f"row {first.line}. Empty that cell, or give the row an id and the first step.",
            )
        return False
    sections = cell_of(row, header.of("section")), cell_of(first, header.of("section"))
    is_titled = cell_of(row, header.of("title")) and not cell_of(row, header.of("id"))
    if is_titled and sections[0] not in ("", sections[1]):
        return False
    if layout == "steps":
        return True
    if cause := _doubt_about(rows, row, header):
        raise header.table.refusal(
            row,
            f"this row may be a step of the case in row {first.line}, but {cause}. {ROWS_OR_STEPS}",
        )
    return True


def _has_words(rows: Sequence[Row], header: Header) -> bool:
    return any(cell_of(row, header.of("steps", "expected")) for row in rows)


def _doubt_about(rows: Sequence[Row], row: Row, header: Header) -> str | None:
    first, last = rows[0], rows[-1]
    if starts_steps(row, header) and starts_steps(last, header):
        return "its own steps are numbered from 1"
    for column in header.of("priority", "preconditions", "section"):
        if row.cells[column.index] not in ("", first.cells[column.index]):
            return f"it has its own {column.header!r}"
    counts = False
    for column in header.of("number"):
        before, now = (step_number(it.cells[column.index]) for it in (last, row))
        if before is not None and now is not None and column.index not in row.merged:
            if now < before:
                return f"{column.header!r} starts again"
            counts = counts or (now > before and column.counts_steps)
            if now > before and not counts and not cell_of(row, header.of("id")):
                return f"{column.header!r} counts on through the table, as it does for cases"
    repeats = any(
        row.cells[it.index] and it.index not in row.merged for it in header.of("id", "title")
    )
    is_told_apart = counts or cell_of(row, header.of("id"))
    return "it only repeats that title" if repeats and not is_told_apart else None


def _case(
    rows: Sequence[Row],
    section: str,
    header: Header,
    above: _Above,
    layout: str | None,
    is_counted: bool,
) -> TextCase:
    table, first = header.table, rows[0]
    case = TextCase(first.line, sheet=table.sheet)
    title = cell_of(first, header.of("title"))
    for field, value in [] if header.of("id", "title") else above.fields:
        title = value if field == "title" else title
        case.take(field, value, table.path)
    for column in header.of(*_ABOUT_A_CASE):
        for value in dict.fromkeys(row.cells[column.index] for row in rows):
            assert column.field
            case.take(column.field, value, table.path)
    case.take("section", section, table.path)
    case.group = " > ".join(
        filter(None, [table.sheet, section, cell_of(first, header.of("section"))])
    )
    words = words_of(rows, header, is_counted=is_counted)
    if not (words.own or (title and (layout == "rows" or any(map(str.isdigit, case.id or ""))))):
        raise table.refusal(
            first,
            "this row has no steps and expects nothing. Fill it, or delete it if it is a note. If "
            "its title is the whole case, give --layout rows.",
        )
    name, _, more = title.partition("\n")
    steps = next(filter(None, (cell_of(row, header.of("steps")) for row in rows)), "")
    case.title = title_of(name) if name else unnumbered(title_of(steps)) or case.id or table.sheet
    # With no steps, the title is what says what to do.
    opening = f"## {_TITLE_HERE}" if steps else _TITLE_HERE
    case.text = "\n".join(filter(None, [opening, more.strip(), words.own]))
    shared = [*above.context, words.description, "" if steps else case.group]
    case.context = "\n".join(filter(None, shared))
    return case
