"""The promises of `ledger_core.drivers`, as a suite that any driver can be put through."""

from ledger_audit.conformance.bench import BROWSER, HTTP, Dialect
from ledger_audit.conformance.suite import RULES, check_driver

__all__ = ["BROWSER", "HTTP", "RULES", "Dialect", "check_driver"]
