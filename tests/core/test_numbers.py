import random
from collections import Counter
from decimal import Decimal
from hashlib import sha256
from importlib.resources import files

import pytest
from babel import localedata
from hypothesis import given
from hypothesis import strategies as st

from ledger_core import BadInput
from ledger_core.model.numbers import as_written, numbers_in, read_number, with_mark
from tests.support.amounts import CURRENCIES, amounts

# In any language, right or wrong.
READABLE = {
    "0": "0", "007": "7", "Cart (5)": "5", "(5 items)": "5", "50%": "50", ".5": "0.5",
    "It is 5.": "5", "Total: -$1,234.50": "-1234.50", "$-5": "-5", "−3": "-3", "-USD 5": "-5",
    "-R$ 5,50": "-5.50", "57.60": "57.60", "12,34 €": "12.34", "0,500": "0.500", "-$.50": "-0.50",
    "1.234.567,89": "1234567.89", "1\u202f234,5": "1234.5", "1'234.5": "1234.5", "+$5": "5",
    "1,23,456": "123456", "Rs.500": "500", "共３件": "3", "￥１９．９９": "19.99", "5千克": "5",
    "9007199254740993": "9007199254740993", "0.1000000000000000001": "0.1000000000000000001",
    "CHF-5.00": "-5.00", "-₺5,00": "-5.00", "-RM 5.00": "-5.00", "(12,00 €)": "-12.00",
    "($5.00)": "-5.00", "$19⁹⁹": "19.99", "19,⁹⁹ €": "19.99", "1.299,- €": "1299.00",
    "Fr. 12.–": "12.00", "\u061c-٣٬٤٥٦٫٧٨": "-3456.78", "১২.৫": "12.5", "$5 a month": "5",
    "Sub-total: $5.00": "5.00", "5-star": "5", "10 km": "10", "2 GB": "2", "5 milliseconds": "5",
    "(incl. $5.00 tax)": "5.00", "余额：-12元": "-12", "45,20 NT$": "45.20",
}  # fmt: skip
REFUSED = [
    "", "  ", "none", "2 of 3", "5-10", "1e5", "v1.2.3", "2030-01-01", "1,2,3", "1,234.567,8",
    "1.234 567,8", "(1,200.00)", "(5)", "(12%)", "(5 BTC)", "Add ($18.00)", "- 5", "—5", "--5",
    "Discount - $5", "SKU-12", "TOP-10", "-BTC 5", "5-", "5 €-", "5,00- EUR", "minus 5", "▲5",
    "5.00 CR", "3k", "£5m", "1.5B", "5 TEUR", "2 billion", "5 thousand million", "elfu 5", "3千万",
    "5½", "10²", "19⁹⁹", "$3.49⁹", "$19.⁹", "99+", "<5", "~5", "1,234…", "١2", "\u202e12",
    "47KA$", "47 MNT$", "47 Mƒ", "සිෆ්එද47", "9" * 5000,
]  # fmt: skip
LANGUAGES = [None, "en", "de-DE", "zh-CN", "no such language"]


def read(text, language=None):
    try:
        return str(read_number(text, language))
    except BadInput:
        return None


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_one_number_in_a_text_is_read_exactly(language):
    assert {text: read(text, language) for text in READABLE} == READABLE


@pytest.mark.parametrize("language", LANGUAGES)
def test_none_several_or_an_unclear_number_is_refused(language):
    assert [text for text in REFUSED if read(text, language) is not None] == []


@pytest.mark.parametrize(
    ("text", "unknown", "english", "german"),
    [
        ("1.299 €", None, None, "1299"),
        ("1.299", None, None, "1299"),
        ("125.000 km", None, None, "125000"),
        ("1.299⁹⁹ €", None, None, "1299.99"),
        ("1,799 €", None, None, None),
        ("€1.799", None, None, None),
        ("1,234", None, "1234", None),
        ("1,234 litres", None, "1234", None),
        ("1,234 items", "1234", "1234", None),
        ("$1,234", "1234", "1234", None),
        ("KWD 1.234", None, "1.234", None),
        ("1,234 KWD", None, None, "1.234"),
        ("12,3456", None, None, "12.3456"),
        ("1,2 Mio.", None, None, "1200000"),
        ("1,2 Mio. €", None, None, "1200000"),
        ("₹2.5 crore", None, "25000000", None),
        ("5 min", None, "5", "5"),
    ],
)
def test_a_language_settles_only_what_a_wrong_one_would_not_spoil(text, unknown, english, german):
    assert [read(text, it) for it in (None, "en-US", "DE_de")] == [unknown, english, german]


