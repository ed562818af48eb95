"""Repairing a bound step whose locator no longer matches. Nothing else of it can change."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from ledger_core.engine import Halted, OpenStep, act, as_template
from ledger_core.engine.instance import judge_bound_checks, skipping_cleanup
from ledger_core.errors import Refused
from ledger_core.model import wording
from ledger_core.model.placeholders import SECRET, as_text, names_in
from ledger_core.model.plan import Action, Check, Locator, Read, has_ref
from ledger_core.model.repairs import REPAIRED
from ledger_core.model.validation import action_faults
from ledger_core.model.values import shown
from ledger_guide.calls import Binding, StepCall
from ledger_guide.exchange import Turn
from ledger_guide.expectations import all_names, bound
from ledger_guide.guards import NOTHING, read_now
from ledger_guide.kept_locators import durable
from ledger_guide.literals import holds, literals_in
from ledger_guide.reuse import with_columns
from ledger_guide.step_work import StepWork
from ledger_guide.trace import Trace
from ledger_guide.words import Finding, Words


class Repair(StepWork):
    """The agent points at one element at a time, and the product does the rest as it was bound."""

    # The action or the check whose locator has drifted.
    part: Action | Check

    def __init__(self, step: OpenStep, trace: Trace, words: Words) -> None:
        super().__init__(step, trace, words, {})
        self._began_as = step.step

    async def offer(self, obstacle: Refused) -> str:
        """What to tell the agent. Raises `Halted` unless a locator is all that is in the way."""
        step, actions = self.step, self.step.step.actions or ()
        # Once a check has failed, the page has shown a bug, and nothing on it is drift.
        has_failed = any(it.status in ("FAIL", "ERROR") for it in step.results.values())
        parts = actions[len(step.done) :][:1] or step.unjudged
        for part in () if has_failed else parts:
            if await self._has_drifted(part):
                self.part = part
                key = "action_drifted" if isinstance(part, Action) else "check_drifted"
                return self._words.say(key, cause=obstacle, part=self._as_sent())
        raise Halted("ERROR", str(obstacle))

    def open_checks(self) -> list[Check]:
        return [self.part] if isinstance(self.part, Check) else []

    async def _has_drifted(self, part: Action | Check) -> bool:
        """An element that is there, but disabled or with the wrong text, has not."""
        if isinstance(part, Action):
            needed = [part.on, part.to if isinstance(part.to, Locator) else None]
        elif isinstance(part.read, Read) and (on := part.read.on):
            needed = [on.within, on.frame] if part.read.get in NOTHING else [on]
        else:
            return False
        return any([await self._count(it) != 1 for it in needed if it])

    async def _count(self, on: Locator) -> int:
        """One whose placeholders have no values is at fault in another way."""
        try:
            ready = self.step.values.filled(on)
        except Refused:
            return 1
        with suppress(Refused):
            return int(await read_now(self.step, "count", ready))
        return 0 if self.step.case.sessions.page is not None else 1

    def _as_sent(self) -> str:
        part = self.part
        if isinstance(part, Check):
            return msgspec.json.encode({"id": part.id, "read": part.read}).decode()
        return msgspec.json.encode(Action(part.do, part.on, to=part.to)).decode()

    async def carry_out(self, call: StepCall, turn: Turn) -> bool:
        step, part = self.step, self.part
        if call.fail is not None:
            raise Halted("ERROR", self._words.say("given_up", reason=call.fail))
        try:
            if isinstance(part, Action) and len(call.actions) == 1 and not call.checks:
                await self._mend_action(part, call.actions[0], call)
            elif isinstance(part, Check) and len(call.checks) == 1 and not call.actions:
                await self._mend_check(part, call.checks[0], call)
            else:
                raise self._only_the_locator()
        except Refused as refusal:
            self._refuse(turn, refusal)
            return False
        try:
            for action in (step.step.actions or ())[len(step.done) :]:
                await act(step, action)
        except Refused as refusal:
            obstacle: Refused | None = skipping_cleanup(step, refusal)
        else:
            obstacle = await judge_bound_checks(step)
        if obstacle is not None:
            turn.refusals.append(await self.offer(obstacle))
        return obstacle is None

    def _only_the_locator(self) -> Refused:
        return self._words.refusal("only_the_locator", part=self._as_sent())

    async def _mend_action(self, old: Action, sent: Action, call: StepCall) -> None:
        step, blank = self.step, Action(old.do)
        is_locator = {"on": True, "to": isinstance(old.to, Locator)}
        for name in Action.__struct_fields__:
            allowed = getattr(old, name), getattr(blank, name)
            if getattr(sent, name) not in allowed and not is_locator.get(name):
                raise self._only_the_locator()
        new, findings = old, list[Finding]()
        for name in ("on", "to"):
            was, given = getattr(old, name), getattr(sent, name)
            if isinstance(given, Locator) and given != was:
                if was is None or await self._count(was) == 1:
                    raise self._only_the_locator()
                if faults := list(action_faults(Action("click", given), "actions[0]")):
                    raise Refused(" ".join(faults))
                if has_ref(given):
                    given = as_template(
                        await durable(step, Read("visible", step.values.filled(given)))
                    )
                given = with_columns(step, Read("visible", given)).on or was
                findings += await self._about_locator(old, was, given, step.step.text)
                new = replace(new, **{name: given})
        if new == old:
            raise self._only_the_locator()
        findings = self._confirm(findings, call)
        before, actions = step.step, list(step.step.actions or ())
        actions[len(step.done)] = new
        step.step = replace(before, actions=tuple(actions))
        try:
            await act(step, new)
        except Refused:
            step.step = before
            raise
        finally:
            if step.step is not before:
                self._trace.record([*findings, self._choice(old, new)])

    async def _mend_check(self, old: Check, sent: Binding, call: StepCall) -> None:
        step, was, read = self.step, old.read, sent.read
        assert isinstance(was, Read) and was.on is not None
        if sent.id != old.id or not isinstance(read, Read) or read.on is None:
            raise self._only_the_locator()
        said = replace(sent, id="", read=None)
        own = Binding(id="", op=sent.op and old.op, expected=old.expected)
        if replace(read, on=was.on) != was or said not in (
            own,
            replace(own, expected=msgspec.UNSET),
        ):
            raise self._only_the_locator()
        # What refuses a first binding refuses this one too, but only its locator is taken.
        pointed = await self._binder.pointed(
            old, bound(old, replace(said, id=sent.id, read=read), self._words), 0
        )
        assert isinstance(pointed.check.read, Read)
        on = with_columns(step, pointed.check.read).on
        if on is None or on == was.on:
            raise self._only_the_locator()
        if was.get in NOTHING and replace(on, within=was.on.within, frame=was.on.frame) != was.on:
            raise self._words.refusal("only_the_anchor")
        new = replace(old, read=replace(was, on=on))
        findings = [it for it in pointed.findings if it.kind not in ("reading", "open")]
        findings += await self._about_locator(old, was.on, on, old.text)
        self._trace.record([*self._confirm(findings, call), self._choice(old, new)])
        checks = tuple(new if it.id == old.id else it for it in step.step.checks)
        step.step = replace(step.step, checks=checks)

    async def _about_locator(
        self, part: Action | Check, old: Locator, new: Locator, sentence: str
    ) -> list[Finding]:
        """Raises `Refused` for one that finds nothing, or that would serve only this run."""
        step, is_check = self.step, isinstance(part, Check)
        if lost := [it for it in names_in(old) if it not in names_in(new) and SECRET not in it]:
            listed = ", ".join(f"${{{it}}}" for it in lost)
            raise self._words.refusal("keep_placeholders", names=listed)
        is_anchor = (
            isinstance(part, Check) and isinstance(part.read, Read) and part.read.get in NOTHING
        )
        target = (new.within or new.frame) if is_anchor else new
        if target is not None and (count := await self._count(target)) != 1:
            raise self._words.refusal("not_one_match", count=count)
        names = list(all_names(step.values.filled(new)))
        with suppress(Refused):
            names += (
                [] if is_check else [as_text(await read_now(step, "text", step.values.filled(new)))]
            )
        check = part.id if isinstance(part, Check) else None
        return list(self._renamed(sentence, list(all_names(step.values.filled(old))), names, check))

    def _renamed(
        self, sentence: str, old: list[str], new: list[str], check: str | None
    ) -> Iterator[Finding]:
        """What the case calls by name may be missing, and another element be taken for it."""
        for literal in literals_in(sentence):
            text = self._trace.filled(literal.text)
            if any(holds(it, text) for it in old) and not any(holds(it, text) for it in new):
                yield self._words.doubt("renamed", check, literal=shown(literal.text))

    def _choice(self, old: Action | Check, new: Action | Check) -> Finding:
        language, said = self._words.language, []
        for it in (old, new):
            if isinstance(it, Action):
                # What was meant for a field may be a password.
                said.append(wording.action(replace(it, value=None), language))
            elif isinstance(it.read, Read):
                said.append(wording.read(it.read, language))
        check = old.id if isinstance(old, Check) else None
        choice = self._words.choice("locator_replaced", check, old=said[0], new=said[1])
        return replace(choice, kind=REPAIRED)

    def keep(self, turn: Turn, *, completed: bool) -> None:
        """A repair that led nowhere serves no other case, but it was tried, and so is on record."""
        if self.step.step != self._began_as:
            self.step.bind(self.step.step, reusable=completed)
