import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest

from ledger_browser import find_chromium
from ledger_cli.settings import load_settings
from ledger_cli.shop import serve
from ledger_core import LedgerError, verify
from ledger_core.drivers import ActionFailed, Blocked, NotDispatched, OutcomeUnknown, Scope
from ledger_core.engine import Budgets, RunOptions, run_plan
from ledger_core.model.origins import Origins
from ledger_core.model.plan import Action, Plan
from ledger_core.model.validation import action_faults
from ledger_mcp.driver import McpDriver, McpServer
from tests.support import npm
from tests.support.agent import bind, expect, in_process
from tests.support.command import ledger

pytestmark = pytest.mark.anyio

SCRIPT = str(Path(__file__).with_name("tool_server.py"))
# Only ever named in arguments. Nothing connects to either.
ALLOWED, OTHER = "http://127.0.0.1:8001", "http://127.0.0.1:8002"
ORIGINS = Origins.of([ALLOWED])


def call(tool, name="r", **args):
    return {"do": "call", "driver": "crm", "tool": tool, "args": args, "as": name}


def plan_of(actions, *checks, rows=()):
    checks = [{"text": "It holds", "read": at, "op": op, "expected": to} for at, op, to in checks]
    step = {"text": "Call it", "actions": actions, "checks": checks}
    return {"format": 1, "name": "Tools", "cases": [{"name": "C", "steps": [step], "data": rows}]}


async def run(folder, server, plan, **budgets):
    options = RunOptions(root=folder / "runs", budgets=Budgets(**budgets), environ={})
    drivers = [McpDriver("crm", server, {"LOGIN": "canary-login"})]
    finished = await run_plan(msgspec.convert(plan, Plan), drivers, options)
    return verify(finished.directory, head=finished.head, detail=True)


def calls(folder):
    return list(map(json.loads, (folder / "calls").read_text().splitlines()))


def stdio(folder, **more):
    return McpServer(command=sys.executable, args=(SCRIPT,), cwd=str(folder), **more)


@contextmanager
def http_server(folder):
    command = [sys.executable, SCRIPT, "http"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{process.stdout.readline().strip()}/mcp"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with http_server(folder := tmp_path_factory.mktemp("remote")) as url:
        yield folder, url


@pytest.fixture
async def session(remote):
    driver = McpDriver("crm", McpServer(url=remote[1], deny=("wi*",)))
    scope = Scope(run="r", instance="i", origins=ORIGINS, learn=[].append, max_bytes=10_000)
    yield await driver.open(scope)
    await driver.aclose()


async def prepared(session, tool, **args):
    return await session.prepare(Action("call", driver="crm", tool=tool, args=args))


async def replying(session, *texts, **result):
    content = [{"type": "text", "text": text} for text in texts]
    intent = await prepared(session, "reply", content=content, **result)
    return (await session.perform(intent, ORIGINS)).value


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_server_in_ledger_toml_is_fresh_for_each_row_and_keeps_its_credentials(tmp_path):
    (tmp_path / "ledger.toml").write_text(
        f"[mcp_servers.crm]\ncommand = {json.dumps(sys.executable)}\n"
        f"args = {json.dumps([SCRIPT])}\n"
        'env = { CRM_LOGIN = "${LOGIN}" }'
    )
    actions = [call("add", "a", by="${n}"), call("whoami", "me"), call("picture", "p")]
    rows = [{"n": 19.99}, {"n": 2}]
    plan = plan_of([*actions, call("count")], ("r.json.total", "eq", "${n}"), rows=rows)
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    env = {"LOGIN": "canary-login", "LEDGER_SECRET_SHOP": "canary-shop"}

    done = ledger("run", "plan.json", "--json", "--workers", 2, cwd=tmp_path, env=env)

    assert done.returncode == 0, done.stderr
    step = verify(json.loads(done.stdout)["path"], detail=True).detail.instances[0].steps[0]
    made = [it for it in step.operations if not it.automatic]
    assert [it.changes_state for it in made] == [True, False, True, False]
    assert [it.media_type for it in step.files] == ["image/png"]
    told = step.observations[1].load()["text"]
    assert "CRM_LOGIN" in told and "LEDGER_SECRET" not in told
    assert b"canary" not in everything_in(tmp_path / "runs")
    for _, pid, _ in calls(tmp_path):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


async def test_the_endpoint_and_headers_of_a_remote_server_are_never_recorded(remote, tmp_path):
    server = McpServer(url=f"{remote[1]}?k=canary-query", headers={"X-Login": "Key ${LOGIN}"})

    result = await run(tmp_path, server, plan_of([call("whoami")], ("r.text", "contains", "Key")))

    assert result.passed
    assert b"canary" not in everything_in(tmp_path)
    assert remote[1].split("/")[2].encode() not in everything_in(tmp_path)
    assert "canary" not in repr(server)


async def test_text_json_and_structured_content_can_all_be_addressed(session):
    fenced = 'Found:\n```json\n{"price": 1.10}\n```\n'

    assert await replying(session, fenced, "More", structuredContent={"id": 2**63 + 1}) == {
        "text": f"{fenced}\nMore",
        "texts": [fenced, "More"],
        "json": {"price": Decimal("1.10")},
        "structured": {"id": 2**63 + 1},
    }
    assert "json" not in await replying(session, "[1]", "[2]")
    assert await replying(session) == {}


async def test_an_error_of_the_tool_is_never_a_pass(remote, tmp_path):
    failing = call("reply", content=[{"type": "text", "text": "No such order"}], isError=True)
    plan = plan_of([failing], ("r.text", "contains", "order"))

    result = await run(tmp_path, McpServer(url=remote[1]), plan)

    operation = result.detail.instances[0].steps[0].operations[-1]
    assert (result.status, operation.outcome) == ("ERROR", "ERROR")
    assert operation.error == "No such order"


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("a, b... [truncated]", {}),
        ("a\n<error>Content truncated. Call again.</error>", {}),
        ('{"rows": [], "truncated": true}', {}),
        ("a", {"structuredContent": {"isTruncated": True}}),
        ("a" * 10_000, {}),
    ],
    ids=range(5),
)
async def test_a_result_that_is_not_all_there_is_no_observation(session, text, more):
    with pytest.raises(ActionFailed, match=r"cut its result short|larger than the limit"):
        await replying(session, text, **more)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_lost_reply_is_unknown_and_is_never_sent_again(tmp_path, transport):
    plan = plan_of([call("die")], ("r.text", "eq", "done"))
    if transport == "stdio":
        result = await run(tmp_path, stdio(tmp_path), plan)
    else:
        with http_server(tmp_path) as url:
            result = await run(tmp_path, McpServer(url=url), plan)

    assert result.detail.instances[0].steps[0].operations[-1].outcome == "UNKNOWN"
    assert result.status == "ERROR" and result.detail.quarantined
    assert len(calls(tmp_path)) == 1


