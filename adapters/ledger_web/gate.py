"""The one gate that every request passes, and the headers that every response leaves with."""

from collections.abc import Callable
from typing import Final

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ledger_web.access import TOKEN_HEADER, Access

# Unless a response brings its own policy, it has no origin and can reach nothing but our media.
_HEADERS: Final = {
    "Content-Security-Policy": (
        "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
        "style-src 'unsafe-inline'; img-src 'self' data:; media-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_READING: Final = ("GET", "HEAD")


class Gate:
    """`locked` answers a request that has neither the token nor a ticket."""

    def __init__(self, app: ASGIApp, access: Access, locked: Callable[[Request], Response]) -> None:
        self._app, self._access, self._locked = app, access, locked

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        access, query = self._access, request.query_params
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not access.is_our_host(host):
            return _forbidden("This host name is not the server's.")
        reading = request.method in _READING
        ticketed = reading and access.is_ticket(query.get("ticket", ""), request.scope["path"])
        # "null" is the origin of a sandboxed report.
        if not (origin is None or access.is_our_origin(origin, host)) and not (
            ticketed and origin == "null"
        ):
            return _forbidden("The request comes from a page that is not the server's.")
        token = request.headers.get(TOKEN_HEADER) or query.get("token", "")
        if not (ticketed or access.is_token(token)):
            return self._locked(request)
        return None


def _forbidden(cause: str) -> Response:
    return PlainTextResponse(f"{cause} Behind a proxy, start it with --public-url.", 403)
