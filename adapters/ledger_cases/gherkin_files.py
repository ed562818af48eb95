"""Gherkin, by the official parser: a case for each scenario, and a row for each example."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import dedent, indent
from typing import Any, Final

from ledger_cases.files import Reader, with_line_feeds
from ledger_cases.titles import take_ids
from ledger_cases.written_cases import TextCase, WrittenFile, labelled_text
from ledger_core.errors import BadInput
from ledger_core.model.placeholders import is_parameter

# A part of the parser's syntax tree.
Node = dict[str, Any]

_LIKE_A_HEADING: Final = re.compile(r"\w+(?: \w+)? ?[:：]")


def gherkin_cases(path: Path, reader: Reader) -> WrittenFile:
    document = _parsed(path, reader)
    feature = document.get("feature")
    if feature:
        _refuse_hidden_steps(feature, feature["language"], path)
    cases, size = [], 0
    for case in _cases_in(feature, (), (), path) if feature else ():
        cases.append(case)
        reader.require_few(len(cases), path, "scenarios")
        reader.require_small(
            size := size + len(case.text) + len(case.context), path, "the background"
        )
    if not cases:
        raise BadInput(f"{path}: there are no cases. Write a Feature with at least one Scenario.")
    take_ids(cases)
    for case in cases:
        case.text = f"## {case.title}\n{case.text}".rstrip("\n")
    how = [f"Read as Gherkin ({document['feature']['language']}): a case for each scenario."]
    warnings = [
        f"{path}:{it['location']['line']}: only this comment names an address, and comments are "
        "left out. If the cases need what it says, write that under the Feature line, without '#'."
        for it in document["comments"]
        if "://" in it["text"]
    ]
    is_named = any("://" in case.context + case.text for case in cases)
    return WrittenFile(cases, how, warnings=[] if is_named else warnings[:1])


def _parsed(path: Path, reader: Reader) -> Node:
    from gherkin.errors import CompositeParserException, ParserException
    from gherkin.parser import Parser

    try:
        document: Any = Parser().parse(with_line_feeds(reader.text(path)))
    except (CompositeParserException, ParserException) as error:
        first = error.errors[0] if isinstance(error, CompositeParserException) else error
        # Without the line itself, which may hold a secret.
        cause = str(first).partition(": ")[2].partition(", got ")[0][:400]
        raise BadInput(
            f"{path}:{first.location['line']}: this is not valid Gherkin: {cause}. A file that is "
            "not in English starts with a line like '# language: fr'."
        ) from None
    return dict(document)


def _refuse_hidden_steps(node: Node, language: str, path: Path) -> None:
    """To the parser, a mistyped keyword starts a description, and what follows is never run."""
    # A scenario that runs keeps its description.
    is_kept = "examples" in node and node["steps"]
    if not is_kept and _holds_steps(node["description"], language, is_prose="steps" not in node):
        raise BadInput(
            f"{path}:{node['location']['line']}: the description under this {node['keyword']} "
            "holds steps, which would not be run. Check each keyword there for its spelling, its "
            "capitals and the colon or plain space after it. If it is only a description, start "
            "its lines with '#'."
        )
    for child in node.get("children", ()):
        (inner,) = child.values()
        _refuse_hidden_steps(inner, language, path)


def _holds_steps(description: str, language: str, *, is_prose: bool) -> bool:
    """In prose, one line that starts with When is a sentence, unless it is under a heading."""
    from gherkin.dialect import Dialect

    dialect: Any = Dialect.for_name(language)
    openings, outcomes = (
        tuple(it.casefold() for it in keywords if it != "* ")
        for keywords in (dialect.given_keywords + dialect.when_keywords, dialect.then_keywords)
    )
    above, is_opened = "", False
    # A no-break space after a keyword hides the step from the parser, but not from a reader.
    for line in filter(None, (" ".join(it.split()) for it in description.casefold().split("\n"))):
        if line.startswith(openings + outcomes):
            is_outcome = is_opened and line.startswith(outcomes)
            if not is_prose or is_outcome or _LIKE_A_HEADING.match(above):
                return True
            is_opened = True
        above = line
    return False


def _cases_in(
    holder: Node, background: Sequence[Node], above: Sequence[Node], path: Path
) -> Iterator[TextCase]:
    """`holder` is the feature, or a rule with the feature `above` it."""
    holders = [*above, holder]
    for child in holder["children"]:
        if "background" in child:
            background = [*background, *child["background"]["steps"]]
        elif "rule" in child:
            yield from _cases_in(child["rule"], background, holders, path)
        else:
            yield from _cases_of(child["scenario"], background, holders, path)


def _cases_of(
    scenario: Node, background: Sequence[Node], holders: Sequence[Node], path: Path
) -> Iterator[TextCase]:
    """Examples make one case, unless their tags or columns differ: those belong to a case."""
    kinds: dict[tuple[tuple[str, ...], frozenset[str]], list[Node]] = {}
    for examples in scenario["examples"]:
        if examples["tableBody"]:
            kind = tuple(sorted(_tags(examples))), frozenset(_cells(examples["tableHeader"]))
            kinds.setdefault(kind, []).append(examples)
    for (tags, columns), tables in (kinds or {((), frozenset()): []}).items():
        case = TextCase(
            scenario["location"]["line"], group=" > ".join(it["name"] for it in holders)
        )
        case.tag([*(tag for it in (*holders, scenario) for tag in _tags(it)), *tags], path)
        names = {column: _parameter(column) for column in columns}
        case.rows = tuple(row for examples in tables for row in _rows(examples, names, path))
        if len(kinds) > 1:
            alike = sum(tags == it for it, _ in kinds) > 1
            case.variant = " ".join([*tags, *(sorted(columns) if alike else ())])
        _word(case, scenario, background, names)
        above = (dedent(it["description"]).strip() for it in holders)
        case.context = "\n\n".join(filter(None, [*above, case.context]))
        if not scenario["steps"]:
            case.skip = "The scenario has no steps."
        elif scenario["examples"] and not tables:
            case.skip = "The outline has no examples."
        yield case


def _tags(node: Node) -> list[str]:
    return [tag["name"] for tag in node["tags"]]


def _cells(row: Node) -> list[str]:
    return [cell["value"] for cell in row["cells"]]


def _parameter(column: str) -> str:
    """A name that a placeholder can hold, and that does not ask for a secret or a unique value."""
    name = re.sub(r"[{}:\n]", "_", column)
    return name if name and is_parameter(name) else f"{name}_"


def _rows(examples: Node, names: dict[str, str], path: Path) -> Iterator[dict[str, str]]:
    header = [names[column] for column in _cells(examples["tableHeader"])]
    if len(set(header)) < len(header):
        line = examples["tableHeader"]["location"]["line"]
        raise BadInput(f"{path}:{line}: two columns have the same name. Rename one.")
    return (dict(zip(header, _cells(row), strict=True)) for row in examples["tableBody"])


def _word(
    case: TextCase, scenario: Node, background: Sequence[Node], names: dict[str, str]
) -> None:
    marks = {f"<{column}>": f"${{{name}}}" for column, name in names.items()}
    pattern = re.compile("|".join(map(re.escape, marks)) or "(?!)")

    def filled(text: str) -> str:
        return pattern.sub(lambda mark: marks[mark[0]], text)

    steps = [(step, _step_text(step, str)) for step in background]
    steps += [(step, _step_text(step, filled)) for step in scenario["steps"]]
    first = next((step["text"] for step in scenario["steps"]), "")
    case.title = filled(scenario["name"] or first) or scenario["keyword"]
    lines = []
    for is_outcome, run in groupby(_with_outcomes(steps), key=lambda it: it[0]):
        text = "\n".join(text for _, text in run)
        lines.append("Expected:\n" + indent(text, "  ") if is_outcome else text)
    case.text = "\n".join(lines)
    if scenario["description"].strip():
        case.context = labelled_text("Description:", filled(scenario["description"]))


def _with_outcomes(steps: Sequence[tuple[Node, str]]) -> Iterator[tuple[bool, str]]:
    """And, But and * are whatever the step before them is."""
    is_outcome = False
    for step, text in steps:
        if step["keywordType"] in ("Context", "Action", "Outcome"):
            is_outcome = step["keywordType"] == "Outcome"
        yield is_outcome, text


def _step_text(step: Node, filled: Callable[[str], str]) -> str:
    lines = []
    for row in step.get("dataTable", {}).get("rows", ()):
        cells = (filled(it).replace("|", "\\|").replace("\n", "\\n") for it in _cells(row))
        lines.append(f"| {' | '.join(cells)} |")
    if doc := step.get("docString"):
        lines += [doc["delimiter"], filled(doc["content"]), doc["delimiter"]]
    return "\n".join([step["keyword"] + filled(step["text"]), *(indent(it, "  ") for it in lines)])
