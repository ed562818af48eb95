"""Runs that the plugin's own recorder wrote, beside what its rebuild said of them."""

import json
import shutil

from ledger_core import verify

INTEGRITY = {"finished": "verified", "interrupted": "interrupted", "refused": "damaged"}


def expectations(folder):
    files = sorted(folder.glob("*.expected.json"))
    assert files
    return [(f.with_name(f.name.split(".")[0]), json.loads(f.read_bytes())) for f in files]


def states_of(instance):
    steps = [step for step in instance.steps if step.started]
    verdicts = {c.id: c.status for step in steps for c in step.checks if c.status}
    unfinished = {step.id: "RUNNING" for step in steps if not step.ended}
    return {
        "case_run_id": instance.id,
        "status": instance.status,
        "operation_states": [operation.outcome for step in steps for operation in step.operations],
        "assertion_statuses": verdicts,
        "step_statuses": {step.id: step.status for step in steps} | verdicts | unfinished,
    }


def test_every_sample_is_rebuilt_as_the_plugin_rebuilds_it(samples):
    for run, expected in expectations(samples / "dsh-runs"):
        result = verify(run, detail=True)

        assert result.integrity == INTEGRITY[expected["outcome"]], (run.name, result.findings)
        instances = result.detail.instances if result.detail else []
        for instance, theirs in zip(instances, expected.get("instances", []), strict=True):
            assert states_of(instance).items() <= theirs.items(), run.name


def test_every_forgery_is_damaged_and_its_original_verified(samples):
    for run, _ in expectations(samples / "dsh-runs/forged"):
        assert verify(run).integrity == ("verified" if run.name == "original" else "damaged")


def test_no_single_byte_change_alters_a_status_or_escapes_where_the_plugin_refuses(
    samples, tmp_path
):
    forged = samples / "dsh-runs/forged"
    run = shutil.copytree(forged / "original", tmp_path / "run", copy_function=shutil.copyfile)
    log, original = (run / "events.jsonl").read_bytes(), verify(run)

    for offset, byte, theirs in json.loads((forged / "byte-changes.json").read_bytes())["changes"]:
        (run / "events.jsonl").write_bytes(log[:offset] + bytes([byte]) + log[offset + 1 :])
        result = verify(run, detail=True)

        if result.integrity != "damaged":
            assert theirs != "refused"
            assert result.instances == original.instances or result.status == "ERROR"
