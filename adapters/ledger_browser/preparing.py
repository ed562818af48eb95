"""Before an action: finding its target and saying what it will do, while changing nothing."""

import re
from pathlib import Path
from time import monotonic
from typing import Final

import anyio
from attrs import evolve, frozen
from msgspec.structs import replace
from playwright.async_api import Frame
from playwright.async_api import Locator as Query

from ledger_browser.locating import PASSWORD_FIELDS, Ambiguous, Found, Invalid, Missing
from ledger_browser.tabs import POLL_SECONDS
from ledger_browser.view import View
from ledger_browser.wording import inputs, quoted, sentence, target
from ledger_core.drivers import Intent, NotDispatched, Unreadable
from ledger_core.model.origins import origin_of
from ledger_core.model.plan import Action, Locator, has_ref
from ledger_core.model.values import shortened

_NEEDS: Final = {
    "goto": ("url",), "click": ("on",), "dblclick": ("on",), "hover": ("on",),
    "fill": ("on", "value"), "press": ("key",), "select": ("on", "value"), "check": ("on",),
    "uncheck": ("on",), "upload": ("on", "value"), "wait": (), "back": (), "reload": (),
    "dialog": (), "switch_tab": (), "close_tab": (),
}  # fmt: skip
# Chromium asks before it goes back to the answer to a POST, but a reload sends it again.
_HARMLESS: Final = ("goto", "hover", "wait", "back", "dialog", "switch_tab", "close_tab")
# On a settled page, how long an ambiguous target may take to clear and an optional one to appear.
_BRIEF_SECONDS: Final = 0.5
_TYPES_A_CHARACTER: Final = re.compile(r"(?:Shift\+)?(?:.|Key[A-Z]|(?:Digit|Numpad)\d|Space)", re.S)
_FOCUSED: Final = """() => {
  let element = document.activeElement ?? document.documentElement;
  while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}"""


@frozen
class Aim:
    """An intent's handle."""

    element: Query
    password: bool
    # select: the places of the options to choose.
    options: tuple[int, ...] = ()


async def prepare(view: View, action: Action) -> Intent | None:
    _require_fields(action)
    view.tabs.active()
    view.fence.begin_action()
    try:
        if action.on and (action.do == "press" or "on" in _NEEDS[action.do]):
            return await _on_element(view, action, action.on)
        with view.looking():
            return await _on_page(view, action)
    except Unreadable as error:
        if action.if_present and isinstance(error, Missing):
            return None
        raise NotDispatched(str(error)) from None


def _require_fields(action: Action) -> None:
    if action.do not in _NEEDS:
        raise NotDispatched(f"`{action.do}` is not something that a browser does.")
    for name in _NEEDS[action.do]:
        if getattr(action, name) is None:
            raise NotDispatched(f"`{action.do}` needs `{name}`.")
    if action.do == "wait" and action.on is None and action.seconds is None:
        raise NotDispatched("`wait` needs `on` or `seconds`.")
    if action.do == "fill" and isinstance(action.value, list | tuple | dict):
        raise NotDispatched("The `value` of `fill` is one text.")
    for path in inputs(action) if action.do == "upload" else ():
        if not Path(path).is_file():
            raise NotDispatched(f"There is no file {path} to upload.")


async def _on_page(view: View, action: Action) -> Intent:
    url, password = view.tabs.active().url, False
    if action.do == "goto" and action.url is not None:
        url = action.url
        view.scope.origins.require(url)
    elif action.do == "press":
        url, password = await _focus(view)
    elif action.do == "switch_tab":
        await view.settle(view.scope.action_seconds)
        view.tabs.numbered(-1 if action.tab is None else action.tab)
    elif action.do == "close_tab" and len(view.context.pages) == 1:
        raise NotDispatched("The only tab cannot be closed.")
    elif action.on and has_ref(action.on):
        action = replace(action, on=await view.durable(action.on))
    return _intent(view, action, url, password)


