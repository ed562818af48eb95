"""The eight tools: their arguments, and schemas that cost a model as few tokens as possible."""

from collections.abc import Mapping
from typing import Any, Final

import msgspec

from ledger_core.errors import BadInput, Refused
from ledger_core.model.placeholders import with_names
from ledger_core.model.translation import spoken, tr, tr_noop
from ledger_core.model.values import exact
from ledger_guide import AddedCheck, Look, StepCall, TextPlan
from ledger_guide.calls import Call, Expectation


class Start(Call, frozen=True):
    file: str | None = None
    task: str | None = None
    data: str | None = None
    encoding: str | tuple[str, ...] = ()
    review: bool = False
    case: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    failed: str | None = None


class Status(Call, frozen=True):
    wait: bool = True
    steps: bool = False
    question: str | None = None


class Stop(Call, frozen=True):
    reason: str = tr_noop("The agent asked for a stop.")


class Finish(Call, frozen=True):
    pass


TOOLS: Final[dict[str, type[Call]]] = {
    "start": Start,
    "plan": TextPlan,
    "step": StepCall,
    "look": Look,
    "add_check": AddedCheck,
    "status": Status,
    "stop": Stop,
    "finish": Finish,
}
READ_ONLY: Final = ("look", "status", "finish")
_MOST_FAULTS: Final = 5
_NOISE: Final = ("title", "description", "default", "additionalProperties", "minItems", "maxItems")


def parsed(tool: str, arguments: dict[str, Any]) -> Call:
    if tool not in TOOLS:
        raise Refused(
            tr("There is no tool {tool!r}. There are: {tools}.", tool=tool, tools=", ".join(TOOLS))
        )
    try:
        # An agent that copies a marker from a page means the secret of that name.
        return msgspec.convert(with_names(arguments), TOOLS[tool], strict=False)
    except (ValueError, RecursionError) as error:
        raise Refused(
            tr(
                "Nothing was done. The arguments of {tool} are wrong: {error}",
                tool=tool,
                error=_faults(arguments, TOOLS[tool]) or error,
            )
        ) from None


def _faults(arguments: dict[str, Any], kind: type[Call]) -> str:
    """What is wrong with them, where msgspec's English will not do."""
    if spoken() == "en":
        return ""
    from ledger_cases.json_faults import faults_in

    try:
        faults = faults_in(exact(arguments), kind, _MOST_FAULTS)
    except (BadInput, RecursionError) as error:
        return str(error)
    return "; ".join(it.removeprefix(".") for it in faults)


def input_schema(tool: str, descriptions: Mapping[str, str]) -> dict[str, Any]:
    """With no `$ref`, which some hosts refuse. `descriptions` are by "tool.argument"."""
    definitions = msgspec.json.schema(TOOLS[tool])["$defs"]
    if tool == "plan":
        # Only cleanup carries actions, and `steps` spells out what else a step has.
        del definitions["TextStep"]["properties"]["actions"]
        like_steps = {"items": {"type": "object"}}
        for phase in ("setup", "cleanup"):
            definitions["CasePlan"]["properties"][phase] |= like_steps
        definitions["TextPlan"]["properties"]["shared"]["additionalProperties"] |= like_steps
    elif tool == "step":
        # The product words each action itself.
        del definitions["Action"]["properties"]["description"]
        # The descriptions say what these are like.
        definitions["Action"]["properties"] |= {
            "to": {}, "until": {"type": "object"}, "get": {"type": "string"},
        }  # fmt: skip
        definitions["Read"]["properties"]["on"] = {"type": "object"}
    if check := {"step": "Binding", "add_check": "AddedCheck"}.get(tool):
        # The plan tool spells an expectation out already.
        given = definitions[check]["properties"].items()
        own = {key: it for key, it in given if key not in Expectation.__struct_fields__}
        definitions[check]["properties"] = own | {"op": {"type": "string"}, "expected": {}}
    schema: dict[str, Any] = _compact(definitions[TOOLS[tool].__name__], definitions)
    for name, argument in schema["properties"].items():
        if description := descriptions.get(f"{tool}.{name}"):
            argument["description"] = description
    return schema


def _compact(schema: Any, definitions: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return schema
    if name := schema.get("$ref", "").rpartition("/")[2]:
        # Inside itself, as a locator is in `within`, a definition is just an object.
        return _compact(definitions[name], definitions | {name: {"type": "object"}})
    if "anyOf" in schema:
        choices = [_compact(it, definitions) for it in schema["anyOf"] if it != {"type": "null"}]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    kept = {key: value for key, value in schema.items() if key not in _NOISE and value != []}
    if "properties" in kept:
        kept["properties"] = {k: _compact(v, definitions) for k, v in kept["properties"].items()}
    if "prefixItems" in kept:
        kept["items"] = kept.pop("prefixItems")[0]
    if "items" in kept:
        kept["items"] = _compact(kept["items"], definitions)
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        kept["additionalProperties"] = _compact(values, definitions)
    return {"type": "string", **kept} if "enum" in kept else kept
