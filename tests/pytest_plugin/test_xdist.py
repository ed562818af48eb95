import json

from ledger_core import verify
from tests.support.pytest_project import Project
from tests.support.waiting import until

MANY = """
    import os, signal, time, pytest

    @pytest.mark.parametrize("n", range(8))
    def test_row(ledger, n):
        if n == 1:
            {}
        ledger.check("It is small", n, "lt", 8)
"""


def merged(project):
    [steps] = project.out.glob("*/actual-steps.json")
    return json.loads(steps.read_text())


def test_each_worker_keeps_a_shard_and_one_report_merges_them(tmp_path):
    project = Project(tmp_path, test_it=MANY.format("pass")).pytest("-n", "2")

    assert project.exit == 0
    assert sorted(run.detail.shard for run in project.runs) == [(1, 3), (2, 3), (3, 3)]
    assert len({run.detail.group for run in project.runs}) == 1
    assert all(run.passed and run.head in project.output for run in project.runs)
    assert (merged(project)["status"], len(merged(project)["instances"])) == ("PASS", 8 + 1)


def test_a_worker_with_nothing_to_run_does_not_spoil_a_green_session(tmp_path):
    project = Project(tmp_path, test_it="def test_a(): pass").pytest("-n", "2")

    assert [run.passed for run in project.runs] == [True] * 3


def test_a_crashed_worker_is_an_error_and_its_replacement_runs_the_rest(tmp_path):
    project = Project(tmp_path, test_it=MANY.format("os._exit(0)")).pytest("-n", "1")

    assert merged(project)["status"] == "ERROR"
    assert project.statuses == {f"test_row[{n}]": "PASS" for n in range(8)} | {
        "test_row[1]": "ERROR",
        "pytest session": "FAIL",
    }


def test_unrun_tests_and_collection_errors_are_recorded_once(tmp_path):
    project = Project(tmp_path, test_it=MANY.format("assert False"), test_bad="import nowhere")
    project.pytest("-n", "1", "--maxfail=2")

    statuses = sorted(case["status"] for case in merged(project)["instances"])
    assert statuses == ["CANCELLED"] * (6 + 1) + ["ERROR", "FAIL", "PASS"]


def test_workers_whose_controller_dies_cannot_make_a_passing_whole(tmp_path):
    kill = "os.kill(os.getppid(), signal.SIGKILL)"
    project = Project(tmp_path, test_it=MANY.format(kill)).pytest("-n", "1")
    until(lambda: not any(verify(run.path).running for run in project.runs))

    [controller] = [run for run in project.runs if run.detail.shard == (2, 2)]
    assert (controller.integrity, controller.status) == ("interrupted", "ERROR")
