"""From a tool's result to an observation."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Final

import mcp_types as t

from ledger_core.drivers import ActionFailed, Media, Performed
from ledger_core.model.values import parse_json

_EXTENSIONS: Final = {
    "image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp",
}  # fmt: skip
_FENCED: Final = re.compile(r"^```json[ \t]*\r?\n((?:(?!```).*\n)*+)```", re.M)
# The protocol has no flag for a cut result, so these are the ways in which servers say it.
_CUT_KEYS: Final = ("truncated", "isTruncated", "is_truncated")
_CUT_NOTICE: Final = re.compile(
    r"(?im)(?:[\[(<]|\.\.\.|…) ?(?:\d[\d,]* (?:more )?\w+ )?truncated\b"
    r"|\b(?:output|content|response|results?|snapshot|text) (?:was |is |has been )?truncated\b"
    r"|(?:内容|输出|结果)(?:已被?|被)截断|[\[(（]已截断"
)


def performed(result: t.CallToolResult, most_bytes: int) -> Performed:
    """Raises `ActionFailed` for an error, and for a result that is not all there."""
    if len(result.model_dump_json(exclude_unset=True).encode()) > most_bytes:
        raise ActionFailed(f"Its result is larger than the limit of {most_bytes:,} bytes.")
    texts = list(_texts(result))
    text = "\n".join(texts)
    if result.is_error:
        raise ActionFailed(text or "The tool reported an error, and gave no text.")
    value: dict[str, object] = {}
    # What the tool did not give is left out, so that no check can pass on an empty stand-in.
    if texts:
        value["text"] = text
    if len(texts) > 1:
        value["texts"] = texts
    if len(documents := list(_documents(texts))) == 1:
        value["json"] = documents[0]
    if result.structured_content is not None:
        value["structured"] = result.structured_content
    if links := [str(it.uri) for it in result.content if isinstance(it, t.ResourceLink)]:
        value["links"] = links
    flagged = any(map(_says_cut, [result.meta, result.structured_content, *documents]))
    if flagged or _CUT_NOTICE.search(text):
        raise ActionFailed(
            "The server says that it cut its result short, so nothing can be checked on it. "
            "Ask the tool for less, or raise the server's limit."
        )
    return Performed(value, tuple(_images(result)))


def _texts(result: t.CallToolResult) -> Iterator[str]:
    for block in result.content:
        part = block.resource if isinstance(block, t.EmbeddedResource) else block
        if isinstance(part, t.TextContent | t.TextResourceContents):
            yield part.text


def _documents(texts: list[str]) -> Iterator[object]:
    for text in texts:
        for candidate in _FENCED.findall(text) or [text]:
            with suppress(ValueError):
                yield parse_json(candidate)


def _says_cut(value: object) -> bool:
    return isinstance(value, Mapping) and any(value.get(key) is True for key in _CUT_KEYS)


def _images(result: t.CallToolResult) -> Iterator[Media]:
    for block in result.content:
        if isinstance(block, t.ImageContent):
            try:
                data = b64decode(block.data)
            except ValueError:
                raise ActionFailed("Its result holds an image that is not base64.") from None
            # Another type, such as SVG, could carry a script into the report's folder.
            yield Media(data, _EXTENSIONS.get(block.mime_type, "bin"))
