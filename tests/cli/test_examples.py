"""The JSON and TOML examples of the pages on plans, running and settings."""

import json
import re
import tomllib
from pathlib import Path

import attrs
import pytest

from ledger_browser import find_chromium
from ledger_cli import installed_drivers, shop
from ledger_cli.settings import Settings, load_settings
from ledger_core.drivers import OutcomeUnknown
from ledger_core.engine import Budgets
from ledger_core.quarantine import quarantines
from tests.support.scripted import SITE, Scripted, case, check, plan, request, run, step

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "text", examples("plans.md", "json"), ids=lambda it: json.loads(it)["name"]
)
def test_each_example_plan_passes_on_the_shop(cli, text):
    if '"goto"' in text and find_chromium() is None:
        pytest.skip("there is no Chromium")
    Path("plan.json").write_text(text)

    with shop.serve() as url:
        done = cli("run", "plan.json", "--base-url", url, env={"LEDGER_SECRET_SHOP": shop.PASSWORD})

    assert done.exit_code == 0, done.output


def test_the_example_answers_release_a_quarantine(cli):
    posts = plan(case(step(request(method="POST"), checks=[check()])))
    run(Path("runs"), posts, Scripted(perform=OutcomeUnknown("Lost.")))
    Path("answers.json").write_text(*examples("running.md", "json"))
    (found,) = quarantines(Path("runs"))

    assert cli("release", SITE, "--digest", found.digest, "--file", "answers.json").exit_code == 0


def test_the_example_entry_point_is_in_the_group_that_is_searched():
    project = tomllib.loads(*examples("running.md", "toml"))["project"]

    assert list(project["entry-points"]) == [installed_drivers.ENTRY_POINTS]


def test_the_example_settings_load_and_the_page_lists_every_setting():
    Path("ledger.toml").write_text(examples("settings.md", "toml")[0])
    listed = re.findall(r"(?m)^\| `(\w+)` \|", (DOCS / "settings.md").read_text(encoding="utf-8"))

    assert (load_settings().workers, load_settings().budgets.action) == (4, 20)
    assert set(listed) == {*attrs.fields_dict(Settings), *attrs.fields_dict(Budgets)}
