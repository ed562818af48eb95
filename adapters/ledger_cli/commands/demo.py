from pathlib import Path

import click

from ledger_cli.terminal import inert


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    default="demo-runs",
    show_default=True,
    help="The folder for the demo's runs.",
)
def command(out: Path) -> None:
    """Take the tour, on a bundled shop. It needs no key, no model and no network."""
    from ledger_cli.demo.tour import tour
    from ledger_cli.settings import load_settings

    report = tour(out.absolute(), load_settings().browser)
    click.echo(f"Report: {inert(str(report))}")
