"""The traps, end to end through the real command."""

import base64
import json
import os
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote, quote_plus

import av
import pytest

import ledger_core
from tests.support.browsing import browser_of
from tests.support.command import LEDGER, ledger
from tests.support.httpbin_server import serve_httpbin

CANARY = 'Ca&na ry/"4711"+é'


def goto(url):
    return {"do": "goto", "url": url}


def click(text):
    return {"do": "click", "on": {"text": text}}


def shows(expected, on, get="text", op="eq"):
    read = {"get": get, "on": {"css": on} if isinstance(on, str) else on}
    return {"text": f"It shows {expected}", "read": read, "op": op, "expected": expected}


def case(name, check, *actions, **more):
    return {"name": name, "steps": [{"text": name, "actions": actions, "checks": [check]}], **more}


def write_plan(folder, url, *cases):
    plan = {"format": 1, "name": "Traps", "base_url": url, "cases": cases}
    (folder / "plan.json").write_text(json.dumps(plan))


def run(folder, source="plan.json", **env):
    """The finished process, the run's folder, and its instances by name."""
    done = ledger("run", source, "--json", cwd=folder, env=env)
    assert done.stdout, done.stderr
    path = folder / json.loads(done.stdout)["path"]
    result = ledger_core.verify(path, detail=True)
    assert result.integrity == "verified"
    return done, path, {instance.name: instance for instance in result.detail.instances}


def statuses(instances):
    return {name: instance.status for name, instance in instances.items()}


@pytest.mark.long
def test_the_traps_get_honest_verdicts_and_a_replay_reads_afresh(site, elsewhere, tmp_path):
    site.page("<h1>Shop</h1><h1>Cart</h1>", at="/twins")
    site.page(
        "<p>…</p><script>setTimeout(() => document.body.innerHTML = '<p>Here', 300)</script>",
        at="/late",
    )
    site.page(f"<iframe src={site.page('<b>42</b>', at='/inner')}></iframe>", at="/frame")
    site.page("<button onclick='if (confirm(`Sure?`)) this.remove()'>Delete</button>", at="/ask")
    site.page(f"<a href={site.page('<h1>Help</h1>')} target=_blank>Open</a>", at="/tab")
    site.page(f"<a href={site.redirect(elsewhere.page())} target=_blank>Out</a>", at="/out")
    site.page(status=500, at="/api")
    saving = "fetch(`/api`, {method: `POST`}).then(() => this.outerHTML = `<p>Saved</p>`)"
    site.page(f"<button onclick='{saving}'>Save</button>", at="/save")
    site.hanging(at="/hang")
    inside = {"css": "b", "frame": {"css": "iframe"}}
    passing = [
        case("frame", shows(42, inside, "number"), goto("/frame")),
        case(
            "dialog", shows(0, "button", "count"), goto("/ask"), {"do": "dialog"}, click("Delete")
        ),
        case("tab", shows("Help", "h1"), goto("/tab"), click("Open")),
    ]
    write_plan(
        tmp_path,
        site.url,
        *passing,
        case("late", shows(True, {"text": "Here"}, "visible"), goto("/late")),
        case("banner", shows("Saved", "p"), goto("/save"), click("Save")),
        case("twins", shows("Shop", "h1"), goto("/twins")),
        case("redirect", shows("Away", "body"), goto("/out"), click("Out")),
        case("hang", shows("Hi", "body"), goto("/hang")),
    )
    quick = {"LEDGER_BUDGETS_ACTION": "4", "LEDGER_WORKERS": "3"}

    _, path, first = run(tmp_path, **quick)

    passed = dict.fromkeys(["frame", "dialog", "tab", "late", "banner"], "PASS")
    others = {"twins": "ERROR", "redirect": "BLOCKED", "hang": "ERROR"}
    assert statuses(first) == passed | others
    assert '<h1> "Cart"' in first["twins"].steps[0].reason
    assert f"--allow-origin {elsewhere.url}" in first["redirect"].steps[0].reason
    assert elsewhere.requests == []
    assert [it.text for it in first["banner"].steps[0].remarks] == [
        f"POST {site.url}/api returned 500"
    ]
    assert first["frame"].steps[0].checks[0].screenshot.redacted is False

    site.page("<b>43</b>", at="/inner")
    site.page("<button onclick=this.remove()>Delete all</button>", at="/ask")
    site.page("<a>Open</a><a>Open</a>", at="/tab")
    site.page("Hi", at="/hang")
    site.page("Not here", at="/late")
    site.page("<h1>Shop</h1>", at="/twins")
    _, _, again = run(tmp_path, path, **quick)

    changed = {"frame": "FAIL", "dialog": "ERROR", "tab": "ERROR", "late": "FAIL"}
    changed |= {"hang": "PASS", "twins": "PASS"}
    assert statuses(again) == passed | others | changed
    assert 'Nothing matches the element with text "Delete"' in again["dialog"].steps[0].reason
    assert '2 elements match the element with text "Open"' in again["tab"].steps[0].reason


