"""Turning what a caller attaches into the bytes that are stored."""

import re
from pathlib import Path, PurePath
from typing import Final, cast

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_BODY_BYTES
from ledger_core.store.redaction import Redactor

# Changing bytes in these would only corrupt them.
_PACKED: Final = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF", b"PK\x03\x04", b"\x1f\x8b")
_WIDE: Final = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


def prepared(name: str, content: bytes | str | Path, redactor: Redactor) -> tuple[bytes, str, bool]:
    """The bytes to store, their file extension, and whether masking could be applied."""
    extension = PurePath(name).suffix[1:].lower()
    if isinstance(content, Path):
        extension, content = extension or content.suffix[1:].lower(), _read(content)
    if isinstance(content, str):
        data = content.encode(errors="backslashreplace")
    elif isinstance(content, bytes | bytearray | memoryview):
        data = bytes(content)
    else:
        raise BadInput(f"Attach bytes, text or a Path, not {type(content).__name__}.")
    if len(data) > MAX_BODY_BYTES:
        raise BadInput(f"An attachment is larger than {MAX_BODY_BYTES:,} bytes. Attach less.")
    masked = _masked(data, redactor, is_text=isinstance(content, str))
    is_text = masked is not None
    if not re.fullmatch("[a-z0-9]{1,10}", extension) or redactor.text(extension) != extension:
        extension = "txt" if is_text else "bin"
    return masked or data, extension, is_text


def _masked(data: bytes, redactor: Redactor, *, is_text: bool) -> bytes | None:
    """None if the data is no text. What is not masked keeps its bytes, in whatever encoding."""
    if data.startswith(_PACKED) and not is_text:
        return None
    encoding = _WIDE.get(data[:2], "utf-8")
    # Stray bytes are text in a legacy encoding, unless there are NULs among them.
    errors = "strict" if b"\0" in data[:512] or encoding != "utf-8" else "surrogateescape"
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError:
        return None
    return cast(str, redactor.mask(text)).encode(encoding, errors)


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise BadInput(f"{path} is not a file, so it cannot be attached.")
    with path.open("rb") as file:
        return file.read(MAX_BODY_BYTES + 1)
