"""Locators, reads, actions and checks in plain words, in English and Chinese.

What is given may not be masked yet. Masking finds only whole secrets, so text is neither cut nor
escaped here, unless the caller passes a `limit` for a value that is masked already.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple

from msgspec import UNSET

from ledger_core.model.compare import DEFAULT_EXPECTED, EQUALITIES
from ledger_core.model.dates import is_dated
from ledger_core.model.differences import Difference, Differences
from ledger_core.model.equality import PLAIN, Options
from ledger_core.model.paths import MISSING, joined, written
from ledger_core.model.placeholders import DATE, names_in
from ledger_core.model.plan import Action, Check, Language, Locator, Read, read_of
from ledger_core.model.values import TAG, Value, encode, exact, restored, shown

_PHRASES: Final = {
    "role.element": ("element", "元素"),
    "role.alert": ("alert", "警示"),
    "role.button": ("button", "按钮"),
    "role.cell": ("cell", "单元格"),
    "role.checkbox": ("checkbox", "复选框"),
    "role.combobox": ("drop-down", "下拉框"),
    "role.dialog": ("dialog", "对话框"),
    "role.form": ("form", "表单"),
    "role.heading": ("heading", "标题"),
    "role.img": ("image", "图片"),
    "role.link": ("link", "链接"),
    "role.list": ("list", "列表"),
    "role.listitem": ("list item", "列表项"),
    "role.menu": ("menu", "菜单"),
    "role.menuitem": ("menu item", "菜单项"),
    "role.navigation": ("navigation", "导航"),
    "role.option": ("option", "选项"),
    "role.radio": ("radio button", "单选按钮"),
    "role.row": ("row", "行"),
    "role.searchbox": ("search field", "搜索框"),
    "role.spinbutton": ("number field", "数字输入框"),
    "role.status": ("status", "状态提示"),
    "role.switch": ("switch", "开关"),
    "role.tab": ("tab", "选项卡"),
    "role.table": ("table", "表格"),
    "role.textbox": ("field", "输入框"),
    # Each of these wraps the phrase so far, {0}, because Chinese puts it last and English first.
    "on.role": ("the {0}", "{0}"),
    "on.name": ('{0} "{1}"', "“{1}”{0}"),
    "on.name.part": ('{0} whose name contains "{1}"', "名称包含“{1}”的{0}"),
    "on.label": ('{0} labelled "{1}"', "标签为“{1}”的{0}"),
    "on.label.part": ('{0} whose label contains "{1}"', "标签包含“{1}”的{0}"),
    "on.placeholder": ('{0} with placeholder "{1}"', "提示为“{1}”的{0}"),
    "on.placeholder.part": ('{0} whose placeholder contains "{1}"', "提示包含“{1}”的{0}"),
    "on.test_id": ('{0} with test id "{1}"', "测试标识为“{1}”的{0}"),
    "on.css": ('{0} matching "{1}"', "匹配“{1}”的{0}"),
    "on.text": ('{0} with text "{1}"', "文本为“{1}”的{0}"),
    "on.text.part": ('{0} containing "{1}"', "包含“{1}”的{0}"),
    "on.ref": ('{0} with ref "{1}"', "引用为“{1}”的{0}"),
    "on.nth": ("{0} (nth {1})", "{0}（索引 {1}）"),
    "on.within": ("{0} in {1}", "{1}中的{0}"),
    "on.frame": ("{0} in the frame of {1}", "框架（{1}）中的{0}"),
    "on.part": ('the part "{1}" of {0}', "{0}的“{1}”部分"),
    "on.page": ("the page", "页面"),
    "get.text": ("the text of {on}", "{on}的文本"),
    "get.texts": ("the texts of {on}", "{on}的全部文本"),
    "get.number": ("the number in {on}", "{on}中的数字"),
    "get.date": ("the date in {on}", "{on}中的日期"),
    "get.numbers": ("the numbers in {on}", "{on}中的全部数字"),
    "get.count": ("the count of {on}", "{on}的数量"),
    "get.visible": ("the visibility of {on}", "{on}的可见性"),
    "get.enabled": ("the enabled state of {on}", "{on}的可用状态"),
    "get.checked": ("the checked state of {on}", "{on}的勾选状态"),
    "get.url": ("the URL of {on}", "{on}的网址"),
    "get.path": ("the path of {on}", "{on}的路径"),
    "get.dialog": ("the words of native dialogs on {on}", "{on}的原生弹窗文字"),
    "get.title": ("the title of {on}", "{on}的标题"),
    "get.attribute": ('the attribute "{attribute}" of {on}', "{on}的“{attribute}”属性"),
    "get.value": ("the value of {on}", "{on}的值"),
    "get.style": ('the style "{property}" of {on}', "{on}的“{property}”样式"),
    "get.box": ("the position and size of {on}", "{on}的位置和大小"),
    "get.box.property": ("the {property} of {on}, in pixels", "{on}的 {property}（像素）"),
    "do.goto": ("Open {url}", "打开 {url}"),
    "do.click": ("Click {on}", "点击{on}"),
    "do.click.right": ("Right-click {on}", "右键点击{on}"),
    "do.click.middle": ("Middle-click {on}", "中键点击{on}"),
    "do.dblclick": ("Double-click {on}", "双击{on}"),
    "do.hover": ("Hover over {on}", "悬停在{on}上"),
    "do.fill": ("Type {value} into {on}", "在{on}中输入{value}"),
    "do.fill.nothing": ("Clear {on}", "清空{on}"),
    "do.type": ("Type {value} into {on}, key by key", "在{on}中逐键输入{value}"),
    "do.drag": ("Drag {on} to {to}", "把{on}拖到{to}"),
    "do.scroll": ("Scroll {on} to {to}", "把{on}滚动到{to}"),
    "do.scroll.into_view": ("Scroll to {on}", "滚动到{on}"),
    "edge.top": ("the top", "顶部"),
    "edge.bottom": ("the bottom", "底部"),
    "edge.left": ("the left", "最左侧"),
    "edge.right": ("the right", "最右侧"),
    "do.press": ("Press {key}", "按下 {key}"),
    "do.press.on": ("Press {key} in {on}", "在{on}中按下 {key}"),
    "do.select": ("Select {value} in {on}", "在{on}中选择{value}"),
    "do.check": ("Tick {on}", "勾选{on}"),
    "do.uncheck": ("Untick {on}", "取消勾选{on}"),
    "do.upload": ("Upload {value} to {on}", "向{on}上传{value}"),
    "do.wait": ("Wait {seconds} s", "等待 {seconds} 秒"),
    "do.wait.on": ("Wait for {on}", "等待{on}出现"),
    "do.back": ("Go back", "后退"),
    "do.reload": ("Reload the page", "刷新页面"),
    "do.dialog": ("Accept the next dialog", "接受接下来弹出的对话框"),
    "do.dialog.value": ("Accept the next dialog with {value}", "在接下来弹出的对话框中输入{value}"),
    "do.dialog.dismiss": ("Dismiss the next dialog", "取消接下来弹出的对话框"),
    "do.switch_tab": ("Switch to tab {tab}", "切换到标签页 {tab}"),
    "do.switch_tab.newest": ("Switch to the newest tab", "切换到最新的标签页"),
    "do.close_tab": ("Close the tab", "关闭标签页"),
    "do.read": ("Read {read}", "读取{read}"),
    "do.request": ("Send {request}", "发送 {request}"),
    "do.call": ("Call {tool} of {driver}", "调用 {driver} 的 {tool}"),
    "modifiers": ("{0}, holding {1}", "{0}（按住 {1}）"),
    "download": ("{0}, and keep the download", "{0}，并保存下载的文件"),
    "until": ("{0} until {1}", "{0}，直到 {1}"),
    "if_present": ("{0}, if it is there", "{0}（如果存在）"),
    "quoted": ('"{0}"', "“{0}”"),
    "comma": (", ", "、"),
    "password": ("the password", "密码"),
    "secret_key": ("a key", "一个键"),
    "unknown_value": ("a value", "一个值"),
    # What goes before the expected value, worded to follow "expected". Equality needs no word.
    "op.neq": ("another value of the same type than", "不等于"),
    "op.contains": ("something that contains", "包含"),
    "op.not_contains": ("something that does not contain", "不包含"),
    "op.matches": ("text that matches", "匹配"),
    "op.gt": ("more than", "大于"),
    "op.gte": ("at least", "不小于"),
    "op.lt": ("less than", "小于"),
    "op.lte": ("at most", "不大于"),
    "op.range": ("a number in", "范围为"),
    "op.range.dates": ("a date in", "日期范围为"),
    "op.gt.dates": ("later than", "晚于"),
    "op.gte.dates": ("no earlier than", "不早于"),
    "op.lt.dates": ("earlier than", "早于"),
    "op.lte.dates": ("no later than", "不晚于"),
    "op.sorted": ("a list sorted", "顺序为"),
    "op.some_matches": ("a list with an item that matches", "列表中有一项匹配"),
    "op.sum": ("numbers that add up to", "合计为"),
    "op.some": ("a list with the item", "含有项"),
    "op.starts_with": ("text that starts with", "开头为"),
    "op.ends_with": ("text that ends with", "结尾为"),
    "op.subset": ("something that includes", "至少含有"),
    "op.schema": ("something that fits the schema", "符合模式"),
    "op.type": ("the type", "类型为"),
    "op.type.not null": ("any value but null", "不为 null"),
    "op.empty.true": ("something empty", "为空"),
    "op.empty.false": ("something that is not empty", "不为空"),
    "op.exists.true": ("a value", "有值"),
    "op.exists.false": ("no value", "没有值"),
    "option.plus": ("plus {0}", "加上 {0}"),
    "option.minus": ("minus {0}", "去掉 {0}"),
    "option.any_order": ("in any order", "顺序不限"),
    "option.ignore_case": ("ignoring case", "不区分大小写"),
    # What is wrong with one part of a list or an object.
    "part.item": ("got {actual}", "实际为 {actual}"),
    "part.differs": ("expected {expected}, got {actual}", "预期 {expected}，实际为 {actual}"),
    "part.missing": ("lacks {expected}", "缺少 {expected}"),
    "part.required": ("is required, and missing", "是必需的，但不存在"),
    "part.extra": ("{actual} should not be there", "不应有 {actual}"),
    "part.order": (
        "{actual} is out of order after {expected}",
        "{actual} 排在 {expected} 之后，顺序不对",
    ),
    "part.moved": ("{actual} belongs in another place", "{actual} 的位置不对"),
    "part.schema": ("{actual} does not fit {expected}", "{actual} 不符合 {expected}"),
    "part.at": ("{0}: {1}", "{0}：{1}"),
    "part.more": ("and {0:,} more", "另有 {0:,} 处"),
    "absent": ("no value", "没有值"),
    "unobserved": ("a value that was not observed", "一个未观测到的值"),
    "reference": ("the value of {0}", "{0} 的值"),
    "numeric": ("{0}, read as a number", "{0}（按数字读取）"),
    "check": ("{0}: expected {1}", "{0}：预期 {1}"),
    "unchecked": ("No reading can decide it: {0}", "无法通过读取判定：{0}"),
}
_WORDS: Final[dict[Language, dict[str, str]]] = {
    "en": {key: pair[0] for key, pair in _PHRASES.items()},
    "zh": {key: pair[1] for key, pair in _PHRASES.items()},
}
_PARTS_TOLD: Final = 5
_LONGEST_PART: Final = 120
# The inputs that `action` leaves out of its sentence, and that still change what is done.
_UNSAID: Final = (
    "headers", "json", "form", "body", "files", "auth", "cookies", "follow_redirects", "args",
)  # fmt: skip
_BARE: Final = Action("request")


def locator(on: Locator, language: Language = "en") -> str:
    """`the button "Remove" in the row containing "Mug"`."""
    words = _WORDS[language]
    is_field = on.label is not None or on.placeholder is not None
    role = on.role or ("textbox" if is_field else "element")
    phrase = words["on.role"].format(words.get(f"role.{role}", role))
    part = "" if on.exact else ".part"
    # Beside a role or a selector, `text` picks the element that holds it.
    holds = ".part" if on.role or on.css or on.test_id else part
    for key, value in (
        (f"name{part}", on.name),
        (f"label{part}", on.label),
        (f"placeholder{part}", on.placeholder),
        ("test_id", on.test_id),
        ("css", on.css),
        (f"text{holds}", on.text),
        ("ref", on.ref),
        ("nth", on.nth),
        ("within", on.within and locator(on.within, language)),
        ("frame", on.frame and locator(on.frame, language)),
    ):
        if value is not None:
            phrase = words[f"on.{key}"].format(phrase, value)
    return phrase


def read(read: Read, language: Language = "en") -> str:
    """`the text of the heading "Cart"`."""
    words = _WORDS[language]
    on = locator(read.on, language) if read.on else words["on.page"]
    on = words["on.part"].format(on, read.part) if read.part else on
    variant = ".property" if read.get == "box" and read.property else ""
    phrase = words[f"get.{read.get}{variant}"]
    return phrase.format(on=on, attribute=read.attribute, property=read.property or "?")


def action(action: Action, language: Language = "en", *, secret: bool = False) -> str:
    """`Type "2" into the field labelled "Quantity"`. With `secret`, what is typed is left out.

    An action that lacks a field is worded too, since its refusal has to name it.
    """
    words = _WORDS[language]
    phrase = words[f"do.{action.do}{_variant(action)}"]
    if action.do == "request":
        sentence = phrase.format(request=request(action))
        if (until := action.until) is not None:
            awaited = Check("", read=until.read, op=until.op, expected=until.expected)
            sentence = words["until"].format(sentence, check(awaited, language))
    elif action.do == "read":
        sentence = phrase.format(read=read(read_of(action), language))
    else:
        value = words["password"] if secret else quoted(texts(action.value), language)
        is_page = action.do == "scroll" and action.on is None
        to = action.to or Locator()
        sentence = phrase.format(
            on=words["on.page"] if is_page else locator(action.on or Locator(), language),
            to=locator(to, language) if isinstance(to, Locator) else words[f"edge.{to}"],
            value=value or words["unknown_value"],
            key=words["secret_key"] if secret or action.key is None else action.key,
            url=action.url or "?",
            seconds=f"{action.seconds or 0:g}",
            tab=action.tab,
            tool=action.tool or "?",
            driver=action.driver or "?",
        )
        if action.modifiers:
            sentence = words["modifiers"].format(sentence, "+".join(action.modifiers))
        if action.as_ is not None and action.do != "call":
            sentence = words["download"].format(sentence)
    return words["if_present"].format(sentence) if action.if_present else sentence


def _variant(action: Action) -> str:
    match action.do:
        case "fill" if action.value == "":
            return ".nothing"
        case "click" if action.button in ("right", "middle"):
            return f".{action.button}"
        case "scroll" if action.to is None:
            return ".into_view"
        case "press" | "wait" if action.on:
            return ".on"
        case "dialog" if not action.accept:
            return ".dismiss"
        case "dialog" if action.value is not None:
            return ".value"
        case "switch_tab" if action.tab in (None, -1):
            return ".newest"
    return ""


def request(action: Action) -> str:
    """`GET http://shop/orders?page=2`. The parameters are not encoded, so masking sees them."""
    url = action.url or "?"
    query = "&".join(
        f"{name}={text}"
        for name, value in (action.params or {}).items()
        for text in ([""] if value is None else texts(value))
    )
    joint = "&" if "?" in url else "?"
    return f"{(action.method or 'GET').upper()} {url}{joint + query if query else ''}"


def other_inputs(action: Action) -> dict[str, Value]:
    """What the action sends that its sentence does not tell, such as a request's body."""
    given = ((key, getattr(action, key)) for key in _UNSAID)
    return {key: exact(value) for key, value in given if value is not getattr(_BARE, key)}


