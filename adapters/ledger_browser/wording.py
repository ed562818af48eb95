"""Actions, locators and Playwright's errors in plain words."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Final

from playwright.async_api import Error

from ledger_core.model.plan import Action, Locator

_NOUNS: Final = {
    "textbox": "field", "searchbox": "search field", "spinbutton": "number field",
    "combobox": "drop-down", "listitem": "list item", "menuitem": "menu item",
    "radio": "radio button", "img": "image",
}  # fmt: skip
_SENTENCES: Final = {
    "goto": "Open {url}",
    "click": "Click {on}",
    "dblclick": "Double-click {on}",
    "hover": "Hover over {on}",
    "fill": "Type {value} into {on}",
    "select": "Select {value} in {on}",
    "check": "Tick {on}",
    "uncheck": "Untick {on}",
    "upload": "Upload {value} to {on}",
    "back": "Go back",
    "reload": "Reload the page",
    "close_tab": "Close the tab",
}


def target(on: Locator) -> str:
    """`on` as a phrase: the button "Remove" in the row containing "Mug"."""
    field = on.label is not None or on.placeholder is not None
    noun = _NOUNS.get(on.role or "", on.role) or ("field" if field else "element")
    words = [f"the {noun}"]
    for lead, text in (
        ("", on.name),
        ("labelled ", on.label),
        ("with placeholder ", on.placeholder),
        ("with test id ", on.test_id),
        ("matching ", on.css),
        ("containing " if on.role or on.css or on.test_id else "with text ", on.text),
        ("with ref ", on.ref),
    ):
        if text is not None:
            words.append(f'{lead}"{text}"')
    if on.nth is not None:
        words.append(f"(nth {on.nth})")
    if on.within:
        words.append(f"in {target(on.within)}")
    if on.frame:
        words.append(f"in the frame of {target(on.frame)}")
    return " ".join(words)


def sentence(action: Action, *, secret: bool = False) -> str:
    on = target(action.on) if action.on else None
    match action.do:
        case "press":
            return f"Press {'a key' if secret else action.key}" + (f" in {on}" if on else "")
        case "wait":
            return f"Wait for {on}" if on else f"Wait {action.seconds:g} s"
        case "dialog":
            answer = "" if action.value is None else f" with {quoted(inputs(action))}"
            return f"Accept the next dialog{answer}" if action.accept else "Dismiss the next dialog"
        case "switch_tab":
            newest = action.tab in (None, -1)
            return "Switch to the newest tab" if newest else f"Switch to tab {action.tab}"
        case "fill" if action.value == "":
            return f"Clear {on}"
    values = [PurePath(path).name if action.do == "upload" else path for path in inputs(action)]
    value = "the password" if secret else quoted(values)
    return _SENTENCES[action.do].format(on=on, url=action.url, value=value)


def inputs(action: Action) -> list[str]:
    """The action's `value` as texts. A data row may give a number where text is typed."""
    given = action.value
    values = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in texts)


def cause(error: Error) -> str:
    """The first line, without the name of the call. The log below it repeats what was typed."""
    line = error.message.partition("\n")[0]
    call, _, rest = line.partition(": ")
    return (rest if rest and " " not in call else line).removeprefix("Error: ").rstrip(". ")
