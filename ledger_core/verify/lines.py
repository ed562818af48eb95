"""Reading a log in batches of lines, in bounded memory."""

from collections.abc import Iterator
from typing import BinaryIO, Final

from ledger_core.model.limits import MAX_LINE_BYTES

_BLOCK_BYTES: Final = 1 << 18


def batches(log: BinaryIO) -> Iterator[list[bytes]]:
    """Whole lines without their newlines. One past the limit comes empty, and ends the reading."""
    unfinished = b""
    while block := log.read(_BLOCK_BYTES):
        lines = block.split(b"\n")
        lines[0] = unfinished + lines[0]
        if len(lines[0]) >= MAX_LINE_BYTES:
            yield [b""]
            return
        unfinished = lines.pop()
        yield lines
