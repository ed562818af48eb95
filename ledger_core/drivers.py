"""What the engine asks of a driver. A driver acts and reads; it never judges and never records.

The engine masks whatever a driver returns or raises, and puts a deadline on every call.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from attrs import field, frozen
from msgspec import UNSET

from ledger_core.errors import LedgerError
from ledger_core.model import wording
from ledger_core.model.detail import Remark
from ledger_core.model.limits import MAX_BODY_BYTES
from ledger_core.model.origins import Blocked, Origins
from ledger_core.model.plan import Action, Locator, Read
from ledger_core.model.translation import spoken

__all__ = [
    "ActionFailed", "Blocked", "Cookie", "CookieStore", "Driver", "FrameSink", "Intent", "Media",
    "NotDispatched", "OutcomeUnknown", "Page", "Performed", "Reading", "Recording", "Restorable",
    "SavedState", "Scope", "Session", "Transient", "Unreachable", "Unreadable", "WatchedPage",
]  # fmt: skip


class NotDispatched(LedgerError):
    """The action provably never started: no unique target, say. An agent may try another."""


class ActionFailed(LedgerError):
    """The action started and is known to have failed."""


class Unreachable(ActionFailed):
    """No connection to the target could be made. A poll tries again."""


class OutcomeUnknown(LedgerError):
    """The action may or may not have had its effect. Any other exception means the same."""


class Unreadable(LedgerError):
    """A read has no single answer, for now. The message lists the candidates. It is no verdict."""

    # As `Reading.meanwhile`, for an element that is there no longer.
    meanwhile: Sequence["Transient"] = ()


class FrameSink(Protocol):
    """Where the live preview goes. No method blocks for long or raises."""

    def wanted(self) -> bool:
        """Whether anyone is watching. Ask about twice a second, and capture only while so."""

    def show(self, jpeg: bytes) -> None:
        """Replace the one frame that is kept."""

    def withdraw(self) -> None:
        """Drop the frame, because its page is gone."""


@frozen(kw_only=True)
class Cookie:
    name: str
    value: str = field(repr=False)
    # With a leading dot, it also goes to subdomains.
    domain: str
    path: str
    # In seconds since 1970. None: it lasts as long as the session.
    expires: float | None = None
    secure: bool = False
    http_only: bool = False
    same_site: Literal["Lax", "None", "Strict"] | None = None


@runtime_checkable
class CookieStore(Protocol):
    """A browser's session, as requests with `cookies: "browser"` use it."""

    async def cookies(self) -> Sequence[Cookie]: ...

    async def set_cookies(self, cookies: Sequence[Cookie]) -> None:
        """One that has expired removes the cookie of its name, domain and path."""


@frozen(kw_only=True)
class Scope:
    """What a session may do. An instance has one of each driver for each `session` of its steps."""

    run: str
    instance: str
    origins: Origins
    # Tell the run of a secret, such as a saved login's cookie, before it can appear anywhere.
    learn: Callable[[str], None]
    # Like `learn`, for what may be no secret, such as a cookie. If the plan spells it, it is none.
    suspect: Callable[[str], None] = lambda text: None
    # Where the secrets that the run knows stand in a text, so that a screenshot can cover them.
    find_secrets: Callable[[str], Sequence[tuple[int, int]]] = lambda text: ()
    # The most that one action, or a wait for its target, may take.
    action_seconds: float = 10
    max_bytes: int = MAX_BODY_BYTES
    # Where to record video; None if recording is off.
    video: Path | None = None
    preview: FrameSink | None = None
    # An agent bound the case, so a reviewer needs each reading's `context`.
    for_review: bool = False
    # More instances are waiting, so it may pay to get another session ready.
    is_followed: bool = False
    # The browser of the same `session`. It is open by the time that a request asks for it.
    browser: Callable[[], CookieStore | None] = lambda: None


@frozen(kw_only=True)
class Intent:
    """An `action` that is ready to go, with its `description` and whether it `changes_state`."""

    # As given, but with every `ref` replaced by a durable locator.
    action: Action
    description: str
    changes_state: bool
    # Where the action's inputs will go, which is held against the origins of pinned secrets.
    url: str | None = None
    # Inputs that turned out to be secret, such as text for a password field.
    secrets: tuple[str, ...] = ()
    # What a person would call the target: its name, label, placeholder, text and chosen options.
    names: tuple[str, ...] = ()
    # The label of the target's group, and the text of its row, item or card without buttons.
    row: str = ""
    # The driver's own, passed back to `perform`.
    handle: object = None
    # The target is a button or field of a form.
    in_form: bool = False
    # The target is a link that only opens an address.
    is_link: bool = False
    # The target is a link whose markup says that it sends a write.
    writes: bool = False
    # The target's ARIA role.
    role: str = ""
    # Short plain texts that may title its section or field.
    titles: tuple[str, ...] = ()

    @property
    def worded(self) -> str:
        """For messages. `description` is English, and a report words it for its own reader."""
        if spoken() == "en":
            return self.description
        return wording.action(self.action, spoken(), secret=bool(self.secrets))


@frozen
class Media:
    data: bytes
    extension: str


@frozen
class Performed:
    """What an action gave: a `value` to observe, and `media` to keep as evidence."""

    # Plain Python data that becomes an observation; UNSET if the action yields none.
    value: object = UNSET
    media: tuple[Media, ...] = ()


