"""The web server: the list of runs, live progress, review, stop, quarantine and reports."""

from ledger_web.access import Access
from ledger_web.serving import Server
from ledger_web.site import Diagnosis, Site

__all__ = ["Access", "Diagnosis", "Server", "Site"]
