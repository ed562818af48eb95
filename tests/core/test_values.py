import dataclasses
import enum
from collections import OrderedDict
from datetime import date, datetime, time
from decimal import Decimal
from math import inf, nan
from pathlib import PurePath
from uuid import UUID

import attrs
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ledger_core as ledger
from ledger_core.model import values
from ledger_core.model.compare import same
from ledger_core.model.values import captured, decode, encode, exact, restored
from tests.core.helpers import one_step, the_step

TEXT = st.text(st.sampled_from('a"\\[]{}\0\n\ud800\udfff名😀'), max_size=6) | st.just("$exact")
PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
ODD = st.decimals() | st.binary(max_size=4) | st.datetimes() | st.dates() | st.times()
ANYTHING = st.recursive(
    PLAIN | ODD,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(TEXT | st.integers() | st.none(), inner, max_size=3)
    ),
    max_leaves=8,
)
ODDITIES = [
    nan, inf, -inf, "\ud800", "a\0b", 2**64 - 1, -(10**3999), Decimal("1e-999999"),
    Decimal("sNaN"), datetime(2030, 1, 2, 3, 4), date(2030, 1, 2), time(3, 4), b"\xff\0text",
    "\u2028\n", 1e308, -0.0,
]  # fmt: skip


def nested(levels, inner=None, wrap=lambda value: [value]):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


@settings(max_examples=200)
@given(ANYTHING)
def test_a_value_is_stored_and_read_back_the_same_by_either_route(value):
    copy, data = captured(value)

    assert same(copy, exact(value))
    assert same(decode(data), copy)


@given(ANYTHING, st.integers(0, 3))
def test_nesting_is_measured_alike_in_a_value_and_in_its_json(value, limit):
    stored = exact(value)

    assert values.nests_too_deep(encode(stored), limit) == values.too_deep(stored, limit)


@given(st.binary() | TEXT | st.datetimes() | st.dates() | st.times() | st.sampled_from([inf, -inf]))
def test_what_json_cannot_hold_is_restored_from_its_tag(value):
    assert restored(exact(value)) == value


def test_a_tag_that_cannot_be_restored_stays_as_it_is():
    assert restored({"$exact": "date", "text": "soon"}) == {"$exact": "date", "text": "soon"}


def test_keys_that_json_would_merge_stay_apart():
    assert len(captured({1: "a", "1": "b", "$exact:1": "c", None: "d", "null": "e"})[0]) == 5


def test_records_enums_sets_and_subclasses_become_plain_data():
    forms = [
        dataclasses.make_dataclass("Point", ["x"])(1),
        attrs.make_class("Point", ["x"])(1),
        msgspec.defstruct("Point", ["x"])(1),
        OrderedDict(x=1),
    ]
    subclasses = [type("Sub", (kind,), {})(1) for kind in (str, int, float)]
    others = [enum.Enum("Size", {"S": "small"}).S, {3, 1, 2}, UUID(int=0), PurePath("a/b")]

    assert exact(forms) == [{"x": 1}] * 4
    assert [type(it) for it in exact(subclasses)] == [str, int, Decimal]
    assert exact(others) == ["small", [1, 2, 3], str(UUID(int=0)), "a/b"]


def itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (object, "no exact stored form"),
        (lambda: iter([1]), "no exact stored form"),
        (lambda: 10**5000, "digits"),
        (lambda: Decimal("1" * 5000), "digits"),
        (lambda: nested(201), "nested more than 200"),
        (lambda: nested(5000, wrap=lambda value: (value,)), "nested more than 200"),
        (itself, "contains itself"),
        (lambda: "x" * 64_000_000, "larger than 64,000,000 bytes"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_and_the_run_goes_on(tmp_path, make, cause):
    with one_step(tmp_path) as step:
        with pytest.raises(ledger.BadInput, match=cause):
            step.observe("value", make())
        step.check("It goes on", 1, "eq", 1)

    assert ledger.verify(step.run.directory).passed


def test_odd_values_keep_their_verdicts_through_the_ledger(tmp_path):
    deepest = [nested(200, nan), nested(200, "\ud800", lambda value: {"k": value})]
    with one_step(tmp_path) as step:
        for value in ODDITIES + deepest:
            assert step.check("It is itself", value, "eq", value)
            assert not step.check("It is null", value, "eq", None, required=False)
            step.note("kept", value)

    assert ledger.verify(step.run.directory).passed
    loaded = [it.load() for it in the_step(step.run.directory).observations[::2]]
    assert all(map(same, loaded, map(exact, ODDITIES + deepest)))


@pytest.mark.parametrize("odd", ["\ud800", "\0\x1b\n", '"}\n{"seq":9', "名😀\u2028"], ids=ascii)
def test_odd_text_in_names_sentences_and_exceptions_corrupts_nothing(tmp_path, odd):
    with (
        pytest.raises(ValueError),
        ledger.record(tmp_path, name=odd) as run,
        run.case(odd, parameters={odd: odd}, source=odd) as case,
        case.step(odd) as step,
    ):
        seen = step.observe(odd, {"k": odd})
        assert step.check(odd, seen.at("k"), "eq", odd, unit=odd)
        step.check(odd, seen.at(odd), "exists", required=False)
        step.note(odd, odd)
        step.attach(odd, odd)
        with step.operation(odd, **{odd: odd}):
            raise ValueError(odd)

    result = ledger.verify(run.directory)
    assert (result.integrity, result.status) == ("verified", "ERROR")
    assert result.instances[0].name == odd.replace("\ud800", "\\ud800")


def test_changing_an_object_after_it_was_observed_changes_no_verdict(tmp_path):
    cart = {"items": [2, 1]}
    with one_step(tmp_path) as step:
        seen = step.observe("cart", cart)
        cart["items"].append(3)
        step.check("Two items", seen.at("items"), "eq", [2, 1]).actual.sort()
        step.check("The same", seen, "eq", seen).expected.clear()
        step.check("Still two", seen.at("items"), "eq", [2, 1])

    assert ledger.verify(step.run.directory).passed


def test_foreign_json_is_parsed_with_no_digit_lost():
    parsed = values.parse_json('[9007199254740993, 0.1, NaN, "\\ud800"]')

    assert exact(parsed) == exact([2**53 + 1, Decimal("0.1"), nan, "\ud800"])
    for hostile in ["[" * 100_000, "1e" + "9" * 30, "{"]:
        with pytest.raises(ValueError):
            values.parse_json(hostile)
