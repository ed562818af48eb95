import pytest

from tests.support.browsing import driving, visitor
from tests.support.websites import website


@pytest.fixture(scope="module")
async def driver():
    async with driving() as driver:
        yield driver


@pytest.fixture
def site():
    with website() as site:
        yield site


@pytest.fixture
def elsewhere():
    """A second origin, which is not allowed."""
    with website() as site:
        yield site


@pytest.fixture
async def user(driver, site):
    user = await visitor(driver, site.url)
    yield user
    await user.session.close()
