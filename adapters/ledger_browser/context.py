"""One browser context, with all that its actions and reads share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, Final

import anyio
from playwright.async_api import BrowserContext, Error, Frame, Request, Response

from ledger_browser import page_script
from ledger_browser.errors import cause, is_lost
from ledger_browser.locating import Finder, Ref
from ledger_browser.options import BrowserOptions
from ledger_browser.origin_policy import OriginPolicy
from ledger_browser.remarks import Remarks
from ledger_browser.rest import Activity, Next
from ledger_browser.tabs import Tabs
from ledger_core.drivers import ActionFailed, Scope, Unreadable
from ledger_core.model.plan import Locator
from ledger_core.model.translation import tr

_MOST_EARLIER_PAGES: Final = 5


class Context:
    def __init__(
        self,
        context: BrowserContext,
        scope: Scope,
        options: BrowserOptions,
        endless: dict[str | None, set[str]],
    ) -> None:
        self.playwright, self.scope, self.options = context, scope, options
        self.remarks = Remarks(context)
        self.policy = OriginPolicy(scope.origins)
        self.tabs = Tabs(context, self.policy, self.remarks)
        self.activity = Activity(context, self.own_frames, self.remarks, endless)
        # Those of all snapshots so far.
        self.refs: dict[str, Ref] = {}
        self.ref_names: dict[str, str] = {}
        # Locators that have matched whole, so that their absence is not one of wording.
        self.matched: set[Locator] = set()
        # What the step has waited for, and is therefore meant to come and go.
        self.awaited: list[list[dict[str, object]]] = []
        # What its reads have found, which the next step may expect to go.
        self.found: dict[Locator, list[dict[str, object]]] = {}
        self._known: list[list[dict[str, object]]] = []
        self._is_new_step = False
        # What documents that have been left had shown meanwhile, as their script handed it over.
        self._earlier: dict[str, tuple[int, str]] = {}
        self._actions = 0
        self._failed_page: str | None = None
        context.on("request", self._requested)
        context.on("response", self._responded)

    async def install_script(self) -> None:
        await self.playwright.expose_binding(page_script.BINDING, self._take_over)
        await self.playwright.add_init_script(page_script.source(self.options.test_id_attribute))

    def own_frames(self) -> list[Frame]:
        frames = page_script.script_frames(self.tabs.active())
        return [frame for frame in frames if not self.policy.is_foreign(frame)]

    def finder(self, *, acting: bool = False) -> Finder:
        page = self.tabs.active()
        earlier = {
            document: {"latest": action == self._actions, "json": moments}
            for document, (action, moments) in self._earlier.items()
        }
        return Finder(
            page=page,
            origins=self.scope.origins,
            refs=self.refs,
            acting=acting,
            with_titles=self.scope.for_review,
            history={
                "earlier": {} if acting else earlier,
                "awaited": self.awaited,
                "known": self._known,
            },
            empty_answer=self._failed_page,
        )

    async def rest(self, next_: Next, seconds: float = math.inf) -> None:
        """An action waits half the budget, which leaves it the rest to find its target."""
        if not self._actions:
            return
        budget = self.scope.action_seconds
        deadline = monotonic() + min(seconds, budget if next_ == "reading" else budget / 2)
        while await self.activity.rest(deadline - monotonic(), budget / 2, next_):
            # A page may open a tab long after the click, once a request of its own is answered.
            if not await self.tabs.arrived(deadline - monotonic()):
                return
        if next_ == "reading":
            await self.activity.abandon(budget)

    def begin_step(self) -> None:
        self._known += self.found.values()
        self.found.clear()
        self._is_new_step = True

    async def begin_action(self, *, leaving: bool) -> None:
        """What the page starts or shows from now on is the action's doing."""
        forget, self._is_new_step = self._is_new_step, False
        self._actions += 1
        if forget:
            self.tabs.dialogs.clear()
            self._earlier.clear()
            self.awaited.clear()
            self._known.clear()
        # A page that does not answer is about to be replaced, and its successor starts afresh.
        with anyio.move_on_after(2), suppress(Error):
            for frame in self.own_frames() if self._actions > 1 else ():
                await page_script.call(frame, "begin", forget=forget, leaving=leaving)

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Translates what Playwright raises while the page is only being looked at."""
        page = self.tabs.active()
        try:
            yield
        except Error as error:
            # A pop-up that closes itself only hands over to the tab before it.
            if is_lost(error) and self.tabs.active() is page:
                raise ActionFailed(tr("The page is gone: {error}.", error=cause(error))) from None
            raise Unreadable(
                tr("The page could not be read: {error}.", error=cause(error))
            ) from None

    def _take_over(self, source: dict[str, Any], document: object, moments: object) -> None:
        frame = source["frame"]
        if frame and not frame.parent_frame and not self.policy.is_foreign(frame):
            self._earlier[str(document)] = self._actions, str(moments)
            if len(self._earlier) > _MOST_EARLIER_PAGES:
                del self._earlier[next(iter(self._earlier))]

    def _requested(self, request: Request) -> None:
        self.policy.watch(request)
        if _is_for_a_tab(request):
            self._failed_page = None

    def _responded(self, response: Response) -> None:
        if response.status >= 400 and _is_for_a_tab(response.request):
            self._failed_page = response.url


def _is_for_a_tab(request: Request) -> bool:
    with suppress(Error):  # A pop-up has no frame yet.
        return request.is_navigation_request() and not request.frame.parent_frame
    return True
