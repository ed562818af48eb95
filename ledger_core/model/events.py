"""Every fact that a ledger can hold. These classes are the stored format: see docs/format.md.

An operation or an observation is named by the `seq` of the line that records it.
"""

from typing import Any, Final, Literal

from msgspec import UNSET, Raw, Struct

from ledger_core.model.plan import Action, Check, Language, Op, Review, Waiver
from ledger_core.model.statuses import Halt, Outcome, Phase, Status, StepStatus, Verdict

FORMAT: Final = "evidence-ledger"
# The version that is written. `verify/formats.py` lists all that are read.
VERSION: Final = 2

# Who supplied the values: the user's own code, or our drivers under a plan or an agent.
Mode = Literal["harness", "plan", "agent"]
RemarkKind = Literal[
    "failed_request", "page_error", "dialog", "refused", "url_after_goto", "read_back",
    "no_action", "late_result", "recording", "warning",
]  # fmt: skip


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class File(_Record, frozen=True):
    """A file in `evidence/`, named by its content."""

    sha256: str
    extension: str
    bytes: int

    @property
    def path(self) -> str:
        return f"evidence/{self.sha256}.{self.extension}"


class StepOutline(_Record, frozen=True):
    """A step of one case, as far as the plan binds it. Secrets stand in it by name."""

    id: str
    text: str
    phase: Phase = "business"
    required: bool = True
    checks: tuple[Check, ...] = ()
    # None: an agent has yet to supply them.
    actions: tuple[Action, ...] | None = None
    resource_exists: str | None = None
    # The same for every use of one shared step.
    shared: str | None = None
    times: int = 1
    session: str | None = None
    # It may be left to an earlier instance that did it.
    once: bool = False


class CaseReview(_Record, frozen=True):
    """What is on record of a case as it is drafted: from earlier runs, or from its planning."""

    case: str
    review: Review


class Source(_Record, frozen=True):
    """What a run's plan came from. An earlier run is named by its id and its head."""

    kind: Literal["file", "lock", "run"]
    name: str
    head: str | None = None
    # The file that keeps answers to the run's bindings, as seen from the folder of runs.
    lock: str | None = None


class Selection(_Record, frozen=True):
    """How the operator narrowed a run. Each kind that is given narrows it further."""

    # The ids of the cases that were named.
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # The ids of the runs in which its instances had not passed.
    failed: tuple[str, ...] = ()


class Batch(_Record, frozen=True):
    """One command that makes a run of each of several files. `number` counts them from 1."""

    id: str
    files: tuple[str, ...]
    number: int


class Reference(_Record, frozen=True):
    """An expected value that is part of another observation, plus an optional offset."""

    observation: int
    path: str = ""
    offset: Any = None
    # The items that are added to that list, and those taken out of it.
    plus: list[Any] | None = None
    minus: list[Any] | None = None


class RunStarted(_Record, frozen=True, tag="run_started"):
    format: str
    version: int
    run: str
    name: str
    mode: Mode
    language: Language | None = None
    environment: str | None = None
    # Runs that make one whole share a `group`; `shard` is [this run's number from 1, how many].
    group: str | None = None
    shard: tuple[int, int] | None = None
    # The plan may be frozen only once the operator has approved it.
    review: bool = False
    # The version of evidence-ledger that wrote the run.
    product: str | None = None
    source: Source | None = None
    # Alike for the shards that were started together, such as the jobs of one CI pipeline.
    invocation: str | None = None
    # How many instances the input has. Those that were selected from them are declared.
    total: int | None = None
    labels: dict[str, str] | None = None
    # A person is talking to the agent, so what it binds here may pass before it is reviewed.
    conversation: bool = False
    selection: Selection | None = None
    batch: Batch | None = None
    # The value of each `${var:NAME}` that the plan uses.
    variables: dict[str, str] | None = None


