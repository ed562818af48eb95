"""The words of a case that stands in a table: each step, with what it expects right under it."""

import html
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from ledger_cases.fields import is_word
from ledger_cases.files import with_line_feeds
from ledger_cases.table_columns import Column, Header, Row
from ledger_cases.text_files import part_of
from ledger_cases.written_cases import labelled_text

_LABELS: Final = {
    "preconditions": ("Preconditions:", "前置条件："),
    "steps": ("Steps:", "步骤："),
    "data": ("Test data:", "测试数据："),
    "expected": ("Expected:", "预期："),
}
_CHINESE: Final = re.compile("[预預]期|期望")
_ITEM: Final = re.compile(
    r"(?m)^[ \t]*(\d{1,3}(?:\.\d{1,3})*)(?:[.)、．）](?!\d)|\.(?=\d+[^\d.\s]))"
)
_IN_LINE_ITEM: Final = re.compile(r"(?<=[\s;；。])(\d{1,2})[.)、．](?!\d)")
_BREAK_BEFORE_ITEM: Final = re.compile(r"(?i)<br ?/?>(?=\n|\s*\d{1,3}[.)、])\n?")
_PARAGRAPHS: Final = re.compile(r"(?s)(?:<p>(?:(?!</?p>).)*+</p>\s*+)++")


class Words(NamedTuple):
    own: str
    description: str


def cleaned(cell: str) -> str:
    """Without the HTML that exports put around paragraphs and between steps. Other HTML is data."""
    cell = with_line_feeds(cell).strip()
    if "<" not in cell:
        return cell
    if _PARAGRAPHS.fullmatch(cell):
        return html.unescape(re.sub(r"</p>\s*<p>|<br ?/?>", "\n", cell[3:-4])).strip()
    return _BREAK_BEFORE_ITEM.sub("\n", cell)


def cell_of(row: Row, columns: Sequence[Column]) -> str:
    return "\n".join(dict.fromkeys(cell for it in columns if (cell := row.cells[it.index])))


def numbered_items(cell: str) -> dict[str, str]:
    """By its number, each item of a cell that is one numbered list. Otherwise nothing."""
    marks = list(_ITEM.finditer(cell))
    if len(marks) == 1 and "\n" not in cell:
        for mark in _IN_LINE_ITEM.finditer(cell):
            marks += [mark] * (mark[1] == str(len(marks) + 1))
    if not marks or marks[0].start():
        return {}
    ends = [*(mark.start() for mark in marks[1:]), len(cell)]
    items = {mark[1]: cell[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True)}
    return items if len(items) == len(marks) else {}


def counts_results(header: Header) -> bool:
    """Whether some row shows that the table's results are just counted, and not numbered by step.

    A row that has as many results as steps may then have them by chance.
    """
    for row in header.body:
        steps, results = (
            numbered_items(cell_of(row, header.of(it))) for it in ("steps", "expected")
        )
        if len(steps) > 1 and _only_counts(results) and 0 < len(results) != len(steps):
            return True
    return False


def words_of(rows: Sequence[Row], header: Header, *, is_counted: bool = False) -> Words:
    is_chinese = any(_CHINESE.search(it.header) for it in header.of("expected"))
    labels = {field: names[is_chinese] for field, names in _LABELS.items()}

    def once(column: Column, label: str) -> Iterator[str]:
        cells = dict.fromkeys(filter(_says_something, (row.cells[column.index] for row in rows)))
        return (labelled_text(label, cell) for cell in cells)

    lines = [it for col in header.of("preconditions") for it in once(col, labels["preconditions"])]
    # A column that differs from row to row is about each step.
    of_steps = [
        it for it in header.of(None) if len(list(once(it, ""))) > 1 or not rows[0].cells[it.index]
    ]
    lines += (
        it for col in header.of(None) if col not in of_steps for it in once(col, f"{col.header}:")
    )
    steps = _Steps(header, labels, of_steps, is_counted)
    for row, below in zip(rows, [*rows[1:], None], strict=True):
        steps.add(row, below, is_first=row is rows[0], is_only=len(rows) == 1)
    lines += [labels["steps"]] * bool(steps.count) + steps.lines
    about = (it for column in header.of("description") for it in once(column, f"{column.header}:"))
    return Words("\n".join(lines), "\n".join(about))


def _says_something(cell: str) -> bool:
    return cell.strip("-–—/ ").casefold() not in ("", "n/a", "none", "无")


