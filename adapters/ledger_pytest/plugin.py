"""The entry point. Every pytest run loads it, so it imports the rest only when that is needed."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Final

import pytest

if TYPE_CHECKING:
    from ledger_pytest.fixture import Ledger

# With any of these options pytest runs no test.
_DRY: Final = (
    "collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow",
)  # fmt: skip


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ledger").addoption(
        "--ledger", metavar="DIR", help="record the tests in a verifiable ledger under DIR"
    )


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Only here is the exit status final: plugins change it until the very end."""
    if not config.getoption("ledger") or any(config.getoption(name, None) for name in _DRY):
        return (yield)
    from ledger_pytest.session import recorded

    return (yield from recorded(config))


@pytest.fixture
def ledger(request: pytest.FixtureRequest) -> "Ledger":
    """Steps, operations and checks for this test. A failed required check fails it."""
    from ledger_pytest.fixture import ledger_for

    return ledger_for(request.node)
