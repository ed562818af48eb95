"""Six forged runs of DSH-Test-Plugin, all of which its own rebuild accepts."""

from collections.abc import Iterator
from typing import Final

from ledger_core import find_runs, verify
from trials.harness import SAMPLES, Row, Trial

_TRIAL: Final = "Forged DSH-Test-Plugin runs", "all 6 damaged"


def run(trial: Trial) -> Iterator[Row]:
    folder = SAMPLES / "dsh-runs" / "forged"
    if not folder.is_dir():
        yield Row(*_TRIAL, "the third-party samples are not beside this checkout", skipped=True)
        return
    found = {path.name: verify(path).integrity for path in find_runs(folder)}
    original = found.pop("original")
    misses = [
        f"{name} is {integrity}" for name, integrity in found.items() if integrity != "damaged"
    ]
    damaged = len(found) - len(misses)
    misses += [f"the original is {original}"] * (original != "verified")
    misses += [f"there are {len(found)} forgeries"] * (len(found) != 6)
    yield Row(*_TRIAL, f"{damaged} of {len(found)} damaged; the original is {original}", misses)
