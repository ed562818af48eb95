from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_core import BadInput
from ledger_core.model.numbers import numbers_in, read_number

READABLE = {
    "0": "0", "007": "7", "Cart (5)": "5", "50%": "50", ".5": "0.5", "It is 5.": "5",
    "Total: -$1,234.50": "-1234.50", "$-5": "-5", "−3": "-3", "-USD 5": "-5", "-R$ 5,50": "-5.50",
    "SKU-12": "12", "Mug - $18.00": "18.00", "1,234": "1234", "1.234": "1.234", "12,34 €": "12.34",
    "0,500": "0.500", "1.234.567,89": "1234567.89", "1\u202f234,5": "1234.5", "1'234.5": "1234.5",
    "1,23,456": "123456", "Rs.500": "500", "共３件": "3", "￥１９．９９": "19.99", "5 m²": "5",
    "5千克": "5", "9007199254740993": "9007199254740993",
    "0.1000000000000000001": "0.1000000000000000001",
}  # fmt: skip
REFUSED = [
    "", "  ", "none", "2 of 3", "5-10", "1e5", "v1.2.3", "2030-01-01", "1,2,3", "12,3456",
    "1234,567", "1,234.567,8", "1.234 567,8", "($5.00)", "(1,200.00)", "- 5", "Discount: - $5",
    "5-", "5 €-", "3k", "1.5 million", "2万", "5½", "10²", "9" * 5000,
]  # fmt: skip


@pytest.mark.parametrize(("text", "number"), READABLE.items())
def test_the_one_number_in_a_text_is_read_exactly(text, number):
    assert str(read_number(text)) == number


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: text[:20])
def test_none_several_or_an_unclear_number_is_refused(text):
    with pytest.raises(BadInput, match="exactly one number"):
        read_number(text)


@given(st.decimals(-(10**20), 10**20, places=2))
def test_an_amount_reads_back_in_english_and_german_notation(amount):
    english = f"{amount:,.2f}"

    assert read_number(f"Total {english} USD") == amount
    assert read_number(english.translate(str.maketrans(",.", ".,")) + " €") == amount


def test_a_list_of_texts_gives_a_number_for_each():
    assert numbers_in(["$1", "$2.50"]) == [1, Decimal("2.5")]
    with pytest.raises(BadInput, match="Only text"):
        numbers_in(["1", 2])
