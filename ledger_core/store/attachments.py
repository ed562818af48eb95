"""Turning what a caller attaches into the bytes that are stored."""

import re
from pathlib import Path, PurePath
from typing import Final

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_BODY_BYTES
from ledger_core.store.redaction import Redactor

# Changing bytes in these would only corrupt them.
_PACKED: Final = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF", b"PK\x03\x04", b"\x1f\x8b")


def prepared(name: str, content: bytes | str | Path, redactor: Redactor) -> tuple[bytes, str, bool]:
    """The bytes to store, their file extension, and whether masking could be applied."""
    extension = PurePath(name).suffix[1:].lower()
    if isinstance(content, Path):
        extension, content = extension or content.suffix[1:].lower(), _read(content)
    is_text = isinstance(content, str)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else bytes(content)
    if len(data) > MAX_BODY_BYTES:
        raise BadInput(f"An attachment is larger than {MAX_BODY_BYTES:,} bytes. Attach less.")
    is_text = is_text or not (data.startswith(_PACKED) or b"\0" in data[:512])
    if is_text and redactor.may_change(data):
        data = redactor.mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if not re.fullmatch("[a-z0-9]{1,10}", extension) or redactor.text(extension) != extension:
        extension = "txt" if is_text else "bin"
    return data, extension, is_text


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise BadInput(f"{path} is not a file, so it cannot be attached.")
    with path.open("rb") as file:
        return file.read(MAX_BODY_BYTES + 1)
