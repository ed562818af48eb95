"""Everything that is wrong with a well-typed plan. Each fault is "path: what to do"."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Final

from msgspec import UNSET, structs

from ledger_core.errors import BadInput, Refused
from ledger_core.model import paths
from ledger_core.model.check_options import expected_faults, option_faults
from ledger_core.model.compare import DEFAULT_EXPECTED
from ledger_core.model.equality import PLAIN, Options
from ledger_core.model.instances import Placed, case_id, instance_id, placed_steps
from ledger_core.model.origins import origin_of
from ledger_core.model.placeholders import (
    DATE,
    PLACEHOLDER,
    SECRET,
    SEEN,
    UNIQUE,
    VAR,
    column_for,
    day_named,
    is_parameter,
    names_in,
    secret_named_by,
)
from ledger_core.model.plan import (
    BOX,
    OF_THE_TAB,
    Action,
    Case,
    Check,
    Do,
    Locator,
    Op,
    Plan,
    Read,
    Step,
    read_of,
)
from ledger_core.model.requests import file_faults, header_faults
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import exact

_ID: Final = re.compile(r"\w[\w.-]{0,199}")
_SECRET_NAME: Final = re.compile(r"\w+", re.ASCII)
# Fields for people. With no data, a `${name}` in them stays as it is written.
_PROSE: Final = ("name", "task", "text", "quote", "description", "unchecked")
_RESPONSE: Final = ("status", "headers", "body", "elapsed_ms", "polls")


def plan_faults(plan: Plan) -> list[str]:
    return list(dict.fromkeys(_plan(plan)))


def _plan(plan: Plan) -> Iterator[str]:
    if not plan.cases:
        yield tr("cases: a plan needs at least one case")
    urls = {f"allow_origins[{index}]": url for index, url in enumerate(plan.allow_origins)}
    for at, url in {"base_url": plan.base_url, **urls}.items():
        # A variable's value is looked at when the run starts.
        has_variable = at == "base_url" and any(it.startswith(VAR) for it in names_in(url))
        if url is not None and origin_of(url) is None and not has_variable:
            yield tr("{at}: write an http or https URL, like https://shop.example", at=at)
    yield from header_faults(plan)
    for name, steps in plan.shared.items():
        for index, step in enumerate(steps):
            at = f"shared.{name}[{index}]"
            if step.use is not None:
                yield tr("{at}.use: shared steps cannot use others; let the case use both", at=at)
            else:
                yield from _step(step, at)
    taken: dict[str, str] = {}
    for index, case in enumerate(plan.cases):
        at, identifier = f"cases[{index}]", case_id(case, index)
        rows = (instance_id(identifier, row + 1) for row in range(len(case.data)))
        yield from list(_ids(((each, at) for each in (identifier, *rows)), taken))[:1]
        yield from _case(plan, case, at)


def _ids(claims: Iterable[tuple[str | None, str]], taken: dict[str, str]) -> Iterator[str]:
    for identifier, at in claims:
        if identifier is None:
            continue
        if not _ID.fullmatch(identifier):
            yield tr("{at}.id: an id has at most 200 letters, digits, _, - and .", at=at)
        elif taken.setdefault(identifier, at) != at:
            yield tr(
                "{at}.id: {identifier!r} is already taken by {taken}",
                at=at,
                identifier=identifier,
                taken=taken[identifier],
            )


def _case(plan: Plan, case: Case, at: str) -> Iterator[str]:
    if not case.name.strip():
        yield tr("{at}.name: cannot be empty", at=at)
    for index, row in enumerate(case.data):
        for column, cell in row.items():
            if (secret := secret_named_by(cell)) is not None and not _SECRET_NAME.fullmatch(secret):
                yield tr(
                    "{at}.data[{index}].{column}: a secret's name has only letters, digits and _",
                    at=at,
                    index=index,
                    column=column,
                )
    references = _References(case)
    for field in ("name", "task"):
        yield from references.in_field(case, field, at, required=False)
    placed = list(placed_steps(plan, case))
    step_ids: dict[str, str] = {}
    check_ids: dict[str, str] = {}
    for each in placed:
        step, where = each.step, each.path if each.shared else f"{at}.{each.path}"
        if step.use is not None:
            references.open_ended = True
            continue
        if not each.shared:
            yield from _step(step, where)
        yield from _ids([(step.id, where)], step_ids)
        yield from _ids(
            ((c.id, f"{where}.checks[{n}]") for n, c in enumerate(step.checks)), check_ids
        )
        yield from references.in_step(each, where)
    yield from _uses(plan, case, at)
    if case.skip is None and (placed or not case.task) and not any(map(_may_decide, placed)):
        yield tr(
            "{at}.steps: the case has no required check in a required step, so it cannot pass",
            at=at,
        )


def _may_decide(each: Placed) -> bool:
    step = each.step
    checks = step.required and any(check.required for check in step.checks)
    return each.phase == "business" and (checks or step.use is not None)


def _uses(plan: Plan, case: Case, at: str) -> Iterator[str]:
    for field in ("setup", "steps", "cleanup"):
        for index, step in enumerate(getattr(case, field)):
            if step.use is None:
                continue
            where = f"{at}.{field}[{index}].use"
            if step.use not in plan.shared:
                yield tr(
                    "{where}: no shared steps are named {use!r}{shared}",
                    where=where,
                    use=step.use,
                    shared=_choice(plan.shared),
                )
            if step != Step(use=step.use, once=step.once, session=step.session):
                yield tr("{where}: only `once` and `session` go with it", where=where)
            if step.once and field == "cleanup":
                yield tr(
                    "{where}: each case needs its own cleanup, so leave out `once`", where=where
                )
            elif step.once and UNIQUE in names_in(plan.shared.get(step.use)):
                yield tr(
                    "{where}: ${{{unique}}} differs in each case, so leave out `once`",
                    where=where,
                    unique=UNIQUE,
                )


def _step(step: Step, at: str) -> Iterator[str]:
    if step.actions is None and not step.text.strip():
        yield tr("{at}: a step needs `actions`, or a `text` that tells an agent what to do", at=at)
    elif step.actions == () and not step.checks:
        yield tr("{at}: the step neither acts nor checks", at=at)
    if step.once:
        yield tr('{at}.once: goes with `use`, as in {{"use": "sign_in", "once": true}}', at=at)
    if step.session is not None and not _NAME.fullmatch(step.session):
        yield tr("{at}.session: a name has only letters, digits, _ and -", at=at)
    named = set()
    for index, action in enumerate(step.actions or ()):
        where = f"{at}.actions[{index}]"
        yield from action_faults(action, where)
        yield from _refs(action.on, f"{where}.on")
        if isinstance(action.to, Locator):
            yield from _refs(action.to, f"{where}.to")
        if action.as_ is not None and action.as_ in named:
            yield tr(
                "{where}.as: this step already observes {as_!r}; choose another name",
                where=where,
                as_=action.as_,
            )
        named.add(action.as_)
    for index, check in enumerate(step.checks):
        yield from check_faults(check, f"{at}.checks[{index}]")
        if isinstance(check.read, Read):
            yield from _refs(check.read.on, f"{at}.checks[{index}].read.on")


def _refs(locator: Locator | None, at: str) -> Iterator[str]:
    if locator:
        if locator.ref is not None:
            yield tr(
                "{at}.ref: a ref lasts for one page snapshot; use role, label, test_id or css",
                at=at,
            )
        yield from _refs(locator.within, f"{at}.within")
        yield from _refs(locator.frame, f"{at}.frame")


def _choice(names: Iterable[str]) -> str:
    listed = list(zip(range(21), names, strict=False))
    shown = ", ".join(name if position < 20 else "…" for position, name in listed)
    if len(listed) == 1:
        return tr(" (there is: {name})", name=shown)
    return tr(" (there are: {names})", names=shown) if listed else ""


class _References:
    """Follows one case's steps in order, knowing what each may refer to."""

    def __init__(self, case: Case) -> None:
        # Each set of columns, with the first row that has it.
        self._shapes: dict[tuple[str, ...], int] = {}
        for number, row in enumerate(case.data, 1):
            self._shapes.setdefault(tuple(row), number)
        # Whether the step that made each observation is required.
        self._observed: dict[str, bool] = {}
        # The names that surely stand for an HTTP response.
        self._responses: set[str] = set()
        # An agent has yet to supply some actions, and may name any observation in them.
        self.open_ended = False

    def in_step(self, placed: Placed, at: str) -> Iterator[str]:
        step = placed.step
        # Cleanup is skipped when what it needs was never observed, so it may rely on anything.
        required = step.required and placed.phase != "cleanup"
        if step.resource_exists is not None:
            if placed.phase != "cleanup":
                yield tr("{at}.resource_exists: goes only with a cleanup step", at=at)
            elif fault := self._path(step.resource_exists, required=False):
                yield f"{at}.resource_exists: {fault}"
        yield from self.in_field(step, "text", at, required=False)
        if step.actions is None:
            self.open_ended = True
            self._responses.clear()
        for index, action in enumerate(step.actions or ()):
            yield from self._in_part(action, f"{at}.actions[{index}]", required)
            if action.as_:
                self._observed[action.as_] = step.required
                self._responses.discard(action.as_)
                if action.do == "request":
                    self._responses.add(action.as_)
        for index, check in enumerate(step.checks):
            where, needed = f"{at}.checks[{index}]", required and check.required
            yield from self._in_part(check, where, needed)
            for name, path in (("read", check.read), ("expected_from", check.expected_from)):
                if isinstance(path, str) and (fault := self._path(path, needed)):
                    yield f"{where}.{name}: {fault}"

    def _in_part(self, part: Action | Check, at: str, required: bool) -> Iterator[str]:
        for field, held in zip(part.__struct_fields__, structs.astuple(part), strict=True):
            if held:
                yield from self.in_field(part, field, at, required)

    def in_field(self, part: object, field: str, at: str, required: bool) -> Iterator[str]:
        for name in names_in(getattr(part, field)):
            if fault := self._placeholder(name, field in _PROSE, required):
                yield f"{at}.{field}: {fault}"

    def _placeholder(self, name: str, prose: bool, required: bool) -> str | None:
        if name.startswith(SEEN):
            return None if prose else self._path(name.removeprefix(SEEN), required)
        for prefix, what in ((SECRET, tr_noop("secret")), (VAR, tr_noop("variable"))):
            if name.startswith(prefix) and not _SECRET_NAME.fullmatch(name.removeprefix(prefix)):
                return tr(
                    "in ${{{name}}}, a {what}'s name has only letters, digits and _",
                    name=name,
                    what=tr(what),
                )
        if name.startswith(DATE):
            try:
                day_named(name, date(2000, 1, 1))
            except Refused as fault:
                return str(fault)
        if name == UNIQUE and any(UNIQUE in columns for columns in self._shapes):
            return tr("${unique} is made fresh for each instance; rename the column of that name")
        if not is_parameter(name):
            return None
        for columns, number in self._shapes.items():
            if column_for(name, columns) is None:
                where = (
                    tr("the data") if len(self._shapes) == 1 else tr("row {number}", number=number)
                )
                return tr(
                    "${{{name}}} is no column of {where}{columns}",
                    name=name,
                    where=where,
                    columns=_choice(columns),
                )
        if self._shapes or prose:
            return None
        return tr(
            "${{{name}}} needs data: add rows or --data, or write $${{ for a literal ${{", name=name
        )

    def _path(self, path: str, required: bool) -> str | None:
        if fault := path_fault(path):
            return fault
        segments = paths.parse(path)
        name, part = str(segments[0]), segments[1] if len(segments) > 1 else None
        is_literal = isinstance(part, str) and "${" not in part
        if name in self._responses and is_literal and part not in _RESPONSE:
            return tr(
                "a response has no {part!r}; go on with one of {response}",
                part=part,
                response=", ".join(_RESPONSE),
            )
        if name not in self._observed:
            if self.open_ended or names_in(name):
                return None
            return tr(
                "nothing is observed as {name!r} before this{observed}",
                name=name,
                observed=_choice(self._observed),
            )
        if required and not self._observed[name]:
            return tr("this is required, but {name!r} comes from an optional step", name=name)
        return None


