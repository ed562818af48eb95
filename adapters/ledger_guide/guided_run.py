"""A run that an agent drives: planning, review, then one step at a time."""

import math
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Final

import anyio
import msgspec
from attrs import evolve
from msgspec.structs import replace

from ledger_cases import Entry, as_written
from ledger_core.drivers import Driver
from ledger_core.engine import VARIABLE_PREFIX, Finished, Run, RunOptions
from ledger_core.errors import BadInput, IllegalEvent, Refused
from ledger_core.model import events as ev
from ledger_core.model.instances import PlannedStep, case_id, steps_of
from ledger_core.model.placeholders import SECRET, with_names
from ledger_core.model.plan import Case, Plan, Step
from ledger_core.model.reviews import amended
from ledger_core.model.translation import tr_noop
from ledger_core.model.trees import rewritten, with_texts
from ledger_core.model.values import exact, shown
from ledger_guide.calls import AddedCheck, Look, StepCall, TextPlan
from ledger_guide.case_text import CaseText
from ledger_guide.commitment import written_commitment
from ledger_guide.earlier_runs import failed_before
from ledger_guide.edits import Edit
from ledger_guide.exchange import Brief, Exchange, Turn
from ledger_guide.guide import AgentGuide
from ledger_guide.planning import Planner, added_check
from ledger_guide.repair import Repair
from ledger_guide.words import Words

_MOST_TASK_CHARACTERS: Final = 200_000
_NO_WORDS: Final = ("case", "use", "actions", "op", "type")


