"""A context's requests: which have failed, and waiting until those under way have ended."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Final

import anyio
from playwright.async_api import BrowserContext, Error, Frame, Page, Request, Response

from ledger_browser.remarks import Remarks

_ENDLESS: Final = ("eventsource", "websocket", "media")
_SCRIPTED: Final = ("fetch", "xhr")
# Lets the page run what is queued: a handler's request starts, a response gets shown.
_TURN: Final = """paint => new Promise(done => {
  if (!paint) return setTimeout(done);
  requestAnimationFrame(() => setTimeout(done));
  setTimeout(done, 100);
})"""


class Traffic:
    def __init__(self, context: BrowserContext, remarks: Remarks) -> None:
        self._remarks = remarks
        # In order of starting, each with the time at which to stop waiting for it.
        self._pending: dict[Request, float] = {}
        self._long_polls: set[str] = set()
        self._changed = asyncio.Event()
        self._stirred = self._answered = False
        context.on("request", self._started)
        context.on("response", self._responded)
        context.on("requestfinished", self._finished)
        context.on("requestfailed", self._failed)

    def stir(self) -> None:
        """Something happened in the page that may yet start a request."""
        self._stirred = True

    def writing(self) -> bool:
        """Whether a request that may change something is still without its answer."""
        return any(request.method not in ("GET", "HEAD") for request in self._under_way())

    async def settle(self, page: Callable[[], Page], seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while True:
                self._changed.clear()
                if waiting := self._under_way():
                    patience = min(self._pending[request] for request in waiting) - monotonic()
                    # Frames go away without a word about their requests, so look again anyway.
                    with anyio.move_on_after(min(patience, 0.25)):
                        await self._changed.wait()
                elif self._stirred:
                    paint, self._stirred, self._answered = self._answered, False, False
                    with suppress(Error):
                        await page().evaluate(_TURN, paint)
                else:
                    return
        for request in self._under_way():
            del self._pending[request]
            if request.method == "GET" and request.resource_type in _SCRIPTED:
                self._long_polls.add(_address(request))
            self._remarks.add(
                "warning", f"{_line(request)} was still under way after {seconds:g} s"
            )

    def _under_way(self) -> list[Request]:
        now = monotonic()
        for request, until in list(self._pending.items()):
            frame = _frame(request)
            if until <= now or (frame and (frame.is_detached() or frame.page.is_closed())):
                self._ended(request)
        return list(self._pending)

    def _started(self, request: Request) -> None:
        polling = request.method == "GET" and _address(request) in self._long_polls
        if request.resource_type not in _ENDLESS and not polling and not _is_icon(request):
            self._pending[request] = math.inf

    def _responded(self, response: Response) -> None:
        request = response.request
        if response.status >= 400 and not _is_icon(request):
            self._remarks.add("failed_request", f"{_line(request)} returned {response.status}")
        if request in self._pending and request.resource_type in _SCRIPTED:
            self._pending[request] = monotonic() + _body_seconds(response.headers)
            self._changed.set()

    def _finished(self, request: Request) -> None:
        if request in self._pending and request.is_navigation_request():
            # What the document before it had asked for is never heard of again.
            for earlier in list(self._pending):
                if earlier is request:
                    break
                if _frame(earlier) is _frame(request):
                    self._ended(earlier)
        self._ended(request)

    def _failed(self, request: Request) -> None:
        # Aborting is what leaving a page does to its requests.
        if request.failure != "net::ERR_ABORTED" and not _is_icon(request):
            self._remarks.add("failed_request", f"{_line(request)} failed: {request.failure}")
        self._ended(request)

    def _ended(self, request: Request) -> None:
        if self._pending.pop(request, None) is not None:
            self._stirred = True
            self._answered |= request.resource_type in _SCRIPTED
            self._changed.set()


def _body_seconds(headers: dict[str, str]) -> float:
    """A stream never ends, and Chromium reports no end for a body that the page leaves unread."""
    if headers.get("content-type", "").startswith("text/event-stream"):
        return 0
    small = 0 < len(headers.get("content-length", "")) < 5
    return 0.2 if small else 2


def _frame(request: Request) -> Frame | None:
    try:
        return request.frame
    except Error:  # A worker's request, or a pop-up's first.
        return None


def _address(request: Request) -> str:
    return request.url.partition("?")[0]


def _is_icon(request: Request) -> bool:
    return _address(request).rpartition("/")[2].startswith(("favicon", "apple-touch-icon"))


def _line(request: Request) -> str:
    return f"{request.method} {request.url}"
