"""Doing one action: probe, record the intent, sync, act once, record what came of it."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import partial
from typing import Final

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from ledger_core.drivers import (
    ActionFailed,
    Blocked,
    Intent,
    NotDispatched,
    Performed,
    Session,
    Unreadable,
)
from ledger_core.engine import reading, requests
from ledger_core.engine.secrets import learn_by_use, learn_marked
from ledger_core.engine.sessions import BROWSER, driver_for
from ledger_core.engine.step import OpenStep
from ledger_core.engine.stopping import Halted
from ledger_core.errors import Refused, described
from ledger_core.model import events as ev
from ledger_core.model import wording
from ledger_core.model.observation import Observation
from ledger_core.model.origins import Origins
from ledger_core.model.plan import Action, Locator, has_ref, read_of
from ledger_core.model.statuses import Outcome
from ledger_core.model.translation import spoken, tr
from ledger_core.model.values import Value, encode, exact

_TYPES: Final = ("fill", "type", "dialog")


async def act(
    step: OpenStep, action: Action, veto: Callable[[Intent], Awaitable[None]] | None = None
) -> None:
    """Raises `Refused` if nothing was dispatched and the step may go on, or else `Halted`.

    `veto` sees the action once its target is found, and may refuse it.
    """
    step.require_going()
    # `sent` has the plan's headers too, which are no part of the step's binding.
    sent = ready = action
    try:
        ready = step.values.ready(action)
        if action.do == "request":
            sent, ready = requests.completed(step, action, ready)
        _learn(step, sent, ready, ())
        if action.as_ is not None and step.has_observed(action.as_):
            raise Refused(
                tr("This step has already observed {as_!r}. Choose another name.", as_=action.as_)
            )
        if action.do == "read":
            return await _read(step, action, ready)
        session = await step.case.sessions.for_action(ready)
    except Refused as refusal:
        _not_dispatched(step, ready, str(refusal))
        raise
    if (prepared := await _prepare(step, session, sent, ready)) is None:
        _not_dispatched(step, ready, tr("Its target is not present, so it was left out."))
        step.done.append(action)
        return None
    intent, origins = prepared
    if veto:
        await veto(intent)
    if has_ref(action.on):
        action = replace(action, on=reading.as_template(intent.action.on))
    if isinstance(action.to, Locator) and has_ref(action.to):
        assert isinstance(intent.action.to, Locator)
        action = replace(action, to=reading.as_template(intent.action.to))
    description = step.worded(action.description) if action.description else intent.description
    operation = await _intend(step, description, intent.action, intent.changes_state)
    poll = action.until and requests.Poll(step, action.until, ready)
    work = partial(poll.run, session) if poll else partial(_once, step, session)
    performed = await _perform(step, partial(work, intent, origins), intent, operation, action)
    await _keep_result(step, action, operation, performed)
    return poll.require_met(step.observations[-1]) if poll else None


async def _keep_result(
    step: OpenStep, action: Action, operation: int, performed: Performed
) -> None:
    if performed.value is not UNSET:
        name = action.as_ or step.free_name("response")
        step.done[-1] = replace(action, as_=name)
        _mark(step, step.done[-1], performed.value)
        _keep(step, name, step.observe(name, performed.value, operation=operation))
    elif action.as_ is not None:
        # Going on would let checks read an older observation of that name.
        raise Halted(
            "ERROR",
            tr(
                "{action} gave nothing to observe as {as_!r}.",
                action=_named(action),
                as_=action.as_,
            ),
        )
    for media in performed.media:
        await step.attach(f"result.{media.extension}", media.data)


async def _prepare(
    step: OpenStep, session: Session, action: Action, ready: Action
) -> tuple[Intent, Origins] | None:
    try:
        with step.limit(tr("finding the target of {do}", do=ready.do), step.budgets.action):
            intent = await session.prepare(ready)
        if intent is None:
            return None
        if intent.secrets:
            _learn(step, action, intent.action, intent.secrets)
        origins = _origins_for(step, intent)
    except Halted:
        raise
    except Exception as error:
        _not_dispatched(step, ready, described(error))
        if isinstance(error, NotDispatched):
            # After `"Password":`, the cause's first word would be masked as that field's value.
            raise Refused(f"{_named(ready)} – {error}") from None
        raise Halted(
            "BLOCKED" if isinstance(error, Blocked) else "ERROR", described(error)
        ) from error
    return intent, origins


def _origins_for(step: OpenStep, intent: Intent) -> Origins:
    """The run's origins, narrowed by each pinned secret that the action carries."""
    origins = step.target.origins
    for name, pinned in step.target.pinned.items():
        secret = step.redactor.declared(name)
        if secret and encode(exact(secret))[1:-1] in encode(_inputs(intent.action)):
            origins = Origins(origins.allowed & pinned.allowed, name)
            if intent.url is None:
                raise Blocked(
                    tr("The secret {name} is pinned, and this action names no origin.", name=name)
                )
            origins.require(intent.url)
    return origins


