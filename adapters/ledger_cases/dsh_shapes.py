"""The JSON plans of DSH-Test-Plugin, as they are written."""

from typing import Any, Literal

from msgspec import UNSET, Struct


class _Closed(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Capture(_Closed, frozen=True):
    kind: Literal["dom", "http", "browser_close"]
    url: str | None = None
    field: str = ""
    mode: Literal["text", "number", "count", "visible", "url", "attribute", "value"] = "text"
    selector: str | None = None
    attribute: str | None = None
    index: int | None = None


class Goal(_Closed, frozen=True):
    goal: str
    capability: Literal["browser", "api"]
    allowed_targets: tuple[str, ...]
    inputs: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    completion_requirements: tuple[str, ...] = ()
    capture: dict[str, Capture] = {}
    capture_mode: Literal["runtime"] | None = None
    approval: bool = False


class Assertion(_Closed, frozen=True):
    observation_ref: str
    operator: Literal["eq", "neq", "contains", "range", "exists", "text", "visible"]
    rule_ref: str
    literal: Any = UNSET
    expected_ref: str | None = None
    expected_observation_ref: str | None = None
    unit: str | None = None
    tolerance: Any = None


class Step(_Closed, frozen=True):
    step_id: str
    kind: Literal["action", "assertion", "intent"]
    description: str
    required: bool = True
    depends_on: tuple[str, ...] = ()
    action: Goal | None = None
    assertion: Assertion | None = None
    checks: tuple[str, ...] = ()
    run_if: Literal["always", "resource_exists"] | None = None
    resource_ref: str | None = None


class Dataset(_Closed, frozen=True):
    data_id: str
    inputs: dict[str, Any] = {}
    expected: dict[str, Any] = {}


class Case(_Closed, frozen=True):
    case_id: str
    name: str
    steps: tuple[Step, ...]
    datasets: tuple[Dataset, ...] = ()
    preconditions: tuple[Step, ...] = ()
    cleanup: tuple[Step, ...] = ()
    rationale: str | None = None


class Source(Struct, frozen=True):
    id: str


class Planning(Struct, frozen=True):
    rationale: str | None = None


class Suite(_Closed, frozen=True):
    schema_version: Literal["1", "2"]
    suite_id: str
    name: str
    cases: tuple[Case, ...]
    source_refs: tuple[Source, ...] = ()
    planning: Planning | None = None
