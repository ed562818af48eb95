"""When two values count as equal, or one as included in the other."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import repeat
from typing import Final, NamedTuple

from ledger_core.model.dates import Undecided, moment, stands
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import TAG, Value, encode, restored

# Beyond those that grow with the lists. They are counted, so that every machine gives up alike.
MOST_COMPARISONS: Final = 500_000
TOO_ALIKE: Final = tr_noop(
    "the lists have too many items that may be each other. Compare a field of them"
)

KINDS: Final[dict[type, str]] = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    Decimal: "number",
    str: "text",
    list: "list",
    dict: "object",
}


class Options(NamedTuple):
    """How a check compares, beyond its comparator."""

    ignore_case: bool = False
    any_order: bool = False
    # Text stays text, even if it spells a date.
    textual: bool = False
    # The items that were added to the expected list, and those taken out.
    plus: Sequence[Value] = ()
    minus: Sequence[Value] = ()
    # Where an expected date is meant, in minutes ahead of UTC.
    zone: int | None = None
    language: str | None = None
    # What `contains` finds in a text must not be a part of a longer number.
    whole_numbers: bool = False

    @property
    def changes_list(self) -> bool:
        return bool(self.plus or self.minus)


PLAIN: Final = Options()
TEXTUAL: Final = Options(textual=True)


def kind(value: Value) -> str:
    """The type of an exact value, in words. NaN is a type of its own, and so never a number."""
    if type(value) is dict and TAG in value:
        return "number" if value[TAG] in ("inf", "-inf") else str(value[TAG])
    return KINDS.get(type(value), "nothing")


def same(left: Value, right: Value) -> bool:
    """Deep equality. Python's own would take true for 1."""
    shape = type(left)
    if shape is list:
        return type(right) is list and len(left) == len(right) and all(map(same, left, right))
    if shape is dict:
        if type(right) is not dict or left.keys() != right.keys():
            return False
        if TAG in left:
            return bool(left == right or restored(left) == restored(right))
        return all(map(same, left.values(), map(right.__getitem__, left)))
    return bool(left == right) and (shape is bool) == (type(right) is bool)


def equal(actual: Value, expected: Value, options: Options, partly: bool = False) -> bool:
    """`same`, but for case, and with dates by what they mean. Raises `Undecided`.

    With `partly`, an actual object or list may have more. An empty one is still expected as such.
    """
    shape = kind(expected)
    if shape not in ("list", "object"):
        return _equal_leaves(actual, expected, options)
    if kind(actual) != shape:
        return False
    if len(actual) != len(expected) and not (partly and expected):
        return False
    if shape == "list" and partly:
        return Pairing(actual, expected, options, partly=True).is_complete()
    if shape == "object":
        if not actual.keys() >= expected.keys():
            return False
        actual, expected = [actual[key] for key in expected], expected.values()
    pairs = zip(actual, expected, repeat(options), repeat(partly), strict=False)
    return not holds_for_any(lambda pair: not equal(*pair), pairs)


def holds_for_any(test: Callable[[Value], bool], items: Iterable[Value]) -> bool:
    """`any`, for which an undecided item matters only if no other decides."""
    doubt = None
    for item in items:
        try:
            if test(item):
                return True
        except Undecided as undecided:
            doubt = undecided
    if doubt is not None:
        raise doubt
    return False


def _equal_leaves(actual: Value, expected: Value, options: Options) -> bool:
    if same(actual, expected):
        return True
    are_texts = options.ignore_case and kind(actual) == kind(expected) == "text"
    if are_texts and _folded(actual) == _folded(expected):
        return True
    if options.textual or (wanted := moment(expected, options.language)) is None:
        return False
    found = moment(actual, options.language)
    # Whoever expects a date as a page shows it expects that very text.
    if found is None or not (found.is_standard or wanted.is_standard):
        return False
    return stands(found, (0,), wanted, options.zone)


def _folded(text: Value) -> Value:
    return real.casefold() if type(real := restored(text)) is str else encode(text)


def key_of(value: Value, options: Options) -> Hashable:
    """What is alike only for values that are `equal`, and for nearly all of those."""
    shape = kind(value)
    if shape == "list":
        return ("list", *(key_of(item, options) for item in value))
    if shape == "object":
        return frozenset((key, key_of(item, options)) for key, item in value.items())
    if not options.textual and (found := moment(value)) is not None and found.is_standard:
        return found.instant, found.form
    if shape == "text" and options.ignore_case:
        return shape, _folded(value)
    return shape, encode(value) if type(value) is dict else value


