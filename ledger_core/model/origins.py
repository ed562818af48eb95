"""The origins that a run may reach."""

import re
from collections.abc import Iterable
from typing import Final
from urllib.parse import urlsplit

from attrs import frozen

from ledger_core.errors import BadInput, LedgerError
from ledger_core.model.values import shortened

_PORTS: Final = {"http": 80, "https": 443}
_URL: Final = re.compile(
    r"https?://(?:[!$-.0->A-~]+@)?(?:\[[0-9a-f:]+\]|[a-z0-9_.-]+)(?::[0-9]+)?", re.I
)


class Blocked(LedgerError):
    """The target is outside what the operator allowed. That is BLOCKED, never FAIL."""


def origin_of(url: str) -> str | None:
    """`scheme://host[:port]` in one spelling, or None if `url` is not a plain http(s) URL."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    # A browser ends the host at a backslash and an HTTP client does not, so they would disagree.
    if parts.scheme not in _PORTS or not host or "\\" in parts.netloc:
        return None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def origins_in(text: str) -> list[str]:
    """The origins of the URLs written in `text`."""
    return [origin for url in _URL.findall(text) if (origin := origin_of(url.rstrip(".")))]


@frozen
class Origins:
    allowed: frozenset[str]
    # Set when `allowed` was narrowed for an action that carries this pinned secret.
    secret: str | None = None

    @classmethod
    def of(cls, urls: Iterable[str]) -> "Origins":
        allowed = set()
        for url in urls:
            if (origin := origin_of(url)) is None:
                raise BadInput(f"{url!r} is not an origin. Write it like https://shop.example.")
            allowed.add(origin)
        return cls(frozenset(allowed))

    def require(self, url: str) -> None:
        """Raise `Blocked`, with the flag that would allow it, unless `url` may be reached."""
        origin = origin_of(url)
        if origin is None:
            raise Blocked(f"Only http and https URLs can be reached, not {shortened(url, 2000)!r}.")
        if origin in self.allowed:
            return
        if self.secret:
            raise Blocked(
                f"The secret {self.secret} may not be sent to {origin}. "
                "To allow it, add that origin to secret_origins in ledger.toml."
            )
        raise Blocked(
            f"{origin} is not an allowed origin. To allow it, add: --allow-origin {origin}"
        )
