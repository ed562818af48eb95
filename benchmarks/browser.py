"""A bound browser plan against a plain Playwright script, each as a whole process."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from benchmarks.harness import LEDGER, Bench, Row, process
from ledger_browser import find_chromium
from ledger_cli.shop import PASSWORD, USER, serve

_SCRIPT = """
import sys
from itertools import count
from playwright.sync_api import expect, sync_playwright

chromium, url, user, password, orders = sys.argv[1:]
numbers = count()

def check(test_id, text):
    expect(page.get_by_test_id(test_id)).to_contain_text(text)
    page.screenshot(path=f"{next(numbers)}.png")

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium)
    for _ in range(int(orders)):
        context = browser.new_context(base_url=url)
        page = context.new_page()
        page.goto("/login")
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        check("greeting", user)
        page.get_by_role("button", name="Add Stoneware Mug to cart").click()
        check("cart-count", "1")
        page.goto("/cart")
        page.get_by_label("Coupon").fill("WELCOME5")
        page.get_by_role("button", name="Apply coupon").click()
        check("total", "13.00")
        page.get_by_role("button", name="Checkout").click()
        page.get_by_label("Full name").fill("A Buyer")
        page.get_by_label("Address").fill("1 High Street")
        page.get_by_role("button", name="Place order").click()
        check("total", "13.00")
        context.close()
    browser.close()
"""


def _plan(url: str, orders: int) -> dict[str, Any]:
    def goto(path: str) -> dict[str, Any]:
        return {"do": "goto", "url": path}

    def fill(label: str, value: str) -> dict[str, Any]:
        return {"do": "fill", "on": {"label": label}, "value": value}

    def click(name: str) -> dict[str, Any]:
        return {"do": "click", "on": {"role": "button", "name": name}}

    def step(text: str, test_id: str, shown: str, *actions: dict[str, Any]) -> dict[str, Any]:
        read = {"get": "text", "on": {"test_id": test_id}}
        check = {"text": f"It shows {shown}", "read": read, "op": "contains", "expected": shown}
        return {"text": text, "actions": actions, "checks": [check]}

    login = goto("/login"), fill("Username", USER), fill("Password", "${secret:SHOP}")
    coupon = goto("/cart"), fill("Coupon", "WELCOME5"), click("Apply coupon")
    address = fill("Full name", "A Buyer"), fill("Address", "1 High Street")
    steps = [
        step("Sign in", "greeting", USER, *login, click("Sign in")),
        step("Add a mug", "cart-count", "1", click("Add Stoneware Mug to cart")),
        step("Use a coupon", "total", "13.00", *coupon),
        step("Order", "total", "13.00", click("Checkout"), *address, click("Place order")),
    ]
    case = {"name": "Order a mug", "data": [{"n": n} for n in range(orders)], "steps": steps}
    return {"format": 1, "name": "Shop", "base_url": url, "cases": [case]}


def measure(bench: Bench) -> Iterator[Row]:
    with serve() as url, patch.dict(os.environ, LEDGER_SECRET_SHOP=PASSWORD):
        yield _orders(bench, url, bench.sized(20))
        yield _orders(bench, url, 1)


def _orders(bench: Bench, url: str, orders: int) -> Row:
    plan = bench.folder() / "plan.json"
    plan.write_text(json.dumps(_plan(url, orders)))
    script = [sys.executable, "-c", _SCRIPT, find_chromium(), url, USER, PASSWORD, orders]
    ours, plain = bench.medians(
        lambda: process([LEDGER, "run", plan], cwd=bench.folder()).seconds,
        lambda: process(script, cwd=bench.folder()).seconds,
    )
    work = f"Run a browser plan, {orders} x (13 actions, 4 checks)"
    return Row(work, ours, plain, "s", "a plain Playwright script", "within", 1.2)
