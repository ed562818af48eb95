"""An agent's use of filters, dates, list changes, downloads and sessions, on a real server."""

import pytest

from tests.support.agent import bind, click, expect, fill, get, in_process, page
from tests.support.scenarios import OPEN, Scenario, play
from tests.support.websites import website

pytestmark = pytest.mark.anyio
FETCH = get("PAGE")
DOCS = [
    {"kind": "visa", "id": 7, "state": "open", "due": "2030-03-15T00:00:00Z"},
    {"kind": "permit", "id": 9, "state": "closed", "due": "2030-04-01T09:00:00+02:00"},
]
FRUIT = (
    "<input aria-label=Name><ul id=u><li>Apple<li>Pear</ul>"
    "<button onclick=\"u.insertAdjacentHTML('afterbegin', '<li>Fig')\">Add</button>"
    "<p id=d>March 15, 2030</p>"
    '<a download=fruit.csv href="data:text/csv,Apple">Export</a>'
)
EARLIER = 'the "visa" is due before the "permit"'
DUE = "r.body[?@.kind=='%s'].due"
ITEMS = page("texts", role="listitem")


@pytest.fixture
def site():
    with website() as served:
        yield served


def of_docs(words, op, expected, path, **more):
    check = expect(words, op, expected, **more)
    return Scenario(f"Fetch them; {words}", DOCS, [("Fetch them;", check)], [[FETCH, bind(path)]])


def on_fruit(action, check, *call):
    return Scenario(f"{action} {check['quote']}", FRUIT, [(action, check)], [[OPEN, *call]])


def one_more(item):
    words = f'the list is as before, with "{item}"'
    check = {"quote": words, "op": "eq", "expected_from": "before", "plus": [item]}
    before = {"do": "read", **ITEMS, "as": "before"}
    return on_fruit('Click "Add";', check, before, click("Add"), bind(ITEMS))


async def test_each_form_gives_the_true_verdict_with_no_refusal(tmp_path, site):
    export = {"do": "click", "on": {"text": "Export"}, "as": "file"}
    due = bind(page("text", css="#d"))
    true = [
        of_docs('the "visa" has id 7', "eq", 7, "r.body[?@.kind=='visa'].id"),
        of_docs('none is a "loan"', "exists", False, "r.body[?@.kind=='loan']"),
        of_docs('the last starts with "per"', "starts_with", "per", "r.body.-1.kind"),
        of_docs('the first is "VISA"', "eq", "VISA", "r.body.0.kind", ignore_case=True),
        of_docs("the first is due 2030-03-15", "eq", "2030-03-15", "r.body.0.due"),
        of_docs("they come within 60 seconds", "lte", 60_000, "r.elapsed_ms"),
        Scenario(
            'Fetch them; the "visa" is due before the "permit"',
            DOCS,
            [("Fetch them;", {"quote": EARLIER, "op": "lt", "expected_from": "r"})],
            [[FETCH, bind(DUE % "visa", expected_from=DUE % "permit")]],
        ),
        on_fruit(
            "Name it Sprint 12, and add it;",
            expect("there are 3", "eq", 3),
            *(fill("Name", "Sprint 12"), click("Add"), bind(page("count", role="listitem"))),
        ),
        Scenario(
            'Find the "permit"; its id is 9',
            DOCS,
            [('Find the "permit";', expect("its id is 9", "eq", 9))],
            [[FETCH, bind("r.body[?@.kind=='permit'].id")]],
        ),
        Scenario(
            "Open it, reload; it is due on 2030-03-15",
            FRUIT,
            [("Open it, reload;", expect("it is due on 2030-03-15", "eq", "2030-03-15"))],
            [[OPEN, {"more": True}], [{"do": "reload"}, bind(page("text", line="March"))]],
        ),
        Scenario(
            "Fetch them, fetch them again; both times there are 2",
            DOCS,
            [
                (it, expect("both times there are 2", "eq", 2))
                for it in ("Fetch them,", "fetch them again;")
            ],
            [[FETCH, bind("r.body.length")]] * 2,
        ),
        Scenario(
            "Fetch them twice; there are as many",
            DOCS,
            [("Fetch them twice;", {"quote": "there are as many", "expected_from": "old"})],
            [
                [
                    FETCH | {"as": "old"},
                    FETCH,
                    bind("r.body.length", "eq", "${seen:old.body.length}"),
                ]
            ],
        ),
        one_more("Fig"),
        on_fruit("Open it;", expect("it is due 2030-03-15", "eq", "2030-03-15"), due),
        on_fruit(
            'Click "Export";',
            expect('the file ends in ".csv"', "ends_with", ".csv"),
            *(export, bind("file.name")),
        ),
    ]
    false = [
        of_docs('the "permit" has id 7', "eq", 7, "r.body[?@.kind=='permit'].id"),
        of_docs('the first is "VISA".', "eq", "VISA", "r.body.0.kind"),
        one_more("Plum"),
        on_fruit("Open it;", expect("it is due 2030-03-16", "eq", "2030-03-16"), due),
    ]
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        played = await play(agent, site, true, bug=False)
    # A failing check of a page waits out its budget.
    async with in_process(tmp_path, budgets={"action": 3}) as agent:
        played += await play(agent, site, false, bug=False)

    assert [said for said, _ in played if "Refused" in said] == []
    assert [it.status for _, it in played] == ["PASS"] * len(true) + ["FAIL"] * len(false)


