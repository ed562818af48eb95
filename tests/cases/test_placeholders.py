from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st
from msgspec import UNSET

from ledger_core.model.placeholders import escaped, names_in, parameter, substitute
from ledger_core.model.plan import Action, Locator

ROW = {"n": 7, "price": Decimal("1.10"), "on": True, "tags": ["a"], "trap": "${secret:KEY}"}
TRICKY = st.lists(st.sampled_from(["$", "{", "}", "${", "$${", "n", "${n}", " "])).map("".join)


def filled(value):
    return substitute(value, lambda name: parameter(name, ROW))


def test_a_lone_placeholder_keeps_its_type_and_one_in_text_becomes_text():
    assert filled(["${n}", {"k${n}": ("${tags}",)}]) == [7, {"k7": (["a"],)}]
    assert filled("${n} at $${price} or ${price}, ${on} ${tags}") == (
        '7 at ${price} or 1.10, true ["a"]'
    )


def test_fields_that_hold_only_text_get_text():
    action = Action(
        "fill", Locator(label="${n}"), value="${n}", auth=("${n}", ""), form={"a": "${n}"}
    )

    assert filled(action) == Action(
        "fill", Locator(label="7"), value=7, auth=("7", ""), form={"a": 7}
    )


def test_a_resolved_value_is_never_scanned_again():
    asked = []

    def resolve(name):
        asked.append(name)
        return ROW["trap"]

    assert substitute(["${trap}", "a ${trap}"], resolve) == ["${secret:KEY}", "a ${secret:KEY}"]
    assert asked == ["trap", "trap"]


def test_an_unresolved_name_stays_as_written():
    assert filled(["${other}", "${seen:a.b} ${unique}"]) == ["${other}", "${seen:a.b} ${unique}"]


@given(TRICKY)
def test_escaped_text_comes_back_unchanged(text):
    assert filled(escaped({text: [text]})) == {text: [text]}


def test_names_are_listed_once_in_order():
    action = Action("request", url="/${b}/${ a }/$${c}", json={"k": ["${b}", "${secret:X}"]})

    assert names_in(action) == ["b", "a", "secret:X"]


def test_a_name_matches_exactly_or_the_only_column_that_differs_in_case():
    row = {"id": 1, "ID": 2, "Sku": 3}

    assert [parameter(name, row) for name in ("id", "ID", "Id", "sku")] == [1, 2, UNSET, 3]
