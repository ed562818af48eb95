"""A recorded pytest session from start to end: its role, its seal, its report and its summary."""

import sys
from collections.abc import Generator, Mapping
from pathlib import Path

import pytest

from ledger_core import LedgerError, verify
from ledger_pytest.roles import Alone, Controller, Worker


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
        self.role = (Controller if distributed else Alone)(root, name)
        config.pluginmanager.register(self.role)


def recorded(config: pytest.Config) -> Generator[None, int, int]:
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
