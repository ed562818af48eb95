import pytest

from tests.web.serving import serving


@pytest.fixture
def root(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def server(root):
    with serving(root) as client:
        yield client
