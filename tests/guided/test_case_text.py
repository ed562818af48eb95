"""What the product knows of a case's words: their structure, their cues and their literals."""

import pytest

from ledger_guide.case_text import CaseText
from ledger_guide.literals import goes_to, holds, is_same, literals_in


@pytest.mark.parametrize(
    ("text", "literals"),
    [
        ('Click "Add Mug" for 2.10, 15%, 2xx and F5.', ["Add Mug", "2.10", "15%", "2xx", "F5"]),
        ("It's the user's 'Draft', not Ann's", ["Draft"]),
        ("点击“保存”，合计为¥36.00，共2件", ["保存", "¥36.00", "2"]),
        ("「保存」を押すと3件になる", ["保存", "3"]),
        ("„Weiter“ kostet 1.234,50 € oder »mehr«", ["Weiter", "1.234,50 €", "mehr"]),
        (
            "GET /api/items/${id}?q=a, then and/or http://a.test/b.",
            ["/api/items/${id}?q=a", "http://a.test/b"],
        ),
        ("Cliquer sur « Copier » puis «\u00a0Créer\u00a0»", ["Copier", "Créer"]),
        ("POST /issues/<掘削のID>/relations.json に", ["/issues/<掘削のID>/relations.json"]),
        ("打开 `/wiki/首页`，或 /wiki/Café", ["/wiki/首页", "/wiki/Café"]),
        ("GET `/api.php?prop=user|size&n=2`", ["/api.php?prop=user|size&n=2"]),
        ("Send `POST /orders` with `draft`", ["/orders", "draft"]),
        ('Send {"sku": "MUG", "n": -1}', ["sku", "MUG", "n", "-1"]),
        ('It says "Saved and "Done"', ["Done"]),
        ("Name it w-${unique} or ${name}", ["w-${unique}", "${name}"]),
    ],
)
def test_literals_are_known_by_their_form(text, literals):
    assert [it.text for it in literals_in(text)] == literals


@pytest.mark.parametrize(
    ("text", "demanded"),
    [
        ('Click "Verify". It should work', ["should"]),
        ("点击应用，响应很快，应显示验证码", ["应"]),
        (
            "Steps:\n1. Open\n2. Save\n\nExpected:\n- It is saved\n- It closes\n\nNote: slow",
            ["It is saved\n- It closes"],
        ),
        ("1. Open\n   Expected: a form\n2. Save\n   Expected: a toast", ["a form", "a toast"]),
        (
            "1. Open\n2. Save\nExpected:\n- Step 1: a form\nStep 2: a toast",
            ["a form\nStep 2: a toast"],
        ),
        (
            "Step 1: Open\nExpected:\na form\nStep 2: Save\nExpected:\na toast",
            ["a form", "a toast"],
        ),
        ("Expected:\na toast\nSteps:\n1. Save", ["a toast"]),
        ("Save. Expected: a toast. Leave.", ["a toast"]),
        (
            "| # | Step | Expected |\n|---|---|---|\n| 1 | Open | A form |\n| 2 | Save | A toast |",
            ["A form", "A toast"],
        ),
        (
            "Given a cart\nWhen I pay\nThen it is empty\nAnd I see it\nWhen I leave",
            ["Then it is empty\nAnd I see it"],
        ),
        ("步骤：保存\n预期结果：出现提示", ["出现提示"]),
        ("## Verify saving\n\nSave. It must close.", ["must"]),
        ("Labels prüfen\n1. Öffnen. Es muss gehen.", ["muss"]),
        ("## It must close\n\nSave.", ["must"]),
    ],
)
def test_structure_and_cues_say_what_must_lie_in_a_check(text, demanded):
    case = CaseText(text)

    assert list(case.stretches(case.demanded)) == demanded


def test_numbering_is_no_literal_and_needs_no_quote():
    case = CaseText("## TC-12: Pay\n\n1. Add 2\n2) Pay\n   3.1. Leave")

    assert [it.text for it in case.literals] == ["2"]
    assert "".join(case.text[n] for n in sorted(case.words)) == "PayAdd2PayLeave"


@pytest.mark.parametrize("opening", ["**REST-1, pay.**", "【YM-01 付款】"])
def test_an_id_that_opens_a_case_is_no_literal(opening):
    assert [it.text for it in CaseText(f"{opening} Add SKU-2").literals] == ["SKU-2"]


