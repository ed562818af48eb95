import re
from decimal import Decimal
from typing import get_args

import msgspec
import pytest

from ledger_core.model import wording
from ledger_core.model.plan import Action, Check, Do, Get, Locator, Op, Read

SAVE = {"role": "button", "name": "Save", "exact": True}


@pytest.mark.parametrize(
    ("action", "english", "chinese"),
    [
        (
            {"do": "click", "on": SAVE | {"within": {"role": "row", "text": "Mug"}}},
            'Click the button "Save" in the row containing "Mug"',
            "点击包含“Mug”的行中的“Save”按钮",
        ),
        (
            {"do": "click", "on": SAVE | {"exact": False}, "if_present": True},
            'Click the button whose name contains "Save", if it is there',
            "点击名称包含“Save”的按钮（如果存在）",
        ),
        (
            {"do": "fill", "on": {"label": "Amount", "exact": True}, "value": 2},
            'Type "2" into the field labelled "Amount"',
            "在标签为“Amount”的输入框中输入“2”",
        ),
        (
            {"do": "request", "method": "delete", "url": "/a?b=1", "params": {"c": ["x y", True]}},
            "Send DELETE /a?b=1&c=x y&c=true",
            "发送 DELETE /a?b=1&c=x y&c=true",
        ),
        ({"do": "read", "get": "title"}, "Read the title of the page", "读取页面的标题"),
        ({"do": "dialog", "accept": False}, "Dismiss the next dialog", "取消接下来弹出的对话框"),
    ],
)
def test_an_action_is_a_sentence_in_both_languages(action, english, chinese):
    action = msgspec.convert(action, Action)

    assert (wording.action(action), wording.action(action, "zh")) == (english, chinese)


@pytest.mark.parametrize(
    ("check", "english", "chinese"),
    [
        (
            Check("", read="r.total", op="range", expected=[1, 2], tolerance=0.5, unit="kg"),
            "r.total: expected a number in [1, 2] ± 0.5 kg",
            "r.total：预期 范围为 [1, 2] ± 0.5 kg",
        ),
        (
            Check("", read="b.n", op="eq", expected_from="a.n", offset=Decimal(-1)),
            "b.n: expected the value of a.n - 1",
            "b.n：预期 a.n 的值 - 1",
        ),
        (
            Check("", read=Read("text", Locator(css="#e")), op="empty"),
            'the text of the element matching "#e": expected something empty',
            "匹配“#e”的元素的文本：预期 为空",
        ),
        (
            Check("", read="r.id", op="type", expected="not null"),
            "r.id: expected any value but null",
            "r.id：预期 不为 null",
        ),
        (Check("Not bound yet"), "", ""),
    ],
)
def test_a_check_tells_what_it_reads_and_expects(check, english, chinese):
    assert (wording.check(check), wording.check(check, "zh")) == (english, chinese)


def test_the_whole_vocabulary_has_chinese_words_even_where_fields_are_missing():
    sentences = [wording.action(Action(do), "zh") for do in get_args(Do)]
    sentences += [wording.read(Read(get, attribute="名"), "zh") for get in get_args(Get)]
    sentences += [wording.expectation(op, True, language="zh").before for op in get_args(Op)]

    assert [it for it in sentences if re.search("[a-z]", it)] == []


def test_text_is_neither_cut_nor_escaped_so_that_masking_finds_a_secret():
    secret = 'a/"b"\\{0} é' * 500
    on = Locator(name=secret, frame=Locator(css=secret))

    for action, times in (
        (Action("upload", on=on, value=secret), 3),
        (Action("request", url=secret, params={"q": secret}), 2),
    ):
        assert wording.action(action).count(secret) == times
        assert wording.action(action, "zh").count(secret) == times


def test_what_is_typed_in_secret_is_left_out():
    assert wording.action(Action("press", key="x"), secret=True) == "Press a key"
    typed = Action("fill", on=Locator(css="#p"), value="hunter2")
    assert wording.action(typed, secret=True) == 'Type the password into the element matching "#p"'