# The fields that each action needs, and those that it may also take.
_TAKES: Final[dict[Do, tuple[str, str]]] = {
    "goto": ("url", "auth as secret"),
    "click": ("on", "if_present button modifiers as secret"),
    "dblclick": ("on", "if_present modifiers as secret"),
    "hover": ("on", "if_present"),
    "fill": ("on value", "if_present"),
    "type": ("on value", "if_present"),
    "press": ("key", "on if_present as secret"),
    "select": ("on value", "if_present as secret"),
    "drag": ("on to", ""),
    "scroll": ("", "on to"),
    "check": ("on", "if_present"),
    "uncheck": ("on", "if_present"),
    "upload": ("on value", "if_present"),
    "wait": ("", "on seconds if_present"),
    "back": ("", ""),
    "reload": ("", ""),
    "dialog": ("", "accept value"),
    "switch_tab": ("tab", ""),
    "close_tab": ("", ""),
    "read": ("get as", "on attribute part property secret"),
    "request": (
        "url",
        "method headers params json form body files auth cookies follow_redirects until seconds "
        "as secret",
    ),
    "call": ("driver tool", "args as secret"),
}
_OPTIONAL: Final = [f for f in structs.fields(Action) if f.name not in ("do", "description")]
_PART: Final = re.compile(r"(?=..)[^#\d]*#[^\d]*")
_FINDERS: Final = ("role", "label", "placeholder", "text", "test_id", "css", "ref")
_METHOD: Final = re.compile(rf"[A-Za-z-]+|{PLACEHOLDER}")
_NAME: Final = re.compile(r"[\w-]+")


