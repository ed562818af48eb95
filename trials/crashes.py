"""Power loss, a full disk, I/O errors and short writes, at every I/O call of a run."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from typing import Final

from trials.harness import Row, Trial, tally
from trials.parts.fake_disk import FakeDisk, Fault, Kind, PowerLost
from trials.parts.workload import DURABLE, examine, perform

_FAULTS: Final[list[tuple[Kind, bool]]] = [
    ("power loss", False),
    ("ENOSPC", False),
    ("ENOSPC", True),
    ("EIO", False),
    ("EIO", True),
    ("short write", False),
    ("short write", True),
]
# Each workload gets this many schedules in a row: every fault at every call, in a scattered order.
SCHEDULES_PER_WORKLOAD: Final = 1400
_STRIDE: Final = 389
_ROOT: Final = Path("/project/runs")


@cache
def calls_of(workload: int) -> int:
    perform(_ROOT, workload, disk=(disk := FakeDisk(Random(0))))
    assert disk.calls < SCHEDULES_PER_WORKLOAD // len(_FAULTS), "some calls would get no fault"
    return disk.calls


def schedule(seed: int) -> tuple[int, Fault]:
    workload, place = divmod(seed, SCHEDULES_PER_WORKLOAD)
    call, which = divmod(place * _STRIDE % SCHEDULES_PER_WORKLOAD, len(_FAULTS))
    kind, for_good = _FAULTS[which]
    # One past the last call, the fault comes after the seal.
    return workload, Fault(kind, call % (calls_of(workload) + 1), for_good)


def simulate(seed: int, scratch: Path) -> tuple[str, list[str]]:
    """Run one schedule, and read the disk as it stands and again after a power loss."""
    workload, fault = schedule(seed)
    disk = FakeDisk(Random(seed), fault)
    told: list[str] = []
    faults = []

    def tell(fact: str) -> None:
        told.append(fact)
        if fact.startswith("acting") and disk.has_failed:
            faults.append(f"an action after a failed write: {fact}")

    with suppress(PowerLost):
        perform(_ROOT, workload, tell, disk=disk)
    if fault.kind == "short write" and not told[-1].startswith("sealed"):
        faults.append("a short write stopped the run")
    synced = max((n for n, fact in enumerate(told, 1) if fact.startswith(DURABLE)), default=0)
    for lossy, owed in ((False, told), (True, told[:synced])):
        disk.copy_to(image := scratch / "image", after_power_loss=lossy)
        integrity, broken = examine(image / _ROOT.relative_to("/"), owed)
        faults += [f"{'after a restart, ' * lossy}{promise}" for promise in broken]
        shutil.rmtree(image)
    return integrity, [f"seed {seed} ({fault}): {it}" for it in faults[:1]]


def run(trial: Trial) -> Iterator[Row]:
    ends, misses = Counter[str](), []
    for seed in trial.seeds(10_000):
        integrity, broken = simulate(seed, trial.scratch)
        ends[integrity] += 1
        misses += broken
    yield Row(
        "Simulated power loss, ENOSPC, EIO and short writes at every I/O call",
        "no synced fact lost, no action without its intent, never damaged, never a false PASS",
        f"{len(misses):,} of {ends.total():,} schedules break one ({tally(ends)})",
        misses,
    )
