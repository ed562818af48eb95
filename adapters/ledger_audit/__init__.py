"""Audits of run folders, Hypothesis strategies, and a suite for drivers. See docs/audit.md."""

from ledger_audit.auditing import Audit, Outcome, audit
from ledger_audit.changes import Change
from ledger_audit.subject import Subject
from ledger_audit.user_properties import load_properties

__all__ = ["Audit", "Change", "Outcome", "Subject", "audit", "load_properties"]
