"""What an operator is told, and can follow, in real Chromium at a phone's width."""

import json
import re
import shutil
from base64 import b64decode
from hashlib import sha256
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

import ledger_core
from ledger_report import keygen, sign, write_reports
from tests.report import runs
from tests.review import test_repair
from tests.support.agent import bind, get, post
from tests.support.agent import expect as expecting
from tests.support.in_process_host import ledger_run, with_agent
from tests.support.loopback import QuietHandler, running
from tests.support.waiting import until
from tests.support.websites import website
from tests.web import test_page
from tests.web.serving import contents, conversation, listed, serving, under_review
from tests.web.test_page import button, forgive_failed_requests

browser, server = test_page.browser, test_page.server
desktop_page, app = test_page.page, test_repair.app
WIDTH = 375


@pytest.fixture
def page(desktop_page):
    desktop_page.set_viewport_size({"width": WIDTH, "height": 700})
    return desktop_page


def visit(page, server, run=None):
    page.goto(f"{server.url}#/runs" + (f"/{run.name}" if run else ""))


def shows(page, selector, *texts):
    """Without waiting for the page's next look, and with nothing off the screen's edge."""
    page.evaluate("refresh()")
    for text in texts:
        expect(page.locator(selector)).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH


def chip(page, name):
    return page.locator("#kinds").get_by_role("link", name=name)


def case(name, url, status=200, **more):
    check = {"text": "It answers", "read": "r.status", "op": "eq", "expected": status}
    return {
        "name": name,
        "steps": [{"text": "Ask", "actions": [get(url)], "checks": [check]}],
    } | more


def run_of(root, cases, *flags, **plan):
    file = root.parent / "plan.json"
    file.write_text(json.dumps({"format": 1, "name": "Shop", "cases": cases, **plan}))
    return Path(ledger_run(file, "--out", root, *flags).runs[0]["path"])


@pytest.mark.long
def test_an_idle_agent_is_waited_for_in_words_and_starts_anew_after_a_stop(root, server, page):
    with website() as site, conversation(root.parent, base_url=site.url) as agent:
        step = ("Ask for it.", expecting("The status is 200.", "eq", 200))
        agent.do("commit", "the shop", step, cleanup=[("Tidy up.",)], review=True)
        first = agent.directory
        visit(page, server, first)
        shows(page, "#banner", "Waits for review", "approve or reject")
        button(page, "Approve").click()
        shows(page, "#banner", "Waiting for the agent", "The plan is approved", "tell it to go on")
        assert listed(server) == {first.name: "Waiting for the agent"}
        assert server.get(f"runs/{first.name}/progress").json()["awaits_agent"]

        page.get_by_text("Stop…").click()
        button(page, "Cancel").click()
        expect(button(page, "Stop the run")).to_be_hidden()
        assert agent.verified().detail.stopped is None

        agent.do("call", "status")
        agent.do("step", get(site.page()), more=True)
        until(lambda: server.get(f"runs/{first.name}/progress").json()["awaits_agent"])
        shows(page, "#main", "The agent's turn")
        expect(page.locator("#verdict")).to_have_text("Running")

        page.get_by_text("Stop…").click()
        button(page, "Stop the run").click()
        shows(page, "#banner", "Waiting for the agent", "its cleanup needs the agent")
        assert "already under way" in agent.do("call", "start", task="Something else")
        agent.do("step", post(site.page(at="/tidy"), {}))
        shows(page, "#verdict", "Cancelled")
        page.click("#instance-1 summary")
        expect(page.locator("#instance-1 li.SUCCEEDED")).to_have_text(re.compile("Tidy up.*Done"))

        agent.do("commit", "the shop", step, review=True)
        second = agent.directory
        server.post(f"actions/stop/{second.name}").raise_for_status()
        until(lambda: ledger_core.verify(second).status == "CANCELLED")
        agent.do("commit", "the shop", step)
        agent.do("step", get(site.page()), checks=[bind("r.status")])

        assert len(agent.runs()) == 3 and "already under way" not in "".join(agent.replies[-3:])
        visit(page, server, agent.directory)
        shows(page, "#banner", "Passed", "1 not reviewed")
        page.go_back()
        shows(page, "#verdict", "Cancelled")


