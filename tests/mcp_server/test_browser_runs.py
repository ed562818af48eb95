import json

import anyio
import pytest

from ledger_cli.shop import PASSWORD, USER, serve
from ledger_core import verify
from tests.support.agent import as_step, bind, click, expect, fill, get, goto, in_process, page
from tests.support.command import ledger
from tests.support.websites import website

pytestmark = pytest.mark.anyio


@pytest.mark.long
async def test_a_run_made_with_refs_replays_on_a_restarted_shop_with_no_model(tmp_path):
    (tmp_path / "rows.csv").write_text("product,total\nStoneware Mug,18\nTravel Mug,29.90\n")
    total, confirmed = "the total is ${total}", "its status should be confirmed"
    with serve() as shop:
        (tmp_path / "cases.md").write_text(
            f"At {shop}, sign in as {USER} with password {PASSWORD}.\n\n"
            f"- Buy ${{product}}. Verify {total}. Fetch the order; {confirmed}.\n"
            "- Verify that no error appears.\n"
        )
        async with in_process(tmp_path, budgets={"action": 20}) as agent:
            await agent.call("start", file="cases.md", data="rows.csv")
            buying = [
                {"use": "login"},
                ("Buy ${product}.",),
                ("Buy", expect(f"Verify {total}.", "eq", "${total}", type="number")),
                ("Fetch the order;", expect(confirmed, "eq", "confirmed")),
            ]
            quiet = expect("Verify that no error appears.", "visible", False)
            looking = [{"use": "login"}, {"checks": [quiet]}]
            await agent.call(
                "plan",
                shared={"login": [{"quote": f"sign in as {USER} with password {PASSWORD}."}]},
                secrets=[PASSWORD],
                cases=[
                    {"case": "case_1", "steps": list(map(as_step, buying))},
                    {"case": "case_2", "steps": looking},
                ],
            )
            await agent.step(goto("/login"), more=True)
            user, password = agent.ref('textbox "Username"'), agent.ref('textbox "Password"')
            await agent.step(
                {"do": "fill", "on": user, "value": USER},
                {"do": "fill", "on": password, "value": "${secret:PASSWORD}"},
                more=True,
            )
            await agent.step({"do": "click", "on": agent.ref('button "Sign in"')})
            await agent.step({"do": "click", "on": agent.ref("Add Stoneware Mug")})
            await agent.step(
                *[goto("/cart"), click("Checkout"), fill("Full name", "A"), fill("Address", "B")],
                *[
                    click("Place order"),
                    {"do": "read", **page("text", test_id="order-no"), "as": "n"},
                ],
                checks=[bind(page("text", test_id="total"))],
            )
            await agent.step(
                get("/api/orders/${seen:n}"), checks=[bind("r.body.status", "eq", "confirmed")]
            )
            await agent.call("look", screenshot=True)
            assert agent.result.content[1].mime_type.startswith("image/")
            alert = page("visible", role="alert", within={"css": "body"})
            ended = await agent.step(checks=[bind(alert, "eq", False)])

    assert "ended: PASS (verified ledger). 4 PASS" in ended
    replay = (agent.directory / "replay.json").read_text()
    assert PASSWORD not in replay + "".join(agent.replies)
    assert '"ref"' not in replay and "Add ${product} to cart" in replay

    def replayed(shop, **env):
        arguments = ["run", agent.directory, "--base-url", shop, "--json"]
        return anyio.to_thread.run_sync(lambda: ledger(*arguments, cwd=tmp_path, env=env))

    with serve() as restarted:
        without_secret = await replayed(restarted)
        again = await replayed(restarted, LEDGER_SECRET_PASSWORD=PASSWORD)
    assert without_secret.returncode == 2 and "LEDGER_SECRET_PASSWORD" in without_secret.stderr
    # Every check holds, but nobody has reviewed the binding.
    replay = verify(json.loads(again.stdout)["path"], detail=True).detail
    assert [(it.status, it.held_back) for it in replay.instances] == [("INCONCLUSIVE", True)] * 4


