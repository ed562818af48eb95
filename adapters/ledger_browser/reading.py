"""Reading values."""

from collections.abc import Sequence
from typing import Final
from urllib.parse import urlsplit

from msgspec.structs import replace

from ledger_browser.context import Context
from ledger_browser.durable import durable_list, durable_locator
from ledger_browser.errors import Ambiguous, Invalid
from ledger_browser.locating import Found, Question
from ledger_core.drivers import Reading, Unreadable
from ledger_core.model import wording
from ledger_core.model.origins import origin_of
from ledger_core.model.plan import OF_A_LIST, OF_THE_TAB, Locator, Read, has_ref
from ledger_core.model.translation import spoken, tr
from ledger_core.model.values import shortened

_OF_ANY_NUMBER: Final = ("visible", *OF_A_LIST)
# What these read is a state, which the element's wording does not hold.
_STATES: Final = ("visible", "enabled", "checked", "style", "box")
# A script may put a message beside the <body>, and a drawing has none.
_WHOLE_PAGE: Final = Locator(css=":root")


async def read_together(context: Context, reads: Sequence[Read]) -> list[Reading | Unreadable]:
    questions = [
        Question()
        if it.get in OF_THE_TAB
        else Question(
            it.on or _WHOLE_PAGE, it.get, it.attribute, context.scope.for_review, it.property
        )
        for it in reads
    ]
    answers: list[Reading | Unreadable] = []
    finder = context.finder()
    for wanted, found in zip(reads, await finder.find_together(questions), strict=True):
        if wanted.on and isinstance(found, Found) and (found.look.count or found.look.meanwhile):
            context.found[wanted.on] = finder.path(wanted.on)
        try:
            answers.append(_reading(context, wanted, found) if isinstance(found, Found) else found)
        except Unreadable as refusal:
            if isinstance(found, Found) and not isinstance(refusal, Invalid | Ambiguous):
                refusal.meanwhile = tuple(found.look.meanwhile)
            answers.append(refusal)
    return answers


async def read(context: Context, wanted: Read) -> Reading:
    [answer] = await read_together(context, [wanted])
    if isinstance(answer, Unreadable):
        raise answer
    return answer


def _reading(context: Context, wanted: Read, found: Found) -> Reading:
    get, look = wanted.get, found.require_arrived().look
    if get in OF_THE_TAB:
        values = {"url": look.href, "path": urlsplit(look.href).path, "title": look.title}
        values["dialog"] = " ".join(context.tabs.dialogs)
        return Reading(values[get], look.href)
    if wanted.on is None and get != "text":
        raise Invalid(tr("Reading `{get}` needs `on`.", get=get))
    if get == "attribute" and not wanted.attribute:
        raise Invalid(tr("Reading `attribute` needs the attribute's name in `attribute`."))
    if get not in _OF_ANY_NUMBER:
        holds_input = get in ("value", "number", "date") or wanted.attribute == "value"
        if found.one().password and holds_input and look.value:
            context.scope.learn(look.value)
    limit = context.scope.max_bytes
    if sum(len(text.encode(errors="replace")) for text in _texts(look.value)) > limit:
        raise Invalid(tr("The text is over {limit:,} bytes. Read a part of the page.", limit=limit))
    if any(match.shown for match in look.matches):
        context.matched.add(replace(found.on, within=None))
    is_miss = get in _OF_ANY_NUMBER and not look.value
    return Reading(
        look.value,
        look.href,
        language=look.language,
        meanwhile=tuple(look.meanwhile),
        context=look.surroundings,
        unseen=_unseen(context, found),
        hint=found.miss() if is_miss and (found.has_suggestions or look.meanwhile) else None,
    )


def _unseen(context: Context, found: Found) -> str | None:
    look = found.look
    if look.part is not None and replace(found.on, within=None) not in context.matched:
        return tr(
            'Nothing matches {on} whole, but the page has shown "{part}". If that should count, '
            'add "exact": false. If not, narrow the search with `within`, or check earlier in the '
            "case that it is there.",
            on=wording.locator(found.on, spoken()),
            part=shortened(look.part, 80),
        )
    if look.error:
        return tr(
            "Nothing has the role alert, but {error} is marked up as an error. If it is one, "
            "check for its like. If not, narrow the search with `within`.",
            error=look.error,
        )
    for spot in look.blind:
        if spot.source is None:
            return tr(
                "{spot} seems to hold a closed shadow root, which cannot be read. Check a part of "
                "the page that leaves it out.",
                spot=spot,
            )
        if not spot.ours_only or context.policy.allows(spot.source):
            return tr(
                "{spot} shows a page of {source}, which was not read. Check a part of the page "
                "that leaves it out, or read it with `frame` if its origin is allowed.",
                spot=spot,
                source=origin_of(spot.source) or tr("another origin"),
            )
    return look.unanswered and tr(
        "{unanswered} has no answer yet, so more may be shown.", unanswered=look.unanswered
    )


async def durable(context: Context, wanted: Read) -> Read:
    if wanted.on is None or not has_ref(wanted.on):
        return wanted
    if wanted.get in OF_A_LIST and (ref := wanted.on.ref) is not None:
        if wanted.on.within:
            raise Invalid(
                tr("Here a ref stands for its whole list. To read fewer items, give a locator.")
            )
        # The items are known only once there is a locator for them.
        items = await durable_list(context, ref, (), of_each=wanted.get != "count")
        tested = _texts((await context.finder().find(items, "texts")).look.value)
        return replace(wanted, on=await durable_list(context, ref, tested, of_each=False))
    if wanted.get in _STATES and wanted.on.ref is not None:
        return replace(wanted, on=await durable_locator(context, wanted.on))
    tested = _texts((await read(context, wanted)).value)
    if wanted.get not in ("attribute", "value"):
        # The document's text may differ from the rendered one in case, spacing and hidden parts.
        tested += (await context.finder().find(wanted.on, "sources")).look.value
    return replace(wanted, on=await durable_locator(context, wanted.on, tested))


def _texts(value: object) -> list[str]:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, list) else []
