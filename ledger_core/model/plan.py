"""The one vocabulary of plans, agents and replays. A text plan fills only the `text` fields."""

from typing import Annotated, Any, Final, Literal

from msgspec import UNSET, Meta, Struct, field

Op = Literal[
    "eq", "neq", "text", "visible", "contains", "not_contains", "matches",
    "gt", "gte", "lt", "lte", "range", "empty", "sorted", "exists", "some", "some_matches", "type",
    "sum",
    "starts_with", "ends_with", "subset", "schema",
]  # fmt: skip
Get = Literal[
    "text", "texts", "number", "numbers", "date", "count", "visible", "enabled", "checked",
    "url", "path", "title", "attribute", "value", "style", "box", "dialog",
]  # fmt: skip
# What is read of the tab, and so needs no element.
OF_THE_TAB: Final = ("url", "path", "title", "dialog")
# What is read of all the elements that match, as one list.
OF_A_LIST: Final = ("count", "texts", "numbers")
Do = Literal[
    "goto", "click", "dblclick", "hover", "fill", "press", "select", "check", "uncheck", "upload",
    "wait", "back", "reload", "dialog", "switch_tab", "close_tab", "read", "request", "call",
    "type", "drag", "scroll",
]  # fmt: skip
Modifier = Literal["Alt", "Control", "ControlOrMeta", "Meta", "Shift"]
Edge = Literal["top", "bottom", "left", "right"]
BOX: Final = ("x", "y", "width", "height", "right", "bottom")
Language = Literal["en", "zh"]


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Locator(_Part, frozen=True):
    role: str | None = None
    name: str | None = None
    label: str | None = None
    placeholder: str | None = None
    text: str | None = None
    test_id: str | None = None
    css: str | None = None
    # From a page snapshot. It is recorded as a durable locator.
    ref: str | None = None
    nth: int | None = None
    # `name`, `label`, `placeholder` and `text` match whole. False lets them match a part.
    exact: bool = True
    within: "Locator | None" = None
    # The iframe element that holds the target.
    frame: "Locator | None" = None


def has_ref(on: Locator | None) -> bool:
    return on is not None and (on.ref is not None or has_ref(on.within) or has_ref(on.frame))


class Read(_Part, frozen=True):
    get: Get
    on: Locator | None = None
    attribute: str | None = None
    # Which of several numbers in the text, by the words beside it: "# products".
    part: str | None = None
    # style: a CSS property. box: one of its sides or sizes, in place of them all.
    property: str | None = None


class Until(_Part, frozen=True):
    """What a polled response must show. It gives no verdict, so a check has to follow."""

    # A path that starts with the request's own name, as in a check.
    read: str
    op: Op
    expected: Any = UNSET
    text: str | None = None


class Action(_Part, frozen=True):
    do: Do
    on: Locator | None = None
    url: str | None = None
    # fill, type: text. select: an option or a list. upload: a path or a list. dialog: an answer.
    value: Any = None
    key: str | None = None
    if_present: bool = False
    # drag: where to drop it. scroll: an edge, or an element to scroll to until it is there.
    to: Locator | Edge | None = None
    button: Literal["left", "right", "middle"] | None = None
    modifiers: tuple[Modifier, ...] | None = None
    # wait: for `on` to be visible, or with no `on` for this long. request: the most to poll for.
    seconds: float | None = None
    # dialog: how to answer the dialog that the next action opens.
    accept: bool = True
    # switch_tab: from 0 in order of opening; negative counts from the newest.
    tab: int | None = None
    get: Get | None = None
    attribute: str | None = None
    part: str | None = None
    property: str | None = None
    # The name of the observation that a read, request or call makes, or of a download.
    as_: str | None = field(default=None, name="as")
    method: str | None = None
    headers: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    json: Any = UNSET
    form: dict[str, Any] | None = None
    body: str | None = None
    # Multipart: each field's file or files in the workspace. `form` gives the other fields.
    files: dict[str, Any] | None = None
    until: Until | None = None
    # Send the cookies of the step's browser session, and give it those that come back.
    cookies: Literal["browser"] | None = None
    # [user, password] for Basic, or one string for a Bearer token.
    auth: str | tuple[str, str] | None = None
    follow_redirects: bool = False
    # call: a tool of a named driver, such as an MCP server.
    driver: str | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None
    description: str | None = None
    # Paths into what a read, request or call observes that hold secrets; true for all of it.
    secret: bool | tuple[str, ...] = False


def read_of(action: Action) -> Read:
    """What a `read` action reads."""
    return Read(action.get or "value", action.on, action.attribute, action.part, action.property)


