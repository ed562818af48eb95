"""Verifying a run: one generator, with a sync face and an async one. It trusts nothing stored."""

from ledger_core.verify.faces import rebuild, verify
from ledger_core.verify.finding_runs import find_runs
from ledger_core.verify.follow import Follower
from ledger_core.verify.many import verify_many

__all__ = ["Follower", "find_runs", "rebuild", "verify", "verify_many"]
