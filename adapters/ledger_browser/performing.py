"""Doing an action once, and telling truly how far it got."""

import re
from contextlib import suppress
from time import monotonic
from typing import Final

import anyio
from playwright.async_api import Error, Page, TimeoutError

from ledger_browser.locating import TYPED_PASSWORD, Invalid
from ledger_browser.preparing import Aim
from ledger_browser.tabs import POLL_SECONDS
from ledger_browser.view import View, is_lost
from ledger_browser.wording import cause, inputs, target
from ledger_core.drivers import ActionFailed, Intent, NotDispatched, OutcomeUnknown, Unreadable
from ledger_core.errors import LedgerError
from ledger_core.model.origins import Origins
from ledger_core.model.plan import Action, Locator

_NAVIGATIONS: Final = ("goto", "back", "reload")
_POINTED: Final = ("click", "dblclick", "hover", "check", "uncheck")
# Playwright's call log is the only witness of how far an action got.
_STARTED: Final = re.compile(r"^\s*- (?:\d+ × )?performing \w+ action", re.M)
_LANDED: Final = re.compile(r"^\s*- \w+ action done", re.M)
_OBSTACLE: Final = re.compile(
    r"intercepts pointer events|element is (?:not \w+|outside of the viewport|inert)"
    r"|did not find some options|option being selected is not enabled"
)
_NETWORK_FAULT: Final = re.compile(r"net::ERR_(?!ABORTED)\w+")
_REFUSED: Final = re.compile(
    r"strict mode violation|Unknown key|(?:Element|Node) is not an? |Not a checkbox|Malformed value"
    r"|cannot be filled|Cannot type text|Non-multiple file input|Cannot uncheck radio"
)


async def perform(view: View, intent: Intent, origins: Origins) -> None:
    action, seconds = intent.action, view.scope.action_seconds
    if (page := view.tabs.current) is None:
        raise NotDispatched("The page was gone before the action began.")
    deadline = monotonic() + seconds
    view.fence.origins = origins
    try:
        try:
            if isinstance(intent.handle, Aim):
                await _on_element(page, action, intent.handle, seconds * 1000)
            else:
                await _on_page(view, page, action, seconds * 1000)
        except Error as error:
            view.fence.check()
            if failure := await _failure(view, page, intent, error):
                raise failure from None
        finally:
            view.traffic.stir()
        await _arrive(view, action, deadline)
        view.fence.check()
    finally:
        view.fence.origins = view.scope.origins


async def _on_element(page: Page, action: Action, aim: Aim, timeout: float) -> None:
    element = aim.element
    if aim.password and action.do in ("fill", "press"):
        mark = "(all, name) => all.forEach(it => (it.control ?? it).setAttribute(name, ''))"
        await element.evaluate_all(mark, TYPED_PASSWORD)
    match action.do:
        case "fill":
            await element.fill(inputs(action)[0], timeout=timeout)
        case "press":
            await element.press(action.key or "", timeout=timeout)
        case "select":
            await element.select_option(index=aim.options, timeout=timeout)
        case "upload":
            if await element.evaluate_all("([it]) => (it?.control ?? it)?.type === 'file'"):
                await element.set_input_files(inputs(action), timeout=timeout)
            else:
                async with page.expect_file_chooser(timeout=timeout) as opened:
                    await element.click(timeout=timeout)
                await (await opened.value).set_files(inputs(action), timeout=timeout)
        case _:
            await getattr(element, action.do)(timeout=timeout)


