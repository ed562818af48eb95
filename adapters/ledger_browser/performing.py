"""Doing an action once, and telling truly how far it got."""

import re
from contextlib import nullcontext, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Final

import anyio
import msgspec
from playwright.async_api import Error, Page, TimeoutError

from ledger_browser import gestures, page_script
from ledger_browser.context import Context
from ledger_browser.downloads import catching
from ledger_browser.errors import EMPTY_ERROR, Invalid, cause, is_lost
from ledger_browser.locating import Element, Found, Question
from ledger_browser.preparing import (
    FORMATS,
    NAVIGATIONS,
    PASSIVE,
    POINTED,
    Target,
    authorization,
    files_of,
)
from ledger_browser.tabs import POLL_SECONDS
from ledger_core.drivers import (
    ActionFailed,
    Intent,
    NotDispatched,
    OutcomeUnknown,
    Performed,
    Unreadable,
)
from ledger_core.errors import LedgerError
from ledger_core.model import wording
from ledger_core.model.origins import Origins, origin_of
from ledger_core.model.plan import Action, Locator
from ledger_core.model.requests import bytes_of, media_type
from ledger_core.model.translation import spoken, tr, tr_noop

# Playwright's call log is the only witness of how far an action got.
_STARTED: Final = re.compile(r"^\s*- (?:\d+ × )?performing \w+ action", re.M)
_LANDED: Final = re.compile(r"^\s*- \w+ action done", re.M)
_OBSTACLE: Final = re.compile(
    r"intercepts pointer events|element is (?:not \w+|outside of the viewport|inert)"
    r"|did not find some options|option being selected is not enabled"
)
# Playwright's words for an obstacle, and ours.
_OBSTACLES: Final = {"element is not stable": tr_noop("it keeps moving")} | {
    it: it
    for it in (
        tr_noop("element is not visible"),
        tr_noop("element is not enabled"),
        tr_noop("element is not editable"),
        tr_noop("element is outside of the viewport"),
        tr_noop("element is inert"),
        tr_noop("did not find some options"),
        tr_noop("option being selected is not enabled"),
    )
}
_NETWORK_FAULT: Final = re.compile(r"net::ERR_(?!ABORTED)\w+")
_DOWNLOAD: Final = "Download is starting"
# The page that the browser shows for an empty answer comes just after the failure.
_ERROR_PAGE_MS: Final = 1000
# What Playwright refuses before it acts, and what to do instead.
_REFUSED: Final = {
    "Unknown key": tr_noop(
        "there is no such key. Keys have names such as Enter, ArrowDown and Control+a"
    ),
    "(?:Element|Node) is not an? |cannot be filled": tr_noop(
        "it is not a field of that kind. Name the field itself, or `click` it"
    ),
    "Malformed value|Cannot type text": tr_noop("the field does not take a value of that form"),
    "Cannot navigate to invalid URL": tr_noop("that is no address that a browser can open"),
    "Non-multiple file input": tr_noop("the field takes only one file"),
}


async def perform(context: Context, intent: Intent, origins: Origins) -> Performed:
    action = intent.action
    if (page := context.tabs.current) is None:
        raise NotDispatched(tr("The page was gone before the action began."))
    deadline, performed = monotonic() + context.scope.action_seconds, Performed()
    context.policy.origins = origins
    try:
        if action.do not in PASSIVE:
            await context.begin_action(leaving=action.do in NAVIGATIONS)
        async with nullcontext() if action.as_ is None else catching(context) as downloads:
            await _act(context, page, intent, deadline)
            if downloads:
                performed = Performed(await downloads.observed(deadline))
        await _arrive(context, action, deadline)
        context.policy.check()
        return performed
    finally:
        context.policy.origins = context.scope.origins


async def _act(context: Context, page: Page, intent: Intent, deadline: float) -> None:
    action, timeout = intent.action, context.scope.action_seconds * 1000
    target = intent.handle if isinstance(intent.handle, Target) else None
    try:
        if action.do == "scroll":
            await gestures.scroll(context, action, target.found if target else None, deadline)
        elif target:
            await _on_element(context, page, action, target, timeout)
        else:
            await _on_page(context, page, action, timeout)
    except Error as error:
        context.policy.check()
        if failure := await _failure(context, page, intent, error):
            raise failure from None


