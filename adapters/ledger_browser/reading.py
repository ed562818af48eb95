"""Reading values and taking screenshots."""

from base64 import b64decode
from contextlib import suppress
from typing import Final
from urllib.parse import urlsplit

from msgspec.structs import replace
from playwright.async_api import Error
from playwright.async_api import Locator as Query

from ledger_browser.locating import PASSWORD_FIELDS, Invalid
from ledger_browser.view import View
from ledger_core.drivers import Blocked, Media, Reading, Unreadable
from ledger_core.model.plan import Locator, Read, has_ref

_OF_ANY_NUMBER: Final = ("count", "visible", "texts", "numbers")
# What these read is a state, which the element's wording does not hold.
_STATES: Final = ("count", "visible", "enabled", "checked")
# An animation outlines the element with no change to the document, whatever its CSP.
_MARK: Final = """(all, places) => {
  const marked = places.map(place => all[place]).filter(Boolean);
  marked[0]?.scrollIntoViewIfNeeded();
  const look = { outline: "3px solid #e6007e", outlineOffset: "1px" };
  for (const it of marked) it.animate([look, look], { id: "ledger-mark", fill: "both" });
}"""
_UNMARK: Final = """all => all.flatMap(it => it.getAnimations())
  .forEach(animation => animation.id === "ledger-mark" && animation.cancel())"""


async def read(view: View, wanted: Read) -> Reading:
    get, finder = wanted.get, view.finder()
    if get in ("url", "path", "title"):
        page = await finder.document()
        values = {"url": page.href, "path": urlsplit(page.href).path, "title": page.title}
        return Reading(values[get], page.href)
    if wanted.on is None and get != "text":
        raise Invalid(f"Reading `{get}` needs `on`.")
    if get == "attribute" and not wanted.attribute:
        raise Invalid("Reading `attribute` needs the attribute's name in `attribute`.")
    found = await finder.find(wanted.on or Locator(css="body"), get=get, attribute=wanted.attribute)
    value = found.look.value
    if get not in _OF_ANY_NUMBER:
        holds_input = get in ("value", "number") or wanted.attribute == "value"
        if found.one().password and holds_input and value:
            view.scope.learn(value)
    if sum(len(text.encode(errors="replace")) for text in _texts(value)) > view.scope.max_bytes:
        raise Invalid(f"The text is over {view.scope.max_bytes:,} bytes. Read a part of the page.")
    return Reading(value, found.look.href, found.whole)


async def durable(view: View, wanted: Read) -> Read:
    if wanted.on is None or not has_ref(wanted.on):
        return wanted
    if wanted.get in _STATES and wanted.on.ref is not None:
        return replace(wanted, on=await view.durable(wanted.on))
    tested = _texts((await read(view, wanted)).value)
    if wanted.get not in ("attribute", "value"):
        # The document's text may differ from the rendered one in case, spacing and hidden parts.
        tested += (await view.finder().find(wanted.on, get="sources")).look.value
    return replace(wanted, on=await view.durable(wanted.on, tested))


async def screenshot(view: View, mark: Locator | None) -> Media:
    marked = await _outline(view, mark) if mark else None
    try:
        return Media(await _capture(view), "png")
    finally:
        if marked:
            with suppress(Error):
                await marked.evaluate_all(_UNMARK)


async def _capture(view: View) -> bytes:
    page = view.tabs.active()
    fields = [frame.locator(PASSWORD_FIELDS) for frame in page.frames if frame.url]
    if len(fields) != 1 or await fields[0].evaluate_all("all => all.length"):
        return await page.screenshot(mask=fields, mask_color="#444", caret="initial")
    # With nothing to cover, asking Chromium directly takes half the time.
    devtools = await view.tabs.devtools()
    image = await devtools.send("Page.captureScreenshot", {"optimizeForSpeed": True})
    return b64decode(image["data"])


async def _outline(view: View, mark: Locator) -> Query | None:
    with suppress(Unreadable, Blocked, Error):
        found = await view.finder().find(mark, get="places")
        if found.look.value:
            await found.query.evaluate_all(_MARK, found.look.value)
            return found.query
    return None


def _texts(value: object) -> list[str]:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, list) else []
