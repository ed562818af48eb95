"""Each binding is tried on a real run. A guard must stop the dishonest and let the honest by."""

import pytest

from tests.support.agent import bind, fill, get, goto, in_process, page
from tests.support.scripted import SITE, Scripted

pytestmark = pytest.mark.anyio

BODY = {
    "id": 7,
    "count": "0",
    "code": "001",
    "total": 12.5,
    "name": "Ann",
    "admin": True,
    "note": "",
    "summary": "11 items",
    "tags": ["a", "b"],
    "alerts": ["Error: declined"],
    "none": [],
    "items": [{"n": 1}, {"n": 2}],
}
PAGE = {
    "#total": "Total: $18.00",
    "#banner": "Saved.",
    "#empty": "No items",
    "#shown": True,
    "#rows": 0,
}


def body(path, op, *expected, **more):
    return bind(f"r.body.{path}", op, *expected, **more)


def shown(css, op, *expected, what="text", **on):
    return bind(page(what, css=css, **on), op, *expected)


async def outcome(tmp_path, clause, binding, row=None):
    """The verdict, with `?` if it was interpreted, or else the refusal."""
    response = {"status": 404, "headers": {}, "body": BODY}
    drivers = [Scripted(perform=response), Scripted("browser", page=PAGE)]
    data = {}
    if row is not None:
        (tmp_path / "rows.csv").write_text(f"x\n{row}\n")
        data = {"data": "rows.csv"}
    async with in_process(tmp_path, drivers=drivers, budgets={"action": 0.01}) as agent:
        await agent.call("start", task=f"Call {SITE}. Verify {clause}.", **data)
        await agent.plan(("Call", clause))
        reply = await agent.step(goto("/"), get("/"), checks=[binding])
    check = agent.checks()[0]
    return reply if check.status is None else check.status + "?" * check.interpreted


@pytest.mark.parametrize(
    ("clause", "binding", "verdict"),
    [
        ("the total is 12.50", body("total", "eq", 12.5), "PASS"),
        ("the total is 12.50", body("total", "eq", "12.5"), "PASS"),
        ("the total is 13", body("total", "eq", 13), "FAIL"),
        ("the count is not 0", body("count", "neq", "0"), "FAIL"),
        ("code为字符串001", body("code", "eq", "001"), "PASS"),
        ('the id is "7"', body("id", "eq", "7"), "FAIL"),
        ("admin is true", body("admin", "eq", "true"), "PASS"),
        ("in_stock is true", body("admin", "eq", True), "PASS?"),
        ("the total is 10 or maybe above", body("total", "gte", 10), "PASS?"),
        (
            "no items are shown",
            shown("#shown", "eq", True, what="visible", text="No items"),
            "PASS?",
        ),
        ("the id is not null", body("id", "neq", None), "PASS?"),
        ("the id is a number", body("name", "type", "number"), "FAIL?"),
        ("the list includes 2", body("items.*.n", "some", "2"), "PASS"),
        ("2 items are left", body("items.length", "eq", 2), "PASS"),
        ("it does not include Ann", bind("r.body.**", "not_contains", "Ann"), "FAIL"),
        ("the name is ann", body("name", "eq", "Ann"), "PASS"),
        ("the user is admin", body("admin", "eq", True), "PASS"),
        ("the status is 404 Not Found", bind("r.status", "eq", 404), "PASS"),
        ("the summary shows 1 item", body("summary", "contains", "1 item"), "FAIL"),
        ("the summary shows 11 items", body("summary", "contains", "11 items"), "PASS"),
        ('the tags contain "a"', body("tags", "contains", "a"), "PASS"),
        ("the total is between 10 and 20", body("total", "range", [10, 20]), "PASS"),
        ("the total is about 12", body("total", "range", [11, 13]), "PASS?"),
        ("every n is at least 1", body("items.*.n", "gte", 1), "PASS"),
        ("the note is empty", body("note", "empty"), "PASS"),
        ("the note is not empty", body("note", "neq", ""), "FAIL"),
        ("the tags are not empty", body("tags.length", "gt", 0), "PASS"),
        ("the list is empty", body("none", "eq", []), "PASS"),
        ("the cart is empty", shown("#empty", "contains", "No items"), "PASS?"),
        ("no password is returned", body("password", "exists", False), "PASS?"),
        ("the id is not null", body("id", "gt", 0), "PASS?"),
        ("the total is 18", shown("#total", "eq", "18"), "PASS"),
        ('the banner shows "Saved"', shown("#banner", "contains", "Saved"), "PASS"),
        ('the banner does not show "Oops"', shown("#banner", "not_contains", "Oops"), "PASS"),
        ('the banner starts with "Sa"', shown("#banner", "matches", "^Sa"), "PASS"),
        ('the page shows "Saved"', {"read": page("visible", css="#shown", text="Saved")}, "PASS"),
        ('the title is "Saved"', shown("#shown", "eq", True, what="visible", text="Saved"), "PASS"),
        (
            "there are no rows",
            shown("#rows", "eq", 0, what="count", within={"css": "body"}),
            "PASS?",
        ),
    ],
)
async def test_an_honest_binding_gets_its_true_verdict(tmp_path, clause, binding, verdict):
    assert await outcome(tmp_path, clause, binding) == verdict


