"""From the bytes of a response or a download to the body that a driver observes."""

import csv
import io
import re
from contextlib import suppress
from email.message import Message
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Final

import webencodings

from ledger_core.drivers import ActionFailed
from ledger_core.errors import BadInput
from ledger_core.model.limits import (
    MAX_ARCHIVE_BYTES,
    MAX_ARCHIVE_ENTRIES,
    MAX_BODY_BYTES,
    MAX_NESTING,
)
from ledger_core.model.translation import tr
from ledger_core.model.values import digest_of, parse_json, parsed_entry, too_deep

# Not `mimetypes`, whose answers differ from machine to machine.
_BY_SUFFIX: Final = {
    ".json": "application/json",
    ".ndjson": "application/x-ndjson",
    ".jsonl": "application/x-ndjson",
    ".html": "text/html",
    ".htm": "text/html",
}
_LINES: Final = re.compile(r"(?i)(?:nd-?json|jsonl|json-?lines)\b")
_PLAIN_TEXT: Final = (".csv", ".tsv", ".txt", ".log", ".md")
_SEPARATORS: Final = {".csv": ",;\t", ".tsv": "\t"}
# Rows repeat their header, so they can be far larger than their file.
_ROWS_CHARACTERS: Final = 2_000_000
_DECLARED_WITHIN: Final = 1024
_WIDE_XML: Final = {b"<\0?\0": "utf-16le", b"\0<\0?": "utf-16be"}
_PROLOG: Final = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_META: Final = re.compile(rb"""(?i)<meta\s[^>]*?charset\s*=\s*["']?([\w.:-]+)""")
_COMMENT: Final = re.compile(rb"(?s)<!--.*?(?:-->|\Z)")
_ZIP_FILE, _ZIP_ENTRY, _ZIP_END = b"PK\3\4", b"PK\1\2", b"PK\5\6"


class UnusableBody(ActionFailed):
    """A body is past a limit, or damaged. The message is a clause, as in "its JSON is ..."."""


def download(
    name: str, content: bytes, content_type: str = "", limit: int = MAX_BODY_BYTES
) -> dict[str, object]:
    """What a download observes. Raises `ActionFailed` if it is past a limit."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        require_within(len(content), limit)
        about: dict[str, object] = {"name": name, **digest_of(content)}
        text = _text(content, content_type) if suffix in _PLAIN_TEXT else None
        if text is not None:
            table = _table(text, _SEPARATORS[suffix]) if suffix in _SEPARATORS else {}
            return about | {"body": text} | table
        return with_body(about, content, content_type or _BY_SUFFIX.get(suffix, ""))
    except UnusableBody as cause:
        raise ActionFailed(
            tr("{name!r} was downloaded, but {cause}.", name=name, cause=cause)
        ) from None


def _table(text: str, separators: str) -> dict[str, object]:
    """Its `columns` and `rows`. Nothing unless the text is a table in just one way."""
    first = text.partition("\n")[0]
    used = [it for it in separators if it in re.sub(r'"[^"]*"', "", first)] or [separators[0]]
    if len(used) > 1 or len(text) + len(first) * text.count("\n") > _ROWS_CHARACTERS:
        return {}
    with suppress(csv.Error, ValueError):
        lines = io.StringIO(text, newline="")
        header, *records = filter(None, csv.reader(lines, delimiter=used[0], strict=True))
        if len(set(header)) == len(header):
            rows = [dict(zip(header, it, strict=True)) for it in records]
            return {"columns": header, "rows": rows}
    return {}


def require_within(size: int, limit: int) -> None:
    if size > limit:
        raise UnusableBody(tr("its body is larger than the limit of {limit:,} bytes", limit=limit))


def with_body(about: dict[str, object], content: bytes, content_type: str) -> dict[str, object]:
    """`about` and a `body`: JSON as data, text as text, and anything else as its size and hash."""
    is_utf8 = _charset(content_type.lower()) in (None, webencodings.UTF8)
    is_json = is_utf8 and content.startswith((b"{", b"[")) and not _LINES.search(content_type)
    parsed = parsed_entry(about, "body", content) if is_json else None
    return parsed or about | {"body": _body(content, content_type)}


def _body(content: bytes, content_type: str) -> object:
    if (text := _text(content, content_type)) is None:
        entries = _zip_entries(content)
        return digest_of(content) | ({} if entries is None else {"entries": entries})
    # Plain text such as 007 or 1.10 is a number only where the server calls it JSON.
    if "json" not in content_type.lower() and not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = parse_json(text, lossless=True)
        # Paths enter the text of several lines as a list, and one line is a list too.
        value = [value] if _LINES.search(content_type) else value
        if not too_deep(value, MAX_NESTING - 1):
            return value
    except BadInput:
        pass
    except ValueError:
        return text
    raise UnusableBody(
        tr("its JSON is nested more than {max_nesting} levels deep", max_nesting=MAX_NESTING - 1)
    )


def _text(content: bytes, content_type: str) -> str | None:
    if content.startswith((_ZIP_FILE, _ZIP_END)):
        return None
    media_type = content_type.lower()
    encoding = _charset(media_type) or _own_encoding(content, media_type)
    try:
        text: str = webencodings.decode(content, encoding, errors="strict")[0]
    except UnicodeError:
        return None
    is_binary = "\0" in text and not any(kind in media_type for kind in ("text/", "json", "xml"))
    return None if is_binary else text


# Parsing a header takes longer than reading a small body.
@lru_cache(maxsize=64)
def _charset(media_type: str) -> webencodings.Encoding | None:
    (message := Message())["content-type"] = media_type
    return webencodings.lookup(message.get_content_charset(""))


def _own_encoding(content: bytes, media_type: str) -> webencodings.Encoding:
    """What an XML prolog or an HTML meta tag declares, else UTF-8. Nothing is guessed."""
    start = content[:_DECLARED_WITHIN]
    if label := _WIDE_XML.get(start[:4]):
        return webencodings.lookup(label)
    declared = _PROLOG.match(start)
    if declared is None and "html" in media_type:
        declared = _META.search(_COMMENT.sub(b"", start))
    encoding = declared and webencodings.lookup(declared[1].decode())
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    return encoding if encoding and not encoding.name.startswith("utf-16") else webencodings.UTF8


def _zip_entries(content: bytes) -> list[dict[str, object]] | None:
    """What the directory of a sound ZIP lists. Nothing is unpacked."""
    if not content.startswith((_ZIP_FILE, _ZIP_END)) or (end := content.rfind(_ZIP_END)) < 0:
        return None
    import zipfile

    # Counted before `zipfile` makes an object of each. A ZIP64 has this size elsewhere.
    size = int.from_bytes(content[end + 12 : end + 16], "little")
    is_zip64 = content[end - 20 : end].startswith(b"PK\6\7")
    if content.count(_ZIP_ENTRY, 0 if is_zip64 else max(0, end - size)) > MAX_ARCHIVE_ENTRIES:
        raise UnusableBody(
            tr(
                "its ZIP has more entries than the limit of {max_archive_entries:,}",
                max_archive_entries=MAX_ARCHIVE_ENTRIES,
            )
        )
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError):
        listed = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(it.file_size for it in listed) > MAX_ARCHIVE_BYTES:
            raise UnusableBody(
                tr(
                    "its ZIP unpacks to more than the limit of {max_archive_bytes:,} bytes",
                    max_archive_bytes=MAX_ARCHIVE_BYTES,
                )
            )
        return [{"name": it.orig_filename, "bytes": it.file_size} for it in listed]
    return None
