"""The fold's rules for declaring, drafting, approving, freezing and revising a plan."""

from ledger_core.errors import IllegalEvent
from ledger_core.model import events as ev
from ledger_core.rules.state import InstanceState, RunState


def _require_planning(run: RunState) -> None:
    if run.started.mode == "harness":
        raise IllegalEvent("A harness's run has no plan.")
    if run.frozen:
        raise IllegalEvent("The plan is frozen and cannot change. A check can still be added.")


def _require_draft(run: RunState, digest: str) -> None:
    _require_planning(run)
    if run.draft is None or run.draft.digest != digest:
        raise IllegalEvent("That digest is not the current draft's. Review the newest draft.")


def case_declared(run: RunState, event: ev.CaseDeclared, offset: int) -> None:
    _require_planning(run)
    if run.draft or event.case in run.cases:
        raise IllegalEvent(f"The case {event.case!r} is declared twice, or after a draft.")
    run.cases.add(event.case)


def instance_declared(run: RunState, event: ev.InstanceDeclared, offset: int) -> None:
    _require_planning(run)
    if run.draft or event.instance in run.instances or event.case not in run.cases:
        raise IllegalEvent(
            f"The instance {event.instance!r} is declared twice, after a draft, or without a case."
        )
    run.instances[event.instance] = InstanceState(event.name, run.events, event.case)


def plan_drafted(run: RunState, event: ev.PlanDrafted, offset: int) -> None:
    _require_planning(run)
    if event.cases.keys() != run.cases:
        raise IllegalEvent("A plan must cover every case exactly once.")
    for case, steps in event.cases.items():
        checks = [check.id for step in steps for check in step.checks]
        if len({step.id for step in steps}) < len(steps) or len(set(checks)) < len(checks):
            raise IllegalEvent(f"The plan repeats an id in {case!r}.")
    run.draft, run.approved = event, False


def plan_reviewed(run: RunState, event: ev.PlanReviewed, offset: int) -> None:
    _require_draft(run, event.digest)
    run.approved = event.approved


def plan_frozen(run: RunState, event: ev.PlanFrozen, offset: int) -> None:
    _require_draft(run, event.digest)
    if run.started.review and not run.approved:
        raise IllegalEvent("The operator has not approved this draft.")
    run.frozen = True


def plan_revised(run: RunState, event: ev.PlanRevised, offset: int) -> None:
    if not run.frozen or run.stopped or event.revision != run.revision + 1 or not event.instances:
        raise IllegalEvent("A check can be added only to instances of a frozen, running plan.")
    for instance in event.instances:
        _require_revisable(run, instance, event)
    run.revision = event.revision
    addition = {event.check.id: (event.check, event.revision)}
    for instance in event.instances:
        run.added.setdefault(instance, {}).setdefault(event.step, {}).update(addition)
        step = run.working[instance].step if instance in run.working else None
        if step and step.id == event.step and step.owed is not None:
            step.owed.update(addition)


def _require_revisable(run: RunState, instance: str, event: ev.PlanRevised) -> None:
    work = run.working.get(instance)
    if instance not in run.instances or run.instances[instance].ended_at is not None:
        raise IllegalEvent(f"{instance} is unknown or has finished, so it takes no new check.")
    if work and (work.halted or work.cleaning_up or (work.step and work.step.has_gone_wrong)):
        raise IllegalEvent(
            f"{instance} has gone wrong or is cleaning up, so it takes no new check."
        )
    outline = run.outline(instance)
    ahead = outline[work.position - (work.step is not None) :] if work else outline
    if not any(step.id == event.step and step.phase == "business" for step in ahead):
        raise IllegalEvent(f"{event.step!r} is not the current or a later step of {instance}.")
    taken = {check.id for step in outline for check in step.checks}
    if event.check.id in taken.union(*run.added.get(instance, {}).values()):
        raise IllegalEvent(f"The check id {event.check.id!r} is taken in {instance}.")