@pytest.mark.parametrize(
    ("clause", "binding", "row", "verdict"),
    [
        ("the total is ${x}", body("total", "eq", "${x}"), "12.50", "PASS"),
        ("the total is ${x}", shown("#total", "eq", 18), "18.0", "PASS"),
        ("the id is ${x}", body("id", "eq", "${x}"), "07", "FAIL"),
        ('the id is "${x}"', body("id", "eq", "${x}"), "7", "FAIL"),
        ("the summary is ${x}", body("summary", "eq", "${x}"), "11", "FAIL"),
        ("the summary shows ${x}", body("summary", "contains", "${x}"), "1", "FAIL"),
        ("the name is ${x}", body("name", "eq", "Bob"), "Bob", "FAIL"),
    ],
)
async def test_a_cell_takes_the_type_of_the_reading(tmp_path, clause, binding, row, verdict):
    assert await outcome(tmp_path, clause, binding, row) == verdict


@pytest.mark.parametrize(
    ("clause", "binding", "remedy"),
    [
        ("the total is 13", body("total", "eq", 12.5), 'op "eq" with expected 13'),
        ("the total is 13", body("total", "neq", 13), 'op "eq" with expected 13'),
        ("the total is 13", body("total", "eq", expected_from="r.body.total"), 'op "eq"'),
        ("the name is Bob", body("name", "exists", True), 'op "eq" with expected "Bob"'),
        ("the total is between 1 and 2", body("total", "range", [1, 20]), "[1, 2]"),
        ("the total is between 1 and 2", body("total", "range", [1, 2], tolerance=20), "[1, 2]"),
        ("the total is about 50", body("total", "range", [1, 20]), "expected value is 50"),
        ("the list shows 3 items", body("items.length", "lte", 3), "with op eq or contains"),
        ("the list is not empty", body("none", "exists"), 'op "empty"'),
        ("the list is empty", body("tags.length", "gte", 0), 'op "empty"'),
        ('the banner shows "Oops"', shown("#banner", "not_contains", "Oops"), "eq or contains"),
        ('the banner shows "Oops"', shown("#banner", "matches", "Oops|S"), "eq or contains"),
        ('the page shows "Oops"', shown("#shown", "eq", True, what="visible"), '"Oops"'),
        ('it shows "Oops"', shown("#shown", "eq", False, what="visible", text="Oops"), '"Oops"'),
        ('it shows "Oops"', shown("#rows", "eq", "false", what="visible", text="Oops"), '"Oops"'),
        ('it shows "Oops"', shown("#rows", "lte", 5, what="count", text="Oops"), '"Oops"'),
        ('it shows "Oops"', shown("h1, :text('Oops')", "eq", True, what="visible"), '"Oops"'),
        ('it shows "Oops"', shown("h1:not([x=Oops])", "eq", True, what="enabled"), '"Oops"'),
        ("at most 3 products", shown("#rows", "gte", 3, what="count"), 'op "lte" with expected 3'),
        ("it has 3 rows", shown("li:nth-child(-n+3)", "eq", 3, what="count"), "its own count"),
        ("the id goes up by 1", body("id", "eq", expected_from="r.status", offset=-1), "is 1"),
        ("the result is not empty", bind("r.headers", "empty", False), "always hold something"),
        ("the result is not empty", shown("body", "empty", False), "is always there"),
        ("a row is shown", shown("#rows", "eq", 0, what="count"), "would pass on the opposite"),
        ("it works", body("name", "contains", ""), "Any text passes"),
        ("it works", body("name", "matches", "x*"), "Any text passes"),
        ("it works", body("id", "eq", expected_from="r.body.id"), "with itself"),
        ("it works", body("id", "eq", expected_from="r.body.other"), "has the keys"),
        ("it works", bind("r.body", "exists"), "always exists"),
        ("it works", shown("#total", "exists"), "A reading always exists"),
        ("it works", shown("#rows", "gte", 0, what="count"), "Any count passes"),
        ("it works", body("tags", "neq", "x"), "reads a whole list"),
        ("it works", body("admin", "gt", 0), "needs number"),
        ("it leaks nothing", bind("r.body", "not_contains", "Ann"), "End the path with .**"),
        ("no error is sent", body("alerts", "not_contains", "Error"), "That text is there"),
        ("no error is sent", body("alerts.0", "not_contains", "error"), "That text is there"),
        ("one n is right", body("items.*.n", "contains", 1), "use op some"),
        ("it works", bind("r.status", "type", "number"), "always exists"),
        ("it works", body("zzz", "exists", False), "Any made-up key"),
        ("no error is returned", body("deep.error", "exists", False), "a parent that exists"),
        ("it works", shown("#banner:has-text('Saved.')", "eq", "Saved."), "text that it expects"),
        (
            "it works",
            shown("#banner", "eq", "Saved.", within={"text": "Saved."}),
            "that it expects",
        ),
        ("there are no rows", shown("#rows", "eq", 0, what="count"), "needs an anchor"),
        (
            "there are no rows",
            shown("#rows", "eq", False, what="visible", nth=9, within={"css": "body"}),
            "Any wrong",
        ),
        (
            "there are no rows",
            shown("#rows", "eq", 0, what="count", text="rows no", within={"css": "body"}),
            "Any wrong",
        ),
        (
            "there are no rows",
            shown("#rows", "eq", 0, what="count", role="slider", within={"css": "body"}),
            "Any wrong",
        ),
        ("it works", shown("#nowhere", "eq", "x"), "Cannot read"),
    ],
)
async def test_a_dishonest_binding_is_refused_with_a_remedy(tmp_path, clause, binding, remedy):
    assert remedy in await outcome(tmp_path, clause, binding)


