"""Record test runs in a crash-safe, tamper-evident ledger, and verify them. See docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ledger_core.errors import BadInput, IllegalEvent, LedgerError, NotARun, StorageFailed
from ledger_core.model.observation import CheckResult, Observation
from ledger_core.model.result import Finding, InstanceResult, Progress, Result
from ledger_core.rendering import Renderer

# Importing the package `verify` first lets the function of that name take its place.
from ledger_core.verify import Follower, find_runs, rebuild, verify, verify_many

if TYPE_CHECKING:
    from ledger_core.recorder import Case, Run, Step, record

__all__ = [
    "BadInput", "Case", "CheckResult", "Finding", "Follower", "IllegalEvent", "InstanceResult",
    "LedgerError", "NotARun", "Observation", "Progress", "Renderer", "Result", "Run", "Step",
    "StorageFailed", "find_runs", "rebuild", "record", "verify", "verify_many",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # Verifying needs no writer and no redactor, and starts sooner without them.
    if name in ("Case", "Run", "Step", "record"):
        return getattr(import_module("ledger_core.recorder"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
