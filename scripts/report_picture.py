"""Makes docs/report.png: the report of the demo's real browser run of the bundled shop."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from ledger_browser import find_chromium
from ledger_core import Result, find_runs, verify
from ledger_report import write_reports
from ledger_report.whole import checks_of

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"


def shows_a_failure(run: Result) -> bool:
    instances = run.detail.instances if run.detail and run.integrity == "verified" else []
    checks = [check for instance in instances for check in checks_of(instance)]
    return any(check.status == "FAIL" and check.screenshot for check in checks)


def main() -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        demo = Path(scratch, "demo")
        subprocess.run([sys.executable, "-m", "ledger_cli", "demo", "--out", demo], check=True)
        run = next(filter(shows_a_failure, (verify(p, detail=True) for p in find_runs(demo))), None)
        if run is None:
            sys.exit("The demo left no browser run with a failed check. Run `ledger doctor`.")
        browser = playwright.chromium.launch(executable_path=find_chromium())
        page = browser.new_page(viewport={"width": 1360, "height": 820}, device_scale_factor=1.5)
        page.goto(write_reports([run], Path(scratch, "report"))[0].as_uri())
        page.locator(".wrong img[src]").first.evaluate("(picture) => picture.decode()")
        page.screenshot(path=PICTURE)
    print(PICTURE)


main()
