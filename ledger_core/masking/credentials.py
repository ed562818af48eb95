"""Recognising credentials in text by their shape, without knowing them beforehand.

Each scan goes on from where the last one stopped, so that no text takes more than linear time.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from typing import Final, NamedTuple
from urllib.parse import unquote, unquote_plus

from ledger_core.masking import keys
from ledger_core.masking.keys import NEVER_SECRET, governing, is_secret_key, is_sent_key
from ledger_core.model.markers import MARKER

_SCHEME: Final = re.compile(
    r"(?i)(?<![a-z])(bearer|basic)(?: ++|%20)([a-z0-9._~+/=-]*[a-z0-9_=/+-])"
)
_URL_PASSWORD: Final = re.compile(r":\\*/\\*/[^/:@\s]*+:([^/\s\"']+)@")
# A private key, a JSON Web Token, keys that their issuers mark, and the password given to curl.
_SELF_EVIDENT: Final = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\++[nr])*+((?:[\w+/=:,\s]|-(?!-)|\\++[nr/]){40,}+)"
    r"|(?:(?<![\w-])|(?<=%\w\w)|(?<=\\[nrt]))(eyJ[\w-]++\.eyJ[\w-]*+\.[\w-]*+"
    r"|(?:gh[opsu]_|github_pat_|glpat-|xox[abprs]-|sk-|sk_(?:live|test)_)"
    r"(?=[\w-]{0,200}[0-9])[\w-]{20,}+|AKIA[A-Z0-9]{16}\b)"
    r"|curl [^\n]{0,500}?(?<!\S)(?:-u|--user)[ =]?[\"']?[^\s:]{0,200}:([^\s\"']++)",
    re.ASCII,
)
_AFTER_PASSWORD: Final = re.compile(
    r"(?i)(?:(?<![a-z_])password(?![!-)+-9;<>-~])|密码)[*\s]*+(?:is\b|to\b|为|是)?[:：=*\s]*+"
    r"(?:\"([^\"\n]+)\"|'([^'\n]+)'|`([^`\n]+)`|“([^“”\n]+)”|「([^「」\n]+)」|(?P<bare>[!-~]++))"
)
_TABLE: Final = re.compile(r"(?m)(?:^[ \t>]*+\|.*+\n?)++")
_CELL_EDGE: Final = re.compile(r"(?<!\\)\|")
# A key and its value: an element, a part of a multipart form, and a block of YAML.
_LABELLED: Final = (
    re.compile(r"<([\w:.-]{1,80}+)(?:\s[^<>]*+)?>([^<]++)</\1>"),
    re.compile(r"<([\w:.-]{1,80}+)(?:\s[^<>]*+)?>\s*+<!\[CDATA\[((?:[^\]<]|\](?!\]>)|<(?!!))++)"),
    re.compile(r' name="([^"\n]{1,80}+)"(?:\r?\n[\w-]++:[^\r\n]*+){0,2}\r?\n\r?\n([^\r\n]++)'),
    re.compile(r"(?m)^( *+)([\w.-]++): [|>][+-]?\r?\n\1 ++(.++(?:\n\1 .*+)*+)"),
)
_FIELD: Final = re.compile(r"<[\w:.-]++\s[^<>]*+>")
_ATTRIBUTE: Final = re.compile(r"(?i)\s(name|key|type|value|content)=([\"'])(.*?)\2")
_ASSIGNMENT: Final = re.compile(
    # A key begins a word, or follows an escape.
    r"(?:%[0-9A-Fa-f]{2}|\\[nrt]|\\u[0-9a-f]{4}|(?<![A-Za-z0-9_.-])|(?=[^\x00-\x7f]))"
    rf"(?P<key>(?:(?i:api|access|private|secret|session) )?[A-Za-z0-9_.-]{{1,80}}+|{keys.UNSPACED})"
    r"(?:\]|%5[Dd])?(?P<closed>\\*+[\"'])?"
    r"(?P<sign> ==? |=(?: (?=[\"']))?|%3[Dd]| ?[:：][ \t]*+|, ?(?=b?[\"'])| (?![-<]))"
)
_QUOTE: Final = re.compile(r"b?(\\{0,7})([\"'])")
_CLOSING: Final = re.compile(r"(?<!\\)(\\*+)([\"'\n])")
_BARE: Final = re.compile(r"[^\s&\"'<>，。；、\\]*")
_QUERY_FIELD: Final = re.compile(r"(?<=[?&;])([\w-]{1,80}+)=([\w+/=%.~:-]++)", re.ASCII)
_ASCII_BARE: Final = re.compile(r"[!#-%(-;=?-\[\]-~]*")
_SHAPES: Final = {"=": _BARE, "%": re.compile(r"(?:(?!%26)[\w%.~+-])*+", re.ASCII)}
_CONTAINER: Final = re.compile(r"[\[{]\s*+(?:[\[\]{}]|b?[\"'])")
_JSON_ATOM: Final = re.compile(r"[^\s,\[\]{}\\\"']*")
_CODE: Final = re.compile(r"[A-Za-z_.]++(?:[(\[].*)?")
_JSON_TOKEN: Final = re.compile(
    r"[\s,]*+(?:(?P<bracket>[\[\]{}])|[-+.0-9]++|(?i:true|false|null|none)"
    r"|b?(?P<quote>[\"'])(?P<text>(?:(?!(?P=quote))[^\\\n]|\\.)*+)(?P=quote)(?P<key>\s*+:)?)"
)
_REST_OF_LINE: Final = re.compile(r"[^\r\n]*")
_REST_OF_SPAN: Final = re.compile(r"[^`\r\n]*")
# What a sentence writes in place of a token.
_GAP: Final = re.compile(r"<[^\W\d]\w{0,15}>")
_COOKIE_PAIR: Final = re.compile(
    rf"(?i)(?:^|[;,] ?)(?!(?:{'|'.join(keys.COOKIE_ATTRIBUTES)})=)[^=;, ]++=\"?([^;,\" ]+)"
)
_KEY_AS_USER: Final = re.compile(
    r"(?=[^@0-9]*+[0-9])[^@]*?(?:[A-Za-z0-9]{20}|[0-9a-f-]{32})(?!.*@)"
)
_HEADERS: Final = ("cookie", "authorization")
_WORD: Final = re.compile(r"[A-Za-z]+(?:'[a-z]+)?|[^A-Za-z]*")


class Found(NamedTuple):
    start: int
    end: int
    # What to mask from now on if it is long enough: the credential decoded, and its parts.
    secrets: tuple[str, ...]
    key: str = ""


# Where to go on scanning, and what was found before that place.
_Scanned = tuple[int, list[Found]]


def passwords_in(sentence: str) -> Iterator[str]:
    """After "password" or 密码: text that is quoted, or that mixes letters with digits or signs.

    The same holds in a table, under such a header or beside such a label.
    """
    for table in _TABLE.finditer(sentence) if "|" in sentence else ():
        for cell in _secret_cells(table[0]):
            is_one_word = len(cell.split()) == 1 and any(map(str.isalnum, cell))
            if is_one_word and _is_credential(cell) and not MARKER.search(cell):
                yield cell
    is_mentioned = "assword" in sentence.lower() or "密码" in sentence
    for match in _AFTER_PASSWORD.finditer(sentence) if is_mentioned else ():
        start, word = match.start(match.lastindex or 0), match[match.lastindex or 0]
        if match["bare"] is None:
            # In 点击"忘记密码"和"发送", the quote after the word closes.
            before = sentence[max(0, start - 200) : start]
            yield from () if before.endswith('"') and not before.count('"') % 2 else (word,)
        elif not MARKER.search(word):
            word = word.lstrip("([\"'`").rstrip(".,;:?)]|*\"'`")
            yield from () if _WORD.fullmatch(word) else (word,)


def _secret_cells(table: str) -> Iterator[str]:
    """Nothing says whether the names run along the top or down the side, so both count."""

    def is_secret(name: str) -> bool:
        return len(name) <= 80 and is_secret_key(name.strip("*:："), for_text=False)

    header, *rows = (
        [_cell_text(cell) for cell in _CELL_EDGE.split(line.rstrip().removesuffix("|"))[1:]]
        for line in table.rstrip("\n").split("\n")
    )
    columns = {index for index, name in enumerate(header) if is_secret(name)}
    for row in [header] * (len(header) == 2) + rows:
        yield from row[1:] if row and is_secret(row[0]) else ()
    for row in rows if columns else ():
        yield from (cell for index, cell in enumerate(row) if index in columns)


def _cell_text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if cell[1:] and cell[0] == cell[-1] and cell[0] in "\"'`" else cell


def _is_credential(word: str) -> bool:
    """For places where a sentence or a status code could stand just as well."""
    return not _WORD.fullmatch(word) or len(word) >= (6 if word.isdigit() else 16)


def parts_of(key: str, value: str) -> list[str]:
    """The secrets inside a header's value, which may turn up elsewhere without the rest."""
    if "cookie" in key.lower():
        return _COOKIE_PAIR.findall(value)
    words = value.split(" ", 2)
    return words[1:] if len(words) == 2 and key.lower().endswith("authorization") else []


