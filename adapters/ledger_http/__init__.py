"""The driver for `request` actions, on httpx."""

from ledger_http.driver import HttpDriver

__all__ = ["HttpDriver"]
