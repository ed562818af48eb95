"""Cases in plain language: the keywords that mark the parts of a case."""

import re
from typing import Final, Literal

from ledger_cases.fields import labelled
from ledger_cases.files import with_line_feeds

Part = Literal["preconditions", "steps", "expected"]

# These keywords are the syntax of a case with parts. No other word of a case is interpreted.
_EXPECTED: Final = re.compile(
    r"(?i)[\W_]{0,12}+(?:[0-9]{1,3}[.)、][\W_]{0,6}+)?(?:expected (?:result|outcome|behavio|output)"
    r"|(?:预期|期望)结果|(?:expect(?:ed|ations?|s)?|预期|期望)(?:[*_]| ?[-–—→=](?!\w)|$))"
)
_KEYWORD: Final = re.compile(
    r"(?i)(?P<expected>expect(?:ed(?: [\w()/]+){0,2}|ations?|s)?|(?:预期|期望|期待)\w{0,4})"
    r"|(?P<steps>(?:test )?steps?(?: [0-9]+| to \w+)?|(?:测试|操作|用例)?步骤 ?[0-9]*)"
    r"|(?P<preconditions>pre-?(?:condition|requisite)s?|test (?:data|environment)"
    r"|前[置提]条件|测试(?:数据|环境))"
)
_LABEL: Final = re.compile(
    r"[\W_]{0,12}+(?:[0-9]{1,3}[.)、][\W_]{0,6}+)?(?P<words>[^\W_][^:：*_|\n]{0,40}+)"
    r"[*_ ]{0,4}+(?:(?P<colon>[:：])(?!//)|$)"
)
_TITLE: Final = re.compile(r"(?:#+ +)?(?:\*\*([^*]+)\*\*|(.*))", re.S)
# Words that demand a check. None picks a value.
CUE: Final = re.compile(
    r"(?i)(?<![A-Za-zÀ-ɏ_-])(?:verif(?:y|ies)|should|must|expect(?:s|ed)?|ensure|assert"
    r"|soll(?:te)?n?|muss|müssen|erwartet|prüfen?|deb(?:e|ería)n?|verificar?|esperado)"
    r"(?![A-Za-zÀ-ɏ_-])|验证(?![码器])|断言|预期|期望|(?<![响对相适供反回效])应(?![用答付收聘])"
    r"|はず|べき|期待"
)
TABLE_RULE: Final = re.compile(r"(?=.*\|)(?=.*-)[-:| \t]+")


def title_of(text: str) -> str:
    """The first line. It is never shortened: masking would miss a secret that was cut in two."""
    title = _TITLE.fullmatch(with_line_feeds(text).partition("\n")[0].strip())
    assert title
    return (title[1] or "").strip() or title[0 if title[1] else 2]


def label_of(line: str) -> str | None:
    """The few words before a line's colon, in any language."""
    label = _LABEL.match(" ".join(line[:200].split()))
    return label["words"].strip().casefold() if label and label["colon"] else None


def part_of(line: str) -> Part | None:
    """The part of a case that this line opens, by a keyword that stands alone or before a colon."""
    if _EXPECTED.match(line := " ".join(line[:200].split())):
        return "expected"
    label = _LABEL.match(line)
    keyword = label and _KEYWORD.fullmatch(label["words"].strip())
    if not label:
        return None
    if not keyword:
        field = labelled(label["words"])
        return field if field in ("preconditions", "steps", "expected") else None
    if keyword["expected"]:
        # With no colon, "Expected delivery date" is a sentence or a title.
        return "expected" if label["colon"] else None
    return "steps" if keyword["steps"] else "preconditions"


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(4))
