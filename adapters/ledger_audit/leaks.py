"""Finding text that is shaped like a credential. The patterns owe nothing to the redactor's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

_BLOCK_BYTES: Final = 1 << 20
_OVERLAP: Final = 4096
# A marker or a placeholder, however it was escaped.
_STAND_IN: Final = re.compile(r"\\*\[(?:secret\\*:|已脱敏)|\$\\*\{|%5bsecret|%5b%e5".encode())
_QUOTE: Final = r"(?:\\*\"|&quot;|&#34;)"
_NAMES: Final = ("password", "passwd", "secret", "token", "api_key", "apikey", "api-key")
# For lower-case text. Each pattern starts with a fixed word, which is what makes the scan quick.
_SHAPES: Final = [
    (kind, re.compile(pattern.encode()))
    for kind, pattern in [
        ("a Bearer token", r"bearer (?=[a-z._~+/-]{0,200}[0-9])[a-z0-9._~+/-]{12,}"),
        ("Basic credentials", rf"authorization{_QUOTE}?: ?{_QUOTE}?basic [a-z0-9+/]{{8,}}"),
        ("a password in a URL", r"://[^/:@\s\"\\]{1,200}:[^/@\s\"]{1,200}@"),
        ("a JSON Web Token", r"eyj[\w-]{10,1000}\.eyj[\w-]{10,}\."),
        ("a private key", r"private key-----(?:\s|\\+[nr])+[a-z0-9+/]{40}"),
        ("an AWS access key", r"akia(?<![\w+/]akia)[a-z2-7]{16}(?![\w+/=])"),
        ("a GitHub token", r"gh[opsu]_[a-z0-9]{36}"),
        ("an API key", r"sk-(?<![\w-]sk-)(?=[a-z_-]{0,200}[0-9])[\w-]{32,}"),
        *(
            (
                f"a value under {name!r}",
                rf"{name}(?<![a-z]{name})(?:{_QUOTE}: ?{_QUOTE}[^\"\\&\n]{{1,200}}"
                r"|=(?!true|false|null|none)[\w%][^\s&\"'<\\]{0,200})",
            )
            for name in (*_NAMES, "authorization", "cookie")
        ),
    ]
]


def leaks_in(path: Path) -> Iterator[tuple[int, str]]:
    """The line and kind of the first credential of each kind. Binary files have none."""
    shapes, line, carried = list(_SHAPES), 1, b""
    with path.open("rb") as file:
        if b"\0" in file.peek(512)[:512]:
            return
        while block := file.read(_BLOCK_BYTES):
            text = carried + block.lower()
            # What starts in the overlap is judged with the next block, where it is whole.
            judged = max(0, len(text) - _OVERLAP) if file.peek(1) else len(text)
            for kind, shape in list(shapes):
                for match in shape.finditer(text):
                    if match.start() < judged and not _STAND_IN.search(text, *_around(match)):
                        yield line + text.count(b"\n", 0, match.start()), kind
                        shapes.remove((kind, shape))
                        break
            line += text.count(b"\n", 0, judged)
            carried = text[judged:]


def _around(match: re.Match[bytes]) -> tuple[int, int]:
    """A match may end inside a stand-in, at a backslash that escapes it."""
    return match.start(), match.end() + 10
