"""Which fields of an event hold users' data. Ids, hashes and statuses are never touched."""

from typing import Any, Final, TypeVar

from msgspec import UNSET, Raw, Struct
from msgspec.structs import replace

from ledger_core.model import events as ev
from ledger_core.model.values import decode, encode
from ledger_core.store.redaction.redactor import Redactor

_SENTENCES: Final = frozenset(
    {"name", "text", "description", "reason", "error", "task", "template", "source", "comment"}
    | {"quote", "rationale", "unit", "path", "environment", "origins"}
)
_VALUES: Final = frozenset({"inputs", "parameters", "data", "definition", "actual", "expected"})
_PARTS: Final = frozenset({"cases", "checks", "check", "waivers", "expected_from"})
_TEMPLATES: Final = (ev.CaseDeclared, ev.PlanDrafted, ev.PlanRevised, ev.CheckBound)

Record = TypeVar("Record", bound=Struct)


def masked(record: Record, redactor: Redactor, template: bool = False) -> Record:
    """A copy of an event with its users' data masked."""
    if isinstance(record, ev.Checkpointed):
        return record
    template = template or isinstance(record, _TEMPLATES)
    changes: dict[str, Any] = {}
    # Values first: a secret learned from one may be repeated in a sentence.
    if isinstance(record, ev.Observed):
        changes["value"] = Raw(encode(redactor.mask(decode(record.value), record.name)))
        changes["text"] = redactor.mask(record.text, record.name)
        changes["source"] = redactor.mask(record.source)
    elif isinstance(record, ev.Noted):
        changes["kind"] = redactor.text(record.kind)
    for name in sorted(record.__struct_fields__, key=_SENTENCES.__contains__):
        value = getattr(record, name)
        if name in changes or value is None or value is UNSET:
            continue
        if name in _VALUES:
            changes[name] = redactor.mask(value, template=template)
        elif name in _SENTENCES or (name in _PARTS and not isinstance(value, str)):
            changes[name] = _part(value, redactor, template)
    return replace(record, **changes)


def _part(value: Any, redactor: Redactor, template: bool) -> Any:
    if isinstance(value, str):
        return redactor.text(value, template=template)
    if isinstance(value, dict):
        return {key: _part(item, redactor, template) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_part(item, redactor, template) for item in value)
    return masked(value, redactor, template)
