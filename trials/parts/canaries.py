"""Secrets that are easy to spot however they were encoded, and the search for them."""

import html
import json
import re
import zlib
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from string import ascii_letters, digits
from typing import Final
from urllib.parse import quote, quote_plus

_AWKWARD: Final = [" ", "&", "/", '"', "'", "<", "+", "%", "\\", "=", "?", "é", "密", "😀", ""]
_PACK: Final = re.compile(rb'<script type="text/plain"[^>]*>([^<]*)</script>')


class Canary:
    def __init__(self, seed: int) -> None:
        random = Random(seed)
        # No encoding but base64 changes these stretches.
        self._cores = ["".join(random.choices(ascii_letters + digits, k=12)) for _ in range(2)]
        self.secret = "".join(random.choices(_AWKWARD, k=3)).join(self._cores)

    def spellings(self) -> list[str]:
        secret, data = self.secret, self.secret.encode()
        return [
            secret,
            quote(secret, safe=""),
            quote(quote_plus(secret)),
            quote_plus(secret),
            json.dumps(secret),
            json.dumps(json.dumps({"note": secret})),
            repr(data),
            html.escape(secret),
            urlsafe_b64encode(data).decode(),
            *(b64encode(before + data + b"!").decode() for before in (b"", b"a", b"ab", b"demo:")),
        ]

    def is_in(self, data: bytes) -> bool:
        for core in map(str.encode, self._cores):
            # Whichever way base64 groups the bytes, one of these is nine whole ones of the core.
            if core in data or any(b64encode(core[at : at + 9]) in data for at in range(3)):
                return True
        return False

    def leaks_under(self, folder: Path) -> list[str]:
        return [name for name, data in _contents(folder) if self.is_in(data)]


def _contents(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Every file and its name, and what a report holds compressed."""
    for path in filter(Path.is_file, folder.rglob("*")):
        name, data = str(path.relative_to(folder)), path.read_bytes()
        yield name, name.encode() + data
        for pack in _PACK.findall(data) if path.suffix == ".html" else ():
            with suppress(zlib.error):
                yield f"the packed data of {name}", zlib.decompress(b64decode(pack))
