import pytest

from tests.core.helpers import shop_run


@pytest.fixture
def shop(tmp_path):
    return shop_run(tmp_path)


@pytest.fixture
def run(shop):
    return shop.directory


@pytest.fixture
def log(run):
    return run / "events.jsonl"
