"""The origin guard: no document is requested from an origin that is not allowed.

Playwright's routes never see redirect hops, and a page's own interception starts too late for a
pop-up. So documents are held at the level of the browser, where both show.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import urldefrag

import anyio
from playwright.async_api import CDPSession, Error, Frame, Request

from ledger_core.drivers import Blocked
from ledger_core.model.origins import Origins, origin_of


class Fence:
    """What one context may reach, and the refusal that it has run into."""

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.refusal: str | None = None
        self._reported = False
        # Where iframes are trying to go, and may not.
        self._escapes: set[str] = set()

    def allows(self, url: str) -> bool:
        return origin_of(url) in self.origins.allowed

    def is_foreign(self, frame: Frame | None) -> bool:
        """Whether `frame` shows, or lies in, a site that is not allowed."""
        while frame:
            if origin_of(frame.url) and not self.allows(frame.url):
                return True
            frame = frame.parent_frame
        return False

    def hold(self, url: str) -> bool:
        """Whether `url` may be reached. If not, the refusal is kept for `check`."""
        try:
            self.origins.require(url)
        except Blocked as refusal:
            self.refusal, self._reported = str(refusal), False
            return False
        return True

    def check(self) -> None:
        if self.refusal:
            self._reported = True
            raise Blocked(self.refusal)

    def begin_action(self) -> None:
        """A refusal that has been reported ends here, so that cleanup can still use the page."""
        if self._reported:
            self.refusal, self._reported = None, False
        self.check()

    def watch(self, request: Request) -> None:
        """Note an iframe on its way out. An embedded site is a sub-resource and loads freely;
        a form post, or leaving an allowed document, is a navigation."""
        if not request.is_navigation_request() or self.allows(request.url):
            return
        with suppress(Error):  # A pop-up has no frame yet.
            frame = request.frame
            leaving = request.method != "GET" or self.allows(frame.url)
            if frame.parent_frame and leaving and not self.is_foreign(frame):
                self._escapes.add(urldefrag(request.url).url)

    def stops_frame(self, url: str) -> bool:
        if url not in self._escapes:
            return False
        self._escapes.remove(url)
        return not self.hold(url)


class Guard:
    """One for each browser. What belongs to other people's contexts passes, and is not kept."""

    def __init__(self, devtools: CDPSession) -> None:
        self._devtools = devtools
        self._fences: dict[str, Fence] = {}
        self._lock = anyio.Lock()
        devtools.on("Fetch.requestPaused", self._decide)

    async def add(self, context_id: str, fence: Fence) -> None:
        async with self._lock:
            if not self._fences:
                patterns = [{"resourceType": "Document"}]
                await self._devtools.send("Fetch.enable", {"patterns": patterns})
            self._fences[context_id] = fence

    async def remove(self, context_id: str) -> None:
        async with self._lock:
            if self._fences.pop(context_id, None) and not self._fences:
                with suppress(Error):
                    await self._devtools.send("Fetch.disable")

    async def _decide(self, paused: dict[str, Any]) -> None:
        held = {"requestId": paused["requestId"]}
        with suppress(Error):  # The request, or the browser, has gone meanwhile.
            if await self._passes(paused["request"]["url"], paused["frameId"]):
                await self._devtools.send("Fetch.continueRequest", held)
            else:
                # An aborted navigation leaves the page as it was; other reasons show an error page.
                await self._devtools.send("Fetch.failRequest", {**held, "errorReason": "Aborted"})

    async def _passes(self, url: str, frame_id: str) -> bool:
        if all(fence.allows(url) for fence in self._fences.values()):
            return True
        with suppress(Error):  # Most iframes are no target of their own.
            found = await self._devtools.send("Target.getTargetInfo", {"targetId": frame_id})
            if found["targetInfo"]["type"] != "iframe":
                fence = self._fences.get(found["targetInfo"].get("browserContextId"))
                return fence is None or fence.hold(url)
        # Chromium announces a request before it holds it, so by now `Fence.watch` has seen it.
        return not any(fence.stops_frame(url) for fence in self._fences.values())
