"""`ledger release`."""

import json
from pathlib import Path

import pytest

from ledger_core.drivers import OutcomeUnknown
from ledger_core.quarantine import quarantines
from tests.support.scripted import SITE, Scripted, case, check, plan, request, run, step

ROOT = Path("runs")
ANSWERS = dict.fromkeys(["external_stopped", "environment_reset"], True) | dict.fromkeys(
    ["operator", "details", "evidence"], "Said"
)


@pytest.fixture
def found():
    posts = plan(case(step(request(method="POST"), checks=[check()])))
    run(ROOT, posts, Scripted(perform=OutcomeUnknown("Lost.")))
    return quarantines(ROOT)[0]


def test_the_list_gives_run_reason_age_digest_and_command(cli, found):
    listed = cli("release").stdout

    for fact in (found.run, found.reason, "quarantined for", found.digest, found.release_command):
        assert fact in listed


def test_answers_can_come_from_a_file(cli, found):
    Path("answers.json").write_text(json.dumps(ANSWERS), encoding="utf-8-sig")

    done = cli("release", SITE, "--digest", found.digest, "--file", "answers.json")

    assert json.loads(Path(done.stdout.split()[-1]).read_text())["operator"] == "Said"
    assert quarantines(ROOT) == []


def test_an_assisted_release_needs_one_confirmation(cli, found):
    done = cli("release", SITE, "--digest", found.digest, "--assisted", input="y\n")

    assert (done.exit_code, quarantines(ROOT)) == (0, [])


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        ([], "", "use --file"),
        ([], "y\nn\na\nb\nc\n", "environment_reset must be exactly true"),
        (["--assisted"], "n\n", "stays quarantined"),
        (["--assisted"], "", "stays quarantined"),
        (["--file", "answers.json"], "{", "is not JSON"),
        (["--file", "answers.json"], "[]", "one JSON object"),
    ],
)
def test_without_every_answer_the_quarantine_stays(cli, found, flags, text, message):
    Path("answers.json").write_text(text)

    done = cli("release", SITE, "--digest", found.digest, *flags, input=text)

    assert (done.exit_code, len(quarantines(ROOT))) == (2, 1)
    assert message in done.stderr


def test_a_release_needs_a_quarantined_environment_and_its_digest(cli, found):
    assert "needs the quarantine's digest" in cli("release", SITE).stderr
    assert "is not quarantined" in cli("release", "elsewhere", "--digest", found.digest).stderr
