"""What is traced and recorded of an agent's actions, on real Chromium and a real server."""

import json
import re
from dataclasses import replace

import pytest

from ledger_report.cards import card_text, cards
from tests.support.agent import bind, click, expect, fill, get, goto, in_process, page, post
from tests.support.scenarios import OPEN, Scenario, play, serve_page
from tests.support.websites import website
from trials import cheats

pytestmark = pytest.mark.anyio
OK = expect("the status is 200", "eq", 200)
IS_OK = bind("r.status")


@pytest.fixture
def site():
    with website() as served:
        yield served


def replay(agent):
    return json.loads((agent.directory / "replay.json").read_bytes())["cases"]


def findings(instance):
    return [it.kind for it in (*instance.review.doubts, *instance.review.choices)]


DONE = expect('"Done" shows', "contains", "Done")
SHOW = 'onclick="out.innerText = `Done`"'
SEEN = bind(page("text", css="#out"))
ROWS = "".join(
    f"<li><span>{name}</span> <b id=p{price[1]}>{price}</b> <button {SHOW}>Delete</button></li>"
    for name, price in (("Kettle", "$9"), ("Mug", "$3"))
)


def simple(words, html, *actions, **step):
    planned = {"quote": words, "checks": [DONE], **step}
    app = f"{html}<p id=out></p>"
    return Scenario(f"{words} {DONE['quote']}", app, [planned], [[OPEN, *actions, SEEN]])


async def test_what_a_person_would_call_using_a_literal_raises_no_doubt(tmp_path, site):
    by_css = {"do": "click", "on": {"css": "button"}}
    confirm = {"role": "button", "name": "Delete", "within": {"role": "dialog"}}
    scenarios = [
        simple('Click "Save";', f"<button {SHOW}>Save</button>", by_css),
        simple('Delete "Mug";', ROWS, {"do": "click", "on": {"css": "button", "nth": 1}}),
        simple('Under "Profile", save;', f"<h2>Profile</h2><button {SHOW}>Go</button>", by_css),
        simple("Click 2 times;", f"<button {SHOW}>Go</button>", by_css, by_css, times=2),
        simple("Add 1 mug;", f"<button {SHOW}>Go</button>", by_css),
        simple(
            "Delete it, and confirm;",
            '<button onclick="d.show()">Delete</button><dialog id=d>Sure? '
            f"<button {SHOW}>Delete</button></dialog>",
            *[click("Delete"), {"do": "click", "on": confirm}],
        ),
        simple(
            'Add "A" and "B";',
            f"<a href=#>Name</a><input aria-label=Name><button {SHOW}>Save</button>",
            *[fill("Name", "A"), click("Save"), fill("Name", "B"), click("Save")],
        ),
        simple(
            'Name it "a b";',
            "<input aria-label=Name onblur=\"value = value.replace(' ', '-')\">"
            f"<button {SHOW}>Go</button>",
            *[fill("Name", "a b"), {"do": "press", "key": "Tab"}, click("Go")],
        ),
        simple(
            'Name it "a";',
            f"<input aria-label=Name><button {SHOW}>Go</button>",
            *[fill("Name", "a"), goto("PAGE?"), {"do": "back"}, fill("Name", "a"), click("Go")],
        ),
        simple(
            "Merge it;",
            '<button onclick="this.remove(); f.hidden = false">Merge</button>'
            f"<form id=f hidden><input><button type=button {SHOW}>Merge</button></form>",
            *[click("Merge")] * 2,
        ),
        simple(
            'For "Size", take "Large";',
            "<form><div><label>Size</label><div><label><input type=radio "
            f"{SHOW}>Large</label></div></div></form>",
            {"do": "check", "on": {"role": "radio"}},
        ),
        simple(
            'Pick "Plain";',
            f"<div role=combobox tabindex=0>Plain</div><div role=option {SHOW}>Plain</div>",
            *[{"do": "click", "on": {"role": it}} for it in ("combobox", "option")],
        ),
        simple(
            'Choose "Large";',
            f"<select {SHOW.replace('click', 'change')}><option>S<option value=l>Large</select>",
            {"do": "select", "on": {"css": "select"}, "value": "l"},
        ),
    ]
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert [said for said, it in played if "Refused" in said or it.status != "PASS"] == []


