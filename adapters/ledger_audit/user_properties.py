"""Users' own properties, from a Python file."""

import inspect
import os
import runpy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Final

from ledger_core import BadInput

# Takes the run, and to generate examples also Hypothesis's `data`. It fails by raising.
Property = Callable[..., object]
PREFIX: Final = "property_"


def load_properties(path: str | os.PathLike[str]) -> list[Property]:
    """Run the file, and return its functions whose names start with `property_`."""
    if not Path(path).is_file():
        raise BadInput(f"{path} is not a file. Give a Python file of properties.")
    try:
        names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise BadInput(f"{path} cannot be loaded. {explained(error, str(path))}") from None
    found = [it for name, it in names.items() if name.startswith(PREFIX) and callable(it)]
    if not found:
        raise BadInput(f"{path} has no property. Define a function {PREFIX}NAME(run).")
    return found


def is_generative(property: Property) -> bool:
    parameters = len(inspect.signature(property).parameters)
    # Calling one of these runs none of its body, so it would always seem to hold.
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if parameters not in (1, 2) or any(test(property) for test in lazy):
        raise BadInput(f"{property.__name__} must be a plain function of (run) or (run, data).")
    return parameters == 2


def explained(error: BaseException, file: str | None) -> str:
    """The error, with the line of the user's `file` that it came from and what had been drawn."""
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.filename == file]
    lines = [f"{Path(it.filename).name}:{it.lineno}: {it.line}" for it in frames[-1:]]
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    drawn = [note for note in getattr(error, "__notes__", ()) if note.startswith("Draw ")]
    return "\n".join(filter(None, [*lines, f"{kind}{error}", *(drawn if frames else ())]))