class Pairing:
    """Gives each expected item an actual one of its own, in whatever order."""

    def __init__(
        self, actual: list[Value], expected: list[Value], options: Options, *, partly: bool = False
    ) -> None:
        self._actual, self._expected, self._how = actual, expected, (options, partly)
        self._keys = [key_of(item, options) for item in expected]
        self._left = MOST_COMPARISONS + 10 * (len(actual) + len(expected))
        self._doubt: Undecided | None = None
        # For each actual item that is taken, by which expected one.
        self.taken: dict[int, int] = {}
        # The actual items by each leaf that they have, from the last. Made when first needed.
        self._having: dict[Hashable, list[int]] = {}
        self._free: dict[Hashable, list[int]] = {}
        self._are_dates_alike = False
        # What a search has been through in vain stays so.
        self._hopeless: set[Hashable] = set()

    def is_complete(self) -> bool:
        is_lacking = next(self.lacking(), None) is not None
        if is_lacking and self._doubt is not None:
            raise self._doubt
        return not is_lacking

    def lacking(self) -> Iterator[int]:
        """The expected items that can have none."""
        twins, waiting = defaultdict[Hashable, list[int]](list), []
        for at in reversed(range(len(self._actual))):
            twins[key_of(self._actual[at], self._how[0])].append(at)
        for wanted, key in enumerate(self._keys):
            if twins[key]:
                self.taken[twins[key].pop()] = wanted
            else:
                waiting.append(wanted)
        if not waiting:
            return
        forms = set(_forms([self._actual, self._expected], self._how[0]))
        self._are_dates_alike = len(forms) <= 1
        for at in reversed(range(len(self._actual))):
            for leaf in {None, *self._leaves(self._actual[at], ())}:
                self._having.setdefault(leaf, []).append(at)
        yield from (wanted for wanted in waiting if not self._place(wanted))

    def _leaves(self, value: Value, keys: tuple[str, ...]) -> Iterator[Hashable]:
        """Those that an actual item must have just so, unlike dates of several forms."""
        options = self._how[0]
        if type(value) is list:
            for item in value:
                yield from self._leaves(item, keys)
        elif kind(value) == "object":
            for key, item in value.items():
                yield from self._leaves(item, (*keys, key))
        elif self._are_dates_alike or moment(value, options.language) is None:
            yield keys, key_of(value, options)

    def _rarest(self, wanted: int) -> Hashable:
        leaves = self._leaves(self._expected[wanted], ())
        return min(leaves, key=lambda leaf: len(self._having.get(leaf, ())), default=None)

    def _place(self, first: int) -> bool:
        """Take a free item, or one whose holder can move on to another."""
        if self._keys[first] in self._hopeless:
            return False
        # For each expected item that is reached: who wants its actual item, and that item.
        asked_by: dict[int, tuple[int, int] | None] = {first: None}
        queue, seen = [first], {self._keys[first]}
        for wanted in queue:
            leaf = self._rarest(wanted)
            if (free := self._free_for(wanted, leaf)) is not None:
                move: tuple[int, int] | None = wanted, free
                while move is not None:
                    self.taken[move[1]] = move[0]
                    move = asked_by[move[0]]
                return True
            for at in self._having.get(leaf, ()):
                self._spend()
                holder = self.taken.get(at)
                if holder is None or (key := self._keys[holder]) in seen or key in self._hopeless:
                    continue
                if self._fits(at, wanted):
                    asked_by[holder] = wanted, at
                    queue.append(holder)
                    seen.add(key)
        self._hopeless |= seen
        return False

    def _free_for(self, wanted: int, leaf: Hashable) -> int | None:
        if leaf not in self._free:
            self._free[leaf] = list(self._having.get(leaf, ()))
        free = self._free[leaf]
        while free and free[-1] in self.taken:
            free.pop()
        for at in reversed(free):
            self._spend()
            if at not in self.taken and self._fits(at, wanted):
                return at
        return None

    def _fits(self, at: int, wanted: int) -> bool:
        try:
            return equal(self._actual[at], self._expected[wanted], *self._how)
        except Undecided as doubt:
            self._doubt = doubt
            return False

    def _spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise Undecided(tr(TOO_ALIKE))


def _forms(value: Value, options: Options) -> Iterator[Hashable]:
    if kind(value) in ("list", "object"):
        for item in value if type(value) is list else value.values():
            yield from _forms(item, options)
    elif not options.textual and (found := moment(value, options.language)) is not None:
        yield found.form


def without(items: list[Value], gone: Sequence[Value], options: Options) -> list[Value] | None:
    """`items` with one taken out for each of `gone`, or None if one of those is not there."""
    pairing = Pairing(items, list(gone), options)
    if not pairing.is_complete():
        return None
    return [item for at, item in enumerate(items) if at not in pairing.taken]


def keeps_order(actual: list[Value], before: list[Value], options: Options) -> bool:
    """Whether the two are in one order, but for the items of `plus` and `minus`."""
    left = MOST_COMPARISONS + 4 * len(actual)
    start = 0, 0, tuple(range(len(options.plus))), tuple(range(len(options.minus)))
    ways, seen = [start], {start}

    def spent(item: Value, among: Sequence[Value], open_: tuple[int, ...]) -> Iterator[Value]:
        for place, at in enumerate(open_):
            if equal(item, among[at], options):
                yield open_[:place] + open_[place + 1 :]
                return

    # An item that is there twice may be the added one in either place, so both ways are tried.
    while ways:
        now, then, plus, minus = ways.pop()
        while (
            now < len(actual) and then < len(before) and equal(actual[now], before[then], options)
        ):
            now, then, left = now + 1, then + 1, left - 1
        if now == len(actual) and then == len(before):
            return True
        if (left := left - 1) < 0:
            raise Undecided(tr(TOO_ALIKE))
        onwards = []
        if now < len(actual):
            onwards += [(now + 1, then, it, minus) for it in spent(actual[now], options.plus, plus)]
        if then < len(before):
            gone = spent(before[then], options.minus, minus)
            onwards += [(now, then + 1, plus, it) for it in gone]
        ways += [way for way in onwards if way not in seen]
        seen.update(onwards)
    return False
