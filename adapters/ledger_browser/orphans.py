"""Ending the browser that a dead run left behind."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from typing import Final

from ledger_core.errors import LedgerError

GRACE_SECONDS: Final = 1.5
# Playwright launches every browser with this, and no shell command that names a run has it.
_LAUNCHED: Final = "--remote-debugging-pipe"


def tag(run: str) -> str:
    """The argument that marks a browser as this run's. Chromium ignores it."""
    return f"--ledger-run={run}"


def close_orphans(run: str) -> None:
    """Terminate the browsers that carry the run's tag, and kill them after the grace."""
    groups = {
        group
        for pid, group, words in _processes()
        if pid == group and {tag(run), _LAUNCHED} <= words
    }
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in groups:
            signal_group(group, number)
        deadline = time.monotonic() + GRACE_SECONDS
        while groups and time.monotonic() < deadline:
            time.sleep(0.05)
            groups &= {group for _, group, _ in _processes()}
    if groups:
        raise LedgerError(
            f"The run's browser (process group {min(groups)}) would not end. "
            "End it as the user who started the run, then release again."
        )


def signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _processes() -> list[tuple[int, int, set[str]]]:
    """The id, group and arguments of each process that is not a zombie."""
    command = ["ps", "-A", "-ww", "-o", "pid=,pgid=,stat=,args="]
    try:
        listing = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise LedgerError(f"The run's browser cannot be looked for with `ps`: {error}") from None
    rows = (line.split() for line in os.fsdecode(listing).split("\n") if line.strip())
    return [(int(row[0]), int(row[1]), set(row[3:])) for row in rows if row[2][0] != "Z"]
