"""docs/format.md says enough, and the truth, for someone to read a ledger without our code."""

import re
from pathlib import Path
from typing import get_args

import pytest

from ledger_core.model.events import Event

PAGE = (Path(__file__).parents[2] / "docs/format.md").read_text()


@pytest.fixture
def check_chain():
    (code,) = [
        it for it in re.findall(r"```python\n(.*?)```", PAGE, re.S) if "def check_chain" in it
    ]
    assert len(code.splitlines()) <= 20 and "ledger_core" not in code
    exec(code, namespace := {})
    return namespace["check_chain"]


def test_the_page_s_chain_check_gives_the_head_of_a_good_ledger(check_chain, shop, log):
    assert check_chain(log) == shop.head


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda data: data.replace(b'"total":41', b'"total":42'), "line 16"),
        (lambda data: data[:-1], "line 22"),
        (lambda data: data[: data.rindex(b"\n", 0, -1) + 1], "no seal"),
    ],
)
def test_the_page_s_chain_check_refuses_a_changed_ledger(check_chain, log, change, complaint):
    log.write_bytes(change(log.read_bytes()))

    with pytest.raises(ValueError, match=complaint):
        check_chain(log)


@pytest.mark.parametrize("event", get_args(Event), ids=lambda event: event.__name__)
def test_the_page_lists_every_field_of_every_event(event):
    (row,) = re.findall(rf"^\| `{event.__struct_config__.tag}` \|([^|]*)\|", PAGE, re.M)

    assert re.findall(r"`(\w+)\??`", row) == list(event.__struct_fields__)
