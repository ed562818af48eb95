"""The bytes of a checkpoint: a function of the fold, so that a verifier can make them again."""

import re
from collections import Counter
from typing import Final

from msgspec import Struct

from ledger_core.model.events import FORMAT, VERSION
from ledger_core.model.values import encode
from ledger_core.rules.state import RunState
from ledger_core.store.folder import CHECKPOINTS

RETAINED: Final = 2
_OPENING: Final = re.compile(
    rb'\{"format":"%b","version":\d+,"run":"([^"]*)","through":(\d{1,18}),' % FORMAT.encode()
)


class _Row(Struct, frozen=True, gc=False):
    id: str
    name: str
    status: str


def checkpoint_path(through: int) -> str:
    return f"{CHECKPOINTS}/state-{through}.json"


def checkpoint_bytes(run: RunState, through: int) -> bytes:
    """The run as it stood after the event `through`, even if later ones have been applied."""
    rows = [
        _Row(id, it.name, it.status if it.ended_at and it.ended_at <= through else "PENDING")
        for id, it in run.instances.items()
        if it.declared_at <= through
    ]
    return b"%b\n" % encode(
        {
            "format": FORMAT,
            "version": VERSION,
            "run": run.started.run,
            "through": through,
            "name": run.started.name,
            "counts": dict(sorted(Counter([row.status for row in rows]).items())),
            "instances": rows,
        }
    )


def claimed_cover(opening: bytes) -> tuple[str, int] | None:
    """The run and the `through` that a checkpoint's first bytes state."""
    match = _OPENING.match(opening)
    return (match[1].decode(errors="replace"), int(match[2])) if match else None