def texts(value: object) -> list[str]:
    """An action's `value` as texts. A data row may give a number where text is typed."""
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [it if isinstance(it, str) else encode(exact(it)).decode() for it in items]


def quoted(texts: Iterable[str], language: Language = "en") -> str:
    words = _WORDS[language]
    return words["comma"].join(map(words["quoted"].format, texts))


class Expectation(NamedTuple):
    """The words around an expected value: "at least", then the value, then "± 0.5 kg"."""

    before: str
    # False where the words say it all: "something empty".
    shows_value: bool
    after: str

    def around(self, value: str) -> str:
        return f"{self.before} {value if self.shows_value else ''} {self.after}".strip()


def expectation(
    op: str | None,
    expected: Value,
    offset: Value = None,
    tolerance: Value = None,
    unit: str | None = None,
    language: Language = "en",
    options: Options = PLAIN,
) -> Expectation:
    """What a comparator asks for, worded to follow "expected"."""
    words = _WORDS[language]
    if expected is MISSING:
        return Expectation(words["unobserved"], False, "")
    is_keyword = type(expected) is bool or expected == "not null"
    if is_keyword and (asked := words.get(f"op.{op}.{str(expected).lower()}")):
        return Expectation(asked, False, "")
    after = []
    if offset is not None:
        amount = literal(offset)
        after += ["-" if amount[0] == "-" else "+", amount.lstrip("-")]
    if tolerance:
        after += ["±", literal(tolerance)]
    if unit:
        after.append(unit)
    for name in ("plus", "minus", "any_order", "ignore_case") if options is not PLAIN else ():
        if given := getattr(options, name):
            items = "" if given is True else literal(list(given))
            after.append(words[f"option.{name}"].format(items))
    before = "" if op is None or is_equality(op) else words.get(f"op.{op}", op)
    if f"op.{op}.dates" in words and (
        is_dated(expected) or any(name.startswith(DATE) for name in names_in(expected))
    ):
        before = words[f"op.{op}.dates"]
    return Expectation(before, expected is not UNSET, " ".join(after))


