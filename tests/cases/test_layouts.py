"""A file's layout is read rightly or refused. It is never split in the wrong places."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_cases import Limits, load

STEPS = "1. Open the shop\n2. Press Buy\n"
CASE = f"{STEPS}\nExpected: 1\n"
# The body of one case, as testers write it.
BODIES = [
    STEPS + "\nExpected: the cart has 1 item",
    STEPS + "Expected: the cart has 1 item",
    "- Open\n- Buy\n\n> Expected: the cart has 1 item",
    "- Open\n- Buy\n\n**Expected** 1 item",
    STEPS + "3. Expected: the cart has 1 item",
    STEPS + "- Expected: the cart has 1 item",
    "**Steps:**\n" + STEPS + "\n**Expected Result:**\n- 1 item\n- No error",
    "**Steps**\n\n" + STEPS + "\n✅ **Expected results**\n\n1. 1 item\n2. No error",
    "- **Given:** a mug\n- **Steps:**\n  1. Open\n  2. Buy\n- **Expected:** 1 item",
    "#### Preconditions\n- Signed in\n#### Steps\n" + STEPS + "#### Expected result\n- 1 item",
    "#### Steps\n" + STEPS + "\nExpected: 1 item",
    "**前置条件**：已登录\n**测试步骤**：\n1. 打开商店\n2. 购买\n**预期结果**：\n- 购物车有 1 件",
    "步骤：\n1、打开商店\n2、购买\n预期：购物车有 1 件",
    "POST /orders\n\nExpected status: 201\nExpected body:\n```\n- not: a case\n# nor this\n```",
]


def names(plan):
    return [case.name for case in plan.cases]


@given(
    st.lists(st.sampled_from(BODIES), min_size=2, max_size=4),
    st.sampled_from(["\n", "\n\n", "\n\n---\n\n"]),
    st.sampled_from(["## {name}", "### TC-{n} {name}", "## {n}. {name}", "\n{name}\n-----"]),
    st.sampled_from(["", "# Shop\n\nUse the test shop.\n\n"]),
)
def test_each_heading_with_an_expectation_is_one_case(write, bodies, gap, heading, intro):
    titles = ["Buy a mug", "Buy a cup", "Buy a pot", "Buy a pan"][: len(bodies)]
    sections = [
        f"{heading.format(n=n, name=name)}\n{body}"
        for n, (name, body) in enumerate(zip(titles, bodies, strict=True), 1)
    ]
    plan = load(write("a.md", intro + gap.join(sections)))

    marks = "###" if "TC" in heading else "##"
    tasks = [f"{intro}{marks} {name}\n{body}" for name, body in zip(titles, bodies, strict=True)]
    assert [case.task for case in plan.cases] == tasks
    assert names(plan) == titles


def test_a_case_gets_the_text_of_its_own_group_and_of_the_whole_file(write):
    text = (
        "# Shop\n- URL: /shop\n## Preconditions\n1. Seed it\n2. Start it\n"
        "## Cart\nBe a guest.\n### Add\nExpected: 1\n<!-- slow -->\n"
        "## Admin\nBe admin.\n### Ban\nExpected: gone"
    )
    shared = "# Shop\n- URL: /shop\n\n## Preconditions\n1. Seed it\n2. Start it\n\n"

    assert [(it.id, it.source, it.task) for it in load(write("a.md", text)).cases] == [
        ("case_1", "a.md:8", f"{shared}## Cart\nBe a guest.\n\n### Add\nExpected: 1"),
        ("case_2", "a.md:13", f"{shared}## Admin\nBe admin.\n\n### Ban\nExpected: gone"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# Buy\n{STEPS}\nExpected: 1", ["Buy"]),
        (f"## TC1\n{STEPS}Expected: 1\n## TC2\n{STEPS}## Notes\n- Be quick", ["TC1", "TC2"]),
        ("## Buy\n- **Given** a mug\n- **When** I buy\n- **Then** 1", ["Buy"]),
        (f"# Shop test cases\n{STEPS}", ["Open the shop", "Press Buy"]),
        ("# Shop\n1. Buy; it costs 5\n2. It should pay", ["Buy; it costs 5", "It should pay"]),
        ("# A\n1. Buy. 5\n2. Go\n3. Pay. 4\n4. End", ["Buy. 5", "Go", "Pay. 4", "End"]),
        (f"# Kauf\n{STEPS}\nErwartetes Ergebnis: 1", ["Kauf"]),
        (f"## UTF-8 names\n{CASE}## S3 upload\n{CASE}", ["UTF-8 names", "S3 upload"]),
        ("## Buy\n1. Open\n- Expected: a\n2. Pay\n- Expected: b", ["Buy"]),
        ("## Cart\n- Add\n- Drop\n## Admin\n- Ban", ["Add", "Drop", "Ban"]),
        ("## Cart\n1. Add\n2. Drop\n## Admin\n3. Ban", ["Add", "Drop", "Ban"]),
        ("## Preconditions\n- Seeded\n## Cases\n- Add\n- Drop", ["Add", "Drop"]),
        ("## Cart\n1. Add\n   Expected: 1\n2. Drop\n   Expected: 0", ["Add", "Drop"]),
        ("- Add\nExpected: 1\n- Drop\nExpected: 0", ["Add", "Drop"]),
        ("- Add\n  -it\n  2、twice\n- Expect 404 for /x", ["Add", "Expect 404 for /x"]),
        ("3 users exist.\n\n1. Add\n2 mugs\n2. Drop\n404: gone", ["Add", "Drop"]),
        ("> Accounts:\n> - admin\n\n1. Add", ["Add"]),
        ("*Note* this\n-5 is cold\n1.5 kg\n--fast\n\n- Add", ["Add"]),
        ("| user | role |\n|-|-|\n| ann1 | admin |\n| ann2 | guest |\n\n- Add", ["Add"]),
        (f"<!-- cases: ## -->\n## Kauf\n{STEPS}## Storno\n{STEPS}", ["Kauf", "Storno"]),
        (f"<!-- cases: ## TC -->\n## Aufbau\n{STEPS}## TC Kauf\n{STEPS}", ["TC Kauf"]),
        ("<!-- cases: list -->\n## A\n1. Add\n2. Drop\n## B\n1. Ban", ["Add", "Drop", "Ban"]),
    ],
)
def test_a_layout_that_is_clear_or_declared_is_read(write, text, expected):
    assert names(load(write("a.md", text))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"## Kauf\n{STEPS}## Storno\n{STEPS}", ":5: the numbers start again"),
        (f"# Kauf\n{STEPS}\nSollwert: 1", ":5: this line ends a numbered list"),
        ("## A\n- a\n- b\n\nSoll: 1\n## B\n- c\n\nSoll: 2", ":9: each list is followed"),
        ("## A\n- a\n- b. Expected: 1\n## B\n- c\n- d. Expected: 2", ":6: only the last"),
        (f"- Look: it works\n\n## Buy\n{CASE}", ":1: this list stands under no"),
        (f"**Buy**\n{STEPS}\n**Sell**\n{STEPS}", ":6: the numbers start again"),
        ("## Case 1\n- Open\n- Buy\n## Case 2\n- Open", ":4: the headings are numbered"),
        ("## Kauf\n- Ziel: a\n- Soll: b\n## Storno\n- Ziel: c", ":5: this label also starts"),
        ("## A\n### Ablauf\n- a\n## B\n### Ablauf\n- b", ":5: this heading is repeated"),
        (f"# Buy\nSteps:\n{STEPS}", ":2: the list below is a part"),
        (f"# Buy\n## Steps\n{STEPS}", ":2: this heading names a part"),
        (f"# Buy\n{STEPS}   Expected: 1", ":3: only the last of these items"),
        ("1. Buy\n- it costs 5\n2. Sell", ":2: a numbered list and a bulleted one"),
        ("Accounts:\n\n- admin\n\nCases:\n\n1. Buy", ":3: a numbered list and a bulleted one"),
        ("1. Look\n2: Buy\n3. Pay", ":2: this looks like a list item"),
        ("1. Look\n\n2 Buy\n\n3. Pay", ":3: this looks like a list item"),
        ("1. Look\n#2 - Buy", ":2: this looks like a list item"),
        ("1: Look\n\n2. Buy", ":1: this looks like a list item"),
        ("1. Buy\n\nIt costs 5.\n\n2. Sell\n\nIt pays 4.", ":7: this seems to belong"),
        ("- Send this:\n\n```\n{}\n```\n- Sell", ":3: this seems to belong"),
        ("# Shop\n- Buy\n- Sell\n\nExpected: no error", ":5: this expectation may be meant"),
        (f"**Buy**\n{CASE}", ":5: this expectation stands under no case's heading"),
        (f"## Buy\n{CASE}\n##Sell\n{CASE}", ":11: this is a second expectation"),
        (f"## Buy\n{CASE}## Sell\nIt pays 4.", ":6: this heading has no line"),
        (f"## Buy\n{CASE}### Twice\n{CASE}", ":6: this heading and one that holds it"),
        (f"- Look around\n\n## Buy\n{CASE}## Sell\n{CASE}", ":1: this list stands under no"),
        (f"# Shop\n- Look around\n\n## TC1\n{CASE}## TC2\n{CASE}", ":2: this list stands under"),
        (f"Also:\n- Verify the logo\n\n## TC1\n{CASE}## TC2\n{CASE}", ":2: this list stands under"),
        (f"Also:\n- TC-9 Log out\n\n## TC1\n{CASE}## TC2\n{CASE}", ":2: this list stands under"),
        (f"## TC1\n{CASE}## TC2\n{CASE}## Sell\n{STEPS}", ":12: this list stands under no"),
        (
            "| Do | Expected |\n|-|-|\n| Buy | 1 |\n\n- Be quick",
            ":1: this table may hold cases",
        ),
        ("- So\n\nNr|Was|Soll\n-|-|-\nTC1|a|b\nTC2|c|d", ":1: this list may hold cases"),
        ("- Kurz\n\n| Was |\n|-|\n| 1. a<br>2. b |", ":3: this table may hold cases"),
        ("## A\nScenario: a\nWhen b\nThen c\nScenario: d", ":4: this is a step in Gherkin"),
        (f"# Login\n{STEPS}", ":2: these items may be cases, or the steps"),
        ("# Login\n1. Go on. Wait\n2. User: ann\n3. Send\n4. In", ":2: these items may be"),
        ("## TC-1 Login\n- Open it\n- Sign in", ":1: this heading names one case"),
        ("## In\n- Open /\n- Sign in\n## Out\n- Open /\n- Leave", ":5: another list starts with"),
        (f"**Login**\n\n{STEPS}", ":3: these items may be cases, or the steps"),
        (f"Anmelden:\n{STEPS}", ":2: these items may be cases, or the steps"),
        (f"{STEPS}3. It should cost 5", ":1: these items may be cases, or the steps"),
        (f"{STEPS}\nIt costs 5.", ":1: these items may be cases, or the steps"),
        (f"## A1 Buy\n{CASE}## TC-9 Sell\n- Sell it", ":6: this seems to be a case"),
        (f"## A1 Buy\n{CASE}## Sell\n- Sell it\n  - Expected: 4", ":6: this seems to be a case"),
        ("# Login\n- Open it\n- Sign in\n- Verify the name", ":2: these items may be cases, or"),
        ("## Cart\n| Step | Expected |\n|-|-|\n| Buy | 1 |", ":2: the rows of this table may be"),
        (f"## Buy\n{CASE}\n|ID|Steps|Expected|\n|-|-|-|\n|A1|a|b|", ":7: this table may hold"),
        ("|ID|Steps|Expected|\n|-|-|-|\n|A1|a|b|\n\n|A2|c|d|", ":5: this row is in no table"),
        (f"|ID|Steps|Expected|\n|-|-|-|\n|A1|a|b|\n## Buy\n{CASE}", ":8: this is in no row"),
        (f"## TC-1 Buy\n{CASE}## TC-1 Sell\n{CASE}", ":6: the case at a.md:1 has the id TC-1 too"),
        ("- Be quick\n\n```gherkin\nGiven a mug\nThen 1\n```", ":5: this is a step in Gherkin"),
        ("<!-- cases: lines -->\n- Buy", ":1: write <!-- cases: list -->"),
        ("<!-- cases: ### -->\n## Buy\nIt", ":1: no heading starts with '###'"),
        ("<!-- cases: ## -->\n## Buy\n## Sell\nIt", ":2: this case is empty"),
        ("- Buy\n\n<pre>\n\n- Sell", ":3: this block is never closed"),
    ],
)
def test_a_doubtful_layout_is_refused_with_its_line(write, refusal, text, message):
    assert f"a.md{message}" in str(refusal(write("a.md", text)))


@pytest.mark.parametrize(
    ("name", "text", "count", "warning"),
    [
        ("a.md", "## Login\n- Open it\n- Sign in\n- My name shows", 3, ":2: each list item is"),
        ("a.md", f"Use the shop.\n\n{STEPS}3. It costs 5", 3, ":3: each list item is"),
        ("a.md", f"Test cases:\n{STEPS}", 2, ":2: each list item is"),
        ("a.txt", f"Buy\n{STEPS}", 3, ":2: each numbered line is"),
        ("a.md", f"## A1 Buy\n{CASE}## Sell\n- It pays 4", 1, ":6: this heading is read as"),
        ("a.md", f"## Set-up\n- Be quick\n## A1 Buy\n{CASE}## Notes\n- None", 1, None),
        ("a.md", f"<!-- cases: list -->\n{STEPS}", 2, None),
        ("a.md", "- TC-1 Buy\n- TC-2 Sell", 2, None),
        ("a.md", "- Buy", 1, None),
        ("a.txt", "Buy\nSell", 2, None),
    ],
)
def test_a_layout_that_no_structure_settles_is_read_with_a_warning(
    write, name, text, count, warning
):
    said = []

    assert len(load(write(name, text), warn=said.append).cases) == count
    assert [f"{name}{warning}" in it for it in said] == [True] * bool(warning)


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "item",
    [
        "-Order.", "*Order.", "+Order.", "2、Order.", "2.Order.", "2．下单", "2）下单",
        "（2）下单", "② 下单", "二、下单", "• Order.", "– Order.", "－下单", "b) Order.",
        "(2) Order.", "[ ] Order.", "\x1b[32m- Order.",
        "-\xa0Order.", "-\u3000下单", "\u3000- 下单", "\u200b- Order.", " -Order.", "２. Order.",
    ],
)  # fmt: skip
def test_nothing_that_looks_like_an_item_is_swallowed(write, refusal, item, gap):
    text = gap.join(["- Look.", item, "- Pay."])

    assert f"a.md:{1 + len(gap)}: this looks like a list item" in str(refusal(write("a.md", text)))


@pytest.mark.parametrize("hider", ["Cases\n2. Order.", "<div>\n- Order.", "# A\n    - Order."])
def test_an_item_that_markdown_hides_is_refused(write, refusal, hider):
    assert "a.md:2: this looks like" in str(refusal(write("a.md", f"{hider}\n\n- Pay.")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Scenario: Buy\nGiven a mug\nThen I pay 5", ":3: this is a step in Gherkin"),
        ("Achat\n  Une tasse\n  Total 5", ":2: these lines are indented"),
        ("Buy a mug\nExpected: it costs 5", ":2: this line is a part of a case"),
        ("ID\tWhat\tExpected result\n1\tBuy\t5", ":1: this line is a part of a case"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", ":2: this is a table"),
        (f"Kauf\n{STEPS}Storno\n{STEPS}", ":2: numbered steps start here"),
    ],
)
def test_a_txt_file_whose_lines_are_not_cases_is_refused(write, refusal, text, message):
    assert f"a.txt{message}" in str(refusal(write("a.txt", text)))


def test_numbered_lines_of_a_txt_file_are_cases(write):
    lines = ["1. When I buy, it costs 5", "2. Sell. Expected: 4", "  3. Look"]

    assert names(load(write("a.txt", "\n".join(lines)))) == [line.strip() for line in lines]


def test_the_limit_counts_cases_and_not_their_steps(write, refusal):
    file = write("a.md", f"## Buy\n{CASE}## Sell\n{CASE}")

    assert len(load(file, limits=Limits(instances=2)).cases) == 2
    assert "more cases than the limit of 1" in str(refusal(file, limits=Limits(instances=1)))


def test_a_table_under_a_heading_that_is_numbered_like_a_case_holds_its_steps(write):
    table = "| # | Do | Expect |\n|---|---|---|\n| 1 | Buy | 1 item |\n| 2 | Pay | Thanks |\n"

    plan = load(write("a.md", f"## WB-07 Sell\n{CASE}\n## WB-08 Buy\n\n{table}"))

    assert [it.key for it in plan.cases] == ["WB-07", "WB-08"]


def test_bullets_that_introduce_numbered_cases_are_their_context(write):
    text = (
        f"# Shop\nMake data with:\n\n- `add` takes a name.\n\n## A-1 Buy\n{CASE}## A-2 Sell\n{CASE}"
    )

    cases = load(write("a.md", text)).cases

    assert [("`add` takes a name." in it.task, it.name) for it in cases] == [
        (True, "Buy"),
        (True, "Sell"),
    ]


def test_a_refusal_suggests_the_level_at_which_the_cases_are_numbered(write, refusal):
    text = f"# Shop\n- Look around\n\n## TC1\n{CASE}## TC2\n{CASE}"

    assert "<!-- cases: ## --> if each" in str(refusal(write("a.md", text)))


@pytest.mark.parametrize(
    "body",
    [
        "1. Öffnen\n   - Soll: eine Tasse\n2. Kaufen\n   - Soll: ein Artikel",
        "| No. | 操作 | 期待結果 |\n|---|---|---|\n| 1 | 開く | 空 |\n| 2 | 買う | 1件 |",
        "Quand elle achète\nAlors il y a 1 article",
        "Given a mug\nWhen I buy it\nThen I have 1\nWhen I sell it\nThen I have 0",
    ],
)
@pytest.mark.parametrize("ids", [("JP01", "JP07"), ("XM-01", "WT-02"), ("tc-01", "tc-02")])
def test_headings_in_a_series_of_ids_are_cases_in_any_language(write, body, ids):
    text = "# Shop\n\nUse it.\n\n" + "".join(f"## {it} Buy {it[-1]}\n\n{body}\n\n" for it in ids)

    cases = load(write("a.md", text)).cases

    assert [it.name[-5:] for it in cases] == [f"Buy {it[-1]}" for it in ids]
    assert all("Use it." in it.task and it.task.count("##") == 1 for it in cases)


@pytest.mark.parametrize(
    ("first", "second", "body"),
    [
        ("REQ-1", "REQ-2", "- Buy a mug; it costs 9\n- Buy a pot; it costs 20"),
        ("REQ-1", "REQ-2", "1. AC-1 Buy a mug\n2. AC-2 Buy a pot"),
        ("UTF-8", "SHA-256", STEPS),
        ("step-1", "step-2", STEPS),
        ("REQ-1", "REQ-2", "Scenario: one\nGiven a\nThen b\nScenario: two\nGiven a\nThen c"),
    ],
)
def test_headings_with_codes_may_also_group_cases(write, refusal, first, second, body):
    path = write("a.md", f"## {first} Buy\n\n{body}\n\n## {second} Sell\n\n{body}\n")

    assert "not clear what the cases are" in str(refusal(path))


def test_headings_with_codes_are_context_for_a_list_of_cases(write):
    text = (
        "## ENV-1 Stage\n\nIt is slow.\n\n## ENV-2 Live\n\nIt is not.\n\n## Cases\n\n- Buy\n- Sell"
    )

    assert names(load(write("a.md", text))) == ["Buy", "Sell"]
