"""Recognising credentials by their key or their shape, without knowing them beforehand."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from functools import lru_cache
from typing import Final, NamedTuple
from urllib.parse import unquote, unquote_plus

_CHINESE: Final = "密码|口令|令牌|密钥"
_WORDS: Final = (
    r"passw(?:or)?ds?|passphrase|passcode|pwd|authorization|cookies?|token|secrets?|credentials?"
    r"|jwt|(?:api|private|access)[ _.-]?keys?|j?session[ _.-]?id"
)
_KEY: Final = re.compile(
    rf"(?<![a-z])(?:access|refresh|auth|csrf|client|new|old|user)?(?:{_WORDS})(?![a-z])|{_CHINESE}"
)
# These also name counts ("total_tokens", "pass": 12), so only text under them is secret.
_TEXT_KEY: Final = re.compile(r"(?<![a-z])tokens$|^pass$")
_HUMP: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Lower-case UTF-8 with none of these holds no credential of any shape below.
_CUES: Final = re.compile(
    (
        r"pass(?:w|phrase|code|\\*[\"'=])|pwd|authorization|cookie|token|secret|credential|jwt"
        r"|api.?key|private.?key|access.?key|session.?id|bearer|basic|:\\?/\\?/[^/@\s]*@|"
        + _CHINESE
    ).encode()
)

_SCHEME: Final = re.compile(
    r"(?i)(?<![a-z])(bearer|basic)(?: +|%20)([a-z0-9._~+/=-]*[a-z0-9_=/+-])"
)
_URL_PASSWORD: Final = re.compile(r":\\?/\\?/[^/:@\s]*:([^/\s\"']+)@")
_ASSIGNMENT: Final = re.compile(
    r"(?<![\w.-])(?P<key>[\w.-]{1,80})\]?(?P<closed>\\*[\"'])?(?P<sign>=| = | ?[:：])[ \t]*"
)
_QUOTE: Final = re.compile(r"(\\*)([\"'])")
_BARE: Final = re.compile(r"[^\s&\"'<>，。；、\\]*[^\s&\"'<>，。；、\\,;.)\]}]")
_JSON_ATOM: Final = re.compile(r"[^\s,\]}\\\"']+")
_REST_OF_LINE: Final = re.compile(r"[^\r\n]*[^\s]")
_COOKIE_PAIR: Final = re.compile(
    r"(?i)(?:^|[;,] ?)(?!(?:expires|domain|path|max-age|samesite)=)[^=;, ]+=\"?([^;,\" ]+)"
)
_IN_PROSE: Final = re.compile(
    r"(?i)(?:(?<![a-z_])(?:password|passwd|passphrase|passcode)(?![a-z_])|密码|口令)[*_]*"
    r"(?:\s+(?:field|box)(?= with)|(?:输入)?框中?)?"
    r"(?:\s*[:：=]\s*|\s+(?:is|of|as|to|with)\s+|\s*(?:设置?为|改为|为|是|输入|填写|填入)\s*[:：]?\s*|\s+"
    r"|(?<=[码令]))[*_]*\s*"
    r"(?:\"([^\"\n]+)\"|'([^'\n]+)'|`([^`\n]+)`|“([^”\n]+)”|「([^」\n]+)」|(?P<bare>[!-~]+))"
)
# Words that follow "password" or "Bearer" in ordinary sentences.
_ORDINARY: Final = frozenset(
    """
    a about accepted after again also an and any are as at auth authentication bar be because before
    being blank both box but button by can cannot change changed changes check checks complexity
    confirm confirmation contains correct correctly credentials dialog did displayed do does each
    email empty entered entry error errors expired expires expiry fail failed fails false field
    fields flow for forgot form from gets gives has hash hashed have header hidden hint history i if
    in incorrect input into invalid is it label leads left length less link list login long longer
    manager masked match matches matching may message meter mismatch missing more must needs never
    no none not null of on one only or over page policy prompt protected realm recovery refused
    rejected remains required requirements reset results returns rule rules saved scheme screen sent
    set shall shorter short should shown shows so stays still strength strong succeeds successfully
    test tests text than that the their then this to toggle token tokens too true twice typed
    unchanged undefined under update updated used using valid validation value via visibility
    visible was weak were when which while will with without works wrong you your
    """.split()  # noqa: SIM905
)


class Found(NamedTuple):
    start: int
    end: int
    # What to mask from now on if it is long enough: the credential decoded, and its parts.
    secrets: tuple[str, ...]


@lru_cache(maxsize=4096)
def is_secret_key(key: str, *, for_text: bool = True) -> bool:
    """Whether values under `key` are secret: `accessToken` is such a key, `tokenizer` is not."""
    words = _HUMP.sub(" ", key).lower()
    return bool(_KEY.search(words) or (for_text and _TEXT_KEY.search(words)))


def has_cue(data: bytes) -> bool:
    return _CUES.search(data.lower()) is not None


def parts_of(key: str, value: str) -> list[str]:
    """The secrets inside a header's value, which may turn up elsewhere without the rest."""
    return _COOKIE_PAIR.findall(value) if "cookie" in key.lower() else []