class CaseDeclared(_Record, frozen=True, tag="case_declared"):
    case: str
    name: str
    source: str | None = None
    template: str | None = None
    key: str | None = None
    tags: tuple[str, ...] = ()
    # How many rows it has in the input, whether or not they were selected.
    rows: int = 0
    untyped_data: bool = False
    skip: str | None = None
    # It came with no steps, so any that it gets are an agent's.
    unplanned: bool = False
    known_failure: str | None = None

    @property
    def is_nameless(self) -> bool:
        """An agent's run that ends before its plan withholds the words, which may hold secrets."""
        return self.name == self.case and self.template is None and self.source is not None


class InstanceDeclared(_Record, frozen=True, tag="instance_declared"):
    instance: str
    case: str
    name: str
    row: int | None = None
    parameters: dict[str, Any] | None = None
    task: str | None = None
    # For each parameter that is or holds a secret, the name by which a replay asks for it.
    secret_names: dict[str, str] | None = None


class PlanDrafted(_Record, frozen=True, tag="plan_drafted"):
    """What each case is to do and check. The digest also covers the declarations before it."""

    digest: str
    name: str
    cases: dict[str, tuple[StepOutline, ...]]
    origins: tuple[str, ...] = ()
    rationale: str | None = None
    waivers: tuple[Waiver, ...] = ()
    base_url: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    reviews: tuple[CaseReview, ...] = ()
    # The plan's default headers. Secrets stand in them by name.
    headers: dict[str, Any] | None = None


class PlanReviewed(_Record, frozen=True, tag="plan_reviewed"):
    digest: str
    approved: bool
    via: str
    # What the operator added. A later check may quote it.
    comment: str | None = None


class PlanFrozen(_Record, frozen=True, tag="plan_frozen"):
    digest: str


class PlanRevised(_Record, frozen=True, tag="plan_revised"):
    revision: int
    reason: str
    instances: tuple[str, ...]
    step: str
    check: Check
    post_hoc: bool = False


class InstanceStarted(_Record, frozen=True, tag="instance_started"):
    instance: str
    # A harness declares its instances as it goes, with these fields.
    name: str | None = None
    parameters: dict[str, Any] | None = None
    source: str | None = None
    key: str | None = None
    tags: tuple[str, ...] = ()


class StepStarted(_Record, frozen=True, tag="step_started"):
    instance: str
    step: str
    text: str
    phase: Phase = "business"
    required: bool = True


class StepBound(_Record, frozen=True, tag="step_bound"):
    """The open step's actions and checks, where they are not the plan's own."""

    instance: str
    step: str
    # An agent bound it here, or the product took what an agent had bound elsewhere.
    by: Literal["agent", "reuse"]
    # None: the agent did not finish the step.
    actions: tuple[Action, ...] | None
    checks: tuple[Check, ...] = ()
    # It also serves the case's other rows, and the other uses of a shared step.
    reusable: bool = False


class StepRestored(_Record, frozen=True, tag="step_restored"):
    """The open step is not done: the instance goes on from the state that an earlier one left."""

    instance: str
    # The instance that did the step, and its id there.
    source: str
    step: str
    # Those that were judged only there. The others are still owed.
    checks: tuple[str, ...] = ()


class OperationStarted(_Record, frozen=True, tag="operation_started"):
    """The intent to act. It is on disk before the action starts."""

    instance: str
    description: str
    inputs: dict[str, Any] | None = None
    changes_state: bool = True
    # The product's own housekeeping, such as opening and closing a browser context.
    automatic: bool = False


class OperationEnded(_Record, frozen=True, tag="operation_ended"):
    instance: str
    operation: int
    outcome: Outcome
    error: str | None = None


class Observed(_Record, frozen=True, tag="observed"):
    instance: str
    name: str
    value: Raw
    operation: int | None = None
    # How and where it was read.
    source: dict[str, Any] | None = None
    # For a number or numbers: the text or texts that they were read from.
    text: str | list[str] | None = None
    # The language by whose conventions they were read, if one was known.
    language: str | None = None


class CheckBound(_Record, frozen=True, tag="check_bound"):
    """What a page check will compare, fixed before the page is read."""

    instance: str
    check: str
    definition: dict[str, Any]


