"""A title's own id and tags, parted from its words."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Final

from ledger_cases.fields import labelled
from ledger_cases.written_cases import ID, ORDINAL, TextCase

# Pictures and marks of emphasis may come first, and "Test case" may come before the id.
_OPENING: Final = re.compile(
    rf"[^\w\[【(\"'“$]{{0,8}}(?:(?i:test ?case(?: id)?):? )?(?P<bracket>[\[【(])?(?P<id>{ID})"
    r"(?(bracket)[\]】)]|(?![^\s*`:：.|]|\.\S))[*`]{0,3}"
    r"(?P<mark> ?[:：.|]| [-–—]+(?= ))?(?P<rest>.*)"
)
_CODE: Final = re.compile(rf"\W{{0,3}}({ID})(?![A-Za-z0-9])")
_COUNTED: Final = re.compile(r"\W{0,8}(\w[^\d:：]{0,24}?) ?#?\d{1,4}\** ?(?:[:：.]|[-–—] |$)(.*)")
_SERIAL: Final = re.compile(r"(.*\D)(\d+)")
_TAG: Final = re.compile(r"`?@[^\s`@]+`?")
_ONLY_IN_IDS: Final = re.compile(r"TC(?![A-Z]{1,2}\b)[A-Z]*[-_.\d]")


def has_id(title: str) -> bool:
    """Whether it opens with what can be nothing but a case's id."""
    opening = _OPENING.fullmatch(ORDINAL.sub("", title))
    return bool(opening and _ONLY_IN_IDS.match(opening["id"]))


def opens_with_code(title: str) -> bool:
    """Whether it opens with what may be an id, as "UTF-8" may."""
    return _CODE.match(title) is not None


def are_a_series(titles: Sequence[str]) -> bool:
    """Whether each opens with an id of its own, and those share their letters or count on."""
    found = [(it := _OPENING.fullmatch(title)) and _SERIAL.fullmatch(it["id"]) for title in titles]
    ids = [(it[1], int(it[2])) for it in found if it]
    counts_on = all(b == a + 1 for (_, a), (_, b) in pairwise(ids))
    return 1 < len(set(ids)) == len(titles) and (counts_on or len(dict(ids)) == 1)


def is_counted(title: str) -> bool:
    """Whether it opens like "Test case 3"."""
    counted = _COUNTED.fullmatch(title)
    return bool(counted and labelled(counted[1]) == "title")


def names_one_case(title: str) -> bool:
    return has_id(title) or is_counted(title)


def is_nameless(title: str) -> bool:
    """Whether it is just an id or a number."""
    opening = _OPENING.fullmatch(title)
    is_id = bool(opening and not opening["rest"].strip(" *"))
    return is_id or (is_counted(title) and uncounted(title) == title)


def take_ids(cases: Sequence[TextCase], *, is_list: bool = False) -> None:
    """Move each id from its title. "UTF-8" is one only if all the titles open with such a word."""
    every = cases
    # A list's items are sentences, which may well open with a product's code.
    if is_list and not all(case.title.startswith(("[", "【")) for case in cases):
        cases = [case for case in cases if "TC" in case.title]
    openings = [_OPENING.fullmatch(ORDINAL.sub("", case.title)) for case in cases]
    are_marked = all(it and (it["mark"] or it["bracket"]) for it in openings)
    ids = {it["id"] for it in openings if it}
    series = {it.rstrip("0123456789") for it in ids}
    is_series = all(it and (it["bracket"] or not is_list) for it in openings)
    is_series &= len(ids) > len(series)
    for case, opening in zip(cases, openings, strict=True):
        is_sure = opening and (_ONLY_IN_IDS.match(opening["id"]) or opening["id"] == case.id)
        if opening and (is_sure or (is_series if is_list else are_marked or is_series)):
            case.id = case.id or opening["id"]
            title = opening["rest"].strip(" *") or case.title
            if is_list:
                first, gap, rest = case.text.partition("\n")
                is_bold = first.startswith("**") and first.rstrip().endswith("**")
                case.text = (f"**{title}**" if is_bold else title) + gap + rest
            case.title = title
    if is_list and not any(case.id for case in every):
        _key_by_codes(every)


def _key_by_codes(cases: Sequence[TextCase]) -> None:
    """A series of codes that open all the items tells them apart, but stays in their words."""
    codes = [it[1] for case in cases if (it := _CODE.match(case.title))]
    if len({it.rstrip("0123456789") for it in codes}) == 1 < len(set(codes)) == len(cases):
        for case, code in zip(cases, codes, strict=True):
            case.id = code


def take_tags(case: TextCase, path: Path) -> None:
    words = case.title.split(" ")
    tags: list[str] = []
    while len(words) > 1 and _TAG.fullmatch(words[-1]):
        tags.append(words.pop())
    case.tag(reversed(tags), path)
    case.title = " ".join(words)


def uncounted(title: str) -> str:
    """Without a number that only counts the cases, so that one can be put in between."""
    counted = _COUNTED.fullmatch(title) if is_counted(title) else None
    return (counted[2].strip(" *") if counted else ORDINAL.sub("", title).strip()) or title
