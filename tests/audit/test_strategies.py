import json

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ledger_audit import audit
from ledger_audit.strategies import plans, runs
from ledger_cases import load
from ledger_cli.shop import serve
from ledger_core import verify
from ledger_report import write_reports
from tests.support.command import ledger


@settings(max_examples=20)
@given(script=runs())
def test_a_generated_run_verifies_with_the_statuses_that_it_foretold(tmp_path, script):
    run = script.record(tmp_path)

    result = verify(run.directory, head=run.head)

    assert result.integrity == "verified"
    assert [it.status for it in result.instances] == [case.status for case in script.cases]


@settings(max_examples=5, suppress_health_check=list(HealthCheck))
@given(script=runs())
def test_a_generated_run_and_its_reports_pass_the_audit(tmp_path, script):
    run = script.record(tmp_path).directory
    write_reports([verify(run, detail=True)], run)

    found = audit(run, seed=0, examples=1)

    assert found.passed, found


@settings(max_examples=20)
@given(plan=plans())
def test_a_generated_plan_loads_without_a_fault(tmp_path, plan):
    (file := tmp_path / "plan.json").write_bytes(msgspec.json.encode(plan))

    assert [case.steps for case in load(file).cases] == [case.steps for case in plan.cases]


@settings(max_examples=1, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_generated_plan_runs_and_its_run_passes_the_audit(tmp_path, data):
    with serve() as shop:
        plan = data.draw(plans(base_url=shop, browser=False))
        (tmp_path / "plan.json").write_bytes(msgspec.json.encode(plan))
        done = ledger("run", "plan.json", "--json", cwd=tmp_path)

    found = audit(tmp_path / json.loads(done.stdout)["path"], seed=0, examples=2)

    assert [it.status for it in found.properties[:5]] == ["held"] * 5
    assert found.passed, found
