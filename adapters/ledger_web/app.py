"""The server's addresses, and how a refusal is told."""

from functools import partial
from typing import Final

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ledger_core.errors import LedgerError, NotARun
from ledger_report.text import visible
from ledger_web import actions, files, views
from ledger_web.desk import Desk
from ledger_web.gate import Gate
from ledger_web.rendering import frame, words_in

_ROUTES: Final = (
    ("GET", "/views/runs", views.runs),
    ("GET", "/views/runs/{run}", views.run),
    ("GET", "/views/quarantine", views.quarantine),
    ("GET", "/views/settings", views.settings),
    ("POST", "/actions/review/{run}", actions.review),
    ("POST", "/actions/stop/{run}", actions.stop),
    ("POST", "/actions/rebuild/{run}", actions.rebuild),
    ("POST", "/actions/release", actions.release),
    ("POST", "/actions/doctor", actions.doctor),
    ("GET", "/runs/{run}/progress", views.progress),
    ("GET", "/runs/{run}/preview", views.preview),
    ("GET", f"/runs/{{run}}/{files.REPORT}", files.report),
    ("GET", "/runs/{run}/{name:path}", files.file),
)


def application(desk: Desk) -> ASGIApp:
    def page(_: Request) -> Response:
        # The script puts this ticket in the token's place, so that the address is safe to show.
        return frame(desk.site.language, desk.access.ticket("/"))

    def locked(request: Request) -> Response:
        if request.scope["path"] == "/":
            return frame(desk.site.language, None)
        return PlainTextResponse(words_in(desk.site.language or "en")("session.locked"), 401)

    routes = [Route(path, partial(it, desk), methods=[method]) for method, path, it in _ROUTES]
    app = Starlette(
        routes=[Route("/", page), *routes],
        exception_handlers=dict.fromkeys((LedgerError, OSError, ClientDisconnect), _refused),
    )
    # A redirect would name the address behind the proxy.
    app.router.redirect_slashes = False
    return Gate(app, desk.access, locked)


def _refused(_: Request, error: Exception) -> Response:
    return PlainTextResponse(visible(str(error)), 404 if isinstance(error, NotARun) else 409)
