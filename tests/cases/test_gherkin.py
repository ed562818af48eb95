import os
from pathlib import Path

import pytest
from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler

from ledger_cases import load
from ledger_core.model.instances import expand

# The folder `testdata` of Cucumber's Gherkin repository.
OFFICIAL = Path(os.environ.get("GHERKIN_TESTDATA", "no folder"))

SHOP = '''\
@shop
Feature: Shop
  As a buyer I want mugs.

  Background:
    Given I am signed in

  @TC-1 @known_failure(BUG-7)
  Scenario: Look
    When I open the shop
    Then I see
      | Mug | a\\|b |
    And the note
      """
      Steps: none

      # left
      """
    When I leave
    Then it is empty
    * it stays so

  @cart
  Rule: Cart
    Background:
      Given an empty <cart>

    Scenario Outline: Buy <item>
      When I buy <item> in a <cart>
      Then it costs <secret:price>

      Examples: Cheap
        | item | secret:price | cart |
        | Mug  | 05           | bag  |
      Examples: Dear
        | secret:price | item | cart |
        | 90           | Pot  | box  |
      @skip
      Examples: Later
        | item | secret:price | cart |
        | Pan  | 7            | box  |
'''


def test_a_scenario_has_its_background_its_tags_and_its_outcomes(write, expected):
    look = load(write("a.feature", SHOP)).cases[0]

    assert (look.key, look.name, look.source) == ("TC-1", "Look", "a.feature:9")
    assert (look.tags, look.known_failure) == (("shop",), "BUG-7")
    assert look.task.startswith("As a buyer I want mugs.\n\n## Look\nGiven I am signed in\nWhen I")
    assert expected(look) == [
        'Then I see | Mug | a\\|b | And the note """ Steps: none # left',
        "Then it is empty * it stays so",
    ]


def test_examples_are_rows_and_those_with_other_tags_are_another_case(write):
    plan = load(write("a.feature", SHOP))
    _, mug, pot, pan = expand(plan)

    assert [it.id for it in (mug, pot, pan)] == ["case_2_row_1", "case_2_row_2", "case_3_row_1"]
    assert [case.key for case in plan.cases[1:]] == ["Buy ${item}", "Buy ${item} (@skip)"]
    assert mug.task.endswith(
        "## Buy Mug\nGiven I am signed in\nGiven an empty <cart>\nWhen I buy Mug in a bag\n"
        "Expected:\n  Then it costs 05"
    )
    assert pot.task.endswith("it costs 90")
    assert (pot.case.tags, pot.case.skip) == (("shop", "cart"), None)
    assert pan.case.skip


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("fr\nFonctionnalité: A\nScénario: B\nQuand a\nAlors b\nMais c\nQuand d", "Alors b Mais c"),
        ("zh-CN\n功能: A\n场景: B\n当下单\n那么成功\n而且发货\n当退出", "那么成功 而且发货"),
    ],
)
def test_an_outcome_is_known_in_every_language(write, expected, text, outcome):
    assert expected(load(write("a.feature", f"# language: {text}")).cases[0]) == [outcome]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Feature: A\nScenario: B\nGiven a\nthen b", ":4: this is not valid Gherkin"),
        ("# language: xx\nFeature: A", ":1: this is not valid Gherkin"),
        ("Feature: A\nScenario: B\nGiven a\n|a|\n|a|b|", ":5: this is not valid Gherkin"),
        ("Feature: A", ": there are no cases"),
        (
            "@id:7\nFeature: A\nScenario: B\n* a\nScenario: C\n* b",
            ":5: the case at a.feature:3 has",
        ),
        (
            "Feature: A\nScenario: B\n* <a>\nExamples:\n|a|a|\n|1|2|",
            ":5: two columns have the same",
        ),
    ],
)
def test_a_faulty_feature_is_refused_with_its_line(write, refusal, text, message):
    assert f"a.feature{message}" in str(refusal(write("a.feature", text)))


@pytest.mark.parametrize("file", sorted(OFFICIAL.glob("good/*.feature")), ids=lambda it: it.stem)
def test_an_official_file_gives_what_cucumber_would_run(refusal, file):
    document = Parser().parse(file.read_text(encoding="utf-8"))
    pickles = [it for it in Compiler().compile({**document, "uri": ""}) if it["steps"]]
    if not any(
        "scenario" in it or "rule" in it for it in document.get("feature", {}).get("children", ())
    ):
        assert "there are no cases" in str(refusal(file))
        return
    instances = [it for it in expand(load(file)) if not it.case.skip]

    assert len(instances) == len(pickles)
    for pickle in pickles:
        tags = {tag["name"][1:] for tag in pickle["tags"]}
        assert any(
            set(it.case.tags) == tags and all(step["text"] in it.task for step in pickle["steps"])
            for it in instances
        )


@pytest.mark.parametrize("file", sorted(OFFICIAL.glob("bad/*.feature")), ids=lambda it: it.stem)
def test_an_official_bad_file_is_refused(refusal, file):
    assert "not valid Gherkin" in str(refusal(file))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Feature: A\nScenaro: B\nWhen a\nThen b", 1),
        ("Feature: A\nScenario B\nWhen a\nThen b", 1),
        ("Feature: A\nBackgrond:\n\nGiven a", 1),
        ("Feature: A\nRule: R\nscenario: B\nThen b", 2),
        ("Feature: A\nBackground:\ngiven a", 2),
        ("Feature: A\nScenario: B\nwhen a\nthen b", 2),
        ("Feature: A\nScenario: B\nWhen\xa0a\nThen\xa0b", 2),
    ],
)
def test_steps_that_a_slip_makes_a_description_are_refused(write, refusal, text, line):
    refused = str(refusal(write("a.feature", f"{text}\nScenario: Z\nWhen y\nThen z")))

    assert f"a.feature:{line}: the description" in refused


def test_a_description_may_have_a_sentence_that_starts_like_a_step(write):
    text = "Feature: A\nI buy.\nWhen I do, I pay.\nScenario: B\nTo be written.\nScenario: C\n* a"

    assert [bool(it.skip) for it in load(write("a.feature", text)).cases] == [True, False]


def test_an_id_that_opens_each_scenario_is_its_key(write):
    scenarios = (f"Scenario: RA-0{n} Pay\nWhen I pay {n}\nThen it is paid\n" for n in (1, 2))
    cases = load(write("a.feature", f"Feature: Shop\n{''.join(scenarios)}")).cases

    assert [it.key for it in cases] == ["RA-01", "RA-02"]
    assert "## Pay\nWhen I pay 1" in cases[0].task


def test_an_address_that_only_a_comment_names_is_pointed_out(write):
    def warnings(description):
        said = []
        text = f"# At http://a.test\nFeature: Shop\n{description}\nScenario: Pay\nWhen I pay\n"
        load(write("a.feature", text), warn=said.append)
        return said

    assert "a.feature:1: only this comment names an address" in warnings("")[0]
    assert warnings("At http://b.test") == []
