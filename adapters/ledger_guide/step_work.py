"""One step in an agent's hands: its calls carried out, and what they bound kept for reuse."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from operator import itemgetter

from msgspec.structs import replace

from ledger_core.drivers import Intent, Unreadable
from ledger_core.engine import (
    BROWSER,
    Halted,
    OpenStep,
    act,
    driver_for,
    is_bound,
    judge_checks,
    read_once,
)
from ledger_core.engine.instance import judge_bound_checks, skipping_cleanup
from ledger_core.errors import Refused
from ledger_core.model.bindings import unused_columns
from ledger_core.model.events import Doubted, Noted
from ledger_core.model.paths import parse
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action, Check, Read, has_ref
from ledger_core.model.translation import tr
from ledger_core.model.validation import action_faults, path_fault
from ledger_core.model.values import shown
from ledger_guide.binding import Binder, text_beside
from ledger_guide.calls import StepCall
from ledger_guide.exchange import Turn
from ledger_guide.expectations import bound
from ledger_guide.guards import read_now
from ledger_guide.literal_rules import about_literals
from ledger_guide.literals import holds, is_same
from ledger_guide.reuse import copied_ids, with_columns
from ledger_guide.second_look import Pointed
from ledger_guide.step_rules import about_action, about_step, disturbed
from ledger_guide.trace import Trace
from ledger_guide.words import Finding, Words


class StepWork:
    def __init__(
        self, step: OpenStep, trace: Trace, words: Words, added_at: Mapping[str, int]
    ) -> None:
        self.step, self._trace, self._words, self._added_at = step, trace, words, added_at
        self._binder = Binder(step, trace, words)
        self._undispatched: list[Action] = []
        # The kinds of doubt that the agent has been warned of, and the doubts that it went on with.
        self._warned: set[str] = set()
        self._accepted: set[Finding] = set()
        self._reusable = True

    def open_checks(self) -> list[Check]:
        """Those that are the agent's to bind, as planned. A plan file's own bindings stay."""
        step = self.step
        planned = {check.id: check for check in step.planned.step.checks}
        checks = (planned.get(check.id) for check in step.unjudged)
        pairs = zip(checks, step.unjudged, strict=True)
        return [first or now for first, now in pairs if not (first and is_bound(first))]

    def earlier_readings(self) -> set[str]:
        """The observations that the instance's checks are to be compared with."""
        steps = self.step.steps()
        sources = (check.expected_from for planned, _ in steps for check in planned.step.checks)
        return {str(parse(it)[0]) for it in sources if it and not path_fault(it)}

    async def look(self) -> str | None:
        """The page as text, if there is one."""
        step = self.step
        if step.case.sessions.page is not None:
            await step.settle()
            with suppress(Unreadable), step.on_page(tr("looking at the page")) as page:
                self._trace.saw(text := await page.snapshot())
                return step.redactor.text(text)
        return None

    async def carry_out(self, call: StepCall, turn: Turn) -> bool:
        """Whether the step is over. Raises `Halted` if it ends badly."""
        step, say = self.step, self._words.say
        if call.fail is not None:
            raise Halted("ERROR", say("given_up", reason=call.fail))
        self._reusable &= not call.this_row_only
        try:
            checks = self._well_formed(call)
            for _, check in checks if call.actions and not call.more else ():
                await self._binder.locators.remember(check)
            for number, action in enumerate(call.actions):
                await self._act(action, number, call, turn)
            if call.more or (self.open_checks() and not checks):
                turn.hints += [say("checks_come_last")] * bool(checks)
                return False
            if not (checks or step.done or step.step.checks):
                raise self._words.refusal("nothing_done")
            await self._judge(checks, call, turn)
        except Refused as refusal:
            self._refuse(turn, refusal)
        if turn.refusals or self.open_checks():
            return False
        if (obstacle := await judge_bound_checks(step)) is not None:
            turn.refusals.append(str(obstacle))
        return not turn.refusals

    def _well_formed(self, call: StepCall) -> list[tuple[Check, Check]]:
        """The call's checks, as planned and as bound. Nothing is done unless all makes sense."""
        step, say = self.step, self._words.say
        faults = [
            f for n, it in enumerate(call.actions) for f in action_faults(it, f"actions[{n}]")
        ]
        if step.results and any(action.do != "read" for action in call.actions):
            faults.append(say("no_action_after_check"))
        fixed = self.earlier_readings() & step.values.seen.keys()
        faults += [say("reading_is_fixed", name=it.as_) for it in call.actions if it.as_ in fixed]
        still_open, checks = {check.id: check for check in self.open_checks()}, []
        for binding in call.checks:
            try:
                if (planned := still_open.pop(binding.id, None)) is None:
                    ids = ", ".join(check.id or "" for check in self.open_checks()) or "-"
                    key = "verdict_is_final" if binding.id in step.results else "not_open"
                    raise self._words.refusal(key, ids=ids)
                checks.append((planned, bound(planned, binding, self._words)))
            except Refused as refusal:
                faults.append(f"{binding.id}: {refusal}")
        if faults:
            raise Refused("\n- ".join([say("nothing_was_done"), *faults]))
        return checks

    def _confirm(self, findings: Iterable[Finding], call: StepCall) -> list[Finding]:
        """What to record. Raises `Refused` for a doubt, unless it was told and is excused."""
        found = [it for it in dict.fromkeys(findings) if it not in self._accepted]
        doubts, reason = (
            [it for it in found if isinstance(it, Doubted)],
            (call.reason or "").strip(),
        )
        if (kinds := {it.kind for it in doubts}) and not (reason and kinds <= self._warned):
            self._warned |= kinds
            warnings = dict.fromkeys(map(self._words.warning, doubts))
            raise Refused("\n".join([*warnings, self._words.say("step_with_reason")]))
        self._accepted.update(doubts)
        return [replace(it, reason=reason) if it in doubts else it for it in found]

    async def _act(self, action: Action, number: int, call: StepCall, turn: Turn) -> None:
        step, say, trace = self.step, self._words.say, self._trace
        ids, before = list(copied_ids(step, action.url or "")), len(step.dispatched)
        if number and has_ref(action.on):
            # Looking gives its ref to whatever the page has drawn anew since the call began.
            await self.look()
        try:
            await self._require_items(action)
            if action.description:
                step.record(Noted(step.instance, "agent_description", action.description))
            await self._dispatch(replace(action, description=None), call)
        except Refused as refusal:
            told = say("not_dispatched", number=number, cause=refusal)
            raise Refused(told + say("done_before", count=number) * bool(number)) from None
        if (done := step.done[-1]).get and done.on and done.as_:
            beside = await text_beside(step, Read("text", done.on))
            with suppress(Unreadable):
                title = (await read_once(step, Read("title"))).value
                trace.read_beside[done.as_] = f"{title}\n{beside}"
        for it in step.dispatched[before:]:
            await self._note_text_before(it)
        owed = [trace.filled(it.literal.text) for it in trace.commitment.owed]
        names = (name for it in step.dispatched[before:] for name in it.names)
        if any(holds(name, literal) for name in names for literal in owed):
            # What the case says to act on must not be passed over by a replay that misses it.
            step.done[-1] = replace(step.done[-1], if_present=False)
        step.done[-1] = with_columns(step, step.done[-1])
        turn.hints += [
            say("seen_id" if path else "made_up_id", id=it, path=path) for it, path in ids
        ]
        self._reusable &= not ids

    async def _note_text_before(self, intent: Intent) -> None:
        """Keys add to what a field holds, so a literal may have become a part of another value."""
        action, trace = intent.action, self._trace
        if action.do == "type" and action.on and not intent.secrets:
            with suppress(Refused):
                held = await read_now(self.step, "value", action.on)
                if not is_same(held, as_text(action.value)):
                    value, worded = shown(self.step.redactor.text(held), 200), trace.worded(action)
                    trace.record([self._words.choice("typed_onto", value=value, action=worded)])

    async def _veto(self, call: StepCall, intent: Intent) -> None:
        if any(about_action(self._trace, intent)):
            # What the page shows by now may explain it.
            await self.look()
        found = list(about_action(self._trace, intent))
        for fill, literal in disturbed(self._trace, intent.action):
            with suppress(Refused):
                if fill.on and not holds(
                    await read_now(self.step, "value", fill.on), str(fill.value)
                ):
                    found.append(self._words.doubt("overwritten", literal=shown(literal)))
        self._trace.record(self._confirm(found, call))

    async def _require_items(self, action: Action) -> None:
        """A reading is kept for good, so a guess that finds no list is sent back once."""
        if action.get in ("texts", "numbers") and action.on and action not in self._undispatched:
            on = self.step.values.filled(action.on)
            if not has_ref(on) and not await read_now(self.step, "count", on):
                self._undispatched.append(action)
                raise self._words.refusal("no_items")

    async def _dispatch(self, action: Action, call: StepCall) -> None:
        veto = None if self.step.is_cleanup else partial(self._veto, call)
        try:
            await act(self.step, action, veto)
        except Refused as refusal:
            if action in self._undispatched:
                skipping_cleanup(self.step, refusal)
            self._undispatched.append(action)
            raise

    async def _judge(self, checks: list[tuple[Check, Check]], call: StepCall, turn: Turn) -> None:
        """No check is judged while another is refused, since the step could then act no more."""
        step, trace, pointed = self.step, self._trace, list[Pointed]()
        is_on_page = any(driver_for(it) == BROWSER for it in step.done)
        is_on_page |= any(isinstance(check.read, Read) for _, check in checks)
        page = await self.look() if is_on_page else None
        for planned, check in checks:
            try:
                not_before = self._added_at.get(check.id or "", 0)
                pointed.append(await self._binder.pointed(planned, check, not_before))
            except Refused as refusal:
                self._refuse(turn, refusal, check.id)
        if turn.refusals:
            return
        given = [it.given for it in pointed]
        found = [] if step.is_cleanup else list(about_step(trace, given))
        found += about_literals(trace, trace.commitment.owed, given)
        try:
            found = self._confirm([*found, *(it for each in pointed for it in each.findings)], call)
        except Refused as refusal:
            raise self._words.refusal("no_verdicts", cause=refusal) from None
        trace.record(it for it in found if isinstance(it, Doubted) or it.check is None)
        # One that may be sent back goes first, so that it can hold the others back with it.
        is_sure = [len(pointed) < 2 or await self._binder.would_pass(it.ready) for it in pointed]
        pointed = [it for _, it in sorted(zip(is_sure, pointed, strict=True), key=itemgetter(0))]
        first = pointed[0].check.id if pointed else None
        vetoes = {
            it.check.id or "": self._binder.second_look.veto(it, page or "", first)
            for it in pointed
        }
        ready = [it.check for it in pointed]
        refusals = await judge_checks(step, ready, from_agent=True, vetoes=vetoes)
        for key, each in zip(vetoes, pointed, strict=True):
            if key in refusals:
                self._refuse(turn, refusals[key], key)
                continue
            trace.checks[key] = each.given
            trace.record(it for it in found if it.check == key)
            if isinstance(read := step.bound[key].read, Read):
                step.bound[key] = replace(step.bound[key], read=with_columns(step, read))

    def _refuse(self, turn: Turn, refusal: Refused, check: str | None = None) -> None:
        reason = self._words.say("no_verdict", id=check, cause=refusal) if check else str(refusal)
        self.step.remark("refused", reason, check)
        turn.refusals.append(reason)

    def keep(self, turn: Turn, *, completed: bool) -> None:
        """Keep what was bound for the replay and, if it holds for them, for other rows and uses."""
        step, instance = self.step, self.step.case.instance
        checks = tuple(step.bound.get(check.id or "", check) for check in step.step.checks)
        if not completed:
            # Half of its actions would be a different step, so it stays unbound.
            step.bind(replace(step.step, actions=None, checks=checks))
            return
        kept = replace(step.step, actions=tuple(step.done), checks=checks)
        sentences = [kept.text, *(check.quote for check in checks)]
        if ignored := unused_columns(sentences, [kept], instance.parameters, instance.case.data):
            names = ", ".join(f"${{{column}}}" for column in sorted(ignored))
            turn.hints.append(self._words.say("ignores_columns", names=names))
        step.bind(kept, reusable=self._reusable and not ignored)
