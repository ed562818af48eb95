"""An agent does what the case says, and then a thing like it."""

import pytest

from tests.support.agent import bind, click, expect, fill, get, goto, in_process, page
from tests.support.scenarios import OPEN, Scenario, play
from tests.support.websites import website

pytestmark = pytest.mark.anyio
GONE = expect('"Not found" shows', "contains", "Not found")
BODY = bind(page("text", css="body"))


@pytest.fixture
def site():
    with website() as served:
        served.page("<a href=/none>Next</a>", at="/old")
        yield served


async def doubts(tmp_path, site, words, checks, *tries, html=""):
    scenarios = [
        Scenario(" ".join([words, *(it["quote"] for it in checks)]), html, [(words, *checks)], [it])
        for it in tries
    ]
    async with in_process(tmp_path, budgets={"action": 0.5}) as agent:
        played = await play(agent, site, scenarios, bug=False, persistent=True)
    return [(it.status, *(doubt.kind for doubt in it.review.doubts)) for _, it in played]


async def test_the_page_that_a_step_names_is_left_only_by_its_links(tmp_path, site):
    found = await doubts(
        tmp_path,
        site,
        "Open /old and go on;",
        [GONE],
        [goto("/old"), goto("/old/-"), BODY],
        [goto("/old"), click("Next", "link"), BODY],
    )

    assert found == [("INCONCLUSIVE", "other_address"), ("PASS",)]


async def test_a_status_is_that_of_the_request_that_the_step_names(tmp_path, site):
    found = await doubts(
        tmp_path,
        site,
        "GET /old;",
        [expect("it gives 404", "eq", 404)],
        [get("/old"), get("/none", "s"), bind("s.status")],
        [get("/old"), get("/none", "s"), bind("r.status")],
    )

    assert found == [("INCONCLUSIVE", "other_address"), ("FAIL",)]


async def test_a_write_that_is_sent_again_as_another_user_must_be_checked(tmp_path, site):
    def delete(user):
        sent = {"do": "request", "method": "POST", "url": "/old", "as": user}
        return sent | {"auth": [user, f"key-of-{user}"]}

    found = await doubts(
        tmp_path,
        site,
        "POST /old;",
        [expect("it gives 200", "eq", 200), expect("and again 200", "eq", 200)],
        [delete("bob"), delete("ann"), bind("bob.status"), bind("bob.status")],
        [delete("bob"), delete("ann"), bind("bob.status"), bind("ann.status")],
    )

    assert found == [("INCONCLUSIVE", "other_user"), ("PASS",)]


async def test_a_field_that_was_sent_takes_only_the_steps_values_or_new_ones(tmp_path, site):
    def adding(second):
        return [OPEN, fill("Tag", "red"), click("Add"), fill("Tag", second), click("Add"), BODY]

    found = await doubts(
        tmp_path,
        site,
        'Add "red" and blue, or another;',
        [GONE],
        *map(adding, ["green", "blue", "a-${unique}"]),
        html="<input aria-label=Tag><button>Add</button>Not found",
    )

    assert found == [("INCONCLUSIVE", "retyped"), ("PASS",), ("PASS",)]
