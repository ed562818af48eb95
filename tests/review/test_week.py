"""A team's week with one case file: a real browser, and a scripted host as agent and reviewer."""

import json
import sys
from pathlib import Path

import pytest

from ledger_core.platform import join_command
from tests.support import phrasebook
from tests.support.command import ledger
from tests.support.in_process_host import ledger_run

CASES = """\
ID,Title,Steps,Expected
TC-1,Greeting,Sign in. Open /home.,"The greeting reads ""Hello""."
TC-2,Total,"Sign in. Open /cart. Click ""Update"". Open /cart?again.","The total reads ""18""."
"""
NEW = 'TC-3,Help,Sign in. Open /help.,"""Ask us"" is shown."\n'


@pytest.mark.long
def test_a_week(cli, site, tmp_path_factory, monkeypatch):
    def by_agent(*flags):
        """The run, what the agent was asked to do, and the cards that the reviewer was shown."""
        asked = Path("work.json"), Path("cards.json")
        for it in asked:
            it.unlink(missing_ok=True)
        host = join_command([sys.executable, phrasebook.__file__, str(Path.cwd())])
        done = ledger("run", "cases.csv", "--json", "--agent", host, *flags)
        work, cards = (it.exists() and json.loads(it.read_text(encoding="utf-8")) for it in asked)
        return json.loads(done.stdout), work, cards

    def cart(total):
        site.page(f'<p data-testid="total">{total}</p><button>Update</button>', at="/cart")

    # A miss takes this long, and so does a FAIL.
    monkeypatch.setenv("LEDGER_BUDGETS_ACTION", "3")
    site.page("<button>Sign in</button>", at="/login")
    site.page('<p data-testid="greeting">Hello</p>', at="/home")
    site.page("<p>Ask us</p>", at="/help")
    cart(18)

    # Monday: the export is read, bound, reviewed, and runs with no model.
    Path("cases.csv").write_text(CASES, encoding="utf-8")
    assert "TC-2" in cli("cases", "cases.csv").stdout
    run, work, cards = by_agent()
    assert (run["status"], work["bound"].count("Sign in"), len(cards)) == ("PASS", 1, 2)
    assert "Accepted 2 bindings" in cli("review", "cases.csv", "--accept").stdout
    assert ledger_run("cases.csv").statuses == ["PASS", "PASS"]

    # Tuesday: one sentence is edited, and a case is added.
    Path("cases.csv").write_text(CASES.replace("?again", "?anew") + NEW, encoding="utf-8")
    run, work, cards = by_agent()
    assert (run["status"], work["bound"]) == ("PASS", ["Open /cart?anew", "Open /help"])
    assert (len(cards), 'It now says: "Open /cart?anew' in cards[0]) == (2, True)

    # Wednesday: the button is renamed.
    site.page("<button>Log in</button>", at="/login")
    broken = ledger_run("cases.csv", "--case", "TC-1")
    assert (broken.statuses, "can repair" in broken.stderr) == (["ERROR"], True)
    run, work, cards = by_agent("--failed", broken.runs[0]["path"])
    assert (run["status"], work["bound"], len(work["offers"]), len(cards)) == ("PASS", [], 1, 1)
    assert 'It was: Click the button "Sign in"' in cards[0]
    good = ledger_run("cases.csv")
    assert good.statuses == ["PASS"] * 3

    # Thursday: a bug. The agent is not even started.
    cart(19)
    lock = Path("cases.lock.json").read_bytes()
    bad, work, _ = by_agent()
    assert [it["status"] for it in bad["instances"]] == ["PASS", "FAIL", "PASS"]
    assert (work, Path("cases.lock.json").read_bytes()) == (False, lock)
    changes = cli("diff", good.runs[0]["path"], bad["path"], "--json")
    failing = [it["key"] for it in json.loads(changes.stdout)["newly_failing"]]
    assert (changes.exit_code, failing) == (1, ["TC-2"])

    # Friday: it is fixed, and the auditor gets a signed run.
    cart(18)
    (again,) = ledger_run("cases.csv", "--failed", bad["path"]).runs
    assert [(it["name"], it["status"]) for it in again["instances"]] == [("Total", "PASS")]
    key = tmp_path_factory.mktemp("keys") / "team.key"
    assert cli("keygen", key).exit_code == 0
    assert cli("verify", again["path"], "--key", key.with_suffix(".pub")).exit_code == 4
    assert cli("sign", again["path"], "--key", key).exit_code == 0
    verified = cli("verify", again["path"], "--key", key.with_suffix(".pub"))
    assert (verified.exit_code, "only a part: 1 of 3" in verified.stdout) == (0, True)
