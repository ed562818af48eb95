"""Reading one exact number out of text such as "Total: -$1,234.50"."""

import re
import unicodedata
from decimal import Decimal
from typing import Final

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_DIGITS
from ledger_core.model.values import shortened

_GAP: Final = "'’\u00a0\u202f\u2009 "
_CURRENCY: Final = "$€£¥₹₩₽"
_NUMBER: Final = re.compile(
    rf"(?:(?<![A-Za-z0-9])(?P<minus>-)(?:(?:[A-Z]{{0,3}}[{_CURRENCY}]|[A-Z]{{3}}) ?)?)?"
    rf"(?P<digits>(?<![A-Za-z0-9.])\.[0-9]+|[0-9]+(?:[.,][0-9]+|[{_GAP}][0-9]{{3}}(?![0-9]))*)"
)
# Accounting brackets, a detached or trailing minus, a fraction or a scale changes the meaning.
_UNCLEAR: Final = re.compile(
    rf"\([{_CURRENCY}] ?[0-9.,]+\)|\([0-9,]+\.[0-9]+\)|(?:^|:)\s*- +[{_CURRENCY}]?[0-9]"
    rf"|[0-9] ?[{_CURRENCY}]?-\s*$|[0-9] ?[¼-¾⅐-⅞]|[0-9][¹²³⁰-⁻]"
    r"|[0-9](?:[kKMB]|bn)(?![A-Za-z])|[0-9] ?(?:万|亿|千(?![克米瓦])|thousand|[mb]illion)"
)
_GROUPED: Final = re.compile(r"[1-9][0-9]{0,2}(?:_[0-9]{3})+|[1-9][0-9]?(?:_[0-9]{2})+_[0-9]{3}")


def read_number(text: str) -> int | Decimal:
    """The one number in `text`. Raises `BadInput` rather than guess, and never falls back to 0."""
    # Wide digits and signs count; superscripts, which NFKC would turn into digits, do not.
    plain = re.sub("[！-～￠-￦]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    plain = plain.replace("−", "-").replace("–", "-")
    found = list(_NUMBER.finditer(plain))
    if len(found) != 1:
        raise _refusal(text, f"holds {len(found) or 'no'} numbers")
    if _UNCLEAR.search(plain):
        raise _refusal(text, "has a sign or scale that could be read in two ways")
    digits = _without_separators(found[0]["digits"])
    if digits is None or len(digits) > MAX_DIGITS:
        raise _refusal(text, "has an ambiguous separator or too many digits")
    signed = (found[0]["minus"] or "") + digits
    return Decimal(signed) if "." in signed else int(signed)


def _without_separators(digits: str) -> str | None:
    marks = re.findall("[^0-9]", digits)
    if not marks:
        return digits
    whole, last, fraction = digits.rpartition(marks[-1])
    # One comma before three digits groups thousands; one point is always a decimal point.
    groups = last == "," and len(marks) == 1 and _GROUPED.fullmatch(f"{whole}_{fraction}")
    if last in ".," and marks.count(last) == 1 and not groups:
        if last == "," and len(marks) == 1 and len(fraction) > 2 and whole != "0":
            return None
        marks.pop()
    else:
        whole, fraction = digits, ""
    if marks and (len(set(marks)) > 1 or not _GROUPED.fullmatch(whole.replace(marks[0], "_"))):
        return None
    return re.sub("[^0-9]", "", whole) + (f".{fraction}" if fraction else "")


def _refusal(text: str, cause: str) -> BadInput:
    return BadInput(
        f"The text {shortened(text, 200)!r} {cause}. Read an element that holds exactly "
        "one number, or compare it as text."
    )


def numbers_in(text: object) -> int | Decimal | list[int | Decimal]:
    """The number in a text, or one for each text of a list."""
    if isinstance(text, str):
        return read_number(text)
    if isinstance(text, list) and all(isinstance(item, str) for item in text):
        return [read_number(item) for item in text]
    raise BadInput("Only text can be read as a number.")
