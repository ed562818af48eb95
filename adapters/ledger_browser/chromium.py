"""Finding Chromium on this machine, without starting anything."""

import os
import shutil
import sys
from pathlib import Path
from typing import Final

INSTALL_HINT: Final = (
    "Install one with `python -m playwright install chromium` or your package manager, "
    "or set browser.executable in ledger.toml."
)
_COMMANDS: Final = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_IN_A_DOWNLOAD: Final = ("chrome-linux*/chrome", "chrome-mac*/*.app/Contents/MacOS/*")


def find_chromium(executable: str | None = None) -> Path | None:
    """The program that `executable` names; without one, Chromium on PATH, else Playwright's own."""
    for command in (executable,) if executable else _COMMANDS:
        if found := shutil.which(Path(command).expanduser()):
            return Path(found)
    return None if executable else _downloaded()


def why_missing(executable: str | None) -> str:
    if executable:
        return f"browser.executable is {executable!r}, which is not a program that can be run."
    return "No Chromium was found on PATH or among Playwright's downloads."


def _downloaded() -> Path | None:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    usual = Path("~/Library/Caches" if sys.platform == "darwin" else cache, "ms-playwright")
    root = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or usual).expanduser()
    builds = [
        (int(folder.name.removeprefix("chromium-")), program)
        for folder in root.glob("chromium-*")
        if folder.name.removeprefix("chromium-").isdecimal()
        for pattern in _IN_A_DOWNLOAD
        for program in folder.glob(pattern)
    ]
    return max(builds)[1] if builds else None