def test_a_word_that_labels_its_line_needs_no_quote_unless_it_is_a_cue():
    case = CaseText("Given: a mug\n背景：有货\nVerify: gone\nhttp://a")

    assert "".join(case.text[n] for n in sorted(case.words)) == "amug有货Verifygonehttpa"


def test_a_quote_that_the_title_repeats_stands_for_the_step():
    case = CaseText("## Pay.\n1. Pay.\nExpected: paid", "Pay.")

    assert case.placed([("step", "Pay.")]) == [range(11, 15)]


def test_only_a_cases_own_words_must_be_quoted():
    case = CaseText("# Shop\n\nUse the blue site.\n\n## Pay\n\nIt works.", "Pay")

    assert list(case.stretches(case.words)) == ["Pay\n\nIt works"]
    assert case.occurrences("use the BLUE  site")


def test_equal_quotes_take_the_occurrences_in_turn():
    case = CaseText("Add. It is 1. Add. It is 1.")

    spans = case.placed([("step", "Add"), ("check", "It is 1"), ("step", "Add")])

    assert [it.start for it in spans] == [0, 5, 14]


@pytest.mark.parametrize(
    ("text", "part", "found"),
    [
        ("11 items", "1", False),
        ("2.10", "2.1", False),
        ("demo2", "demo", False),
        ("docs/a.json.txt", "a.json", False),
        ("Saved docs/a.json.", "a.json", True),
        ("2030-03-15T00:00:00Z", "2030-03-15", True),
        ("Add MUG to cart", "Mug,", True),
        ("点击保存按钮", "保存", True),
    ],
)
def test_a_part_is_never_found_inside_a_longer_word_or_number(text, part, found):
    assert holds(text, part) is found


def test_an_amount_is_its_number_but_a_version_is_not():
    assert is_same(36, "$36.00") and is_same("36,00 €", "$36.00")
    assert not is_same("2.1", "2.10")


@pytest.mark.parametrize(
    ("url", "written", "same"),
    [
        ("http://a.test/api/v1/repos/7?page=2", "/repos/<id>", True),
        ("http://a.test/items?q=a&n=1", "/items?n=1", True),
        ("http://a.test/items?n=10", "/items?n=1", False),
        ("http://a.test/items/7", "/items", False),
        ("http://b.test/items", "http://a.test/items", False),
        ("http://a.test/login", "http://a.test", True),
    ],
)
def test_an_address_may_have_a_prefix_gaps_and_more_parameters(url, written, same):
    assert goes_to(url, written) is same


def test_a_bold_id_is_numbering_and_a_comma_joins_only_digits():
    case = CaseText("**KB-1** It is base64,size 1,200", "")

    assert [it.text for it in case.literals] == ["base64", "1,200"]


@pytest.mark.parametrize(
    ("sentence", "literals"),
    [
        ("After step 2 there are 2 mugs.", ["2"]),
        ("第 1 步返回 201，手順2の後", ["201"]),
        ('It is at step 3, or "Step 1", or footstep 2.', ["3", "Step 1", "2"]),
        ("Bug“甲”在 15 日；Task“乙”", ["甲", "15", "乙"]),
    ],
)
def test_the_number_of_a_cases_own_step_is_no_literal(sentence, literals):
    case = CaseText(f"1. Look.\n2. Pay.\n\nExpected: {sentence}")

    assert [it.text for it in case.literals] == literals


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Quand elle achète\nAlors un pot\nEt un prix\nQuand elle vend", "Alors un pot Et un prix"),
        ("**Dado** un libro\n**Entonces** sale\n- Pero no dos", "Entonces** sale - Pero no dos"),
        ("前提 空\nならば 一件\nかつ 合計", "ならば 一件 かつ 合計"),
        ("When I buy\nThen I have one\nA note follows\nAnd this", "Then I have one"),
        ("When I buy\nAlors un article", None),
    ],
)  # fmt: skip
def test_gherkin_marks_what_is_expected_in_each_of_its_languages(text, expected):
    case = CaseText(text)

    found = [" ".join(it.split()) for it in case.stretches(case.expected)]

    assert found == [expected] * bool(expected)


def test_the_language_of_a_fence_needs_no_quote():
    case = CaseText("```gherkin\nBuy it\n```")

    assert list(case.stretches(case.words)) == ["Buy it"]