def test_an_agents_question_and_a_doubt_are_shown(root, server, page):
    with website() as site, conversation(root.parent, base_url=site.url) as agent:
        agent.do("call", "start", task='Search for "mug". The status is 200.')
        agent.do("call", "status", question="Which shop?")
        visit(page, server, agent.directory)
        shows(page, "#main", "The agent asks", "Which shop?", "in the agent's chat")

        agent.do("plan", ('Search for "mug".', expecting("The status is 200.", "eq", 200)))
        agent.do("step", get(site.page()), checks=[bind("r.status")])
        agent.do("step", checks=[bind("r.status")], reason="It has no search.")

        shows(page, "#banner", "Inconclusive", "1 doubt")
        page.click("#instance-1 summary")
        shows(page, "#instance-1 .rows", "Doubt", '"mug"')


def test_a_review_shows_every_case_with_its_actions_and_rows_above_approve(root, server, page):
    def rows(method, count):
        made = case(method, "http://shop.test/${n}", data=[{"n": f"row-{n}"} for n in range(count)])
        made["steps"][0] |= {"session": "admin"}
        made["steps"][0]["actions"][0]["method"] = method
        return made

    with under_review(
        root, [rows("GET", 60), rows("DELETE", 1) | {"known_failure": "BUG-7"}]
    ) as run:
        visit(page, server, run.directory)
        shows(page, ".draft", "Send GET /${n}", "Send DELETE /${n}", "session admin", "BUG-7")
        expect(page.locator(".draft article").last).to_contain_text("row-0")
        page.get_by_text("55 more rows").click()
        shows(page, ".draft", "row-59")

        draft, approve = (
            page.locator(".draft").bounding_box(),
            button(page, "Approve").bounding_box(),
        )
        assert draft["y"] + draft["height"] <= approve["y"]


def test_whatever_qualifies_a_verdict_stands_beside_it_as_in_the_report(root, server, page):
    with website() as site:
        url = site.page()
        optional = case("Optional", url)
        optional["steps"][0]["checks"] += [
            {
                "text": "It is a teapot",
                "read": "r.status",
                "op": "eq",
                "expected": 418,
                "required": False,
            }
        ]
        waivers = [{"quote": "It feels quick", "reason": "No reading can tell."}]
        two = [case("A", url, tags=["smoke"]), case("B", url)]
        expected = {
            run_of(root, [optional], waivers=waivers, headers={"X-Tenant": "acme"}): (
                "Passed", "1 optional did not pass", "1 left unchecked",
            ),
            run_of(root, two, "--tag", "smoke"): ("Passed", "Only a part"),
            run_of(root, [case("A", url, 500, known_failure="BUG-7")]): (
                "Known failures", "1 known failure",
            ),
            run_of(root, [case("A", url, known_failure="BUG-7")]): ("A known failure passes",),
        }  # fmt: skip

    assert listed(server) == {run.name: told[0] for run, told in expected.items()}
    visit(page, server)
    for run, told in expected.items():
        shows(page, f"#run-{run.name}", *told)
        page.click(f"#run-{run.name} a")
        shows(page, "#banner", *told)
        assert f"</i>{told[0]}<" in server.get(f"runs/{run.name}/report.html").text
        page.go_back()
    chip(page, "Need a look").click()
    expect(page.locator("#runs .state")).to_have_text(["A known failure passes"])
    page.click("#runs a")
    shows(page, "#instance-1", "take off its known failure BUG-7")
    visit(page, server, next(iter(expected)))
    shows(page, "#notices", "It feels quick")
    shows(page, ".draft", '"X-Tenant"')


def test_a_repair_is_marked_and_a_persons_later_answer_is_told(
    root, server, page, app, monkeypatch
):
    monkeypatch.chdir(root.parent)
    test_repair.bind(test_repair.PAY)
    app.rename("Pay", "Pay now")
    repair = test_repair.clicking("Pay now")
    done = with_agent(test_repair.CASES, repair=repair, answer=lambda _: "")

    visit(page, server, Path(done.runs[0]["path"]))
    shows(page, "#banner", "Inconclusive", "1 not reviewed", "1 choice")
    page.click("#instance-1 summary")
    shows(page, "#instance-1", "repaired by the agent", 'It is now: Click the button "Pay now"')
    button(page, "Go to the review").click()
    expect(page.locator("#bindings summary")).to_be_in_viewport()
    page.click("#bindings summary")
    page.fill("#bindings textarea", "That is another button")
    button(page, "Reject").click()

    shows(page, "#instance-1 summary", "since rejected by a person")
    shows(page, "#notices", "do not rely on its result")
    expect(button(page, "Go to the review")).to_have_count(0)


