"""Finding known secrets in text, raw or encoded, in a time that does not grow with their number."""

import re
import sys
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from html.entities import codepoint2name
from typing import Final, Literal

# A shorter secret matches only as a whole token, so that "test" spares "latest".
LONG: Final = 8

_PLAIN_RUN: Final = re.compile(rb"[A-Za-z0-9]+")
_TOKEN_START: Final = re.compile(
    r"(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4})"
)
_TOKEN_END: Final = re.compile("(?![A-Za-z0-9])")
_CASTS: Final[dict[int, Literal["Q", "I", "H", "B"]]] = {8: "Q", 4: "I", 2: "H", 1: "B"}
_SHORT_ESCAPES: Final = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_ALIASES: Final = {" ": r"|\+", "'": "|&apos;"}


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _any_spelling(character: str) -> str:
    """A pattern for one character as URLs, JSON, Python or HTML may write it, even twice over."""
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be", "surrogatepass").hex(" ", 2)
    spellings = [
        "".join(f"%(?:25)*{byte:02x}" for byte in utf8(character)),
        "".join(rf"\\{{1,8}}u{unit}" for unit in units.split()),
        "".join(rf"\\{{1,8}}x{byte:02x}" for byte in utf8(character)),
        f"&(?:amp;)?(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, '#')});",
        rf"\\{{1,8}}{re.escape(_SHORT_ESCAPES.get(character, character))}",
    ]
    return f"(?:(?i:{'|'.join(spellings)})|{re.escape(character)}{_ALIASES.get(character, '')})"


class _Form:
    """A secret, or one base64 form of it. Encoders leave its letters and digits as they are."""

    def __init__(self, secret: str, text: str, *, whole_token: bool) -> None:
        self.secret, self.text, self.whole_token = secret, text, whole_token
        self.runs: list[bytes] = _PLAIN_RUN.findall(utf8(text))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("".join(map(_any_spelling, self.text)))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for start, end in self._occurrences(text):
            if not self.whole_token or (
                (not self.text[0].isalnum() or _TOKEN_START.match(text, start))
                and (not self.text[-1].isalnum() or _TOKEN_END.match(text, end))
            ):
                yield start, end

    def _occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        plain = self.text.isascii() and self.text.isalnum()
        if not plain and any(map(text.__contains__, "%\\&+")):
            yield from (match.span() for match in self._pattern.finditer(text))
            return
        # Compiling a pattern for each session token would cost more than all the rest.
        start = text.find(self.text)
        while start >= 0:
            yield start, start + len(self.text)
            start = text.find(self.text, start + 1)


def _forms(secret: str) -> Iterator[_Form]:
    yield _Form(secret, secret, whole_token=len(secret) < LONG)
    data = utf8(secret)
    encoded = {b64encode(data).decode().rstrip("="): len(secret) < LONG}
    for shift in range(3):
        # Inside longer base64, these are the characters that depend on the secret alone.
        core = b64encode(bytes(shift) + data)[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6]
        if len(core) >= LONG:
            encoded[core.decode()] = False
    for text, whole_token in encoded.items():
        for spelling in {text, text.replace("+", "-").replace("/", "_")}:
            yield _Form(secret, spelling, whole_token=whole_token)


class KnownSecrets:
    """An index by machine word.

    A stretch of 2w-1 bytes always covers one aligned word of w bytes, wherever it stands. So the
    text is read as an array of words, at C speed, and only forms that share one are looked for.
    """

    def __init__(self) -> None:
        self.all: set[str] = set()
        self._by_word: dict[int, dict[int, list[_Form]]] = {}
        self._without_letters: list[_Form] = []

    def add(self, secret: str) -> None:
        if secret in self.all:
            return
        self.all.add(secret)
        for form in _forms(secret):
            if not form.runs:
                self._without_letters.append(form)
                continue
            width, words = min(_windows(form.runs), key=self._crowding)
            table = self._by_word.setdefault(width, {})
            for word in words:
                table.setdefault(word, []).append(form)

    def _crowding(self, window: tuple[int, set[int]]) -> tuple[int, int]:
        """Secrets often share a part, so index each by its rarest. Narrow words match too much."""
        width, words = window
        table = self._by_word.get(width, {})
        return max(len(table.get(word, ())) for word in words) + 64 // width**2, -width

    def candidates(self, data: bytes) -> list[_Form]:
        """The forms that may occur in the text, or in JSON that holds it, whose UTF-8 is `data`."""
        found = set(self._without_letters)
        for width, table in self._by_word.items():
            words = memoryview(data)[: len(data) - len(data) % width].cast(_CASTS[width])
            for word in table.keys() & words:
                found.update(table[word])
        return [form for form in found if all(map(data.__contains__, form.runs))]

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where each secret stands in `text`."""
        forms = self.candidates(utf8(text)) if self.all else ()
        return [(start, end, form.secret) for form in forms for start, end in form.spans(text)]


def _windows(runs: list[bytes]) -> Iterator[tuple[int, set[int]]]:
    for run in sorted(runs, key=len)[-4:]:
        width = next(width for width in _CASTS if 2 * width - 1 <= len(run))
        for first in {0, len(run) - (2 * width - 1)}:
            starts = range(first, first + width)
            yield width, {int.from_bytes(run[at : at + width], sys.byteorder) for at in starts}
