"""The comparators. They take exact values and never coerce one type into another."""

import operator
import re
from collections.abc import Callable, Sequence
from decimal import Context, Decimal, Inexact
from functools import reduce
from itertools import pairwise
from typing import Any, Final

from ledger_core.model import dates, equality
from ledger_core.model.equality import (
    KINDS,
    PLAIN,
    Options,
    Pairing,
    equal,
    holds_for_any,
    kind,
    same,
)
from ledger_core.model.limits import MAX_DIGITS
from ledger_core.model.ordering import in_order
from ledger_core.model.patterns import is_found
from ledger_core.model.spellings import is_misread, other_spellings
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import Value, is_cut_off, is_digest, restored

_DESCENDS: Final = {"ascending": False, "asc": False, "descending": True, "desc": True}
EQUALITIES: Final = ("eq", "text", "visible")
_UNREAD: Final = tr_noop(
    "cannot tell: the body is binary or in an unknown encoding, and was not read"
)
# What `typed` calls the operands.
ACTUAL: Final = tr_noop("actual value")
EXPECTED: Final = tr_noop("expected value")
_UNROUNDED: Final = Context(prec=3 * MAX_DIGITS, traps=[Inexact])


class IllTyped(Exception):
    pass


def typed(wanted: str, value: Value, role: str) -> Any:
    if kind(value) != wanted or (type(plain := restored(value)) is dict):
        raise IllTyped(
            tr(
                "needs {wanted} as the {role}, and got {kind}",
                wanted=wanted,
                role=tr(role),
                kind=kind(value),
            )
        )
    return plain


def exact_sum(left: Any, right: Any) -> Any:
    try:
        total = _UNROUNDED.add(left, right)
    except ArithmeticError:
        total = Decimal("NaN")
    if total.is_nan():
        raise IllTyped(tr("cannot add these numbers exactly"))
    return total


def _differs(actual: Value, expected: Value) -> bool:
    """Whether they differ in more than type: [1] and ["1"] do not."""
    if kind(actual) != kind(expected):
        return False
    if type(actual) is list and len(actual) == len(expected):
        return any(map(_parts_differ, actual, expected))
    if kind(actual) == "object" and actual.keys() == expected.keys():
        return any(_parts_differ(item, expected[key]) for key, item in actual.items())
    return not same(actual, expected)


def _parts_differ(actual: Value, expected: Value) -> bool:
    return (actual is None) != (expected is None) or _differs(actual, expected)


def _equals(actual: Value, expected: Value, options: Options) -> bool:
    if options is not PLAIN and (options.any_order or options.changes_list):
        typed("list", expected, EXPECTED)
        return type(actual) is list and _is_same_list(actual, expected, options)
    return same(actual, expected) or equal(actual, expected, options)


def _is_same_list(actual: list[Value], before: list[Value], options: Options) -> bool:
    if (kept := equality.without(before, options.minus, options)) is None:
        raise IllTyped(tr("cannot take away an item that the earlier list does not have"))
    wanted = [*kept, *options.plus]
    if len(actual) != len(wanted) or not Pairing(actual, wanted, options).is_complete():
        return False
    return options.any_order or equality.keeps_order(actual, before, options)


def _is_other(actual: Value, expected: Value, options: Options) -> bool:
    if options is PLAIN and type(actual) is type(expected) is str and not dates.moment(expected):
        return actual != expected and _is_legible(actual, expected)
    if expected is None:
        return actual is not None
    if _equals(actual, expected, options):
        return False
    are_dates = not options.textual and dates.is_dated([actual, expected])
    if not (are_dates or _differs(actual, expected)):
        return False
    if is_digest(actual) != is_digest(expected):
        raise IllTyped(tr(_UNREAD))
    return _is_legible(actual, expected)


def _includes(actual: Value, expected: Value, options: Options) -> bool:
    if kind(expected) not in ("list", "object") or not expected:
        raise IllTyped(tr("needs an object or a list to expect, and one that is not empty"))
    if is_digest(actual):
        raise IllTyped(tr(_UNREAD))
    return equal(actual, expected, options, partly=True)


def _texts(actual: Value, expected: Value, options: Options) -> tuple[str, str]:
    if is_digest(actual):
        raise IllTyped(tr(_UNREAD))
    text, part = typed("text", actual, ACTUAL), typed("text", expected, EXPECTED)
    return (text.casefold(), part.casefold()) if options.ignore_case else (text, part)


def _at_edge(holds: Callable[[str, str], bool]) -> "Comparator":
    def compare(actual: Value, expected: Value, options: Options) -> bool:
        if expected == "":
            raise IllTyped(
                tr("needs an expected text that is not empty, since any text holds that")
            )
        return holds(*_texts(actual, expected, options))

    return compare


