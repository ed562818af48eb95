"""One item of several, one number of several, and a plan that is taken up again."""

from dataclasses import replace

import pytest

from ledger_core.errors import BadInput
from ledger_core.model.bindings import replay_json, replay_plan
from ledger_core.model.numbers import numbers_in
from tests.support.agent import bind, click, expect, get, goto, in_process, page
from tests.support.scenarios import OPEN, Scenario, play
from tests.support.websites import website

pytestmark = pytest.mark.anyio
SOME = "one starts with release-"
BRANCHES = Scenario(
    f"Fetch the branches; {SOME}",
    [{"name": "main"}, {"name": None}, {"name": "release-1"}],
    [("Fetch the branches;", expect(SOME, "some_matches", "^release-"))],
    [[get("PAGE"), bind("r.body.*.name")]],
)
TOTAL = page("number", css="p") | {"part": "# products"}
BEFORE = {"do": "read", **TOTAL, "as": "n"}
PAGER = Scenario(
    "Add; there is one more than before",
    """<p><a>1</a> <a>2</a> 24 products <a>Show all</a></p>
    <button onclick="p = document.querySelector('p'); p.innerText = p.innerText.replace(24, 25)"
    >Add</button>""",
    [("Add;", expect("there is one more than before", "eq", expected_from="n", offset=1))],
    [[OPEN, BEFORE, click("Add"), bind(TOTAL)]],
)


async def played(tmp_path, *scenarios):
    with website() as site:
        async with in_process(tmp_path, budgets={"action": 20}) as agent:
            results = await play(agent, site, scenarios, bug=False)
    assert agent.verified().integrity == "verified"
    return [said for said, _ in results], [it.status for _, it in results]


async def test_some_item_matches_only_if_the_plan_said_some(tmp_path):
    every = [("Fetch the branches;", expect(SOME, "matches", "^release-"))]
    said, statuses = await played(
        tmp_path,
        BRANCHES,
        replace(BRANCHES, app="<li>main<li>release-1").but([OPEN, bind(page("texts", css="li"))]),
        replace(BRANCHES, app=[{"name": "main"}, {"name": "pre-release-1"}]),
        BRANCHES.but([get("PAGE"), bind("r.body.*.name", "some_matches")], steps=every),
    )

    assert statuses == ["PASS", "PASS", "FAIL", "ERROR"]
    assert "never changes" in said[3]


async def test_a_part_reads_one_number_of_several_and_the_verifier_agrees(tmp_path):
    by_itself = PAGER.but([OPEN, BEFORE | {"part": "24 #"}])
    said, statuses = await played(tmp_path, PAGER, by_itself)

    assert statuses == ["PASS", "ERROR"]
    assert "got 25" in said[0]
    assert "no digit" in said[1]


async def test_the_refusal_of_several_numbers_names_part(tmp_path):
    with website() as site:
        async with in_process(tmp_path, budgets={"action": 3}) as agent:
            [(said, _)] = await play(
                agent, site, [PAGER.but([OPEN, BEFORE | {"part": None}])], bug=0
            )

    assert "add `part`" in said


@pytest.mark.parametrize(
    ("text", "part", "number"),
    [
        ("1 2 3 24 products Show all", "# products", "24"),
        ("1 2 3\n240 products", "# Product", "240"),
        ("Showing 1-24 of 1,080 items", "of #", "1080"),
        ("Subtotal: $5.00 Total: -$36.50 (2 items)", "Total #", "-36.50"),
        ("第1页共24条", "共 # 条", "24"),
        ("3 forks, 1,200 stars", "# stars", "1200"),
        ("1 2 3 240 products", "# products", None),
        ("3-5 products", "# products", None),
        ("2 products, 3 products", "# products", None),
        ("Subtotal 5, tax 1", "total #", None),
    ],
)
def test_a_part_fits_one_whole_number_or_none(text, part, number):
    if number is None:
        with pytest.raises(BadInput):
            numbers_in(text, "en", part=part)
    else:
        assert str(numbers_in(text, "en", part=part)) == number


