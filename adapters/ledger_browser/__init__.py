"""The browser driver, on Playwright. Importing it loads neither Playwright nor PyAV."""

from ledger_browser.chromium import find_chromium
from ledger_browser.options import BrowserOptions

__all__ = ["BrowserOptions", "find_chromium"]
