"""Driving a browser session the way the engine does, in few words."""

import re
import subprocess
from contextlib import asynccontextmanager
from uuid import uuid4

import anyio
import msgspec

from ledger_browser import BrowserDriver, BrowserOptions
from ledger_browser.orphans import tag
from ledger_core.drivers import Scope
from ledger_core.model.origins import Origins
from ledger_core.model.plan import Action, Read


class Visitor:
    def __init__(self, session, scope, learned):
        self.session, self.scope, self.learned = session, scope, learned

    async def prepare(self, do, on=None, **fields):
        return await self.session.prepare(msgspec.convert({"do": do, "on": on, **fields}, Action))

    async def do(self, do, on=None, **fields):
        if intent := await self.prepare(do, on, **fields):
            await self.session.perform(intent, self.scope.origins)
        return intent

    async def goto(self, url):
        await self.do("goto", url=url)

    async def read(self, get, on=None, **fields):
        await self.session.settle()
        read = msgspec.convert({"get": get, "on": on, **fields}, Read)
        return (await self.session.read(read)).value

    async def ref(self, line, nth=0):
        """The ref of the element whose line in a new snapshot holds `line`."""
        lines = [text for text in (await self.session.snapshot()).splitlines() if line in text]
        return {"ref": re.search(r"\[ref=(\w+)\]", lines[nth])[1]}

    def remarks(self):
        return [(remark.kind, remark.text) for remark in self.session.remarks()]

    def hurry(self, seconds=1):
        """Shorten the time limit for what is meant to run into it, once the page is set up."""
        object.__setattr__(self.scope, "action_seconds", seconds)


async def visitor(driver, *origins, run=None, **fields):
    learned = []
    scope = Scope(
        run=run or uuid4().hex,
        instance="case_1",
        origins=Origins.of(origins),
        learn=learned.append,
        **{"action_seconds": 30, **fields},
    )
    return Visitor(await driver.open(scope), scope, learned)


@asynccontextmanager
async def driving(**options):
    driver = BrowserDriver(BrowserOptions(**options))
    try:
        yield driver
    finally:
        await driver.aclose()


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)


def living(*columns):
    """The `columns` of each process that is alive, split at spaces."""
    command = ["ps", "-A", "-ww", "-o", ",".join(f"{name}=" for name in ("stat", *columns))]
    lines = subprocess.check_output(command, text=True, errors="replace").splitlines()
    return [line.split()[1:] for line in lines if not line.lstrip().startswith("Z")]


def browser_of(run):
    """The process id of the browser that was launched for `run`, or None."""
    return next((int(row[0]) for row in living("pid", "args") if tag(run) in row), None)


def group_is_gone(group):
    return [str(group)] not in living("pgid")