async def _on_element(
    context: Context, page: Page, action: Action, target: Target, timeout: float
) -> None:
    element, pointer = target.found.query(), target.found.one().pointer
    match action.do:
        case "click" | "dblclick" | "hover":
            await getattr(target.found.query(pointer.key if pointer else None), action.do)(
                position=pointer and pointer.position,
                force=pointer and pointer.force,
                modifiers=action.modifiers and list(action.modifiers),
                timeout=timeout,
                **({"button": action.button} if action.button else {}),
            )
        case "check" | "uncheck":
            await gestures.tick(context, action, target.found, timeout)
        case "drag" if target.to:
            await gestures.drag(page, target.found, target.to, timeout)
        case "type":
            await gestures.type_keys(target.found, wording.texts(action.value)[0], timeout)
        case "fill":
            text, example = wording.texts(action.value)[0], FORMATS.get(target.found.one().type)
            await element.fill(text, timeout=timeout)
            # Such a field drops what it cannot parse, without a word.
            if text and example and await element.evaluate_all("([it]) => it?.value === ''"):
                raise ActionFailed(
                    tr(
                        "The field did not take that value. Whatever it shows, write it as "
                        "{example}.",
                        example=example,
                    )
                )
        case "press":
            await element.press(action.key or "", timeout=timeout)
        case "select" if target.options is None:
            await gestures.choose(context, target.found, wording.texts(action.value), timeout)
        case "select":
            await element.select_option(index=target.options, timeout=timeout)
        case "upload":
            if await element.evaluate_all("([it]) => (it?.control ?? it)?.type === 'file'"):
                await element.set_input_files(_to_upload(action), timeout=timeout)
            else:
                async with page.expect_file_chooser(timeout=timeout) as opened:
                    await element.click(timeout=timeout)
                await (await opened.value).set_files(_to_upload(action), timeout=timeout)


def _to_upload(action: Action) -> Any:
    """Playwright takes paths or contents, and no mixture of them."""
    if all(isinstance(it, str) for it in files_of(action)):
        return files_of(action)
    return [
        {"name": Path(it).name, "mimeType": media_type(it), "buffer": Path(it).read_bytes()}
        if isinstance(it, str)
        else {"name": it["name"], "mimeType": it["type"], "buffer": bytes_of(it)}
        for it in files_of(action)
    ]


async def _on_page(context: Context, page: Page, action: Action, timeout: float) -> None:
    match action.do:
        case "goto":
            if action.auth is not None:
                header, _ = authorization(action.auth)
                await context.policy.authorize(origin_of(action.url or ""), header)
            await page.goto(action.url or "", wait_until="domcontentloaded", timeout=timeout)
        case "reload":
            await page.reload(wait_until="domcontentloaded", timeout=timeout)
        case "back":
            if await (await context.tabs.devtools()).previous_url() in (None, "about:blank"):
                raise NotDispatched(tr("This tab has no earlier page to go back to."))
            await page.go_back(wait_until="domcontentloaded", timeout=timeout)
        case "press":
            await page.keyboard.press(action.key or "")
        case "dialog":
            context.tabs.answer_next_dialog(
                action.accept, next(iter(wording.texts(action.value)), None)
            )
        case "switch_tab":
            context.tabs.activate(context.tabs.numbered(-1 if action.tab is None else action.tab))
            await context.tabs.active().bring_to_front()
        case "close_tab":
            await page.close()
        case "wait" if action.on:
            seconds = context.scope.action_seconds if action.seconds is None else action.seconds
            await _wait_until_visible(context, action.on, seconds, action.if_present)
        case "wait":
            await anyio.sleep(action.seconds or 0)


async def _wait_until_visible(
    context: Context, on: Locator, seconds: float, optional: bool
) -> None:
    deadline = monotonic() + seconds
    while True:
        context.policy.check()
        why = ""
        try:
            with context.looking():
                finder = context.finder()
                [found] = await finder.find_together([Question(on, "visible")])
            if not isinstance(found, Found):
                raise found
            if found.look.value or any(it.latest for it in found.look.meanwhile):
                context.awaited.append(finder.path(on))
                return
            if found.require_arrived().has_suggestions:
                why = f" {found.miss()}"
        except Invalid as error:
            raise NotDispatched(str(error)) from None
        except Unreadable as error:
            why = f" {error}"
        if monotonic() >= deadline:
            if optional:
                return
            raise NotDispatched(
                tr(
                    "After {seconds:g} s, {on} is not visible.{why}",
                    seconds=seconds,
                    on=wording.locator(on, spoken()),
                    why=why,
                )
            )
        await anyio.sleep(POLL_SECONDS)


