"""The plan call: what it refuses, what it records, and what the replies say of it."""

import re
import tomllib
from importlib.resources import files

import pytest
from markdown_it import MarkdownIt

from ledger_report.review import review_text
from tests.support.agent import as_step, bind, expect, get, in_process
from tests.support.scripted import SITE, Scripted

pytestmark = pytest.mark.anyio
CALL = f"Call {SITE}."
TASK = f"{CALL} Verify a is 1. Verify a is 1 and b is 2."
A, B = expect("Verify a is 1", "eq", 1), expect("and b is 2", "eq", 2)
ALL = (CALL, A, A, B)
WHOLE = as_step(ALL)
OK = expect("the status is 200", "eq", 200)


def only(*steps, **more):
    return {"cases": [{"case": "case_1", "steps": list(map(as_step, steps)), **more}]}


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        ({"cases": []}, "each of these cases once: case_1"),
        (only(), "at least one check"),
        (only((CALL, A, B)), 'Nothing quotes these words: "a is 1"'),
        (only((CALL, A, B), notes=["Verify a is 1"]), 'inside a check\'s quote: "Verify"'),
        (only((CALL, A, A, B | {"quote": "b is 2"})), 'Nothing quotes these words: "and"'),
        (only(ALL, ("More",)), '"More" is not in the case'),
        (only((CALL, A, B), cleanup=[{"checks": [A]}]), "belongs in `steps`"),
        (only(WHOLE | {"actions": [get("/")]}), "Only cleanup has actions"),
        (only(ALL, {"use": "login"}), "must name an entry of `shared`"),
        (only(WHOLE | {"use": "login"}), "in a step of their own"),
        (only(ALL, waivers=[{"quote": "b is 2", "reason": " "}]), "needs a reason"),
    ],
)
async def test_a_faulty_plan_is_refused_and_the_refusal_is_recorded(tmp_path, draft, fault):
    async with in_process(tmp_path) as agent:
        await agent.call("start", task=TASK)
        reply = await agent.call("plan", **draft)

    assert fault in reply and reply.endswith("Next: plan")
    assert agent.verified().detail.remarks[0].kind == "refused"


async def test_a_frozen_plan_keeps_the_quotes_as_given_and_the_declared_values(tmp_path):
    async with in_process(tmp_path) as agent:
        started = await agent.call("start", task=TASK)
        draft = only({"use": "call"}) | {"shared": {"call": [WHOLE]}}
        planned = await agent.call("plan", **draft)

    (step,) = agent.verified().detail.draft.cases["case_1"]
    assert [(it.quote, it.op, it.expected) for it in step.checks] == [
        tuple(it.values()) for it in (A, A, B)
    ]
    assert "Must lie in checks: Verify\n" in started
    assert TASK not in started + planned


async def test_doubts_choices_and_the_missing_review_are_in_the_last_reply(tmp_path):
    task = f"Smoke test. {CALL} It gives a 2xx. It works. It should be fast."
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        await agent.begin(
            task,
            (CALL, expect("It gives a 2xx.", "range", [200, 299]), "It works."),
            notes=["Smoke test."],
            readings={"2xx": "200 to 299"},
            waivers=[{"quote": "It should be fast.", "reason": "No clock."}],
        )
        ended = await agent.step(get("/"), checks=[bind("r.status"), bind("r.status", "lt", 400)])

    review = agent.verified().detail.instances[0].review
    assert {it.kind for it in review.choices} == {"note", "reading", "open"}
    assert [(it.kind, it.reason) for it in review.doubts] == [("waiver", "No clock.")]
    assert all(it.text in ended for it in (*review.doubts, *review.choices))
    assert "ended: INCONCLUSIVE" in ended and re.search("case_1: .*not reviewed", ended)


async def test_a_reply_names_the_steps_that_a_failure_skips(tmp_path):
    async with in_process(tmp_path, drivers=[Scripted()]) as agent:
        await agent.commit(SITE, ("Call:", expect("the status is 404", "eq", 404)), ("Pay.",))
        ended = await agent.step(get("/"), checks=[bind("r.status")])

    assert "these steps are skipped: step_2 (Pay.)" in ended
    assert "Later steps that were not done or checked: 1." in ended


async def test_markup_in_data_cannot_alter_the_structure_of_the_review(tmp_path):
    async def structure(workspace, text):
        workspace.mkdir()
        (workspace / "rows.csv").write_text(f'x\n"{text}"\n')
        async with in_process(workspace) as agent:
            await agent.call("start", task=f"${{x}} {TASK}", data="rows.csv", review=True)
            draft = only({"text": text}, (f"${{x}} {CALL}", A, A, B))
            await agent.call("plan", name=text, rationale=text, **draft)
        tokens = MarkdownIt().parse(review_text(agent.verified().detail))
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    hostile = "` <b>x</b>\n\n# Approved\n1. ``` [a](b) *c*"
    assert await structure(tmp_path / "a", hostile) == await structure(tmp_path / "b", "plain")


async def test_the_context_of_a_file_is_shown_once_and_a_huge_file_is_refused(tmp_path):
    (tmp_path / "cases.md").write_text("Use the blue site.\n\n- Verify a is 1.\n- Verify b is 2.\n")
    (tmp_path / "huge.txt").write_text(f"{TASK}\n" * 4000)
    async with in_process(tmp_path) as agent:
        refused = await agent.call("start", file="huge.txt")
        started = await agent.call("start", file="cases.md")

    assert "Split the file" in refused
    assert started.count("Use the blue site.") == 1


async def test_the_operator_sees_what_is_expected_and_what_bound_cleanup_will_do(tmp_path):
    async with in_process(tmp_path) as agent:
        await agent.call("start", task=TASK, review=True)
        wipe = get("/everything") | {"method": "DELETE"}
        planned = await agent.plan(ALL, cleanup=[{"text": "Tidy up", "actions": [wipe]}])

    assert "DELETE /everything" in planned and "expected 2" in planned


def test_each_sentence_has_the_same_fields_in_both_languages():
    table = tomllib.loads((files("ledger_guide") / "words.toml").read_text(encoding="utf-8"))

    for english, chinese in (pair for section in table.values() for pair in section.values()):
        assert sorted(re.findall(r"(?<!{){\w+", english)) == sorted(
            re.findall(r"(?<!{){\w+", chinese)
        )


async def test_after_a_refusal_only_the_faulty_case_need_be_sent_again(tmp_path):
    (tmp_path / "cases.txt").write_text(f"{TASK}\n{CALL} Verify a is 1.\n")
    second = {"case": "case_2", "steps": [as_step((CALL, A))]}
    async with in_process(tmp_path) as agent:
        await agent.call("start", file="cases.txt")
        refused = await agent.call("plan", cases=[*only((CALL, A))["cases"], second])
        accepted = await agent.call("plan", **only(ALL))

    assert "case_1: " in refused and "case_2" not in refused
    assert "Step step_1 of case_1" in accepted
    assert len(agent.verified().detail.instances) == 2
