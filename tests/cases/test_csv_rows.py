import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_cases import inline
from ledger_core.errors import BadInput


@pytest.fixture
def rows_of(write):
    return lambda content: list(inline("Buy", data=write("a.csv", content)).cases[0].data)


@pytest.mark.parametrize(
    "content",
    [
        "id,price\n001,1.50\n",
        "\ufeffid;price\r\n001;1.50\r\n",
        "id\tprice\r001\t1.50",
        "sep=|\r\nid|price\r\n001|1.50",
        ' id , price\n001, "1.50"',
        'id,price\n"001" ,1.50  \n',
        "id,price,\n001,1.50,\n",
        "id,price\n001,1.50,\n",
        ";;\n\n;id;price\n;;\n;001;1.50\n \n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(rows_of, content):
    assert rows_of(content) == [{"id": "001", "price": "1.50"}]


def test_values_stay_text_as_written(rows_of):
    assert rows_of(f'a;b;c;d;e, f\n{"9" * 20};;" x ";{"y" * 200_000};1,5') == [
        {"a": "9" * 20, "b": "", "c": " x ", "d": "y" * 200_000, "e, f": "1,5"}
    ]


@given(
    st.lists(st.tuples(*[st.text(',;\t"\r\n a1杯', min_size=1)] * 2), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_quoted_table_comes_back(rows_of, table, separator):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("x", "y"), *table])

    assert rows_of(saved.getvalue()) == [{"x": x, "y": y} for x, y in table]


def test_one_column_may_hold_other_separators(rows_of):
    assert rows_of('q\na;b\nc\n"d,e"') == [{"q": "a;b"}, {"q": "c"}, {"q": "d,e"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "at least one row"),
        ("a,b\n,\n", "at least one row"),
        ("a, a\n1,2", "a.csv:1: 2 columns are named 'a'"),
        ("a,b\n1,2\n3", "a.csv:3: this row has 1 values"),
        ("sep=,\na,b\n1,2,3", "a.csv:3: this row has 3 values"),
        ("a,b\n1,5,\n2,x", "a.csv:2: this row has 3 values"),
        ("Prices\n\na;b\n1;2", "a.csv:1: .* title"),
        ("Prices,\na,b\n1,2", "a.csv:1: .* title"),
        ("Prices, May\na;b\n1;2", "title"),
        ('a,b\n1,"2\n3,4', "a.csv:2: a quoted value"),
        ("a,b\n1,2\na,b\n3,4", "a.csv:3: this row repeats the header"),
        ("a,b;c\n1,5;2", "sep=;"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line_and_cause(rows_of, content, message):
    with pytest.raises(BadInput, match=message):
        rows_of(content)