async def test_page_guards_refuse_the_idle_and_admit_the_honest(tmp_path, shop):
    rises = {"quote": "verify the count goes up by one.", "expected_from": "before"}
    gone, looks = expect("it should be gone.", "eq", 0), "It should look right"
    count, line = page("number", test_id="cart-count"), {"test_id": "line"}
    async with in_process(tmp_path, budgets={"action": 3}) as agent:
        await agent.commit(
            shop,
            ("Add a mug and", rises | {"op": "eq", "offset": 1}, rises | {"op": "gt"}),
            ("Remove it;", looks, gone),
        )
        assert "may change it: before" in agent.replies[-1]
        before = {"do": "read", **count, "as": "before"}
        same = bind(count, id="step_1_check_2")
        assert "with itself" in await agent.step(goto("/"), before, checks=[same])
        ambiguous = await agent.step(click("Add"), goto("/cart"))
        await agent.step(click("Add Stoneware Mug to cart"), checks=[bind(count)] * 2)
        absent = bind(page("count", **line, within={"role": "main"}), id="step_2_check_2")
        guess = bind(page("count", test_id="row", within={"role": "main"}), id="step_2_check_2")
        unknown = await agent.step(goto("/cart"), checks=[guess])
        ended = await agent.step(
            {"do": "wait", "on": line},
            click("Remove Stoneware Mug"),
            checks=[{"unchecked": "A matter of taste."}, absent],
        )

    assert "actions[0] was not dispatched" in ambiguous and "Page (data" in ambiguous
    assert "proves little" in unknown
    assert "ended: INCONCLUSIVE" in ended
    checks = agent.checks()
    assert [check.status for check in checks] == ["PASS", "PASS", "INCONCLUSIVE", "PASS"]
    assert checks[2].screenshot is not None


async def test_an_only_item_is_not_counted_by_its_parts_unasked(tmp_path):
    html = "<div id=hits><div id=hit><a href=/a>ann</a> <a href=/b>mill</a></div></div>"
    with website() as site:
        async with in_process(tmp_path) as agent:
            await agent.commit(site.url, ("Search;", expect("one is found", "eq", 1)))
            await agent.step(goto(site.page(html)), more=True)
            said = await agent.step(checks=[bind(page("count", **agent.ref('link "ann"')))])
            await agent.step(checks=[bind(page("count", css="#hit"))])
            result = await agent.sealed()

    assert '["ann","mill"]' in said.replace(", ", ",")
    assert result.status == "PASS"


async def test_a_page_is_shown_as_its_own_users_and_not_as_a_change_of_anothers(tmp_path):
    steps = [{"quote": f"{it} looks.", "session": it[:3]} for it in ("ann first", "bob", "ann")]
    with website() as site:
        url = site.page("<p>Draft</p><button onclick=this.remove()>Hide</button>")
        async with in_process(tmp_path) as agent:
            await agent.commit(site.url, *steps, ("Then", "it shows"))
            await agent.step(goto(url), click("Hide"))
            await agent.step(goto(url), more=True)
            said = await agent.step({"do": "reload"})

    assert "Page of the session ann" in said and "gone:" not in said


async def test_a_ref_does_not_follow_its_old_value_to_another_element(tmp_path):
    after = "<div class=state>Closed</div><p>It was <i>Open</i>, and now is not</p>"
    html = f"""<main><div class=state>Open</div></main>
        <button onclick="document.querySelector('main').innerHTML = '{after}'">Save</button>"""
    with website() as site:
        async with in_process(tmp_path, budgets={"action": 1}) as agent:
            await agent.commit(site.url, ("Save;", expect("it is still Open", "eq", "Open")))
            await agent.step(goto(site.page(html)), more=True)
            said = await agent.step(click("Save"), checks=[bind(page("text", **agent.ref("Open")))])
            await agent.step(checks=[bind(page("text", css=".state"))])
            await agent.step(checks=[bind(page("text", css=".state"))])
            result = await agent.sealed()

    assert "may stand for another element" in said and result.status == "FAIL"


async def test_why_a_password_field_was_missed_is_not_masked(tmp_path):
    with website() as site:
        async with in_process(tmp_path, budgets={"action": 1}) as agent:
            await agent.commit(site.url, ("Sign in;", "it works"))
            said = await agent.step(goto(site.page("<p>Hi")), fill("Password", "tidal-4711"))

    assert "Nothing matches" in said