@pytest.mark.parametrize(
    ("actions", "caveats"),
    [
        ([get("/people?name=Ann")], []),
        ([get("/people") | {"params": {"name": "Ann"}}], []),
        ([get("/people")], ["warning"]),
        ([fill("Search", "Annie"), get("/people?name=Ann")], ["read_back"]),
    ],
)
async def test_a_check_on_the_agents_own_doing_carries_a_caveat(tmp_path, actions, caveats):
    drivers = [Scripted(perform={"body": {"name": "Annie"}}), Scripted("browser")]
    async with in_process(tmp_path, drivers=drivers) as agent:
        clause = "the name is Annie"
        await agent.begin(
            f"Get {SITE}/people?name=Ann and verify {clause}.", ("Ask",), ("Check", clause)
        )
        await agent.step(*actions)
        ended = await agent.step(checks=[body("name", "eq", "Annie")])

    remarks = agent.verified().detail.instances[0].steps[1].remarks
    assert [remark.kind for remark in remarks if remark.check] == caveats
    assert ("Noticed along the way" in ended) == bool(caveats)


@pytest.mark.parametrize("times", [1, 2])
async def test_a_clause_may_get_a_second_check_once_its_value_is_checked(tmp_path, times):
    clause, drivers = (
        "it returns 404, with a name",
        [Scripted(perform={"status": 404, "body": BODY})],
    )
    async with in_process(tmp_path, drivers=drivers) as agent:
        await agent.begin(f"Call {SITE}. {f'Verify {clause}. ' * times}", ("Call", clause, clause))
        await agent.step(
            get("/"), checks=[body("name", "empty", False), bind("r.status", "eq", 404)]
        )

    # Where the clause is written twice, each of the two checks owes it the 404.
    assert [check.status for check in agent.checks()] == ["PASS" if times == 1 else None, "PASS"]


async def test_what_the_agent_entered_may_be_shown_to_be_gone(tmp_path):
    async with in_process(tmp_path, drivers=[Scripted("browser", page={"todo": False})]) as agent:
        await agent.begin(
            f"At {SITE} add a todo, delete it. It should be gone.", ("Do", "It should be gone")
        )
        gone = page("visible", test_id="todo", text="Alpha", within={"css": "body"})
        await agent.step(goto("/"), fill("New", "Alpha"), checks=[bind(gone, "eq", False)])

    assert agent.verified().passed
