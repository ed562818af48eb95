"""Which keys hold secrets, and the quick test for whether some bytes mention one at all."""

import re
from functools import lru_cache
from typing import Final

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from ledger_core.model.markers import MARKER

# In these scripts a key need not stand apart from the words around it.
UNSPACED: Final = "密码|密碼|口令|令牌|密钥|パスワード|비밀번호|пароль|Пароль"
_FOREIGN: Final = "passwort|kennwort|wachtwoord|contraseña|senha|mot de passe"
_KEY: Final = re.compile(
    # No ordinary word holds or ends in these, so they count inside one: `PGPASSWORD`, `authtoken`.
    r"passw(?:or)?d(?!less)|passphrase|(?:token|secret|apikey)(?![a-z])"
    r"|(?<![a-z])(?:new|old|user|db)?(?:passcode|pwd|authorization|cookies?|secrets|credentials?"
    rf"|jwt|(?:api|private|access|secret)[ _.-]?keys?|j?session[ _.-]?id|{_FOREIGN})(?![a-z])"
    rf"|{UNSPACED}"
)
# These also name counts ("total_tokens", "pass": 12), so only text under them is secret.
_TEXT_KEY: Final = re.compile(r"(?<![a-z])(?:tokens|pass|pw)$")
# "token_type" and "password policy" tell about a secret, and hold none.
_ABOUT: Final = re.compile(
    r"(?:[ _.-](?:type|count|length|limit|usage|policy|endpoint|expiry|expires(?:[ _-]in)?|at|on"
    r"|ttl|status|error|label|page|banner|response|file|stdin|name|hint)|错误|提示|长度|类型)$"
)
# In the name of a header or a query's field these mark a credential, if the value looks like one.
_SENT_KEY: Final = re.compile(
    r"(?<![a-z])(?<!idempotency.)(?<!public.)(?<!cache.)(?<!sort.)(?<!partition.)"
    r"(?:key|session|sig|signature|(auth|authentication))$"
)
_KEY_TEXT: Final = re.compile(r"[\w+/=%.~-]{12,}", re.ASCII)
_HUMP: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Headers carry booleans as text: "Access-Control-Allow-Credentials: true".
NEVER_SECRET: Final = frozenset({"", "true", "false"})
COOKIE_ATTRIBUTES: Final = ("expires", "domain", "path", "max-age", "samesite")

# In small letters, every secret key and every credential of a known shape holds one of these.
_CUES: Final = (
    r'":"pass"|pass|pwd|pw"|pw\|pw=|pw:|token|secret|credential|cookie|session|ikey|ekey|skey|_key'
    r'|-key|.key| key|key=|authoriz|authentic|auth"|auth\|auth=|jwt|"params"|sig=|sig"|signature'
    r"|bearer|basic|curl |.eyj|ghp_|gho_|ghu_|ghs_|_pat_|glpat|akia|xox|sk-|sk_|kennw|wachtw"
    r"|contrase|senha|密码|密碼|口令|令牌|密钥|パスワ|비밀|арол|\u5bc6|\u53e3|\u724c"
)
_cues_in: Final = BytesAhoCorasick(
    _CUES.encode().split(b"|"), MatchKind.LeftmostFirst
).find_matches_as_indexes
_LONGEST_CUE: Final = max(map(len, _CUES.encode().split(b"|")))
_BLOCK: Final = 1 << 18
_USER_INFO: Final = re.compile(rb":\\*/\\*/[^/@\s]*+@")


@lru_cache(maxsize=4096)
def is_secret_key(key: str, *, for_text: bool = True) -> bool:
    """Whether values under `key` are secret: `accessToken` is such a key, `tokenizer` is not."""
    words = _HUMP.sub(" ", MARKER.sub("_", key)).lower()
    named = _KEY.search(words) or (for_text and _TEXT_KEY.search(words))
    return bool(named) and not _ABOUT.search(words)


def is_sent_key(name: str, value: object) -> bool:
    """Whether a header or a query's field with a name such as `X-Auth` or `sig` is a credential."""
    if type(value) is not str or not (named := _SENT_KEY.search(_HUMP.sub(" ", name).lower())):
        return False
    words = (it for it in _KEY_TEXT.findall(value) if it.upper() != it.lower())
    return len(value) >= 8 if named[1] else any(it[23:] or re.search("[0-9]", it) for it in words)


def governing(outer: str, key: str) -> str:
    """The secret key that governs what is under `key`, given the one outside it. "" is none."""
    if is_secret_key(key):
        return key
    describes = outer and "cookie" in outer.lower() and key.lower() in (*COOKIE_ATTRIBUTES, "name")
    return "" if describes else outer


def has_cue(data: bytes) -> bool:
    """False means that the UTF-8 holds no secret key and no credential of a known shape."""
    if len(data) > _BLOCK + _LONGEST_CUE:
        # Block by block, to stop at the first cue. Where a block ends, a PASS may count as one.
        starts = range(0, len(data), _BLOCK)
        if any(has_cue(data[at : at + _BLOCK + _LONGEST_CUE]) for at in starts):
            return True
    else:
        for cue, _, _ in _cues_in(data.lower()):
            # The first only keeps the verdict PASS from being taken for a key.
            if cue:
                return True
    return b"@" in data and _USER_INFO.search(data) is not None
