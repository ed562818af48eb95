"""Ids, tags and the like are taken from a Markdown case, and nothing else is."""

import pytest

from ledger_cases import load

BODY = "**Steps:**\n1. Open\n\n**Expected:** a mug"


@pytest.mark.parametrize(
    "text",
    [
        f"## TC-12: Buy @smoke @known_failure:BUG-3\n{BODY}",
        f"## 4. [TC-12] Buy `@smoke`\nKnown failure: BUG-3\n{BODY}\n\n**Actual result:**\nA pot",
        f"## Test case 4: Buy\n- **ID:** TC-12\n- **Author:** Ann\n{BODY}\n**Tags:** smoke\n"
        "**Known failure:** BUG-3\n**Status:** Failed",
        f"## TC-12\n**Title:** Buy\n### Tags\n- smoke\n- known_failure(BUG-3)\n{BODY}",
    ],
)
def test_a_heading_case_has_the_same_words_however_it_is_marked(write, text):
    [case] = load(write("a.md", text)).cases

    assert (case.key, case.name, case.task) == ("TC-12", "Buy", f"## Buy\n{BODY}")
    assert (case.tags, case.known_failure) == (("smoke",), "BUG-3")


@pytest.mark.parametrize(
    "body",
    [
        "Expected:\nStatus: Passed\nPriority: High",
        "Expected: the issue is shown\n\nPriority: High",
        "**Expected:**\n**Title:** Dune\n**Priority:** High",
        "**Expected:** the issue has:\n**Tags:** bug",
        "**Expected:** a reply\n**Status:** 201",
        "1. Save\n\n**Expected:** an issue\n- **Priority:** High",
        "Title: Dune\nAuthor: Herbert\n\nExpected: saved",
        "Test data:\n\n| Field | Value |\n|-|-|\n| Priority | High |\n\nExpected: saved",
        "Enter each.\n\n| | Input | Expected |\n|-|-|-|\n| Low | 1 | No |\n\nExpected: as listed",
        "```\nTags: @a\n```\nExpected: saved",
    ],
)
def test_a_label_that_may_be_entered_or_expected_stays(write, body):
    [case] = load(write("a.md", f"## File an issue\n{body}")).cases

    assert (case.task, case.tags) == (f"## File an issue\n{body}", ())


def test_a_list_gives_up_only_what_cannot_be_its_words(write):
    text = (
        "- TC-1: Buy\n  - Tags: @smoke @skip\n  - Priority: High\n- SKU-1: Mention @ann\n  Tags: a"
    )
    buy, other = load(write("a.md", text)).cases

    assert (buy.key, buy.task, buy.tags) == ("TC-1", "Buy\n- Priority: High", ("smoke", "skip"))
    assert buy.skip
    assert (other.task, other.tags) == ("SKU-1: Mention @ann\nTags: a", ())


def test_a_new_case_changes_no_other_cases_words_or_key(write):
    def read(*names):
        index = "".join(f"- [{name}](#{name})\n" for name in names)
        cases = (f"## Test case {n}: {name}\n{BODY}\n" for n, name in enumerate(names, 1))
        plan = load(write("a.md", f"# Shop\n{index}" + "".join(cases)))
        return {case.key: case.task for case in plan.cases}

    assert read("Buy", "Sell").items() < read("Look", "Buy", "Sell").items()


def test_a_known_failure_needs_its_ticket(write, refusal):
    assert "needs its ticket" in str(refusal(write("a.md", f"## Buy @known_failure\n{BODY}")))


def test_the_wrapped_lines_of_a_record_are_not_taken_for_what_is_expected(write):
    words = "## Buy\n- **Steps:** Open\n- **Expected:** a mug"
    [case] = load(write("a.md", f"{words}\n- **Actual:** a pot,\nwhich was red")).cases

    assert case.task == words


def test_ids_in_brackets_that_open_every_item_are_keys(write):
    cases = load(write("a.md", "1. 【RM-01】登录\n2. 【RM-02】退出\n")).cases

    assert [(it.key, it.task) for it in cases] == [("RM-01", "登录"), ("RM-02", "退出")]


def test_a_series_of_codes_gives_keys_and_stays_in_the_words(write):
    cases = load(write("a.md", "- RP-01, buy it\n- **RP-02，退货。** 退掉\n")).cases

    assert [it.key for it in cases] == ["RP-01", "RP-02"]
    assert cases[0].task == "RP-01, buy it"


def test_a_comment_above_a_header_is_context_if_it_is_a_sentence(write):
    text = "# Export 7\n# At http://a.test, as ann.\nID,Steps,Expected\nT-1,Buy,It is paid\n"
    [case] = load(write("a.csv", text)).cases

    assert case.task.startswith("At http://a.test, as ann.\n")