async def test_a_step_whose_words_are_all_checked_needs_no_action(tmp_path):
    words = "It says Hello."
    steps = [("Open it.",), (words, expect(words, "eq", "Hello"))]
    calls = [[OPEN], [bind(page("text", css="p"))]]
    said, statuses = await played(tmp_path, Scenario(f"Open it. {words}", "<p>Hello", steps, calls))

    assert statuses == ["PASS"]
    assert "Refused" not in said[0]


FIRST = expect("Alpha is first", "eq", "Alpha", position=True)
TWICE = {"quote": "Click twice;", "times": 2, "checks": [FIRST]}
LEADER, BY_NAME = bind(page("text", css="li", nth=0)), bind(page("visible", text="Alpha"))


@pytest.mark.parametrize(
    ("steps", "calls", "told"),
    [
        ([TWICE], [(2, [LEADER])], "step_2: PASS"),
        ([TWICE], [(1, [LEADER])], "The plan said 2 times"),
        ([TWICE], [(2, [BY_NAME])], "about position"),
        ([("Click twice;",), ("Click twice;", FIRST)], [(1, []), (1, [LEADER])], "more often"),
    ],
)
async def test_a_plan_that_is_taken_up_again_binds_as_it_did(tmp_path, steps, calls, told):
    with website() as site:
        url = site.page("<li>Alpha<li>Beta</li><button>Go</button>")
        async with in_process(tmp_path, budgets={"action": 20}) as agent:
            await agent.begin(f"Open {url} Click twice; Alpha is first", (f"Open {url}",), *steps)
            await agent.step(goto(url))
            await agent.call("stop")
            (tmp_path / "left.json").write_bytes(replay_json(replay_plan(agent.verified().detail)))
            await agent.call("start", file="left.json")
            for clicks, checks in calls:
                reply = await agent.step(*[click("Go")] * clicks, checks=checks)

    assert told in reply


async def test_a_literal_that_only_an_added_check_uses_is_a_choice(tmp_path):
    with website() as site:
        url = site.page("<p>v1.0 <b>50%</b><p>v1.1 <i>0%</i>")
        async with in_process(tmp_path, budgets={"action": 20}) as agent:
            await agent.commit(site.url, ("Open it;", expect("v1.1 is at 50%", "eq", "50%")))
            await agent.call("add_check", reason="So.", **expect("v1.1", "contains", "v1.1"))
            reads = [bind(page("text", css="b")), bind(page("text"))]
            reply = await agent.step(goto(url), checks=reads)

    assert 'Choice: The check does not use "v1.1"' in reply


async def test_a_list_with_items_needs_no_anchor_and_a_click_by_place_is_named(tmp_path):
    steps = [("Go on;", expect("Gamma is not listed", "not_contains", "Gamma"))]
    second = {"do": "click", "on": {"css": "button:nth-of-type(2)"}}
    calls = [[OPEN, second, bind(page("texts", css=".item"))]]
    app = "<button>2</button><button>3</button><p class=item>Alpha"
    listed = Scenario("Go on; Gamma is not listed", app, steps, calls)
    anchored = listed.but([OPEN, second, bind(page("texts", css=".item", within={"css": "body"}))])
    empty = replace(listed, app=app.replace("item", "x"))
    said, statuses = await played(tmp_path, listed, empty, anchored)

    assert statuses == ["PASS", "ERROR", "PASS"]
    assert "needs an anchor" in said[1]
    assert 'picked by position, and is named "3"' in said[2]


async def test_the_cost_of_a_waiver_is_told_before_the_plan(tmp_path):
    async with in_process(tmp_path) as agent:
        reply = await agent.call("start", task="Open it. Somebody should write this up.")

    assert "A waiver costs the PASS" in reply


async def test_a_ref_outlives_the_actions_of_its_own_call(tmp_path):
    def starred():
        html = (
            "<p>Stars <span id=stars></span></p><script>stars.innerText = sessionStorage.n ?? 7"
            '</script><button onclick="sessionStorage.n = 8">Go</button>'
        )
        stars = bind({"get": "number", "on": {"line": '"7"'}})
        calls = [[OPEN, {"more": True}], [click("Go"), {"do": "reload"}, stars]]
        steps = [("Star it and reload;", expect("it has 8", "eq", 8))]
        return Scenario("Star it and reload; it has 8", html, steps, calls)

    said, statuses = await played(tmp_path, starred())

    assert statuses == ["PASS"] and "Refused" not in said[0]


