import json

import pytest

from ledger_audit import audit, load_properties
from ledger_audit.changes import byte_changes
from ledger_core import BadInput
from tests.support.command import ledger

OWN = """
from ledger_audit.changes import cuts

def property_every_case_is_named(run):
    assert all(case.name for case in run.detail.instances)

def property_nothing_fails(run):
    return run.result.passed

def property_a_cut_keeps_all_cases(run, data):
    assert len(run.verify(data.draw(cuts(run))).instances) == 2

def property_scribbles(run):
    (run.path / "events.jsonl").write_text("")
    raise SystemExit("\\x1b[2J")
"""


def everything_in(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_an_honest_run_exits_0_and_stays_untouched_even_as_the_working_directory(run):
    before = everything_in(run)

    done = ledger("audit", ".", "--examples", 3, "--seed", 7, "--json", cwd=run)
    summary = json.loads(done.stdout)

    assert (done.returncode, summary["passed"], summary["seed"]) == (0, True, 7)
    assert summary["properties"][-1]["examples"] == 3
    assert everything_in(run) == before


def test_own_properties_run_on_the_copy_and_a_failure_comes_shrunk_with_its_seed(run, tmp_path):
    (file := tmp_path / "mine.py").write_text(OWN)
    before = everything_in(run)

    done = ledger("audit", run, "--examples", 3, "--seed", 7, "--properties", file)

    assert done.returncode == 1
    for said in (
        "held     every_case_is_named",
        "failed   nothing_fails",
        "mine.py:11: assert len(",
        "Draw 1: cut(LOG, 0)",
        "SystemExit",
        "The audit failed, with --seed 7.",
    ):
        assert said in done.stdout
    assert "\x1b" not in done.stdout
    assert everything_in(run) == before


def test_a_seed_repeats_its_examples(run):
    def drawn(seed):
        seen = []

        def property_draws(run, data):
            seen.append(data.draw(byte_changes(run)).description)

        audit(run, seed=seed, examples=4, properties=[property_draws])
        return seen

    assert drawn(1) == drawn(1) != drawn(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is not a file"),
        ("def check(run): pass", "has no property"),
        ("def property_a(run:", "SyntaxError"),
        ("import nowhere", "mine.py:1: import nowhere"),
        ("async def property_a(run): assert False", "must be a plain function"),
        ("def property_a(): pass", "must be a plain function"),
    ],
)
def test_a_bad_file_of_properties_is_refused(run, tmp_path, text, message):
    if text:
        (tmp_path / "mine.py").write_text(text)

    with pytest.raises(BadInput, match=message):
        audit(run, properties=load_properties(tmp_path / "mine.py"))
