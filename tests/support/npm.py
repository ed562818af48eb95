"""Pinned npm packages, installed once under .cache/."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

_CHECKOUT = Path(__file__).parents[2]


def is_available():
    return shutil.which("npm") is not None


def package(name, version):
    """The package's folder. Without npm, the test is skipped."""
    if not is_available():
        pytest.skip(f"{name} is installed with npm, which is missing")
    command = ["sh", _CHECKOUT / "scripts" / "npm-package.sh", name, version]
    # Parallel workers may want the same package at the same moment.
    with FileLock(_CHECKOUT / ".cache" / "npm" / f"{Path(name).name}.lock"):
        return Path(subprocess.check_output(command, text=True).strip())


def axe_source():
    return (package("axe-core", "4.14.1") / "axe.min.js").read_text(encoding="utf-8")
