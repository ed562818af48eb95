"""The pages in real Chromium. Any console error fails the test that caused it."""

import json
import re
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer

import httpx
import pytest
from itsdangerous import TimestampSigner
from playwright.sync_api import expect, sync_playwright

import ledger_core
from ledger_browser import find_chromium
from ledger_core.quarantine import quarantines
from tests.report import runs
from tests.report import test_page as report_page
from tests.support import npm
from tests.support.dsh_runs import shop_run
from tests.support.loopback import QuietHandler, running
from tests.support.waiting import PATIENCE, until
from tests.support.websites import website
from tests.web.serving import (
    ORDERS,
    command,
    contents,
    listed,
    quarantined,
    serving,
    under_review,
)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())
    expect.set_options(timeout=None)


@pytest.fixture
def page(browser):
    """`page.errors` must be empty at the end. `page.asked` lists the addresses it asked for."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.errors, page.asked = [], []
        page.on("console", lambda said: said.type == "error" and page.errors.append(said.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.asked.append(request.url))
        yield page
        assert page.errors == []


@pytest.fixture
def server(root, server, page):
    yield server
    # Before the server goes, which the page would report.
    page.goto("about:blank")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def await_refreshes(page, count):
    for _ in range(count):
        page.wait_for_event("requestfinished", lambda request: "/views/" in request.url)


def forgive_failed_requests(page):
    page.errors[:] = [it for it in page.errors if not it.startswith("Failed to load resource")]


def browser_case(site):
    never = {"do": "wait", "on": {"text": "Paid"}}
    title = {"text": "It is the till", "read": {"get": "title"}, "op": "eq", "expected": "Till"}
    till = site.page('<title>Till</title><body style="background: #00f">')
    tidy = {"do": "request", "method": "POST", "url": site.page(at="/tidy")}
    return {
        "name": "Pay",
        "steps": [
            {"text": "Open the till", "actions": [{"do": "goto", "url": till}], "checks": [title]},
            {"text": "Wait for the payment", "actions": [never]},
            {"text": "Print the receipt", "actions": [{"do": "reload"}]},
        ],
        "cleanup": [{"text": "Tidy up", "actions": [tidy]}],
    }


COLOUR = """image => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.drawImage(image, 0, 0, 1, 1);
  return [...canvas.getImageData(0, 0, 1, 1).data].map((part) => Math.round(part / 255));
}"""


@pytest.mark.long
def test_a_run_is_approved_watched_across_a_restart_of_the_server_and_stopped(root, page):
    verdict, frame = page.locator("#verdict"), page.locator(".preview img")
    with website() as site, under_review(root, [browser_case(site)]) as run:
        with command(root) as first:
            page.goto(first.url)
            page.get_by_role("link", name="Waits for review").click()
            expect(page.locator(".outline")).to_contain_text("Wait for the payment")
            assert first.token not in page.url and site.requests == []
            button(page, "Approve").click()

            expect(page.locator("#now .current")).to_contain_text("Wait for the payment")
            expect(page.locator("#now")).to_contain_text("Next: Print the receipt")
            expect(page.locator("#settled")).to_have_text("1 of 3 steps ended")
            page.locator("#instance-1 summary").click()
            expect(page.locator(".checks .PASS .got")).to_contain_text('"Till"')
            until(lambda: frame.is_visible() and frame.evaluate(COLOUR) == [0, 0, 1, 1])

            page.locator(".preview summary").click()
            await_refreshes(page, 1)
            page.asked.clear()
            await_refreshes(page, 1)
            assert not [url for url in page.asked if "/preview" in url]
            page.locator(".preview summary").click()
            expect(frame).to_be_visible()
            assert page.errors == []

        expect(page.locator("#offline")).to_be_visible()
        expect(frame).to_be_hidden()
        with command(root) as second:
            assert second.bare(f"views/runs?token={first.token}").status_code == 401
            expect(frame).to_be_visible()
            expect(page.locator("#offline")).to_be_hidden()
            forgive_failed_requests(page)

            page.get_by_text("Stop…").click()
            button(page, "Stop the run").click()
            expect(verdict).to_have_text("Cancelled")
            expect(page.locator("#integrity")).to_contain_text(run.ending.result(PATIENCE).head)
            expect(frame).to_have_count(0)
            page.get_by_role("link", name="Open the report").click()
            expect(verdict).to_have_attribute("data-status", "CANCELLED")

    assert [path for path, _ in site.posted()] == ["/tidy"]


def test_the_page_revives_by_itself_if_the_token_is_kept_or_renewed_in_another_tab(root, page):
    with serving(root) as first:
        page.goto(first.url)
        expect(page.locator("#empty")).to_be_visible()
        page.reload()
        expect(page.locator("#empty")).to_be_visible()
        assert page.errors == []
    runs.harness_run(root, 42)
    with serving(root, port=first.port, token=first.token):
        expect(page.locator(".state")).to_have_text("Passed")
    with serving(root, port=first.port) as third:
        expect(page.locator("#locked")).to_be_visible()
        # The hidden list's key for searching must not swallow a part of an address.
        page.get_by_label("Address or token").press_sequentially("a/b")
        expect(page.get_by_label("Address or token")).to_have_value("a/b")
        page.context.new_page().goto(third.url)
        expect(page.locator(".state")).to_be_visible()
    page.goto("about:blank")
    forgive_failed_requests(page)


def test_a_draft_is_rejected_with_a_comment_and_a_new_one_is_not_approved_unawares(
    root, server, page
):
    with under_review(root, [ORDERS]) as run:
        first = run.draft("Order <i>it</i>")
        page.goto(f"{server.url}#/runs/{run.directory.name}")
        expect(page.locator(".outline b")).to_contain_text("Order <i>it</i>")
        expect(page.locator(".expanded dd").last).to_contain_text('sku="<b>KETTLE</b>"')
        expect(page.locator(".expanded dd").last).to_contain_text("Order <b>KETTLE</b> and verify")

        page.get_by_label("Comment").focus()
        page.keyboard.type("Pay by ")
        await_refreshes(page, 2)
        page.keyboard.type("card")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#verdict")).to_have_text("Draft rejected")
        expect(page.locator("#rejected")).to_contain_text("tell it to go on")
        assert listed(server) == {run.directory.name: "Draft rejected"}

        second = run.draft("Order it and pay by card")
        expect(page.locator("#changed")).to_contain_text(f"Draft {first} is void")
        expect(button(page, "Approve")).to_be_hidden()
        button(page, "Review the new draft").click()
        button(page, "Approve").click()
        expect(page.locator("#verdict")).to_have_text("Waiting for the agent")

    answers = [(it.digest, it.approved, it.comment) for it in run.detail().reviews]
    assert answers == [(first, False, "Pay by card"), (second, True, None)]
    assert not [url for url in page.asked if "/preview" in url]


@contextmanager
def proxy():
    """Passes what is under /ledger/ on to `.upstream`, without that prefix."""

    class Handler(QuietHandler):
        def do_GET(self):
            if not self.path.startswith("/ledger/"):
                return self.send_error(404)
            address = front.upstream.address + self.path.removeprefix("/ledger/")
            headers = [pair for pair in self.headers.items() if pair[0] != "Host"]
            asked = httpx.Request(self.command, address, headers=headers, content=self.body())
            reply = front.upstream.send(asked)
            with suppress(OSError):
                self.send_response_only(reply.status_code)
                for name, value in reply.headers.items():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.content)
            return None

        do_POST = do_GET

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as front:
        front.url = f"http://127.0.0.1:{front.server_port}/ledger/"
        yield front


@pytest.mark.parametrize("proxied", [False, True])
def test_video_plays_and_seeks_and_files_download_from_the_sandboxed_report(root, page, proxied):
    root.mkdir()
    run, statuses = report_page.filmed_run(root), []
    page.on("response", lambda reply: ".mp4" in reply.url and statuses.append(reply.status))
    with proxy() as front, serving(root, public_url=front.url) as server:
        front.upstream, address = server, front.url if proxied else server.address
        page.goto(f"{address}?token={server.token}#/runs/{run.name}")
        button(page, "Rebuild the files").click()
        expect(page.locator("#told")).to_contain_text("files were written")
        page.get_by_role("link", name="Open the report").click()

        video = page.locator("video")
        until(lambda: video.evaluate("video => video.duration") == 30)
        video.evaluate("video => { video.currentTime = 20; video.muted = true; video.play(); }")
        until(lambda: video.evaluate("video => video.played.length && video.currentTime > 20.1"))
        assert video.evaluate("video => video.played.start(0)") >= 19
        with page.expect_download() as download:
            page.get_by_role("link", name="JUnit").click()

        assert download.value.path().read_bytes() == (run / "junit-rebuilt.xml").read_bytes()
        assert page.evaluate("origin") == "null"
        assert set(statuses) == {206}
        assert all(url.startswith(address) for url in page.asked)


def test_a_quarantine_is_released_by_keyboard_and_the_doctor_reports(root, server, page):
    quarantined(root)
    page.goto(server.url + "#/quarantine")
    expect(page.locator(".quarantine h2")).to_have_text("http://shop.test possibly stuck")
    page.get_by_label("All activity").last.focus()
    for typed in (" ", " ", "ops", "Removed the order", "the order log"):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.locator("#empty")).to_have_text("Nothing is quarantined.")
    (record,) = root.rglob("release-*.json")
    assert (quarantines(root), json.loads(record.read_text())["operator"]) == ([], "ops")

    page.get_by_role("link", name="Settings").click()
    button(page, "Run the checks").click()
    expect(page.locator("#doctor .line")).to_have_count(3)
    expect(page.locator("#doctor .line").last).to_contain_text("Not used")


def test_the_list_is_searched_by_keyboard_and_language_and_theme_are_remembered(root, server, page):
    runs.harness_run(root, 42)
    runs.harness_run(root, 41, name="Refunds")
    page.goto(server.url)
    expect(page.locator("#runs li")).to_have_count(2)

    page.keyboard.type("/refund")
    expect(page.locator("#runs li")).to_have_count(1)
    page.locator("#runs a").focus()
    await_refreshes(page, 1)
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_have_text("Failed")
    button(page, "中文").click()
    page.locator("#theme").click()
    page.reload()

    expect(page.locator("#verdict")).to_have_text("失败")
    expect(page.locator("#bar")).to_have_css("background-color", "rgb(23, 27, 33)")


@pytest.mark.parametrize(
    ("scheme", "language", "width"), [("light", "en", 1280), ("dark", "zh", 390)]
)
def test_every_view_keeps_text_as_text_fits_the_screen_and_passes_axe(
    root, page, scheme, language, width
):
    axe = npm.axe_source() if npm.is_available() else None
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    quarantined(root, runs.HOSTILE)
    with (
        under_review(root, [ORDERS], runs.HOSTILE) as waiting,
        ledger_core.record(root) as live,
        live.case("x" * 300) as case,
        case.step(runs.HOSTILE),
        serving(root, language=language) as server,
    ):
        waiting.draft("Order it")
        views = {
            "runs": runs.SPELLED,
            f"runs/{runs.hostile_run(root).name}": str(runs.BIG),
            f"runs/{runs.agent_run(root).name}": "answered 500",
            f"runs/{shop_run(root / 'dsh').name}": "DSH-Test-Plugin",
            f"runs/{runs.damage(runs.harness_run(root, 42)).name}": "events.jsonl:4",
            f"runs/{waiting.directory.name}": "<b>KETTLE</b>",
            f"runs/{live.directory.name}": "x" * 100,
            "quarantine": runs.SPELLED,
            "settings": "test_id_attribute",
        }
        page.goto(server.url)
        if axe:
            page.evaluate(axe)
        for path, text in views.items():
            with page.expect_response(re.compile(re.escape(f"views/{path}?"))):
                page.evaluate("path => location.hash = `#/${path}?page=1`", path)
            until(lambda path=path: page.evaluate("shownPath") == path)
            page.eval_on_selector_all(".step, .draft", "all => all.forEach(it => it.open = true)")
            expect(page.locator("#main")).to_contain_text(text)
            found = page.evaluate("axe.run().then((result) => result.violations)") if axe else []

            assert [(rule["id"], [node["html"] for node in rule["nodes"]]) for rule in found] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("#view img, #view script").count() == 0
        page.goto("about:blank")
    if not axe:
        pytest.skip("all but axe was checked: axe-core is installed with npm, which is missing")


def test_a_browser_without_the_right_gets_nothing_and_changes_nothing(
    root, server, page, monkeypatch
):
    run = runs.harness_run(root, 42)
    (run / "secrets.json").write_text("{}")
    before, home, token = contents(root), f"runs/{run.name}", f"?token={server.token}"
    report = f"{server.address}{home}/report.html"
    with monkeypatch.context() as earlier:
        earlier.setattr(TimestampSigner, "get_timestamp", lambda _: 0)
        expired = server.access.ticket(f"/{home}/report.html")
    refused = {
        report: 401,
        f"{report}?ticket={expired}": 401,
        f"{report}?ticket={server.access.ticket(f'/{home}/events.jsonl')}": 401,
        # Chromium takes any such name for loopback.
        report.replace("127.0.0.1", "other.localhost") + token: 403,
        f"{server.address}{home}/evidence/..%2fsecrets.json{token}": 404,
        f"{server.address}{home}/secrets.json{token}": 404,
        server.address: 401,
    }

    assert {address: page.goto(address).status for address in refused} == refused
    expect(page.locator("#locked")).to_be_visible()
    with website() as other:
        action = f"{server.address}actions/rebuild/{run.name}{token}"
        page.goto(other.page(f'<form method="post" action="{action}"><button>Go</button></form>'))
        button(page, "Go").click()
        expect(page.locator("body")).to_contain_text("a page that is not the server's")

    assert contents(root) == before
    assert page.goto(report + token).status == 200
    page.goto("about:blank")
    forgive_failed_requests(page)
