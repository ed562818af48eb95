"""Edges of texts, inclusion, schemas, and lists that have changed."""

from decimal import Decimal
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ledger_core as ledger
from ledger_core.model import equality
from ledger_core.model.compare import TIMED_OUT, judge
from ledger_core.model.equality import Options
from ledger_core.model.paths import MISSING, Every
from ledger_core.model.values import digest_of, exact
from tests.core.helpers import one_step, stored


def verdict(op, actual, expected, **options):
    return judge(op, exact(actual), exact(expected), options=Options(**options)).verdict


@pytest.mark.parametrize(
    ("op", "actual", "expected", "wanted", "ignoring_case"),
    [
        ("starts_with", "w-17", "w-", "PASS", "PASS"),
        ("starts_with", "W-17", "w-", "FAIL", "PASS"),
        ("starts_with", "a w-17", "w-", "FAIL", "FAIL"),
        ("starts_with", "w", "", "ERROR", "ERROR"),
        ("starts_with", 17, "1", "ERROR", "ERROR"),
        ("ends_with", "a.PDF", ".pdf", "FAIL", "PASS"),
        ("ends_with", "a.pdf\n", ".pdf", "FAIL", "FAIL"),
        ("ends_with", ["a"], "a", "ERROR", "ERROR"),
        ("eq", "Straße", "STRASSE", "FAIL", "PASS"),
        ("eq", [{"a": "X"}], [{"a": "x"}], "FAIL", "PASS"),
        ("eq", {"A": "x"}, {"a": "x"}, "FAIL", "FAIL"),
        ("neq", "Mug", "MUG", "PASS", "FAIL"),
        ("contains", "A Test", "test", "FAIL", "PASS"),
        ("contains", ["Test"], "test", "FAIL", "PASS"),
        ("some", ["Tests"], "test", "FAIL", "FAIL"),
        ("not_contains", "An Error", "error", "PASS", "FAIL"),
        ("not_contains", "&#201;chec", "échec", "PASS", "FAIL"),
        ("not_contains", ["Error"], "error", "PASS", "FAIL"),
        ("matches", "ABC", "^abc$", "FAIL", "PASS"),
        ("some_matches", ["x", "ABC"], "^abc$", "FAIL", "PASS"),
        ("subset", {"a": ["X", "y"]}, {"a": ["x"]}, "FAIL", "PASS"),
        ("sorted", ["a", "B", "c"], "ascending", "PASS", "PASS"),
    ],
)
def test_texts_compare_with_and_without_case(op, actual, expected, wanted, ignoring_case):
    assert verdict(op, actual, expected) == wanted
    assert verdict(op, actual, expected, ignore_case=True) == ignoring_case


@pytest.mark.parametrize(
    ("actual", "expected", "wanted"),
    [
        ([Decimal("0.1"), Decimal("0.2")], Decimal("0.30"), "PASS"),
        (Every([2, 3]), 5, "PASS"),
        (Every([2, 3]), 6, "FAIL"),
        (Every([5, MISSING]), 5, "INCONCLUSIVE"),
        ([], 0, "ERROR"),
        ([5, None], 5, "ERROR"),
        ([4, True], 5, "ERROR"),
        (5, 5, "ERROR"),
    ],
)
def test_a_sum_is_exact_and_leaves_no_item_out(actual, expected, wanted):
    assert judge("sum", actual, expected).verdict == wanted


@pytest.mark.parametrize(
    ("text", "sought", "wanted"),
    [
        ("1 item", "1 item", "PASS"),
        ("11 items", "1 item", "FAIL"),
        ("Order 12", "Order 1", "FAIL"),
        ("Costs $1,200.00.", 1200, "PASS"),
        ("1.200,50 €", Decimal("1200.50"), "PASS"),
        ("1,200.05", 1200, "FAIL"),
        ("0.5 and -5", 5, "FAIL"),
        ("−5", -5, "PASS"),
        ("true", True, "ERROR"),
    ],
)
def test_contains_can_be_kept_from_splitting_a_number(text, sought, wanted):
    assert verdict("contains", text, sought, whole_numbers=True) == wanted


def test_each_of_many_sought_items_is_found_in_its_other_spelling():
    def lacks(members, sought, **options):
        return judge("not_contains", members, Every(sought), options=Options(**options)).verdict

    assert lacks(["A", "B"], ["x", "b"], ignore_case=True) == "FAIL"
    assert lacks(["2030-03-15T00:00:00Z"], ["2031-01-01", "2030-03-15"]) == "FAIL"


