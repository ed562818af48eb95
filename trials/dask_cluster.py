"""`verify_many` on a local Dask cluster, with bad runs among the good."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from ledger_core import verify_many
from trials.harness import Row, Trial, tally
from trials.parts.workload import perform

_TRIAL: Final = "`verify_many` on a local Dask cluster", "the results of verifying one by one"


def _runs(root: Path, count: int) -> list[Path]:
    originals = [perform(root, seed) for seed in range(10)]
    runs = [shutil.copytree(originals[n % 10], root / str(n)) for n in range(count)]
    for run in runs[3::7]:
        (run / "results.json").write_text("{}")
    for log in (run / "events.jsonl" for run in runs[5::11]):
        log.write_bytes(log.read_bytes()[:-9])
    return [root / "absent", *runs]


def run(trial: Trial) -> Iterator[Row]:
    if find_spec("distributed") is None:
        hint = "Dask is not installed: .venv/bin/pip install -r requirements/trials.txt"
        yield Row(*_TRIAL, hint, skipped=True)
        return
    from distributed import Client, LocalCluster, get_task_stream

    runs = _runs(trial.scratch, trial.size(2000))
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        # Even with no dashboard the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(trial.scratch / "dask"),
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client, get_task_stream(client) as stream:
        results = list(verify_many(runs, client.get_executor(pure=False)))
    pairs = zip(results, verify_many(runs), strict=True)
    misses = [f"{found.path} differs" for found, due in pairs if found != due]
    # `verify_many` redoes a failed task itself, which would hide a cluster that did nothing.
    tasks = Counter(task["status"] for task in stream.data)
    misses += [f"the cluster's tasks ended so: {dict(tasks)}"] * (set(tasks) != {"OK"})
    states = tally(Counter(result.integrity for result in results))
    found = f"{len(results):,} runs in {tasks['OK']} tasks, {len(misses)} differ ({states})"
    yield Row(*_TRIAL, found, misses)
