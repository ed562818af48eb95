"""Cases in CSV files and Markdown tables: a row for each case, or for each step."""

import csv
import io

import pytest

from ledger_cases import load
from ledger_cases.readings import Reading

BUY = "## Buy\nSteps:\n1. Open\n   Expected: A mug\n2. Pay\n   Expected: It costs 5"
SELL = "## Sell\nSteps:\n1. List\n   Expected: Listed"
EXPORTS = {
    "a row for each case": 'ID,Title,Steps,Expected\nC1,Buy,"1. Open\n2. Pay",'
    '"1. A mug\n2. It costs 5"'
    "\nC2,Sell,List,Listed",
    "TestRail": "ID,Title,Steps,Steps (Step),Steps (Expected Result),Updated By\n"
    'C1,Buy,"1. Open\nExpected Result:\nA mug",Open,A mug,Ann\n,,,Pay,It costs 5,\n'
    "C2,Sell,List,,Listed,Ann",
    "Zephyr": "Key,Name,Status,Test Script (Step-by-Step) - Step,"
    "Test Script (Step-by-Step) - Expected Result\n"
    "C1,Buy,Draft,<p>Open</p>,A mug\n,,,Pay,It costs 5\nC2,Sell,Draft,List,Listed",
    "Xray": "TCID;Test Summary;Action;Data;Result\nC1;Buy;Open;;A mug\nC1;;Pay;;It costs 5\n"
    "C2;Sell;List;;Listed",
    "Azure": "ID,Work Item Type,Title,Test Step,Step Action,Step Expected\nC1,Test Case,Buy,,,\n"
    ",,,1,Open,A mug\n,,,2,Pay,It costs 5\nC2,Test Case,Sell,,,\n,,,1,List,Listed",
    "qTest": "Name,Id,Test Step #,Test Step Description,Test Step Expected Result\n"
    "Buy,C1,1,Open,A mug\nBuy,C1,2,Pay,It costs 5\nSell,C2,1,List,Listed",
    "German": "ID,Titel,Schritt Nr.,Schritt,Erwartetes Ergebnis\n"
    "C1,Buy,1,Open,A mug\n,,2,Pay,It costs 5\nC2,Sell,1,List,Listed",
    "Spanish": "ID,Título,Nº paso,Paso,Resultado esperado\n"
    "C1,Buy,1,Open,A mug\n,,2,Pay,It costs 5\nC2,Sell,1,List,Listed",
    "columns for each step": "ID,Name,Step 1,Expected 1,Step 2,Expected 2\n"
    "C1,Buy,Open,A mug,Pay,It costs 5\nC2,Sell,List,Listed,,",
    "titles and a template": "Shop\nCreated by,Ann\n\nNo.,Test case,Steps,Expected result\n"
    '1,C1: Buy,1. Open 2. Pay,"1. A mug<br>2. It costs 5"\n'
    "No.,Test case,Steps,Expected result\n2,C2: Sell,List,Listed\n3,,,",
}