class GuidedRun:
    """Start `execute` in a task, await `turn`, then pass on the agent's calls.

    A call returns once it is accepted, or raises `Refused`. `turn` tells what came of it.

    The agent plans the cases that have no steps. `rebind` has the ids of those that the
    operator wants bound anew, and `comments` by id why a person rejected their last binding.
    `earlier` has, by id, what an edited case was bound to: it keeps the steps that still hold.
    `before_seal` is awaited after the last instance. `warnings` are for the user, who in a
    conversation sees only what the agent passes on.
    """

    def __init__(
        self,
        plan: Plan,
        drivers: Sequence[Driver],
        options: RunOptions,
        *,
        review: bool = False,
        rebind: Collection[str] = (),
        comments: Mapping[str, str] | None = None,
        earlier: Mapping[str, Entry] | None = None,
        before_seal: Callable[[Run], Awaitable[None]] | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        cases = tuple(replace(case, id=case_id(case, n)) for n, case in enumerate(plan.cases))
        self.run = Run(replace(plan, cases=cases), drivers, options, "agent", review=review)
        self.language = self.run.language
        self.review, self.warnings = review, warnings
        # The digest of the current draft.
        self.digest: str | None = None
        # How `execute` ended.
        self.finished: Finished | None = None
        self.failure: Exception | None = None
        self._given = self.run.plan
        self._words, self._before_seal = Words(self.language), before_seal
        self._comments = comments or {}
        selected = {instance.case_id: instance.case for instance in self.run.instances}
        # Those that the agent is to plan.
        self._cases = {k: it for k, it in selected.items() if not it.steps and it.skip is None}
        if sum(len(case.task or "") for case in self._cases.values()) > _MOST_TASK_CHARACTERS:
            raise BadInput(
                f"The cases come to more than {_MOST_TASK_CHARACTERS:,} characters, which is too "
                "much for an agent to plan at once. Split the file, or use --shard."
            )
        given = {k: steps_of(self._given, it) for k, it in selected.items() if k not in self._cases}
        self._commitments = {
            key: written_commitment(selected[key], steps, self._words)
            for key, steps in given.items()
        }
        # A step that was left after a verdict would be acted anew, too.
        anew = self._cases.keys() | {
            key for key, steps in given.items() if any(map(_was_left, steps))
        }
        unasked = {key: selected[key] for key in anew.difference(rebind, self._comments)}
        self._failed_in = failed_before(options.root, unasked)
        self._earlier = {key: it for key, it in (earlier or {}).items() if key in self._cases}
        # Edited cases in which nothing is left for an agent to plan.
        self._settled = [key for key, it in self._edits().items() if not it.needs_agent]
        # What is to be bound anew must not come back through its shared steps.
        offers_shared = bool(self._cases) and self._cases.keys().isdisjoint(
            [*rebind, *self._comments]
        )
        self._planner = Planner(self._given, self._words, offers_shared=offers_shared)
        self._exchange, self._opened = Exchange(), anyio.Event()
        self._guide = AgentGuide(
            self._exchange, self._commitments, self._planner.duties, self._words
        )
        self._planning_deadline = math.inf
        self._refused: TextPlan | None = None
        # The placeholders for the `secrets` of the agent's drafts, in their order.
        self.named_secrets: list[str] = []
        self.run.on_change = self._exchange.wake
        self.run.is_idle = lambda: not self._exchange.busy

    @property
    def needs_plan(self) -> bool:
        """False if every case has its steps already, or keeps them."""
        return len(self._cases) > len(self._settled)

    @property
    def frozen(self) -> bool:
        return self.run.frozen

    @property
    def over(self) -> bool:
        return self.finished is not None or self.failure is not None

    def briefs(self) -> Iterator[Brief]:
        edits = self._edits()
        for key, text in self._texts().items():
            if key in self._settled:
                continue
            if key in edits and edits[key].kept:
                text = edits[key].open_text()
                text.literals = [
                    it
                    for it in text.literals
                    if it.end - 1 in text.words or it.start + 1 in text.words
                ]
            rows, comment = self._cases[key].data, self.masked(self._comments.get(key, ""))
            first_row = self.run.redactor.mask(exact(rows[0])) if rows else {}
            yield Brief(key, text, len(rows), first_row, comment, self._failed_in.get(key))

    def what_is_bound(self) -> Iterator[str]:
        """For the agent, after the briefs: the steps that its plan need not repeat."""
        say = self._words.say
        edits = {k: it for k, it in self._edits().items() if it.kept and k not in self._settled}
        for key, edit in edits.items():
            yield say("case_was_edited", case=key)
            yield from (f"  {it.label}: {self._told(p.step for p in it.steps)}" for it in edit.kept)
            left = " | ".join(map(shown, edit.left()))
            yield say("plan_only", stretches=left) if left else say("plan_nothing")
            for part in (it for it in edit.parts if not it.is_kept and it.steps[0].shared):
                use = msgspec.json.encode(as_written(part.steps, {})).decode()
                yield say("was_shared", use=use)
        yield from [say("how_to_edit")] * bool(edits)
        if self.needs_plan and self._planner.offered:
            yield say("bound_shared")
            for name in self._planner.offered:
                yield f"  {name}: {self._told(self._given.shared[name])}"

    def _told(self, steps: Iterable[Step]) -> str:
        texts = (text for it in steps for text in (it.text, *(check.text for check in it.checks)))
        return shown(self.masked(" | ".join(texts)), 300)

    async def execute(self) -> Finished:
        """Returns when the run is sealed. Cancelling it counts as the agent going away."""
        try:
            return await self.run.execute(self._work, on_cancel=self.abandon)
        except Exception as error:
            self.failure = error
            raise
        finally:
            # A cancelled run is sealed too, though nothing is returned.
            if self.failure is None:
                self.finished = self.run.finished
            self._opened.set()
            self._exchange.close()

    async def opened(self) -> None:
        """Wait until the run has its folder, or raise what kept it from starting."""
        await self._opened.wait()
        if self.failure is not None:
            raise self.failure

    def secret_names(self) -> list[str]:
        """Those set in the environment. The others stand by name in the tasks and rows."""
        variables = (it for it in self.run.options.environ if it.startswith(VARIABLE_PREFIX))
        names = (variable.removeprefix(VARIABLE_PREFIX) for variable in variables)
        return [name for name in names if self.run.redactor.declared(name) is not None]

    async def turn(self, patience: float = math.inf) -> Turn:
        """Wait for the engine, for at most `patience` seconds. Asking again repeats nothing."""
        await self._exchange.rested(patience)
        if self.failure is not None:
            raise self.failure
        turn, text = self._exchange.turn, self.run.redactor.text
        return evolve(
            turn,
            busy=self._exchange.busy,
            finished=self.finished,
            refusals=[text(refusal) for refusal in turn.refusals],
            hints=[text(hint, template=True) for hint in turn.hints],
        )

    def plan(self, draft: TextPlan) -> None:
        """Submit a draft, which voids any earlier one. After a refusal, a part of it will do."""
        self._require_idle()
        if self.frozen or not self.needs_plan:
            raise self._refusal(self._words.say("plan_is_frozen"))
        if self.run.name_secrets(draft.secrets):
            raise self._refusal(self._words.say("secret_not_in_task"))
        names = (it for it in map(self.masked, draft.secrets) if it.startswith(f"${{{SECRET}"))
        self.named_secrets = list(dict.fromkeys([*self.named_secrets, *names]))
        # A draft may spell the secrets that it names, and the tasks now hold them by name.
        mask = partial(with_texts, change=self.masked)
        draft = rewritten(
            draft, mask, keys=mask, by_field=lambda _, name: None if name in _NO_WORDS else mask
        )
        draft, self._refused = _mended(self._refused, draft), None
        try:
            self._take(draft)
        except Refused as refusal:
            self._refused = replace(
                draft, cases=tuple(it for it in draft.cases if it.case in self._cases)
            )
            raise self._refusal(str(refusal)) from None
        self._exchange.wake()

    def _take(self, draft: TextPlan) -> None:
        plan, commitments = self._planner.planned(
            draft, self._texts(), self._edits(), self._settled
        )
        self._commitments.update(commitments)
        self._draft(plan)

    def _draft(self, plan: Plan) -> None:
        """Notes, readings and waivers are part of what is approved and frozen."""
        found = {key: [*it.findings] for key, it in self._commitments.items()}
        for key, run in self._failed_in.items():
            found[key].append(self._words.doubt("rebound", run=run))
        cases = tuple(
            replace(it, review=reduce(amended, found.get(it.id or "", ()), it.review))
            for it in plan.cases
        )
        self.digest = self.run.draft(replace(plan, cases=cases))

    def ask_operator(self, question: str) -> None:
        """Note that the agent is waiting for the operator, which takes as long as it takes."""
        self._require_idle()
        self.run.note("question", question)
        self._planning_deadline = math.inf
        self._exchange.wake()

    async def answer_review(self, answer: ev.PlanReviewed) -> None:
        """For the operator's answer alone. No tool of an agent may lead here."""
        with suppress(IllegalEvent):
            await self.run.review(answer)

    def step(self, call: StepCall) -> None:
        self._require_step()
        if call.turn != self._exchange.turn.number:
            raise self._words.refusal("old_turn", turn=call.turn)
        self._exchange.send(call)

    def look(self, call: Look) -> None:
        self._require_step()
        self._exchange.send(call)

    def add_check(self, call: AddedCheck) -> str:
        """Returns the new check's id."""
        self._require_step()
        assert self._guide.work is not None
        if isinstance(self._guide.work, Repair):
            raise self._refusal(self._words.say("no_checks_in_repair"))
        try:
            event, seq = added_check(
                self._guide.work.step, call, self.run.instances, self._commitments, self._words
            )
        except Refused as refusal:
            raise self._refusal(str(refusal)) from None
        identifier = event.check.id or ""
        if not event.post_hoc:
            self._guide.added_at[identifier] = seq
        self._exchange.turn_over()
        return identifier

    def stop(self, reason: str) -> None:
        """Stop. The agent is still handed any cleanup that is not bound."""
        self._exchange.turn_over()
        self.run.stop(reason)

    def abandon(self, reason: str = tr_noop("The agent disconnected.")) -> None:
        """Stop, run what cleanup is bound, and seal."""
        self._guide.present = False
        self.run.stop(reason)
        self._exchange.wake()

    def masked(self, text: str) -> str:
        """`text` as the agent may see it, with secrets by name."""
        return str(with_names(self.run.redactor.text(text, template=True)))

    def _texts(self) -> dict[str, CaseText]:
        return {key: self._text(key, case) for key, case in self._cases.items()}

    def _edits(self) -> dict[str, Edit]:
        """Made afresh for each draft, which may name secrets and replace steps."""
        edits, declared = {}, self.run.redactor.declared
        for key, old in self._earlier.items():
            case = self._cases[key]
            before = CaseText(self.masked(old.case.task or ""), self.masked(old.case.name))
            text = self._text(key, case)
            edits[key] = Edit(old, before, case, text, lambda name: declared(name) is not None)
        return edits

    def _text(self, key: str, case: Case) -> CaseText:
        """As the agent sees it, with what the operator has added."""
        added = [self._comments.get(key), *(answer.comment for answer in self.run.reviews)]
        additions = [self.masked(it) for it in added if it]
        return CaseText(self.masked(case.task or case.name), self.masked(case.name), additions)

    def _refusal(self, reason: str) -> Refused:
        self.run.remark("refused", reason)
        return Refused(self.run.redactor.text(reason, template=True))

    def _require_idle(self) -> None:
        if self.over:
            raise self._words.refusal("run_has_ended")
        if self._exchange.busy:
            raise self._words.refusal("still_busy")

    def _require_step(self) -> None:
        self._require_idle()
        if self._guide.work is None:
            raise self._refusal(self._words.say("not_approved" if self.digest else "no_plan"))

    async def _work(self) -> None:
        run = self.run
        self._opened.set()
        if not await self._await_plan():
            return
        for key, text in self._texts().items():
            self._commitments[key].text = text
        await run.freeze(self.digest or "")
        for instance in run.instances:
            if run.stop_reason is None:
                await run.run_instance(instance, self._guide)
        if self._before_seal is not None:
            await self._before_seal(run)

    async def _await_plan(self) -> bool:
        run = self.run
        self._planning_deadline = anyio.current_time() + run.budgets.planning
        if not self._cases:
            self._draft(self._given)
        elif not self.needs_plan:
            try:
                self._take(TextPlan(()))
            except Refused:
                self._settled.clear()
        while run.stop_reason is None:
            if self.digest is not None and (run.approved or not self.review):
                return True
            deadline = math.inf if self.digest else self._planning_deadline
            if anyio.current_time() >= deadline:
                run.fail(self._words.say("plan_timed_out", seconds=run.budgets.planning))
            else:
                await self._exchange.wait(deadline)
        return False


def _mended(refused: TextPlan | None, draft: TextPlan) -> TextPlan:
    if refused is None:
        return draft
    again = {it.case for it in draft.cases}
    cases = (*(it for it in refused.cases if it.case not in again), *draft.cases)
    used = {it.use for case in cases for it in (*case.setup, *case.steps, *case.cleanup)}
    shared = {name: steps for name, steps in refused.shared.items() if name in used}
    name, rationale = draft.name or refused.name, draft.rationale or refused.rationale
    return replace(draft, cases=cases, shared=shared | draft.shared, name=name, rationale=rationale)


def _was_left(planned: PlannedStep) -> bool:
    return planned.step.actions is None and any(it.quote and it.read for it in planned.step.checks)