async def _on_element(view: View, action: Action, on: Locator) -> Intent:
    if has_ref(on):
        with view.looking():
            on = await view.durable(on)
    found, aim = await _wait_for_target(view, action, on)
    label = shortened(found.one().label, 80)
    note = f' (it reads "{label}")' if found.partial and label and action.do == "click" else ""
    intent = _intent(view, replace(action, on=on), found.look.href, aim.password)
    return evolve(intent, description=intent.description + note, whole=found.whole, handle=aim)


def _intent(view: View, action: Action, url: str, password: bool) -> Intent:
    typed = inputs(action) if action.do == "fill" else []
    if action.do == "press" and action.key and _TYPES_A_CHARACTER.fullmatch(action.key):
        typed = [action.key]
    secrets = tuple(filter(None, typed)) if password else ()
    # A frame that the page wrote itself has no address of its own.
    where = url if origin_of(url) else view.tabs.active().url
    return Intent(
        action=action,
        description=sentence(action, secret=bool(secrets)),
        changes_state=action.do not in _HARMLESS,
        url=where if origin_of(where) else None,
        secrets=secrets,
    )


async def _wait_for_target(view: View, action: Action, on: Locator) -> tuple[Found, Aim]:
    deadline = monotonic() + view.scope.action_seconds
    settled: float | None = None
    while True:
        try:
            with view.looking():
                get = "options" if action.do == "select" else None
                found = await view.finder(acting=True).find(on, get=get)
            aim = _aim(action, found)
            # The whole match may be on its way yet.
            if settled or (found.anchors_whole and not found.partial):
                return found, aim
        except Invalid:
            raise
        except Unreadable as error:
            view.fence.check()
            optional = action.if_present and isinstance(error, Missing)
            if monotonic() >= deadline:
                raise
            if not (optional or isinstance(error, Ambiguous)):
                await anyio.sleep(POLL_SECONDS)
                continue
            patience = action.seconds if optional and action.seconds is not None else _BRIEF_SECONDS
            if settled and monotonic() >= settled + patience:
                raise
        if settled:
            await anyio.sleep(POLL_SECONDS)
        else:
            await view.settle(deadline - monotonic())
            settled = monotonic()


def _aim(action: Action, found: Found) -> Aim:
    match, what = found.one(), "T" + target(found.on)[1:]
    if match.tag in ("iframe", "frame"):
        raise Invalid(f"{what} is a frame. Name it as the `frame` of an element inside it.")
    only_text = not (found.on.role or found.on.css or found.on.test_id or found.on.label)
    if found.partial and only_text and found.on.text and not match.control:
        raise Missing(f"Nothing matches {target(found.on)}, except words in other text: {match}.")
    # A file input is often hidden behind a styled button.
    if not match.shown and action.do != "upload":
        raise Missing(f"{what} is hidden.")
    if not match.enabled and action.do != "hover":
        raise Unreadable(f"{what} is disabled.")
    if match.readonly and action.do == "fill":
        raise Unreadable(f"{what} is read-only.")
    wanted = inputs(action) if action.do == "select" else []
    options = tuple(_option(what, found.look.value, option) for option in wanted)
    return Aim(found.element(), match.password, options)


def _option(what: str, options: list[list[str]], wanted: str) -> int:
    values, labels = [value for value, _ in options], [label for _, label in options]
    for texts in (labels, values):
        if wanted in texts:
            return texts.index(wanted)
    more = ", …" if len(labels) > 30 else ""
    raise Unreadable(f'{what} has no option "{wanted}". It has {quoted(labels[:30])}{more}.')


async def _focus(view: View) -> tuple[str, bool]:
    """The address of the document that has the keyboard, and whether a password field has."""
    await view.finder().document()
    frame: Frame = view.tabs.active().main_frame
    while True:
        focused = await frame.evaluate_handle(_FOCUSED)
        element = focused.as_element()
        if (inner := await element.content_frame() if element else None) is None:
            password = await focused.evaluate("(it, css) => it.matches(css)", PASSWORD_FIELDS)
            return frame.url, password
        frame = inner
        if view.fence.is_foreign(frame):
            view.scope.origins.require(frame.url)