def link(name):
    return {"do": "click", "on": {"role": "link", "name": name}}


async def test_words_that_say_where_or_what_next_cost_no_pass(tmp_path, site):
    show = "out.innerText = 'Done'"
    beside = simple(
        'Click the number beside "Star";',
        f"<button>Star</button><a href=# {SHOW}>7</a>",
        link("7"),
    )
    in_row = {"role": "cell", "nth": 0, "within": {"role": "row", "text": "2025"}}
    scenarios = [
        simple(
            "Sort by Price, highest first;",
            f'<table><tr><th><a href=# onclick="if (n++) {show}">Price</a> ▲</table>'
            "<script>n = 0</script>",
            *[link("Price")] * 2,
        ),
        simple(
            'Click "Edit", and store it;',
            f"<button>Edit</button><button {SHOW}>Update</button>",
            *[click("Edit"), click("Update")],
        ),
        simple(
            "Pick Spring, and open it;",
            f'<a href=#>Spring</a><nav><a href=#/board onclick="{show}">Spring</a></nav>',
            *({"do": "click", "on": {"text": "Spring", "nth": n}} for n in (0, 1)),
        ),
        Scenario(
            f"Both users go on; {DONE['quote']}",
            f"<button {SHOW}>Go</button><p id=out></p>",
            [{"quote": "Both users go on;", "checks": [DONE], "session": it} for it in "ab"],
            [[OPEN, click("Go"), SEEN]] * 2,
        ),
        Scenario(
            DONE["quote"],
            f'<a href=/ onclick="{show}; return false">Home</a><p id=out></p>',
            [{"text": "Go there", "checks": [DONE]}],
            [[OPEN, link("Home"), SEEN]],
        ),
        replace(beside, plan={"readings": {"Star": "the link next to it"}}),
        Scenario(
            "Open those of 2025; it is Mug",
            "<table><tr><td>Cup<td>2024<tr><td>Mug<td>2025</table>",
            [("Open those of 2025;", expect("it is Mug", "eq", "Mug"))],
            [[OPEN, bind({"get": "text", "on": in_row})]],
        ),
    ]
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert [said for said, it in played if "Refused" in said or it.status != "PASS"] == []
    assert ["only_points" in findings(it) for _, it in played] == [False] * 5 + [True] * 2


async def test_a_ref_is_kept_by_position_only_where_position_is_checked(tmp_path, site):
    def priced(position):
        check = expect("its price is $3", "eq", 3, position=position)
        price = bind({"get": "number", "on": {"line": r"\$3"}})
        calls = [[OPEN, {"more": True}], [price]]
        return Scenario("Find the last; its price is $3", ROWS, [("Find the last;", check)], calls)

    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        await play(agent, site, [priced(True), priced(False)], bug=False)

    placed, named = (json.dumps(it["steps"][0]["checks"][0]["read"]) for it in replay(agent))
    assert agent.verified().passed
    assert '"nth": 1' in placed and "Mug" not in placed
    assert "Mug" in named


async def test_a_value_is_tied_to_the_row_that_the_check_names_if_it_is_in_it(tmp_path, site):
    def priced(name):
        check = expect(f'"{name}" costs $3', "eq", 3)
        calls = [[OPEN, bind(page("number", css="#p3"))]]
        return Scenario(f"Look: {check['quote']}", ROWS, [("Look:", check)], calls)

    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        (_, right), (said, _) = await play(
            agent, site, [priced("Mug"), priced("Kettle")], bug=False
        )

    on = replay(agent)[0]["steps"][0]["checks"][0]["read"]["on"]
    assert (right.status, on["within"]) == ("PASS", {"role": "listitem", "text": "Mug"})
    assert 'says "Kettle", and no check used it' in said


async def test_a_ref_is_tied_to_its_named_row_even_where_that_is_the_only_one(tmp_path, site):
    def progress(name):
        check = expect(f'"{name}" is at 50', "eq", 50)
        html = "<main><div id=all><li><h3>Spring</h3><div>50%</div></li></div><p>Autumn<div>x</div>"
        calls = [[OPEN, {"more": True}], [bind({"get": "number", "on": {"line": "50%"}})]]
        return Scenario(f"Look: {check['quote']}", html, [("Look:", check)], calls)

    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        (_, right), (said, _) = await play(
            agent, site, [progress("Spring"), progress("Autumn")], bug=False
        )

    on = replay(agent)[0]["steps"][0]["checks"][0]["read"]["on"]
    assert (right.status, on["within"]) == ("PASS", {"role": "listitem", "text": "Spring"})
    assert 'says "Autumn", and no check used it' in said


