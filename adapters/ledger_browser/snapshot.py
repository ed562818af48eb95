"""The page as text for an agent, without passwords and without other sites' frames."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Final

import msgspec
from playwright.async_api import Frame

from ledger_browser import page_script
from ledger_browser.context import Context
from ledger_browser.locating import Ref
from ledger_core.drivers import Unreadable
from ledger_core.model.origins import origin_of
from ledger_core.model.plan import Locator
from ledger_core.model.translation import tr

_COVER: Final = "••••"
_MOST_DIALOGS: Final = 3
_FIELDS: Final = ("textbox", "searchbox", "spinbutton")


class _Node(msgspec.Struct):
    id: str
    role: str
    name: str
    states: dict[str, bool | int | float | str | None]
    foreign: bool
    text: str | None = None
    children: "list[_Node | str]" = []
    ref: str = ""


class _Outline(msgspec.Struct):
    """From page/snapshot.js."""

    title: str = ""
    nodes: list[_Node | str] = []
    passwords: list[str] = []


async def take_snapshot(context: Context) -> tuple[str, dict[str, Ref]]:
    page, passwords = context.tabs.active(), set[str]()
    # Each element, after its frame and the iframe that it lies in.
    placed: list[tuple[Frame, _Node | None, _Node]] = []

    async def outline(frame: Frame, inside: _Node | None) -> _Outline:
        told = msgspec.convert(await page_script.call(frame, "snapshot") or {}, _Outline)
        passwords.update(filter(None, told.passwords))
        await place(told.nodes, frame, inside)
        return told

    async def place(nodes: list[_Node | str], frame: Frame, inside: _Node | None) -> None:
        for node in _elements(nodes):
            placed.append((frame, inside, node))
            await place(node.children, frame, node if node.role == "iframe" else inside)
            with suppress(Unreadable):
                if node.foreign:
                    keys = await page_script.call(frame, "frameKeys", id=node.id)
                    inner = await page_script.enter(frame, keys)
                    if context.policy.is_foreign(inner):
                        node.text = tr(
                            "not shown: {url} is not an allowed origin", url=origin_of(inner.url)
                        )
                    else:
                        node.children = (await outline(inner, node)).nodes

    top = await outline(page.main_frame, None)
    _give_refs([node for _, _, node in placed], context.ref_names)
    # A page may repeat what was typed, outside the field.
    choices = "|".join(map(re.escape, sorted(passwords, key=len, reverse=True)))
    secret = re.compile(rf"(?<![A-Za-z0-9])(?:{choices})(?![A-Za-z0-9])" if choices else "(?!)")

    def quoted(text: str) -> str:
        return json.dumps(secret.sub(_COVER, text), ensure_ascii=False)

    def lines(node: _Node | str, depth: int) -> Iterator[str]:
        if isinstance(node, str):
            yield f"{'  ' * depth}- text: {quoted(node)}"
            return
        words = ["  " * depth + "-", node.role, *([quoted(node.name)] if node.name else [])]
        for state, value in node.states.items():
            if value:
                shown = quoted(str(value)) if state in ("placeholder", "url") else value
                words.append(f"[{state}]" if value is True else f"[{state}={shown}]")
        text = "" if node.text is None else f": {quoted(node.text)}"
        yield f"{' '.join(words)} [ref={node.ref}]{text}"
        for child in node.children:
            yield from lines(child, depth + 1)

    heading = [f"url: {page.url}", f"title: {quoted(top.title)}"]
    for message in context.tabs.dialogs[-_MOST_DIALOGS:]:
        heading.append(tr("native dialog: {message}", message=quoted(message)))
    if len(tabs := page.context.pages) > 1:
        heading += [
            f"tab {n}{' (active)' * (tab is page)}: {tab.url}" for n, tab in enumerate(tabs)
        ]
    refs = {
        node.ref: Ref(frame, node.id, inside.ref if inside else None, _seen_as(node, secret))
        for frame, inside, node in placed
    }
    return "\n".join([*heading, *(line for node in top.nodes for line in lines(node, 0))]), refs


def _elements(nodes: list[_Node | str]) -> list[_Node]:
    return [node for node in nodes if isinstance(node, _Node)]


def _seen_as(node: _Node, secret: re.Pattern[str]) -> Locator | None:
    if node.name and node.role != "generic" and not secret.search(node.name):
        return Locator(role=node.role, name=node.name)
    return None


def _give_refs(nodes: list[_Node], names: dict[str, str]) -> None:
    """An element keeps its ref. So does one that replaces it, on this page or the next, if it reads
    the same and nothing else on the page does: an agent need not be shown a site's menus again.

    `nodes` are in document order. `names` holds the refs so far, by element and by content.
    """
    content: dict[str, int] = {}
    for node in reversed(nodes):
        inner = (it if isinstance(it, str) else content[it.id] for it in node.children)
        # A named field is the same one whatever it holds.
        text = None if node.name and node.role in _FIELDS else node.text
        content[node.id] = hash((node.role, node.name, text, node.states.get("url"), *inner))
    times, keys = Counter(content.values()), {node.id: list[str]() for node in nodes}
    for node in nodes:
        keys[node.id] += [f"={content[node.id]}"] * (times[content[node.id]] == 1)
        for place, child in enumerate(_elements(node.children)):
            keys[child.id] += [f"{key}/{place}" for key in keys[node.id][-1:]]
    taken, last = set[str](), max((int(it[1:]) for it in names.values()), default=0)
    claims = [(it, it.id) for it in nodes] + [(it, key) for it in nodes for key in keys[it.id]]
    for node, key in claims:
        if not node.ref and (name := names.get(key)) and name not in taken:
            taken.add(name)
            node.ref = name
    fresh = count(last + 1)
    for node in nodes:
        node.ref = node.ref or f"e{next(fresh)}"
        names.update(dict.fromkeys([node.id, *keys[node.id]], node.ref))