async def _on_page(view: View, page: Page, action: Action, timeout: float) -> None:
    match action.do:
        case "goto":
            await page.goto(action.url or "", wait_until="domcontentloaded", timeout=timeout)
        case "reload":
            await page.reload(wait_until="domcontentloaded", timeout=timeout)
        case "back":
            history = await (await view.tabs.devtools()).send("Page.getNavigationHistory")
            earlier = history["entries"][: history["currentIndex"]]
            if not earlier or earlier[-1]["url"] == "about:blank":
                raise NotDispatched("This tab has no earlier page to go back to.")
            await page.go_back(wait_until="domcontentloaded", timeout=timeout)
        case "press":
            await page.keyboard.press(action.key or "")
        case "dialog":
            view.tabs.answer_next_dialog(action.accept, next(iter(inputs(action)), None))
        case "switch_tab":
            view.tabs.activate(view.tabs.numbered(-1 if action.tab is None else action.tab))
            await view.tabs.active().bring_to_front()
        case "close_tab":
            await page.close()
        case "wait" if action.on:
            seconds = view.scope.action_seconds if action.seconds is None else action.seconds
            await _wait_until_visible(view, action.on, seconds, action.if_present)
        case "wait":
            await anyio.sleep(action.seconds or 0)


async def _wait_until_visible(view: View, on: Locator, seconds: float, optional: bool) -> None:
    deadline = monotonic() + seconds
    while True:
        view.fence.check()
        why = ""
        try:
            with view.looking():
                if (await view.finder().find(on, get="visible")).look.value:
                    return
        except Invalid as error:
            raise NotDispatched(str(error)) from None
        except Unreadable as error:
            why = f" {error}"
        if monotonic() >= deadline:
            if optional:
                return
            raise NotDispatched(f"After {seconds:g} s, {target(on)} is not visible.{why}")
        await anyio.sleep(POLL_SECONDS)


async def _arrive(view: View, action: Action, deadline: float) -> None:
    """Wait for the tab or the document that the action led to. A slow image fails nothing."""
    with anyio.move_on_after(deadline - monotonic()), suppress(Error, ActionFailed):
        await view.tabs.arrived(deadline - monotonic())
        await view.tabs.devtools()
        loaded = action.do in _NAVIGATIONS
        await view.tabs.active().wait_for_load_state("load" if loaded else "domcontentloaded")
    if view.tabs.current is None and action.do not in ("wait", "dialog"):
        raise OutcomeUnknown("The page or the browser was lost during the action.")


async def _failure(view: View, page: Page, intent: Intent, error: Error) -> LedgerError | None:
    """What `error` means for the action; None if the action did its work all the same."""
    action, why, log = intent.action, cause(error), error.message.partition("Call log:")[2]
    if is_lost(error):
        if page.is_closed() and view.tabs.current and _STARTED.search(log):
            return None  # The button of a pop-up closed that pop-up.
        return OutcomeUnknown(f"The page or the browser was lost during the action: {why}.")
    if _REFUSED.search(why):
        return NotDispatched(f"{intent.description}: {why.partition(' resolved to')[0]}.")
    if action.do == "goto" and (fault := _NETWORK_FAULT.match(why)):
        return ActionFailed(
            f"The page did not load ({fault[0]}). Check the address and the server."
        )
    if not isinstance(error, TimeoutError):
        known = not intent.changes_state or "did not change its state" in why
        return (ActionFailed if known else OutcomeUnknown)(f"{intent.description}: {why}.")
    limit = f"{view.scope.action_seconds:g} s"
    if action.on and "filechooser" not in error.message and _never_began(action, log):
        obstacle = [*_OBSTACLE.findall(log)] or ["the element is gone"]
        reason = obstacle[-1].replace("intercepts pointer events", "another element covers it")
        return NotDispatched(f"{intent.description} could not be done within {limit}: {reason}.")
    landed = not intent.changes_state or action.do == "reload" or bool(_LANDED.search(log))
    known = landed and not view.traffic.writing()
    # Until a navigation ends the tab answers nothing, and cleanup may need it.
    with anyio.move_on_after(1), suppress(Error, ActionFailed):
        await (await view.tabs.devtools()).send("Page.stopLoading")
    failure = ActionFailed if known else OutcomeUnknown
    return failure(f"{intent.description}: there was no answer within {limit}.")


def _never_began(action: Action, log: str) -> bool:
    if "waiting for" not in log:
        return False
    if action.do in _POINTED:
        return not _STARTED.search(log)
    last_lines = "\n".join(log.strip().splitlines()[-5:])
    return "resolved to" not in log or _OBSTACLE.search(last_lines) is not None