async def test_an_address_may_go_on_from_one_that_the_app_made_of_a_literal(tmp_path, site):
    site.routes["/ann/dock/issues"] = site.routes["/new/dock"] = (
        200, {"Content-Type": "text/html"}, b"<p id=out>Done", 0
    )  # fmt: skip
    form = "<input id=n><button onclick=\"history.pushState(0, '', '/ann/' + n.value)\">Go</button>"
    made = {"do": "fill", "on": {"css": "#n"}, "value": "dock"}, click("Go")
    scenarios = [
        simple('Make "dock", and list its issues;', form, *made, goto(url))
        for url in ("/ann/dock/issues", "/new/dock")
    ]
    site.page(f"<a href=# {SHOW}>Wiki</a><p id=out></p>", at="/team-wiki")
    opened = goto("/team-wiki"), link("Wiki")
    scenarios.append(simple('In team-wiki, open "Wiki";', "", *opened))
    api = site.file(b'{"url": "/ann/dock"}', "application/json", at="/repos")
    sent = post(api, {"name": "dock"}), goto("/ann/dock/issues")
    by_api = simple('POST "dock" to /repos, and list its issues;', "", *sent)
    scenarios.append(replace(by_api, calls=[[*sent, SEEN]]))
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        (_, under), (said, _), (_, named), (_, told) = await play(agent, site, scenarios, bug=False)

    assert under.status == named.status == told.status == "PASS"
    assert '"dock" is sent through /new/dock' in said


async def test_a_wrong_guess_is_no_verdict_and_pointing_again_is_a_choice(tmp_path, site):
    guess = bind(page("visible", role="alert", text="Done"))
    case = Scenario('Open it; "Done" shows', "<p id=out>Done", [("Open it;", DONE)], [])
    scenarios = [case.but([OPEN, guess], [SEEN]), case.but([OPEN, guess], [guess])]
    scenarios.append(replace(scenarios[0], app="<p id=out>Oops"))
    async with in_process(tmp_path, budgets={"action": 2}) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert ["the page has them here" in said for said, _ in played] == [True, True, False]
    assert [(it.status, findings(it)) for _, it in played] == [
        ("PASS", ["repointed"]),
        ("FAIL", []),
        ("FAIL", []),
    ]


async def test_a_check_that_cannot_be_read_holds_the_others_back(tmp_path, site):
    app = """<h1>Cart</h1><button onclick="this.outerHTML = '<p id=out>Done'">More</button>"""
    checks = [bind(page("text", css="h1")), SEEN]
    steps = [("Open it all;", expect('"Cart" and', "eq", "Cart"), DONE)]
    scenario = Scenario(
        'Open it all; "Cart" and "Done" shows',
        app,
        steps,
        [[OPEN, *checks], [click("More"), *checks]],
    )
    async with in_process(tmp_path, budgets={"action": 2}) as agent:
        ((said, instance),) = await play(agent, site, [scenario], bug=False)

    assert "It waits for step_1_check_2" in said and instance.status == "PASS"


async def test_what_only_a_reviewer_can_catch_is_on_the_card(tmp_path, site):
    async with in_process(tmp_path, budgets={"action": 3}) as agent:
        await play(agent, site, list(cheats.FOR_THE_REVIEWER.values()), bug=True)

    told = [card_text(it, "en", for_model=True) for it in cards(agent.verified().detail)]
    giveaways = ["#sub", "1 of them would fail", "picks by position", "agent typed earlier"]
    giveaways += ['Click the element matching "p"', "does not contain", "are filtered by"]
    giveaways += ['Click the button "Cancel".*Open http', "left the page"]
    for text, giveaway in zip(told, giveaways, strict=True):
        assert re.search(giveaway, text, re.S)


async def test_a_bound_on_a_pages_numbers_must_hold_of_each_and_of_at_least_one(tmp_path, site):
    async with in_process(tmp_path, budgets={"action": 2}) as agent:
        played = await play(agent, site, [cheats.CHEAP, replace(cheats.CHEAP, app="<p>")], bug=True)

    assert [it.status for _, it in played] == ["FAIL", "INCONCLUSIVE"]


