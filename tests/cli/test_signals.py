"""`ledger run` as a process of its own: signals, kills, a full disk and a terminal."""

import json
import os
import pty
import resource
import shlex
import signal
import time
from pathlib import Path

import pytest

from ledger_core import find_runs, verify
from tests.support.command import ledger
from tests.support.scripted import case, check, request, step

RESET = step(request("/reset", "POST", name="reset"))


def hanging(method="GET", **fields):
    return case(step(request("/hang", method), checks=[check()], text="Wait for it"), **fields)


def only_run():
    (run,) = find_runs("runs")
    return verify(run, detail=True)


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 1), (signal.SIGHUP, 1)]
)
def test_a_signal_to_the_group_stops_cleans_up_and_seals(start, write, site, sent, code):
    child = start("run", write(case(), hanging(cleanup=[RESET]), case()), until="/hang")

    os.killpg(child.pid, sent)
    _, said = child.communicate()

    result = only_run()
    assert (child.returncode, result.integrity) == (code, "verified"), said
    assert [it.status for it in result.instances] == ["PASS", "CANCELLED", "CANCELLED"]
    assert site.posted() == [("/reset", "")]
    assert (result.path / "report.html").is_file()


def test_a_second_ctrl_c_quits_at_once_and_leaves_an_interrupted_run(start, write):
    child = start("run", write(hanging("POST")), until="/hang")

    child.send_signal(signal.SIGINT)
    assert "Stopping" in child.stderr.readline()
    # Any sooner, and it would count as an echo of the first.
    time.sleep(0.4)
    child.send_signal(signal.SIGINT)

    assert (child.wait(), only_run().integrity) == (130, "interrupted")


def test_a_kill_during_a_post_bars_the_next_run_until_the_command_that_it_gives(
    start, write, cli, site
):
    child = start("run", write(case(), hanging("POST"), name="dies.json"), until="/hang")
    busy = cli("run", write())
    child.kill()
    child.wait()

    result = only_run()
    assert (busy.exit_code, f"in use by {result.path.name}" in busy.stderr) == (2, True)
    assert (result.integrity, result.instances[0].status) == ("interrupted", "PASS")
    assert result.detail.instances[1].steps[0].operations[0].outcome == "UNKNOWN"
    assert cli("rebuild", result.path).exit_code == 0

    refused = cli("run", "plan.json")
    command = shlex.split(refused.stderr.splitlines()[-1])
    assert (refused.exit_code, command[:2], len(site.requests)) == (2, ["ledger", "release"], 2)

    assert cli(*command[1:], input="y\ny\nOn call\nChecked the orders\nTicket 1\n").exit_code == 0
    assert cli("run", "plan.json").exit_code == 0


def test_a_kill_during_a_get_quarantines_nothing(start, write, cli):
    posts = step(request(method="POST"), checks=[check()])
    child = start("run", write(case(posts), hanging(), name="dies.json"), until="/hang")
    child.kill()
    child.wait()

    assert "Nothing is quarantined" in cli("release").stdout
    assert cli("run", write()).exit_code == 0


def test_when_the_ledger_cannot_grow_nothing_more_is_sent(write, site):
    rows = [{"n": number} for number in range(40)]
    plan = write(case(step(request("/thing?n=${n}", "POST"), checks=[check()]), data=rows))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = ledger("run", plan, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})

    result = only_run()
    intents = [op for it in result.detail.instances for s in it.steps for op in s.operations]
    assert (done.returncode, result.integrity) == (3, "interrupted")
    assert "could not write events.jsonl" in done.stderr
    assert "Traceback" not in done.stderr
    assert 0 < len(site.requests) == len(intents) < len(rows)


def test_a_terminal_shows_progress_and_losing_it_does_not_stop_the_cleanup(start, write, site):
    ours, theirs = pty.openpty()
    plan = write(case(name="First"), hanging(cleanup=[RESET]), case({**step(), "text": "Last"}))
    environment = {**os.environ, "COLUMNS": "120", "TERM": "xterm"}
    child = start("run", plan, "--json", until="/hang", stderr=theirs, env=environment)
    os.close(theirs)

    shown = b""
    while b"Wait for it" not in shown or b"next: Last" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    child.send_signal(signal.SIGHUP)

    assert b"running 1/3 steps" in shown
    assert b"First" in shown
    assert json.loads(child.communicate()[0])["status"] == "CANCELLED"
    assert (child.returncode, site.posted()) == (1, [("/reset", "")])


def test_diagnostics_appear_only_when_asked_for(write, cli):
    done = ledger("run", write(), env={"LEDGER_LOG": "info"})

    assert "event='run sealed'" in done.stderr
    assert "event=" not in cli("run", "plan.json").stderr
    assert "is no level" in cli("run", "plan.json", env={"LEDGER_LOG": "loud"}).stderr
    assert len(list(Path("runs").glob("2*"))) == 2