async def _intend(step: OpenStep, description: str, action: Action, changes_state: bool) -> int:
    step.require_going()
    started = ev.OperationStarted(step.instance, description, _inputs(action), changes_state)
    operation = step.record(started)
    await step.sync_intent()
    try:
        step.require_going()
    except Halted as halted:
        step.record(ev.OperationEnded(step.instance, operation, "NOT_DISPATCHED", halted.reason))
        raise
    return operation


async def _once(step: OpenStep, session: Session, intent: Intent, origins: Origins) -> Performed:
    seconds = max(step.budgets.action, intent.action.seconds or 0)
    with step.limit(intent.worded, seconds, step.budgets.grace if intent.changes_state else 0):
        return await session.perform(intent, origins)


async def _perform(
    step: OpenStep,
    work: Callable[[], Awaitable[Performed]],
    intent: Intent,
    operation: int,
    action: Action,
) -> Performed:
    case = step.case
    case.unsettled |= driver_for(action) == BROWSER
    try:
        performed = await work()
    except Exception as error:
        outcome = _outcome_of(error)
        step.record(ev.OperationEnded(step.instance, operation, outcome, described(error)))
        reason = described(error)
        if not reason.startswith(intent.worded):
            reason = f"{intent.worded}: {reason}"
        if isinstance(error, NotDispatched):
            raise Refused(reason) from None
        if isinstance(error, Blocked):
            raise Halted("BLOCKED", str(error)) from None
        step.done.append(action)
        if outcome == "UNKNOWN" and intent.changes_state:
            await step.quarantine(tr("The outcome is unknown of {reason}", reason=reason))
        raise Halted(error.halt if isinstance(error, Halted) else "ERROR", reason) from error
    step.record(ev.OperationEnded(step.instance, operation, "SUCCEEDED"))
    step.done.append(action)
    step.dispatched.append(intent)
    case.last_action = intent.action
    if intent.action.on is not None:
        case.matched.add(intent.action.on)
    return performed


def _outcome_of(error: Exception) -> Outcome:
    if isinstance(error, NotDispatched):
        return "NOT_DISPATCHED"
    return "ERROR" if isinstance(error, ActionFailed | Blocked) else "UNKNOWN"


async def _read(step: OpenStep, action: Action, ready: Action) -> None:
    read = read_of(ready)
    try:
        read = await reading.made_durable(step, read)
        seen = await reading.read_until(step, read, lambda _: True)
    except Unreadable as refusal:
        raise Refused(str(refusal)) from None
    step.require_going()
    # A read changes nothing, so it needs no intent on disk beforehand.
    name = action.as_ or step.free_name(read.get)
    description = step.worded(action.description or "") or wording.action(
        replace(ready, on=read.on)
    )
    inputs = _inputs(replace(ready, on=read.on))
    operation = step.record(ev.OperationStarted(step.instance, description, inputs, False))
    step.record(ev.OperationEnded(step.instance, operation, "SUCCEEDED"))
    on = reading.as_template(read.on) if has_ref(action.on) else action.on
    step.done.append(replace(action, on=on, as_=name))
    _mark(step, step.done[-1], seen.value)
    _keep(step, name, reading.record(step, name, read, seen, operation))


def _learn(step: OpenStep, action: Action, ready: Action, told: tuple[str, ...]) -> None:
    learn_by_use(action, ready, step.values.filled, told, step.case.instance.case, step.redactor)


def _mark(step: OpenStep, action: Action, value: object) -> None:
    for path in learn_marked(action, value, step.case.instance.case, step.redactor):
        step.remark(
            "warning", tr("Nothing is at {path}, which the plan marks as secret.", path=path)
        )


def _keep(step: OpenStep, name: str, observation: Observation) -> None:
    # Not by the observation's own name, which is masked if a password is spelled alike.
    step.values.seen[name] = observation
    step.observations.append(observation)


def _not_dispatched(step: OpenStep, ready: Action, reason: str) -> None:
    step.require_going()
    # The field was never probed, so what was meant for it may be a password.
    unprobed = replace(ready, value=None) if ready.do in _TYPES else ready
    inputs = _inputs(unprobed)
    operation = step.record(ev.OperationStarted(step.instance, _named(ready), inputs, False))
    step.record(ev.OperationEnded(step.instance, operation, "NOT_DISPATCHED", reason))


def _named(action: Action) -> str:
    """What was meant for a field that nobody has looked at may be a password."""
    return wording.action(replace(action, value=None) if action.do in _TYPES else action, spoken())


def _inputs(action: Action) -> dict[str, Value]:
    # Under its own key, the list of secret paths would be taken for a secret.
    fields = to_builtins(replace(action, secret=False), builtin_types=(Decimal, bytes))
    inputs: dict[str, Value] = exact(fields)
    return inputs