async def test_a_call_that_hangs_is_unknown_and_a_read_may_follow(remote):
    driver = McpDriver("crm", McpServer(url=remote[1]))
    scope = Scope(run="r", instance="i", origins=ORIGINS, learn=[].append, action_seconds=1)
    session = await driver.open(scope)

    with pytest.raises(OutcomeUnknown, match="No reply came"):
        await session.perform(await prepared(session, "hang"), ORIGINS)

    object.__setattr__(scope, "action_seconds", 60)
    assert await replying(session, "still here") == {"text": "still here"}
    await driver.aclose()


async def test_urls_in_arguments_are_held_against_the_allowed_origins(session):
    for args in [
        {"url": OTHER},
        {"url": f"{ALLOWED}@127.0.0.1:8002/"},
        {"url": f"{ALLOWED}\\@127.0.0.1:8002/"},
        {"url": "http:127.0.0.1:8002"},
        {"url": " java\tscript:void(0)"},
        {"to": "data:text/html,<p>Saved"},
        {"to": "file:///no/such/file"},
        {"to": "//127.0.0.1:8002"},
        {"steps": [{"note": f"Open {ALLOWED}, then {OTHER.upper()}/x."}]},
    ]:
        with pytest.raises(Blocked):
            await prepared(session, "visit", **args)
    with pytest.raises(NotDispatched, match="in full"):
        await prepared(session, "visit", url="127.0.0.1:8002")

    intent = await prepared(session, "visit", url=f"{ALLOWED}/a", note=f"data: see ({ALLOWED}).")
    assert intent.url == f"{ALLOWED}/a"
    with pytest.raises(Blocked, match="secret SHOP"):
        await session.perform(intent, Origins(frozenset(), "SHOP"))


async def test_scripts_denied_tools_and_wrong_arguments_are_refused_unsent(session):
    for tool, args, reason in [
        ("page_evaluate", {}, "seems to run scripts"),
        ("compute", {}, "seems to run scripts"),
        ("wipe", {}, "denied by mcp_servers.crm.deny"),
        ("nothing", {}, "It has: add, visit, coupon, count"),
        ("add", {}, "'by' is a required property"),
        ("add", {"by": "canary"}, r"At args.by: type is number\.$"),
        ("add", {"by": Decimal("0.12345678901234567890")}, "would be rounded"),
    ]:
        with pytest.raises(NotDispatched, match=reason):
            await prepared(session, tool, **args)


async def test_text_for_a_password_field_is_a_secret(session):
    intent = await prepared(session, "visit", element="Password box", text="hunter")

    assert intent.secrets == ("hunter",)