async def test_items_may_be_picked_by_their_values_to_check_their_order(tmp_path):
    def ordered(names, **more):
        check = expect('"A" comes before "B"', "eq", ["A", "B"], **more)
        picked = bind("r.body[?@.name=='A' || @.name=='B'].name")
        data, calls = [{"name": it} for it in names], [[get("PAGE"), picked]]
        return Scenario(f"Fetch; {check['quote']}", data, [("Fetch;", check)], calls)

    said, statuses = await played(
        tmp_path, ordered("AxB", position=True), ordered("BxA", position=True), ordered("AxB")
    )

    assert statuses == ["PASS", "FAIL", "ERROR"]
    assert "Others may stand among them" in said[2] and "by the value that it expects" in said[2]


async def test_a_reply_opens_with_a_dialog_that_has_no_role_even_after_a_request(tmp_path):
    cover = "position:fixed;inset:0;background:#0008"
    html = (
        f"<h1>Settings</h1><p>{'Words. ' * 9}</p><button onclick='d.hidden = false'>Drop</button>"
        f"<div id=d hidden style='{cover}'><div><b>Sure?</b><button>Yes</button></div></div>"
    )
    steps = [("Drop it;", expect("it asks"))]
    calls = [[OPEN, click("Drop"), get("PAGE"), {"more": True}]]

    [said], _ = await played(tmp_path, Scenario("Drop it; it asks", html, steps, calls))

    assert said.index("[overlay]") < said.index('"Sure?"') < said.index('"Settings"')


async def test_a_native_dialog_is_told_and_can_be_checked(tmp_path):
    def asking(script):
        steps = [("Drop it;", expect('it asks "Sure?"', "contains", "Sure?"))]
        acts = [OPEN, {"do": "dialog", "accept": False}, click("Drop"), {"more": True}]
        html = f'<button onclick="{script}">Drop</button>'
        return Scenario('Drop it; it asks "Sure?"', html, steps, [acts, [bind({"get": "dialog"})]])

    with website() as site:
        async with in_process(tmp_path, budgets={"action": 2}) as agent:
            results = await play(agent, site, [asking("confirm('Sure?')"), asking("")], bug=False)

    assert [it.status for _, it in results] == ["PASS", "FAIL"]
    assert 'native dialog: "Sure?"' in results[0][0]


async def test_equality_may_give_way_to_the_start_of_a_text(tmp_path):
    def titled(title):
        steps = [("Look;", expect('it is "Plan"', "eq", "Plan"))]
        calls = [[OPEN, bind(page("text", css="h1"), "starts_with")]]
        return Scenario('Look; it is "Plan"', f"<h1>{title} <i>#1</i></h1>", steps, calls * 2)

    with website() as site:
        async with in_process(tmp_path, budgets={"action": 1}) as agent:
            results = await play(agent, site, [titled("Plan"), titled("WIP: Plan")], bug=False)

    assert [it.status for _, it in results] == ["PASS", "FAIL"]


async def test_a_number_beside_an_expected_text_may_name_its_row(tmp_path):
    def reading(**within):
        steps = [("Look;", expect('version 2 says "Moved"', "eq", "Moved"))]
        calls = [[OPEN, bind(page("text", css="b", within=within))]]
        html = "<ul><li><i>1</i> <b>Moved</b><li><i>2</i> <b>Moved</b></ul>"
        return Scenario('Look; version 2 says "Moved"', html, steps, calls)

    rows = [reading(role="listitem", text=it) for it in "21"]
    with website() as site:
        async with in_process(tmp_path) as agent:
            (_, right), (said, _) = await play(agent, site, rows, bug=False)

    assert right.status == "PASS"
    assert 'says "2", and no check used it' in said
