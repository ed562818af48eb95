"""Before an action: finding its target and saying what it will do, while changing nothing."""

import re
from difflib import get_close_matches
from pathlib import Path
from time import monotonic
from typing import Final

import anyio
from attrs import evolve, frozen
from msgspec.structs import replace

from ledger_browser import page_script
from ledger_browser.context import Context
from ledger_browser.durable import durable_locator
from ledger_browser.errors import Ambiguous, Invalid, Missing
from ledger_browser.locating import Found, as_subject
from ledger_browser.tabs import POLL_SECONDS
from ledger_core.drivers import Intent, NotDispatched, Unreadable
from ledger_core.masking import basic_secrets, basic_token
from ledger_core.model import wording
from ledger_core.model.origins import origin_of
from ledger_core.model.plan import Action, Locator, has_ref
from ledger_core.model.seen_text import as_seen
from ledger_core.model.translation import spoken, tr
from ledger_core.model.validation import needed_fields
from ledger_core.model.values import shortened

# Chromium asks before it goes back to the answer to a POST, but a reload sends it again.
_HARMLESS: Final = ("goto", "hover", "scroll", "wait", "back", "dialog", "switch_tab", "close_tab")
# On a page at rest, how long an ambiguous target may take to clear and an optional one to appear.
BRIEF_SECONDS: Final = 0.5
_MOST_OPTIONS: Final = 30
_TYPES_A_CHARACTER: Final = re.compile(r"(?:Shift\+)?(?:.|Key[A-Z]|(?:Digit|Numpad)\d|Space)", re.S)
NAVIGATIONS: Final = ("goto", "back", "reload")
POINTED: Final = ("click", "dblclick", "hover", "check", "uncheck", "drag")
FORMATS: Final = {
    "date": "2030-12-31", "time": "23:59", "datetime-local": "2030-12-31T23:59",
    "month": "2030-12", "week": "2030-W52",
}  # fmt: skip
_TYPING: Final = ("fill", "type")
# These leave the page alone, so they need not wait for it.
PASSIVE: Final = ("wait", "dialog")


@frozen
class Target:
    """An intent's handle."""

    found: Found
    # select: the places of the options to choose. None in a drop-down that a script draws.
    options: tuple[int, ...] | None = ()
    # drag: where to drop it.
    to: Found | None = None


async def prepare(context: Context, action: Action) -> Intent | None:
    _require_fields(action)
    context.tabs.active()
    context.policy.begin_action()
    deadline = monotonic() + context.scope.action_seconds
    if action.do not in PASSIVE:
        await context.rest("leaving" if action.do in NAVIGATIONS else "acting")
    try:
        if isinstance(action.to, Locator) and has_ref(action.to):
            with context.looking():
                action = replace(action, to=await durable_locator(context, action.to))
        if action.on and (action.do in ("press", "scroll") or "on" in needed_fields(action.do)):
            return await _on_element(context, action, action.on, deadline)
        with context.looking():
            return await _on_page(context, action)
    except Unreadable as error:
        if action.if_present and isinstance(error, Missing):
            return None
        raise NotDispatched(str(error)) from None


def _require_fields(action: Action) -> None:
    if action.do in ("read", "request", "call"):
        raise NotDispatched(tr("`{do}` is not something that a browser does.", do=action.do))
    for name in needed_fields(action.do):
        if getattr(action, name) is None:
            raise NotDispatched(tr("`{do}` needs `{name}`.", do=action.do, name=name))
    if action.do == "wait" and action.on is None and action.seconds is None:
        raise NotDispatched(tr("`wait` needs `on` or `seconds`."))
    if action.do in _TYPING and isinstance(action.value, list | tuple | dict):
        raise NotDispatched(tr("The `value` of `{do}` is one text.", do=action.do))
    for path in files_of(action) if action.do == "upload" else ():
        if isinstance(path, str) and not Path(path).is_file():
            raise NotDispatched(tr("There is no file {path} to upload.", path=path))


def files_of(action: Action) -> list[str | dict[str, str]]:
    """What an upload sends: paths, and files that are given by `name`, `type` and `body`."""
    given = action.value if isinstance(action.value, list | tuple) else [action.value]
    return [it if isinstance(it, dict) else str(it) for it in given if it is not None]


async def _on_page(context: Context, action: Action) -> Intent:
    url, password, names = context.tabs.active().url, False, tuple[str, ...]()
    if action.do == "goto" and action.url is not None:
        url = action.url
        context.scope.origins.require(url)
    elif action.do == "press":
        url, password, names = await _focus(context)
    elif action.do == "switch_tab":
        context.tabs.numbered(-1 if action.tab is None else action.tab)
    elif action.do == "close_tab" and len(context.playwright.pages) == 1:
        raise NotDispatched(tr("The only tab cannot be closed."))
    elif action.on and has_ref(action.on):
        action = replace(action, on=await durable_locator(context, action.on))
    intent = evolve(_intent(context, action, url, password), names=names)
    return evolve(intent, secrets=authorization(action.auth)[1]) if action.auth else intent


def authorization(auth: str | tuple[str, str]) -> tuple[str, tuple[str, ...]]:
    """The header's value, and what is secret in it."""
    if isinstance(auth, str):
        return f"Bearer {auth}", (auth,)
    return f"Basic {basic_token(*auth)}", (*basic_secrets(*auth), basic_token(*auth))


