import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, closing, contextmanager, suppress

import httpx
import pytest

from ledger_browser import BrowserOptions, find_chromium
from ledger_browser.doctor import examine
from ledger_core.drivers import Blocked, OutcomeUnknown
from tests.support.browsing import driving, until, visitor

pytestmark = pytest.mark.anyio


@contextmanager
def started(*command, **pipes):
    with subprocess.Popen(command, start_new_session=True, text=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@asynccontextmanager
async def relay(port):
    """A way to `port`, and a function that cuts every connection made so far."""
    ends = []

    async def pump(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def join(reader, writer):
        with suppress(OSError), closing(writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            ends.extend([writer, far_writer])
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(join, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], lambda: [end.close() for end in ends]


async def obeys_the_rules(user, site, elsewhere):
    hop = site.redirect(elsewhere.page(at="/forbidden"))
    await user.goto(site.page(f"<a href={hop} target=_blank>Out</a>"))
    assert await user.read("text") == "Out"
    with pytest.raises(Blocked):
        await user.do("click", {"text": "Out"})
    assert "/forbidden" not in [path for _, path, _ in elsewhere.requests]


@pytest.mark.long
async def test_a_browser_reached_over_cdp_keeps_running_with_its_own_tabs(
    site, elsewhere, tmp_path
):
    flags = "--headless", "--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={tmp_path}"
    quiet = "--disable-background-networking", "--disable-component-update", "--no-first-run"
    with started(
        find_chromium(), *flags, *quiet, "about:blank", stderr=subprocess.DEVNULL
    ) as owner:
        announced = tmp_path / "DevToolsActivePort"
        await until(lambda: announced.exists() and "\n" in announced.read_text())
        port, path = announced.read_text().split()
        endpoint = f"http://127.0.0.1:{port}"
        theirs = elsewhere.page("<title>Theirs</title>", at="/theirs")

        async with driving(cdp=endpoint) as driver:
            user = await visitor(driver, site.url)
            httpx.put(f"{endpoint}/json/new?{theirs}", trust_env=False)
            await until(lambda: elsewhere.requests)
            await obeys_the_rules(user, site, elsewhere)
            assert "theirs" not in (await user.session.snapshot()).lower()
            await user.session.close()
        tabs = httpx.get(f"{endpoint}/json", trust_env=False).json()
        assert {tab["url"] for tab in tabs if tab["type"] == "page"} == {"about:blank", theirs}

        async with (
            relay(port) as (near, cut),
            driving(cdp=f"ws://127.0.0.1:{near}{path}") as driver,
        ):
            user = await visitor(driver, site.url)
            form = f"<form method=post action={site.hanging()}><button>Pay</button></form>"
            await user.goto(site.page(form))
            paying = asyncio.create_task(user.do("click", {"text": "Pay"}))
            await until(site.posted)
            cut()
            with pytest.raises(OutcomeUnknown, match="lost"):
                await paying
            await user.session.close()
            assert len(site.posted()) == 1

            user = await visitor(driver, site.url)
            os.killpg(owner.pid, signal.SIGKILL)
            with pytest.raises(OutcomeUnknown, match="may still be open"):
                await user.session.close()


async def test_a_playwright_server_is_used_and_left_running(site, elsewhere, tmp_path):
    config = tmp_path / "server.json"
    config.write_text(json.dumps({"executablePath": str(find_chromium()), "host": "127.0.0.1"}))
    launch = "launch-server", "--browser", "chromium", "--config", config
    with started(sys.executable, "-m", "playwright", *launch, stdout=subprocess.PIPE) as server:
        endpoint = server.stdout.readline().strip()

        async with driving(server=endpoint) as driver:
            user = await visitor(driver, site.url, video=tmp_path / "remote.mp4")
            await obeys_the_rules(user, site, elsewhere)
            assert (await user.session.close()).state == "complete"

        browser, _, remote = await examine(BrowserOptions(server=endpoint), seconds=60)
        assert (browser.ok, remote.ok) == (None, True)


@pytest.mark.parametrize("setting", ["server", "cdp"])
async def test_a_refused_connection_does_not_show_the_address(site, setting):
    endpoint = site.page(at="/key-4711", status=401).replace("http", "ws")

    async with driving(**{setting: endpoint}) as driver:
        with pytest.raises(Blocked, match=rf"401.*browser\.{setting}") as refusal:
            await visitor(driver, site.url)

    assert "4711" not in f"{refusal.value} {BrowserOptions(**{setting: endpoint})}"
    assert str(site.server_port) not in str(refusal.value)


async def test_the_doctor_gives_up_on_a_remote_that_hangs(site):
    options = BrowserOptions(cdp=site.hanging().replace("http", "ws"))

    *_, remote = await examine(options, seconds=1.5)

    assert (remote.ok, remote.detail) == (False, "There was no answer within 1.5 s.")
