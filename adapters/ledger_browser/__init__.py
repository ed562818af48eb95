"""The browser driver, on Playwright. Importing it loads neither Playwright nor PyAV."""

from ledger_browser.chromium import find_chromium
from ledger_browser.driver import BrowserDriver
from ledger_browser.options import BrowserOptions
from ledger_browser.orphans import close_orphans

__all__ = ["BrowserDriver", "BrowserOptions", "close_orphans", "find_chromium"]
