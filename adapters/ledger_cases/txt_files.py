"""TXT files: a case on each line."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Final

from ledger_cases.files import Reader
from ledger_cases.gherkin_lines import gherkin_outcomes
from ledger_cases.text_files import TABLE_RULE, indent_of, part_of, title_of
from ledger_cases.titles import take_ids
from ledger_cases.written_cases import TextCase, WrittenFile
from ledger_core.errors import BadInput

_NUMBERED: Final = re.compile(r"1[.)、．）](?![0-9])")


def txt_cases(path: Path, reader: Reader) -> WrittenFile:
    numbered = enumerate(io.StringIO(reader.text(path), newline=""), 1)
    filled = ((number, line.rstrip()) for number, line in numbered if not line.isspace())
    lines = list(islice(filled, reader.limits.instances + 1))
    reader.require_few(len(lines), path, "lines")
    if not lines:
        raise BadInput(f"{path}: there are no cases. Write one case on each line.")
    for number, cause in _lines_that_are_no_cases(lines):
        raise BadInput(
            f"{path}:{number}: {cause}, but in a TXT file each line is a whole case. Put each "
            "case on one line, or in a Markdown file under a heading of its own. Gherkin goes in a "
            ".feature file."
        )
    cases = [TextCase(number, title_of(line), line.strip()) for number, line in lines]
    take_ids(cases, is_list=True)
    warnings = [
        f"{path}:{number}: each numbered line is read as a case of its own. If that is right, "
        "give --layout list. If the lines are steps, put each case on one line."
        for (number, line), _ in pairwise(lines)
        if _NUMBERED.match(line.lstrip()) and reader.reading(path).layout != "list"
    ]
    how = ["Read with a case on each line."]
    return WrittenFile(cases, how, is_list=True, warnings=warnings[:1])


def _lines_that_are_no_cases(lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    yield from ((number, "this is a step in Gherkin") for number in gherkin_outcomes(lines))
    for number, line in lines:
        if part_of(line) or ("\t" in line and "expected" in map(part_of, line.split("\t"))):
            yield number, "this line is a part of a case"
        if "|" in line and TABLE_RULE.fullmatch(line):
            yield number, "this is a table"
    starts = [n for (_, above), (n, line) in pairwise(lines) if _opens_steps(above, line)]
    yield from ((number, "numbered steps start here") for number in starts[: len(starts) > 1])
    for (_, above), (number, first), (_, second) in zip(lines, lines[1:], lines[2:], strict=False):
        if min(indent_of(first), indent_of(second)) > indent_of(above) + 1:
            yield number, "these lines are indented under the one above"


def _opens_steps(above: str, line: str) -> bool:
    return bool(_NUMBERED.match(line.lstrip())) and not _NUMBERED.match(above.lstrip())
