"""The lock under a real `ledger mcp` process, and a scripted agent that commits to its plan."""

import json
from pathlib import Path

import anyio
import pytest

from tests.support.agent import bind, expect, get, over_stdio

CASES = Path("cases.txt")
ONE, TWO = "Fetch /a, and the status is 2xx", "Fetch /b, and the status is 200"


def planned(case, words, *comparison, **more):
    fetch, status = words.split(" and ")
    checks = [expect(f"and {status}", *comparison, **more)]
    return {"case": case, "steps": [{"quote": fetch, "checks": checks}]}


def converse(site, work):
    async def connected():
        async with over_stdio(Path.cwd(), "--base-url", site.url) as agent:
            return await work(agent, await agent.call("start", file=str(CASES)))

    return anyio.run(connected)


def test_a_conversation_s_report_has_the_recent_results(site):
    CASES.write_text(f"{TWO}\n")

    async def first(agent, _):
        await agent.call("plan", cases=[planned("case_1", TWO, "eq", 200)])
        await agent.step(get("/b"), checks=[bind("r.status")])
        await agent.sealed()

    converse(site, first)
    result = converse(site, lambda agent, _: agent.sealed())

    assert "oldest first: Passed" in (result.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_a_conversation_binds_only_what_the_lock_lacks_and_hears_of_a_rejection(cli, site):
    CASES.write_text(f"{ONE}\n")

    async def first(agent, _):
        reading = {"readings": {"2xx": "200 to 299"}}
        await agent.call("plan", cases=[planned("case_1", ONE, "range", [200, 299]) | reading])
        return await agent.step(get("/a"), checks=[bind("r.status")]), await agent.sealed()

    reply, result = converse(site, first)

    assert (result.status, result.instances[0].review) == ("PASS", "not_reviewed")
    assert "not reviewed" in reply and "200 to 299" in reply
    (told,) = json.loads(cli("run", CASES, "--json").stdout)["instances"]
    assert (told["status"], told["choices"][0]) == ("INCONCLUSIVE", '"2xx" is read as: 200 to 299')
    assert "200 to 299" in cli("review", CASES, "--accept").stdout
    CASES.write_text(f"{ONE}\n{TWO}\n")

    async def second(agent, brief):
        await agent.call("plan", cases=[planned("case_2", TWO, "eq", 200)])
        await agent.step(get("/b"), checks=[bind("r.status")])
        return brief, await agent.sealed()

    brief, result = converse(site, second)

    assert TWO in brief and ONE not in brief
    assert [(it.status, it.review) for it in result.instances] == [
        ("PASS", "accepted"), ("PASS", "not_reviewed"),
    ]  # fmt: skip

    cli("review", CASES, "--reject", "--comment", "Look at the body too")
    brief, result = converse(site, second)

    assert "Look at the body too" in brief
    assert [it.review for it in result.instances] == ["accepted", "rejected"]


def test_the_draft_shows_its_readings_to_the_operator(cli, site):
    CASES.write_text(f"{ONE}\n")

    async def drafting():
        async with over_stdio(Path.cwd(), "--base-url", site.url, "--review") as agent:
            await agent.call("start", file=str(CASES))
            reading = {"readings": {"2xx": "200 to 299"}}
            await agent.call("plan", cases=[planned("case_1", ONE, "range", [200, 299]) | reading])
            return cli("approve", input="n\n").stdout

    assert "- Choice: " in anyio.run(drafting)
    assert not Path("cases.lock.json").exists()


def test_a_warning_about_the_layout_is_in_the_reply(site):
    Path("list.md").write_text(f"- {ONE}\n- {TWO}\n")

    async def started():
        async with over_stdio(Path.cwd(), "--base-url", site.url) as agent:
            return await agent.call("start", file="list.md")

    assert "Tell the user: list.md:1: each list item is read as a case" in anyio.run(started)