class Check(_Part, frozen=True):
    text: str
    id: str | None = None
    # A page read, or a path into an earlier observation such as "order.body.total".
    read: Read | str | None = None
    op: Op | None = None
    expected: Any = UNSET
    # A path into an earlier observation, in place of `expected`.
    expected_from: str | None = None
    offset: Any = None
    # The list at `expected_from`, with these items added, and those taken out.
    plus: tuple[Any, ...] = ()
    minus: tuple[Any, ...] = ()
    # Two lists are equal if they hold the same items, in whatever order.
    any_order: bool = False
    ignore_case: bool = False
    tolerance: Any = None
    unit: str | None = None
    # Read the actual text as a number before comparing.
    numeric: bool = False
    # The expected value is text, even a cell that spells a number: 2.10 is not 2.1.
    textual: bool = False
    # With `contains`: 1 is not in "11 items", and the number 1200 is in "$1,200.00".
    whole_numbers: bool = False
    required: bool = True
    # The operator's clause that this check serves.
    quote: str | None = None
    # The operator stated no value, so an agent chose it.
    interpreted: bool = False
    # It is about order or a place in a list, so an agent may not find the item by its words.
    position: bool = False
    # Why no reading can decide this check.
    unchecked: str | None = None


class Step(_Part, frozen=True):
    text: str = ""
    id: str | None = None
    # The name of shared steps to run in this place. Only `once` and `session` go with it.
    use: str | None = None
    # None: not bound yet, so an agent must supply them. Empty: the step only checks.
    actions: tuple[Action, ...] | None = None
    checks: tuple[Check, ...] = ()
    required: bool = True
    # Cleanup only: run just if this path into an observation holds something.
    resource_exists: str | None = None
    # How often an agent that binds it is to make one change.
    times: int = 1
    # With `use`: a worker does these steps once, and gives later cases the state that they left.
    once: bool = False
    # Whose browser and cookies it uses. Each name is a user of its own.
    session: str | None = None


class ReviewItem(_Part, frozen=True):
    """A doubt or a choice, with the ids of the step and the check that it is about."""

    kind: str
    text: str
    step: str | None = None
    check: str | None = None
    # What the agent said for itself. A second model is not shown it.
    reason: str | None = None


class Answer(_Part, frozen=True):
    by: Literal["person", "model"]
    accepted: bool
    # Of the binding that was answered. An acceptance of another one counts for nothing.
    digest: str = ""
    reviewer: str | None = None
    comment: str | None = None


class Review(_Part, frozen=True):
    """What is on record about a case that an agent bound. Answers are in the order given."""

    doubts: tuple[ReviewItem, ...] = ()
    choices: tuple[ReviewItem, ...] = ()
    answers: tuple[Answer, ...] = ()
    # What let it pass until a locator was repaired. It counts again once the repair is accepted.
    before_repair: Answer | None = None


class Case(_Part, frozen=True):
    name: str
    id: str | None = None
    # The operator's own words, with parameters unexpanded, and where they stand ("cases.md:7").
    task: str | None = None
    source: str | None = None
    # One instance for each row. A cell {"secret": "NAME"} is read from LEDGER_SECRET_NAME.
    data: tuple[dict[str, Any], ...] = ()
    # The cells are text from a CSV file, so an expected cell takes the observation's type.
    untyped_data: bool = False
    setup: tuple[Step, ...] = ()
    steps: tuple[Step, ...] = ()
    cleanup: tuple[Step, ...] = ()
    # Why the case is excluded.
    skip: str | None = None
    # What tells it from other cases over time. By default its written id, else its name.
    key: str | None = None
    tags: tuple[str, ...] = ()
    # The ticket of a bug that makes it fail.
    known_failure: str | None = None
    # None: a person wrote its steps, so it needs no review.
    review: Review | None = None


class Waiver(_Part, frozen=True):
    """A clause of the operator's that looks like an expectation, and why it is no check."""

    quote: str
    reason: str


class Plan(_Part, frozen=True, kw_only=True):
    format: Literal[1]
    name: str
    base_url: str | None = None
    allow_origins: tuple[str, ...] = ()
    # Sent with each request to the base URL's origin, unless the request gives its own.
    headers: dict[str, Any] = {}
    # Settles a number such as 1.250, where nothing else says which mark is the decimal one.
    decimal_mark: Literal[".", ","] | None = None
    # In the replay of a selection or a shard: how many instances the whole has.
    part_of: Annotated[int, Meta(ge=1)] | None = None
    rationale: str | None = None
    waivers: tuple[Waiver, ...] = ()
    shared: dict[str, tuple[Step, ...]] = {}
    cases: tuple[Case, ...]
