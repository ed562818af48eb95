import threading
from contextlib import suppress

import click

from ledger_cli.shop import serve


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
def main(port: int) -> None:
    """Serve the example shop on loopback until interrupted."""
    try:
        with suppress(KeyboardInterrupt), serve(port) as url:
            click.echo(url)
            threading.Event().wait()
    except OSError as error:
        raise click.ClickException(f"Port {port}: {error.strerror}. Choose another.") from None


if __name__ == "__main__":
    main()
