"""What to add to a refusal, where the likely mistake can be seen."""

from pathlib import Path

from ledger_core.store.folder import LOG


def newest_run_in(folder: Path) -> str:
    """A sentence for whoever gave the folder of runs in place of one run, else nothing."""
    # A run's name starts with its time.
    newest = max(folder.glob(f"[0-9]*/{LOG}"), default=None)
    return f" The newest run in it is {newest.parent}" if newest else ""
