"""Verifying and rendering a large run, and opening its report, beside Allure 3."""

import json
import random
import shutil
import string
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from playwright.sync_api import Browser, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

import ledger_core
from benchmarks.harness import LEDGER, Bench, Row, Usage, process, seconds
from ledger_browser import find_chromium

ALLURE = ("allure", "3.18.0")
AGAINST = f"Allure {ALLURE[1]}"
STEPS = 10

# True on the first frame in which the list has the wanted case and not the other.
_FILTERED = """([rows, wanted, other]) => {
  const shown = [...document.querySelectorAll(rows)].map((row) => row.textContent).join();
  return shown.includes(wanted) && !shown.includes(other);
}"""


class Report(NamedTuple):
    command: list[object]
    page: Path
    # Selectors: the search box, and the names in the list of cases.
    search: str
    rows: str

    def build(self) -> Usage:
        shutil.rmtree(self.page.parent, ignore_errors=True)
        return process(self.command, cwd=self.page.parents[1])


def measure(bench: Bench) -> Iterator[Row]:
    cases, folder = bench.sized(1000), bench.folder()
    script = Path(__file__).parents[1] / "scripts" / "npm-package.sh"
    allure = Path(subprocess.check_output(["sh", script, *ALLURE], text=True).strip())
    run = _record(folder, cases)
    ours = Report(
        [LEDGER, "rebuild", run, "--out", "ours"],
        folder / "ours" / "report.html",
        "#search",
        "#cases .shown strong",
    )
    theirs = Report(
        ["node", allure / "cli.js", "awesome", "results", "--single-file", "--output", "theirs"],
        folder / "theirs" / "index.html",
        "[data-testid=search-input]",
        "[data-testid=tree-leaf-title]",
    )
    rounds = [(ours.build(), theirs.build()) for _ in range(bench.repeats)]
    mine, other = zip(*rounds, strict=True)
    work = f"Verify and render {cases:,} cases of {STEPS} steps"
    times = [median(usage.seconds for usage in usages) for usages in (mine, other)]
    memory = [median(usage.megabytes for usage in usages) for usages in (mine, other)]
    sizes = [report.page.stat().st_size / 1e6 for report in (ours, theirs)]
    yield Row(work, *times, "s", AGAINST, "faster", 5)
    yield Row("Size of that report", *sizes, "MB", AGAINST, "within", 0.25)
    yield Row("Memory to make it", *memory, "MB", AGAINST, "within", 0.5)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        opening = bench.medians(
            lambda: _until_filtered(browser, ours, cases),
            lambda: _retried(lambda: _until_filtered(browser, theirs, cases)),
        )
    yield Row("Open it until a filter responds", *opening, "s", AGAINST, "faster", 2)


def _retried(opening: Callable[[], float]) -> float:
    """On a busy machine Allure's page now and then never comes up. That is not held against it."""
    for _ in range(3):
        with suppress(PageTimeout):
            return opening()
    return opening()


def _until_filtered(browser: Browser, report: Report, cases: int) -> float:
    with browser.new_context(offline=True, bypass_csp=True) as context:
        page = context.new_page()
        page.set_default_timeout(max(30_000, 30 * cases))

        def open_and_filter() -> None:
            page.goto(report.page.as_uri(), wait_until="commit")
            page.fill(report.search, _name(cases - 1))
            page.wait_for_function(_FILTERED, arg=[report.rows, _name(cases - 1), _name(0)])

        return seconds(open_and_filter)


def _name(number: int) -> str:
    return f"Order {uuid.uuid5(uuid.NAMESPACE_URL, str(number)).hex[:10]}"


def _body(chance: random.Random, total: int) -> dict[str, Any]:
    """About 1 KB of JSON, in which every value is random, so only the keys repeat."""

    def item() -> dict[str, Any]:
        words = ("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(5))
        return {
            "id": str(uuid.UUID(int=chance.getrandbits(128))),
            "title": " ".join(words),
            "price": chance.randrange(100_000) / 100,
            "stock": chance.randrange(1000),
        }

    return {"id": chance.getrandbits(60), "total": total, "items": [item() for _ in range(8)]}


def _record(folder: Path, cases: int) -> Path:
    """The same results twice: as a run, and as Allure's result files. One case in 20 fails."""
    chance = random.Random(1)
    (results := folder / "results").mkdir()
    with ledger_core.record(folder / "runs", name="Orders") as run:
        for number in range(cases):
            steps = []
            with run.case(_name(number)) as case:
                for position in range(STEPS):
                    url = f"/orders/{chance.randrange(10**6)}"
                    wrong = number % 20 == 0 and position == STEPS - 1
                    body = _body(chance, 41 if wrong else 42)
                    with case.step(f"Fetch order {position}") as step:
                        with step.operation(f"GET {url}", url=url):
                            pass
                        step.check(
                            "The total is 42", step.observe("order", body).at("total"), "eq", 42
                        )
                    source = f"{number}-{position}-attachment.json"
                    (results / source).write_text(json.dumps(body, separators=(",", ":")))
                    steps.append(_allure_step(position, url, body["total"], source))
            result = _allure_item(_name(number), steps[-1]["status"], steps=steps)
            result |= {"uuid": str(number), "historyId": str(number), "fullName": _name(number)}
            (results / f"{number}-result.json").write_text(json.dumps(result))
    return run.directory


def _allure_step(position: int, url: str, total: int, source: str) -> dict[str, Any]:
    """One Allure step holds what our step, operation and check do: the least that is equivalent."""
    values = {"url": url, "check": "The total is 42", "expected": "42", "actual": str(total)}
    return _allure_item(
        f"Fetch order {position}",
        "passed" if total == 42 else "failed",
        parameters=[{"name": name, "value": value} for name, value in values.items()],
        attachments=[{"name": "order", "source": source, "type": "application/json"}],
    )


def _allure_item(name: str, status: str, **more: object) -> dict[str, Any]:
    return {
        "name": name,
        "status": status,
        "start": 1_700_000_000_000,
        "stop": 1_700_000_000_010,
        **more,
    }
