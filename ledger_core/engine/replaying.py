"""What each step was bound to, and `replay.json`, which runs it all again with no model."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from ledger_core.engine.naming import by_name, url_by_name
from ledger_core.engine.secrets import unprobed_passwords, unprobed_texts
from ledger_core.engine.target import joined
from ledger_core.model.instances import Instance, PlannedStep, case_id, steps_of
from ledger_core.model.origins import origin_of
from ledger_core.model.plan import Action, Case, Locator, Plan, Read, Step
from ledger_core.model.values import encode, exact
from ledger_core.store.disk import LocalDisk, publish

if TYPE_CHECKING:
    from ledger_core.engine.run import Run


REPLAY: Final = "replay.json"
RAW_SECRETS: Final = "secrets.json"
_KEEPING: Final = threading.Lock()


class Bindings:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cases = {
            (identifier := case_id(case, index)): replace(case, id=identifier)
            for index, case in enumerate(plan.cases)
        }
        self._steps: dict[str, tuple[PlannedStep, ...]] = {}
        self._names: dict[str, set[str | None]] = {}
        # An agent's bindings that hold for every row and every use, by the step's key.
        self.general: dict[str, Step] = {}
        # Steps as one instance ran them, or had checks added to them, by instance and step.
        self.particular: dict[str, dict[str, Step]] = {}
        # For actions' targets and checks' reads: whether each was always found by whole matches.
        self._whole: dict[Locator | Read | None, bool] = {}

    def steps(self, case: str) -> tuple[PlannedStep, ...]:
        if case not in self._steps:
            self._steps[case] = steps_of(self._plan, self._cases[case])
        return self._steps[case]

    def observation_names(self, case: str) -> set[str | None]:
        """Those that the plan itself gives with `as`."""
        if case not in self._names:
            steps = (planned.step for planned in self.steps(case))
            self._names[case] = {action.as_ for step in steps for action in step.actions or ()}
        return self._names[case]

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

    def matched(self, sought: Locator | Read | None, whole: bool) -> None:
        self._whole[sought] = whole and self._whole.get(sought, True)

    def exacting(self, step: Step) -> Step:
        """What matched whole must do so again, or a vanished "Delete" would find "Delete all"."""
        actions = step.actions and tuple(
            replace(it, on=_exactly(it.on)) if self._whole.get(it.on) else it for it in step.actions
        )
        checks = tuple(
            replace(it, read=replace(it.read, on=_exactly(it.read.on)))
            if isinstance(it.read, Read) and self._whole.get(it.read)
            else it
            for it in step.checks
        )
        return replace(step, actions=actions, checks=checks)

    def keep(self, instance: str, step: Step) -> None:
        self.particular.setdefault(instance, {})[step.id or ""] = step


def _exactly(on: Locator | None) -> Locator | None:
    return on and replace(
        on,
        exact=bool(on.name or on.label or on.placeholder or on.text),
        within=_exactly(on.within),
        frame=_exactly(on.frame),
    )


def has_unprobed_text(run: "Run") -> bool:
    return any(any(unprobed_texts(case, run.probed)) for case in _cases(run, ""))


def write_replay(run: "Run") -> None:
    """From memory, so that it is masked with every secret that the run has learned."""
    origins = run.origin_list
    base_url = run.plan.base_url or (origins[0] if origins else None)
    cases = tuple(_cases(run, (base_url or "").rstrip("/")))
    for case in cases:
        for text in unprobed_passwords(case, run.probed):
            run.redactor.declare("UNPROBED", text)
    others = (it for it in origins if it != origin_of(base_url or ""))
    plan = replace(
        by_name(replace(run.plan, shared={}, cases=cases), run.redactor),
        base_url=base_url and url_by_name(base_url, run.redactor),
        allow_origins=tuple(filter(None, (url_by_name(it, run.redactor) for it in others))),
    )
    data = msgspec.json.format(encode(plan))
    publish(run.options.disk or LocalDisk(), run.directory / REPLAY, data + b"\n")
    if run.options.keep_secrets:
        keep_raw_secrets(run)


def keep_raw_secrets(run: "Run") -> None:
    # Workers call this from several threads, and an older copy must not land last.
    with _KEEPING:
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
            phases[each.phase].append(run.bindings.exacting(replace(step, actions=actions)))
        whole = len(instances) == max(1, len(first.case.data))
        yield replace(
            first.case,
            id=first.case_id if whole else f"{first.case_id[:150]}_from_{first.row}",
            data=tuple(it.parameters for it in instances) if first.case.data else (),
            setup=tuple(phases["setup"]),
            steps=tuple(phases["business"]),
            cleanup=tuple(phases["cleanup"]),
        )


def _relative(action: Action, base_url: str) -> Action:
    """So that `--base-url` can point the replay at another copy of the target."""
    if not (base_url and action.url and action.url.startswith(base_url)):
        return action
    rest = action.url.removeprefix(base_url)
    if rest[:1] in ("", "?", "#") and not urlsplit(base_url).path:
        return replace(action, url=f"/{rest}")
    return replace(action, url=rest) if joined(base_url, rest) == action.url else action
