"""`ledger demo`."""

from pathlib import Path

import pytest

from ledger_browser import find_chromium
from ledger_cli.demo import tour
from ledger_core import find_runs, verify
from ledger_core.quarantine import quarantines

NO_BROWSER = {"LEDGER_BROWSER_EXECUTABLE": "no-such-browser"}


@pytest.mark.skipif(find_chromium() is None, reason="there is no Chromium")
def test_the_tour_leaves_a_verified_a_killed_and_a_forged_run(cli):
    done = cli("demo", "--out", "my tour")

    results = {it.integrity: it for it in map(verify, find_runs("my tour"))}
    report = Path(done.stdout.splitlines()[-1].removeprefix("Report: "))
    assert (done.exit_code, report.parent.name) == (0, results["verified"].path.name)
    assert [it.status for it in results["verified"].instances] == ["PASS", "PASS", "FAIL", "PASS"]
    assert results["damaged"].findings[0].message in done.stdout
    assert (results["interrupted"].path / "report-rebuilt.html").is_file()
    assert report.is_file()


def test_without_a_browser_it_says_so_and_goes_on_again_and_again(cli):
    for _ in range(2):
        done = cli("demo", env=NO_BROWSER)

        assert (done.exit_code, done.stdout.count("No browser")) == (0, 1)
    assert quarantines(Path("demo-runs")) == []


def test_it_fails_rather_than_claim_what_did_not_happen(cli, monkeypatch, tmp_path):
    mended = tmp_path / "plan.json"
    mended.write_text(tour.PLAN.read_text().replace("57.60", "54.00"))
    monkeypatch.setattr(tour, "PLAN", mended)

    done = cli("demo", env=NO_BROWSER)

    assert done.exit_code == 2
    assert "could not show that only the shop's own bug fails" in done.stderr
