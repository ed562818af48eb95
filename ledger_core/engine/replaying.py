"""What each step was bound to, and `replay.json`, which runs it all again with no model."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Final

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from ledger_core.model.instances import Instance, PlannedStep, case_id, steps_of
from ledger_core.model.markers import MARKER
from ledger_core.model.placeholders import SECRET, as_text, secret_named_by
from ledger_core.model.plan import Action, Case, Plan, Step
from ledger_core.model.values import encode, exact
from ledger_core.store.disk import LocalDisk, publish
from ledger_core.store.redaction import Redactor

if TYPE_CHECKING:
    from ledger_core.engine.run import Run

REPLAY: Final = "replay.json"
RAW_SECRETS: Final = "secrets.json"
# The plan's own words, in which no user's data stands.
_VOCABULARY: Final = frozenset({"format", "do", "get", "op", "id", "method", "driver", "as_"})


class Bindings:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cases = {
            (identifier := case_id(case, index)): replace(case, id=identifier)
            for index, case in enumerate(plan.cases)
        }
        self._steps: dict[str, tuple[PlannedStep, ...]] = {}
        # An agent's bindings that hold for every row and every use, by the step's key.
        self.general: dict[str, Step] = {}
        # Steps as one instance ran them, or had checks added to them, by instance and step.
        self.particular: dict[str, dict[str, Step]] = {}

    def steps(self, case: str) -> tuple[PlannedStep, ...]:
        if case not in self._steps:
            self._steps[case] = steps_of(self._plan, self._cases[case])
        return self._steps[case]

    def step(self, instance: str, planned: PlannedStep) -> Step:
        """The step as far as it is bound for this instance."""
        step = self.particular.get(instance, {}).get(planned.id, planned.step)
        general = self.general.get(planned.key)
        if general is None or (step is not planned.step and step.actions is not None):
            return step
        # Uses of a shared step differ in their ids, so its own checks pair up by position.
        own = len(planned.step.checks)
        checks = [
            replace(b, id=c.id) for b, c in zip(general.checks[:own], step.checks, strict=False)
        ]
        added = {check.id: check for check in general.checks[own:]}
        checks += [added.get(check.id, check) for check in step.checks[own:]]
        return replace(step, actions=general.actions, checks=tuple(checks))

    def keep(self, instance: str, step: Step) -> None:
        self.particular.setdefault(instance, {})[step.id or ""] = step


def write_replay(run: "Run") -> None:
    """From memory and at the end, so that it is masked with every secret that the run learned."""
    origins = run.origin_list
    base_url = run.plan.base_url or (origins[0] if origins else None)
    plan = replace(
        run.plan,
        base_url=base_url,
        allow_origins=tuple(origins[1:] if base_url and not run.options.pin_origins else origins),
        shared={},
        cases=tuple(_cases(run, (base_url or "").rstrip("/"))),
    )
    disk = run.options.disk or LocalDisk()
    data = msgspec.json.format(encode(_by_name(plan, run.redactor)))
    publish(disk, run.directory / REPLAY, data + b"\n")
    if run.options.keep_secrets:
        keep_raw_secrets(run)


def keep_raw_secrets(run: "Run") -> None:
    data = encode(exact(run.redactor.revealed()))
    publish(run.options.disk or LocalDisk(), run.directory / RAW_SECRETS, data)


def _cases(run: "Run", base_url: str) -> Iterator[Case]:
    """One case for each run of neighbouring rows that were bound alike."""
    groups: list[tuple[list[Instance], list[Step]]] = []
    for instance in run.instances:
        planned = run.bindings.steps(instance.case_id)
        steps = [run.bindings.step(instance.id, each) for each in planned]
        if groups and (groups[-1][0][0].case_id, groups[-1][1]) == (instance.case_id, steps):
            groups[-1][0].append(instance)
        else:
            groups.append(([instance], steps))
    for instances, steps in groups:
        first = instances[0]
        phases: dict[str, list[Step]] = {"setup": [], "business": [], "cleanup": []}
        for each, step in zip(run.bindings.steps(first.case_id), steps, strict=True):
            actions = step.actions and tuple(_relative(action, base_url) for action in step.actions)
            phases[each.phase].append(replace(step, actions=actions))
        whole = len(instances) == max(1, len(first.case.data))
        yield replace(
            first.case,
            id=first.case_id if whole else f"{first.case_id}_from_{first.row}",
            data=tuple(it.parameters for it in instances) if first.case.data else (),
            setup=tuple(phases["setup"]),
            steps=tuple(phases["business"]),
            cleanup=tuple(phases["cleanup"]),
        )


def _relative(action: Action, base_url: str) -> Action:
    """So that `--base-url` can point the replay at another copy of the target."""
    if base_url and action.url and f"{action.url}/".startswith(f"{base_url}/"):
        return replace(action, url=action.url.removeprefix(base_url) or "/")
    return action


def _by_name(part: Any, redactor: Redactor) -> Any:
    """A part of a plan with each secret in it replaced by its name."""
    if isinstance(part, tuple):
        return tuple(_by_name(item, redactor) for item in part)
    if not isinstance(part, Struct):
        return with_names(redactor.mask(exact(part), template=True))
    changes = {}
    for name in part.__struct_fields__:
        value = getattr(part, name)
        if name == "data":
            changes[name] = tuple(
                {k: _cell(k, v, redactor) for k, v in row.items()} for row in value
            )
        elif name not in _VOCABULARY and value is not None and value is not UNSET:
            changes[name] = _by_name(value, redactor)
    return replace(part, **changes)


def _secret_name(marker: re.Match[str]) -> str:
    prefix = "SECRET_" if marker[1].isdigit() else ""
    return prefix + marker[1] + (marker[2] or "").replace(":", "_")


def with_names(value: Any) -> Any:
    """Masked data with `${secret:NAME}` for each marker."""
    if isinstance(value, str):
        return MARKER.sub(lambda marker: f"${{{SECRET}{_secret_name(marker)}}}", value)
    if isinstance(value, dict):
        return {with_names(key): with_names(item) for key, item in value.items()}
    return [with_names(item) for item in value] if isinstance(value, list) else value


def _cell(column: str, cell: object, redactor: Redactor) -> object:
    if secret_named_by(cell) is not None:
        return cell
    hidden = redactor.mask(exact(cell), column)
    if hidden == exact(cell):
        return hidden
    # A cell is never scanned for placeholders, so one that holds a secret is secret as a whole.
    marker = MARKER.fullmatch(hidden) if isinstance(hidden, str) else None
    return {"secret": _secret_name(marker) if marker else redactor.declare("CELL", as_text(cell))}
