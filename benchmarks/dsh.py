"""Verifying a large format-1 ledger of DSH-Test-Plugin, in which every snapshot is a line."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LEDGER, Bench, Row, Usage, process
from tests.support.dsh_runs import case, check, fetch, write_run

_JSON_LOOP = """
import json, sys
for line in open(sys.argv[1], "rb"):
    json.loads(line)
"""


def _ledger_of(size: int, folder: Path) -> Path:
    """A run of 8 KiB responses. Its ledger grows with the square of the number of cases."""
    items = [
        {"id": n, "name": f"保温杯 Flask {n}", "note": "steel, 500 ml; " * 14} for n in range(32)
    ]
    steps = [fetch("get", {"items": items}), check("count", "get.response.body.items.length", 32)]
    count = max(1, round((size / 130_000) ** 0.5))
    return write_run(folder, [case(f"case_{n}", steps) for n in range(count)], format=1)


def measure(bench: Bench) -> Iterator[Row]:
    run = _ledger_of(bench.sized(1_500_000_000), bench.folder())
    log = run / "events.jsonl"
    usages: list[Usage] = []

    def verify() -> float:
        usages.append(process([LEDGER, "verify", run]))
        return usages[-1].seconds

    ours, loop = bench.medians(
        verify, lambda: process([sys.executable, "-c", _JSON_LOOP, log]).seconds
    )
    work = f"Verify a {log.stat().st_size / 1e9:.2f} GB format-1 ledger"
    yield Row(work, ours, loop, "s", "a `json.loads` loop", "faster", 3)
    peak = max(usage.megabytes for usage in usages)
    yield Row("The same, peak memory", peak, 100, "MB", "the limit", "within", 1)
