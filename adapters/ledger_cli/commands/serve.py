"""`ledger serve`: the runs of a folder in a web page."""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from ledger_cli.run_flags import out_option
from ledger_cli.terminal import inert

if TYPE_CHECKING:
    from ledger_cli.settings import Settings
    from ledger_web import Site

TOKEN_VARIABLE: Final = "LEDGER_SERVE_TOKEN"
_HIDDEN: Final = "•••"
# Where a URL can hold a credential under any name: before the host, and after the path.
_PRIVATE_IN_URL: Final = re.compile(r"(?<=://).*(?=@)|(?<=[?#]).+", re.S)


@click.command("serve")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@out_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--public-url", metavar="URL", help="The address that people open, behind a proxy.")
@click.option("--language", type=click.Choice(["en", "zh"]), help="By default each run's own.")
def command(
    folder: Path | None,
    out: Path | None,
    port: int,
    host: str,
    public_url: str | None,
    language: str | None,
) -> None:
    """Watch, approve and stop the runs in FOLDER from a web page, and read their reports.

    Prints the page's address. Its token is new at each start, unless LEDGER_SERVE_TOKEN sets it.
    """
    from ledger_cli.settings import load_settings
    from ledger_web import Access, Server

    settings = load_settings({"out": folder or out, "language": language})
    access = Access(os.environ.get(TOKEN_VARIABLE) or None, public_url)
    server = Server(site_of(settings), access, host, port)
    click.echo(inert(f"Serving {settings.out} at {server.address} until Ctrl-C. Open:"), err=True)
    click.echo(server.url)
    server.run()


def site_of(settings: "Settings") -> "Site":
    from ledger_browser import close_orphans
    from ledger_browser.doctor import examine
    from ledger_web import Site

    return Site(
        root=settings.out,
        language=settings.language,
        settings=dict(_shown(settings)),
        doctor=partial(examine, settings.browser),
        close_orphans=close_orphans,
    )


def _shown(section: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting by its name in ledger.toml, with nothing that could be a credential."""
    import attrs

    for field in attrs.fields(type(section)):
        name, value = prefix + field.name, getattr(section, field.name)
        if attrs.has(type(value)):
            yield from _shown(value, f"{name}.")
        elif isinstance(value, dict) and value:
            for key, item in value.items():
                # A server's command, variables and headers can hold one anywhere.
                yield f"{name}.{key}", _text(item) if isinstance(item, tuple) else _HIDDEN
        else:
            yield name, _HIDDEN if value and not field.repr else _text(value)


def _text(value: object) -> str:
    from ledger_core.store.redaction import Redactor

    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, str | Path):
        return Redactor().text(_PRIVATE_IN_URL.sub(_HIDDEN, str(value)))
    return "" if value in (None, {}) else json.dumps(value)
