"""A case as its file gives it, and what follows from that: its key, its tags and its task.

Only the words that say what to do and to expect go into the task. So an edit of an id, a tag or a
priority asks nothing of an agent, and leaves the lock as it is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from attrs import Factory, define

from ledger_cases.fields import Named, is_word
from ledger_core.errors import BadInput

# TC-12, TC_LOGIN_003, C1204, CT01.2: capitals first, and a number last. Small letters, as in
# tc-12, must be too few to be a word such as "step".
ID: Final = (
    r"(?:[A-Z][A-Z0-9]{0,15}|[a-z]{1,2}[0-9]{0,3}(?=[-_][0-9]))"
    r"(?:[-_.][A-Za-z0-9]{1,20}){0,5}(?<=[0-9])[a-z]?"
)
ORDINAL: Final = re.compile(r"^\d+(?:\.\d+)*+(?:[.)] |[、．）])")
_ID_TAG: Final = re.compile(r"(?i:(?:id|key|tms(?:link)?|testcase(?:id)?)[:=](.+)|(tc[-_]?.*\d))")
_TAG_WITH_VALUE: Final = re.compile(r"([\w-]+)(?:[:=](.*)|\((.*)\))?")
_SKIP_TAGS: Final = ("skip", "ignore", "disabled")


@define(eq=False)
class TextCase:
    line: int
    title: str = ""
    # The case's own words, and the text that it shares with other cases.
    text: str = ""
    context: str = ""
    # The headings that it stands under.
    group: str = ""
    sheet: str = ""
    id: str | None = None
    tags: list[str] = Factory(list)
    known_failure: str | None = None
    skip: str | None = None
    rows: tuple[dict[str, str], ...] = ()
    # What tells it from the other cases that one outline makes.
    variant: str = ""

    def place(self, path: object) -> str:
        return place_in(path, self.sheet, self.line)

    def take(self, field: Named, value: str, path: Path) -> None:
        """Keep what a column or a label says about the case."""
        if not any(map(str.isalnum, value := value.strip("*` \n"))) and value not in ("✓", "✔"):
            return
        if field == "id":
            self._identify(value, path)
        elif field == "tags":
            apart = (
                r"[,;，；、\n]|\s(?=`?@)"
                if re.search(r"[,;，；、\n]", value)
                else r"\s+(?![^(]{0,200}\))"
            )
            self.tag(re.split(apart, value), path)
        elif field in ("priority", "section"):
            self.tags.append(f"{field}:{' '.join(value.split())}")
        elif field == "known_failure" and not is_word(value, "no"):
            self._fails(None if is_word(value, "yes") else value, path)
        elif field == "skip" and not is_word(value, "no"):
            is_reason = not is_word(value, "yes") and any(map(str.isalnum, value))
            self.skip = value if is_reason else "The case file skips it."

    def tag(self, tags: Iterable[str], path: Path) -> None:
        for tag in filter(None, (it.strip("`* ").removeprefix("@") for it in tags)):
            parts = _TAG_WITH_VALUE.fullmatch(tag)
            name, value = (parts[1].lower(), parts[2] or parts[3]) if parts else ("", None)
            if identifier := _ID_TAG.fullmatch(tag):
                self._identify(identifier[1] or identifier[2], path)
            elif name.replace("-", "_") == "known_failure":
                self._fails(value, path)
            else:
                self.tags.append(tag)
                if name in _SKIP_TAGS:
                    self.skip = value or f"It has the tag @{tag}."

    def _identify(self, identifier: str, path: Path) -> None:
        if self.id not in (None, identifier):
            raise BadInput(
                f"{self.place(path)}: this case has two ids, {self.id} and {identifier}. Keep one."
            )
        self.id = identifier

    def _fails(self, ticket: str | None, path: Path) -> None:
        if not ticket:
            raise BadInput(
                f"{self.place(path)}: a known failure needs its ticket. Write it like BUG-12, or "
                "as a tag like @known_failure:BUG-12."
            )
        self.known_failure = ticket


class WrittenFile(NamedTuple):
    cases: list[TextCase]
    # How the file was read, in sentences.
    how: list[str]
    # A list's cases have no titles, only first lines.
    is_list: bool = False
    # Where it may have been meant otherwise, though nothing in it says so. Each names its line.
    warnings: Sequence[str] = ()


def place_in(path: object, sheet: str, line: int) -> str:
    return f"{path}[{sheet}]:{line}" if sheet else f"{path}:{line}"


def labelled_text(label: str, text: str, indent: str = "") -> str:
    """All of `text` stands on the label's line or is indented under it, so it stays the label's."""
    lines = [line.rstrip() for line in text.strip().split("\n") if line.strip()]
    if len(lines) == 1:
        return f"{indent}{label} {lines[0]}".replace("： ", "：", 1)
    return "\n".join([indent + label, *(f"{indent}  {line}" for line in lines)])


def keys_of(cases: Sequence[TextCase], path: Path, *, is_list: bool) -> list[str | None]:
    """Each case's id, else its title, or as much more as tells it from the others.

    Only a list may hold cases that are exactly alike, and those get None.
    """

    def key(case: TextCase, words: str, group: str = "") -> str:
        own = case.id or (f"{group}: " if group else "") + unnumbered(words.lstrip("# "))
        return f"{own} ({case.variant})" if case.variant else own

    keys = [key(case, case.title) for case in cases]
    # A heading or a row has a title of its own, so its key can outlive an edit of its steps.
    for by_text, by_group in ((is_list, not is_list), (True, True)):
        uses = Counter(keys)
        keys = [
            key(case, case.text if by_text else case.title, case.group if by_group else "")
            if uses[old] > 1
            else old
            for case, old in zip(cases, keys, strict=True)
        ]
    first: dict[str, TextCase] = {}
    for case, it in zip(cases, keys, strict=True):
        if (other := first.setdefault(it, case)) is not case and (case.id or not is_list):
            cause = f"has the id {case.id}" if case.id else "has the same name and words"
            raise BadInput(
                f"{case.place(path)}: the case at {other.place(path.name)} {cause} too. Give each "
                "case an id or a name of its own."
            )
    uses = Counter(keys)
    return [it if uses[it] == 1 else None for it in keys]


def unnumbered(text: str) -> str:
    return " ".join(ORDINAL.sub("", text).split()) or text