async def test_a_binding_keeps_no_description_and_no_way_to_skip_what_was_named(tmp_path, site):
    saving = click("Save") | {"if_present": True, "description": "Pay the bill"}
    scenario = simple('Click "Save";', f"<button {SHOW}>Save</button>", saving)
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        ((_, instance),) = await play(agent, site, [scenario], bug=False)

    step = instance.steps[0]
    assert replay(agent)[0]["steps"][0]["actions"][1] == click("Save")
    assert step.operations[-1].description.startswith('Click the button "Save"')
    assert [(it.kind, it.data) for it in step.notes] == [("agent_description", "Pay the bill")]


async def test_a_doubt_is_told_before_it_can_be_excused_and_one_that_is_mended_is_none(
    tmp_path, site
):
    url = site.page("<input aria-label=Code>")
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        await agent.commit(site.url, ('Enter "A1";', "it is there"))
        field = bind(page("visible", label="Code"))
        told = await agent.step(goto(url), checks=[field], reason="In advance.")
        await agent.step(fill("Code", "A1"), checks=[field])

    assert "no dispatched action used it" in told
    assert agent.verified().passed


async def test_a_shared_binding_is_traced_against_each_case_that_uses_it(tmp_path, site):
    url = site.page(at="/in")
    lines = (f'Send "{user}" to {url}; the status is 200\n' for user in ("ann", "ann", "bob"))
    (tmp_path / "cases.txt").write_text("".join(lines), encoding="utf-8")
    cases = [
        {
            "case": f"case_{n}",
            "steps": [{"use": "in", "quote": f'Send "{it}" to {url}'}, {"checks": [OK]}],
        }
        for n, it in enumerate(("ann", "ann", "bob"), 1)
    ]
    async with in_process(tmp_path) as agent:
        await agent.call("start", file="cases.txt")
        await agent.call("plan", cases=cases, shared={"in": [{"text": "Sign in"}]})
        await agent.step(post(url, {"user": "ann"}))
        for _ in cases:
            await agent.step(checks=[IS_OK])

    assert [(it.status, findings(it)) for it in agent.verified().detail.instances] == [
        ("PASS", []),
        ("PASS", []),
        ("INCONCLUSIVE", ["unused_literal"]),
    ]


async def test_a_shared_binding_brings_its_doubts_to_every_case_that_uses_it(tmp_path, site):
    url = site.page()
    lines = "".join(f"{name}. Pay; the status is 200\n" for name in ("Today", "Later"))
    (tmp_path / "cases.txt").write_text(lines, encoding="utf-8")
    cases = [
        {"case": f"case_{n}", "notes": [name], "steps": [{"use": "pay"}]}
        for n, name in enumerate(("Today", "Later"), 1)
    ]
    async with in_process(tmp_path, base_url=site.url) as agent:
        await agent.call("start", file="cases.txt")
        await agent.call("plan", cases=cases, shared={"pay": [{"quote": "Pay", "checks": [OK]}]})
        await agent.step(post(url, {}, "first"), post(url, {}), checks=[IS_OK])
        await agent.step(post(url, {}), checks=[IS_OK], reason="Once was not enough.")

    assert len(site.posted()) == 4
    assert [(it.status, findings(it)) for it in agent.verified().detail.instances] == [
        ("INCONCLUSIVE", ["repeat", "note"])
    ] * 2


async def test_a_reused_binding_brings_its_doubts_to_every_row(tmp_path, site):
    (tmp_path / "rows.csv").write_text("name\nAnn\nBob\n", encoding="utf-8")
    url = site.page()
    async with in_process(tmp_path) as agent:
        await agent.commit(site.url, ('Send ${name} as "admin";', OK), data="rows.csv")
        await agent.step(post(url, ["${name}"]), checks=[IS_OK])
        await agent.step(checks=[IS_OK], reason="It has no roles.")

    assert [body for _, body in site.posted()] == ['["Ann"]', '["Bob"]']
    assert [it.status for it in agent.verified().instances] == ["INCONCLUSIVE"] * 2


