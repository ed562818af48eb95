import json
import os
import subprocess
import time

import pytest
from click.testing import CliRunner

from ledger_cli.main import main
from tests.support.command import LEDGER
from tests.support.scripted import document
from tests.support.websites import website


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("LEDGER_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def site():
    with website() as site:
        site.page(at="/thing")
        site.hanging("/hang")
        yield site


@pytest.fixture
def write(tmp_path, site):
    """Write a plan of these cases for `site`, and give its name."""

    def write(*cases, name="plan.json", **fields):
        (tmp_path / name).write_text(json.dumps(document(*cases, base_url=site.url, **fields)))
        return name

    return write


@pytest.fixture
def cli():
    """The command in this process, which is much quicker than one of its own."""

    def cli(*arguments, **options):
        return CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )

    return cli


@pytest.fixture
def start(site, monkeypatch):
    """Start the command in its own process group, and wait until it has asked for a path."""
    # The call that hangs must still be in flight when the test gets round to it.
    monkeypatch.setenv("LEDGER_BUDGETS_ACTION", "120")
    started = []

    def start(*arguments, until, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        started.append(child := subprocess.Popen([*LEDGER, *arguments], process_group=0, **streams))
        while not any(path == until for _, path, _ in site.requests):
            assert child.poll() is None, child.communicate()
            time.sleep(0.01)
        return child

    yield start
    for child in started:
        with child:
            child.kill()
