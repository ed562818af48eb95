"""Reading the one number in a text such as "Total: -$1,234.50" or "1,2 Mio. €", or refusing to.

The verifier reads every number again, so the result may depend on nothing but the text and its
language. That is why CLDR comes from `cldr.json`, which is fixed, and not from an installed Babel.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_DIGITS
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import shortened

Number = int | Decimal
Reader = Callable[[str, str | None], Number]

# A number as cases and their cells write it, whatever the target's language: see `as_written`.
WRITTEN: Final = r"-?[$€£¥￥]? ?[0-9](?:[0-9,]*[0-9])?(?:\.[0-9]+)?"

# A language tag's private part, for a mark that the plan states. No page is trusted that far.
_STATED: Final = {".": "-x-point", ",": "-x-comma"}
_TAG: Final = r"(?ai)([a-z]{2,3})(?:-[a-z]{4})?(?:-[a-z]{2}|-[0-9]{3})?\b"
# Text further from the digits than this says nothing of them.
_NEAR: Final = 60
_LONGEST_WORD: Final = 30
_PLAIN: Final[dict[int, str | None]] = {
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys([0xAD, 0x61C, 0xFEFF, *range(0x200B, 0x2010), *range(0x202A, 0x202E)]),
    **dict.fromkeys(range(0x2060, 0x206A)),
    **dict.fromkeys(map(ord, "‐‑‒–﹣"), "-"),
    **dict.fromkeys(map(ord, "➖˗"), "−"),
    **dict.fromkeys(map(ord, "’ʼ٬،⹁"), "'"),
}
_SIGN: Final = "$¢£¤¥֏؋৳฿៛\u20a0-\u20cf﷼﹩￡￥￦"

# The patterns below see the text around the digits, with ¤ for the currency next to them.
_DIGITS: Final = r"[0-9]+(?:[.,٫][0-9]+|[ '][0-9]{3}(?![0-9]))*"
# The same in a text as it was read, with any digits and any separator of groups.
_ANY_DIGITS: Final = r"\d+(?:[.,٫．，]\d+|[ \xa0\u2009\u202f'’ʼ٬]\d{3}(?!\d))*"
_GROUPS: Final = r"[1-9][0-9]{0,2}(?:_[0-9]{3})+|[1-9][0-9]?(?:_[0-9]{2})+_[0-9]{3}"
_MINUS: Final = r"(?:(?:(?<![^ :=(\[])-|−)(?:¤ ?)?|(?<=¤)[-−] ?|(?<=¤ )-)$"
_MODIFIER: Final = "-−—―⁻₋~〜≈<>≤≥≦≧±∓△▲▽▼↑↓²³¹⁰-₎¼-¾⅐-↋①-⓿❶-➓⁄"
_NUMERAL: Final = "〇一二三四五六七八九十半"
_UNCLEAR_BEFORE: Final = (
    rf"[{_MODIFIER}][ (¤+=]*$|[{_NUMERAL}百千万]$|(?<!\w)[-−](?:\S+| [^ :]{{1,4}}) ?$"
    r"|(?<![^\W\d])[,٫]$|\u202e"
)
_UNCLEAR_AFTER: Final = (
    rf"[.,]?[ ¤%)]*(?!-)[{_MODIFIER}]|[{_NUMERAL}…]|\.\.|¤?\+|¤?-(?![^\W\d])| ?¤-"
    r"| ?[^ ]{0,4} ?[-−] ?¤?$"
)
_RAISED: Final = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISED_CENTS: Final = rf"[.,]?([{_RAISED}]{{2}})"
_ACCOUNTING: Final = r"\( ?(?:¤ ?0|0 ?¤) ?\)|¤ ?\(0\)|\(0\) ?¤"


class _Notation(NamedTuple):
    decimal: str
    group: str
    currency_follows: bool


class _Cldr(msgspec.Struct):
    """Made by scripts/cldr_table.py."""

    # The zero of each system of digits.
    zeros: str
    # By language tag, where it differs from that of the shorter tag.
    notations: dict[str, _Notation]
    # For each symbol or code: whether the currencies that it stands for have three decimals.
    currencies: dict[str, frozenset[bool]]
    # Words such as "Mio". Where all languages agree on one: its exponent, and who uses it.
    scales: dict[str, tuple[int, str] | None]
    scales_before: frozenset[str]
    # English units that are scales elsewhere, as "min" is in Azerbaijani, and where they are. A
    # leading space is part of the spelling. None is for " a", as in "$5 a month": it is no scale.
    units: dict[str, str | None]
    # Plurals that name a unit or a currency in a language with a decimal comma.
    measures: frozenset[str]


class _Currency(NamedTuple):
    symbol: str
    follows: bool
    spaced: bool


class NoNumber(BadInput):
    def __init__(self, text: str, cause: str) -> None:
        super().__init__(tr("The text {text!r} {cause}.", text=shortened(text, 200), cause=cause))
        # It gives nothing of the text away.
        self.cause = cause


class _Unclear(Exception):
    def __init__(
        self, cause: str, remedy: str = tr_noop("Read an element that holds exactly one number")
    ) -> None:
        super().__init__(
            tr("{cause}. {remedy}, or compare it as text", cause=cause, remedy=tr(remedy))
        )


def read_number(text: str, language: str | None = None) -> Number:
    """The one number in `text`. Raises `NoNumber` rather than guess, and never falls back to 0.

    `language` is the tag that the page declares, which may be wrong, or one from `with_mark`.
    """
    try:
        return _read(text, (language or "").lower().replace("_", "-"))
    except _Unclear as cause:
        raise NoNumber(text, str(cause)) from None


def numbers_in(
    text: object, language: str | None = None, read: Reader = read_number, part: str | None = None
) -> Number | list[Number]:
    """The number in a text, or one for each text of a list."""
    if isinstance(text, str):
        return read(text if part is None else _narrowed(text, part), language)
    if isinstance(text, list) and all(isinstance(item, str) for item in text):
        return [read(it if part is None else _narrowed(it, part), language) for it in text]
    raise BadInput(tr("Only text can be read as a number."))


def has_several_numbers(text: str) -> bool:
    return len(list(islice(re.finditer(_ANY_DIGITS, text), 2))) > 1


def _narrowed(text: str, part: str) -> str:
    """The stretch of `text` with the one number that stands where `part` has its #.

    Only the text between numbers is searched, so no number can be found by its own digits.
    """
    pieces = re.split(f"({_ANY_DIGITS})", text)
    left, _, right = (plain_text(it).casefold() for it in part.rpartition("#"))
    # The words before it are read backwards, from the number outwards.
    leads = re.compile(rf"\W*?{re.escape(left[::-1])}" + "(?![a-z])" * left[:1].isalpha())
    follows = re.compile(rf"\W*?{re.escape(right)}")
    gaps = [plain_text(it).casefold() for it in pieces[::2]]
    found = [
        2 * n + 1
        for n, (before, after) in enumerate(pairwise(gaps))
        if leads.match(before[::-1]) and follows.match(after)
    ]
    if len(found) != 1:
        raise NoNumber(
            text,
            tr("has {count} numbers at the place of that part, and needs one", count=len(found)),
        )
    [at] = found
    before, digits, after = pieces[at - 1 : at + 2]
    # A long dash between spaces parts two phrases, as in "1 closed — 2 open".
    before = re.sub(r".*\w — ", " ", before) if at > 1 else before
    # What touches a neighbouring number belongs to that one.
    before = _apart(before) if at > 1 else before
    after = _apart(after[::-1])[::-1] if at < len(pieces) - 2 else after
    is_joined = (at > 1 and not before) or (at < len(pieces) - 2 and not after)
    if is_joined or (" " in digits and len(pieces) > 3):
        raise NoNumber(
            text, tr("does not show where that number begins and ends. Compare it as text")
        )
    return before + digits + after


def _apart(gap: str) -> str:
    """The text between two numbers, less what touches the first. Empty if it joins them: 3-5."""
    if space := re.search(r"\s", gap):
        return gap[space.start() :]
    return gap if any(map(str.isalpha, gap)) else ""


def with_mark(language: str | None, mark: str | None) -> str | None:
    """The language to read in and to record: the page's, with the mark that the plan may state.

    Only a known language, its script and its region are kept, because the tag is never masked.
    """
    tag = re.match(_TAG, (language or "").strip().replace("_", "-"))
    language = tag[0] if tag and tag[1].lower() in _cldr().notations else None
    return language if mark is None else (language or "und") + _STATED[mark]


def as_written(text: str) -> Number | None:
    """The number that a case or a cell plainly spells. A leading zero marks a code instead."""
    text = text.strip().removeprefix("+")
    if not re.fullmatch(WRITTEN, text) or re.match("[^0-9]*0[0-9,]", text):
        return None
    try:
        return _read(text, _STATED["."])
    except _Unclear:
        return None


def unit_of_amount(text: str) -> str | None:
    """If `text` is a number with no more than a currency or a per cent sign: that, or ""."""
    parts = re.fullmatch(r"(\D*+)\d[\d.,٫' ]*+(\D*+)", plain_text(text))
    if parts is None:
        return None
    unit = "".join(part.strip(f"-−+(). {_RAISED}") for part in parts.groups())
    return unit if unit in ("", "%") or _is_currency(unit) else None


def plain_text(text: str) -> str:
    """`text` without direction marks, and with one spelling for each sign and for a space."""
    return " ".join((text if text.isascii() else text.translate(_PLAIN)).split())


def key_of(word: str) -> str:
    """Case tells short words apart: kM is a Catalan billion, and km is not."""
    return word.lower() if len(word) > 2 else word


@cache
def _cldr() -> _Cldr:
    return msgspec.json.decode(Path(__file__).with_name("cldr.json").read_bytes(), type=_Cldr)


@cache
def _ascii_digits() -> dict[int, str]:
    return {ord(zero) + digit: str(digit) for zero in _cldr().zeros for digit in range(10)}


def _read(text: str, language: str) -> Number:
    before, digits, after = _split(plain_text(text))
    if not before and not after and digits.isdigit():
        return int(digits)
    _require_no_scale_before(before)
    before, currency = _currency_before(before)
    if currency:
        _require_no_scale_before(before)
    if raised := re.match(_RAISED_CENTS, after):
        after = after[raised.end() :]
    exponent, after = _scale(after, language, is_money=currency is not None)
    if currency is None:
        after, currency = _currency_after(after)
        if currency and _scale(after.partition("¤")[2], language, is_money=True)[0]:
            raise _Unclear(tr("has a scale after its currency"))
    is_plain = digits.isdigit() and not exponent
    negative = _is_negative(before, after, currency, is_plain=is_plain)
    whole, fraction = _parts(digits, language, currency, after)
    if raised:
        if currency is None or fraction or exponent:
            raise _Unclear(tr("has raised digits that may not be cents"))
        fraction = "".join(str(_RAISED.index(digit)) for digit in raised[1])
    if not negative and _is_bracketed(
        before, after, currency, is_plain, bool(fraction or exponent)
    ):
        negative = True
    if exponent:
        fraction = fraction.ljust(exponent, "0")
        whole, fraction = whole + fraction[:exponent], fraction[exponent:]
    whole = "-" * negative + whole
    return Decimal(f"{whole}.{fraction}") if fraction else int(whole)


def _split(text: str) -> tuple[str, str, str]:
    """What stands before the digits, the digits with their separators, and what follows."""
    latin = text if text.isascii() else text.translate(_ascii_digits())
    found = list(islice(re.finditer(_DIGITS, latin), 2))
    if len(found) != 1:
        raise _Unclear(tr("holds several numbers") if found else tr("holds no number"))
    (start, end), digits = found[0].span(), found[0][0]
    if len(digits) > MAX_DIGITS - _LONGEST_WORD:
        raise _Unclear(tr("has too many digits"))
    if latin is not text:
        pairs = zip(text[start:end], digits, strict=True)
        if len({ord(written) - int(digit) for written, digit in pairs if digit.isdigit()}) > 1:
            raise _Unclear(tr("mixes two systems of digits"))
    before, after = text[max(0, start - _NEAR) : start], text[end : end + _NEAR]
    if before.endswith("."):
        # The point of ".5" and "$.99" is decimal. That of "Rs.500" ends a word.
        if re.search(rf"(?:^|[-−+ :=({_SIGN}])\.$", before):
            before, digits = before[:-1], f"0.{digits}"
        elif not (_is_letter(before[-2]) or _currency_before(before)[1]):
            raise _Unclear(tr("has a point that may or may not be decimal"))
    if no_cents := re.match(r"[.,](?:--?|—)(?!\w)", after):
        digits, after = f"{digits}{after[0]}00", after[no_cents.end() :]
    return before, digits, after


def _is_letter(character: str) -> bool:
    """Of a script that parts its words with spaces, with its vowel signs and accents."""
    return (
        (character.isalpha() or "\u0300" <= character < "\u0e00")
        and not _is_unspaced(character)
        and character not in "֏؋৳׳"
    )


def _are_one_word(left: str, right: str) -> bool:
    """Whether two characters in a row are. A word ends where Latin meets another script."""
    return _is_letter(left) and _is_letter(right) and (left < "\u0370") == (right < "\u0370")


def _is_unspaced(character: str) -> bool:
    return (
        "\u0e00" <= character < "\u10a0"
        or "\u1780" <= character < "\u1800"
        or "\u2e80" <= character < "\ud800"
    )


def _words_at_start(text: str) -> Iterator[tuple[str, str]]:
    """Each way to take whole words off the start of `text`, longest first, and what is left."""
    for length in range(min(len(text), _LONGEST_WORD), 0, -1):
        if length == len(text) or not _are_one_word(text[length - 1], text[length]):
            yield text[:length], text[length:]


def _words_at_end(text: str) -> Iterator[tuple[str, str]]:
    return ((word[::-1], rest[::-1]) for word, rest in _words_at_start(text[::-1]))


def _is_currency(word: str) -> bool:
    return bool(
        re.fullmatch(rf"[A-Z]{{0,3}}[{_SIGN}]", word)
        or word.removesuffix(".") in _cldr().currencies
    )


def _currency_before(before: str) -> tuple[str, _Currency | None]:
    head = before.rstrip("-−+( ")
    for word, rest in _words_at_end(head):
        if _is_currency(word):
            gap = before[len(head) :]
            return f"{rest}¤{gap}", _Currency(word.removesuffix("."), False, " " in gap)
    return before, None


def _currency_after(after: str) -> tuple[str, _Currency | None]:
    tail = after.lstrip("-−) ")
    for word, rest in _words_at_start(tail):
        if _is_currency(word):
            gap = after[: -len(tail)]
            return f"{gap}¤{rest}", _Currency(word.removesuffix("."), True, " " in gap)
    return after, None


def _scale(after: str, language: str, *, is_money: bool) -> tuple[int, str]:
    """The exponent of a word such as "million" at the start of `after`, and what follows it."""
    tail = after.lstrip("-) ")
    gap, speaker = after[: len(after) - len(tail)], language.partition("-")[0]
    unclear = _Unclear(tr("has a scale, such as k or billion, that could be read in two ways"))
    # LAK is a currency and no lakh, but KA$ may be thousands of A$.
    if (code := re.match(r"(?:[A-Z]{3}|NT\$)(?![\w$])", tail)) and code[0] in _cldr().currencies:
        return 0, after
    for length in range(min(len(tail), _LONGEST_WORD), 0, -1):
        word, rest = key_of(tail[:length]), tail[length:]
        if word not in _cldr().scales:
            continue
        if rest and _are_one_word(word[-1], rest[0]):
            # An ending, as in "millionths", or a currency, as in "TEUR".
            currency = _currency_after(rest)[1]
            if length > 4 or (currency and not re.fullmatch("[A-Z]", currency.symbol)):
                raise unclear
            continue
        if gap + word in _cldr().units:
            if (scale_in := _cldr().units[gap + word]) is None:
                break
            if is_money or _currency_after(rest)[1] or (scale_in and rest.startswith(".")):
                raise unclear
            if speaker in _cldr().notations and speaker not in scale_in.split():
                break
            raise unclear
        exponent, speakers = _cldr().scales[word] or (None, "")
        if exponent == 0:
            break
        if not exponent or speaker not in speakers.split() or gap.strip():
            raise unclear
        rest = rest.removeprefix(".")
        if _scale(rest, language, is_money=is_money)[0]:
            raise unclear
        return exponent, rest
    return 0, after


def _require_no_scale_before(before: str) -> None:
    """Swahili says "elfu 5" for 5,000. A spelled minus is found here too."""
    head = before.rstrip("-−¤+( ")
    for start in range(max(0, len(head) - _LONGEST_WORD), len(head)):
        if (
            key_of(head[start:]) in _cldr().scales_before
            and (
                start == 0
                or not _are_one_word(head[start - 1], head[start])
                # Sinhala writes the scale straight after a currency, in the same script.
                or (not head[start].isascii() and _currency_before(head[:start])[1])
            )
        ):
            raise _Unclear(tr("has a word before its number that may change it"))


def _is_negative(before: str, after: str, currency: _Currency | None, *, is_plain: bool) -> bool:
    minus = re.search(_MINUS, before)
    rest = before[: minus.start()] if minus else before
    # TOP-10 is no debt in Tongan money.
    is_label = is_plain and currency and currency.symbol.isalpha() and before.endswith("¤-")
    if is_label or re.search(_UNCLEAR_BEFORE, rest) or re.match(_UNCLEAR_AFTER, after):
        raise _Unclear(tr("has a sign, bound or fraction that could be read in two ways"))
    return minus is not None


def _is_bracketed(
    before: str, after: str, currency: _Currency | None, is_plain: bool, has_fraction: bool
) -> bool:
    """Whether brackets make it negative, as in accounts. Those of "Cart (5)" do not."""
    outside, bracket, inside = before.rpartition("(")
    if not bracket or ")" in inside or re.search(r"\+|[^\W\d]{4}", inside):
        return False
    if re.fullmatch(_ACCOUNTING, f"{before}0{after}"):
        return True
    noun = after.partition(")")[0].strip()
    is_count = noun[:1].isalpha() and not noun.isupper() if noun else is_plain and outside
    if currency or has_fraction or not is_count:
        raise _Unclear(tr("has brackets that may or may not make it negative"))
    return False


def _parts(digits: str, language: str, currency: _Currency | None, after: str) -> tuple[str, str]:
    """The digits before and after the decimal mark."""
    marks = re.findall("[^0-9]", digits)
    if not marks:
        return digits, ""
    whole, last, fraction = digits.rpartition(marks[-1])
    is_decimal = last in ".,٫" and marks.count(last) == 1
    if is_decimal and len(marks) == 1 and last != "٫" and whole != "0" and len(fraction) > 2:
        if re.fullmatch(_GROUPS, f"{whole}_{fraction}"):
            is_decimal = _is_decimal(last, language, currency, after)
        # Chinese and Japanese texts may group by four.
        elif last == "," and not language.endswith(_STATED[","]):
            is_decimal = "," in _notation(language).decimal
    if is_decimal:
        marks.pop()
    else:
        whole, fraction = digits, ""
    if marks and (len(set(marks)) > 1 or not re.fullmatch(_GROUPS, whole.replace(marks[0], "_"))):
        raise _Unclear(tr("has separators that fit no notation"))
    return re.sub("[^0-9]", "", whole), fraction


def _notation(language: str) -> _Notation:
    while language and language not in _cldr().notations:
        language = language.rpartition("-")[0]
    return _cldr().notations.get(language, _Notation("", "", False))


def _is_decimal(mark: str, language: str, currency: _Currency | None, after: str) -> bool:
    """For "1.299" and "1,299", which are the same two numbers the other way round elsewhere.

    Pages often declare the wrong language, and thousands are far more common than three decimals.
    So a language can confirm thousands, while three decimals need a currency that has them.
    """
    for stated, suffix in _STATED.items():
        if language.endswith(suffix):
            return mark == stated
    notation = _notation(language)
    three = _cldr().currencies.get(currency.symbol, {False}) if currency else {False}
    is_sign = currency is not None and re.search(f"[{_SIGN}]", currency.symbol) is not None
    # A currency on the other side than the language puts it shows that the language is wrong.
    fits = currency is None or currency.follows == notation.currency_follows
    if True in three:
        if False not in three and fits and mark == notation.decimal:
            return True
    elif not notation.decimal:
        noun = re.match(r" ([a-z]{3,}s)\b", after)
        is_count = noun is not None and noun[1] not in _cldr().measures
        is_price = is_sign and currency and not (currency.follows or currency.spaced)
        if mark == "," and (is_count or is_price):
            return False
    elif (
        mark not in notation.decimal
        and (fits or not is_sign)
        and (currency or mark in notation.group)
    ):
        return False
    raise _Unclear(
        tr("has a separator that may mark thousands or decimals"),
        tr_noop('State the target\'s notation in the plan, as "decimal_mark": "." or ","'),
    )