def difference(it: Difference, language: Language = "en") -> str:
    """`expected "EUR", got "USD"`. Its values must be masked already."""
    expected, actual = (literal(v, _LONGEST_PART, language) for v in (it.expected, it.actual))
    sort = "required" if it.sort == "missing" and it.expected is MISSING else it.sort
    return _WORDS[language][f"part.{sort}"].format(expected=expected, actual=actual)


def differences(found: Differences, observation: str, language: Language = "en") -> list[str]:
    """A line for each of the first few, with its path, and one that counts the others."""
    words = _WORDS[language]
    lines = [
        words["part.at"].format(joined(observation, written(it.place)), difference(it, language))
        for it in found.first[:_PARTS_TOLD]
    ]
    more = found.total - len(lines)
    return lines + [words["part.more"].format(more)] * (more > 0)


def is_equality(op: str | None) -> bool:
    return op in EQUALITIES


def check(check: Check, language: Language = "en") -> str:
    """What a check of a plan reads and expects, or nothing if it is open."""
    words = _WORDS[language]
    if check.unchecked is not None:
        return words["unchecked"].format(check.unchecked)
    if check.op is None:
        return ""
    source = check.read or words["unknown_value"]
    actual = source if isinstance(source, str) else read(source, language)
    expected: Value = None
    if check.expected_from is not None:
        value = words["reference"].format(check.expected_from)
    else:
        given = DEFAULT_EXPECTED.get(check.op, UNSET) if check.expected is UNSET else check.expected
        expected = given if given is UNSET else exact(given)
        value = literal(expected, language=language)
    margins = exact(check.offset), exact(check.tolerance), check.unit
    options = Options(check.ignore_case, check.any_order, False, *exact([check.plus, check.minus]))
    wanted = expectation(check.op, expected, *margins, language, options).around(value)
    return words["check"].format(
        words["numeric"].format(actual) if check.numeric else actual, wanted
    )


def literal(value: Value, limit: int | None = None, language: Language = "en") -> str:
    """An exact value on one line, with every digit. What JSON cannot hold reads as in Python."""
    if type(value) is int:
        return str(value)
    if value is MISSING or value is UNSET:
        return _WORDS[language]["absent"]
    if type(value) is dict and TAG in value and (real := restored(value)) is not value:
        text = repr(real) if isinstance(real, str | bytes) else str(real)
        return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"
    return shown(value[:limit] if type(value) is str else value, limit)
