"""The page as text for an agent, without passwords and without other sites' frames."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from attrs import define, field
from playwright.async_api import Error, Frame, Page, TimeoutError

from ledger_browser.guard import Fence
from ledger_browser.locating import PASSWORD_FIELDS
from ledger_core.model.origins import origin_of

_COVER: Final = "••••"
_LAZY_FRAME_MS: Final = 1000
_STATES: Final = (
    "level", "checked", "pressed", "selected", "expanded", "disabled", "invalid", "required",
    "placeholder", "url", "ref",
)  # fmt: skip


@define
class Node:
    """What is remembered of a ref."""

    role: str
    name: str
    parent: str | None


@define
class Snapshot:
    text: str = ""
    nodes: dict[str, Node] = field(factory=dict)


async def take_snapshot(page: Page, fence: Fence) -> Snapshot:
    tree = await _tree(page)
    await _drop_foreign_frames(tree, page, fence)
    held = await asyncio.gather(*map(_passwords, _own_frames(page, fence)))
    passwords = {" ".join(password.split()) for values in held for password in values} - {""}
    # A field's content is also part of the name of a row or label around it.
    choices = "|".join(map(re.escape, sorted(passwords, key=len, reverse=True)))
    secret = re.compile(rf"(?<![A-Za-z0-9])(?:{choices})(?![A-Za-z0-9])" if choices else "(?!)")
    snapshot = Snapshot()

    def quoted(text: str) -> str:
        return json.dumps(secret.sub(_COVER, text), ensure_ascii=False)

    def lines(node: Any, depth: int, parent: str | None) -> Iterator[str]:
        if isinstance(node, str):
            node = {"role": "text", "text": node}
        words = ["  " * depth + "-", node["role"]]
        if name := node.get("name", ""):
            words.append(quoted(name))
        for state in filter(node.__contains__, _STATES):
            value = quoted(node[state]) if state in ("placeholder", "url") else node[state]
            words.append(f"[{state}]" if value is True else f"[{state}={value}]")
        yield " ".join(words) + (f": {quoted(node['text'])}" if "text" in node else "")
        if ref := node.get("ref"):
            snapshot.nodes[ref] = Node(node["role"], "" if secret.search(name) else name, parent)
        for child in node.get("children", ()):
            yield from lines(child, depth + 1, ref or parent)

    heading = [f"url: {page.url}", f"title: {quoted(await page.title())}"]
    if len(tabs := page.context.pages) > 1:
        heading += [
            f"tab {n}{' (active)' * (tab is page)}: {tab.url}" for n, tab in enumerate(tabs)
        ]
    snapshot.text = "\n".join([*heading, *(line for top in tree for line in lines(top, 0, None))])
    return snapshot


async def _tree(page: Page) -> Any:
    if not all(frame.url for frame in page.frames):
        # Playwright waits out its timeout for a lazy iframe, and then goes on without it.
        with suppress(TimeoutError):
            return await page.aria_snapshot_json(mode="ai", timeout=_LAZY_FRAME_MS)
    return await page.aria_snapshot_json(mode="ai")


def _own_frames(page: Page, fence: Fence) -> list[Frame]:
    # A frame with no URL has not loaded, and asking it anything would wait until it has.
    return [frame for frame in page.frames if frame.url and not fence.is_foreign(frame)]


async def _passwords(frame: Frame) -> list[str]:
    try:
        fields = frame.locator(PASSWORD_FIELDS)
        return list(await fields.evaluate_all("all => all.map(field => field.value ?? '')"))
    except Error:
        if frame.is_detached():
            return []
        raise


async def _drop_foreign_frames(nodes: list[Any], page: Page, fence: Fence) -> None:
    for node in nodes:
        if isinstance(node, str):
            continue
        if node["role"] == "iframe":
            frame = await _frame_of(node.get("ref"), page)
            if frame is None or fence.is_foreign(frame):
                node.pop("children", None)
                if frame:
                    node["text"] = f"not shown: {origin_of(frame.url)} is not an allowed origin"
        await _drop_foreign_frames(node.get("children", []), page, fence)


async def _frame_of(ref: str | None, page: Page) -> Frame | None:
    with suppress(Error):
        for handle in await page.get_by_ref(ref).element_handles() if ref else ():
            return await handle.content_frame()
    return None