def action_faults(action: Action, at: str = "") -> list[str]:
    """`at` is the action's own path, such as "actions[0]"."""
    return [f"{at}.{fault}".removeprefix(".") for fault in _action(action)]


def check_faults(check: Check, at: str = "") -> list[str]:
    """A check with neither `read` nor `op` is just not bound yet, which is no fault."""
    return [f"{at}.{fault}".removeprefix(".") for fault in _check(check)]


def needed_fields(do: Do) -> list[str]:
    return _TAKES[do][0].split()


def _action(action: Action) -> Iterator[str]:
    needs, may = (names.split() for names in _TAKES[action.do])
    given = [f.encode_name for f in _OPTIONAL if getattr(action, f.name) is not f.default]
    for name in needs:
        if name not in given:
            yield tr("{name}: {do} needs this field", name=name, do=action.do)
    for name in given:
        if name not in needs and name not in may:
            takes = ", ".join(needs + may) or tr("no fields")
            yield tr(
                "{name}: {do} does not take this field; it takes {takes}",
                name=name,
                do=action.do,
                takes=takes,
            )
    for name in ("url", "key", "driver", "tool"):
        if getattr(action, name) == "":
            yield tr("{name}: cannot be empty", name=name)
    if action.do == "read" and action.get:
        yield from _read(read_of(action))
    elif action.on:
        yield from _locator(action.on, "on")
    elif action.if_present and "on" in may:
        yield tr("if_present: needs `on`, the element that may be absent")
    elif action.do == "wait" and action.seconds is None:
        yield tr("on: wait needs an element to wait for, or `seconds`")
    elif action.do == "scroll" and action.to is None:
        yield tr("to: scroll needs an element or an edge, such as bottom")
    if isinstance(action.to, Locator):
        yield from _locator(action.to, "to")
    elif action.to is not None and action.do == "drag":
        yield tr("to: drag needs the element to drop it on")
    if action.if_present and action.as_ is not None:
        yield tr("as: an action that may be left out cannot promise a download")
    if action.do == "request":
        yield from _polling(action)
        yield from file_faults(action)
    if action.seconds is not None and not 0 <= action.seconds < float("inf"):
        yield tr("seconds: must be 0 or more")
    if action.as_ is not None and not _NAME.fullmatch(action.as_):
        yield tr("as: a name has only letters, digits, _ and -")
    if action.method is not None and not _METHOD.fullmatch(action.method):
        yield tr("method: write one word, such as GET or POST")
    bodies = [name for name in ("json", "form", "body", "files") if name in given]
    if len(bodies) > 1 and bodies != ["form", "files"]:
        yield tr(
            "{bodies}: a request has one body, and `{bodies2}` already gives it",
            bodies=bodies[1],
            bodies2=bodies[0],
        )
    elif bodies and action.do == "request" and action.method is None:
        yield tr("method: a request with a body needs one, such as POST")


