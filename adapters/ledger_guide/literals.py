"""The literals of a text, which are known by their form, and whether a value uses one."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Final, Literal, NamedTuple
from urllib.parse import unquote_plus

from ledger_core.model.compare import kind
from ledger_core.model.placeholders import PLACEHOLDER, as_text
from ledger_core.model.untyped import as_number
from ledger_core.model.values import Value

# A shorter value turns up in other text by chance.
TELLING: Final = 3
_UNITS: Final = "$€£¥￥₹₩₽%％"
# A gap, such as <id>, may be named in any language.
_IN_URL: Final = r"(?><[^<>/\n]{1,40}>|\{[^{}/\n]{1,40}\}|[!#-&(-;=?-\[\]-_a-{}~<>À-ɏ])"
_ADDRESS: Final = (
    # In a code span it may be in any script or hold a |, since its end is marked.
    r"(?<=`)(?:https?://|/[A-Za-z_])[^`\s]*[^`\s\x00-{}~][^`\s]*(?=`)|"
    rf"(?:https?://|(?<![A-Za-z0-9À-ɏ/<}}.])/(?=[A-Za-z_$:{{])){_IN_URL}*(?<![.,;:!?)\]*])"
)
_QUOTED: Final = (
    r'“[^"“”„\n]*”|(?<![A-Za-z0-9])["“”„][^"“”„\n]*(?:(?<=\S)["“”](?![A-Za-z])|["“”](?!\w))'
    r"|(?<![A-Za-z0-9])['‘‚](?:[^'‘’\n]|(?<=\w)['’](?=[a-z]))*['’‘](?![A-Za-z])"
    r"|「[^「」\n]*」|『[^『』\n]*』|«[^«»\n]*»|»[^«»\n]*«|"
    r"(?<![^\s(\x80-\uffff])`[^`\"'/\n]+`"
)
_PART: Final = rf"(?:{PLACEHOLDER}|[A-Za-zÀ-ɏ_\d])+"
_TOKEN: Final = (
    rf"(?:(?<![^\s(])[-−])?(?:[{_UNITS[:-2]}](?!\{{))?{_PART}"
    rf"(?:(?:[-.:/@+]|(?<=\d),(?=\d)|(?<=\d)\s(?=\d{{3}},\d\d)){_PART})*"
    rf"(?: ?[{_UNITS}](?![\d{{]))?"
)
_LITERAL: Final = re.compile(rf"(?P<quoted>{_QUOTED})|(?P<address>{_ADDRESS})|(?P<token>{_TOKEN})")
_HOST: Final = re.compile(r"^[a-z]+://[^/?#]*")
# How a case writes the part of an address that it cannot know.
_GAP: Final = re.compile(r"(\$?\{[^{}]*\}|<[^<>]*>|(?<=/):\w+)")
_DAY: Final = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
# Not the signs that may belong to a number. Chinese and Japanese part no words with spaces.
_SET_OFF: Final = re.compile(r" ?([^\w .,+−-]|[\u3040-\u30ff\u3400-\u9fff]) ?")
_OTHER_NOTATION: Final = str.maketrans(".,", ",.")


class Written(NamedTuple):
    """A literal, without its quote marks, and where it stands with them."""

    text: str
    form: Literal["quoted", "address", "token"]
    start: int
    end: int

    @property
    def is_amount(self) -> bool:
        """A number with a currency or a per cent sign."""
        return self.text.strip(_UNITS) != self.text and bool(numbers(self.text))

    @property
    def has_placeholder(self) -> bool:
        return re.search(PLACEHOLDER, self.text) is not None


def literals_in(text: str) -> Iterator[Written]:
    for found in _LITERAL.finditer(text):
        inner = found["quoted"][1:-1] if found["quoted"] else found[0]
        # French sets its quote marks off with spaces.
        inner = inner.strip() if found[0][0] == "«" else inner
        if found["address"] or re.fullmatch(_ADDRESS, inner):
            yield Written(inner, "address", *found.span())
        elif found["quoted"] and inner.strip():
            yield Written(inner, "quoted", *found.span())
        elif found["token"] and re.search(rf"\d|{PLACEHOLDER}", inner):
            yield Written(inner, "token", *found.span())


def unspaced(text: str) -> str:
    """Without the spaces that only set off a sign, as in "ann / mill". A locator ignores them."""
    return _SET_OFF.sub(r"\1", text)


def folded(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()
    return unspaced(" ".join(words))


def stem(literal: str) -> str:
    """Without the punctuation that a sentence may have put inside its quote marks."""
    return literal.rstrip(".,;:…。，") or literal


def is_one_of(literal: str, names: Iterable[str]) -> bool:
    """A label's colon, and the star of a required field, are no part of its name."""
    return folded(stem(literal)) in (stem(folded(it).strip("* ") or it) for it in names)


