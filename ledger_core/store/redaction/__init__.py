"""Masking secrets before anything is hashed, written, logged or shown to an agent."""

from ledger_core.store.redaction.forms import LONG
from ledger_core.store.redaction.keys import is_secret_key
from ledger_core.store.redaction.redactor import Redactor

__all__ = ["LONG", "Redactor", "is_secret_key"]
