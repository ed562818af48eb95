import msgspec
import pytest

from ledger_core.drivers import NotDispatched, Unreadable
from ledger_core.model.locators import weakness
from ledger_core.model.plan import Locator, Read

pytestmark = pytest.mark.anyio


async def durable(user, get, on):
    read = await user.session.durable(msgspec.convert({"get": get, "on": on}, Read))
    return msgspec.to_builtins(read.on)


def orders(number, rows):
    cells = "".join(
        f"""<tr id=row-{number + n}><td>{name}<td>{price}<td>
        <button id=b{number + n} onclick="document.title = '{name}'">Remove</button>"""
        for n, (name, price) in enumerate(rows)
    )
    return f"<table>{cells}</table><a href=/o/{number} data-testid=o-{number}>Invoice {number}</a>"


async def test_refs_become_locators_that_outlive_other_ids_and_another_order(user, site):
    await user.goto(site.page(orders(1041, [("Mug", "$18"), ("Kettle", "$64")]), at="/cart"))
    remove = (await user.prepare("click", await user.ref('button "Remove"', 1))).action.on
    invoice = (await user.prepare("click", await user.ref("link"))).action.on
    price = await durable(user, "number", await user.ref('cell "$64"'))

    await user.goto(site.page(orders(7788, [("Kettle", "$70"), ("Mug", "$64")]), at="/cart"))
    await user.do("click", msgspec.to_builtins(remove))

    assert await user.read("title") == "Kettle"
    assert await user.read("text", msgspec.to_builtins(invoice)) == "Invoice 7788"
    assert await user.read("number", price) == "$70"


@pytest.mark.parametrize(
    ("before", "after"),
    [("Paid", "Declined"), ("19.99", "24.50"), ("已支付", "失败")],
)
async def test_a_value_is_never_located_by_itself(user, site, before, after):
    shapes = [
        "<p id='status-{0}' data-testid='{0}' class='badge-{0}' title='{0}'>{0}</p><p>{1}</p>",
        "<h2>{0}</h2><h2>{1}</h2>",
        "<dl><dt>State<dd>{0}<dt>Before<dd>{1}</dl>",
        "<ul><li><b>Mug</b><a href='/{0}' aria-label='Is {0}'>{0}</a><li><b>Cup</b><a>{1}</a></ul>",
    ]
    for shape in shapes:
        await user.goto(site.page(shape.format(before, "other")))
        lines = [line for line in (await user.session.snapshot()).splitlines() if before in line]
        on = await durable(user, "text", await user.ref(lines[0].split("[ref")[0].strip()))

        await user.goto(site.page(shape.format(after, before)))

        assert await user.read("text", on) == after, on


async def test_the_plainest_lasting_locator_is_chosen(user, site):
    frame = site.page("<label>Card <input></label>")
    await user.goto(
        site.page(f"""<button data-testid=buy>Buy</button><button id=:r1:>Delete</button>
        <label>Password <input type=password></label><p id=total>Total: 5</p>
        <nav aria-label=Top><a href=/>Home</a></nav><footer><a href=/>Home</a></footer>
        <iframe title=Payment src={frame}></iframe>""")
    )
    top = {"role": "navigation", "name": "Top"}

    for line, get, expected in [
        ('"Buy"', "enabled", {"test_id": "buy"}),
        ('"Delete"', "enabled", {"role": "button", "name": "Delete"}),
        ('textbox "Password"', "value", {"role": "textbox", "name": "Password"}),
        ("Total", "number", {"css": "#total"}),
        ('"Home"', "visible", {"role": "link", "name": "Home", "within": top}),
    ]:
        assert await durable(user, get, await user.ref(line)) == expected
    card = (await user.do("fill", await user.ref('textbox "Card"'), value="4242")).action.on
    assert card.frame.css == 'iframe[title="Payment"]'
    assert await user.read("value", msgspec.to_builtins(card)) == "4242"
    links = await durable(user, "count", {"css": "a", "within": await user.ref("navigation")})
    assert links == {"css": "a", "within": top}


async def test_a_list_is_not_located_by_the_items_that_are_counted(user, site):
    lists = "<ul>{}</ul><ul><li>Other</ul>"
    await user.goto(site.page(lists.format("<li>Mug<li>Cup")))
    items = await durable(user, "count", {"css": "li", "within": await user.ref("- list ")})

    await user.goto(site.page(lists.format("")))

    assert await user.read("count", items) == 0


async def test_a_vanished_control_is_not_replaced_by_one_with_a_longer_name(user, site):
    await user.goto(site.page("<button>Delete</button><button>Delete all</button>"))
    ref = await user.ref('"Delete"')
    recorded = msgspec.to_builtins((await user.prepare("click", ref)).action.on)

    await user.goto(site.page("<button>Delete all</button>"))

    with pytest.raises(NotDispatched, match="is gone"):
        await user.do("click", ref)
    with pytest.raises(Unreadable, match="Nothing matches"):
        await user.read("enabled", recorded)


