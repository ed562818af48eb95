"""Putting a driver through the rules."""

from collections.abc import Collection
from contextlib import AsyncExitStack
from typing import Any, Final

import anyio

from ledger_audit.conformance import acting, reading
from ledger_audit.conformance.bench import BROWSER, HTTP, PATIENCE_SECONDS, Bench, Dialect
from ledger_audit.conformance.witness import witness
from ledger_audit.user_properties import explained
from ledger_core import BadInput
from ledger_core.drivers import Driver, Page

_BY_NAME: Final[dict[str, Any]] = {it.__name__: it for it in (*acting.RULES, *reading.RULES)}
RULES: Final = tuple(_BY_NAME)
_DIALECTS: Final = {"http": HTTP, "browser": BROWSER}
_RULE_SECONDS: Final = 60


async def check_driver(
    driver: Driver, dialect: Dialect | None = None, *, rules: Collection[str] = RULES
) -> dict[str, str]:
    """The rules that `driver` breaks, each with how. It is closed afterwards.

    A driver named "http" or "browser" needs no `dialect`. Only loopback servers are reached.
    """
    if (dialect := dialect or _DIALECTS.get(driver.name)) is None:
        raise BadInput(f"Give a Dialect that makes the driver {driver.name!r} reach a URL.")
    if not rules or set(rules) - set(RULES):
        raise BadInput(f"Choose rules from: {', '.join(RULES)}.")
    broken = {}
    try:
        for name in rules:
            try:
                await _apply(_BY_NAME[name], driver, dialect)
            except Exception as error:
                broken[name] = explained(error, None)
    finally:
        await driver.aclose()
    return broken


async def _apply(rule: Any, driver: Driver, dialect: Dialect) -> None:
    with witness() as allowed, witness() as forbidden, anyio.fail_after(_RULE_SECONDS):
        async with AsyncExitStack() as sessions:
            bench = Bench(driver, dialect, allowed, forbidden, sessions)
            if rule in acting.RULES:
                await rule(bench)
            elif isinstance(page := await bench.open(seconds=PATIENCE_SECONDS), Page):
                await bench.fetch(page, "/")
                await rule(bench, page)
