"""Passwords that nothing calls one, told by their place in a sign-in."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action

_WORDS: Final = r"(?<![a-z])(?:log|sign)(?:s|ged|ed)?[ _-]?(?:in|on)(?:to)?(?![a-z])|登[录陆入]"
_SIGN_IN: Final = re.compile(_WORDS, re.IGNORECASE)
_PARAMETER: Final = r"\$\{[^{}\n]{1,200}\}"
_QUOTED: Final = r"\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|“[^”\n]{1,200}”"
_USER: Final = (
    r"(?:(?:the )?(?:user(?: ?name)?|e-?mail|phone|account|credentials):? )?"
    rf"(?:{_PARAMETER}|{_QUOTED}|[A-Za-z0-9_.@+-]{{1,200}}+)"
)
_PASSWORD: Final = (
    rf"(?:(?:pass|pwd?|pin) )?(?P<password>{_PARAMETER}|{_QUOTED}|(?!/)[!-~]{{1,200}}+)"
)
_PAIRS: Final = tuple(
    re.compile(user + _PASSWORD, re.IGNORECASE)
    for user in (
        rf"\b(?:as|with|using|enter|type) {_USER} ?/ ?",
        rf"\b(?:as|(?:with|using)(?= credentials)) {_USER}:",
        rf"\bas {_USER},? (?:with|using) ",
        rf"\b(?:with|using|enter|type) {_USER} and ",
        rf"(?:用|账号|帐号|用户) ?{_USER} ?[/和] ?",
    )
)
# A bare word is a password only if it could not be the sentence going on, or a place.
_NO_PLAIN_WORD: Final = re.compile(
    r"(?!https?:|\w+[=:]|(?i:o?auth)\d|[^@]+@[^@]+\.\w+$|[A-Za-z]+(?:[-'][A-Za-z]+)?$)"
    r"(?=.*[A-Za-z0-9]).{4,}"
)
_LEADS_TO_A_PAIR: Final = re.compile(
    rf"(?i)(?:{_WORDS})(?: (?:to )?the \w+| to \w+| again)?[ ,，:：]*使?$"
)
_FOLLOWS_A_PAIR: Final = re.compile(
    rf"(?i),? ?(?:to |进行|(?:and |then )*+(?:click|press) [\"“]?)?(?:{_WORDS})"
)
_NEAR: Final = 50


def passwords_after_users(text: str) -> Iterator[str]:
    """The second of each pair of credentials in a sentence about signing in."""
    if not _SIGN_IN.search(text):
        return
    for pair in (match for pattern in _PAIRS for match in pattern.finditer(text)):
        led = _LEADS_TO_A_PAIR.search(text, max(0, pair.start() - _NEAR), pair.start())
        if not (led or _FOLLOWS_A_PAIR.match(text, pair.end())):
            continue
        written = pair["password"]
        # Several quoted words are more likely a label, as in: with "Remember me" ticked.
        if " " in written:
            continue
        if re.fullmatch(_QUOTED, written):
            yield written[1:-1]
        elif _NO_PLAIN_WORD.fullmatch(bare := written.rstrip(".,;:)")):
            yield bare


def last_credentials(actions: Sequence[Action]) -> Iterator[str]:
    """What is typed into the second of two fields, straight before a click on "Sign in"."""
    typed: list[str] = []
    for action in actions:
        if action.do == "fill":
            typed.append(as_text(action.value))
        elif action.do not in ("check", "uncheck", "select"):
            on = action.on
            words = [on.name, on.text, on.test_id, on.css] if on else []
            if len(typed) == 2 and typed[1] and _SIGN_IN.search(" ".join(filter(None, words))):
                yield typed[1]
            typed = []
