"""Verifying our own format: one long run, start-up, many runs, and cancelling."""

import json
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import anyio

import ledger_core as ledger
from benchmarks import event_store, workloads
from benchmarks.harness import LEDGER, Bench, Row, process, seconds
from benchmarks.workloads import EVENTS_A_STEP

_LOOP = "a bare json.loads loop"


def measure(bench: Bench) -> Iterator[Row]:
    run = workloads.prepared(bench.folder(), bench.sized(1_000_000) // EVENTS_A_STEP)
    yield from _long_run(bench, run)
    yield _cancelling(bench, run)
    for work, workload, steps in [
        ("Verify Chinese text", workloads.CHINESE, 10_000),
        ("Verify masked tokens", workloads.NEW_TOKENS, 10_000),
        ("Verify 200 KB bodies", workloads.LARGE, 200),
        ("Verify one case of 10,000 steps", workloads.ONE_CASE, 10_000),
    ]:
        other = workloads.prepared(bench.folder(), bench.sized(steps), workload)
        yield _beside_the_loop(bench, work, other)
    yield from _small_runs(bench)


def _verifying(run: Path) -> float:
    """Microseconds an event."""
    started = time.perf_counter()
    result = ledger.verify(run)
    took = time.perf_counter() - started
    if not result.passed:
        raise RuntimeError(f"{run} did not verify: {result.findings}")
    return took / result.events * 1e6


def _parsing(run: Path) -> float:
    started, events = time.perf_counter(), 0
    with (run / "events.jsonl").open(encoding="utf-8") as log:
        for line in log:
            json.loads(line)
            events += 1
    return (time.perf_counter() - started) / events * 1e6


def _beside_the_loop(bench: Bench, work: str, run: Path) -> Row:
    ours, loop = bench.medians(lambda: _verifying(run), lambda: _parsing(run))
    return Row(work, ours, loop, "µs an event", _LOOP, "within", 1.5)


def _long_run(bench: Bench, run: Path) -> Iterator[Row]:
    # The baseline costs the same for each event however many there are, so a tenth will do.
    store = bench.folder()
    responses = [workloads.order(number) for number in range(bench.sized(100_000) // EVENTS_A_STEP)]
    cases = event_store.record(store, responses, each_step=False)
    events = event_store.replay(store, cases)
    ours, theirs, loop = bench.medians(
        lambda: _verifying(run),
        lambda: seconds(lambda: event_store.replay(store, cases)) / events * 1e6,
        lambda: _parsing(run),
    )
    work = f"Verify {bench.sized(1_000_000):,} events"
    yield Row(work, ours, theirs, "µs an event", "eventsourcing replay", "faster", 6)
    yield Row(work, ours, loop, "µs an event", _LOOP, "within", 1.5)
    peak = process([LEDGER, "verify", run]).megabytes
    yield Row(f"{work}: peak memory", peak, 100, "MB", "the limit", "within", 1)


def _cancelling(bench: Bench, run: Path) -> Row:
    async def delay() -> float:
        with anyio.move_on_after(0.02) as scope:
            await ledger.rebuild(run)
        if not scope.cancelled_caught:
            raise RuntimeError("The run is too short to be cancelled. Raise --scale.")
        return (anyio.current_time() - scope.deadline) * 1e3

    (ours,) = bench.medians(lambda: anyio.run(delay))
    return Row("Cancel a rebuild", ours, 50, "ms", "the limit", "within", 1)


def _small_runs(bench: Bench) -> Iterator[Row]:
    run = workloads.prepared(bench.folder(), 30)
    imports = "import msgspec, attrs, anyio"
    ours, python = bench.medians(
        lambda: process([LEDGER, "verify", run]).seconds * 1e3,
        lambda: process([sys.executable, "-c", imports]).seconds * 1e3,
    )
    yield Row("`ledger verify` on a small run", ours, python, "ms", f"`{imports}`", "within", 2)
    root, runs = bench.folder(), bench.sized(2000)
    for number in range(runs):
        shutil.copytree(run, root / f"run-{number}")
    two, one = bench.medians(
        lambda: process([LEDGER, "verify", root, "--jobs", 2]).seconds,
        lambda: process([LEDGER, "verify", root, "--jobs", 1]).seconds,
    )
    yield Row(f"Verify {runs:,} runs, `--jobs 2`", two, one, "s", "`--jobs 1`", "faster", 1.7)