def test_a_typed_password_is_sent_and_is_in_no_text_of_the_run(site, tmp_path):
    site.page(status=500, at="/login")
    site.page(
        """<input type=password id=pw><p id=echo></p><button onclick="
        fetch('/login?p=' + encodeURIComponent(pw.value), {method: 'POST', body: pw.value});
        echo.textContent = `Hello ${pw.value} ${btoa(unescape(encodeURIComponent(pw.value)))}`;
        alert(pw.value); throw Error(pw.value)">Go</button>""",
        at="/",
    )
    typed = {"do": "fill", "on": {"css": "#pw"}, "value": "${secret:PW}"}
    greeted = shows("Hello", "#echo", op="contains")
    write_plan(tmp_path, site.url, case("login", greeted, goto("/"), typed, click("Go")))

    done, path, instances = run(tmp_path, LEDGER_SECRET_PW=CANARY, LEDGER_VIDEO="1")

    assert statuses(instances) == {"login": "PASS"} and site.posted()[0][1] == CANARY
    kinds = {remark.kind for remark in instances["login"].steps[0].remarks}
    assert kinds >= {"dialog", "page_error", "failed_request"}
    assert [file.media_type for file in instances["login"].files] == ["video/mp4"]
    files = [it for it in path.rglob("*") if it.is_file() and it.suffix not in (".jpg", ".mp4")]
    encoded = [quote(CANARY), quote_plus(CANARY), base64.b64encode(CANARY.encode()).decode()]
    for text in [done.stdout, done.stderr, *map(Path.read_text, files)]:
        assert not [
            form for form in ['4711"', "4711\\", "4711%", "4711&", *encoded] if form in text
        ]


@pytest.mark.long
def test_a_form_of_another_projects_site_is_filled_and_its_redirects_followed(tmp_path):
    order = [
        goto("/redirect-to?url=/forms/post"),
        {"do": "fill", "on": {"label": "Customer name"}, "value": "Ann"},
        {"do": "check", "on": {"role": "radio", "name": "Medium"}},
        {"do": "check", "on": {"label": "Bacon"}},
        {"do": "click", "on": {"role": "button", "name": "Submit order"}},
    ]
    sent = shows('"custname": ?"Ann".*"size": ?"medium", ?"topping": ?"bacon"', "pre", op="matches")
    with serve_httpbin() as url:
        write_plan(tmp_path, url, case("pizza", sent, *order))
        done, _, instances = run(tmp_path)

    assert (done.returncode, statuses(instances)) == (0, {"pizza": "PASS"})


def test_a_browser_killed_during_a_post_is_unknown_and_quarantines_the_site(site, tmp_path):
    form = site.page(f"<form method=post action={site.hanging()}><button>Pay</button></form>")
    write_plan(tmp_path, site.url, case("pay", shows("Paid", "body"), goto(form), click("Pay")))
    with subprocess.Popen([*LEDGER, "run", "plan.json"], cwd=tmp_path) as running:
        while not site.posted() and running.poll() is None:
            site.closing.wait(0.02)
        [path] = [log.parent for log in tmp_path.glob("runs/*/events.jsonl")]
        os.kill(browser_of(path.name), signal.SIGKILL)

    result = ledger_core.verify(path, detail=True)
    assert (running.returncode, result.integrity, result.status) == (1, "verified", "ERROR")
    assert result.detail.instances[0].steps[0].operations[-1].outcome == "UNKNOWN"
    assert "ledger release" in ledger("run", "plan.json", cwd=tmp_path).stderr


def test_the_video_of_a_killed_run_lies_where_the_ledger_says_and_plays(site, tmp_path):
    red, wait = site.page("<body style=background:#f00>."), {"do": "wait", "seconds": 60}
    write_plan(tmp_path, site.url, case("long", shows(".", "body"), goto(red), wait))
    with subprocess.Popen([*LEDGER, "run", "plan.json", "--video"], cwd=tmp_path) as running:
        while running.poll() is None:
            if any(b"mdat" in it.read_bytes() for it in tmp_path.glob("runs/*/evidence/*.mp4")):
                running.kill()
            site.closing.wait(0.05)

    [video] = tmp_path.glob("runs/*/evidence/*.mp4")
    result = ledger_core.verify(video.parent.parent, detail=True)
    assert (running.returncode, result.integrity) == (-signal.SIGKILL, "interrupted")
    assert f"evidence/{video.name}" in result.detail.instances[0].steps[0].remarks[0].text
    with av.open(video) as played:
        pixels = [bytes(frame.reformat(2, 2, "rgb24").planes[0])[:3] for frame in played.decode()]
    assert any(red > blue + 100 for red, _, blue in pixels)


def test_the_doctor_names_what_is_missing_and_changes_nothing(tmp_path):
    done = ledger("doctor", cwd=tmp_path, env={"LEDGER_BROWSER_EXECUTABLE": "no-such-browser"})

    assert done.returncode == 1 and list(tmp_path.iterdir()) == []
    assert "'no-such-browser'" in done.stdout and "playwright install chromium" in done.stdout
