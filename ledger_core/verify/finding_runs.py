"""Finding the runs under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from ledger_core.errors import NotARun
from ledger_core.store.folder import LOG, RunFolder


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """`path` if it is a run, else every run under it, by name. Raises `NotARun` if none."""
    root = Path(path)
    if not root.is_dir():
        cause = "is a file" if root.exists() else "does not exist"
        raise NotARun(f"{root} {cause}. Give a run's folder, or a folder of runs.")
    if not (runs := list(_walk(root))):
        raise NotARun(f"There is no run under {root}: no folder there holds {LOG}.")
    return runs


def _walk(root: Path) -> Iterator[Path]:
    pending = [root]
    while pending:
        folder = pending.pop()
        if RunFolder(folder).has(LOG):
            yield folder
            continue
        # A run that has lost its log must still be reported, and must not hide runs below it.
        if RunFolder(folder).is_run():
            yield folder
        with os.scandir(folder) as entries:
            below = sorted((entry for entry in entries if entry.is_dir()), key=lambda e: e.name)
        for entry in reversed(below):
            # Hidden folders hold runs that are still being created, and locks.
            if entry.name.startswith("."):
                continue
            # A link to a run counts. Other links are not followed, as they can loop.
            if not entry.is_symlink() or RunFolder(Path(entry)).has(LOG):
                pending.append(Path(entry))
