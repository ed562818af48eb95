"""The engine's side of the conversation: it hands the agent a step, and tells the outcome."""

from collections.abc import Mapping
from contextlib import suppress

import anyio
from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import BROWSER, Halted, OpenStep, driver_for, is_bound
from ledger_core.errors import Refused
from ledger_core.model import paths
from ledger_core.model.paths import plain
from ledger_core.model.placeholders import with_names
from ledger_core.model.statuses import StepStatus
from ledger_core.model.translation import tr
from ledger_core.model.values import exact
from ledger_guide.calls import Look, StepCall
from ledger_guide.commitment import Commitment
from ledger_guide.exchange import Ended, Exchange, Prompt, Turn
from ledger_guide.expectations import expectation_of
from ledger_guide.literal_rules import about_literals
from ledger_guide.planning import Duty
from ledger_guide.repair import Repair
from ledger_guide.step_work import StepWork
from ledger_guide.trace import Trace
from ledger_guide.words import Finding, Words


class AgentGuide:
    def __init__(
        self,
        exchange: Exchange,
        commitments: Mapping[str, Commitment],
        duties: Mapping[tuple[str, str], Duty],
        words: Words,
    ) -> None:
        self.present = True
        # The step that waits for the agent, if one does.
        self.work: StepWork | None = None
        # For each added check that is not post hoc, the `seq` at which it was added.
        self.added_at: dict[str, int] = {}
        self._exchange, self._commitments, self._words = exchange, commitments, words
        self._guided: OpenStep | None = None
        self._duties = duties
        # What the running instance's steps have observed in the agent's hands.
        self._observed: set[str | None] = set()
        # By their keys, the bound steps that the agent would not repair.
        self._beyond_repair: set[str] = set()
        # Of the instance that is running.
        self._traces: dict[str, Trace] = {}
        # By a step's key: what was found while an agent bound it, and the literals that it owed.
        self._bound: dict[str, tuple[list[Finding], set[str]]] = {}
        # How many of the open step's verdicts and observations the agent has been told.
        self._told = (0, 0)
        # The agent has acted on the page, and not been shown it since.
        self._is_page_new = False

    def _trace(self, step: OpenStep) -> Trace:
        if step.instance not in self._traces:
            commitment = self._commitments[step.case.instance.case_id]
            self._traces, self._observed = {step.instance: Trace(commitment, self._words)}, set()
            self._is_page_new = False
        self._traces[step.instance].enter(step)
        return self._traces[step.instance]

    async def take_over(self, step: OpenStep, obstacle: Refused | None) -> None:
        exchange, completed, trace = self._exchange, False, self._trace(step)
        work, offer = StepWork(step, trace, self._words, self.added_at), None
        if obstacle is not None and self._came_bound(step):
            if step.planned.key in self._beyond_repair:
                raise Halted("ERROR", str(obstacle))
            work = Repair(step, trace, self._words)
            offer = await work.offer(obstacle)
        self.work, self._guided = work, step
        exchange.move_on()
        if offer is not None:
            exchange.turn.refusals.append(offer)
        elif obstacle is not None:
            exchange.turn.refusals.append(self._words.say("binding_is_stuck", cause=obstacle))
            trace.record([self._words.choice("repaired", cause=obstacle)])
        try:
            # A precondition is mostly met by a request, whatever page a sign-in has led to.
            if obstacle is not None or step.planned.phase != "setup" or self._is_page_new:
                await self._show(work)
            while not completed:
                call = await self._next_call(work)
                if isinstance(call, Look):
                    await _look(work, call, exchange.turn)
                elif call is not None and (fault := self._neglected(step, call)):
                    exchange.turn.refusals.append(fault)
                elif call is not None:
                    self._is_page_new |= any(driver_for(it) == BROWSER for it in call.actions)
                    completed = await work.carry_out(call, exchange.turn)
                    if not completed:
                        await self._show(work)
        finally:
            self.work = exchange.turn.prompt = exchange.turn.page = None
            work.keep(exchange.turn, completed=completed)
            self._observed.update(it.as_ for it in step.done)
            if offer is not None and not completed and step.planned.shared:
                self._beyond_repair.add(step.planned.key)

    def _came_bound(self, step: OpenStep) -> bool:
        """Whether it was bound before this run, so that no more than a locator may change."""
        planned = step.planned.step
        is_whole = planned.actions is not None and all(map(is_bound, planned.checks))
        return is_whole and (step.case.instance.case_id, step.planned.id) not in self._duties

    def _duty(self, step: OpenStep) -> Duty:
        return self._duties.get((step.case.instance.case_id, step.planned.id)) or Duty()

    def _unmade(self, step: OpenStep) -> set[str]:
        return self._duty(step).makes - self._observed - {it.as_ for it in step.done}

    def _neglected(self, step: OpenStep, call: StepCall) -> str | None:
        """A kept step must read what it read before the edit, and nothing else of that name."""
        named = {it.as_ for it in call.actions if it.as_}
        if taken := named & self._duty(step).spares:
            return self._words.say("name_is_kept", names=", ".join(sorted(taken)))
        is_last = call.fail is None and not call.more and (call.checks or not step.unjudged)
        if is_last and (unmade := self._unmade(step) - named):
            return self._words.say("must_observe", names=", ".join(sorted(unmade)))
        return None

    async def _next_call(self, work: StepWork) -> Look | StepCall | None:
        step = work.step
        self._tell(step)
        self._exchange.turn.prompt = self._prompt(work)
        if not self.present and step.is_cleanup:
            raise Halted("ERROR", self._words.say("agent_is_gone"))
        if not step.is_cleanup and (step.stop_reason is not None or not self.present):
            raise Halted("CANCELLED", step.stop_reason or "")
        since = anyio.current_time()
        deadline = since + step.budgets.step if step.is_cleanup else step.deadline
        call = await self._exchange.wait(deadline)
        if step.is_cleanup:
            step.deadline += anyio.current_time() - since
        if call is None and anyio.current_time() >= deadline:
            self.present = False
            step.fail_run(reason := self._words.say("step_timed_out", seconds=step.budgets.step))
            raise Halted("ERROR", reason)
        return call

    async def _show(self, work: StepWork) -> None:
        """Put the page in the reply, unless the agent is busy with something else."""
        last = work.step.case.last_action
        if last is None or driver_for(last) == BROWSER or self._is_page_new:
            self._exchange.turn.page, self._is_page_new = await work.look(), False

    def _prompt(self, work: StepWork) -> Prompt:
        step, session = work.step, work.step.step.session
        unread = work.earlier_readings() - step.values.seen.keys() | self._unmade(step)
        steps = [planned for planned, _ in step.steps()]
        following = steps[steps.index(step.planned) + 1 :][:1]
        checks = ((it.id, it.text, expectation_of(it, self._words)) for it in work.open_checks())
        return Prompt(
            instance=step.instance,
            step=step.planned.id,
            phase=step.planned.phase,
            text=_masked(step, f"[{session}] " * bool(session) + step.step.text),
            session=session and _masked(step, session),
            parameters=step.redactor.mask(exact(step.case.instance.parameters)),
            checks=tuple((key or "", _masked(step, a), _masked(step, b)) for key, a, b in checks),
            unread=tuple(sorted(unread)),
            done=len(step.done),
            then=_masked(step, following[0].step.text) if following else None,
        )

    def _tell(self, step: OpenStep) -> None:
        turn, (verdicts, observations) = self._exchange.turn, self._told
        mask = step.redactor.mask
        turn.verdicts += list(step.results.items())[verdicts:]
        turn.observations += [(it.name, mask(it.stored)) for it in step.observations[observations:]]
        self._told = len(step.results), len(step.observations)

    def step_ended(self, step: OpenStep, status: StepStatus, reason: str | None) -> None:
        turn, automatic = self._exchange.turn, step is not self._guided
        trace = self._trace(step)
        if automatic:
            self._trace_bound(step, trace, status)
            turn.verdicts += [(step.instance, it) for it in step.results.values() if not it.passed]
        else:
            self._tell(step)
            found = [it for it in trace.recorded if it.step == step.planned.id]
            owed = {it.literal.text for it in trace.commitment.owed if it.due == step.planned.id}
            if step.planned.key not in self._beyond_repair:
                self._bound[step.planned.key] = found, owed
        self._told = (0, 0)
        steps = [planned for planned, _ in step.steps() if planned.phase != "cleanup"]
        is_last = status in ("FAIL", "ERROR", "BLOCKED") and step.planned in steps
        rest = steps[steps.index(step.planned) + 1 :] if is_last and step.step.required else []
        reason = reason and step.redactor.text(reason)
        skipped = tuple(f"{it.id} ({_masked(step, it.step.text)})" for it in rest)
        turn.ended.append(Ended(step.instance, step.planned.id, status, reason, automatic, skipped))

    def _trace_bound(self, step: OpenStep, trace: Trace, status: StepStatus) -> None:
        """A binding brings its doubts and choices along, and must use this row's own cells."""
        found, traced = self._bound.get(step.planned.key, ([], set()))
        ids = {check.id for check in step.step.checks}
        trace.record(it if it.check in ids else replace(it, check=None) for it in found)
        for check in step.bound.values():
            with suppress(Refused):
                trace.checks[check.id] = step.values.filled(check)
        owed = [
            it
            for it in trace.commitment.owed
            if (it.literal.has_placeholder or it.literal.text not in traced)
            and not (status == "SKIPPED" and it.literal.form == "address")
        ]
        if status in ("PASS", "SUCCEEDED", "INCONCLUSIVE", "SKIPPED"):
            trace.record(about_literals(trace, owed, []))


def _masked(step: OpenStep, text: str) -> str:
    return str(with_names(step.redactor.text(text, template=True)))


async def _look(work: StepWork, call: Look, turn: Turn) -> None:
    """What an agent sees is masked, and is never an operand."""
    step, values = work.step, work.step.values
    try:
        if call.path is None:
            turn.page = await work.look()
            with suppress(Unreadable), step.on_page(tr("looking at the page")) as page:
                turn.image = await page.screenshot(None) if call.screenshot else None
            return
        observation = values.observation(call.path)
        found = plain(paths.extract(observation.stored, paths.parse(observation.path)))
        if found is paths.MISSING:
            raise values.missing(observation)
        turn.observations.append((call.path, step.redactor.mask(found)))
    except Refused as refusal:
        turn.refusals.append(str(refusal))