def shelf(books, look="green"):
    cards = "".join(
        f"""<div class="{look} book{" sale" * (price < 5)}"><div><a class="name" href=#>{name}</a>
        </div><span class=tw-bold>{price}</span></div>"""
        for name, price in books
    )
    rows = "".join(f"<tr><td>{name}<td>{price}" for name, price in books)
    return f"""<main><h1>Books</h1><div id=shelf>{cards}<div class=pager>Next</div></div>
    <table><tr><th>Name<th>Price{rows}</table></main><a class=name href=#>Imprint</a>"""


async def test_a_list_read_by_one_ref_takes_all_its_like_in_a_later_run(user, site):
    await user.goto(site.page(shelf([("Emma", 3), ("Ulysses", 9), ("Dune", 4)])))
    reads = [
        ("count", "[items=3]", 0, 4),
        ("count", "    - generic [ref", 0, 4),
        ("texts", 'link "Ulysses"', 0, ["Iliad", "Emma", "Kim", "Beloved"]),
        ("numbers", ': "9"', 0, ["7", "2", "8", "6"]),
        ("count", "- table", 0, 4),
        ("count", "- row ", 2, 4),
        ("numbers", 'cell "3"', 0, ["7", "2", "8", "6"]),
    ]
    stored = [await durable(user, get, await user.ref(line, n)) for get, line, n, _ in reads]

    await user.goto(site.page(shelf([("Iliad", 7), ("Emma", 2), ("Kim", 8), ("Beloved", 6)])))

    for (get, _, _, expected), on in zip(reads, stored, strict=True):
        assert await user.read(get, on) == expected, on


async def test_a_value_without_a_role_is_stored_by_what_outlasts_a_theme(user, site):
    def themed(colour, hashed, wrap):
        return f"""<main>{wrap}<div class="{colour} notice"><p>Saved</p></div>
        <div class="{colour} {hashed} state">Open</div>
        <h2>Owner</h2><div class={hashed}>ann</div>"""

    await user.goto(site.page(themed("green", "css-abcxyz", "")))
    values = ["Saved", "Open", "ann"]
    stored = [await durable(user, "text", await user.ref(f'"{it}"')) for it in values]

    await user.goto(site.page(themed("blue", "css-qrstuv", "<div>Banner</div><div>")))

    assert [await user.read("text", on) for on in stored] == values
    assert not any(weakness(msgspec.convert(on, Locator)) for on in stored), stored


async def test_what_reads_the_same_on_the_next_page_keeps_its_ref_and_nothing_else(user, site):
    menu = (
        "<nav><a href=/a>Orders</a></nav><p>{0}<button>Delete</button><p>{1}<button>Delete</button>"
    )
    await user.goto(site.page(menu.format("Mug", "Cup")))
    link, delete = await user.ref('"Orders"'), await user.ref('"Delete"')

    await user.goto(site.page(menu.format("Jar", "Pot")))

    assert await user.ref('"Orders"') == link
    assert (await user.prepare("click", link)).names == ("Orders",)
    with pytest.raises(NotDispatched, match=r'is gone\. It was .*"name":"Delete"'):
        await user.do("click", delete)


async def test_a_field_keeps_its_ref_on_a_form_that_is_opened_again(user, site):
    await user.goto(site.page("<label>Title <input></label>"))
    field = await user.ref('textbox "Title"')

    await user.goto(site.page("<label>Title <input value=Setup></label>"))

    assert await user.ref('textbox "Title"') == field


async def test_a_row_is_not_told_by_the_month_of_its_date(user, site):
    rows = "<ul><li><b>v1</b> <i>Mar 3, 2027</i><button>Edit</button><li><button>Edit</button>"
    await user.goto(site.page(rows))

    on = (await user.prepare("click", await user.ref('"Edit"'))).action.on

    assert on.within == Locator(role="listitem", text="v1")


async def test_a_part_that_some_items_lack_is_counted_but_not_read_for_the_list(user, site):
    await user.goto(site.page("<ul><li>Mug <b class=due>v1</b><li>Cup <b class=due>v1</b><li>Jar"))
    part = await user.ref('"v1"')

    assert await user.read("count", await durable(user, "count", part)) == 2
    with pytest.raises(Unreadable, match="Only 2 of 3 items"):
        await durable(user, "texts", part)


