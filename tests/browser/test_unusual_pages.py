"""Pages whose scripts or markup change what the reader takes for granted."""

import msgspec
import pytest

from ledger_core.drivers import NotDispatched, Unreadable
from ledger_core.model.plan import Read
from tests.support.browsing import visitor
from trials.parts.sweep import Sweep

pytestmark = pytest.mark.anyio

ORDER = "<h2>Order</h2><p class=state>Declined</p><label>Name <input value=Mug></label>"
# As frameworks do that imitate a shadow root.
HIDES_ITS_PARTS = """<script>for (const [name, value] of Object.entries(
    {childNodes: [], textContent: "", firstElementChild: null}))
    Object.defineProperty(%s, name, {get: () => value})</script>"""
FIELDS = "".join(
    f"<input name={name}>"
    for name in ("nodeType", "parentElement", "parentNode", "childNodes", "textContent")
)
PAGES = {
    "a component hides its parts": f"<x-y id=box>{ORDER}</x-y>" + HIDES_ITS_PARTS % "box",
    "all elements hide theirs": ORDER + HIDES_ITS_PARTS % "Element.prototype",
    "fields are named like properties": f"<form>{FIELDS}{ORDER}</form>",
    "globals are taken": f"{ORDER}<script>const CSS = 1, getComputedStyle = 2, Node = 3</script>",
    "beside the body": f"<div id=box>{ORDER}</div><script>document.body.after(box)</script>",
    "a cell has no row": f"""<div id=box>{ORDER}</div><script>box.attachShadow({{mode: "open"}})
        .appendChild(document.createElement("td")).append(document.createElement("slot"))</script>""",
}


@pytest.fixture
async def user(driver, site):
    user = await visitor(driver, site.url, for_review=True)
    yield user
    await user.session.close()


@pytest.mark.parametrize("html", PAGES.values(), ids=PAGES)
async def test_what_is_drawn_is_read(user, site, html):
    await user.goto(site.page(html))

    state = await user.reading("text", await user.ref('"Declined"'))
    field = (await user.prepare("click", await user.ref('textbox "Name"'))).action.on

    assert (state.value, state.context["heading"]) == ("Declined", "Order")
    assert await user.read("text") == "Order Declined Name"
    assert await user.read("value", msgspec.to_builtins(field)) == "Mug"


async def test_an_error_in_surroundings_or_suggestions_does_not_cost_the_reading(user, site):
    used = "Array.prototype.findLast = Node.prototype.compareDocumentPosition"
    breaks = f"<script>{used} = () => {{ throw Error('no') }}</script>"
    url = site.page(ORDER + breaks)
    await user.goto(url)

    state = await user.reading("text", {"css": "p"})

    assert (state.value, state.context) == ("Declined", {})
    assert await user.read("count", {"text": "Paid"}) == 0
    with pytest.raises(Unreadable, match="Nothing matches"):
        await user.read("text", {"text": "Paid"})
    # The sweep still gets to hear of it.
    await (sweep := Sweep(user, 1)).page(url)
    assert {kind for kind, _ in sweep.faults} == {"exception"}


async def test_half_a_character_is_never_handed_on(user, site):
    await user.goto(
        site.page(
            f"""<ul><li>{"a" * 299}&#x1F600; <button>Go</button></ul><p id=cut></p>
            <script>document.title = cut.textContent = "Hi \\ud83d"</script>"""
        )
    )

    assert await user.read("text", {"css": "p"}) == "Hi \ufffd"
    assert (await user.session.snapshot()).count("Hi \ufffd") == 2
    assert (await user.prepare("click", {"role": "button"})).row == "a" * 299


async def test_a_plain_text_with_a_number_can_be_pointed_at(user, site):
    await user.goto(site.page("<div>Total 50</div><div>Page</div>"))

    intent = await user.prepare("hover", await user.ref("Total 50"))

    assert intent.names == ("Total 50",)


async def test_a_time_is_not_located_by_what_it_says(user, site):
    page = "<h1>Order</h1><p>Sent <x-when datetime=x title='{0}' aria-label='{0}'>{1}</x-when></p>"
    await user.goto(site.page(page.format("Jan 3, 2:52 AM UTC", "now")))
    on = (await user.prepare("hover", await user.ref('"now"'))).action.on

    await user.goto(site.page(page.format("Feb 4, 1:10 PM CET", "yesterday")))

    assert await user.read("text", msgspec.to_builtins(on)) == "yesterday"


