"""Reading the user's own responses and locators, by their methods alone: no library is imported."""

from collections.abc import Awaitable, Callable, Generator
from inspect import isawaitable
from typing import Any, Final, TypeVar

from ledger_core import BadInput
from ledger_core.model.numbers import numbers_in
from ledger_core.model.values import parse_json

T = TypeVar("T")
# Yields what each of Playwright's methods returned, and is sent that result, awaited if need be.
Reading = Generator[Any, Any, T]

_METHODS: Final = {
    "text": "inner_text",
    "number": "inner_text",
    "texts": "all_inner_texts",
    "numbers": "all_inner_texts",
    "count": "count",
    "visible": "is_visible",
    "enabled": "is_enabled",
    "checked": "is_checked",
    "value": "input_value",
    "attribute": "get_attribute",
}


def response_value(response: Any) -> dict[str, object]:
    try:
        body = parse_json(response.text)
    except ValueError:
        body = response.text
    headers = {name.lower(): value for name, value in response.headers.items()}
    return {"status": response.status_code, "headers": headers, "body": body}


def locator_value(
    locator: Any, get: str, attribute: str | None, learn: Callable[[str], None]
) -> Reading[dict[str, object]]:
    if get not in _METHODS:
        raise BadInput(f"{get!r} cannot be read from a locator. Use one of: {', '.join(_METHODS)}.")
    if (get == "attribute") != (attribute is not None):
        raise BadInput('Give `attribute` together with get="attribute".')
    value = yield getattr(locator, _METHODS[get])(*[attribute] if attribute else [])
    if value and "value" in (get, attribute):
        kind = yield locator.get_attribute("type")
        if (kind or "").lower() == "password":
            learn(value)
    seen: dict[str, object] = {"locator": repr(locator), "get": attribute or get}
    if get in ("text", "number", "texts", "numbers"):
        value = _folded(value) if isinstance(value, str) else list(map(_folded, value))
    if get in ("number", "numbers"):
        seen["text"], value = value, numbers_in(value)
    return seen | {"value": value}


def _folded(text: str) -> str:
    return " ".join(text.split())


def driven(reading: Reading[T]) -> T | Awaitable[T]:
    """The result of `reading`: at once under Playwright's sync API, else as an awaitable."""
    answer = next(reading)
    if isawaitable(answer):
        return _awaited(reading, answer)
    try:
        while True:
            answer = reading.send(answer)
    except StopIteration as finished:
        result: T = finished.value
        return result


async def _awaited(reading: Reading[T], answer: Any) -> T:
    try:
        while True:
            answer = reading.send(await answer)
    except StopIteration as finished:
        result: T = finished.value
        return result