def test_a_word_is_a_scale_only_in_its_own_language():
    assert (read("2万元", "zh-CN"), read("5 min", "az"), read("5 bin", "tr")) == (
        "20000",
        None,
        "5000",
    )
    assert read("5 bin bags", "en") is None


def test_a_decimal_mark_that_the_plan_states_settles_three_decimals():
    with pytest.raises(BadInput, match='"decimal_mark"'):
        read_number("1.250 kg", "en")

    assert [read("1.250 kg", with_mark("en", mark)) for mark in ".,"] == ["1.250", "1250"]
    assert [read("1,799 €", with_mark(None, mark)) for mark in ".,"] == ["1799", "1.799"]
    assert read("1,2 Mio.", with_mark("de", ",")) == "1200000"
    assert read("1.250 kg", with_mark("en-x-point", None)) is None


def test_only_a_known_language_with_its_script_and_region_is_recorded():
    tags = ["de_CH", "zh-Hant-TW-x-hunter2", "es-419", "en-hunter2", "hunter2", "qq", "", None]

    assert [with_mark(it, None) for it in tags] == ["de-CH", "zh-Hant-TW", "es-419", "en"] + [
        None
    ] * 4


def test_amounts_in_every_locale_and_currency_are_read_rightly_or_refused():
    chance, misread, seen, refused = random.Random(1), [], Counter(), Counter()
    for index, locale in enumerate(sorted(localedata.locale_identifiers())):
        for currency in (CURRENCIES[index % len(CURRENCIES)], chance.choice(["EUR", "USD", "KWD"])):
            for form, text, number in amounts(locale, currency, chance):
                # Money is safe even where the page declares another language.
                wrong = ("en", "de") if form in ("standard", "accounting") else ()
                for language in (locale, None, *wrong):
                    if (got := read(text, language)) is not None and Decimal(got) != number:
                        misread.append((locale, language, text, got))
                seen[form] += 1
                refused[form] += read(text, locale) is None

    assert misread == []
    most = {"standard": 0.01, "accounting": 0.01, "decimal": 0.12, "compact": 0.75}
    assert [form for form in most if refused[form] >= most[form] * seen[form]] == []


@given(st.decimals(-(10**20), 10**20, places=2))
def test_an_amount_reads_back_in_english_and_german_notation(amount):
    english = f"{amount:,.2f}"

    assert read_number(f"Total {english} USD") == amount
    assert read_number(english.translate(str.maketrans(",.", ".,")) + " €") == amount


@given(st.text("0159.,'٫-−+() $€kM万⁹%a٣", max_size=9), st.sampled_from(LANGUAGES))
def test_any_text_gives_a_number_or_a_refusal_that_says_what_to_do(text, language):
    try:
        assert type(read_number(text, language)) in (int, Decimal)
    except BadInput as refusal:
        assert str(refusal).endswith("or compare it as text.")


def test_a_list_of_texts_gives_a_number_for_each():
    assert numbers_in(["$1", "1.299 €"], "de") == [1, 1299]
    with pytest.raises(BadInput, match="Only text"):
        numbers_in(["1", 2])


def test_a_cell_is_read_as_cases_write_numbers():
    cells = ["1,234", "1.234", " +$5 ", "-0.50", "12,50", "007", "5 kg", "1,2,3"]

    assert [str(as_written(it)) for it in cells] == ["1234", "1.234", "5", "-0.50", "12.50"] + [
        "None"
    ] * 3


def test_the_table_that_stored_runs_were_read_by_is_unchanged():
    table = files("ledger_core.model").joinpath("cldr.json").read_text(encoding="utf-8")

    assert sha256(table.encode()).hexdigest()[:16] == "85cdf8b61dfe9c8d"


def test_a_long_dash_between_two_counts_is_no_minus():
    assert numbers_in("2 issues (1 closed — 3 open)", "en", part="# open") == 3
    assert numbers_in("2 days, change −3 open", "en", part="# open") == -3
