from datetime import date, timedelta, timezone

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from ledger_core.model.compare import judge
from ledger_core.model.dates import dates_in, moment
from ledger_core.model.equality import Options
from ledger_core.model.values import exact
from ledger_core.verify import format_1

DAY = "2030-03-15"


@pytest.mark.parametrize(
    ("actual", "op", "expected", "wanted"),
    [
        ("2030-03-15T00:00:00Z", "eq", DAY, "PASS"),
        ("2030-03-15T23:59:59+08:00", "eq", DAY, "PASS"),
        ("2030-03-15 10:00", "eq", DAY, "PASS"),
        (DAY, "eq", "2030-03-15T00:00:00Z", "PASS"),
        (date(2030, 3, 15), "eq", DAY, "PASS"),
        ("2030-03-14T00:00:00Z", "eq", DAY, "FAIL"),
        ("2030-03-14T23:00:00Z", "eq", DAY, "ERROR"),
        ("2030-03-14T23:00:00Z", "neq", DAY, "ERROR"),
        ("2030-03-16T03:00:00Z", "gte", DAY, "PASS"),
        ("2030-03-15T18:00:00Z", "gt", DAY, "FAIL"),
        (DAY, "eq", "2030-03-15T10:00:00Z", "ERROR"),
        ("2030-03-15T12:00:00+02:00", "eq", "2030-03-15T10:00:00.000Z", "PASS"),
        ("2030-03-15T12:00:00+02:00", "neq", "2030-03-15T10:00:00Z", "FAIL"),
        ("2030-03-15T10:00:00.000000001Z", "gt", "2030-03-15T10:00:00Z", "PASS"),
        ("Fri, 15 Mar 2030 10:00:00 GMT", "eq", "2030-03-15T11:00:00+01:00", "PASS"),
        ("2030-03-15T12:00:00", "gt", "2030-03-15T10:00:00Z", "ERROR"),
        ("2030-03-17T12:00:00", "gt", "2030-03-15T10:00:00Z", "PASS"),
        ("2030-03-15T10:00:00Z", "lt", "2030-03-16T01:00:00", "PASS"),
        ("2030-03-15T10:00:00Z", "lt", "2030-03-15T23:00:00", "ERROR"),
        ("2030-03-31T12:00:00Z", "range", ["2030-03-01", "2030-03-31"], "PASS"),
        ("2030-04-01", "range", ["2030-03-01", "2030-03-31"], "FAIL"),
        (DAY, "range", ["2030-03-31", "2030-03-01"], "ERROR"),
        ("2030-02-30", "lt", DAY, "ERROR"),
        (f"Due {DAY}", "gte", DAY, "ERROR"),
        (20300315, "gte", DAY, "ERROR"),
        ({"due": "2030-03-15T00:00:00Z", "id": 1}, "subset", {"due": DAY}, "PASS"),
        (["2030-03-14T23:00:00Z", "2030-03-15T08:00:00Z"], "some", DAY, "PASS"),
        (["2030-03-15T08:00:00Z"], "not_contains", DAY, "FAIL"),
        (["2030-03-15T12:00:00+05:00", "2030-03-15T10:00:00Z"], "sorted", "ascending", "PASS"),
        (["2030-03-15T12:00:00", "2030-03-15T13:00:00Z"], "sorted", "ascending", "ERROR"),
        (["Jan 2, 2031", "Dec 9, 2030", "2030-12-09"], "sorted", "descending", "PASS"),
        ("March 15, 2030", "eq", DAY, "PASS"),
        ("March 15, 2030", "neq", DAY, "FAIL"),
        ("March 16, 2030", "eq", DAY, "FAIL"),
        ("March 15, 2030", "eq", "15 March 2030", "FAIL"),
        ("Sept. 15, 2030, 5:08 p.m.", "eq", "2030-09-15T17:08", "PASS"),
        ("Not March 15, 2030", "eq", DAY, "FAIL"),
        ("15/03/2030", "eq", DAY, "PASS"),
        ("03/04/2030", "eq", "2030-03-04", "ERROR"),
        ("03/04/2030", "neq", "2030-03-04", "ERROR"),
        ("03/04/2030", "lt", "2031-01-01", "PASS"),
    ],
)
def test_dates_compare_by_what_they_mean(actual, op, expected, wanted):
    assert judge(op, exact(actual), exact(expected)).verdict == wanted