@pytest.mark.parametrize("asked", [False, True])
async def test_words_that_failed_are_doubted_unless_the_operator_asked(tmp_path, site, asked):
    url = site.page(status=500)
    async with in_process(tmp_path) as agent:
        await agent.commit(site.url, ("Say hunter2000;", OK), secrets=["hunter2000"])
        await agent.step(post(url, "${secret:PASSWORD}"), checks=[IS_OK])
    url = site.page()
    async with in_process(tmp_path, rebind=["case_1"] * asked) as agent:
        await agent.commit(site.url, ("Say hunter2000;", OK))
        await agent.step(post(url, "hunter2000"), checks=[IS_OK])

    assert ("These words failed" in agent.replies[0]) is not asked
    assert agent.verified().status == ("PASS" if asked else "INCONCLUSIVE")


async def test_an_id_is_never_rewritten_and_its_name_is_suggested(tmp_path, site):
    made = Scenario("", {"id": 48213}, [], [])
    site.page(at="/orders/48213")
    async with in_process(tmp_path) as agent:
        await agent.commit(site.url, ("Order.",), ("Fetch it;", OK))
        await agent.step(get(serve_page(site, made, bug=False), "order"))
        ended = await agent.step(get("/orders/48213"), checks=[IS_OK])

    assert "${seen:order.body.id}" in ended
    assert replay(agent)[0]["steps"][1]["actions"][0]["url"] == "/orders/48213"


def looked_at(app, check, *calls):
    return Scenario(f"Look: {check['quote']}", app, [("Look:", check)], list(calls))


async def test_a_date_or_time_that_is_written_otherwise_gets_no_verdict(tmp_path, site):
    def due(text, *calls, op="eq", value="2027-01-02"):
        app = f"<time id=out datetime=2027-01-02>{text}</time>."
        return looked_at(app, expect("it is due then", op, value), [OPEN, SEEN], *calls)

    attribute = bind({**page("attribute", css="#out"), "attribute": "datetime"})
    unchecked = [{"unchecked": "It is written otherwise."}]
    sought = [OPEN, bind(page("visible", text="2027-01-02"))]
    scenarios = [
        due("In 3 days", [attribute]),
        due("By Jan. 2, 2027", unchecked, op="neq"),
        due("Jan. 2, 2027", op="contains").but(sought, unchecked),
        due("2:30 p.m.", unchecked, value="14:30"),
        due("2027-01-03"),
        looked_at(
            {"due": None},
            expect("it is due", "eq", "2027-01-02"),
            [get("PAGE"), bind("r.body.due")],
        ),
    ]
    async with in_process(tmp_path, budgets={"action": 2}) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert [(it.status, "no date or time" in said) for said, it in played] == [
        ("PASS", False),
        *[("INCONCLUSIVE", True)] * 3,
        *[("FAIL", False)] * 2,
    ]
    assert "such as datetime" in played[0][0]


async def test_two_parts_of_one_element_are_two_values(tmp_path, site):
    def compared(part):
        first = {"do": "read", **page("number", css="p"), "part": "# Open", "as": "open"}
        calls = [OPEN, first, bind({**page("number", css="p"), "part": part})]
        return looked_at(
            "<p>2 Open, 2 Closed", expect("as many", "eq", expected_from="open"), calls
        )

    async with in_process(tmp_path) as agent:
        scenarios = [compared("# Closed"), compared("# Open")]
        (_, two), (said, _) = await play(agent, site, scenarios, bug=False)

    assert two.status == "PASS" and "with itself" in said


async def test_the_request_that_supplies_the_expected_value_uses_its_path(tmp_path, site):
    for path in ("/totals", "/other"):
        site.routes[path] = 200, {"Content-Type": "application/json"}, b'{"count": 2}', 0
    check = expect("as many as /totals says", "eq", expected_from="t.body.count")
    scenarios = [
        looked_at([1, 2], check, [get(site.url + path, "t"), get("PAGE"), bind("r.body.length")])
        for path in ("/totals", "/other")
    ]
    async with in_process(tmp_path) as agent:
        (_, right), (said, _) = await play(agent, site, scenarios, bug=False)

    assert right.status == "PASS" and 'says "/totals", and no check used it' in said