def contains(actual: Value, expected: Value, options: Options) -> bool:
    if options.whole_numbers and type(actual) is str:
        return _holds_whole(actual, expected, options)
    if type(actual) is type(expected) is str and not options.ignore_case:
        return expected in actual
    if type(actual) is list:
        if any(same(item, expected) for item in actual):
            return True
        return holds_for_any(lambda item: equal(item, expected, options), actual)
    if kind(actual) != "text" and not is_digest(actual):
        raise IllTyped(
            tr("needs text or a list as the actual value, and got {kind}", kind=kind(actual))
        )
    text, part = _texts(actual, expected, options)
    return part in text


def _holds_whole(text: str, expected: Value, options: Options) -> bool:
    if type(expected) in (int, Decimal) and abs(Decimal(expected).adjusted()) < MAX_DIGITS:
        part = f"{Decimal(expected):,f}"
        whole, _, fraction = part.partition(".")
        body = "(?<![-−])" + whole.replace("-", "[-−]").replace(",", r"[,.\s]?")
        body += rf"[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else "(?:[.,]00?)?"
    else:
        text, part = _texts(text, expected, options)
        body = re.escape(part)
    before = "(?<![0-9])(?<![0-9][.,])" * part[:1].isdigit()
    return re.search(before + body + "(?![.,]?[0-9])" * part[-1:].isdigit(), text) is not None


def _lacks(actual: Value, expected: Value, options: Options) -> bool:
    if type(actual) is str and type(expected) is str:
        fold = str.casefold if options.ignore_case else str
        part = fold(expected)
        if part in fold(actual) or any(
            part in fold(it) for it in other_spellings(actual, expected)
        ):
            return False
        return _is_legible(actual, expected)
    if contains(actual, expected, options):
        return False
    for item in actual if type(actual) is list else [actual]:
        if not _parts_differ(item, expected):
            raise IllTyped(
                tr(
                    "cannot tell: it looks for {sought} in a list that holds {held}. Give the "
                    "expected value the types of the items",
                    sought=kind(expected),
                    held=kind(item),
                )
            )
        if kind(expected) == "object" and expected and equal(item, expected, options, partly=True):
            raise IllTyped(
                tr(
                    "cannot tell: an item has all that is expected, and more. To seek items by "
                    "some of their fields, use a filter such as [?@.id==8]"
                )
            )
        _is_legible(item, expected)
    return True


def _is_legible(actual: Value, expected: Value) -> bool:
    """True, or it raises: not finding something in a text says nothing if part of that is lost."""
    text = actual if type(actual) is str else restored(actual)
    if type(text) is not str:
        return True
    if is_cut_off(text):
        raise IllTyped(tr("cannot tell: the text is JSON that is cut off"))
    # Only what is outside ASCII is lost in decoding. UTF-16 that was taken for UTF-8 has NULs.
    is_at_risk = type(expected) is str and not expected.isascii()
    if "\0" in text or (
        is_at_risk and ("\ufffd" in text or text is not actual or is_misread(text))
    ):
        raise IllTyped(tr("cannot tell: the text is binary, or was decoded in the wrong encoding"))
    return True


def _moments(values: Sequence[Value], options: Options) -> list[dates.Moment] | None:
    """The values as dates or instants, if all of them are."""
    found = []
    for value in values:
        if options.textual or (it := dates.moment(value, options.language)) is None:
            return None
        found.append(it)
    return found


def _ordered(holds: Callable[[Any, Any], bool]) -> "Comparator":
    orders = tuple(order for order in (-1, 0, 1) if holds(order, 0))

    def compare(actual: Value, expected: Value, options: Options) -> bool:
        if type(actual) is int and type(expected) is int:
            return holds(actual, expected)
        if pair := _moments((actual, expected), options):
            return dates.stands(pair[0], orders, pair[1], options.zone)
        _require_no_date([expected], options)
        return holds(typed("number", actual, ACTUAL), typed("number", expected, tr_noop("bound")))

    return compare


def _require_no_date(bounds: Sequence[Value], options: Options) -> None:
    if _moments(bounds, options):
        raise IllTyped(tr("needs an actual value that is a date or an instant, and nothing more"))


def _empty(actual: Value, expected: Value, options: Options) -> bool:
    if kind(actual) not in ("text", "list", "object"):
        raise IllTyped(tr("needs text, a list or an object, and got {kind}", kind=kind(actual)))
    return (not actual) is typed("boolean", expected, EXPECTED)


def sortable(actual: Value, expected: Value) -> tuple[list[Any], bool]:
    """The items, all texts or all numbers, and whether they should descend."""
    descending = _DESCENDS.get(typed("text", expected, tr_noop("direction")))
    if descending is None or len(typed("list", actual, ACTUAL)) < 2:
        raise IllTyped(tr('needs two or more items, and "ascending" or "descending"'))
    wanted = "text" if kind(actual[0]) == "text" else "number"
    return [typed(wanted, item, tr_noop("type of every item")) for item in actual], descending


