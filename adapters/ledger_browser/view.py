"""One context as its actions and reads see it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Final

from playwright.async_api import BrowserContext, Error, WebError

from ledger_browser.candidates import Candidates
from ledger_browser.durable import Durables
from ledger_browser.guard import Fence
from ledger_browser.locating import Finder, Invalid
from ledger_browser.options import BrowserOptions
from ledger_browser.remarks import Remarks
from ledger_browser.snapshot import Snapshot
from ledger_browser.tabs import Tabs
from ledger_browser.traffic import Traffic
from ledger_browser.wording import cause
from ledger_core.drivers import ActionFailed, Scope, Unreadable
from ledger_core.model.plan import Locator

_BAD_SELECTOR: Final = ("while parsing", "not a valid selector", "Unknown engine", "Malformed")
_LOST: Final = ("has been closed", "crashed", "Connection closed", "Target closed")


class View:
    def __init__(self, context: BrowserContext, scope: Scope, options: BrowserOptions) -> None:
        self.context, self.scope, self._options = context, scope, options
        self.remarks = Remarks()
        self.fence = Fence(scope.origins)
        self.traffic = Traffic(context, self.remarks)
        self.tabs = Tabs(context, self.fence, self.remarks)
        self.snapshot = Snapshot()
        context.on("request", self.fence.watch)
        context.on("weberror", self._page_error)

    def finder(self, *, acting: bool = False) -> Finder:
        return Finder(self.tabs.active(), self.scope.origins, self.snapshot.nodes, acting)

    async def durable(self, on: Locator, tested: Sequence[str] | None = None) -> Locator:
        candidates = Candidates(self._options.test_id_attribute, tested)
        return await Durables(self.finder(), self.snapshot, candidates).of(on)

    async def settle(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        await self.traffic.settle(self.tabs.active, seconds)
        # A page may open a tab long after the click, once a request of its own is answered.
        if await self.tabs.arrived(deadline - monotonic()):
            await self.traffic.settle(self.tabs.active, deadline - monotonic())

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Translates what Playwright raises while the page is only being looked at."""
        page = self.tabs.active()
        try:
            yield
        except Error as error:
            why = cause(error)
            # A pop-up that closes itself only hands over to the tab before it.
            if is_lost(error) and self.tabs.active() is page:
                raise ActionFailed(f"The page is gone: {why}.") from None
            if any(sign in why for sign in _BAD_SELECTOR):
                raise Invalid(f"The locator cannot be used: {why}.") from None
            raise Unreadable(f"The page could not be read: {why}.") from None

    def _page_error(self, event: WebError) -> None:
        self.remarks.add("page_error", f"{event.error.name or 'Uncaught'}: {event.error.message}")


def is_lost(error: Error) -> bool:
    return any(sign in cause(error) for sign in _LOST)