def credentials_in(text: str) -> Iterator[Found]:
    """Bearer and Basic credentials, URL passwords, and what is assigned to a secret key."""
    for match in _SCHEME.finditer(text):
        if match[1].lower() == "bearer":
            if match[2].lower() not in _ORDINARY:
                yield Found(*match.span(2), (match[2],))
        elif (password := _basic_password(match[2])) is not None:
            yield Found(*match.span(2), (match[2], password))
    for match in _URL_PASSWORD.finditer(text):
        yield Found(*match.span(1), (unquote(match[1]),))
    covered = 0
    for match in _ASSIGNMENT.finditer(text):
        # `${secret:NAME}` and markers look like assignments.
        own = text.endswith(("${", "["), 0, match.start()) and match[0] == "secret:"
        if match.end() >= covered and not own and is_secret_key(match["key"]):
            for found in _assigned(text, match):
                covered = found.end
                yield found


def _basic_password(encoded: str) -> str | None:
    try:
        _, colon, password = b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    return password if colon else None


def _assigned(text: str, assignment: re.Match[str]) -> Iterator[Found]:
    key, start = assignment["key"], assignment.end()
    if quote := _QUOTE.match(text, start):
        yield from _quoted(text, key, quote)
    elif assignment["closed"] and text.startswith(("{", "["), start):
        yield from _leaves(text, key, start)
    elif assignment["sign"] == ":" and key.lower().endswith(("cookie", "authorization")):
        line = _REST_OF_LINE.match(text, start) if not assignment["closed"] else None
        if line and not _SCHEME.fullmatch(line[0]) and line[0].lower() not in _ORDINARY:
            yield Found(*line.span(), (line[0], *parts_of(key, line[0])))
    elif bare := (_JSON_ATOM if assignment["closed"] else _BARE).match(text, start):
        value, in_query = bare[0], assignment["sign"] == "="
        if value.isdigit() and not is_secret_key(key, for_text=False):
            return
        if in_query and value not in ("true", "false", "null", "None", "True", "False"):
            yield Found(*bare.span(), (unquote_plus(value), unquote(value)))
        elif not in_query and value.lower() not in _ORDINARY and value.isascii():
            # After a colon, a plain word may just be prose, so it is masked only here.
            yield Found(*bare.span(), () if value.isalpha() else (value,))


def _quoted(text: str, key: str, opening: re.Match[str]) -> Iterator[Found]:
    # JSON inside JSON escapes its quotes, so the closing one carries the same backslashes.
    level = len(opening[1])
    for closing in re.compile(rf"(?<!\\)(\\*)({opening[2]}|\n)").finditer(text, opening.end()):
        if closing[2] == "\n":
            return
        if len(closing[1]) % (2 * level + 2) == level:
            end = closing.end() - level - 1
            value = _unescaped(text[opening.end() : end], level.bit_length() + 1)
            if value and not _SCHEME.fullmatch(value):
                yield Found(opening.end(), end, (value, *parts_of(key, value)))
            return


def _unescaped(value: str, times: int) -> str:
    try:
        for _ in range(times):
            value = json.loads(f'"{value}"')
    except ValueError:
        pass
    return value


def _leaves(text: str, key: str, start: int) -> Iterator[Found]:
    """The strings in a JSON list or object that stands under a secret key in running text."""
    depth = 0
    for token in re.compile(r"[\[\]{}]|\"((?:[^\"\\\n]|\\.)*)\"(\s*:)?").finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return
        if token[1] and not token[2]:
            yield Found(*token.span(1), (_unescaped(token[1], 1),))


def passwords_in_prose(text: str) -> Iterator[str]:
    """What a tester wrote after "password" or "密码", unless it is just the sentence going on."""
    for match in _IN_PROSE.finditer(text):
        if (bare := match["bare"]) is None:
            value = next(group for group in match.groups() if group)
        else:
            value = bare.rstrip(".,;:)|*\"'`")
            if value.lower().rstrip("!?") in _ORDINARY or not any(map(str.isalnum, value)):
                continue
            if (value.isdigit() and len(value) < 3) or value.startswith("("):
                continue
        if "${" not in value and "[secret:" not in value:
            yield value
