"""A case's words: which must be quoted, which must lie in a check, and where each quote stands.

Nothing here reads a sentence. It knows the file's structure, and one short list of cue words.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Final

from ledger_cases import TABLE_RULE, gherkin_outcomes, indent_of, label_of, part_of, sentences
from ledger_cases.fields import words_for
from ledger_cases.text_files import CUE
from ledger_guide.literals import Written, literals_in

# The number or id that opens a line, a list item, a heading or a table's row.
_NUMBERING: Final = re.compile(
    r"(?m)^[ \t>|#*+-]*+(?:\[[ xX]\] |[(（]?(?:\d{1,3}(?:\.\d+)*|[a-z])(?:[.)](?!\d)|[）、．]| *\|)"
    r"|[A-Z]+[-_]?\d[\d.]*(?:\** ?[:：|]| -))|^#+ (?:[A-Z]+[-_]?)?\d[\d.]*|[-=]>|^[ \t]*>"
    r"|^[ \t>|#*+-]*+(?:[A-Z]+[-_]\d+(?=[,，、]|\*\*)|[\[【][A-Z]+[-_]\d+)"
    r"|^[ \t]*(?:```|~~~)\w+$|<br ?/?>|(?<=[|>;；。]) ?\d{1,2}[.)、](?!\d)"
)
# One word before a colon, as in "Given:", only names what follows it.
_OPENING_LABEL: Final = re.compile(r"(?m)^[ *]*+(?:[A-Za-zÀ-ɏ]{2,16} ?\**:[* ]|[^\W\d]{2,4}\**：)")
_INLINE_LABEL: Final = re.compile(
    r"(?:(?<=[.;,] )|(?<=[。；，]))([^.;,。；，:：]{1,40}[:：]).*?(?:[.] |。|$)"
)
_ITEM: Final = re.compile(r"\s*(?:[-+*] |\d+[.)、])")
_STEP_NUMBER: Final = re.compile(r"(?m)^[ \t]*(\d{1,2})[.)、](?!\d)")
_STEP: Final = "|".join(words_for("step"))
_STEP_REFERENCE: Final = re.compile(
    rf"(?i)(?<![A-Za-z])(?:{_STEP}) ?(\d{{1,2}})(?![.,]?\d)|第 ?(\d{{1,2}}) ?(?:{_STEP})"
)
# How far into a sentence "After step 2" may stand. Later on, it is more likely "as in step 2".
_OPENING: Final = 24
# A quote may differ from the case in these, and in capitals.
_IGNORED: Final = frozenset("\"'“”„‘’‚「」『』«»`*|\\")
_SIGNS: Final = frozenset("<>=≤≥≠")


def bare(text: str) -> list[tuple[int, str]]:
    """The characters by which a quote is matched, each with its place."""
    return [
        (place, letter.lower()[0])
        for place, letter in enumerate(text)
        if letter not in _IGNORED and not letter.isspace()
    ]


def own_start(task: str, name: str) -> int:
    """Where the case's own words begin, after the context that its file gave it."""
    opening = rf"(?:\A|(?<=\n\n))[#* ]*{re.escape(name.strip())}"
    # A heading of the context may start with the case's name.
    found = re.search(rf"(?m){opening}[#* ]*$", task) or re.search(opening, task)
    return found.start() if found else 0


