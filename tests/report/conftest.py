import pytest

from ledger_report import write_reports
from tests.report.runs import agent_run, hostile_run, rebuilt


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The reports of an agent's run, in a folder whose name a URL must escape."""
    root = tmp_path_factory.mktemp("shop")
    return write_reports([rebuilt(agent_run(root / "runs"))], root / "报告 #1")[0].parent


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    root = tmp_path_factory.mktemp("hostile")
    return write_reports([rebuilt(hostile_run(root / "runs"))], root / "out")[0].parent