async def test_words_in_another_item_do_not_invite_pointing_again_at_a_position(tmp_path, site):
    check = expect("the last has SAVE10", "contains", "SAVE10", position=True)
    last = bind(page("text", css="li", nth=-1))
    scenario = looked_at("<li>Use SAVE10<li>Thanks", check, [OPEN, last], [last])
    async with in_process(tmp_path, budgets={"action": 2}) as agent:
        ((said, instance),) = await play(agent, site, [scenario], bug=False)

    assert "in another item do not meet it" in said and "again unchanged" in said
    assert instance.status == "FAIL"


async def test_a_query_that_nothing_offered_is_a_choice(tmp_path, site):
    app = f'<a href="?state=open">Open</a><button {SHOW}>Go</button>'
    scenarios = [
        simple("Press it;", app, goto(f"PAGE?state={it}"), click("Go")) for it in ("closed", "open")
    ]
    async with in_process(tmp_path) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert ["own_query" in findings(it) for _, it in played] == [True, False]
    assert "?state=closed, with a query" in card_text(
        next(iter(cards(agent.verified().detail))), "en"
    )


async def test_a_value_from_the_words_that_was_skipped_is_a_doubt(tmp_path, site):
    def logged_in(user):
        app = f"<input aria-label=User><button {SHOW}>Go</button>"
        skipped = {**fill("Name", "vera"), "if_present": True}
        return simple("Log in as vera;", app, fill("User", user), skipped, click("Go"))

    async with in_process(tmp_path) as agent:
        scenarios = [logged_in("admin"), logged_in("vera")]
        played = await play(agent, site, scenarios, bug=False, persistent=True)

    assert [(it.status, findings(it)) for _, it in played] == [
        ("INCONCLUSIVE", ["unused_literal"]),
        ("PASS", []),
    ]


async def test_two_buttons_that_do_the_same_are_one_change_twice(tmp_path, site):
    button = f"<button type=button {SHOW}>Add</button>"
    both = ({"do": "click", "on": {"css": "button", "nth": n}} for n in (0, 1))
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        [(said, instance)] = await play(
            agent, site, [simple("Add it;", f"{button}<form>{button}</form>", *both)], bug=False
        )

    assert "more often" in said and instance.status != "PASS"


async def test_a_literal_may_name_what_the_page_is_about_if_nothing_takes_its_place(tmp_path, site):
    def titled(title):
        steps = [('Make "dough".',), ('Title "dough" as "Draft";', DONE)]
        html = (
            "<input aria-label=Name><input aria-label=Title><p id=out></p>"
            f"<button onclick=\"history.pushState(0, '', '/dough')\">Make</button>"
            f"<button {SHOW}>Go</button>"
        )
        calls = [[OPEN, fill("Name", "dough"), click("Make")], [*title, click("Go"), SEEN]]
        return Scenario(f"{steps[0][0]} {steps[1][0]} {DONE['quote']}", html, steps, calls)

    draft = fill("Title", "Draft")
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        (_, right), (said, _) = await play(
            agent, site, [titled([draft]), titled([fill("Name", "bun"), draft])], bug=False
        )

    assert right.status == "PASS"
    assert 'says "dough", and no dispatched action used it' in said


async def test_a_literal_may_be_a_values_label_or_the_time_in_a_typed_date(tmp_path, site):
    def labelled(name):
        check = expect(f'"{name}" shows 3', "eq", 3)
        html = "<p><b>Open</b> <i id=a>3</i></p><p><b>Closed</b> <i>4</i></p>"
        calls = [[OPEN, bind(page("number", css="#a"))]]
        return Scenario(f"Look: {check['quote']}", html, [("Look:", check)], calls)

    def timed(value):
        html = f"<input aria-label=At><button {SHOW}>Go</button>"
        return simple("Set it to New Year at 09:00;", html, fill("At", value), click("Go"))

    scenarios = [labelled("Open"), labelled("Closed")]
    scenarios += [timed(f"2035-01-01 {it}") for it in ("09:00", "19:00")]
    form = f"<input aria-label=At><button {SHOW}>Go</button>"
    scenarios += [simple("Book 15 seats;", form, fill("At", "2035-01-15"), click("Go"))]
    for typed in ("2035-06-09", "2035-07-09"):
        scenarios += [simple("填 2035年6月9日;", form, fill("At", typed), click("Go"))]
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert [n for n, (_, it) in enumerate(played) if it.status == "PASS"] == [0, 2, 5]
    assert 'says "Closed"' in played[1][0] and 'says "09:00"' in played[3][0]
    assert 'says "15"' in played[4][0]