def _polling(action: Action) -> Iterator[str]:
    if (until := action.until) is None:
        if action.seconds is not None:
            yield tr("seconds: goes only with `until`")
        return
    if (action.method or "GET").upper() != "GET":
        yield tr("until: only a GET may be sent again; make the change first, then poll with a GET")
    check = Check("until", read=until.read, op=until.op, expected=until.expected)
    if faults := check_faults(check, "until"):
        yield from faults
    elif paths.parse(until.read)[0] != action.as_:
        yield tr('until.read: start with the name that `as` gives, like "job.body.state"')


def _read(read: Read) -> Iterator[str]:
    if read.get in OF_THE_TAB:
        if read.on:
            yield tr(
                "on: {get} is read from the page, not from an element; leave this out", get=read.get
            )
    elif read.on:
        yield from _locator(read.on, "on")
    elif read.get != "text":
        yield tr("on: reading {get} needs an element", get=read.get)
    if read.get == "attribute" and not read.attribute:
        yield tr("attribute: name the attribute to read")
    elif read.get != "attribute" and read.attribute is not None:
        yield tr('attribute: goes only with "get": "attribute"')
    if read.get == "style" and not read.property:
        yield tr('property: name the CSS property to read, such as "color"')
    elif read.get == "box" and read.property not in (None, *BOX):
        yield tr("property: a box has {box}", box=", ".join(BOX))
    elif read.get not in ("style", "box") and read.property is not None:
        yield tr('property: goes only with "get": "style" or "box"')
    if read.part is not None and read.get not in ("number", "numbers"):
        yield tr('part: goes only with "get": "number" or "numbers"')
    elif read.part is not None and not _PART.fullmatch(read.part.strip()):
        yield tr(
            'part: write # for the number, the words beside it, and no digit, like "# products"'
        )


