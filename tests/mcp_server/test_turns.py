import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest

from tests.support.agent import bind, expect, get, in_process, post

pytestmark = pytest.mark.anyio
OK = expect("the status is 200.", "eq", 200)
IS_OK = bind("r.status", "eq", 200)


class Target(ThreadingHTTPServer):
    """Echoes each request, and holds those to /slow until it is let go."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Echo)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.let_go = [], threading.Event()


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, body and json.loads(body)))
        if self.path == "/slow":
            self.server.let_go.wait(30)
        long = [f"line {number}" for number in range(2000)] if self.path == "/long" else []
        reply = json.dumps({"sent": (body and json.loads(body)) or None, "long": long}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def target():
    with Target() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.let_go.set()
        server.shutdown()


def task(target, more=""):
    return f"Call {target.url}. {OK['quote']} {more}"


async def test_a_repeated_call_repeats_no_action(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post",), ("Get", OK))
        call = {"turn": agent.turn, "actions": [post("/pay", {})]}
        await agent.call("step", **call)
        again = await agent.call("step", **call)

    assert len(target.requests) == 1
    assert "nothing was done or repeated" in again and "step_1: SUCCEEDED" in again


async def test_a_call_that_the_host_gives_up_ends_once_and_can_be_asked_about(tmp_path, target):
    async with in_process(tmp_path, patience=0.2, budgets={"action": 30}) as agent:
        await agent.commit(target.url, ("Post", OK))
        while "Next: step" not in agent.replies[-1]:
            await agent.call("status")
        call = {
            "turn": agent.turn,
            "actions": [post("/slow", {})],
            "checks": [IS_OK | {"id": "step_1_check_1"}],
        }
        async with anyio.create_task_group() as host:
            host.start_soon(lambda: agent.call("step", **call))
            while not target.requests:
                await anyio.sleep(0.01)
            host.cancel_scope.cancel()
        assert (await agent.call("step", **call)).endswith("Next: status")
        assert "case_1: Post" in await agent.call("status", wait=False)
        target.let_go.set()
        while "Next: status" in await agent.call("status"):
            pass

    assert len(target.requests) == 1
    assert agent.verified().passed


async def test_a_repeated_start_opens_no_second_run(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.call("start", task=f"At {target.url}: Get {OK['quote']}")
        await agent.commit(target.url, ("Get", OK))
        again = await agent.call("start", task="Something else")
        frozen = await agent.plan(("Get it", OK))

    assert len(agent.runs()) == 1
    assert "already under way" in again and "Next: step" in again
    assert "The plan is frozen" in frozen


async def test_a_run_left_planless_is_sealed_as_an_error(tmp_path, target):
    async with in_process(tmp_path, budgets={"planning": 0.05}) as agent:
        await agent.call("start", task=task(target))
        result = await agent.sealed()

    assert (result.integrity, result.status) == ("verified", "ERROR")
    assert "no plan came" in result.detail.error


async def test_waiting_for_the_operator_is_not_timed(tmp_path, target):
    async with in_process(tmp_path, budgets={"planning": 1.5}) as agent:
        await agent.call("start", task=task(target))
        await agent.call("status", question="Which account?")
        await anyio.sleep(1.6)

        assert "Next: step" in await agent.plan((f"Call {target.url}.", OK))


async def test_an_idle_agent_is_timed_out_and_its_bound_cleanup_runs(tmp_path, target):
    async with in_process(tmp_path, budgets={"step": 0.1}) as agent:
        cleanup = [{"text": "Tidy", "actions": [get("/tidy")]}, {"text": "Tidy more"}]
        await agent.commit(target.url, ("Get", OK), cleanup=cleanup)
        result = await agent.sealed()
        await agent.call("status")
        late = await agent.step(get("/"), checks=[IS_OK])

    assert [step.status for step in result.detail.instances[0].steps] == [
        "ERROR",
        "SUCCEEDED",
        "ERROR",
    ]
    assert [path for path, _ in target.requests] == ["/tidy"]
    assert "The run has ended, so nothing was done" in late


async def test_after_a_stop_the_agent_is_handed_only_cleanup(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post",), ("Get", OK), cleanup=[("Tidy",)])
        await agent.step(post("/", {}))
        assert "(cleanup): Tidy" in await agent.call("stop", reason="Enough.")
        ended = await agent.step(get("/tidy"))

    assert "ended: CANCELLED" in ended
    assert [path for path, _ in target.requests] == ["/", "/tidy"]


async def test_cleanup_whose_id_was_never_seen_is_skipped_once_the_agent_insists(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Get", OK), cleanup=[{"text": "Delete it"}])
        await agent.step(get("/"), checks=[IS_OK])
        assert "has the keys: sent, long" in await agent.step(get("/${seen:r.body.id}"))
        assert "cleanup_1: SKIPPED" in await agent.step(get("/${seen:r.body.id}"))

    assert agent.verified().passed


async def test_a_missing_path_is_refused_with_the_keys_and_then_inconclusive(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Get", OK))
        refused = await agent.step(get("/"), checks=[bind("r.body.status", "eq", 200)])
        ended = await agent.step(checks=[bind("r.body.status", "eq", 200)])

    assert "r.body has the keys: sent, long" in refused
    assert "ended: INCONCLUSIVE" in ended
    assert agent.verified().detail.instances[0].steps[0].remarks[0].kind == "refused"


async def test_a_malformed_call_dispatches_none_of_its_actions(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post",), ("Get", OK))
        refused = await agent.step(post("/", {}), {"do": "click"})
        idle = await agent.step()
        await agent.step(get("/"))
        unbound = await agent.step(post("/", {}), checks=[{}])
        ended = await agent.step(fail="The site is odd.")

    assert "actions[1].on: click needs this field" in refused
    assert "Nothing was done or checked" in idle
    assert "Give `read`" in unbound
    assert "ended: ERROR" in ended and "The site is odd." in ended
    assert len(target.requests) == 1


async def test_an_origin_outside_the_task_blocks_the_case_and_is_left_out_of_the_replay(
    tmp_path, target, shop
):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Get", OK))
        ended = await agent.step(get(shop), checks=[IS_OK])

    assert "ended: BLOCKED" in ended and f"--allow-origin {shop}" in ended
    assert shop not in (agent.directory / "replay.json").read_text()


async def test_a_long_response_is_bounded_and_can_be_looked_through(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Get", OK))
        assert "No page is open" in await agent.call("look")
        first = await agent.step(get("/long"), more=True)
        found = await agent.call("look", path="r.body", find="line 1999")
        paged = await agent.call("look", path="r.body.long", offset=8000)
        nothing = await agent.call("look", path="r.body", find="unicorn")
        missing = await agent.call("look", path="r.body.short")
        listed = await agent.call("status", steps=True)

    assert len(first) < 5000 and 'look(path="r.body")' in first
    assert "line 1999" in found and "line 1000" not in found
    assert '"line 0"' not in paged and "offset=16000" in paged
    assert "No line has that text" in nothing and "has the keys" in missing
    assert f"step_1_check_1 -: {OK['quote']}" in listed


async def test_the_agent_uses_secrets_by_name_and_never_sees_them(tmp_path, target):
    secrets = ("written-in-the-case-7", "from the variable/+", "cell-secret-9")
    (tmp_path / "cases.txt").write_text(
        task(target, f"The password is {secrets[0]}. Use ${{token}}.")
    )
    (tmp_path / "rows.csv").write_text(f"token\n{secrets[2]}\n")
    async with in_process(tmp_path, environ={"LEDGER_SECRET_API": secrets[1]}) as agent:
        started = await agent.call("start", file="cases.txt", data="rows.csv")
        await agent.plan(
            ([f"Call {target.url}.", "The password is ${secret:PASSWORD}. Use ${token}."], OK)
        )
        await agent.step(post("/", ["[secret:PASSWORD]", "${secret:API}", "${token}"]), more=True)
        await agent.call("look", path="r.body")
        await agent.step(checks=[IS_OK])

    assert "${secret:PASSWORD}" in started and "${secret:API}" in started
    assert target.requests == [("/", list(secrets))]
    files = [path.read_text() for path in agent.directory.rglob("*") if path.is_file()]
    assert not [it for it in secrets for text in (*agent.replies, *files) if it in text]


async def test_rows_reuse_a_binding_whose_literals_were_the_rows_values(tmp_path, target):
    (tmp_path / "rows.csv").write_text("name,count\nAnn,2\nBob,5\nCyd,007\n")
    async with in_process(tmp_path) as agent:
        clause = "the name is ${name}"
        await agent.call(
            "start",
            task=f"Send ${{count}} for ${{name}} to {target.url}; {clause}",
            data="rows.csv",
        )
        sending = f"Send ${{count}} for ${{name}} to {target.url};"
        await agent.plan((sending, expect(clause, "eq", "${name}")))
        handed_back = await agent.step(
            post("/", {"name": "Ann", "count": 2}), checks=[bind("r.body.sent.name")]
        )

    assert [body for _, body in target.requests] == [
        {"name": "Ann", "count": 2},
        {"name": "Bob", "count": 5},
    ]
    assert "An earlier binding does not work here" in handed_back and "case_1_row_3" in handed_back


@pytest.mark.parametrize(
    ("sentence", "more"),
    [("Send ${name}", {}), ("Send it", {"this_row_only": True})],
)
async def test_a_binding_that_ignores_the_row_is_not_reused(tmp_path, target, sentence, more):
    (tmp_path / "rows.csv").write_text("name\nAnn\nBob\n")
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, (sentence, OK), data="rows.csv")
        for url in ("/a", "/b"):
            if "Refused" in await agent.step(get(url), checks=[IS_OK], **more):
                await agent.step(checks=[IS_OK], reason="It needs no name.")

    replay = json.loads((agent.directory / "replay.json").read_text())
    assert [case["steps"][0]["actions"][0]["url"] for case in replay["cases"]] == ["/a", "/b"]


async def test_a_made_up_id_in_a_url_draws_a_hint(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post",), ("Get", OK))
        await agent.step(post("/", {"id": 48213}))
        seen = await agent.step(get("/orders/48213", "a"), more=True)
        unseen = await agent.step(get("/orders/99999", "b"), more=True)

    assert "Write ${seen:r.body.sent.id}" in seen
    assert "If 99999 is an id" in unseen


async def test_an_added_check_binds_like_any_other_and_reaches_the_named_rows(tmp_path, target):
    (tmp_path / "rows.csv").write_text("n\n1\n2\n")
    clause, rows = "Nothing is sent", ["case_1_row_1", "case_1_row_2"]
    async with in_process(tmp_path, budgets={"revisions": 2}) as agent:
        await agent.call("start", task=task(target, f"{clause}."), data="rows.csv")
        await agent.plan((f"Call {target.url}.",), {"checks": [OK]}, notes=[clause])
        await agent.step(get("/"))
        for wrong, cause in [
            ({"quote": "made up"}, "not in the case"),
            ({"reason": " "}, "Give the reason"),
            ({"instances": ["case_9"]}, "no instance case_9"),
            ({"step": "step_1"}, "not the current or a later step"),
        ]:
            assert cause in await agent.call(
                "add_check", **{"quote": clause, "reason": "r"} | wrong
            )
        for _ in range(2):
            await agent.call("add_check", quote=clause, reason="It was missed.", instances=rows)
        sent = bind("r.body.sent", "eq", None)
        assert "not as post_hoc" in await agent.step(checks=[IS_OK, sent])
        await agent.call("add_check", quote=clause, reason="Once more.", post_hoc=True)
        assert "is spent" in await agent.call("add_check", quote=clause, reason="And again.")
        await agent.step(get("/"), checks=[IS_OK, sent, sent])

    assert agent.verified().passed
    assert [(c.revision, c.post_hoc) for c in agent.checks()] == [
        *[(0, False), (1, False), (2, True)],
        *[(0, False), (1, False)],
    ]


async def test_a_plan_file_keeps_its_own_checks_and_asks_only_for_what_is_open(tmp_path, target):
    steps = [
        {"text": "Warm up", "actions": [get("/warm")]},
        {"text": "Get it as r", "checks": [{"text": "fixed", **IS_OK}, {"text": OK["quote"]}]},
    ]
    plan = {
        "format": 1,
        "name": "P",
        "base_url": target.url,
        "cases": [{"name": "C", "steps": steps}],
    }
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    async with in_process(tmp_path) as agent:
        started = await agent.call("start", file="plan.json")
        loosened = await agent.step(checks=[bind("r.status", "gt", 0, id="step_2_check_1")])
        await agent.step(get("/"), checks=[IS_OK])

    assert "Check step_2_check_2" in started and "Check step_2_check_1" not in started
    assert "no such open check" in loosened
    assert agent.verified().passed and len(agent.checks()) == 2


async def test_a_step_that_goes_on_is_worded_again_only_when_asked(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Fetch it twice;", OK))
        going_on = await agent.step(get("/"), more=True)
        asked = await agent.call("status")

    assert "Check step_1_check_1: still open" in going_on and "Fetch it" not in going_on
    assert "Fetch it twice;" in asked and OK["quote"] in asked


async def test_a_file_that_is_refused_is_left_to_the_user(tmp_path):
    (tmp_path / "cases.md").write_text("1. Look\n2: Buy\n3. Pay")
    async with in_process(tmp_path) as agent:
        refused = await agent.call("start", file="cases.md")

    assert "cases.md:2" in refused
    assert "tell the user, who alone may change it" in refused


async def test_a_call_sent_ahead_of_a_refusal_does_not_act_in_the_wrong_step(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Get", OK), ("Post",))
        turn, missed = agent.turn, bind("r.body.nothing.here")
        refused = await agent.step(get("/a"), checks=[missed])
        await agent.call("step", turn=turn + 1, actions=[post("/pay", {})])

    assert "Refused" in refused
    assert [path for path, _ in target.requests] == ["/a"]


@pytest.mark.parametrize(("other", "status"), [(8, "PASS"), (9, "FAIL")])
async def test_a_star_on_an_object_reaches_each_of_its_values(tmp_path, target, other, status):
    pages = {"11": {"size": 8}, "12": {"size": other}}
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post", expect("each size is 8", "eq", 8)))
        await agent.step(post("/a", pages), checks=[bind("r.body.sent.*.size")])

        assert (await agent.sealed()).status == status


@pytest.mark.parametrize("is_part", [True, False])
async def test_an_expected_result_may_say_to_make_a_change_again(tmp_path, target, is_part):
    result = expect("sending it again gives 200", "eq", 200)
    again = "sending it again" if is_part else result["quote"]
    async with in_process(tmp_path) as agent:
        task = f"Post to {target.url}.\nExpected: {result['quote']}"
        await agent.begin(task, (f"Post to {target.url}.",), (again, result))
        await agent.step(post("/pay", {}))
        said = await agent.step(post("/pay", {}), checks=[bind("r.status")])

    assert ("step_2: PASS" if is_part else "more often") in said


async def test_an_offset_that_is_no_number_is_refused_while_the_plan_can_change(tmp_path, target):
    check = expect("it is days later", "eq", expected_from="day", offset="+3d")
    async with in_process(tmp_path) as agent:
        assert "${date:+3d}" in await agent.commit(target.url, ("Get", check))


async def test_a_count_of_days_is_used_by_the_date_that_it_gives(tmp_path, target):
    check = expect("it ends 3 days later", "eq", "${date:+3d}")
    async with in_process(tmp_path) as agent:
        assert "Refused" not in await agent.commit(target.url, ("Get", check))


async def test_a_star_that_is_not_fitted_is_told_the_filter_for_an_object(tmp_path, target):
    async with in_process(tmp_path) as agent:
        await agent.commit(target.url, ("Post", expect("the size is 8", "eq", 8)))
        sent = post("/a", {"11": {"size": 8}, "12": {"size": 8}})
        said = await agent.step(sent, checks=[bind("r.body.sent.*.${seen:r.status}")])

    assert "write [?@]" in said
