"""All that depends on Chromium's switches and its DevTools protocol."""

from base64 import b64decode
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Final

import anyio
from attrs import frozen
from playwright.async_api import Browser, CDPSession, Error, Page

from ledger_browser.origin_policy import OriginPolicy
from ledger_core.model.origins import origin_of

# Chromium renders these for the address bar of each new context, at more cost than most tests.
_ADDRESS_BAR: Final = "WebUIOmniboxPopup,WebUIOmniboxAimPopup"
# It would start a second renderer for each context, which is seldom used.
_SPARE_RENDERER: Final = "SpareRendererForSitePerProcess"
# It would make a new frame and compositor for each page of a site, in place of reusing them.
_FRAME_PER_PAGE: Final = "RenderDocument"
# A test leaves most pages within a second, so only code that is very hot repays optimising.
_V8: Final = (
    "--invocation-count-for-maglev=8000 --invocation-count-for-turbofan=30000 "
    "--min-semi-space-size=16"
)
_SPECULATION_RULES: Final = "application/speculationrules+json"
# Small text stays legible, and a textured page takes a third of the bytes that it does at 80.
_JPEG_QUALITY: Final = 60
SWITCHES: Final = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-first-run", f"--js-flags={_V8}",
    # Of the browser's own toolbar. A page's animations are not affected.
    "--animation-duration-scale=0",
    # preload.js adds these to Playwright's own. Chromium ignores the switch itself.
    f"--also-disable-features={_ADDRESS_BAR},{_SPARE_RENDERER},{_FRAME_PER_PAGE}",
)  # fmt: skip


@frozen
class TabDevTools:
    _session: CDPSession

    @classmethod
    async def attach(cls, page: Page, on_window_open: Callable[[str], None]) -> "TabDevTools":
        session = await page.context.new_cdp_session(page)
        session.on("Page.windowOpen", lambda event: on_window_open(event["url"]))

        def requested(event: dict[str, Any]) -> None:
            # A click with Control or the middle button is told in this way instead.
            if event["disposition"].startswith("new"):
                on_window_open(event["url"])

        session.on("Page.frameRequestedNavigation", requested)
        await session.send("Page.enable")
        return cls(session)

    async def context_id(self) -> str:
        target = await self._session.send("Target.getTargetInfo")
        return str(target["targetInfo"]["browserContextId"])

    async def previous_url(self) -> str | None:
        history = await self._session.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        return earlier[-1]["url"] if earlier else None

    def on_frame(self, note: Callable[[str], None]) -> None:
        """Tell the id of each iframe from now on."""
        self._session.on("Page.frameAttached", lambda event: note(event["frameId"]))

    async def stop_loading(self) -> None:
        await self._session.send("Page.stopLoading")

    async def screenshot(self) -> bytes:
        """A JPEG, in half the time that Playwright takes."""
        how = {"format": "jpeg", "quality": _JPEG_QUALITY}
        image = await self._session.send("Page.captureScreenshot", how)
        return b64decode(image["data"])


