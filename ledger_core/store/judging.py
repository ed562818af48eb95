"""Judging a check on its real operands, and making the masked event that can be recomputed."""

from collections.abc import Sequence
from typing import Final

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.errors import BadInput
from ledger_core.model.events import Checked
from ledger_core.model.observation import Observation
from ledger_core.model.paths import MISSING, parse
from ledger_core.model.values import Value, encode
from ledger_core.rules.verdicts import Lookup, evaluate, plain, rests_on_marker
from ledger_core.store.redaction import Redactor, is_secret_key
from ledger_core.store.redaction.fields import masked

_LARGEST_COPY: Final = 1024
# With these, the expected value is a guess at the actual one, and so just as secret.
_REVEALING: Final = ("eq", "neq", "text", "contains", "not_contains")


def lookup_in(operands: Sequence[Observation], *, real: bool) -> Lookup:
    values = {it.seq: it.real if real else it.stored for it in operands}
    return lambda seq: values.get(seq, UNSET)


def judged(check: Checked, operands: Sequence[Observation]) -> tuple[Checked, Value]:
    """`check` with the verdict of its real operands, and the real actual value."""
    judgement, found = evaluate(check, lookup_in(operands, real=True))
    actual = plain(found)
    reason = check.reason or judgement.reason
    return replace(check, status=judgement.verdict, reason=reason, actual=_copy(actual)), actual


def for_storage(
    check: Checked, operands: Sequence[Observation], redactor: Redactor
) -> tuple[Checked, Value]:
    """A judged check masked, and the masked actual value."""
    key = _secret_key(check, operands)
    if key and check.op in _REVEALING and check.expected is not UNSET:
        expected = redactor.mask(check.expected, key)
        quoted = type(check.expected) is str and check.expected
        text = check.text.replace(check.expected, expected) if quoted else check.text
        check = replace(check, expected=expected, text=text)
    stored = masked(replace(check, actual=UNSET), redactor)
    lookup = lookup_in(operands, real=False)
    judgement, found = evaluate(stored, lookup)
    differs = judgement.verdict != stored.status
    if differs and not rests_on_marker(stored, lookup):
        raise BadInput(f"The check {stored.text!r} cannot be stored so that it can be recomputed.")
    actual = plain(found)
    # A secret learned since the observation was stored must not be written again.
    latest = actual if actual is MISSING else redactor.mask(actual)
    return replace(
        stored, masked=differs, actual=_copy(actual) if latest == actual else UNSET
    ), latest


def _secret_key(check: Checked, operands: Sequence[Observation]) -> str | None:
    segments = parse(check.path)
    if not operands or segments[-1:] == ("length",):
        return None
    keys = [operands[0].name, *(segment for segment in segments if isinstance(segment, str))]
    return next(filter(is_secret_key, reversed(keys)), None)


def _copy(actual: Value) -> Value:
    if actual is MISSING or (type(actual) in (str, list, dict) and _is_large(actual)):
        return UNSET
    return actual


def _is_large(value: Value) -> bool:
    return len(value) > _LARGEST_COPY or len(encode(value)) > _LARGEST_COPY