async def test_neither_a_filter_nor_a_unit_can_pick_its_own_answer(tmp_path, site):
    scenarios = [
        of_docs('each is "open"', "eq", "open", "r.body[?@.state=='open'].state"),
        of_docs("none is shut", "exists", False, "r.body[?@.state=='zzz']"),
        of_docs("0 are shut", "eq", 0, "r.body[?@.state=='zzz'].length"),
        of_docs("at most 1 is there", "lte", 1000, "r.body.length"),
    ]
    async with in_process(tmp_path) as agent:
        played = await play(agent, site, scenarios, bug=True, persistent=True)

    assert [it.status for _, it in played] == ["ERROR", *["INCONCLUSIVE"] * 3]
    assert "picks the item by the value" in played[0][0]


async def test_a_filter_by_what_the_case_does_not_say_is_shown_to_the_reviewer(tmp_path, site):
    scenario = of_docs('each is "open"', "eq", "open", "r.body[?@.id==7].state")
    async with in_process(tmp_path) as agent:
        [(_, instance)] = await play(agent, site, [scenario], bug=True)

    assert [it.kind for it in instance.review.choices] == ["filtered"]


async def test_a_colour_s_name_gets_no_verdict(tmp_path, site):
    colour = bind(page("style", css="#d") | {"property": "color"})
    scenario = on_fruit("Open it;", expect("it is black", "eq", "black"), colour)
    async with in_process(tmp_path) as agent:
        [(said, instance)] = await play(agent, site, [scenario], bug=False)

    assert "never equals its name" in said and instance.status == "ERROR"


async def test_a_list_that_was_never_found_is_not_as_before(tmp_path, site):
    wrong = page("texts", css=".zzz", within={"css": "body"})
    check = {"quote": "the list is as before", "op": "eq", "expected_from": "before"}
    before = {"do": "read", **wrong, "as": "before"}
    scenario = on_fruit('Click "Add";', check, before, click("Add"), bind(wrong))
    async with in_process(tmp_path) as agent:
        [(said, instance)] = await play(agent, site, [scenario], bug=True, persistent=True)

    assert "Its locator matches nothing" in said
    assert (instance.status, instance.review.doubts[0].kind) == ("INCONCLUSIVE", "absence")


async def test_a_total_is_the_sum_of_its_lines(tmp_path):
    def totalling(total):
        check = expect("the lines add up to the total", "sum", expected_from="total")
        html = f"<ul><li>$0.10<li>$1,200.20</ul><p>Total: ${total}</p>"
        noted = {"do": "read", **page("number", css="p"), "as": "total"}
        calls = [[OPEN, noted, bind(page("numbers", css="li"))]]
        return Scenario(f"Look; {check['quote']}", html, [("Look;", check)], calls)

    with website() as site:
        async with in_process(tmp_path, budgets={"action": 1}) as agent:
            played = await play(agent, site, list(map(totalling, ["1,200.30", "1.30"])), bug=False)

    assert [it.status for _, it in played] == ["PASS", "FAIL"]
