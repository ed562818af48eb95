"""A recorded pytest session from start to end: its role, its seal, its report and its summary."""

import os
import sys
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Final

import pytest

from ledger_core import LedgerError, verify
from ledger_pytest.roles import Alone, Controller, Worker

_SETTINGS: Final = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


class _Casting:
    """Picks the role once pytest-xdist has settled whether it distributes the tests."""

    role: Alone | Controller | None = None

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        name = f"pytest {config.rootpath.name}"
        if given := getattr(config, "workerinput", None):
            config.pluginmanager.register(Worker(given, name))
            return
        distributed = config.getoption("dist", "no") != "no" and config.getoption("tx", None)
        root = config.invocation_params.dir / Path(config.getoption("ledger")).expanduser()
        if root.is_file():
            raise pytest.UsageError(f"--ledger takes the folder of runs, and {root} is a file.")
        self.role = (Controller if distributed else Alone)(root, name)
        config.pluginmanager.register(self.role)


def _require_own_settings(config: pytest.Config) -> None:
    """pytest looks for its settings before it loads plugins, and until then it takes the DIR of
    `--ledger DIR` for a path to test. One outside the project leads it away from them."""
    here, given = config.invocation_params.dir, config.getoption("ledger")
    folder = (here / given).resolve()
    apart = "--ledger" in (*config.invocation_params.args, *os.getenv("PYTEST_ADDOPTS", "").split())
    if not apart or not folder.exists() or folder.is_relative_to(here):
        return
    if config.getoption("file_or_dir") or config.getoption("inifilename"):
        return
    candidates = (place / name for place in (here, *here.parents) for name in _SETTINGS)
    own = next(filter(Path.is_file, candidates), None)
    if own and (config.inipath is None or config.inipath.parent != own.parent):
        raise pytest.UsageError(
            f"pytest took {given} for a path to test, and so missed {own}. Write --ledger={given}"
        )


def recorded(config: pytest.Config) -> Generator[None, int, int]:
    _require_own_settings(config)
    config.pluginmanager.register(casting := _Casting())
    try:
        status = yield
    except BaseException:
        _conclude(casting.role, pytest.ExitCode.INTERNAL_ERROR)
        raise
    kept = _conclude(casting.role, status)
    return status if status or kept else pytest.ExitCode.INTERNAL_ERROR


def _conclude(role: Alone | Controller | None, status: int) -> bool:
    """Whether all that should be on disk is there and verifies."""
    if role is None or role.book is None:
        return True
    try:
        heads = role.finish(role.book, status)
        return _report(heads, role.root if isinstance(role, Controller) else next(iter(heads)))
    except (LedgerError, OSError) as error:
        print(f"ledger: {error}", file=sys.stderr)
        return False


def _report(heads: Mapping[Path, str | None], out: Path) -> bool:
    from ledger_report import write_reports

    results = [verify(path, head=head, detail=True) for path, head in heads.items()]
    for result in results:
        print(f"ledger: {result.integrity} {result.status or '-'} {result.path}")
        print(f"ledger: head {result.head or '-'}")
    print(f"ledger: report {write_reports(results, out)[0]}")
    return all(result.integrity == "verified" for result in results)