class BrowserDevTools:
    """Also holds each context to its origins. What belongs to other people's contexts passes.

    Playwright's routes never see redirect hops, and a page's own interception starts too late for a
    pop-up. So documents are held at the level of the browser, where both show.
    """

    def __init__(self, session: CDPSession) -> None:
        self._session = session
        self._policies: dict[str, OriginPolicy] = {}
        self._lock = anyio.Lock()
        session.on("Fetch.requestPaused", self._decide)
        session.on("Fetch.authRequired", self._decline)

    @classmethod
    async def attach(cls, browser: Browser) -> "BrowserDevTools":
        return cls(await browser.new_browser_cdp_session())

    async def process_id(self) -> int:
        processes = (await self._session.send("SystemInfo.getProcessInfo"))["processInfo"]
        return next(int(process["id"]) for process in processes if process["type"] == "browser")

    async def has_context(self, context_id: str) -> bool:
        contexts = await self._session.send("Target.getBrowserContexts")
        return context_id in contexts["browserContextIds"]

    async def guard(self, context_id: str, policy: OriginPolicy) -> None:
        async with self._lock:
            if not self._policies:
                await self._hold()
            self._policies[context_id], policy.on_credentials = policy, self._hold

    async def _hold(self) -> None:
        answers = {"resourceType": "Other", "requestStage": "Response"}
        # Playwright's routes would carry credentials along a redirect to any origin.
        has_credentials = any(policy.credentials for policy in self._policies.values())
        patterns = [{} if has_credentials else {"resourceType": "Document"}, answers]
        await self._session.send("Fetch.enable", {"patterns": patterns, "handleAuthRequests": True})

    async def release(self, context_id: str) -> None:
        async with self._lock:
            if self._policies.pop(context_id, None) and not self._policies:
                with suppress(Error):
                    await self._session.send("Fetch.disable")

    async def _decide(self, paused: dict[str, Any]) -> None:
        held = {"requestId": paused["requestId"]}
        with suppress(Error):  # The request, or the browser, has gone meanwhile.
            if await self._passes(paused):
                held |= await self._credentials(paused)
                await self._session.send("Fetch.continueRequest", held)
            else:
                # An aborted navigation leaves the page as it was; other reasons show an error page.
                await self._session.send("Fetch.failRequest", {**held, "errorReason": "Aborted"})

    async def _credentials(self, paused: dict[str, Any]) -> dict[str, object]:
        """What to add to a request. A redirect's next hop is held anew, without it."""
        origin, headers = origin_of(paused["request"]["url"]), paused["request"]["headers"]
        is_wanted = any(origin in policy.credentials for policy in self._policies.values())
        is_open = "responseHeaders" not in paused and "authorization" not in map(str.lower, headers)
        policy = await self._policy_of(paused["frameId"]) if is_wanted and is_open else None
        if policy is None or origin not in policy.credentials:
            return {}
        pairs = [*headers.items(), ("Authorization", policy.credentials[origin])]
        return {"headers": [{"name": name, "value": value} for name, value in pairs]}

    async def _policy_of(self, frame_id: str) -> OriginPolicy | None:
        of_iframe = next((it for it in self._policies.values() if frame_id in it.iframes), None)
        return of_iframe or self._policies.get(await self._context_of_tab(frame_id) or "")

    async def _decline(self, challenge: dict[str, Any]) -> None:
        """Cancel the browser's own sign-in box, as a person would, so that the 401 page shows."""
        with suppress(Error):
            ours = await self._policy_of(challenge["frameId"])
            answer = {"response": "CancelAuth" if ours else "Default"}
            reply = {"requestId": challenge["requestId"], "authChallengeResponse": answer}
            await self._session.send("Fetch.continueWithAuth", reply)

    async def _passes(self, paused: dict[str, Any]) -> bool:
        url, frame_id = paused["request"]["url"], paused["frameId"]
        if paused["resourceType"] != "Document":
            # What speculation rules name is fetched with no request that could be held.
            values = (header["value"].lower() for header in paused.get("responseHeaders", ()))
            is_rules = any(value.startswith(_SPECULATION_RULES) for value in values)
            return not is_rules or await self._context_of_tab(frame_id) not in self._policies
        if all(policy.allows(url) for policy in self._policies.values()):
            return True
        if (context_id := await self._context_of_tab(frame_id)) is not None:
            return context_id not in self._policies or self._policies[context_id].admits(url)
        # Chromium announces a request before it holds it, so by now each policy has seen it.
        return not any(policy.stops_frame(url) for policy in self._policies.values())

    async def _context_of_tab(self, frame_id: str) -> str | None:
        """None if the frame is an iframe."""
        with suppress(Error):  # Most iframes are no target of their own.
            found = await self._session.send("Target.getTargetInfo", {"targetId": frame_id})
            if found["targetInfo"]["type"] != "iframe":
                return str(found["targetInfo"].get("browserContextId"))
        return None


@asynccontextmanager
async def download_sizes(browser: Browser) -> AsyncIterator[dict[str, int]]:
    """By address, the least size of each download that begins meanwhile, as it grows."""
    session, urls, sizes = await browser.new_browser_cdp_session(), {}, dict[str, int]()

    def began(event: dict[str, Any]) -> None:
        urls[event["guid"]] = event["url"]

    def grew(event: dict[str, Any]) -> None:
        sizes[urls.get(event["guid"], "")] = max(event["totalBytes"], event["receivedBytes"])

    session.on("Browser.downloadWillBegin", began)
    session.on("Browser.downloadProgress", grew)
    try:
        # Only setting some context's behaviour turns the events on, and then for all contexts.
        spare = await session.send("Target.createBrowserContext", {"disposeOnDetach": True})
        behaviour = {**spare, "behavior": "deny", "eventsEnabled": True}
        await session.send("Browser.setDownloadBehavior", behaviour)
        yield sizes
    finally:
        with anyio.move_on_after(1, shield=True), suppress(Error):
            await session.detach()