@pytest.mark.parametrize(
    ("actual", "expected", "wanted"),
    [
        ({"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1.0}}, "PASS"),
        ({"a": 1}, {"a": True}, "FAIL"),
        ({}, {"a": None}, "FAIL"),
        ([3, 2, 1], [1, 3], "PASS"),
        ([1, 2], [1, 1], "FAIL"),
        ([{"a": 1, "b": 2}, {"a": 1}], [{"a": 1}, {"b": 2}], "PASS"),
        ([{"a": 1, "b": 2}, {"c": 3}], [{"a": 1}, {"b": 2}], "FAIL"),
        ({"errors": ["No"]}, {"errors": []}, "FAIL"),
        ({"errors": [], "a": 1}, {"errors": []}, "PASS"),
        ({"meta": {"a": 1}}, {"meta": {}}, "FAIL"),
        ("<html>", {"a": 1}, "FAIL"),
        ({"a": 1}, {}, "ERROR"),
        ([1], [], "ERROR"),
        ([1], 1, "ERROR"),
        (digest_of(b"x"), {"a": 1}, "ERROR"),
    ],
)
def test_a_subset_is_included_at_every_depth(actual, expected, wanted):
    assert verdict("subset", actual, expected) == wanted


RECORDS = st.dictionaries(st.sampled_from("abc"), st.integers(0, 1), min_size=1)


@given(st.lists(RECORDS, max_size=5), st.lists(RECORDS, min_size=1, max_size=4))
def test_a_list_is_included_if_any_way_of_pairing_its_items_fits(actual, expected):
    ways = permutations(actual, len(expected))
    fits = any(
        all(e.items() <= a.items() for a, e in zip(way, expected, strict=True)) for way in ways
    )

    assert verdict("subset", actual, expected) == ("PASS" if fits else "FAIL")


def test_long_lists_are_paired_without_comparing_each_with_each(monkeypatch):
    monkeypatch.setattr(equality, "MOST_COMPARISONS", 0)
    items = [{"id": n, "kind": "mug"} for n in range(2000)]

    assert verdict("subset", items, [{"id": n} for n in range(2000)][::-1]) == "PASS"
    assert verdict("subset", items, [{"kind": "mug"}] * 2000) == "PASS"
    assert verdict("eq", [0] * 1000 + [1] * 1000, [0] * 2000, any_order=True) == "FAIL"


@pytest.mark.parametrize(
    ("actual", "before", "options", "wanted"),
    [
        ("xab", "ab", {"plus": "x"}, "PASS"),
        ("axb", "ab", {"plus": "x"}, "PASS"),
        ("abx", "ab", {"plus": "x"}, "PASS"),
        ("bax", "ab", {"plus": "x"}, "FAIL"),
        ("bax", "ab", {"plus": "x", "any_order": True}, "PASS"),
        ("ab", "ab", {"plus": "a"}, "FAIL"),
        ("abxx", "ab", {"plus": "x"}, "FAIL"),
        ("ab", "aba", {"minus": "a"}, "PASS"),
        ("b", "aba", {"minus": "a"}, "FAIL"),
        ("ab", "ab", {"minus": "x"}, "ERROR"),
        ("ab", "ab", {"minus": "x", "plus": "x"}, "ERROR"),
        ("axc", "abc", {"minus": "b", "plus": "x"}, "PASS"),
        ("aab", "abb", {"any_order": True}, "FAIL"),
    ],
)
def test_a_list_is_as_before_but_for_what_was_added_and_taken(actual, before, options, wanted):
    assert verdict("eq", list(actual), list(before), **options) == wanted


LETTERS = st.text("abc", max_size=4)


@given(LETTERS, LETTERS, st.text("abc", max_size=2), st.text("abc", max_size=2))
def test_a_changed_list_passes_if_any_way_of_changing_it_fits(actual, before, plus, minus):
    def lacking(text, gone):
        ways = {text}
        for letter in gone:
            ways = {w[:n] + w[n + 1 :] for w in ways for n in range(len(w)) if w[n] == letter}
        return ways

    found = verdict("eq", list(actual), list(before), plus=list(plus), minus=list(minus))

    assert (found == "PASS") == bool(lacking(actual, plus) & lacking(before, minus))


DRAFT_7 = "http://json-schema.org/draft-07/schema#"
TREE = {
    "$schema": DRAFT_7,
    "type": "object",
    "properties": {"n": {"type": "integer"}, "in": {"$ref": "#"}},
}


@pytest.mark.parametrize(
    ("actual", "schema", "wanted"),
    [
        ({"id": 1}, {"type": "object", "required": ["id"]}, "PASS"),
        ({"ID": 1}, {"type": "object", "required": ["id"]}, "FAIL"),
        (19.99, {"multipleOf": 0.01}, "PASS"),
        (Decimal("0.30000000000000000001"), {"maximum": 0.3}, "FAIL"),
        (True, {"type": "integer"}, "FAIL"),
        ({"in": {"n": 2.0}}, TREE, "PASS"),
        ({"in": {"n": 2.5}}, TREE, "FAIL"),
        ([1, True], {"uniqueItems": True}, "PASS"),
        ([{"a": 1}, {"a": 1.0}], {"uniqueItems": True}, "FAIL"),
        (
            {"a": 1, "x1": 2},
            {"patternProperties": {"^x": {}}, "additionalProperties": False},
            "FAIL",
        ),
        ({"x1": "2"}, {"patternProperties": {"^x": {"type": "number"}}}, "FAIL"),
        ([1], {"$defs": {"n": {"type": "string"}}, "items": {"$ref": "#/$defs/n"}}, "FAIL"),
        ("2030-02-30", {"format": "date"}, "FAIL"),
        ("2030-03-15T10:00:00Z", {"format": "date-time"}, "PASS"),
        ("a@b.example", {"format": "email"}, "PASS"),
        ("a b", {"format": "uri"}, "FAIL"),
        ("::1", {"format": "ipv4"}, "FAIL"),
    ],
)
def test_a_schema_is_applied_exactly(actual, schema, wanted):
    assert verdict("schema", actual, schema) == wanted


@pytest.mark.parametrize(
    ("schema", "told"),
    [
        ({}, "any value fits"),
        ({"title": "An order", "properties": {"a": {}}}, "any value fits"),
        ({"$defs": {"a": {"type": "null"}}}, "any value fits"),
        ({"tpye": "object"}, '"tpye" would be ignored'),
        ({"type": "object", "properties": {"a": {"requird": ["b"]}}}, '"requird" would be ignored'),
        ({"type": "text"}, "valid schema"),
        ({"format": "e-mail"}, "that it can check"),
        ({"type": "string", "pattern": "("}, "valid regular expression"),
        ({"type": "string", "pattern": "(?:a{2000}){2000}"}, "repeats"),
        ({"type": "object", "properties": {"a": {"$ref": "order.json"}}}, "nothing is fetched"),
        ({"$ref": "https://schemas.test/order.json"}, "nothing is fetched"),
        ({"$ref": "#", "minimum": 1}, "not in a circle"),
        ({"$schema": "https://schemas.test/own", "type": "object"}, "draft 4"),
        ({"required": ["id"]}, "asks nothing of text"),
        ("object", "needs an object"),
    ],
)
def test_a_schema_that_would_prove_nothing_is_an_error(schema, told):
    judgement = judge("schema", "<h1>Bad gateway</h1>", schema)

    assert judgement.verdict == "ERROR" and told in judgement.reason


def test_a_schema_s_pattern_has_a_time_limit():
    assert judge("schema", "a" * 60 + "b", {"pattern": "^(a|aa)+$"}, seconds=0.01) == TIMED_OUT


def test_a_schema_of_secret_fields_is_kept_and_their_values_are_not(tmp_path):
    schema = {"type": "object", "properties": {"token": {"type": "string", "minLength": 8}}}
    with one_step(tmp_path) as step:
        reply = step.observe("reply", {"token": "ghp_0123456789abcdef", "kind": "string"})
        assert step.check("It fits", reply, "schema", schema)
        assert step.check("It starts so", reply.at("token"), "starts_with", "ghp_0123456789")

    result = ledger.verify(step.run.directory, head=step.run.head, detail=True)
    assert result.passed and "0123456789" not in stored(step.run.directory)
    assert result.detail.instances[0].steps[0].checks[0].expected == schema


@pytest.mark.parametrize(
    ("op", "expected", "options", "told"),
    [
        ("gt", 1, {"ignore_case": True}, "gt compares no text"),
        ("eq", 1, {"ignore_case": True}, "no text is compared"),
        ("contains", "a", {"any_order": True}, "only with eq"),
        ("eq", "a", {"any_order": True}, "needs a list"),
        ("eq", ["a"], {"plus": ["b"]}, "need an observation"),
        ("eq", ["a"], {"plus": "b"}, "lists of items"),
    ],
)
def test_an_option_without_a_meaning_is_refused(tmp_path, op, expected, options, told):
    with one_step(tmp_path) as step, pytest.raises(ledger.BadInput, match=told):
        step.check("It is so", "a", op, expected, **options)