@pytest.mark.parametrize(
    ("actual", "wanted"),
    [
        ("2030-03-14T17:00:00Z", "PASS"),
        ("2030-03-15T17:00:00Z", "FAIL"),
        ("2030-03-15T23:59:59Z", "PASS"),
        ("2030-03-14T23:59:59Z", "FAIL"),
    ],
)
def test_an_instant_falls_on_its_day_in_a_known_zone_unless_it_stands_for_a_date(actual, wanted):
    assert judge("eq", actual, DAY, options=Options(zone=8 * 60)).verdict == wanted


def test_text_stays_text_if_it_is_said_to_and_in_format_1():
    for how in ({"options": Options(textual=True)}, {"rules": format_1.RULES}):
        verdicts = [
            judge(op, f"{DAY}T00:00:00Z", DAY, **how).verdict for op in ("eq", "neq", "gte")
        ]
        assert verdicts == ["FAIL", "PASS", "ERROR"]


def test_the_page_s_language_settles_only_what_languages_differ_on():
    def days(text, language):
        return [str(date.fromordinal(it)) for it in moment(text, language).days]

    assert days("3. März 2027", "en") == ["2027-03-03"]
    assert days("3 listopada 2027", None) == ["2027-10-03", "2027-11-03"]
    assert days("3 listopada 2027", "pl") == ["2027-11-03"]
    assert days("03.04.2027", "de-CH") == ["2027-04-03"]
    assert len(days("03.04.2027", "en")) == len(days("03/04/2027", "de")) == 2


@pytest.mark.parametrize("style", ["full", "long", "medium"])
def test_dates_as_cldr_writes_them_are_read(style):
    for language in [
        "en",
        "en_GB",
        "de",
        "fr",
        "es",
        "it",
        "pt",
        "nl",
        "pl",
        "ru",
        "tr",
        "sv",
        "cs",
        "zh",
        "ja",
        "ko",
    ]:
        for day in (date(2027, month, 3) for month in range(1, 13)):
            text = format_date(day, style, language)
            found = moment(text, language.replace("_", "-"))
            assert found and found.days == (day.toordinal(),), (language, text)


ZONES = st.integers(-12 * 60, 14 * 60).map(lambda it: timezone(timedelta(minutes=it)))


@given(st.datetimes(timezones=ZONES), st.datetimes(timezones=ZONES))
def test_instants_are_in_the_order_that_python_gives_them(left, right):
    assert (judge("lt", left.isoformat(), right.isoformat()).verdict == "PASS") == (left < right)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("This page was last edited on 4 January 2027, at 10:48.", ["2027-01-04"]),
        ("Due March 3, 2031 by 2 people", ["2031-03-03"]),
        ("Fällig am 15. März 2030 (Montag)", ["2030-03-15"]),
        ("截止日期2031年6月10日已过", ["2031-06-10"]),
        ("Job 7 ran at 2030-03-04T23:10:00.5+02:00, twice", ["2030-03-04"]),
        ("From 2030-03-04 to 2030-03-09", ["2030-03-04", "2030-03-09"]),
        ("4 January 2027 10 edits", ["2027-01-04"]),
        ("March 2030 12 items", []),
        ("3 days ago, order 2030", []),
    ],
)
def test_the_dates_in_a_sentence_are_found(text, days):
    found = [moment(it).days for it in dates_in(text)]

    assert found == [moment(it).days for it in days]


def test_an_instant_in_a_sentence_keeps_its_offset():
    assert dates_in("at 2030-03-04T23:10:00.5+02:00.") == ["2030-03-04T23:10:00.5+02:00"]