async def test_a_page_s_text_has_all_options_of_an_open_list(user, site):
    options = "<option>View<option selected>Add<option hidden>Own<option>Delete"
    await user.goto(
        site.page(f"Rights<select multiple>{options}</select><select>{options}</select>")
    )

    assert await user.read("text") == "Rights View Add Delete Add"
    assert await user.read("texts", {"css": "select"}) == ["Add", "Add"]


async def test_a_button_that_is_hidden_only_from_screen_readers_is_clicked_by_its_ref(user, site):
    button = "<button onclick='document.title = 1'>Next</button>"
    await user.goto(site.page(f"<div aria-hidden=true>{button}</div>"))

    await user.do("click", await user.ref("button"))

    assert await user.read("title") == "1"


async def test_the_snapshot_has_no_inner_field_and_no_level_that_is_not_a_number(user, site):
    inner = "<input aria-hidden=true value=n style='opacity:0'>"
    await user.goto(site.page(f"<div role=heading>Zone</div>{inner}"))

    assert (await user.session.snapshot()).splitlines()[2:] == [
        '- heading "Zone" [level=2] [ref=e1]'
    ]


async def test_a_text_that_is_changed_and_then_replaced_is_no_error_of_the_page(user, site):
    script = "this.firstChild.data = 'Saving'; this.replaceChildren('Saved')"
    await user.goto(site.page(f'<button onclick="{script}">Save</button>'))

    await user.do("click", {"text": "Save"})

    assert (await user.read("text", {"role": "button"}), user.remarks()) == ("Saved", [])


DROP_DOWN = """<ul role=listbox><li role=option onclick="out.innerText = 'Other'">Blue</ul>
<div role=combobox aria-label=Colour aria-expanded=false
  onclick="setTimeout(() => { list.hidden = false; this.ariaExpanded = true }, 100)">Choose</div>
<ul role=listbox id=list hidden onclick="out.innerText = event.target.innerText">
<li role=option>Blue<li role=option>Red</ul><p id=out>"""


async def test_select_opens_a_scripted_drop_down_and_takes_its_own_option(user, site):
    await user.goto(site.page(DROP_DOWN))

    await user.do("select", {"label": "Colour"}, value="Blue")
    chosen = await user.read("text", {"css": "#out"})
    await user.do("select", {"label": "Colour"}, value="Red")

    assert (chosen, await user.read("text", {"css": "#out"})) == ("Blue", "Red")
    with pytest.raises(NotDispatched, match='shows 0 options named "Green"'):
        await user.do("select", {"label": "Colour"}, value="Green")


@pytest.mark.parametrize(
    ("html", "is_certain"),
    [
        ('<div class="flash flash-error">Name is taken</div>', False),
        ("<p id=errorExplanation>Name is taken", False),
        ("<p class=error hidden>Name is taken</p><p class=error></p><p class=terror>Film", True),
        ("<h4 class=error>Danger zone</h4><div class=error-boundary>Name <input></div>", True),
    ],
)
async def test_no_alert_is_no_proof_where_the_markup_names_an_error(user, site, html, is_certain):
    await user.goto(site.page(html))

    reading = await user.reading("visible", {"role": "alert"})

    assert (reading.value, reading.unseen is None) == (False, is_certain)


async def test_the_texts_of_fields_are_what_they_hold_but_never_a_password(user, site):
    html = "<input value=ann><input><input type=password value=hunter22><input type=checkbox>"
    await user.goto(site.page(html))

    assert await user.read("texts", {"css": "input"}) == ["ann", "", "••••", ""]


async def test_a_badge_after_words_is_a_text_of_its_own(user, site):
    html = "<p>Added now <span style=padding:2px>Private</span><p>Do not <span>delete</span>"
    await user.goto(site.page(html))

    assert [await user.read("count", {"text": it}) for it in ("Private", "delete")] == [1, 0]


async def test_a_filter_beside_a_ref_is_refused_and_not_ignored(user, site):
    await user.goto(site.page("<ul><li><a href=/>mug</a> Private<li><a href=/>pot</a></ul>"))
    link, row = await user.ref('link "mug"'), await user.ref("listitem")

    for on in ({**link, "within": row}, {"role": "link", "within": {**row, "text": "Private"}}):
        with pytest.raises(Unreadable, match="ref"):
            await user.session.durable(msgspec.convert({"get": "texts", "on": on}, Read))
