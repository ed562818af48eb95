"""The reader for runs of DSH-Test-Plugin, ledger formats 1 and 2."""

from ledger_core.dsh.reader import replay

__all__ = ["replay"]
