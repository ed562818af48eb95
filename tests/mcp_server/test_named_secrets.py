"""An agent names the secrets that its tasks spell out, and no word is stored before it has."""

import json

import pytest

from tests.core.helpers import stored
from tests.support.agent import bind, expect, in_process
from tests.support.scripted import SITE, Scripted

pytestmark = pytest.mark.anyio
CANARY = "zebraquartz"
TASK = f"Open {SITE}/door by saying {CANARY}. Expect the status is 200 for {CANARY}."


def step(word):
    return f"Open {SITE}/door by saying {word}.", expect(
        f"Expect the status is 200 for {word}.", "eq", 200
    )


STEP = step(CANARY)


def saying(word):
    return {"do": "request", "url": f"{SITE}/door", "params": {"word": word}, "as": "r"}


async def test_a_secret_that_the_plan_names_is_never_written_and_goes_by_name(tmp_path):
    driver = Scripted()
    async with in_process(tmp_path, drivers=[driver]) as agent:
        await agent.call("start", task=TASK)
        await agent.plan(("Say it", "the door opens"))
        before_the_plan = stored(agent.directory)
        reply = await agent.plan(STEP, secrets=[CANARY])
        before_the_step = stored(agent.directory)
        await agent.step(saying("${secret:PASSWORD}"), checks=[bind("r.status", "eq", 200)])
        result = await agent.sealed()

    assert "saying ${secret:PASSWORD}" in reply and "names: ${secret:PASSWORD}." in reply
    assert (result.status, driver.performed[0].params) == ("PASS", {"word": CANARY})
    assert CANARY not in before_the_plan + before_the_step + reply + stored(agent.directory)


async def test_a_named_column_is_secret_in_every_row(tmp_path):
    (tmp_path / "rows.csv").write_text(f"word\n{CANARY}\nother{CANARY[:5]}\n", encoding="utf-8")
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        await agent.call("start", task=TASK.replace(CANARY, "${word}"), data="rows.csv")
        await agent.plan(step("${word}"), secrets=["${word}"])

        assert len(agent.verified().instances) == 2
        assert CANARY[:5] not in stored(agent.directory)


async def test_a_name_that_is_in_no_task_is_refused(tmp_path):
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        reply = await agent.begin(TASK, STEP, secrets=["zebra quartz"])

        assert "must be a task's own text" in reply and agent.verified().instances == ()


async def test_a_run_that_gets_no_plan_counts_its_cases_without_their_words(tmp_path):
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        await agent.begin(TASK, ("Say it",))
        await agent.call("stop", reason="Never mind.")
        result = await agent.sealed()

    assert [(it.name, it.status) for it in result.instances] == [("case_1", "CANCELLED")]
    assert CANARY not in stored(agent.directory)


async def test_a_secret_that_an_agent_only_uses_is_removed_before_the_seal(tmp_path):
    request = {"do": "request", "url": f"{SITE}/door", "auth": ["ann", CANARY], "as": "r"}
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        await agent.begin(TASK, STEP)
        first_digest = agent.verified().detail.draft.digest
        await agent.step(request, checks=[bind("r.status", "eq", 200)])
        result = await agent.sealed()

    (action,) = json.loads((result.path / "replay.json").read_bytes())["cases"][0]["steps"][0][
        "actions"
    ]
    assert (result.status, action["auth"]) == ("PASS", ["ann", "${secret:PASSWORD}"])
    assert CANARY not in stored(result.path) and first_digest not in stored(result.path)