class CaseText:
    """Places are indexes into `text`, which is the task and then what the operator has added."""

    def __init__(self, task: str, name: str = "", additions: Sequence[str] = ()) -> None:
        self.text = "\n\n".join([task, *additions])
        self.own = range(own_start(task, name), len(task))
        letters = bare(self.text)
        self._places, self._bare = [n for n, _ in letters], "".join(it for _, it in letters)
        structure = {n for it in _NUMBERING.finditer(self.text) for n in range(*it.span())}
        expected = self._expected_part(structure)
        # What must be quoted.
        self.words = {
            n for n in self.own if self.text[n].isalnum() or self.text[n] in _SIGNS
        } - structure
        self.literals = [it for it in literals_in(self.text) if it.end - 1 not in structure]
        self._references = dict(self._step_references(expected))
        self.literals = [it for it in self.literals if it.start not in self._references]
        self._in_literals = {n for it in self.literals for n in range(it.start, it.end)}
        cues = {n for it in CUE.finditer(self.text) for n in range(*it.span())} - self._in_literals
        # What the file's structure marks as expected, and all that must lie in a check.
        self.expected = expected & self.words
        self.demanded = self.expected | (cues & self.words)
        labels = {n for it in _OPENING_LABEL.finditer(self.text) for n in range(*it.span())}
        self.words -= labels - self.demanded
        first, _, rest = self.text[self.own.start : self.own.stop].partition("\n")
        title = range(self.own.start, self.own.start + len(first))
        # A heading only names what the lines under it spell out.
        opens_steps = (
            first[-1:].isalnum() and not _ITEM.match(first) and re.match(r"\s*1[.)、]", rest)
        )
        is_title = bool(first.startswith(("#", "**")) or opens_steps) and not self.words <= set(
            title
        )
        self.title = title if is_title else range(0)
        self.sums_up = is_title and not self.demanded <= set(title)
        if self.sums_up:
            self.demanded -= set(title)

    def _expected_part(self, structure: set[int]) -> set[int]:
        """Labels and table headers on the way are added to `structure`."""
        found = re.finditer(".*", self.text[self.own.start : self.own.stop])
        lines = [(self.own.start + it.start(), it[0]) for it in found if it[0].strip()]
        thens, expected = set(gherkin_outcomes(lines, with_ands=True)), set[int]()
        opener: str | None = None
        columns: list[bool] = []
        is_indented, parts = False, [part_of(line) for _, line in lines]
        for index, (start, line) in enumerate(lines):
            whole = range(start, start + len(line))
            # Whatever is indented under "Expected" is expected, even if it looks like a label.
            was_indented = is_indented
            is_label = opener is not None and part_of(opener) == "expected"
            if is_indented := is_label and indent_of(line) > indent_of(opener or ""):
                expected.update(whole)
                continue
            if was_indented and (opener or "").rstrip().endswith((":", "：")):
                opener = None
            cells = list(re.finditer(r"(?:\\\||[^|])+", line)) if "|" in line else []
            if cells and index + 1 < len(lines) and TABLE_RULE.fullmatch(lines[index + 1][1]):
                columns = [part_of(cell[0].strip("* ") + ":") == "expected" for cell in cells]
                structure.update(whole)
            elif cells and any(columns):
                for cell, is_expected in zip(cells, columns, strict=False):
                    expected.update(whole[cell.start() : cell.end()] if is_expected else ())
            elif (part := parts[index]) is not None or start in thens:
                label = re.match(r"[^:：]{1,50}[:：](?!//)|[#* ]*[\w ()/]{1,24}[* ]*$", line)
                if part and label and (label[0][-1] in ":：" or line.lstrip()[0] in "#*"):
                    structure.update(whole[: label.end()])
                # "Step 1:" may open a result, where one list has the results of all the steps.
                is_result = is_label and part == "steps" and _is_bare(opener or "")
                is_result &= parts.count("expected") == 1 and not _is_bare(line)
                if not is_result:
                    opener = line if part in ("expected", None) else None
                expected.update(whole if opener else ())
            elif opener is not None and _continues(opener, line, self.text[start - 2] == "\n"):
                expected.update(whole)
            else:
                opener, columns = None, []
                for label in _INLINE_LABEL.finditer(line):
                    if part_of(label[1]) == "expected":
                        structure.update(whole[label.start() : label.end(1)])
                        expected.update(whole[label.end(1) : label.end()])
        return expected

    def _step_references(self, expected: set[int]) -> Iterator[tuple[int, int]]:
        """Where each number such as that of "after step 2" stands, and where its step ends."""
        found = _STEP_NUMBER.finditer(self.text, self.own.start, self.own.stop)
        steps = [it for it in found if it.start() not in expected]
        ends = [*(it.start() for it in steps[1:]), self.own.stop]
        tokens = {it.start for it in self.literals if it.form == "token" and it.text.isdigit()}
        # Where the numbers start again, it is not clear which step one means.
        if [int(it[1]) for it in steps] == list(range(1, len(steps) + 1)):
            for it in _STEP_REFERENCE.finditer(self.text, self.own.start, self.own.stop):
                start, number = it.start(it.lastindex or 0), int(it[1] or it[2])
                if start in tokens and 0 < number <= len(steps):
                    yield start, ends[number - 1]

    def holds_after(self, check: range) -> int:
        """Where the words end that are to be done before it.

        That is here, unless its sentence is a result that opens by naming a step.
        """
        before = [at for at in self._references if at < check.stop]
        if not before:
            return check.stop
        at, quoted = before[-1], self._in_literals
        starts = (it.start for it in sentences(self.text) if it.start - 1 not in quoted)
        start = max((it for it in starts if it <= check.start), default=0)
        opens = 0 <= at - start <= _OPENING and quoted.isdisjoint(range(start, at))
        opens &= at in self.expected or not _STEP_NUMBER.match(
            self.text, self.text.rfind("\n", 0, at) + 1
        )
        return min(check.stop, self._references[at]) if opens else check.stop

    def occurrences(self, quote: str) -> list[range]:
        sought = "".join(letter for _, letter in bare(quote))
        starts = re.finditer(f"(?={re.escape(sought)})", self._bare) if sought else ()
        return [
            range(self._places[it.start()], self._places[it.start() + len(sought) - 1] + 1)
            for it in starts
        ]

    def placed(self, quotes: Sequence[tuple[str, str]]) -> list[range | None]:
        """Where each quote stands, given with its kind. Equal ones take its occurrences in turn."""
        found = [self.occurrences(quote) for _, quote in quotes]
        spans: list[range | None] = [None] * len(quotes)
        # A title needs no quote, and may repeat a step's words.
        due = self.words - set(self.title)
        left, left_by_kind = set(due), {kind: set(due) for kind, _ in quotes}
        for n in sorted(range(len(quotes)), key=lambda n: (len(found[n]) > 1, -len(quotes[n][1]))):
            pools = left, left_by_kind[quotes[n][0]], self.words
            if found[n]:
                scored = ([len(pool.intersection(it)) for pool in pools] for it in found[n])
                spans[n] = span = max(zip(scored, found[n], strict=True), key=lambda it: it[0])[1]
                left.difference_update(span)
                pools[1].difference_update(span)
        return spans

    def stretches(self, places: Iterable[int]) -> Iterator[str]:
        """The text at `places`, in runs that no other word breaks."""
        chosen = set(places)
        for is_chosen, run in groupby(sorted(self.words), chosen.__contains__):
            if is_chosen and (members := list(run)):
                start, stop = members[0], members[-1] + 1
                yield self.text[start : stop + self.text.startswith("}", stop)]

    def literals_at(self, spans: Iterable[range]) -> list[Written]:
        spans = list(spans)
        return [it for it in self.literals if any(overlaps(it, span) for span in spans)]


def overlaps(literal: Written, span: range) -> bool:
    return literal.start < span.stop and span.start < literal.end


def _is_bare(label: str) -> bool:
    """Whether the line has nothing after its label."""
    return not re.search(r"[:：][*_ ]*[^*_ ]", label)


def _continues(opener: str, line: str, after_gap: bool) -> bool:
    """Whether `line` still belongs to the expected part that the line `opener` began."""
    if part_of(opener) is None:
        return False
    if line.lstrip().startswith("#") or (label_of(line) and not _ITEM.match(line) and after_gap):
        return False
    if indent_of(line) != indent_of(opener) or _ITEM.match(opener):
        return indent_of(line) > indent_of(opener)
    return _is_bare(opener) or not (after_gap or _ITEM.match(line) or label_of(line))
