import pytest

import ledger_core
from ledger_report import write_reports


@pytest.fixture
def run(tmp_path):
    """A sealed run with one PASS, one FAIL, evidence, a masked secret and its reports."""
    with ledger_core.record(tmp_path / "runs", name="Shop") as run:
        for name, total in (("Mug", 18), ("Kettle", 54)):
            with run.case(name) as case, case.step("Order it") as step:
                with step.operation("POST /orders?token=abc123def456", password="hunter2hunter2"):
                    order = step.observe("order", {"total": total, "auth": "Bearer abc.123.def456"})
                step.attach("receipt.txt", f"{name}: {total}")
                step.check("The total is 18", order.at("total"), "eq", 18)
                step.check("It is signed", order.at("auth"), "contains", "x", required=False)
    write_reports([ledger_core.verify(run.directory, detail=True)], run.directory)
    return run.directory