async def test_the_description_lists_only_allowed_tools_and_no_credential(tmp_path):
    server = stdio(
        tmp_path, env={"CRM_LOGIN": "canary-login"}, allow=("add", "co*", "page_*"),
        allow_scripts=("compute",),
    )  # fmt: skip

    described = await McpDriver("crm", server).describe()

    assert re.sub(r"\[secret:.*?]", "…", described).splitlines()[:-1] == [
        "add{by:number} Does add for ….",
        "coupon{code?} Does coupon for ….",
        "compute{script?} Does compute for ….",
        "count{} Does count for ….",
    ]


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        (McpServer(command="no-such-server"), "No such file"),
        (McpServer(command="sh", args=("-c", "echo Bad login ${LOGIN} >&2")), "Bad login"),
        (McpServer(url="${UNSET}"), "needs the variable UNSET"),
    ],
)
async def test_a_server_that_cannot_be_used_blocks_and_says_why(tmp_path, server, cause):
    result = await run(tmp_path, server, plan_of([call("count")], ("r.text", "eq", "x")))

    assert result.status == "BLOCKED"
    assert cause in result.detail.instances[0].steps[0].reason
    with pytest.raises(LedgerError, match=cause) as raised:
        await McpDriver("crm", server, {"LOGIN": "canary-login"}).describe()
    assert b"canary" not in everything_in(tmp_path) + str(raised.value).encode()


async def test_an_agent_is_told_the_tools_and_its_calls_are_judged(remote, tmp_path):
    async with in_process(tmp_path, drivers=[McpDriver("crm", McpServer(url=remote[1]))]) as agent:
        quote = "the total is 0"
        await agent.begin(
            f"Count, and check that {quote}", ("Count, and check that", expect(quote, "eq", 0))
        )
        await agent.step(call("count"), checks=[bind("r.json.total", "eq", 0)])

    assert "add{by:number}" in agent.replies[0] and "evaluate" not in agent.replies[0]
    assert agent.verified().passed


def test_the_tables_in_the_manual_are_valid(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/library.md").read_text(encoding="utf-8")
    manual = page.partition("## Use an MCP server")[2].partition("\n## ")[0]
    (tmp_path / "ledger.toml").write_text("".join(re.findall(r"```toml\n(.*?)```", manual, re.S)))
    (action,) = re.findall(r"```json\n(.*?)```", manual, re.S)
    monkeypatch.chdir(tmp_path)

    assert list(load_settings().mcp_servers) == ["crm", "stock", "playwright"]
    assert action_faults(msgspec.json.decode(action, type=Action)) == []


def test_a_wrong_table_is_named(tmp_path):
    (tmp_path / "ledger.toml").write_text("[mcp_servers.a]\n[mcp_servers.b]\ncomand = 'x'")

    done = ledger("run", "plan.json", cwd=tmp_path)

    assert done.returncode == 2
    assert "give either command or url" in done.stderr and "comand" in done.stderr


def test_making_a_driver_does_not_import_mcp():
    script = (
        "import sys; from ledger_mcp.driver import *; McpDriver('a', McpServer(command='a')); "
        "assert not {'mcp', 'mcp_types'} & set(sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.skipif(find_chromium() is None, reason="there is no Chromium")
@pytest.mark.long
def test_playwright_mcp_drives_the_shop_and_gives_no_script_execution(tmp_path):
    package = npm.package("@playwright/mcp", "0.0.88")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    (tmp_path / "config.json").write_text(
        json.dumps({"browser": {"launchOptions": {"args": quiet}}})
    )
    args = [f"{package}/cli.js", "--headless", "--isolated", "--no-sandbox"]
    args += [f"--executable-path={find_chromium()}", f"--config={tmp_path}/config.json"]
    (tmp_path / "ledger.toml").write_text(
        f'budgets.action = 60\n[mcp_servers.crm]\ncommand = "node"\nargs = {json.dumps(args)}\n'
        'cwd = "${LEDGER_SESSION_DIR}"'
    )
    with serve() as url:
        actions = [
            call("browser_navigate", "a", url=f"{url}/login"),
            call("browser_type", "b", target="[name=password]", text="canary-typed"),
            call("browser_take_screenshot", "c", scale="css"),
            call("browser_snapshot"),
        ]
        plan = plan_of(actions, ("r.text", "contains", 'button "Sign in"'))
        script = {"text": "Run a script", "actions": [call("browser_evaluate", function="() => 1")]}
        plan["cases"][0]["steps"].append(script)
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        done = ledger("run", "plan.json", "--base-url", url, "--json", cwd=tmp_path)

    browsing, scripting = (
        verify(json.loads(done.stdout)["path"], detail=True).detail.instances[0].steps
    )
    assert browsing.status == "PASS", done.stderr
    assert [it.media_type for it in browsing.files] == ["image/png"]
    assert scripting.operations[0].outcome == "NOT_DISPATCHED"
    assert "seems to run scripts" in scripting.reason
    assert b"canary" not in everything_in(tmp_path / "runs")
    assert {it.name for it in tmp_path.iterdir()} == {
        "config.json",
        "ledger.toml",
        "plan.json",
        "runs",
    }
