import pytest

from ledger_cli.shop import serve


@pytest.fixture(scope="module")
def shop():
    with serve() as url:
        yield url
