"""Who may ask for what: the token, tickets, and the hosts and origins that are ours.

There is no cookie. A browser sends one to every port of a host, the app under test included.
"""

import os
import re
import secrets
from hashlib import sha256
from typing import Final
from urllib.parse import urlsplit

from itsdangerous import BadData, URLSafeTimedSerializer

from ledger_core.errors import BadInput

TOKEN_HEADER: Final = "X-Ledger-Token"
TICKET_SECONDS: Final = 24 * 60 * 60
LOOPBACK: Final = ("127.0.0.1", "localhost", "[::1]")
_DEFAULT_PORTS: Final = {"http": ":80", "https": ":443"}
_PUBLIC_URL: Final = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?(/[^?#\s]*)?", re.I)


class Access:
    def __init__(self, token: str | None = None, public_url: str | None = None) -> None:
        if token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{20,}", token):
            raise BadInput("The server's token must be 20 or more letters, digits or . _ ~ -")
        if public_url is not None and not _PUBLIC_URL.fullmatch(public_url):
            raise BadInput("Write the public URL like https://example.test/ledger/, with no query.")
        self.token = token or secrets.token_urlsafe(24)
        self.public_url = public_url and public_url.rstrip("/") + "/"
        self._public_origin = _origin(public_url) if public_url else None
        # Its own key, so that tickets end with the process even if the token is kept.
        self._tickets = URLSafeTimedSerializer(
            os.urandom(32), signer_kwargs={"digest_method": sha256}
        )

    def is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.token.encode())

    def ticket(self, path: str) -> str:
        """Lets its holder read `path`, which starts at the server's root, and nothing else."""
        return self._tickets.dumps(path)

    def is_ticket(self, offered: str, path: str) -> bool:
        try:
            return bool(self._tickets.loads(offered, max_age=TICKET_SECONDS) == path)
        except BadData:
            return False

    def is_our_host(self, host: str) -> bool:
        """By name alone: a tunnel may change the port, and a foreign site cannot have the name."""
        public = [_name(self._public_origin.partition("//")[2])] if self._public_origin else []
        return _name(host) in (*LOOPBACK, *public)

    def is_our_origin(self, origin: str, host: str) -> bool:
        direct = _name(host) in LOOPBACK and origin == f"http://{host}"
        return direct or origin == self._public_origin


def _name(host: str) -> str:
    return re.sub(r":\d+\Z", "", host.lower())


def _origin(url: str) -> str:
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(_DEFAULT_PORTS[parts.scheme])}"
