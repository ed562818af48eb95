"""Putting the adapters together for a run: case files in, drivers, reports out."""

import logging
import os
from pathlib import Path

import ledger_cases
from ledger_browser import BrowserDriver
from ledger_browser.video import missing_encoder
from ledger_cli.hints import newest_run_in
from ledger_cli.installed_drivers import installed_drivers
from ledger_cli.settings import Settings
from ledger_cli.terminal import warn
from ledger_core import BadInput, LedgerError, Result, verify
from ledger_core.drivers import Driver
from ledger_core.engine import Finished
from ledger_core.engine.replaying import REPLAY
from ledger_core.model.plan import Plan
from ledger_http import HttpDriver
from ledger_mcp.driver import McpDriver


def log_to_stderr() -> None:
    """Show diagnostics at the level that LEDGER_LOG names, if it does."""
    if name := os.environ.get("LEDGER_LOG"):
        if name.upper() not in logging.getLevelNamesMapping():
            raise BadInput(f"LEDGER_LOG={name} is no level. Use info or warning.")
        logging.getLogger("ledger").addHandler(logging.StreamHandler())
        logging.getLogger("ledger").setLevel(name.upper())


def warn_if_no_encoder(settings: Settings) -> None:
    if settings.video and (cause := missing_encoder()):
        warn(f"There will be no video. {cause}")


def limits(settings: Settings) -> ledger_cases.Limits:
    return ledger_cases.Limits(
        instances=settings.budgets.instances, file_bytes=settings.budgets.bytes
    )


def load_plan(path: Path, data: Path | None, encoding: str, settings: Settings) -> Plan:
    """A case file, a JSON plan, or the replay of the run in a folder."""
    if path.is_dir():
        if not (path / REPLAY).is_file():
            raise BadInput(
                f"{path} has no {REPLAY}. Only a plan's sealed run, or an agent's run, leaves "
                f"one. Give that run's folder, or a case file.{newest_run_in(path)}"
            )
        path /= REPLAY
    return ledger_cases.load(
        path, data=data, encoding=encoding, base_url=settings.base_url, limits=limits(settings)
    )


def drivers(settings: Settings) -> list[Driver]:
    """Fresh drivers for one run. None starts anything before it is used."""
    servers = [McpDriver(name, server) for name, server in settings.mcp_servers.items()]
    return [HttpDriver(), BrowserDriver(settings.browser), *installed_drivers(), *servers]


def conclude(finished: Finished) -> tuple[Result, Path | None]:
    """Verify a sealed run against the head that we kept, and write its reports into it."""
    from ledger_report import write_reports

    result = verify(finished.directory, head=finished.head, detail=True)
    try:
        return result, write_reports([result], result.path)[0]
    except (LedgerError, OSError) as error:
        warn(f"There is no report: {error}")
        return result, None