async def test_the_only_card_of_a_list_is_reached_by_its_ref(user, site):
    card = "<div class=card><a href=#>Fix it</a><div>opened <time>2 hours ago</time></div></div>"
    await user.goto(site.page(f"<div id=cards>{card}</div>"))

    on = await durable(user, "visible", await user.ref("- generic [ref"))

    assert "card" in await user.read("attribute", on, attribute="class")
    assert "ago" not in str(await durable(user, "visible", await user.ref("- generic [ref", 1)))


async def test_an_action_takes_its_one_target_from_any_match_of_within(user, site):
    await user.goto(site.page("<nav><a href=#a>Orders</a></nav><nav><a href=#b>Help</a></nav>"))
    on = {"role": "link", "name": "Help", "within": {"role": "navigation"}}

    assert (await user.prepare("click", on)).names == ("Help",)


async def test_a_part_of_an_inner_row_is_read_for_each_item_around_it(user, site):
    people = "".join(
        f"<div class=user><h3>{name}</h3><div class=facts><span class=fact><i></i><a href=#>"
        f"{name}@x.test</a></span><span class=fact><i></i>Joined</span></div></div>"
        for name in ("ann", "bob", "cy")
    )
    await user.goto(site.page(f"<main>{people}</main>"))

    on = await durable(user, "texts", await user.ref('"ann@x.test"'))

    assert await user.read("texts", on) == ["ann@x.test", "bob@x.test", "cy@x.test"]


@pytest.mark.parametrize(
    ("table", "row", "header", "cell"),
    [
        ("table", "tr", "th", "td"),
        ("div role=grid", "div role=row", "div role=columnheader", "div role=gridcell"),
    ],
)
async def test_a_cell_is_known_by_its_columns_header(user, site, table, row, header, cell):
    def tagged(tag, texts):
        return "".join(f"<{tag}>{it}</{tag.split()[0]}>" for it in texts)

    def listing(heads, *rows):
        lines = [tagged(header, heads), *(tagged(cell, it) for it in rows)]
        return site.page(f"<input aria-label=State>{tagged(table, [tagged(row, lines)])}")

    await user.goto(listing(["Name", "State"], ["Mug", "New"], ["Pot", "Used"]))
    ref = await user.ref('cell "Used"')
    one, each = await durable(user, "text", ref), await durable(user, "texts", ref)
    await user.goto(listing(["State", "Tax", "Name"], ["Old", "0", "Pot"], ["Fair", "0", "Mug"]))

    assert await user.read("text", one) == "Old", one
    assert await user.read("texts", each) == ["Old", "Fair"], each
    assert await user.read("count", {"label": "State"}) == 1
    with pytest.raises(Unreadable, match=r'The page has \{"role":"cell","label":"Tax"'):
        await user.read("text", {"label": "Tax"})


async def test_a_grids_column_is_named_by_the_lowest_of_its_headers(user, site):
    def row(role, *texts):
        cells = (f"<b role={role} aria-colindex={n}>{it}</b>" for n, it in enumerate(texts, 1))
        return f"<div role=row>{''.join(cells)}</div>"

    headers = row("columnheader", "Run", "") + row("columnheader", "Name", "State")
    await user.goto(site.page(f"<div role=grid>{headers}{row('gridcell', 'Mug', 'New')}</div>"))

    assert await user.read("texts", {"role": "gridcell", "label": "Name"}) == ["Mug"]


async def test_a_section_runs_from_its_heading_to_the_next_that_is_as_high(user, site):
    html = "<h2>Drafts</h2><p>a<h3>Old</h3><p>b<div><h2>Sent:</h2><p>c</div><p>d"
    await user.goto(site.page(html))

    selectors = ['p:under("drafts")', "p:under(Old)", 'div:under("Sent")', 'p:not(:under("Sent"))']
    found = [await user.read("texts", {"css": it}) for it in selectors]

    assert found == [["a", "b"], ["b"], ["Sent: c"], ["a", "b"]]


async def test_a_column_is_found_beside_its_sorting_and_also_if_it_heads_the_rows(user, site):
    header = "<th><div><span>2</span></div><a href=?o=1>Name</a><th>State"
    await user.goto(site.page(f"<table><tr>{header}<tr><th scope=row>Mug<td>New</table>"))

    assert await user.read("texts", {"role": "cell", "label": "Name"}) == ["Mug"]
    assert await user.read("texts", {"role": "cell"}) == ["New"]


async def test_the_like_of_a_part_of_a_path_is_that_part_of_each_item(user, site):
    item = "<li><p><a class=name href=/>ann</a> / <a class=name href=/>{}</a></p>"
    await user.goto(site.page(f"<ul>{item.format('mill')}{item.format('barn')}</ul>"))

    each = await durable(user, "texts", await user.ref('link "mill"'))

    assert await user.read("texts", each) == ["mill", "barn"], each
