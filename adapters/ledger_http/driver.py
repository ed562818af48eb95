"""The driver: connections that all instances share."""

import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from ipaddress import ip_address
from typing import Final

import httpx

from ledger_core.drivers import NotDispatched, Scope
from ledger_http.session import HttpSession

# Servers drop idle connections after as little as two seconds. A request that meets such a drop
# has an unknown outcome and is never resent, so connections are retired well before.
_LIMITS: Final = httpx.Limits(keepalive_expiry=1)


class HttpDriver:
    """Trusts the certificates that httpx does (`SSL_CERT_FILE` names others), and uses the
    environment's proxy for all but loopback. It never reads `.netrc`."""

    name = "http"

    def __init__(self) -> None:
        self._opened: list[httpx.AsyncHTTPTransport] = []
        self._idle: dict[tuple[str, bytes], list[httpx.AsyncHTTPTransport]] = {}

    async def open(self, scope: Scope) -> HttpSession:
        return HttpSession(scope, self._lend)

    async def aclose(self) -> None:
        self._idle.clear()
        while self._opened:
            await self._opened.pop().aclose()

    @contextmanager
    def _lend(self, url: httpx.URL) -> Iterator[httpx.AsyncHTTPTransport]:
        """A transport, and so a connection, for one exchange.

        One transport for all would poll each of its connections at every request.
        """
        idle = self._idle.setdefault((url.scheme, url.netloc), [])
        if not idle:
            self._opened.append(self._transport(url.scheme, _proxy_for(url)))
            idle.append(self._opened[-1])
        transport = idle.pop()
        try:
            yield transport
        finally:
            idle.append(transport)

    def _transport(self, scheme: str, proxy: str | None) -> httpx.AsyncHTTPTransport:
        try:
            # Loading certificates is slow, so plain HTTP gets a context that trusts none.
            context = self._tls if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        except OSError as error:
            raise NotDispatched(
                f"No certificates could be loaded: {error}. Check SSL_CERT_FILE."
            ) from None
        try:
            return httpx.AsyncHTTPTransport(verify=context, proxy=proxy, limits=_LIMITS)
        except (ImportError, ValueError, httpx.InvalidURL):
            raise NotDispatched(
                f"The proxy cannot be used. Set {scheme}_proxy to an http:// URL, "
                "or list the host in no_proxy."
            ) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()


def _proxy_for(url: httpx.URL) -> str | None:
    if _is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