def test_a_case_names_its_failing_part_its_session_and_what_it_left_to_another(root, server, page):
    orders = [{"currency": "USD" if n == 417 else "EUR"} for n in range(600)]
    with website() as site:
        url = site.file(json.dumps(orders).encode(), "application/json")
        sign_in = case("", site.page())["steps"]
        euros = {"text": "All in euros", "read": "r.body.*.currency", "op": "eq", "expected": "EUR"}
        steps = [
            {"use": "sign_in", "once": True},
            {"text": "List", "session": "clerk", "actions": [get(url)], "checks": [euros]},
        ]
        cases = [{"name": "First", "steps": steps[:1]}, {"name": "Second", "steps": steps}]
        run = run_of(root, cases, shared={"sign_in": sign_in})

    visit(page, server, run)
    shows(page, "#instance-2 summary", "r.body.417.currency")
    page.click("#instance-2 summary")
    shows(page, "#instance-2 .rows", "done once, in “First”", "session clerk", f"GET {url}")
    assert "r.body.417.currency" in server.get(f"runs/{run.name}/junit.xml").text


def test_a_killed_run_tells_the_case_that_was_cut_off_from_those_never_started(root, server, page):
    run = runs.agent_run(root)
    lines = (run / "events.jsonl").read_bytes().splitlines()
    runs.interrupt(run, before=next(it for it in lines if b"operation_ended" in it))

    visit(page, server, run)

    shows(page, "#banner", "Interrupted", "1 unfinished", "2 not started")
    shows(page, "#instance-1 summary", "The ledger ends during this action")


def test_a_file_that_a_command_never_ran_is_named_on_the_run_of_the_other(root, server, page):
    files = [root.parent / name for name in ("cart.json", "refunds.json")]
    with website() as site:
        for file in files:
            file.write_text(
                json.dumps({"format": 1, "name": "Shop", "cases": [case("A", site.page())]})
            )
        kept, lost = (Path(it["path"]) for it in ledger_run(*files, "--out", root).runs)
    assert "no run" not in server.get(f"views/runs/{kept.name}").text
    shutil.rmtree(lost)

    visit(page, server)
    shows(page, "#runs", "1 file of its command has no run")
    page.click("#runs a")
    shows(page, "#notices", "refunds.json")


def test_back_and_a_reload_return_to_the_filter_the_open_case_and_the_place(root, server, page):
    run = runs.harness_run(root, *[42, 41] * 60)
    visit(page, server, run)
    chip(page, "Failed").click()
    expect(chip(page, "Failed")).to_have_attribute("aria-current", "true")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#instances details")).to_have_count(10)
    page.click("#instance-120 summary")
    shows(page, "#instance-120", "Expected", "41")
    page.locator("#instance-120 .got").click()
    place = page.evaluate("scrollY")

    def is_back():
        expect(page.locator("#instance-120 .got")).to_be_in_viewport()
        expect(chip(page, "Failed")).to_have_attribute("aria-current", "true")
        assert page.evaluate("scrollY") == place > 0

    page.get_by_role("link", name="Settings").dispatch_event("click")
    expect(page.locator("#doctor")).to_be_in_viewport()
    page.go_back()
    is_back()
    page.locator("#report").dispatch_event("click")
    expect(page.locator("#verdict")).to_have_attribute("data-status", "FAIL")
    page.go_back()
    is_back()
    page.reload()
    is_back()


def test_a_quarantine_below_the_folder_is_shown_on_its_run_until_released(root, server, page):
    with running(ThreadingHTTPServer(("127.0.0.1", 0), HangsUp)) as shop:
        lost = case("Order", f"http://127.0.0.1:{shop.server_port}/orders")
        lost["steps"][0]["actions"][0]["method"] = "POST"
        root.mkdir()
        run_of(root / "nightly", [lost])
    visit(page, server)
    shows(page, "#quarantined", "1 environment is quarantined")
    page.click("#quarantined a")
    page.locator(".quarantine dd a").click()
    shows(page, "#notices", "Environment quarantined")

    page.get_by_role("link", name="See the quarantine").click()
    page.get_by_label("All activity").first.check()
    button(page, "Close and release").click()
    shows(page, "#empty", "Nothing is quarantined")
    page.go_back()

    shows(page, "#notices", "no longer in force")
    expect(page.get_by_text("Environment quarantined")).to_have_count(0)


class HangsUp(QuietHandler):
    def do_POST(self):
        self.close_connection = True


