"""Reports from rebuilt runs alone: the HTML page, JUnit, actual steps and manual cases."""

from ledger_report.writing import render_html, write_private_manual_cases, write_reports

__all__ = ["render_html", "write_private_manual_cases", "write_reports"]