def _sorted(actual: Value, expected: Value, options: Options) -> bool:
    if type(actual) is list and (moments := _moments(actual, options)):
        _, descending = sortable([0] * len(actual), expected)
        pairs = pairwise(reversed(moments) if descending else moments)
        return not holds_for_any(lambda pair: not _is_no_later(*pair), pairs)
    items, descending = sortable(actual, expected)
    if type(items[0]) is str:
        return in_order(items, descending=descending, language=options.language)
    return all(map(operator.ge if descending else operator.le, items, items[1:]))


def _is_no_later(first: dates.Moment, second: dates.Moment) -> bool:
    # A date beside an instant stands for its whole day, whichever of them comes first.
    if first.time is None:
        return dates.stands(second, (0, 1), first, None)
    return dates.stands(first, (-1, 0), second, None)


def is_of_type(actual: Value, expected: Value) -> bool:
    if expected == "not null":
        return actual is not None
    if expected not in (kinds := sorted(set(KINDS.values()))):
        raise IllTyped(tr('needs "not null", or one of: {kinds}', kinds=", ".join(kinds)))
    return bool(kind(actual) == expected)


def _is_read_as(actual: Value, expected: Value, options: Options) -> bool:
    if is_digest(actual) and expected != "not null":
        raise IllTyped(tr(_UNREAD))
    return is_of_type(actual, expected)


def _adds_up(actual: Value, expected: Value, _: Options) -> bool:
    if not (items := typed("list", actual, ACTUAL)):
        raise IllTyped(tr("needs at least one number"))
    total = reduce(exact_sum, (typed("number", it, tr_noop("item")) for it in items))
    return bool(total == typed("number", expected, EXPECTED))


def in_range(actual: Value, expected: Value, tolerance: Value, options: Options) -> bool:
    if len(typed("list", expected, tr_noop("bounds"))) != 2:
        raise IllTyped(tr("needs two bounds, [low, high]"))
    if moments := _moments([actual, *expected], options):
        it, first, last = moments
        is_one_sort = (first.time is None) == (last.time is None)
        if tolerance is not None or (is_one_sort and first.instant > last.instant):
            raise IllTyped(tr("needs the earlier date first, and no tolerance"))
        sides = ((0, 1), first), ((-1, 0), last)
        return not holds_for_any(
            lambda side: not dates.stands(it, side[0], side[1], options.zone), sides
        )
    _require_no_date(expected, options)
    low, high = (typed("number", bound, tr_noop("bound")) for bound in expected)
    slack = Decimal(0 if tolerance is None else typed("number", tolerance, tr_noop("tolerance")))
    if low > high or slack < 0:
        raise IllTyped(tr("needs low <= high, and no negative tolerance"))
    number = typed("number", actual, ACTUAL)
    return bool(exact_sum(low, slack.copy_negate()) <= number <= exact_sum(high, slack))


def fits(actual: Value, schema: Value, seconds: float) -> bool:
    from ledger_core.model.schemas import BadSchema, breaches

    if is_digest(actual):
        raise IllTyped(tr(_UNREAD))
    try:
        return next(breaches(actual, schema, seconds), None) is None
    except BadSchema as fault:
        raise IllTyped(str(fault)) from None


def matches(actual: Value, expected: Value, seconds: float, options: Options, strict: bool) -> bool:
    text, pattern = typed("text", actual, ACTUAL), typed("text", expected, tr_noop("pattern"))
    pattern = f"(?i){pattern}" if options.ignore_case else pattern
    # A negative lookahead says that something is not there.
    if not (strict and "(?!" in pattern):
        return is_found(pattern, text, seconds)
    texts = (text, *other_spellings(text, pattern))
    if not all(is_found(pattern, it, seconds) for it in texts):
        return False
    if "\n" in text.rstrip() and not is_found(f"(?s){pattern}", text, seconds):
        raise IllTyped(
            tr(
                "cannot tell: its . stops at the end of a line. Start the pattern with (?s) to "
                "look at all lines, or write [^\\n] to stay on one"
            )
        )
    return _is_legible(actual, pattern)


Comparator = Callable[[Value, Value, Options], bool]
COMPARATORS: Final[dict[str, Comparator]] = {
    **dict.fromkeys(EQUALITIES, _equals),
    "starts_with": _at_edge(str.startswith),
    "ends_with": _at_edge(str.endswith),
    "subset": _includes,
    "sorted": _sorted,
    "sum": _adds_up,
    "neq": _is_other,
    "contains": contains,
    "not_contains": _lacks,
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "empty": _empty,
    "some": lambda actual, *more: contains(typed("list", actual, ACTUAL), *more),
    "type": _is_read_as,
}
