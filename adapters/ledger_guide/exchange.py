"""Taking turns: what an agent is told, all of it masked, and the wait for its next call."""

from typing import Final

import anyio
from attrs import define, field, frozen

from ledger_core.drivers import Media
from ledger_core.engine import Finished
from ledger_core.model.observation import CheckResult
from ledger_core.model.statuses import Phase, StepStatus
from ledger_core.model.values import Value
from ledger_guide.calls import Look, StepCall
from ledger_guide.case_text import CaseText

# An agent may send calls ahead, with the numbers that it expects. Skipping so many voids them,
# where they would act in a step that they were not meant for.
_CALLS_AHEAD: Final = 10


@frozen
class Brief:
    """A case, to be planned."""

    case: str
    text: CaseText
    rows: int
    first_row: dict[str, Value]
    # Why a person rejected its last binding, and the earlier run in which its words failed.
    comment: str
    failed_in: str | None


@frozen(kw_only=True)
class Prompt:
    """The step that waits for the agent."""

    instance: str
    step: str
    phase: Phase
    text: str
    session: str | None
    parameters: dict[str, Value]
    # The id, the sentence and the expectation of each check that the agent must bind.
    checks: tuple[tuple[str, str, str], ...]
    # The observations that later checks compare with, and that are yet to be made.
    unread: tuple[str, ...]
    # How many of the step's actions have been done.
    done: int
    # The sentence of the step after it in this instance.
    then: str | None


@frozen
class Ended:
    instance: str
    step: str
    status: StepStatus
    reason: str | None
    # The product ran it from an earlier binding.
    automatic: bool
    # The sentences of the steps that will not run because this one did not pass.
    skipped: tuple[str, ...] = ()


@define
class Turn:
    """What has happened since the agent's last call, and what it must do now."""

    number: int = 0
    verdicts: list[tuple[str, CheckResult]] = field(factory=list)
    ended: list[Ended] = field(factory=list)
    refusals: list[str] = field(factory=list)
    hints: list[str] = field(factory=list)
    observations: list[tuple[str, Value]] = field(factory=list)
    page: str | None = None
    image: Media | None = None
    prompt: Prompt | None = None
    # The engine is still at work, so the agent should ask again.
    busy: bool = False
    finished: Finished | None = None

    @property
    def went_otherwise(self) -> bool:
        """Whether the next call is another than the agent could have foreseen."""
        return bool(self.refusals) or any(it.skipped for it in self.ended)


class Exchange:
    """The engine has a task of its own, so a call that its host abandons still ends properly."""

    def __init__(self) -> None:
        self.turn = Turn()
        self._closed = False
        self._offered = 0
        self._call: StepCall | Look | None = None
        self._woken, self._idle = anyio.Event(), anyio.Event()

    @property
    def busy(self) -> bool:
        return not self._idle.is_set()

    def close(self) -> None:
        """The engine has ended, and so rests for good."""
        self._closed = True
        self._idle.set()

    async def wait(self, deadline: float) -> StepCall | Look | None:
        """Rest until the agent calls, something changes, or `deadline` passes."""
        if not self._woken.is_set():
            if self.turn.number != self._offered and self.turn.went_otherwise:
                self.turn.number += _CALLS_AHEAD
            self._offered = self.turn.number
            self._idle.set()
            with anyio.CancelScope(deadline=deadline):
                await self._woken.wait()
        self._set_to_work()
        call, self._call, self._woken = self._call, None, anyio.Event()
        return call

    def wake(self) -> None:
        if not self._closed:
            self._set_to_work()
            self._woken.set()

    def send(self, call: StepCall | Look) -> None:
        """Start a new turn. Only a step's call uses up the number."""
        self.turn = Turn(self.turn.number + isinstance(call, StepCall))
        self._call = call
        self.wake()

    def move_on(self) -> None:
        """Void the number that the agent may hold, because it was for another step."""
        self.turn.number = self._offered + 1

    def turn_over(self) -> None:
        """Forget what the agent has been told already, and let the engine say where it stands."""
        if not self.busy:
            self.turn = Turn(self.turn.number)
        self.wake()

    async def rested(self, patience: float) -> None:
        with anyio.move_on_after(patience):
            while self.busy:
                await self._idle.wait()

    def _set_to_work(self) -> None:
        if self._idle.is_set():
            self._idle = anyio.Event()