class _Steps:
    def __init__(
        self, header: Header, labels: dict[str, str], others: Sequence[Column], is_counted: bool
    ) -> None:
        self._header, self._labels, self._others = header, labels, others
        self._is_counted = is_counted
        self.lines: list[str] = []
        self.count = 0

    def add(self, row: Row, below: Row | None, *, is_first: bool, is_only: bool) -> None:
        # A merged step is done where it starts, and a merged expectation holds where it ends.
        done = frozenset() if is_first else row.merged
        steps = [it for it in self._header.of("steps") if it.index not in done]
        ahead = below.merged if below else frozenset()
        expected = [it for it in self._header.of("expected") if it.index not in ahead]
        if separated := [it for it in steps if _is_separated(it)]:
            joined = [it for it in steps if it not in separated]
            results = [it for it in expected if _is_separated(it)]
            if turns := _in_turns(*(cell_of(row, it) for it in (joined, separated, results))):
                for step, result in turns:
                    self._step(step)
                    self._part(self._labels["expected"], result, "   ")
                steps, expected = [], [it for it in expected if it not in results]
            elif cell_of(row, separated) or not is_first:
                steps = separated
        data = [it for it in (*self._header.of("data"), *self._others) if it.index not in done]
        for turn in sorted(
            {it.turn for it in (*steps, *expected)} or {0}, key=lambda it: it or 1000
        ):
            doing, expecting = ([it for it in its if it.turn == turn] for its in (steps, expected))
            self._add_turn(row, cell_of(row, doing), data, expecting, is_only=is_only)
            data = []

    def _add_turn(
        self, row: Row, steps: str, data: list[Column], expected: list[Column], *, is_only: bool
    ) -> None:
        items = numbered_items(steps) or ({"": steps} if steps else {})
        outcomes = {it: row.cells[it.index] for it in expected}
        paired: list[dict[str, str]] = []
        for column, cell in list(outcomes.items()):
            by_number = numbered_items(cell)
            if not column.is_particular and self._is_by_step(by_number, items):
                paired.append(by_number)
                del outcomes[column]
        for number, text in items.items():
            if text:
                self._step(text)
            for each in paired:
                self._part(self._labels["expected"], each.get(number, ""), "   ")
        # What is about a whole list of steps must not seem to be about its last.
        indent = "   " if len(items) == 1 or (self.count and not is_only and not items) else ""
        for column in data:
            is_plain = column.field == "data" and not column.is_declared
            if _says_something(cell := row.cells[column.index]):
                self._part(self._labels["data"] if is_plain else f"{column.header}:", cell, indent)
        for column, cell in outcomes.items():
            is_own = column.is_particular and cell
            self._part(f"{column.header}:" if is_own else self._labels["expected"], cell, indent)

    def _is_by_step(self, results: dict[str, str], steps: dict[str, str]) -> bool:
        """Whether the numbers are those of the steps. Fewer, counted from 1, only list results."""
        is_among = bool(results) and results.keys() <= steps.keys()
        is_even = len(results) == len(steps) and not (self._is_counted and len(steps) > 1)
        return is_among and (is_even or not _only_counts(results))

    def _step(self, text: str) -> None:
        self.count += 1
        self.lines.append(f"{self.count}. " + re.sub(r"\n\s*\n|\n", "\n   ", text))

    def _part(self, label: str, text: str, indent: str) -> None:
        if text.strip("-–—/ "):
            self.lines.append(labelled_text(label, text, indent))


def _is_separated(column: Column) -> bool:
    return is_word(column.header, "separated_steps")


def _in_turns(joined: str, steps: str, results: str) -> list[tuple[str, str]]:
    """Each step with its result, where they have no numbers and only `joined` has their order.

    Nothing, unless `joined` is exactly the lines of the other two, with a label before each result.
    """
    to_do, to_see = (deque(_filled_lines(it)) for it in (steps, results))
    turns: list[tuple[list[str], list[str]]] = []
    is_result = False
    for line in [] if numbered_items(steps) else _filled_lines(joined):
        if is_result and to_see and line == to_see[0]:
            turns[-1][1].append(to_see.popleft())
        elif to_do and line == to_do[0]:
            turns += [([], [])] * (is_result or not turns)
            turns[-1][0].append(to_do.popleft())
            is_result = False
        elif turns and part_of(line) == "expected" and line.endswith(":"):
            is_result = True
        else:
            return []
    return [] if to_do or to_see else [("\n".join(do), "\n".join(see)) for do, see in turns]


def _filled_lines(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, cell.split("\n"))))


def _only_counts(items: dict[str, str]) -> bool:
    return list(items) == [str(n) for n in range(1, len(items) + 1)]