def holds(text: str, part: str) -> bool:
    """Whether `part` is in `text`, and not just inside a longer word or number."""
    part = folded(stem(part))
    before = r"(?<![a-z0-9])" * bool(re.match("[a-z0-9]", part))
    before += r"(?<![0-9][.,])" * part[:1].isdigit()
    after = r"(?![0-9]|[.,][0-9]|(?!t[0-9])[a-z])" if part[-1:].isdigit() else ""
    after += r"(?![a-z0-9])" * bool(re.search("[a-z]$", part))
    # With another ending it is another file or host.
    after += r"(?!\.[a-z0-9])" * bool(re.search(r"\w\.[a-z]\w*$", part))
    return bool(part) and re.search(before + re.escape(part) + after, folded(text)) is not None


def is_code_in(text: str, part: str) -> bool:
    """Whether `part` is all of a code span or a fenced block of `text`."""
    return re.search(rf"(?:`|```\w+ ){re.escape(folded(part))}`", folded(text)) is not None


def numbers(value: Value) -> set[Decimal]:
    """The numbers that `value` may spell, with either decimal mark."""
    if type(value) is str:
        bare = re.sub(rf"[{_UNITS}\s]", "", folded(value)).replace("−", "-")
        found = [as_number(bare), as_number(bare.translate(_OTHER_NOTATION))]
        return {Decimal(it) for it in found if it is not None}
    return {Decimal(value)} if type(value) in (int, Decimal) else set()


def is_same(value: Value, literal: str) -> bool:
    """Whether `value` is the literal. As text, 2.1 is not 2.10, but 36 is $36.00."""
    if as_text(value) in (literal, stem(literal)):
        return True
    is_number = kind(value) == "number" or any(unit in literal + value for unit in _UNITS)
    return is_number and not numbers(value).isdisjoint(numbers(literal))


def pairs_in(literal: str) -> list[tuple[str, str]]:
    """The names and values of `state=open&page=2` or `Priority: High`, if that is all it holds."""
    found = [
        re.fullmatch(r"([^\W\d][\w .\[\]-]*?)(?: ?= ?|: )(.+)", it) for it in literal.split("&")
    ]
    return [(it[1], it[2].strip("\"'")) for it in found if it] if all(found) else []


def is_piece_of_day(value: Value, literal: str, sentence: str) -> bool:
    """A sentence may spell the day `value` in pieces, as in 2031年6月10日 or March 3, 2031."""
    if not (day := _DAY.match(as_text(value))):
        return False
    pieces = [it.lstrip("0") for it in day.groups()]
    written = {it.text.lstrip("0") for it in literals_in(sentence)}
    return literal.lstrip("0") in pieces and {pieces[0], pieces[2]} <= written


def leaves(value: Value, *, keys: bool = False) -> Iterator[Value]:
    """The texts and numbers in `value`, with its flags as text."""
    if isinstance(value, dict):
        yield from value if keys else ()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from leaves(item, keys=keys)
    elif value is not None:
        yield value if type(value) in (str, int, Decimal) else as_text(value)


def is_address(literal: str) -> bool:
    return literal.startswith(("/", "http://", "https://"))


def gaps_in(address: str) -> list[str]:
    """What it calls the parts that it leaves open."""
    return [it.strip("${}<>:") for it in _GAP.findall(address)]


def past_host(url: str) -> str:
    return unquote_plus(_HOST.sub("", url)) or "/"


def goes_to(url: str, written: str) -> bool:
    """Whether `url` is the address that a case wrote. It may have a prefix, and more parameters."""
    if (host := _HOST.match(written)) and not url.casefold().startswith(host[0].casefold()):
        return False
    (path, _, query), (wanted, _, asked) = (past_host(it).partition("?") for it in (url, written))

    def pattern(template: str) -> str:
        pieces = enumerate(_GAP.split(template))
        return "".join("[^/&]+" if odd % 2 else re.escape(piece) for odd, piece in pieces)

    is_site = host is not None and wanted == "/"
    return bool(is_site or re.search(rf"{pattern(wanted.rstrip('/'))}/?(?:#|$)", path)) and all(
        re.search(rf"(?:^|&){pattern(it)}(?:[&#]|$)", query) for it in asked.split("&") if it
    )