async def _arrive(context: Context, action: Action, deadline: float) -> None:
    """Wait for the tab or the document that the action led to. A slow image fails nothing."""
    with anyio.move_on_after(deadline - monotonic()), suppress(Error, ActionFailed):
        await context.tabs.arrived(deadline - monotonic())
        await context.tabs.devtools()
        loaded = action.do in NAVIGATIONS
        await context.tabs.active().wait_for_load_state("load" if loaded else "domcontentloaded")
    if context.tabs.current is None and action.do not in PASSIVE:
        raise OutcomeUnknown(tr("The page or the browser was lost during the action."))


async def _failure(
    context: Context, page: Page, intent: Intent, error: Error
) -> LedgerError | None:
    """What `error` means for the action; None if the action did its work all the same."""
    action, why, log = intent.action, cause(error), error.message.partition("Call log:")[2]
    if is_lost(error):
        if page.is_closed() and context.tabs.current and _STARTED.search(log):
            return None  # The button of a pop-up closed that pop-up.
        return OutcomeUnknown(
            tr("The page or the browser was lost during the action: {why}.", why=why)
        )
    if why.startswith("strict mode violation"):
        return NotDispatched(
            tr("{description}: a second such element has appeared.", description=intent.worded)
        )
    for sign, remedy in _REFUSED.items():
        if re.search(sign, why):
            return NotDispatched(
                tr("{description}: {cause}.", description=intent.worded, cause=tr(remedy))
            )
    if action.do in NAVIGATIONS and why.startswith(EMPTY_ERROR):
        with suppress(Error):
            await page.wait_for_event("domcontentloaded", timeout=_ERROR_PAGE_MS)
        return None
    if action.do == "goto" and why.startswith(_DOWNLOAD):
        if action.as_ is None:
            remark = tr("{url} is a download, so the page stayed as it was", url=action.url)
            context.remarks.add("warning", remark)
        return None
    if action.do == "goto" and (fault := _NETWORK_FAULT.match(why)):
        return ActionFailed(
            tr("The page did not load ({fault}). Check the address and the server.", fault=fault[0])
        )
    if action.do in NAVIGATIONS and re.search("interrupted by another navigation|ERR_ABORTED", why):
        return ActionFailed(
            tr(
                "{description}: it gave no page, or the page before it went elsewhere first.",
                description=intent.worded,
            )
        )
    if not isinstance(error, TimeoutError):
        failure = OutcomeUnknown if intent.changes_state else ActionFailed
        return failure(
            tr(
                "{description}: the browser could not do it ({why}).",
                description=intent.worded,
                why=why,
            )
        )
    limit = tr("{seconds:g} s", seconds=context.scope.action_seconds)
    if "filechooser" in error.message:
        failure = OutcomeUnknown if context.activity.is_writing() else ActionFailed
        return failure(
            tr(
                "{description}: it opened no file chooser. Name the file input.",
                description=intent.worded,
            )
        )
    if action.on and _never_began(action, log):
        obstacle = [*_OBSTACLE.findall(log)] or [tr("the element is gone")]
        covered = obstacle[-1] == "intercepts pointer events"
        reason = (
            tr("{cover} covers it", cover=await _cover(intent.handle))
            if covered
            else tr(_OBSTACLES.get(obstacle[-1], obstacle[-1]))
        )

        return NotDispatched(
            tr(
                "{description} could not be done within {limit}: {reason}.",
                description=intent.worded,
                limit=limit,
                reason=reason,
            )
        )
    landed = not intent.changes_state or action.do == "reload" or bool(_LANDED.search(log))
    known = landed and not context.activity.is_writing()
    # Until a navigation ends the tab answers nothing, and cleanup may need it.
    with anyio.move_on_after(1), suppress(Error, ActionFailed):
        await (await context.tabs.devtools()).stop_loading()
    failure = ActionFailed if known else OutcomeUnknown
    return failure(
        tr(
            "{description}: there was no answer within {limit}.",
            description=intent.worded,
            limit=limit,
        )
    )


async def _cover(target: object) -> Element | str:
    with anyio.move_on_after(1), suppress(Error):
        assert isinstance(target, Target)
        for found in filter(None, (target.to, target.found)):
            if told := await page_script.call(found.frame, "coverOf", key=found.one().key):
                return msgspec.convert(told, Element)
    return tr("another element")


def _never_began(action: Action, log: str) -> bool:
    if "waiting for" not in log:
        return False
    if action.do in POINTED:
        return not _STARTED.search(log)
    last_lines = "\n".join(log.strip().splitlines()[-5:])
    return "resolved to" not in log or _OBSTACLE.search(last_lines) is not None
