"""Letting an agent bind a check: every guard first, and then the engine's own reading."""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.drivers import Unreadable
from ledger_core.engine import reading
from ledger_core.engine.checking import judge_check
from ledger_core.engine.guided.calls import Binding
from ledger_core.engine.guided.planning import Sources
from ledger_core.engine.step import OpenStep
from ledger_core.errors import Refused
from ledger_core.model import paths
from ledger_core.model.compare import Judgement
from ledger_core.model.observation import Observation
from ledger_core.model.placeholders import SEEN, names_in
from ledger_core.model.plan import Check, Locator, Read
from ledger_core.model.values import Value, exact, shown
from ledger_core.rules import honest_reads
from ledger_core.rules.honest_values import held_to_wording
from ledger_core.rules.plan_faults import check_faults

_GIVES_TEXT = ("text", "value", "attribute", "title", "url", "path")


def as_check(planned: Check, binding: Binding) -> Check:
    """The planned check with the agent's part filled in. Raises `Refused` if that is malformed."""
    fields = {name: getattr(binding, name) for name in binding.__struct_fields__ if name != "id"}
    for name in ("expected", "offset", "tolerance"):
        fields[name] = fields[name] if fields[name] is UNSET else exact(fields[name])
    check = replace(planned, **fields)
    if check.op is None and isinstance(check.read, Read) and check.read.get == "visible":
        check = replace(check, op="visible")
    # An earlier observation is an operand with an origin, and no literal.
    if isinstance(check.expected, str) and check.expected_from is None:
        for name in names_in(check.expected):
            if name.startswith(SEEN) and check.expected == f"${{{name}}}":
                check = replace(check, expected=UNSET, expected_from=name.removeprefix(SEEN))
    faults = check_faults(check)
    if check.op is None and check.unchecked is None:
        faults = faults or ["give `read` and `op`, or `unchecked` with a reason"]
    if faults:
        raise Refused("; ".join(faults))
    return check


async def bind_and_judge(
    step: OpenStep, check: Check, sources: Sources, *, not_before: int, insisting: bool
) -> None:
    """Raises `Refused`, with no verdict, unless the binding is honest and can be read.

    It may rest on no observation older than `not_before`. If the agent is `insisting` on a path
    that is missing, the check is INCONCLUSIVE.
    """
    if check.unchecked is not None:
        await judge_check(step, check)
        return
    values, instance = step.owner.values, step.owner.instance
    observation = (
        values.observation(values.filled(check.read)) if isinstance(check.read, str) else None
    )
    found = None if observation is None else values.real(observation)
    if observation is not None and observation.seq < not_before:
        raise Refused(
            "This check was added after that observation, and not as post_hoc. Observe it afresh."
        )
    if (
        observation is not None
        and paths.is_absent(found)
        and check.op != "exists"
        and not insisting
    ):
        raise Refused(
            f"{values.missing(observation)} If it should be there, send this binding again."
        )
    first = found[0] if type(found) is paths.Every else found
    textual = check.read.get in _GIVES_TEXT if isinstance(check.read, Read) else type(first) is str
    stated = sources.stated(check)
    check = held_to_wording(check, stated, instance.case.data, instance.parameters, textual=textual)
    ready = values.filled(replace(check, text="", quote=None))
    honest_reads.require_substance(ready)
    if check.expected_from is not None:
        _require_other_value(step, ready, values.observation(ready.expected_from or ""))
    if honest_reads.proves_absence(ready):
        task = step.worded(f"{sources.text}\n{check.quote or check.text}")
        if observation is not None:
            _require_known_key(step, observation, task)
        elif isinstance(ready.read, Read) and ready.read.on is not None:
            await _require_known_locator(step, ready.read.on, task)

    def veto(actual: Value, judgement: Judgement) -> None:
        honest_reads.require_well_typed(ready, actual, judgement)

    await judge_check(step, check, from_agent=True, veto=veto)


def _require_other_value(step: OpenStep, check: Check, other: Observation) -> None:
    if paths.is_absent(step.owner.values.real(other)):
        raise step.owner.values.missing(other)
    reads = [it for it in reversed(step.done) if it.do != "wait"]
    since = next((n for n, action in enumerate(reads) if action.do != "read"), len(reads))
    if check.offset is None and isinstance(check.read, Read):
        for action in map(step.owner.values.filled, reads[:since]):
            if action.as_ == other.name and action.on == check.read.on:
                raise Refused(
                    f"{other.name} was read from this element with nothing done since, so this "
                    "compares a value with itself. Read it before the action that affects it."
                )


def _require_known_key(step: OpenStep, observation: Observation, task: str) -> None:
    values = step.owner.values
    *parent, key = paths.parse(observation.path)
    holder = paths.extract(observation.real, parent)
    if paths.is_absent(holder) or not isinstance(holder, dict | list):
        raise Refused(f"Absence needs a parent that exists. {values.missing(observation)}")
    seen = (name for earlier in values.seen.values() for name in _keys(earlier.real))
    if not (honest_reads.in_own_words(str(key), task) or str(key).isdigit() or str(key) in seen):
        raise Refused(
            f"Any made-up key is absent, and {shown(key)} is neither in the task nor in an earlier "
            "observation. Use the operator's own word."
        )


def _keys(value: Value) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from _keys(item)


async def _require_known_locator(step: OpenStep, on: Locator, task: str) -> None:
    if on.within is None:
        raise Refused(
            'Absence needs an anchor that exists. Add "within" to the locator: the list or region '
            'that would hold it, or {"css": "body"}.'
        )
    matched = step.owner.matched
    if not honest_reads.is_vouched_for(on, task, matched):
        raise Refused(
            "Any wrong locator finds nothing. Use one that matched earlier in this case, or one "
            'made of the task\'s own words, such as {"text": "…"}. Or check what is shown instead.'
        )
    if honest_reads.is_whole_page(on.within) or honest_reads.is_vouched_for(
        on.within, task, matched
    ):
        return
    # An anchor of the agent's choosing must not be a way of looking where the thing is not.
    await step.settle()
    try:
        inside, anywhere = [
            (await reading.read_once(step, Read("visible", it))).value
            for it in (on, replace(on, within=None, frame=on.frame or on.within.frame))
        ]
    except Unreadable as refusal:
        raise Refused(str(refusal)) from None
    if anywhere and not inside:
        raise Refused(
            "That is on the page, outside the anchor, and the task does not name this anchor. "
            'Use {"css": "body"}, or an anchor that the task names.'
        )