async def _on_element(context: Context, action: Action, on: Locator, deadline: float) -> Intent:
    if has_ref(on):
        with context.looking():
            on = await durable_locator(context, on)
    target = await _wait_for_target(context, action, on, deadline)
    look, match = target.found.look, target.found.one()
    context.matched.add(replace(on, within=None))
    label = shortened(match.label, 80)
    note = f' (it reads "{label}")' if look.partial and label and action.do == "click" else ""
    intent = _intent(context, replace(action, on=on), look.href, match.password)
    chosen = [look.value[place][1] for place in target.options or ()]
    names = (*match.names, *(wording.texts(action.value) if target.options is None else chosen))
    if action.do == "drag" and isinstance(action.to, Locator):
        to = (await _wait_for_target(context, Action("hover"), action.to, deadline)).found
        if to.one().key == match.key:
            raise Invalid(tr("`on` and `to` are the same element."))
        target, names = evolve(target, to=to), (*names, *to.one().names)
    return evolve(
        intent,
        description=intent.description + note,
        names=names,
        row=match.row,
        handle=target,
        in_form=match.in_form,
        is_link=match.is_link,
        writes=match.writes,
        role=match.role,
        titles=match.titles,
    )


def _intent(context: Context, action: Action, url: str, password: bool) -> Intent:
    typed = wording.texts(action.value) if action.do in _TYPING else []
    if action.do == "press" and action.key and _TYPES_A_CHARACTER.fullmatch(action.key):
        typed = [action.key]
    secrets = tuple(filter(None, typed)) if password else ()
    # A frame that the page wrote itself has no address of its own.
    where = url if origin_of(url) else context.tabs.active().url
    return Intent(
        action=action,
        description=wording.action(_as_told(action), secret=bool(secrets)),
        changes_state=action.do not in _HARMLESS,
        url=where if origin_of(where) else None,
        secrets=secrets,
    )


def _as_told(action: Action) -> Action:
    """Its target is there, and the folder of an upload is this machine's own affair."""
    names = [Path(it).name if isinstance(it, str) else it for it in files_of(action)]
    return replace(action, if_present=False, value=names if action.do == "upload" else action.value)


async def _wait_for_target(
    context: Context, action: Action, on: Locator, deadline: float
) -> Target:
    rested, late = monotonic(), False
    while True:
        try:
            with context.looking():
                get = "options" if action.do == "select" else None
                target = _target(action, await context.finder(acting=True).find(on, get))
            if not late or monotonic() >= deadline:
                return target
            # Whatever has brought the target may still be setting it up.
            await context.rest("acting", deadline - monotonic())
            late = False
        except Invalid:
            raise
        except Unreadable as error:
            context.policy.check()
            optional = action.if_present and isinstance(error, Missing)
            patience = action.seconds if optional and action.seconds is not None else BRIEF_SECONDS
            brief = optional or isinstance(error, Ambiguous)
            if monotonic() >= (min(deadline, rested + patience) if brief else deadline):
                raise
            late = True
            await anyio.sleep(POLL_SECONDS)


def _target(action: Action, found: Found) -> Target:
    match, what = found.one(), as_subject(found.on)
    if match.tag in ("iframe", "frame"):
        raise Invalid(
            tr("{what} is a frame. Name it as the `frame` of an element inside it.", what=what)
        )
    only_text = not (found.on.role or found.on.css or found.on.test_id or found.on.label)
    if found.look.partial and only_text and found.on.text and not match.control:
        raise Missing(
            tr(
                "Nothing matches {on}, except words in other text: {match}.",
                on=wording.locator(found.on, spoken()),
                match=match,
            )
        )
    # A file input is often hidden behind a styled button.
    if not match.shown and action.do != "upload":
        raise Missing(tr("{what} is hidden.", what=what))
    if not match.enabled and action.do not in ("hover", "scroll"):
        raise Unreadable(tr("{what} is disabled.", what=what))
    if match.readonly and action.do in _TYPING:
        raise Unreadable(tr("{what} is read-only.", what=what))
    if action.do == "fill" and (example := FORMATS.get(match.type)):
        form, text = re.sub(r"\d", "[0-9]", example), wording.texts(action.value)[0].strip()
        if text and not re.match(form.replace("T", "[T ]"), text):
            raise Invalid(
                tr("{what} takes a value written as {example}.", what=what, example=example)
            )
    if action.do == "select" and found.look.value is None:
        return Target(found, None)
    wanted = wording.texts(action.value) if action.do == "select" else []
    options = tuple(_option(what, found.look.value, option) for option in wanted)
    return Target(found, options)


def _option(what: str, options: list[list[str]], wanted: str) -> int:
    values, labels = [value for value, _ in options], [label for _, label in options]
    for texts, text in ((labels, as_seen(wanted)), (values, wanted)):
        if text in texts:
            return texts.index(text)
    listed = wording.quoted(labels, spoken())
    if len(labels) > _MOST_OPTIONS:
        nearest = get_close_matches(wanted, labels, _MOST_OPTIONS // 3, cutoff=0)
        listed = tr(
            "{count}, of which the nearest are {nearest}",
            count=len(labels),
            nearest=wording.quoted(nearest, spoken()),
        )
    raise Unreadable(
        tr(
            '{what} has no option "{wanted}". It has {listed}.',
            what=what,
            wanted=wanted,
            listed=listed,
        )
    )


async def _focus(context: Context) -> tuple[str, bool, tuple[str, ...]]:
    """Of the element that has the keyboard: its address, whether it is a password, its names."""
    frame = (await context.finder().find(None)).frame
    while (focus := await page_script.call(frame, "focus")) and focus["foreign"]:
        frame = await page_script.enter(frame, focus["foreign"])
        if context.policy.is_foreign(frame):
            context.scope.origins.require(frame.url)
    if focus is None:
        raise Unreadable(tr("The frame has not loaded yet."))
    return focus["href"], focus["password"], tuple(focus["names"])
