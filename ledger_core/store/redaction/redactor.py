"""The redactor: one for each run, so that equal secrets share a marker within it."""

import re
import threading
from decimal import Decimal
from typing import Final

from ledger_core.model.markers import MARKER, marker
from ledger_core.model.values import TAG, Value, encode, exact, parse_json, restored, shown
from ledger_core.store.redaction import credentials
from ledger_core.store.redaction.credentials import has_cue, is_secret_key
from ledger_core.store.redaction.known import LONG, KnownSecrets, utf8

_NAMES: Final = rf"{MARKER.pattern}|\$\{{(?:secret|seen):[^{{}}]+\}}"
# What stands for a value and is none. In a template, parameters do too.
_STAND_IN: Final = {False: re.compile(_NAMES), True: re.compile(rf"{_NAMES}|\$\{{[^{{}}]+\}}")}
_AROUND_STAND_INS: Final = re.compile(r"(?i)(?:bearer |basic |token |\w+=)?")


class Redactor:
    """Markers are names or counters, so they tell a dictionary attack nothing."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._known = KnownSecrets()
        self._declared: dict[str, str] = {}
        self._markers: dict[str, str] = {}
        self._spellings: dict[str, int] = {}
        self._nameless = 0

    def declare(self, name: str, secret: str) -> str:
        """Mask `secret` everywhere. Returns its name: `name`, with a number if that is taken."""
        with self._lock:
            if self._declared.get(name, secret) != secret:
                known_as = MARKER.fullmatch(self._markers.get(secret, ""))
                if known_as and known_as[1] in self._declared:
                    return known_as[1]
                return self.declare(f"{name}_{len(self._declared) + 1}", secret)
            self._declared[name] = secret
            self._markers.setdefault(secret, marker(name))
            self.learn(secret)
            return name

    def declared(self, name: str) -> str | None:
        return self._declared.get(name)

    def learn(self, secret: str) -> None:
        """Mask `secret` everywhere from now on, however short it is."""
        if not secret.strip():
            return
        with self._lock:
            # Stored text is split at lone surrogates, and pasted secrets gain or lose a newline.
            for piece in {secret, secret.strip(), *re.split("[\ud800-\udfff]", secret)} - {""}:
                self._known.add(piece)

    def learn_from_prose(self, text: str) -> None:
        """Declare each password that is written out in a tester's sentence."""
        for password in credentials.passwords_in_prose(text):
            self.declare("PASSWORD", password)

    def revealed(self) -> dict[str, str]:
        """What each marker stands for."""
        with self._lock:
            return {marker: text for text, marker in self._markers.items()}

    def may_change(self, data: bytes) -> bool:
        """A quick test of encoded JSON or text. False means that masking would leave it alone."""
        with self._lock:
            return has_cue(data) or bool(self._known.all and self._known.candidates(data))

    def text(self, text: str, *, template: bool = False) -> str:
        """A sentence, masked and safe to encode."""
        masked: str = self.mask(text, template=template)
        return masked.encode(errors="backslashreplace").decode()

    def mask(self, value: Value, key: str = "", *, template: bool = False) -> Value:
        """An exact value, masked as if it stood under `key`. A `template` keeps its `${names}`."""
        under = key if is_secret_key(key) else ""
        with self._lock:
            known = len(self._known.all)
            masked = self._value(value, under, template, 0)
            # A secret learned late in the value may also stand early in it.
            if len(self._known.all) > known:
                masked = self._value(value, under, template, 0)
            return masked

    def _value(self, value: Value, under: str, template: bool, depth: int) -> Value:
        if type(value) is str:
            if under and value:
                return self._whole(value, under, template, depth)
            return self._text(value, template, depth)
        if type(value) in (int, Decimal):
            digits = str(value)
            if under and is_secret_key(under, for_text=False):
                return self._hidden(digits)
            return self._marker(digits) if digits in self._known.all else value
        depth += 1
        if type(value) is list:
            return [self._value(item, under, template, depth) for item in value]
        if type(value) is not dict:
            return value
        if TAG in value:
            return self._tagged(value, under, depth)
        if not under and not self.may_change(encode(value)):
            return value
        return {
            self._text(key, template, depth): self._value(
                item, key if is_secret_key(key) else under, template, depth
            )
            for key, item in value.items()
        }

    def _tagged(self, value: Value, under: str, depth: int) -> Value:
        if under:
            real = restored(value)
            text = real.decode(errors="surrogateescape") if type(real) is bytes else str(real)
            return self._hidden(text)
        if "parts" not in value:
            return value
        parts = [self._text(p, False, depth) if type(p) is str else p for p in value["parts"]]
        return value | {"parts": parts}

    def _whole(self, value: str, under: str, template: bool, depth: int) -> str:
        masked = self._text(value, template, depth)
        rest, stand_ins = _STAND_IN[template].subn("", masked)
        if stand_ins and _AROUND_STAND_INS.fullmatch(rest):
            return masked
        for part in credentials.parts_of(under, value):
            self._learn_if_long(part)
        return self._hidden(value)

    def _hidden(self, secret: str) -> str:
        self._learn_if_long(secret)
        return self._marker(secret)

    def _learn_if_long(self, secret: str) -> None:
        if len(secret) >= LONG:
            self.learn(secret)

    def _text(self, text: str, template: bool, depth: int) -> str:
        cued = has_cue(utf8(text))
        if cued and text.lstrip().startswith(("{", "[", '"')):
            text = self._nested_json(text, template, depth)
        found = list(credentials.credentials_in(text)) if cued else []
        spans = self._known.spans(text)
        if not found and not spans:
            return text
        hidden = bytearray(len(text))
        for match in _STAND_IN[template].finditer(text):
            hidden[match.start() : match.end()] = b"\1" * len(match[0])
        for start, end, secrets in found:
            # A stand-in's closing bracket is left out of a bare value, so test its start.
            if not hidden[start] and not hidden[end - 1]:
                for secret in secrets:
                    self._learn_if_long(secret)
                spans.append((start, end, secrets[0] if secrets else text[start:end]))
        pieces, position = [], 0
        for start, end, secret in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
            if end > position and hidden.find(0, start, end) >= 0:
                pieces += [text[position:start], self._marker(text[start:end], secret)]
                position = end
        return "".join([*pieces, text[position:]])

    def _nested_json(self, text: str, template: bool, depth: int) -> str:
        try:
            nested = exact(parse_json(text), depth + 1)
        except ValueError:
            return text
        masked = self._value(nested, "", template, depth + 1)
        return text if masked == nested else shown(masked)

    def _marker(self, written: str, secret: str | None = None) -> str:
        """The marker for `written`, which is `secret` itself or an encoded form of it."""
        if written not in self._markers:
            base = MARKER.fullmatch(self._marker(secret)) if secret and secret != written else None
            if base:
                self._spellings[base[1]] = self._spellings.get(base[1], 0) + 1
                self._markers[written] = marker(base[1], self._spellings[base[1]])
            else:
                self._nameless += 1
                self._markers[written] = marker(str(self._nameless))
        return self._markers[written]
