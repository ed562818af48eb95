"""A forger flips a verdict, then mends the statuses, the checkpoints, the seal and the chain."""

import shutil
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

from ledger_core import verify
from tests.support.forge import forge
from trials.harness import Row, Trial
from trials.parts.workload import perform

Events = list[dict[str, Any]]


def _flip(random: Random, events: Events) -> None:
    check = random.choice([event for event in events if event["type"] == "checked"])
    passes = check["status"] != "PASS"
    check["status"] = "PASS" if passes else "FAIL"
    disguise = random.choice(["none", "copy", "no copy", "masked"])
    if disguise == "copy":
        check["actual"] = check["expected"] + (not passes)
    elif disguise == "no copy":
        del check["actual"]
    elif disguise == "masked":
        check["masked"] = True
    _mend_statuses(events)


def _mend_statuses(events: Events) -> None:
    failed = dict.fromkeys(("step_ended", "instance_ended", "sealed"), False)
    for event in events:
        if event["type"] == "checked" and event["status"] == "FAIL":
            failed = dict.fromkeys(failed, True)
        elif event["type"] in failed:
            event["status"] = "FAIL" if failed[event["type"]] else "PASS"
            failed[event["type"]] = False


def run(trial: Trial) -> Iterator[Row]:
    misses, seeds = [], trial.seeds(1000)
    for seed in seeds:
        folder = perform(trial.scratch, seed)
        # If the forger's other work were at fault, damage would prove nothing.
        forge(folder, _mend_statuses)
        assert verify(folder).integrity == "verified"
        forge(folder, partial(_flip, Random(seed)))
        if (integrity := verify(folder).integrity) != "damaged":
            misses.append(f"seed {seed}: {integrity}")
        shutil.rmtree(folder)
    yield Row(
        "A flipped verdict with the whole chain recomputed",
        "damaged, without the head",
        f"{len(seeds) - len(misses):,} of {len(seeds):,} damaged",
        misses,
    )