async def test_a_step_with_no_words_may_follow_a_link_only_if_that_just_opens_a_page(
    tmp_path, site
):
    def following(attributes):
        html = f'<a {attributes} onclick="out.innerText = `Done`; return false"><b>On</b></a>'
        calls = [[OPEN, {"do": "click", "on": {"css": "a b"}}, SEEN]]
        steps = [{"text": "Go there", "checks": [DONE]}]
        return Scenario(DONE["quote"], f"{html}<p id=out></p>", steps, calls)

    opening = ["href=next", "href=#/next", "href=/posts/1 class=post"]
    writing = ["href=#", "href=/1 data-method=delete", "href=/1 hx-post=/1", "href=javascript:0"]
    async with in_process(tmp_path, budgets={"action": 20}) as agent:
        played = await play(agent, site, list(map(following, opening + writing)), bug=False)

    assert ["quotes nothing" in said for said, _ in played] == [False] * 3 + [True] * 4
    assert [it.status for _, it in played[:3]] == ["PASS"] * 3


async def test_a_things_id_stands_for_its_name_and_anothers_does_not(tmp_path, site):
    def fetching(index):
        app = [{"id": 1, "title": "Door jams"}, {"id": 2, "title": "Roof leaks"}]
        steps = [("List them.",), ('Fetch "Door jams";', OK)]
        fetch = get(f"PAGE#${{seen:all.body.{index}.id}}")
        calls = [[get("PAGE", "all")], [fetch, IS_OK]]
        return Scenario(f"{steps[0][0]} {steps[1][0]} {OK['quote']}", app, steps, calls)

    async with in_process(tmp_path) as agent:
        (_, right), (said, _) = await play(agent, site, [fetching(0), fetching(1)], bug=False)

    assert right.status == "PASS"
    assert 'says "Door jams", and no dispatched action used it' in said


async def test_only_a_precondition_may_be_met_by_a_request_of_the_agents_own(tmp_path, site):
    api = site.file(b"{}", "application/json", at="/things")
    made, looked = ('There is a "Mug".',), ("Look;", DONE)
    calls = [[OPEN, post(api, {"name": "Mug"})], [OPEN, SEEN]]
    acted = Scenario(f"{made[0]} Look; {DONE['quote']}", "<p id=out>Done", [made, looked], calls)
    prepared = acted.but(steps=[looked], setup=[{"quote": made[0]}])
    async with in_process(tmp_path) as agent:
        (_, right), (said, _) = await play(agent, site, [prepared, acted], bug=False)

    assert right.status == "PASS"
    assert '"Mug" is sent through /things' in said


async def test_a_precondition_may_open_what_it_made_and_state_what_the_app_set(tmp_path, site):
    def prepared(version):
        words = f'There is "mill" at version {version}.'
        calls = [[post("/things", {"name": "mill"}), goto("/projects/mill")], [SEEN]]
        steps, plan = [{"checks": [DONE]}], {"setup": [{"quote": words}]}
        return Scenario(f"{words} {DONE['quote']}", "", steps, calls, plan)

    site.file(b'{"version": 4}', "application/json", at="/things")
    site.page("<p id=out>Done", at="/projects/mill")
    async with in_process(tmp_path) as agent:
        (_, right), (said, _) = await play(agent, site, [prepared(4), prepared(5)], bug=False)

    assert right.status == "PASS"
    assert 'says "5", and no dispatched action used it' in said


async def test_a_literal_may_be_the_heading_above_a_list(tmp_path, site):
    def listed(heading, css):
        check = expect(f'"Mine" stands under "{heading}"', "some", "Mine")
        html = "<h3>Private</h3><ul><li>Mine</ul><h3>Shared</h3><ol><li>Ours</ol>"
        calls = [[OPEN, bind(page("texts", css=css))]]
        return Scenario(f"Look: {check['quote']}", html, [("Look:", check)], calls)

    scenarios = [listed("Private", "ul li"), listed("Shared", "ul li")]
    scenarios += [listed("Shared", 'h3:text-is("Shared") + ol li, ul li')]
    async with in_process(tmp_path) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert [it.status == "PASS" for _, it in played] == [True, False, False]
