"""The actions that take several moves: ticking, choosing, typing, dragging and scrolling."""

from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import Final

import anyio
from playwright.async_api import Error, Page
from playwright.async_api import Locator as Query

from ledger_browser import page_script
from ledger_browser.context import Context
from ledger_browser.errors import Missing
from ledger_browser.locating import Found, Match, as_subject
from ledger_browser.preparing import BRIEF_SECONDS
from ledger_browser.tabs import POLL_SECONDS
from ledger_core.drivers import ActionFailed, NotDispatched, OutcomeUnknown, Unreadable
from ledger_core.model.plan import Action, Locator
from ledger_core.model.translation import tr

# A page tells a drag from a click once the pointer has gone some pixels with the button down.
_PULL: Final = (3, 7, 12)
_APPROACH: Final = (-2, -1, 0)
_OPTION: Final = ("option", "menuitem")


async def tick(context: Context, action: Action, found: Found, timeout: float) -> None:
    wanted = action.do == "check"
    if (spot := await page_script.call(found.frame, "tickSpot", key=found.one().key)) is None:
        raise NotDispatched(tr("It is not a checkbox, radio button or switch, so `click` it."))
    if spot["checked"] is wanted:
        return
    if spot["radio"] and not wanted:
        raise NotDispatched(tr("A radio button is cleared only by choosing another."))
    await found.query(spot["key"]).click(position=spot["position"], timeout=timeout)
    # A box may wait for its server's word. One that is gone has moved with its row or its page.
    for _ in range(2):
        try:
            if await page_script.call(found.frame, "ticked", key=found.one().key) in (wanted, None):
                return
        except Error:
            return
        await context.rest("acting")
    raise ActionFailed(tr("It was clicked, and did not change its state."))


async def choose(context: Context, box: Found, wanted: Sequence[str], timeout: float) -> None:
    """In a drop-down that a script draws, the options are there only once it is open."""
    for number, text in enumerate(wanted):
        # What is shown beforehand belongs to another list, unless this one is open already.
        is_open = await page_script.call(box.frame, "isOpen", key=box.one().key)
        others = [] if is_open else [it.key for it in await _options(context, box, text)]
        if not is_open:
            await box.query().click(timeout=timeout)
            await context.rest("acting")
        options = [it for it in await _options(context, box, text) if it.key not in others]
        if len(options) != 1:
            raise (ActionFailed if number else NotDispatched)(
                tr(
                    'The drop-down is open, and shows {count} options named "{wanted}". Click the '
                    "one that is meant.",
                    count=len(options),
                    wanted=text,
                )
            )
        await box.query(options[0].key).click(timeout=timeout)


async def _options(context: Context, box: Found, name: str) -> list[Match]:
    with context.looking():
        finder = context.finder(acting=True)
        found = [
            await finder.find(Locator(role=it, name=name, frame=box.on.frame)) for it in _OPTION
        ]
    return [it for each in found for it in each.look.matches if it.shown]


async def type_keys(found: Found, text: str, timeout: float) -> None:
    # Otherwise the keys would go to whatever has the keyboard, which may show a password.
    if not await page_script.call(found.frame, "takeKeyboard", key=found.one().key):
        raise NotDispatched(tr("It does not take the keyboard. Name the field itself."))
    await found.query().press_sequentially(text, timeout=timeout)


async def drag(page: Page, source: Found, target: Found, timeout: float) -> None:
    """As a hand does it, which serves HTML's own drag and drop and scripts that follow the pointer.

    The pointer jumps to the target, since a sortable list would react to all that lies between.
    """
    await target.query().hover(trial=True, timeout=timeout)
    await source.query().hover(timeout=timeout)
    x, y = await _middle(page, source.query(), timeout)
    try:
        await page.mouse.move(x, y)
        await page.mouse.down()
        for pixels in _PULL:
            await _move(page, x + pixels, y + pixels / 3)
        await target.query().scroll_into_view_if_needed(timeout=timeout)
        x, y = await _middle(page, target.query(), timeout)
        for pixels in _APPROACH:
            await _move(page, x + pixels, y)
    except (Error, NotDispatched):
        with anyio.move_on_after(1), suppress(Error):
            await page.keyboard.press("Escape")
            await page.mouse.up()
        raise OutcomeUnknown(
            tr("The drag began, and then its target could not be reached.")
        ) from None
    await page.mouse.up()


async def _middle(page: Page, element: Query, timeout: float) -> tuple[float, float]:
    """Of the part that is in the window."""
    if (box := await element.bounding_box(timeout=timeout)) is None or not page.viewport_size:
        raise NotDispatched(tr("The element is gone."))
    right = min(box["x"] + box["width"], page.viewport_size["width"])
    bottom = min(box["y"] + box["height"], page.viewport_size["height"])
    return (max(box["x"], 0) + right) / 2, (max(box["y"], 0) + bottom) / 2


async def _move(page: Page, x: float, y: float) -> None:
    await page.mouse.move(x, y)
    await page_script.call(page.main_frame, "redrawn")


async def scroll(context: Context, action: Action, pane: Found | None, deadline: float) -> None:
    if not isinstance(action.to, Locator):
        await _scroll(context, pane, action.to)
        return
    wrapped, stuck_since = False, None
    while True:
        context.policy.check()
        try:
            with context.looking():
                found = await context.finder(acting=True).find(action.to)
            if not found.one().shown:
                raise Missing(tr("{what} is hidden.", what=as_subject(action.to)))
        except Missing as missing:
            why = str(missing)
        except Unreadable as refusal:
            raise NotDispatched(str(refusal)) from None
        else:
            await _scroll(context, found, None)
            return
        if monotonic() >= deadline:
            limit = tr("{seconds:g} s", seconds=context.scope.action_seconds)
            raise NotDispatched(
                tr("After {limit} of scrolling there is still more. {why}", limit=limit, why=why)
            )
        if await _scroll(context, pane, "on"):
            stuck_since = None
        elif monotonic() < (stuck_since := stuck_since or monotonic()) + BRIEF_SECONDS:
            await anyio.sleep(POLL_SECONDS)
        # A virtual list has dropped what lies before the place where it stood.
        elif wrapped or not await _scroll(context, pane, "start"):
            raise NotDispatched(tr("It was scrolled from end to end. {why}", why=why))
        else:
            wrapped, stuck_since = True, None
        await context.rest("acting", deadline - monotonic())


async def _scroll(context: Context, element: Found | None, to: str | None) -> bool:
    frame = element.frame if element else context.tabs.active().main_frame
    return bool(await page_script.call(frame, "scroll", key=element and element.one().key, to=to))
