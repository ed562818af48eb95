"""Dates and instants: reading them from text, and how two of them stand to each other.

Nothing here asks the machine for its clock, zone or locale, because the verifier does it all again.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from ledger_core.model.numbers import plain_text
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import TAG, Value

# Times are whole numbers of these parts of a second, so that no digit is rounded.
_PLACES: Final = 18
_SECOND: Final = 10**18
_MINUTE: Final = 60 * _SECOND
_DAY: Final = 24 * 60 * _MINUTE
# How far a zone can be behind UTC, and ahead of it.
_WEST, _EAST = -12 * 60 * _MINUTE, 14 * 60 * _MINUTE
_SHORTEST, _LONGEST = 8, 80
_MONTHS: Final = "jan feb mar apr may jun jul aug sep oct nov dec"
_CLOCK: Final = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
_ZONE: Final = r"(?P<zone>z|utc|gmt|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_ISO: Final = rf"(?ai)(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)(?:[t ]{_CLOCK} ?{_ZONE}?)?"
_HTTP: Final = (
    rf"(?ai)(?:mon|tue|wed|thu|fri|sat|sun), (?P<day>\d\d?)[ -]"
    rf"(?P<month>{_MONTHS.replace(' ', '|')})[ -](?P<year>\d{{4}}) {_CLOCK} {_ZONE}"
)
# A year outside these is of another calendar, or no year.
_YEAR: Final = r"(?:1[89]|2[01])[0-9]{2}"
_TIME: Final = rf"(?a)(?<!\d){_CLOCK}(?: ?(?P<half>[ap])\.? ?m\.?)?$"
_YEAR_FIRST: Final = (
    rf"(?a)({_YEAR}) ?([-./年년]) ?(\d\d?) ?(?:\2|月|월) ?(\d\d?) ?[.日일]?"
    r"(?: ?[(（]?(?:星期|周|週)?[一二三四五六日天月火水木金土월화수목금토일](?:曜日|요일)?[)）]?)?"
)
_YEAR_LAST: Final = rf"(?a)(\d\d?)([-./]) ?(\d\d?)\2 ?({_YEAR})\.?"

_PIECE: Final = re.compile(r"[0-9]+|[年月日년월일]|[^\W0-9年月日년월일]+")
# On either side of the year. An instant with its fraction and its offset has the most.
_MOST_PIECES: Final = 11

_NO_ZONE: Final = tr_noop(
    "it depends on a time zone that is not given. Give both a time and an offset"
)
_NO_TIME: Final = tr_noop("the actual date has no time of day. Expect a date alone")
_TWO_DAYS: Final = tr_noop(
    "the date can be read in two ways, as 03/04/2027 can. Read its datetime attribute, or compare "
    "it with text that is written alike"
)


class Undecided(Exception):
    """The operands allow both answers. Its argument says why."""


class Moment(NamedTuple):
    """A date or an instant, as it is written."""

    # One ordinal, or several if the text can be read in several ways.
    days: tuple[int, ...]
    # Since midnight. None for a date alone.
    time: int | None = None
    # How far ahead of UTC it is, if it says.
    offset: int | None = None
    # ISO 8601 or an HTTP date, and not as a page shows it.
    is_standard: bool = True

    @property
    def instant(self) -> int:
        return self.days[0] * _DAY + (self.time or 0) - (self.offset or 0)

    @property
    def form(self) -> tuple[bool, bool, bool]:
        """Two of one standard form are equal just if their instants are."""
        return self.is_standard, self.time is None, self.offset is None


class _Table(msgspec.Struct):
    day_first: frozenset[str]
    months: dict[str, list[str]]
    others: dict[str, str]


def moment(value: Value, language: str | None = None) -> Moment | None:
    """The date or instant that the whole of `value` is, if it is one."""
    if type(value) is dict and value.get(TAG) in ("date", "datetime"):
        value = value.get("text")
    if type(value) is not str or not _SHORTEST <= len(value) <= _LONGEST:
        return None
    return _read(value, language) if _has_year(value) else None


def is_dated(value: Value) -> bool:
    """Whether `value` is a date or an instant, or a list of nothing else."""
    return bool(value) and all(map(moment, value if isinstance(value, list) else [value]))


def dates_in(text: str, language: str | None = None) -> list[str]:
    """The dates and instants that `text` holds, each as it is written there."""
    if moment(text, language):
        return [text]
    pieces, spans = list(_PIECE.finditer(text)), set[tuple[int, int]]()
    for at, year in enumerate(pieces):
        near = range(1, _MOST_PIECES) if re.fullmatch(_YEAR, year[0]) else range(0)
        for before, after in product((0, *near), near):
            run = pieces[max(0, at - before) : at + after]
            # In "March 2030 12 items", the 12 is no day.
            is_in_order = run[0] is year or any(it[0].isdigit() for it in run[: run.index(year)])
            if is_in_order and moment(text[run[0].start() : run[-1].end()], language):
                spans.add((run[0].start(), run[-1].end()))
    found, reach = [], 0
    for start, end in sorted(spans, key=lambda it: (it[0], -it[1])):
        if end > reach:
            found.append(text[start : (reach := end)])
    return found


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\s0-9.,،'’()/-]+", plain_text(text).lower())


_has_year: Final = re.compile("[0-9]{4}").search


@lru_cache(maxsize=4096)
def _read(text: str, language: str | None) -> Moment | None:
    try:
        if found := re.fullmatch(_ISO, text) or re.fullmatch(_HTTP, text):
            name = found["month"].lower()
            month = int(name) if name.isdigit() else _MONTHS.split().index(name) + 1
            day = date(int(found["year"]), month, int(found["day"])).toordinal()
            return Moment((day,), _time(found), _offset(found["zone"]))
        text, seconds = plain_text(text).lower(), None
        if time := re.search(_TIME, text):
            text, seconds = text[: time.start()].rstrip(", "), _time(time, time["half"])
    except ValueError:
        return None
    days = set()
    for parts in _as_shown(text, (language or "").lower().partition("-")[0]):
        with suppress(ValueError):
            days.add(date(*map(int, parts)).toordinal())
    return Moment(tuple(sorted(days)), seconds, None, is_standard=False) if days else None


def _time(time: re.Match[str], half: str | None = None) -> int | None:
    if time["hour"] is None:
        return None
    hour, minute, text = int(time["hour"]), int(time["minute"]), time["second"] or "00"
    second = int(text[:2] + text[3:].ljust(_PLACES, "0"))
    if hour > (12 if half else 23) or minute > 59 or text[:2] > "60" or len(text[3:]) > _PLACES:
        raise ValueError
    return (
        (hour % 12 + 12 * (half == "p") if half else hour) * 60 * _MINUTE
        + minute * _MINUTE
        + second
    )


def _offset(zone: str | None) -> int | None:
    if zone is None or zone.isalpha():
        return None if zone is None else 0
    digits = zone[1:].replace(":", "")
    return (int(digits[:2]) * 60 + int(digits[2:] or 0)) * (-_MINUTE if zone[0] == "-" else _MINUTE)


def _as_shown(text: str, language: str) -> Iterator[tuple[str, str | int, str]]:
    """Each year, month and day that the text can mean."""
    if found := re.fullmatch(_YEAR_FIRST, text):
        yield found[1], found[3], found[4]
    elif found := re.fullmatch(_YEAR_LAST, text):
        yield found[4], found[3], found[1]
        if found[2] != "." or language not in _table().day_first:
            yield found[4], found[1], found[3]
    elif len(numbers := sorted(re.findall("[0-9]+", text), key=len)) == 2:
        day, year = numbers
        if len(day) <= 2 and re.fullmatch(_YEAR, year):
            words = words_of(text)
            # A page's language is often wrong, so it only settles what languages differ on.
            months = _months(words, language) or {
                month for other in _table().months for month in _months(words, other)
            }
            yield from ((year, month, day) for month in months)


def _months(words: list[str], language: str) -> set[int]:
    """The month that the words name, if the others are all part of a date in that language."""
    if language not in _table().months:
        return set()
    months, others = _vocabulary(language)
    return {
        months[word]
        for at, word in enumerate(words)
        if word in months and others.issuperset(words[:at] + words[at + 1 :])
    }


@cache
def _table() -> _Table:
    return msgspec.json.decode(Path(__file__).with_name("months.json").read_bytes(), type=_Table)


@cache
def _vocabulary(language: str) -> tuple[dict[str, int], set[str]]:
    table = _table()
    months = enumerate(table.months[language], 1)
    return {w: n for n, words in months for w in words.split()}, {*table.others[language].split()}


def stands(actual: Moment, orders: tuple[int, ...], expected: Moment, zone: int | None) -> bool:
    """Whether `actual` is before (-1), at (0) or after (1) `expected`, as one of `orders` says.

    `zone` is where an expected date is meant, in minutes ahead of UTC. Raises `Undecided`.
    """
    answers = set()
    for one, other in product(actual.days, expected.days):
        possible, why = _orders(
            actual._replace(days=(one,)), expected._replace(days=(other,)), zone
        )
        answers |= (these := {order in orders for order in possible})
        if len(these) > 1:
            raise Undecided(tr(why))
    if len(answers) > 1:
        raise Undecided(tr(_TWO_DAYS))
    return answers.pop()


def _orders(actual: Moment, expected: Moment, zone: int | None) -> tuple[range, str]:
    if expected.time is None:
        first, last = _days_of(actual, expected.days[0], zone)
        return _span(first - expected.days[0], last - expected.days[0]), _NO_ZONE
    if actual.time is None:
        first, last = _days_of(expected, actual.days[0], None)
        if first == last == actual.days[0] and not _is_whole_day(expected):
            return _span(-1, 1), _NO_TIME
        return _span(actual.days[0] - last, actual.days[0] - first), _NO_ZONE
    gap = actual.instant - expected.instant
    if (actual.offset is None) == (expected.offset is None):
        return _span(gap, gap), ""
    if actual.offset is None:
        return _span(gap - _EAST, gap - _WEST), _NO_ZONE
    return _span(gap + _WEST, gap + _EAST), _NO_ZONE


def _days_of(it: Moment, sought: int, zone: int | None) -> tuple[int, int]:
    """The first and the last day on which it may fall."""
    if it.offset is None or _is_whole_day(it) or (zone is None and it.days[0] == sought):
        return it.days[0], it.days[0]
    west, east = (_WEST, _EAST) if zone is None else (zone * _MINUTE, zone * _MINUTE)
    return (it.instant + west) // _DAY, (it.instant + east) // _DAY


def _is_whole_day(it: Moment) -> bool:
    """Apps write a plain date as its first or last second."""
    return not it.time or it.time >= _DAY - _SECOND


def _span(least: int, most: int) -> range:
    return range((least > 0) - (least < 0), (most > 0) - (most < 0) + 1)