class Checked(_Record, frozen=True, tag="checked"):
    instance: str
    text: str
    status: Verdict
    # None, with a `reason`: no reading can decide the check.
    op: Op | None = None
    observation: int | None = None
    path: str = ""
    # A copy for readers, left out when it is missing or large. The observation is the truth.
    actual: Any = UNSET
    expected: Any = UNSET
    expected_from: Reference | None = None
    tolerance: Any = None
    unit: str | None = None
    numeric: bool = False
    required: bool = True
    # The real operands gave `status`, and the masked ones would give another.
    masked: bool = False
    check: str | None = None
    revision: int = 0
    interpreted: bool = False
    reason: str | None = None
    # The language by whose conventions text was read as numbers or dates, if one was known.
    language: str | None = None
    ignore_case: bool = False
    any_order: bool = False
    # Text is not read as a date.
    textual: bool = False
    # Where an expected date is meant, in minutes ahead of UTC: for `${date:…}`, the machine's zone.
    zone: int | None = None
    whole_numbers: bool = False


class Doubted(_Record, frozen=True, tag="doubted"):
    """A reason not to believe a PASS, which holds until a person accepts the binding."""

    instance: str
    kind: str
    text: str
    # None: it is about the whole case.
    step: str | None = None
    check: str | None = None
    # What the agent said for itself.
    reason: str | None = None


class Chose(_Record, frozen=True, tag="chose"):
    """Something that the words left to the agent. It is listed for the reviewer."""

    instance: str
    kind: str
    text: str
    step: str | None = None
    check: str | None = None
    reason: str | None = None


class BindingReviewed(_Record, frozen=True, tag="binding_reviewed"):
    """An answer to all that the instance's steps are bound to."""

    instance: str
    digest: str
    by: Literal["person", "model"]
    accepted: bool
    reviewer: str | None = None
    comment: str | None = None


class Attached(_Record, frozen=True, tag="attached"):
    instance: str | None
    name: str
    file: File
    # False for images, video and other binary files, in which nothing can be masked.
    redacted: bool
    observation: int | None = None
    check: str | None = None
    # Video: when its first frame was taken, and how long it lasts, in milliseconds.
    span: tuple[int, int] | None = None


class Remarked(_Record, frozen=True, tag="remarked"):
    """Something that the product noticed. It changes no verdict."""

    instance: str | None
    kind: RemarkKind
    text: str
    check: str | None = None


class Noted(_Record, frozen=True, tag="noted"):
    """A fact of the harness's own kind. It changes no verdict."""

    instance: str | None
    kind: str
    data: Any = None


class StepEnded(_Record, frozen=True, tag="step_ended"):
    instance: str
    status: StepStatus
    halt: Halt | None = None
    reason: str | None = None


class InstanceEnded(_Record, frozen=True, tag="instance_ended"):
    instance: str
    status: Status
    halt: Halt | None = None
    reason: str | None = None


class StopRequested(_Record, frozen=True, tag="stop_requested"):
    reason: str


class Quarantined(_Record, frozen=True, tag="quarantined"):
    reason: str


class RunFailed(_Record, frozen=True, tag="run_failed"):
    reason: str


class Checkpointed(_Record, frozen=True, tag="checkpointed"):
    path: str
    through: int
    bytes: int
    sha256: str


class Sealed(_Record, frozen=True, tag="sealed"):
    status: Status


class Spilled(_Record, frozen=True, tag="spilled"):
    """Stands for an event too large for a line, which is kept whole as evidence."""

    file: File


Event = (
    RunStarted | CaseDeclared | InstanceDeclared | PlanDrafted | PlanReviewed | PlanFrozen
    | PlanRevised | InstanceStarted | StepStarted | StepBound | StepRestored | OperationStarted
    | OperationEnded | Observed | CheckBound | Checked | Doubted | Chose | BindingReviewed
    | Attached | Remarked | Noted | StepEnded | InstanceEnded | StopRequested | Quarantined
    | RunFailed | Checkpointed | Sealed | Spilled
)  # fmt: skip


class Line(_Record, frozen=True):
    seq: int
    # How many lines were known to be on disk when this one was written.
    synced: int
    # Milliseconds since 1970, UTC.
    at: int
    event: Event
    hash: str
