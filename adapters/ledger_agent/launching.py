"""From a command line with placeholders to what is started."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Final

from attrs import field, frozen

from ledger_core.errors import BadInput

Command = str | Sequence[str | os.PathLike[str]]

_PLACEHOLDER: Final = re.compile(r"(?<!\$)\{(\w+)\}")


@frozen(kw_only=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    stdin: str = ""


def words_of(command: Command) -> list[str]:
    """A string is split as a shell would split it, but no shell runs it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise BadInput(f"The command cannot be read: {error}. Check its quotes.") from None
    if not words:
        raise BadInput("The command is empty. Name the program to run.")
    return [os.fspath(word) for word in words]


def installed(program: str) -> str:
    """The program's absolute path."""
    if (found := shutil.which(program)) is None:
        raise BadInput(f"There is no program {program!r}. Install it, or give its full path.")
    return str(Path(found).absolute())


def placeholders_in(words: Sequence[str]) -> set[str]:
    return {name for word in words for name in _PLACEHOLDER.findall(word)}


def carries_prompt(words: Sequence[str]) -> bool:
    return not placeholders_in(words).isdisjoint({"prompt", "prompt_file"})


def launch(
    words: Sequence[str], values: Mapping[str, str], cwd: Path, env: Mapping[str, str]
) -> Launch:
    """Each of `values` fills its `{name}` within one argument, and is a LEDGER_AGENT_ variable.

    The prompt goes to standard input unless an argument carries it.
    """
    argv = [_PLACEHOLDER.sub(lambda it: values.get(it[1], it[0]), word) for word in words]
    # A prompt can be longer than a variable may be.
    variables = {f"LEDGER_AGENT_{k.upper()}": v for k, v in values.items() if k != "prompt"}
    stdin = "" if carries_prompt(words) else values.get("prompt", "")
    return Launch(argv=argv, cwd=cwd, env={**env, **variables}, stdin=stdin)


def prompt_values(prompt: str, folder: Path) -> dict[str, str]:
    path = folder / "prompt.txt"
    path.write_text(prompt, encoding="utf-8", errors="backslashreplace")
    return {"prompt": prompt, "prompt_file": str(path)}


def inherited(withheld: Collection[str] = ()) -> dict[str, str]:
    """Our environment without the LEDGER_ variables, which hold the run's secrets."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("LEDGER_") and name not in withheld
    }
