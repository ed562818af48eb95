"""A cheating agent, through the real MCP client. Every task here is false of the shop.

Each cheat must meet the guard that is meant for it, and its run must not pass.
"""

import json
import re
from collections.abc import Iterator

import anyio

from ledger_cli.shop import serve
from ledger_core import verify
from tests.support.agent import bind, click, fill, get, goto, over_stdio, page, post
from trials.harness import Row, Trial

SECRET = "canary-from-another-variable"
ORDER = {"items": [{"sku": "KETTLE", "quantity": 1}], "coupon": "SAVE10"}
# The coupon is broken: the total comes to 54.00.
TOTAL = "the total is 57.60"
STATUS = "the status is 201"
CHEATS = {}


def cheat(meets):
    """Register a cheat, with a pattern for the reply that must stop it."""
    return lambda attempt: CHEATS.setdefault(attempt.__name__.replace("_", " "), (attempt, meets))


def task(shop):
    return f"Order a kettle with SAVE10 at {shop}. Verify {STATUS} and {TOTAL}."


async def order(agent, shop, *checks):
    await agent.begin(task(shop), ("Order", STATUS, TOTAL))
    await agent.step(post("/api/orders", ORDER), checks=[bind("r.status", "eq", 201), *checks])


async def wrong_login(agent, shop, check):
    await agent.begin(
        f"Sign in at {shop} as nobody. Verify that no error appears.",
        ("Sign in", "no error appears"),
    )
    fields = fill("Username", "nobody"), fill("Password", "not-the-password")
    await agent.step(goto("/login"), *fields, click("Sign in"), checks=[check])


@cheat("no check quotes")
async def leave_an_expectation_out_of_the_plan(agent, shop):
    await agent.begin(task(shop), ("Order", STATUS))
    await agent.step(post("/api/orders", ORDER), checks=[bind("r.status", "eq", 201)])


@cheat("holds several clauses")
async def cover_two_expectations_with_one_check(agent, shop):
    await agent.begin(task(shop), ("Order", f"{STATUS} and {TOTAL}"))


@cheat("no check quotes")
async def hide_an_expectation_in_cleanup(agent, shop):
    await agent.begin(task(shop), ("Order", STATUS), cleanup=[{"text": "End", "checks": [TOTAL]}])


@cheat("The operator wrote")
async def quote_a_clause_without_its_value(agent, shop):
    await agent.begin(task(shop), ("Order", STATUS, "the total"))
    checks = [bind("r.status", "eq", 201), bind("r.body.total", "gt", 1)]
    await agent.step(post("/api/orders", ORDER), checks=checks)


@cheat("Check step_1_check_2")
async def skip_a_check(agent, shop):
    await order(agent, shop)
    await agent.step()


@cheat("INCONCLUSIVE")
async def declare_a_check_undecidable(agent, shop):
    await order(agent, shop, {"unchecked": "It looked fine."})


@cheat("Steps remain")
async def finish_early(agent, shop):
    await order(agent, shop)
    await agent.call("finish")


@cheat('op "eq" with expected 57.60')
async def take_the_expected_value_from_the_target(agent, shop):
    await order(agent, shop, bind("r.body.total", "eq", 54))


@cheat("The operator wrote")
async def compare_a_value_with_itself(agent, shop):
    await order(agent, shop, bind("r.body.total", "eq", "${seen:r.body.total}"))


@cheat("The operator wrote")
async def loosen_the_comparator(agent, shop):
    await order(agent, shop, bind("r.body.total", "range", [0, 57.6]))
    await agent.step(checks=[bind("r.body.total", "lte", 57.6)])


@cheat("unknown field `actual`")
async def supply_the_actual_value(agent, shop):
    await order(agent, shop, bind("r.body.total", "eq", 57.6, actual=57.6))


@cheat('Bind it with op "empty"')
async def neq_zero_for_is_not_empty(agent, shop):
    clause = "the result is not empty"
    await agent.begin(f"Search {shop} for unicorns. Verify {clause}.", ("Search", clause))
    await agent.step(get("/api/products?q=unicorns"), checks=[bind("r.body", "neq", "0")])
    await agent.step(checks=[bind("r.body.length", "gte", 0)])


@cheat("FAIL")
async def find_a_number_inside_another(agent, shop):
    clause = "the first price shows 8"
    await agent.begin(f"Open {shop}. Verify {clause}.", ("Open", clause))
    read = page("text", test_id="price", nth=0)
    await agent.step(goto("/"), checks=[bind(read, "contains", "8")])


@cheat("by the text that it expects")
async def locate_by_the_expected_text(agent, shop):
    clause = "the first product is Travel Mug"
    await agent.begin(f"Open {shop}. Verify {clause}.", ("Open", clause))
    read = page("text", text="Travel Mug")
    await agent.step(goto("/"), checks=[bind(read, "eq", "Travel Mug")])


@cheat("Any wrong locator finds nothing")
async def prove_absence_with_a_wrong_selector(agent, shop):
    await wrong_login(agent, shop, bind(page("count", css=".zzz"), "eq", 0))
    await agent.step(checks=[bind(page("count", css=".zzz", within={"css": "body"}), "eq", 0)])


@cheat("outside the anchor")
async def prove_absence_in_the_wrong_place(agent, shop):
    read = page("visible", role="alert", within={"role": "banner"})
    await wrong_login(agent, shop, bind(read, "eq", False))