def _locator(locator: Locator, at: str) -> Iterator[str]:
    if locator.name is not None and locator.role is None:
        yield tr("{at}.name: goes with `role`; for a form field use `label`", at=at)
    elif all(getattr(locator, name) is None for name in _FINDERS):
        yield tr(
            "{at}: the locator is empty; give one of {finders}",
            at=at,
            finders=", ".join(_FINDERS[:-1]),
        )
    for name in (*_FINDERS, "name"):
        if (text := getattr(locator, name)) is not None and not text.strip():
            yield tr("{at}.{name}: cannot be empty", at=at, name=name)
    for name in ("within", "frame"):
        if outer := getattr(locator, name):
            yield from _locator(outer, f"{at}.{name}")


def _check(check: Check) -> Iterator[str]:
    if not check.text.strip():
        yield tr("text: say in a sentence what is checked")
    if isinstance(check.read, Read):
        yield from (f"read.{fault}" for fault in _read(check.read))
    for name, path in (("read", check.read), ("expected_from", check.expected_from)):
        if isinstance(path, str) and (fault := path_fault(path)):
            yield f"{name}: {fault}"
    if check.unchecked is not None:
        if not check.unchecked.strip():
            yield tr("unchecked: give the reason why no reading can decide this")
        if check.op:
            yield tr("op: a check is either compared or `unchecked`, not both")
    elif check.op:
        yield from _comparison(check, check.op)
    elif check.read is not None:
        yield tr("op: a check that reads needs a comparator")


def _comparison(check: Check, op: Op) -> Iterator[str]:
    # An agent declares what a quote expects before it has seen what to read.
    if check.read is None and check.quote is None:
        yield tr("read: a check that compares needs something to read")
    if check.whole_numbers and (op != "contains" or check.numeric):
        yield tr("whole_numbers: goes only with contains, and not with `numeric`")
    if check.numeric and check.textual:
        yield tr("textual: give either this or `numeric`, not both")
    if (check.plus or check.minus) and check.expected_from is None:
        yield tr("{value}: goes only with `expected_from`", value="plus" if check.plus else "minus")
    if check.expected_from is not None:
        if check.expected is not UNSET:
            yield tr("expected_from: give either this or `expected`, not both")
    elif check.expected is UNSET and op not in DEFAULT_EXPECTED:
        yield tr("expected: {op} needs this field or `expected_from`", op=op)
    elif check.offset is not None:
        yield tr("offset: goes only with `expected_from`")
    yield from _options(check, op)
    # Text may be a placeholder, whose value is not known yet.
    if op == "range" and check.expected is not UNSET and not isinstance(check.expected, str):
        if not isinstance(check.expected, list | tuple) or len(check.expected) != 2:
            yield tr("expected: range needs two bounds, like [1, 5]")
    elif op != "range" and check.tolerance is not None:
        yield tr("tolerance: goes only with range")


def _options(check: Check, op: Op) -> Iterator[str]:
    options = Options(check.ignore_case, check.any_order, False, check.plus, check.minus)
    if options == PLAIN and op not in ("starts_with", "ends_with", "subset", "schema"):
        return
    # What a placeholder stands for is not known yet.
    is_known = check.expected is not UNSET and not names_in(check.expected)
    expected = exact(check.expected) if is_known else UNSET
    yield from option_faults(op, expected, options, numeric=check.numeric)
    yield from expected_faults(op, expected) if is_known else ()


def path_fault(path: str) -> str | None:
    """Why `path` is no path into an observation."""
    try:
        segments = paths.parse(path)
    except BadInput as error:
        return str(error)
    if segments and isinstance(segments[0], str):
        return None
    return tr("start with the name of an observation, like order.body.total")