def read(write, text, name="a.csv", **reading):
    return load(write(name, text), readings={"*": Reading(**reading)}).cases


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_export_gives_the_same_cases(write, expected, tool):
    buy, sell = read(write, EXPORTS[tool])

    assert [(it.key, it.name, it.task) for it in (buy, sell)] == [
        ("C1", "Buy", BUY),
        ("C2", "Sell", SELL),
    ]
    assert expected(buy) == ["A mug", "It costs 5"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_chinese_export_is_read_however_it_was_saved(write, expected, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [
            ["用例编号", "所属模块", "用例标题", "步骤", "预期", "优先级", "执行人"],
            ["7", "/购物(#3)", "下单", "1. 打开\r\n2. 付款\r\n3. 退出", "2. 共 5 元", "1", "安"],
        ]
    )
    [case] = read(write, text.getvalue().encode(encoding), encoding="gbk")

    assert (case.key, case.tags) == ("7", ("section:/购物(#3)", "priority:1"))
    assert case.task == "## 下单\n步骤：\n1. 打开\n2. 付款\n   预期：共 5 元\n3. 退出"
    assert expected(case) == ["共 5 元"]


def test_what_is_said_about_a_case_is_no_word_of_it(write):
    header = "ID,Title,Steps,Expected,Tags,Priority,Known failure,Skip,Actual result,Status\n"
    [first] = read(write, f"{header}C1,Sell,List,Listed,,,no,,,")
    [later] = read(write, f'{header}D7,Sell,List,Listed,"a b, @c",P1,BUG-3,Flaky,Gone,Failed')

    assert first.task == later.task == SELL
    assert (first.tags, first.known_failure, first.skip) == ((), None, None)
    assert later.tags == ("a b", "c", "priority:P1")
    assert (later.key, later.known_failure, later.skip) == ("D7", "BUG-3", "Flaky")


def test_a_count_is_never_a_key(write):
    cases = read(
        write, "#,Module,Title,Steps,Expected\n1,Cart,Look,a,b\n2,Shop,Look,a,c\n3,,Pay,d,e"
    )

    assert [case.key for case in cases] == ["Cart: Look", "Shop: Look", "Pay"]


def test_all_of_an_expected_cell_must_be_checked_whatever_it_looks_like(write, expected):
    text = "Title,Steps,Expected,Expected status\n"
    text += 'A,"1. a\n2. b\n3. c","1. Sum\n\nSteps: 3\n# 4 | 5",201'
    [case] = read(write, text)

    assert case.task.startswith("## A\nSteps:\n1. a\n2. b\n3. c\nExpected:\n")
    assert expected(case) == ["Sum Steps: 3 # 4 | 5 Expected status: 201"]


def test_an_unknown_column_and_a_note_above_the_header_are_kept(write):
    text = (
        "Sign in first.\nTitle,Steps,Expected,Browser,Status\nA,Look,Seen,Edge,404\nB,ditto,Gone,,"
    )
    first, second = read(write, text)

    assert first.task.startswith("Sign in first.\n\n## A\nBrowser: Edge\nStatus: 404\nSteps:")
    assert "1. Look\n" in second.task


@pytest.mark.parametrize(
    ("text", "message", "reading", "count"),
    [
        (
            "Do,See\na,b",
            ":1: no row is a header",
            {"columns": {"Do": "title", "See": "expected"}},
            1,
        ),
        ("Title,Steps,See\na,b,c", ":1: no column is known", {"columns": {"See": "expected"}}, 1),
        ("Title,Steps,Data,Result\na,b,c,Pass", ":1: no column is known", {"layout": "rows"}, 1),
        (
            "name,price,expected\nMug,5,ok",
            ":1: no column is known to hold the steps",
            {"layout": "rows"},
            1,
        ),
        (
            "Steps,Expected\na,b\nc,d",
            ":1: no column is known to hold a case's",
            {"layout": "steps"},
            1,
        ),
        ("Title,Steps,Expected\nA,a,b\nA,c,d", ":3: this row may be a step", {"layout": "rows"}, 2),
        (
            "No,Title,Steps,Expected\n1,A,a,b\n2,,c,d",
            ":3: this row may be a step",
            {"layout": "steps"},
            1,
        ),
        (
            "Title,Steps,Expected\nA,1. a 2. b,c\n,1. d 2. e,f",
            ":3: this row may",
            {"layout": "rows"},
            2,
        ),
        (
            "Title,Steps,Expected,Priority\nA,a,b,1\n,c,d,2",
            ":3: this row may",
            {"layout": "rows"},
            2,
        ),
    ],
)
def test_what_is_unclear_is_refused_until_a_flag_settles_it(
    write, refusal, text, message, reading, count
):
    said = str(refusal(write("a.csv", text)))

    assert f"a.csv{message}" in said
    assert ("--layout" if "layout" in reading else "--column") in said
    assert len(read(write, text, **reading)) == count


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("C1,A,a,b\nC2,B,a,b\nC1,C,a,b", ":4: the case at a.csv:2 has the id C1 too"),
        ("C1,A,a,b\nC1,B,a,b", ":3: the case at a.csv:2 has the id C1 too"),
        (",A,a,b\n,B,a,b\n,A,a,b", ":4: the case at a.csv:2 has the same name and words"),
        (",,a,b\nC1,A,a,b", ":2: this row has no id and no title"),
        ("C1,A,a, then b,c", ":2: column 5 holds text, but has no header"),
        ("C1,A,a,b\nTotal,1,,", ":3: this row has no steps"),
        (",A,a,b\nC1,,c,d", ":3: this row has a title or an id of its own"),
        ("C1,A,,\n,B,a,b", ":3: this row has a title or an id of its own"),
        ("C1,A,a,b\nID,Title,Expected,Steps\nC2,B,b,a", ":3: this is a header, and so is row 1"),
        ("", ": there are no cases"),
    ],
)
def test_a_faulty_table_is_refused_with_its_row(write, refusal, rows, message):
    assert f"a.csv{message}" in str(refusal(write("a.csv", f"ID,Title,Steps,Expected\n{rows}")))