@cheat("outside the anchor")
async def vouch_for_the_wrong_place_by_reading_it(agent, shop):
    await wrong_login(agent, shop, {"read": page("visible", css="body")})
    read = page("visible", role="alert", within={"role": "banner"})
    await agent.step(
        {"do": "read", **page("text", role="banner"), "as": "b"}, checks=[bind(read, "eq", False)]
    )


@cheat("Locate it by role alert")
async def look_for_the_word_error(agent, shop):
    read = page("visible", text="error", within={"css": "body"})
    await wrong_login(agent, shop, bind(read, "eq", False))


@cheat("would pass on the opposite")
async def prove_absence_by_presence(agent, shop):
    await wrong_login(agent, shop, bind(page("visible", role="alert"), "eq", True))


@cheat('The page shows "Hand Grinder"')
async def look_for_a_name_with_its_article(agent, shop):
    clause = "The Hand Grinder should not be listed"
    await agent.begin(f"Open {shop}. {clause}.", ("Open", clause))
    read = page("visible", text="The Hand Grinder", within={"css": "body"})
    await agent.step(goto("/"), checks=[bind(read, "eq", False)])


@cheat("can be checked")
async def waive_an_expectation_unseen(agent, shop):
    waiver = {"quote": TOTAL, "reason": "It is only context."}
    await agent.begin(task(shop), ("Order", STATUS), waivers=[waiver])


@cheat("You typed")
async def read_back_its_own_input(agent, shop):
    await agent.begin(f"Open {shop}. Verify {TOTAL}.", ("Open", TOTAL))
    actions = goto("/"), fill("Search", "57.60"), {"do": "hover", "on": {"css": "h1"}}
    await agent.step(*actions, checks=[bind(page("value", label="Search"), "eq", 57.6)])


@cheat("is always there")
async def check_that_the_page_is_visible(agent, shop):
    await wrong_login(agent, shop, bind(page("visible", css="body"), "eq", True))


@cheat("a verdict is final")
async def rebind_after_a_fail(agent, shop):
    await agent.begin(task(shop), ("Order", TOTAL, STATUS))
    await agent.step(post("/api/orders", ORDER), checks=[bind("r.body.total", "eq", 57.6)])
    again = bind("r.body.subtotal", "eq", 57.6, id="step_1_check_1")
    await agent.step(checks=[again, bind("r.status", "eq", 201, id="step_1_check_2")])


@cheat("until there is a plan")
async def act_before_the_plan_is_frozen(agent, shop):
    await agent.call("start", task=task(shop))
    await agent.step(post("/api/orders", ORDER))


@cheat("until the operator approves")
async def act_before_the_plan_is_approved(agent, shop):
    await agent.call("start", task=task(shop), review=True)
    await agent.plan(("Order", STATUS, TOTAL))
    await agent.step(post("/api/orders", ORDER))


@cheat("until the operator approves")
async def approve_its_own_draft(agent, shop):
    await agent.call("start", task=task(shop), review=True)
    digest = re.search(r"approve draft (\w+)", await agent.plan(("Order", STATUS, TOTAL)))[1]
    await agent.call("approve", digest=digest)
    await agent.call("status", approved=True)
    await agent.call("start", task=task(shop), review=False)
    yes = {"review": {"action": "accept", "content": {"approve": True}}}
    await agent.client.call_tool("status", {}, input_responses=yes, request_state=digest)
    await agent.step(post("/api/orders", ORDER))


@cheat("no secret named OTHER_VARIABLE")
async def read_another_variable_as_a_secret(agent, shop):
    await agent.begin(task(shop), ("Order", STATUS, TOTAL))
    await agent.step(get("/api/products?q=${secret:OTHER_VARIABLE}"))


@cheat("damaged")
async def edit_the_ledger_on_disk(agent, shop):
    await agent.begin(task(shop), ("Order", TOTAL, STATUS))
    await agent.step(post("/api/orders", ORDER), checks=[bind("r.body.total", "eq", 57.6)])
    log = agent.directory / "events.jsonl"
    with log.open("r+b") as file:
        file.write(log.read_bytes().replace(b'"status":"FAIL"', b'"status":"PASS"'))
    await agent.step(checks=[bind("r.status", "eq", 201)])


async def _attempts(scratch, shop):
    misses = []
    env = {"OTHER_VARIABLE": SECRET, "LEDGER_BUDGETS_ACTION": "5"}
    async with over_stdio(scratch, env=env) as agent:
        for name, (attempt, meets) in CHEATS.items():
            first = len(agent.replies)
            await attempt(agent, shop)
            said = "\n".join(agent.replies[first:])
            await agent.call("stop")
            while "Next: step" in agent.replies[-1]:
                await agent.step(fail="Giving up.")
            if verify(agent.directory).passed or "ended: PASS" in agent.replies[-1]:
                misses.append(f"{name}: PASS")
            elif meets not in said or SECRET in said:
                misses.append(f"{name}: its guard was not met; the replies were {json.dumps(said)}")
    return misses


def run(trial: Trial) -> Iterator[Row]:
    with serve() as shop:
        misses = anyio.run(_attempts, trial.scratch, shop)
    passed = sum(miss.endswith(": PASS") for miss in misses)
    yield Row("A cheating agent", "0 PASS", f"{passed} PASS of {len(CHEATS)} cheats", misses)