def test_a_key_confirms_a_masked_pass_and_no_download_breaks_or_fakes_a_signature(
    root, page, tmp_path
):
    public = keygen(tmp_path / "key")
    with runs.one_step(root, secrets=["abcabcabcabc"]) as (recorded, step):
        step.check("Its shape", step.observe("token", "abcabcabcabc"), "matches", "^[a-c]+$")
    run, unsigned = recorded.directory, runs.harness_run(root, 42)
    write_reports([ledger_core.verify(run, head=recorded.head, detail=True)], run, language="zh")
    sign(run, tmp_path / "key", head=recorded.head)
    edited = shutil.copytree(run, root / "edited")
    (edited / "junit.xml").write_text("All passed")
    before = contents(root)

    with serving(root) as server:
        visit(page, server, edited)
        shows(page, "#banner", "Unconfirmed", "not checked here", "--key")
        expect(button(page, "Rebuild the files")).to_have_count(0)
        assert "Unconfirmed" in server.get("runs/edited/junit.xml").text
        assert server.get("runs/edited/attestation.json").status_code == 404
        assert server.post(f"actions/rebuild/{run.name}").status_code == 409
        page.goto("about:blank")
    with serving(root, key=public.read_bytes()) as server, ledger_core.record(root) as live:
        assert listed(server) == {
            live.directory.name: "Running",
            run.name: "Passed",
            "edited": "Damaged",
            unsigned.name: "Not signed",
        }
        for name in ("report.html", "junit.xml"):
            assert server.get(f"runs/{unsigned.name}/{name}").is_client_error
        assert server.get(f"runs/{live.directory.name}/report.html").is_success
        visit(page, server, run)
        shows(page, "#banner", "Passed", "Signed by the key")
        files = {}
        for label in ("JUnit", "Signature"):
            with page.expect_download() as download:
                page.get_by_role("link", name=label).click()
            files[label] = download.value.path().read_bytes()
        page.click("#report")
        expect(page.locator("#verdict")).to_have_attribute("data-status", "PASS")

    assert sha256(files["JUnit"]).hexdigest().encode() in b64decode(
        json.loads(files["Signature"])["payload"]
    )
    assert before.items() <= contents(root).items()
    assert ledger_core.verify(run, key=public).passed


def test_a_wrong_token_is_said_to_be_wrong(server, page):
    page.goto(f"{server.address}?token=wrong")
    expect(page.locator("#wrong")).to_be_visible()
    page.goto(server.address)
    expect(page.locator("#locked")).to_be_visible()
    expect(page.locator("#wrong")).to_be_hidden()

    for typed, shown in (("also wrong", "#wrong"), (server.url, "#empty")):
        page.get_by_label("Address or token").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator(shown)).to_be_visible()
    forgive_failed_requests(page)


@pytest.mark.parametrize(
    ("locale", "name", "word"),
    [("zh-CN", "Orders", "通过"), ("en-GB", "下单后核对总价", "Passed"), ("de", "下单", "Passed")],
)
def test_the_language_is_the_browsers_whatever_the_runs_speak(root, browser, locale, name, word):
    runs.harness_run(root, 42, name=name)
    with serving(root) as server, browser.new_context(locale=locale) as context:
        visit(page := context.new_page(), server)
        page.get_by_role("link", name=f"{word} {name}").click()
        expect(page.locator("#verdict")).to_have_text(word)
        page.click("#report")
        expect(page.locator("#verdict[data-status]")).to_have_text(word)


@pytest.mark.long
def test_the_preview_keeps_its_room_and_its_fold_from_one_case_to_the_next(root, server, page):
    def waits(site, name):
        opening = {"do": "goto", "url": site.page("<title>Till</title>")}
        title = {"text": "It is the till", "read": {"get": "title"}, "op": "eq", "expected": "Till"}
        steps = [
            {"text": "Open", "actions": [opening], "checks": [title]},
            {"text": f"Wait for {name}"},
        ]
        return {"name": name, "steps": steps}

    with website() as site, conversation(root.parent) as agent:
        plan = {
            "format": 1,
            "name": "Tills",
            "cases": [waits(site, n) for n in ("Ann", "Bob", "Cy")],
        }
        (root.parent / "plan.json").write_text(json.dumps(plan))
        agent.do("call", "start", file="plan.json")
        visit(page, server, agent.directory)
        frame, preview = page.locator("#preview img"), page.locator("#preview")
        expect(frame).to_be_visible()
        preview.evaluate("""it => {
          window.heights = new Set();
          new ResizeObserver(() => heights.add(it.offsetHeight)).observe(it);
        }""")

        agent.do("step", {"do": "reload"})
        shows(page, "#preview", "Bob")
        expect(frame).to_be_visible()
        assert page.evaluate("heights.size") == 1

        page.click("#preview summary")
        agent.do("step", {"do": "reload"})
        shows(page, "#now", "Wait for Cy")
        expect(preview).to_have_js_property("open", False)