def test_a_markdown_table_has_a_row_for_each_case_under_its_groups_text(write):
    table = "\n| ID | Title | Steps | Expected |\n|-|-|-|-|\n"
    text = (
        f"# Shop\nAuthor: Ann\n## Cart\nBe a guest.\n{table}"
        "| C1 | Buy | 1. Open<br>2. Pay | 1. A mug<br>2. It costs 5 |\n"
        f"## Admin\n{table}| C2 | Type | Enter a\\|b and `<br>` | Kept |"
    )
    buy, other = read(write, text, "a.md")

    assert (buy.source, buy.task) == ("a.md:8", f"# Shop\n\n## Cart\nBe a guest.\n\n{BUY}")
    assert other.task.startswith("# Shop\n\n## Admin\n\n## Type\nSteps:\n1. Enter a|b and `<br>`")


def test_a_table_under_a_cases_heading_is_its_steps_its_fields_or_its_data(write, expected):
    data = "| Case | Input | Expected |\n|-|-|-|\n| Low | 1 | No |"
    text = (
        "| ID | Title |\n|-|-|\n| TC-1 | Buy |\n| TC-2 | Sell |\n\n"
        "## TC-1 Buy\n| # | Action | Expected | Actual |\n|-|-|-|-|\n| 1 | Open | A mug | ok |\n"
        "| 2 | Pay | It costs 5 | |\n"
        "## TC-2\n| Field | Value |\n|-|-|\n| Title | Sell |\n| Priority | P1 |\n| Steps | List |\n"
        "| Expected result | Listed |\n| Status | Pass |\n"
        f"## TC-3 Limits\n1. Enter each\n\n{data}"
    )
    buy, sell, limits = read(write, text, "a.md")

    assert buy.task == BUY
    assert (sell.key, sell.tags) == ("TC-2", ("priority:P1",))
    assert sell.task == "## Sell\n**Steps:** List\n**Expected result:** Listed"
    assert limits.task.endswith(data)
    assert expected(limits) == ["No"]


def test_steps_with_no_numbers_in_one_cell_keep_their_results_in_order(write):
    text = (
        "ID,Title,Steps,Steps (Expected Result),Steps (Step)\nC1,Buy,"
        '"Open\nExpected Result:\nA mug\nPay\nExpected Result:\nPaid","A mug\nPaid","Open\nPay"'
    )
    [case] = read(write, text)

    assert case.task == BUY.replace("It costs 5", "Paid")


def test_a_title_alone_is_a_case_once_each_row_is_said_to_be_one(write, refusal):
    text = "Title,Steps,Expected\nBuy,Pay,Paid\nThe home page opens,,"

    assert "--layout rows" in str(refusal(write("a.csv", text)))
    assert read(write, text, layout="rows")[1].task == "The home page opens"


def test_results_that_another_row_only_counts_are_not_dealt_out_to_the_steps(write):
    text = 'Title,Steps,Expected\nA,"1. Open\n2. Filter","1. 3 rows\n2. No mug"\n'

    [alone] = read(write, text)
    among, _ = read(write, text + 'B,"1. a\n2. b\n3. c","1. d\n2. e"\n')

    assert "1. Open\n   Expected: 3 rows" in alone.task
    assert "1. Open\n2. Filter\nExpected:\n  1. 3 rows\n  2. No mug" in among.task