def basic_secrets(user: str, password: str) -> tuple[str, ...]:
    """Many APIs take a key as the user's name, with no password or with a dummy such as X."""
    if len(password) <= 1 and len(user) >= (16 if password else 8) and "@" not in user:
        return (user,)
    return tuple(filter(None, (password, user if _KEY_AS_USER.match(user[:500]) else "")))


def basic_token(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def credentials_in(text: str) -> Iterator[Found]:
    """Keys and tokens of a known shape, URL passwords, and what is assigned to a secret key."""
    yield from _schemes(text)
    for match in _URL_PASSWORD.finditer(text):
        yield Found(*match.span(1), (unquote(match[1]),))
    for match in _SELF_EVIDENT.finditer(text):
        start, secret = match.start(match.lastindex or 0), match[match.lastindex or 0].rstrip()
        yield Found(start, start + len(secret), (secret,))
    yield from _in_markup(text)
    position = 0
    while assignment := _ASSIGNMENT.search(text, position):
        position = assignment.end()
        if is_secret_key(assignment["key"]) and not _only_looks_assigned(text, assignment):
            position, found = _assigned(text, assignment)
            yield from (it._replace(key=assignment["key"]) for it in found)
        elif (field := _QUERY_FIELD.match(text, assignment.start())) and is_sent_key(
            *field.groups()
        ):
            yield Found(position, position := field.end(), (unquote(field[2]),), field[1])


def _schemes(text: str) -> Iterator[Found]:
    for match in _SCHEME.finditer(text):
        scheme, word = match.groups()
        if scheme.lower() == "bearer" and _is_credential(word):
            yield Found(*match.span(2), (word,))
        with suppress(ValueError):
            pair = b64decode(word + "=" * (-len(word) % 4), validate=True).decode()
            if scheme.lower() == "basic" and ":" in pair and pair.isprintable():
                yield Found(*match.span(2), (word, *basic_secrets(*pair.split(":", 1))))


def _in_markup(text: str) -> Iterator[Found]:
    for match in (it for pattern in _LABELLED for it in pattern.finditer(text)):
        key, value = match.groups()[-2:]
        if is_secret_key(key) and value.strip() not in NEVER_SECRET:
            yield Found(*match.span(match.lastindex or 0), (unescape(value),))
    for field in _FIELD.finditer(text):
        held = {it[1].lower(): it for it in _ATTRIBUTE.finditer(text, *field.span())}
        value = held.pop("value", None) or held.pop("content", None)
        if value and value[3] and any(is_secret_key(it[3]) for it in held.values()):
            yield Found(*value.span(3), (unescape(value[3]),))


def _only_looks_assigned(text: str, assignment: re.Match[str]) -> bool:
    key, sign, start = assignment["key"], assignment["sign"], assignment.start("key")
    if sign.strip() in ("", ","):
        # A command's flag counts, and a header in a list of pairs. Any other two words do not.
        paired = text.endswith(("('", '("', "(b'"), 0, start) and sign != " "
        is_flag = key.startswith("--")
        return not (is_flag or (paired and ("-" in key or key.lower() in _HEADERS)))
    if sign[0] != ":" or assignment["closed"]:
        return False
    # `${secret:NAME}`, a marker, `http://token-service:80/a`, `test_token.py::test_x`.
    before = ("${", "[", "/", "::") if key == "secret" else ("/", "::")
    return text.endswith(before, 0, start) or text.startswith("::", assignment.start("sign"))


def _assigned(text: str, assignment: re.Match[str]) -> _Scanned:
    key, sign, start = assignment["key"], assignment["sign"].strip() or "=", assignment.end()
    if quote := _QUOTE.match(text, start):
        # Where the text was cut short and the quote never closes, take the first word.
        return _quoted(text, key, quote) or _bare(text, key, "=", _BARE, quote.end())
    if _CONTAINER.match(text, start):
        return _leaves(text, key, start)
    if assignment["closed"]:
        return _bare(text, key, sign, _JSON_ATOM, start)
    if sign == ":" and key.lower().endswith(_HEADERS):
        return _header(text, key, start, text.endswith("`", 0, assignment.start("key")))
    return _bare(text, key, sign, _SHAPES.get(sign[0], _ASCII_BARE), start)


def _header(text: str, key: str, start: int, is_code_span: bool) -> _Scanned:
    line = _matched(_REST_OF_SPAN if is_code_span else _REST_OF_LINE, text, start).rstrip()
    end = start + len(line)
    words = line.split()
    if len(words) == 2 and words[0].lower() in ("bearer", "basic", "token"):
        found = Found(end - len(words[1]), end, (words[1],))
        return end, [] if _GAP.fullmatch(words[1]) else [found]
    is_prose = not any(_is_credential(word.rstrip(".,")) for word in words)
    return end, [] if is_prose else [Found(start, end, (line, *parts_of(key, line)))]


def _bare(text: str, key: str, sign: str, shape: re.Pattern[str], start: int) -> _Scanned:
    word = _matched(shape, text, start)
    value = word.rstrip(",;.)]}")
    end = start + len(value)
    harmless = value.lower() in ("true", "false", "null", "none")
    if sign in ":：":
        secrets = [value] if _is_credential(value) else []
        # A plain word or a small number may just be prose, unless it is JSON or a line of YAML.
        lines = text[max(0, start - 100) : end + 1].splitlines(keepends=True)
        is_yaml = lines[-1].split() == [f"{key}:", value] and (lines[1:] or lines[0][-1].isspace())
        harmless |= not (secrets or shape is _JSON_ATOM or (is_yaml and not key.istitle()))
    else:
        # Tracebacks quote source code, whose names must not be masked wherever they recur.
        is_code = _CODE.fullmatch(value) and (not value.isidentifier() or is_secret_key(value))
        secrets = [] if is_code else [unquote_plus(value), unquote(value)]
    harmless |= not value or (value.isdigit() and not is_secret_key(key, for_text=False))
    return start + len(word), [] if harmless else [Found(start, end, tuple(secrets))]


def _matched(shape: re.Pattern[str], text: str, start: int) -> str:
    return match[0] if (match := shape.match(text, start)) else ""


def _quoted(text: str, key: str, opening: re.Match[str]) -> _Scanned | None:
    # JSON inside JSON escapes its quotes, so the closing one carries the same backslashes.
    level, start = len(opening[1]), opening.end()
    for closing in _CLOSING.finditer(text, start):
        if closing[2] == "\n":
            break
        if closing[2] == opening[2] and len(closing[1]) % (2 * level + 2) == level:
            end = closing.end() - level - 1
            value = _unescaped(text[start:end], level.bit_length() + 1)
            # In the list "Password:", "Name:", the quote after the key closes.
            if value in NEVER_SECRET or value in (", ", ",") or _SCHEME.fullmatch(value):
                return end, []
            return end, [Found(start, end, (value, *parts_of(key, value)))]
    return None


def _unescaped(value: str, times: int) -> str:
    with suppress(ValueError):
        for _ in range(times):
            value = json.loads(f'"{value}"')
    return value


def _leaves(text: str, key: str, position: int) -> _Scanned:
    """The strings in a list or object, of JSON or Python, that stands under a secret key."""
    depth, inner, found = 0, "", []
    while token := _JSON_TOKEN.match(text, position):
        position = token.end()
        if bracket := token["bracket"]:
            depth += 1 if bracket in "[{" else -1
        elif token["text"] and not token["key"] and governing(key, inner):
            found.append(Found(*token.span("text"), (_unescaped(token["text"], 1),)))
        inner = token["text"] if token["key"] else ""
        if depth == 0:
            break
    return position, found
