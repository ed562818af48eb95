"""Where an agent's calls arrive: one run at a time, whatever the transport."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Final, Protocol, runtime_checkable

import anyio
from attrs import frozen

from ledger_core import Follower, LedgerError, Result
from ledger_core.drivers import Media
from ledger_core.engine import Finished
from ledger_core.errors import BadInput, Refused
from ledger_core.model.detail import RunDetail
from ledger_core.model.events import PlanReviewed
from ledger_core.model.plan import Language
from ledger_core.model.translation import speaking, tr, tr_noop
from ledger_guide import AddedCheck, GuidedRun, Look, StepCall, TextPlan
from ledger_guide.calls import Call
from ledger_mcp.replies import Replies
from ledger_mcp.tools import Finish, Start, Status, Stop, parsed
from ledger_report.review import review_text

# Hosts commonly give a call up after 60 s.
PATIENCE_SECONDS: Final = 45


@runtime_checkable
class Described(Protocol):
    """A driver that can tell an agent what its `call` actions are."""

    async def describe(self) -> str: ...


@frozen
class Reply:
    text: str
    is_error: bool = False
    image: Media | None = None


@frozen
class Draft:
    """What to put before the operator."""

    digest: str
    text: str


async def _description(driver: Described) -> str:
    # No case may need this driver, so its failure must not keep the run from starting.
    try:
        return await driver.describe()
    except LedgerError as error:
        return str(error)


class _ActiveRun:
    """One run, and what the session remembers about it."""

    def __init__(self, start: Start, guided: GuidedRun) -> None:
        self.start = start
        self.guided, self.replies = guided, Replies(guided.language)
        self.follower = Follower(guided.run.directory)
        self.following = anyio.Lock()
        self.done = anyio.Event()
        self.conclusion: tuple[Result, Path | None] | None = None
        self.result_told = self.freeze_told = False
        self.shown_digest: str | None = None
        # The instance and step that the agent was last prompted for.
        self.position: tuple[str, str] | None = None
        # The newest `add_check` call, where it was made, and the id that its check got.
        self.last_added: tuple[AddedCheck, tuple[str, str] | None, str] | None = None

    async def detail(self) -> RunDetail:
        async with self.following:
            result = await anyio.to_thread.run_sync(self.follower.poll)
        if result.detail is None:
            finding = result.findings[0]
            self.guided.abandon(tr("The ledger was changed on disk."))
            raise LedgerError(
                tr(
                    "The ledger is damaged. {where}: {message}",
                    where=finding.where,
                    message=finding.message,
                )
            )
        return result.detail


class ToolSession:
    """`open_run` makes the run that a `start` call asks for. `conclude` verifies a sealed run
    against its head and writes its report. `on_draft` shows each draft to the operator."""

    def __init__(
        self,
        open_run: Callable[[Start], GuidedRun],
        conclude: Callable[[Finished], tuple[Result, Path | None]],
        *,
        language: Language | None = None,
        on_draft: Callable[[str], object] = lambda text: None,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self.language: Language = language or "en"
        self._open_run, self._conclude, self._on_draft = open_run, conclude, on_draft
        self._patience = patience
        self._active: _ActiveRun | None = None
        self._starting = anyio.Lock()

    @asynccontextmanager
    async def open(self) -> AsyncIterator["ToolSession"]:
        """Leaving this block stops a run that is still going, cleans up and seals."""
        async with anyio.create_task_group() as self._tasks:
            try:
                yield self
            finally:
                self.abandon()

    def abandon(self, reason: str = tr_noop("The agent disconnected.")) -> None:
        if self._active is not None and not self._active.guided.over:
            self._active.guided.abandon(reason)

    async def conclusion(self) -> tuple[Result, Path | None] | None:
        """Wait for the newest run to end. Gives its result and report, if it was sealed."""
        if self._active is None:
            return None
        await self._active.done.wait()
        return self._active.conclusion

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        """Every reply ends by naming the next call."""
        try:
            with speaking(self._language):
                call = parsed(tool, arguments)
                lines = [] if isinstance(call, Start) else await self._dispatch(call)
            # Outside the block: until the cases are read, nobody knows their language.
            if isinstance(call, Start):
                lines = await self.start(call)
        except (LedgerError, OSError) as error:
            lines = [self._replies.say("refused", reason=self._masked(error))]
            # An agent that edits the cases, or chooses their layout, could leave some out.
            if isinstance(error, BadInput) and tool == "start" and arguments.get("file"):
                lines.append(self._replies.say("users_file"))
            return await self._reply(lines, None)
        return await self._reply(lines, call)

    async def start(self, call: Start) -> list[str]:
        async with self._starting:
            # A host that gave up on a call, and sends it again, must not run the plan twice.
            if (active := self._active) and not await self._is_done_with(active, call):
                notice = (
                    [active.replies.say("active")] if call not in (active.start, Start()) else []
                )
            else:
                guided = await anyio.to_thread.run_sync(self._open_run, call)
                active = self._active = _ActiveRun(call, guided)
                self._tasks.start_soon(self._execute, active)
                notice = []
        await active.guided.opened()
        with speaking(active.guided.language):
            described = {
                name: await _description(driver)
                for name, driver in active.guided.run.drivers.items()
                if isinstance(driver, Described) and not active.guided.over
            }
        brief = active.replies.brief(active.guided, described, call.task)
        return [*notice, *brief, *active.guided.what_is_bound()]

    async def _is_done_with(self, active: _ActiveRun, call: Start) -> bool:
        """A run that was stopped while its agent was away is not the one that it asks for now."""
        guided = active.guided
        if guided.failure is not None or active.result_told:
            return True
        if guided.run.stop_reason is None or call == Start():
            return False
        if has_ended := (await guided.turn(self._patience)).finished is not None:
            await active.done.wait()
        return has_ended

    async def draft_to_review(self) -> Draft | None:
        """The draft that waits for the operator, if they have not answered it yet."""
        if (active := self._active) is None or active.guided.over or not active.guided.review:
            return None
        guided = active.guided
        if guided.digest is None or guided.frozen or guided.run.stop_reason is not None:
            return None
        return Draft(guided.digest, review_text(await active.detail()))

    async def answer_review(self, answer: PlanReviewed | None) -> Reply:
        """Take the operator's answer; None if they gave none."""
        if answer is not None and self._active is not None and not self._active.guided.over:
            await self._active.guided.answer_review(answer)
        return await self._reply([], Finish())

    async def _execute(self, active: _ActiveRun) -> None:
        try:
            # The run keeps its failure, and the next reply tells it.
            with suppress(LedgerError, OSError):
                try:
                    await active.guided.execute()
                finally:
                    if (finished := active.guided.finished) is not None:
                        with anyio.CancelScope(shield=True):
                            active.conclusion = await anyio.to_thread.run_sync(
                                self._conclude, finished
                            )
        finally:
            active.done.set()

    async def _dispatch(self, call: Call) -> list[str]:
        if (active := self._active) is None:
            raise Refused(self._replies.say("no_run"))
        guided = active.guided
        match call:
            case TextPlan():
                guided.plan(call)
                if names := ", ".join(guided.named_secrets):
                    return [active.replies.say("named_secrets", names=names)]
            case StepCall():
                guided.step(call)
            case Look():
                guided.look(call)
            case AddedCheck():
                # A host may send a call twice. At another step, the same words are a new check.
                if active.last_added is None or active.last_added[:2] != (call, active.position):
                    active.last_added = call, active.position, guided.add_check(call)
                return [active.replies.say("added", check=active.last_added[2])]
            case Stop() if not guided.over:
                guided.stop(call.reason)
            case Status(question=str(question)):
                guided.ask_operator(question)
            case Finish() if not (await guided.turn(self._patience)).busy and not guided.over:
                raise Refused(active.replies.say("unfinished"))
        return []

    async def _reply(self, opening: Iterable[str], call: Call | None) -> Reply:
        """`call` is None if it was refused."""
        with speaking(self._language):
            return await self._worded(opening, call)

    async def _worded(self, opening: Iterable[str], call: Call | None) -> Reply:
        lines, active = list(opening), self._active
        if active is None or (active.result_told and call is None):
            return Reply("\n".join([*lines, self._replies.say("next_start")]), call is None)
        try:
            waits = not isinstance(call, Status) or call.wait
            turn = await active.guided.turn(self._patience if waits else 0)
            lines += await self._new_draft(active)
            if turn.finished is None and (turn.busy or isinstance(call, Status)):
                steps = isinstance(call, Status) and call.steps
                lines += active.replies.progress(await active.detail(), steps=steps)
        except (LedgerError, OSError) as error:
            self._active = None if active.guided.over else active
            return Reply(f"{self._masked(error, active)}\n{active.replies.say('next_start')}", True)
        before = active.position
        active.position = (turn.prompt.instance, turn.prompt.step) if turn.prompt else None
        is_known = before == active.position and isinstance(call, StepCall | Look)
        lines += active.replies.events(turn, call if isinstance(call, Look) else None)
        if turn.finished is not None and (conclusion := await self.conclusion()):
            lines += active.replies.result(*conclusion)
            active.result_told = True
        else:
            lines += active.replies.next_call(active.guided, turn, is_known=is_known)
        return Reply("\n".join(lines), call is None, turn.image if isinstance(call, Look) else None)

    async def _new_draft(self, active: _ActiveRun) -> list[str]:
        guided = active.guided
        if guided.digest is None:
            return []
        lines: list[str] = []
        if guided.frozen and not active.freeze_told:
            active.freeze_told = True
            lines += active.replies.comments(guided)
        if active.shown_digest != guided.digest:
            active.shown_digest = guided.digest
            detail = await active.detail()
            self._on_draft(review_text(detail, instances=False))
            lines += active.replies.draft(detail)
        return lines

    @property
    def _language(self) -> Language:
        return self._active.guided.language if self._active else self.language

    @property
    def _replies(self) -> Replies:
        return self._active.replies if self._active else Replies(self.language)

    def _masked(self, error: Exception, active: _ActiveRun | None = None) -> str:
        active = active or self._active
        return active.guided.masked(str(error)) if active else str(error)
