import hashlib
import io
import tempfile
import zipfile
from contextlib import suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from ledger_core.drivers import ActionFailed, Blocked
from tests.support.browsing import driving, run_cases, until, visitor
from tests.support.loopback import QuietHandler, running

pytestmark = pytest.mark.anyio

CSV = "name,price\r\nMüsli,3\r\n"


def attachment(site, name, content):
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    site.routes[f"/{name}"] = 200, headers, content, 0
    return f"{site.url}/{name}"


async def download(user, do, on=None, **fields):
    intent = await user.prepare(do, on, **fields, **{"as": "file"})
    return (await user.session.perform(intent, user.scope.origins)).value


async def test_a_download_is_caught_however_it_is_started(user, site):
    url = attachment(site, "prices.csv", CSV.encode())
    await user.goto(
        site.page(f"""<a href={url}>Link</a><a href={url} target=_blank>Tab</a>
        <button onclick="setTimeout(() => Object.assign(document.createElement('a'), {{
          href: window.URL.createObjectURL(new Blob([text])), download: 'prices.csv'
        }}).click(), 300)">Blob</button><form method=post action={url}><input></form>
        <select onchange="window.open('{url}')"><option>-<option>CSV</select>
        <script>text = {CSV!r}</script>""")
    )
    digest = hashlib.sha256(CSV.encode()).hexdigest()

    files = [await download(user, "click", {"text": it}) for it in ("Link", "Tab", "Blob")]
    files.append(await download(user, "press", {"css": "input"}, key="Enter"))
    files.append(await download(user, "select", {"css": "select"}, value="CSV"))
    files.append(await download(user, "goto", url=url))

    about = {"name": "prices.csv", "bytes": 22, "sha256": digest, "body": CSV}
    table = {"columns": ["name", "price"], "rows": [{"name": "Müsli", "price": "3"}]}
    assert files == [about | table] * 6
    assert await user.read("visible", {"text": "Link"})
    assert user.remarks() == []


async def test_no_download_or_one_from_elsewhere_is_an_error(user, site, elsewhere):
    away = attachment(elsewhere, "a.txt", b"theirs")
    await user.goto(
        site.page(f"""<button>Nothing</button><a href={away}>Link</a><iframe id=pane></iframe>
        <a download href={site.redirect(away)}>Hop</a><b onclick="pane.src = '{away}'">Frame</b>""")
    )

    for text in ("Link", "Hop", "Frame"):
        with pytest.raises(Blocked, match=elsewhere.url):
            await download(user, "click", {"text": text})
    user.hurry()
    with pytest.raises(ActionFailed, match="No download began within 1 s"):
        await download(user, "click", {"text": "Nothing"})


class Endless(QuietHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Disposition", "attachment; filename=big.bin")
        self.end_headers()
        with suppress(OSError):
            while not self.server.closing.wait(0.01):
                self.wfile.write(bytes(20_000))


@pytest.fixture
def temporary(monkeypatch):
    """Not `tmp_path`, which is too long for the socket that Chromium keeps there."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


async def test_a_download_past_the_limit_is_refused_and_no_file_is_left(site, temporary):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Endless)
    server.closing, endless = site.closing, f"http://127.0.0.1:{server.server_port}"
    with running(server):
        async with driving() as driver:
            user = await visitor(driver, site.url, endless, max_bytes=1000)
            for url in (endless, attachment(site, "just.bin", bytes(1001))):
                with pytest.raises(ActionFailed, match="larger than the limit of 1,000 bytes"):
                    await download(user, "goto", url=url)
            await download(user, "goto", url=attachment(site, "fits.txt", b"x" * 1000))
            await user.goto(endless)

            [folder] = temporary.glob("playwright-artifacts-*")
            await until(lambda: not any(folder.iterdir()))
            assert not list(temporary.rglob("download"))


async def test_a_download_is_checked_by_its_paths_and_masked(driver, site, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("docs/a.txt", "one")
    attachment(site, "all.zip", packed.getvalue())
    attachment(site, "me.json", b'{"name": "Ann", "api_token": "tk-93jd0s8f7a6d5"}')
    actions = [{"do": "goto", "url": f"/{it}", "as": it[:2]} for it in ("all.zip", "me.json")]
    checks = [
        {"text": path, "read": path, "op": "eq", "expected": expected}
        for path, expected in [("al.body.entries.0.name", "docs/a.txt"), ("me.body.name", "Ann")]
    ]
    cases = {"Export": [{"actions": actions, "checks": checks}]}

    [step] = (await run_cases(driver, tmp_path, site.url, cases, seconds=30))["Export"]

    assert step.status == "PASS"
    assert not any(b"tk-93jd" in it.read_bytes() for it in tmp_path.rglob("*") if it.is_file())