@frozen(kw_only=True)
class Transient:
    """What a read would have given while something was shown that has gone since."""

    value: object
    url: str
    language: str | None = None
    # Only a part of what is read came and went, and `value` is that part.
    part: bool = False
    # It was a message, such as a toast, and no value that the page has taken back.
    message: bool = True
    # It came after the newest action.
    latest: bool = True
    # A `wait` or an earlier step was for it, so it is meant to come and go.
    awaited: bool = False
    # Why it may not count. A check for absence that it would fail is then refused.
    doubt: str | None = None


@frozen
class Reading:
    # `number` gives the text and `numbers` the texts: the engine reads the numbers from them.
    value: object
    url: str
    # The language that the page gives for the text, such as "de-CH".
    language: str | None = field(default=None, kw_only=True)
    # Oldest first.
    meanwhile: Sequence[Transient] = field(default=(), kw_only=True)
    # Why a person might see more than was read, with the remedy. No absence is accepted then.
    unseen: str | None = field(default=None, kw_only=True)
    # What the page has in place of what was not found. It is shown beside a failed check.
    hint: str | None = field(default=None, kw_only=True)
    # For a reviewer: the value's `label`, the text `around` it, the `heading` and other `titles`
    # above it, none of them cut short, and its `place` among its like as [number from 1, how many].
    context: Mapping[str, object] = field(factory=dict, kw_only=True)


@frozen(kw_only=True)
class Recording:
    """What became of `Scope.video`."""

    state: Literal["complete", "partial", "frameless", "failed"]
    # When the first frame was taken, and how long the video lasts, in milliseconds.
    span: tuple[int, int] | None = None
    reason: str | None = None


class Session(Protocol):
    """One user's own cookie jar, browser context or connection."""

    async def prepare(self, action: Action) -> Intent | None:
        """Find the target and describe the action, changing nothing.

        Placeholders are resolved and URLs absolute by now. Return None if the action is
        `if_present` and its target is absent. Raise `NotDispatched` or `Blocked` to refuse.
        """

    async def perform(self, intent: Intent, origins: Origins) -> Performed:
        """Act once, and never again. Hold every redirect hop against `origins`.

        Raise `NotDispatched`, `Blocked`, `ActionFailed` or `OutcomeUnknown`.
        """

    def remarks(self) -> Sequence[Remark]:
        """Failed requests, page errors and the like since the last call."""

    async def close(self) -> Recording | None:
        """Release all that the session holds. Returning confirms that it is gone."""


@frozen
class SavedState:
    """It is never recorded, and never leaves memory."""

    # Each cookie and stored item by a name of its own, to tell what a later state has lost.
    entries: Mapping[object, object] = field(repr=False)
    # The driver's own, passed back to `restore`.
    handle: object = field(repr=False)


@runtime_checkable
class Restorable(Session, Protocol):
    """A session whose state another can start from. Steps in any other are done in each case."""

    async def save(self) -> SavedState | None:
        """None if the session is as clean as a new one."""

    async def restore(self, saved: SavedState) -> bool:
        """Take on that state, being clean so far. False if that has visibly not worked."""


@runtime_checkable
class Page(Session, Protocol):
    """A session with a page. Its methods raise `Blocked` once the page has tried to leave the
    allowed origins, and `ActionFailed` if the page is gone."""

    async def settle(self) -> None:
        """Wait, for at most `action_seconds`, until the page is at rest."""

    async def durable(self, read: Read) -> Read:
        """`read` with no `ref`, located by nothing that the value under test could change."""

    async def read(self, read: Read) -> Reading:
        """Read once, without waiting, and check the origin in that same read.

        Raise `Unreadable` if a value has no single element, or `within` or `frame` has none.
        """

    async def screenshot(self, mark: Locator | None) -> Media:
        """The viewport, with `mark` outlined if it is there and passwords and secrets covered."""

    async def snapshot(self) -> str:
        """The page as text for an agent, with refs, and without what password fields hold."""


@runtime_checkable
class WatchedPage(Page, Protocol):
    """A page that can be read in one instant, and knows what it has shown meanwhile.

    Of any other page, the engine repeats the reads until two rounds agree.
    """

    async def read_together(self, reads: Sequence[Read]) -> Sequence[Reading | Unreadable]:
        """What `read` would return or raise for each, all of one state of the page."""

    def begin_step(self) -> None:
        """A step begins. What was shown before it counts only until its first action, and what a
        read has found already is `Transient.awaited` from now on."""

    async def screenshots(self, marks: Sequence[Locator | None]) -> Sequence[Media]:
        """As `screenshot` for each mark. Marks that fit into one picture share it."""

    async def logs(self) -> Mapping[str, str]:
        """By file name, what helps to debug a step that went wrong, such as the console."""


class Driver(Protocol):
    """Has a `name`, `open`s a session for each instance, and lives as long as the run.

    It starts nothing until its first `open`. `request` actions go to the driver named "http",
    `call` actions to the one that they name, and all others to "browser". Methods may be called
    from different tasks.
    """

    @property
    def name(self) -> str: ...

    async def open(self, scope: Scope) -> Session:
        """A clean session. Raise `Blocked`, with the remedy, if the machine cannot give one."""

    async def aclose(self) -> None:
        """End every process and connection that the driver started, and no other."""
