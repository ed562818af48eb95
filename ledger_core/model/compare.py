"""Applying a comparator to what paths have found, which gives a verdict."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from msgspec import UNSET

from ledger_core.model import dates, equality
from ledger_core.model.comparators import (
    ACTUAL,
    COMPARATORS,
    EXPECTED,
    Comparator,
    IllTyped,
    exact_sum,
    fits,
    in_range,
    matches,
    typed,
)
from ledger_core.model.comparators import EQUALITIES as EQUALITIES
from ledger_core.model.dates import Undecided
from ledger_core.model.equality import PLAIN, TEXTUAL, key_of
from ledger_core.model.equality import Options as Options
from ledger_core.model.equality import kind as kind
from ledger_core.model.equality import same as same
from ledger_core.model.numbers import NoNumber, Reader, read_number
from ledger_core.model.ordering import NoOrder
from ledger_core.model.paths import MISSING, Every, Segment, extract, plain
from ledger_core.model.patterns import MATCH_SECONDS, BadPattern
from ledger_core.model.statuses import GRAVITY, Verdict
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import Value, shown

DEFAULT_EXPECTED: Final[dict[str, Value]] = {
    "empty": True,
    "exists": True,
    "visible": True,
    "sorted": "ascending",
}


class Judgement(NamedTuple):
    verdict: Verdict
    # Why there is no PASS or FAIL. It names types, never values, so it needs no masking.
    reason: str | None = None


PASSED: Final = Judgement("PASS")
FAILED: Final = Judgement("FAIL")
ABSENT: Final = Judgement("INCONCLUSIVE", tr_noop("There is no value at this path."))
# The ledger holds its reason in English in any run, since the verifier knows it by that.
TIMED_OUT: Final = Judgement("ERROR", tr_noop("The pattern ran past its time limit. Simplify it."))

OF_ALL_ITEMS: Final = ("sorted", "some", "some_matches", "sum")
# Given a list to expect, these take the items of `*` as one list.
OF_LISTS: Final = (*EQUALITIES, "neq", "subset")
# These seek a part of a text, so an empty one is always found.
OF_PARTS: Final = ("contains", "starts_with", "ends_with")
PATTERN_OPS: Final = ("matches", "some_matches")
OPS: Final = frozenset({*COMPARATORS, *PATTERN_OPS, "range", "exists", "schema"})


class Rules(NamedTuple):
    """What differs between the versions of the format."""

    comparators: Mapping[str, Comparator]
    read_number: Reader
    extract: Callable[[Value, Sequence[Segment]], Value]
    # Whether a path must have been able to see what it did not find, and `*` in the path of an
    # expected value means each item. See `rules.verdicts`.
    strict: bool


RULES: Final = Rules(COMPARATORS, read_number, extract, strict=True)


def judge(
    op: str,
    actual: Value,
    expected: Value,
    tolerance: Value = None,
    numeric: bool = False,
    offset: Value = None,
    seconds: float = MATCH_SECONDS,
    language: str | None = None,
    rules: Rules = RULES,
    options: Options = PLAIN,
) -> Judgement:
    """Compare what `paths.extract` found with what was expected, plus `offset` if there is one."""
    if not rules.strict:
        options = TEXTUAL
    elif language is not None:
        options = options._replace(language=language)
    if type(actual) is Every or type(expected) is Every:
        how = offset, seconds, language, rules, options
        if rules.strict and takes_whole(op, actual, expected, options):
            actual, expected = plain(actual), plain(expected)
        elif type(expected) is Every:
            try:
                if numeric:
                    # Once, and not again for each item that is sought.
                    actual, expected = (_numeric(it, language, rules) for it in (actual, expected))
                pairs = _pairs(op, actual, expected, offset, options)
                return _gravest(judge(op, a, b, tolerance, False, *how) for a, b in pairs)
            except (IllTyped, NoNumber) as fault:
                return _error(op, fault)
        elif op in OF_ALL_ITEMS:
            actual = plain(actual)
        elif (
            not numeric and offset is None and _holds_of_each(op, actual, expected, options, rules)
        ):
            return PASSED
        else:
            return _gravest(judge(op, it, expected, tolerance, numeric, *how) for it in actual)
    if expected is MISSING or (actual is MISSING and op != "exists"):
        return ABSENT
    try:
        if expected is UNSET:
            raise IllTyped(tr("needs an expected value"))
        if numeric and op != "exists":
            actual, expected, options = as_numbers(op, actual, expected, options, rules)
        if offset is not None:
            expected = exact_sum(
                typed("number", expected, tr_noop("base")),
                typed("number", offset, tr_noop("offset")),
            )
        if (compare := rules.comparators.get(op)) is not None:
            holds = compare(actual, expected, options)
        elif op == "range":
            holds = in_range(actual, expected, tolerance, options)
        elif op == "matches":
            holds = matches(actual, expected, seconds, options, rules.strict)
        elif op == "some_matches":
            items = (it for it in typed("list", actual, ACTUAL) if it is not None)
            holds = any(matches(it, expected, seconds, options, rules.strict) for it in items)
        elif op == "exists":
            holds = (actual is not MISSING) is typed("boolean", expected, EXPECTED)
        elif op == "schema":
            holds = fits(actual, expected, seconds)
        else:
            raise IllTyped(tr("is unknown"))
    except (IllTyped, BadPattern, NoOrder, NoNumber, Undecided) as fault:
        return _error(op, fault)
    except TimeoutError:
        return TIMED_OUT
    return PASSED if holds else FAILED


def _holds_of_each(op: str, items: Every, expected: Value, options: Options, rules: Rules) -> bool:
    """A quick way to the usual outcome. False only means that each item must be judged."""
    if (compare := rules.comparators.get(op)) is None or expected is MISSING or expected is UNSET:
        return False
    try:
        return all(it is not MISSING and compare(it, expected, options) for it in items)
    except (IllTyped, Undecided):
        return False


def takes_whole(op: str, actual: Value, expected: Value, options: Options) -> bool:
    """Whether the items of `*` are compared as one list. None of them could be the expected one."""
    if options.changes_list or (options.any_order and type(expected) is Every):
        return True
    is_to_list = op in OF_LISTS and type(expected) is list and type(actual) is Every
    return is_to_list and list not in map(type, actual)


def as_numbers(
    op: str, actual: Value, expected: Value, options: Options, rules: Rules = RULES
) -> tuple[Value, Value, Options]:
    """The operands with their texts read as numbers. Raises `NoNumber`."""
    language = options.language
    if options.changes_list:
        plus, minus = _numeric([list(options.plus), list(options.minus)], language, rules)
        options = options._replace(plus=plus, minus=minus)
    actual = _numeric(actual, language, rules)
    return actual, expected if op == "sorted" else _numeric(expected, language, rules), options


def _error(op: str, fault: Exception) -> Judgement:
    cause = (
        tr("needs numbers, and a text {cause}", cause=fault.cause)
        if isinstance(fault, NoNumber)
        else fault
    )
    cause = tr("cannot tell: {fault}", fault=fault) if isinstance(fault, Undecided) else cause
    return Judgement("ERROR", tr("The comparator {op} {cause}.", op=shown(op), cause=cause))


def _pairs(
    op: str, actual: Value, expected: Every, offset: Value, options: Options
) -> Iterator[tuple[Value, Value]]:
    """The comparisons that must all hold, where the path of the expected value has `*`."""
    if op in (*OF_ALL_ITEMS, *EQUALITIES, "subset"):
        actual = plain(actual)
    if (type(actual) is list and op in OF_LISTS) or op == "range" or MISSING in expected:
        yield actual, plain(expected)
    elif type(actual) is Every and op != "not_contains":
        raise IllTyped(tr("cannot take * on both sides. Use eq, subset, some or not_contains"))
    elif "" in expected and (op in PATTERN_OPS or (op == "contains" and type(actual) is not list)):
        raise IllTyped(tr("needs expected texts that are not empty, since any text holds those"))
    elif type(actual) is list and offset is None and op in ("contains", "not_contains", "some"):
        yield from _by_index(actual, expected, options)
    else:
        yield from ((actual, item) for item in expected)


def _by_index(members: list[Value], sought: Every, options: Options) -> Iterator[Value]:
    """Each item that is sought, with only the member that is it, if there is one.

    Comparing each with each would take quadratic time. The first that is not there meets all the
    members, and so do lists, objects, and dates of which a member is written in another way.
    """

    def form(value: Value) -> object:
        it = None if options.textual else dates.moment(value, options.language)
        return it and it.form

    index = {key_of(it, options): it for it in members if type(it) not in (list, dict)}
    forms, left = set(map(form, members)) - {None}, equality.MOST_COMPARISONS
    # What the members decide for one absent item, they decide for all of its kind.
    absent = set()
    for item in sought:
        if type(item) in (list, dict):
            yield members, item
        elif (key := key_of(item, options)) in index:
            yield [index[key]], item
        elif form(item) and forms - {form(item)}:
            if (left := left - len(members)) < 0:
                raise IllTyped(tr("cannot tell: {fault}", fault=tr(equality.TOO_ALIKE)))
            yield members, item
        elif (sort := (kind(item), str(item).isascii())) not in absent:
            absent.add(sort)
            yield members, item


def _gravest(judgements: Iterable[Judgement]) -> Judgement:
    gravest = PASSED
    for judgement in judgements:
        if judgement is PASSED:
            continue
        if judgement.verdict == "ERROR":
            # Nothing is graver, and a slow pattern would take its time limit for every item.
            return judgement
        if GRAVITY[judgement.verdict] > GRAVITY[gravest.verdict]:
            gravest = judgement
    return gravest


def _numeric(value: Value, language: str | None, rules: Rules) -> Value:
    if isinstance(value, list):
        return type(value)(_numeric(item, language, rules) for item in value)
    return rules.read_number(value, language) if type(value) is str else value
