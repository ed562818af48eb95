"""Listening, and running the server until it is told to end."""

import socket
from contextlib import closing
from typing import Final

import uvicorn

from ledger_core.errors import BadInput
from ledger_web.access import LOOPBACK, Access
from ledger_web.app import application
from ledger_web.desk import Desk
from ledger_web.site import Site

_FAREWELL_SECONDS: Final = 1


class Server:
    """It listens from the moment it is made, so `url` can be handed out before `run`."""

    def __init__(self, site: Site, access: Access, host: str = "127.0.0.1", port: int = 0) -> None:
        name = f"[{host}]" if ":" in host else host
        if name not in LOOPBACK and not access.public_url:
            raise BadInput(f"To listen on {host}, give --public-url: the address that people open.")
        if site.root.exists() and not site.root.is_dir():
            raise BadInput(f"{site.root} is a file. Give a folder of runs, or a run's folder.")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise BadInput(f"{error.strerror}. Choose another --port or --host.") from None
        # asyncio leaves this unset on a socket made this way, and each answer would wait 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{name}:{self._socket.getsockname()[1]}/"
        self.url = f"{access.public_url or self.address}?token={access.token}"
        self._desk = Desk(site, access)
        self._server = uvicorn.Server(
            uvicorn.Config(
                application(self._desk),
                ws="none",
                lifespan="off",
                log_level="error",
                # It would hold the token.
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=_FAREWELL_SECONDS,
            )
        )

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C or SIGTERM."""
        with self._socket, closing(self._desk.verdicts):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
