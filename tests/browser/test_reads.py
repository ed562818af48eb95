import pytest

from ledger_core.drivers import ActionFailed, Unreadable
from ledger_core.model.plan import Locator
from tests.support.browsing import colours, picture, run_cases, sees, visitor

pytestmark = pytest.mark.anyio

PART = {"exact": False}
FIELD = "<input type=password value=hunter2 style='background:#0f0;border:0'>"


async def test_every_kind_of_read(user, site):
    url = site.page(
        """<title>Cart</title><h1 style="text-transform:uppercase"> your
        <i>cart</i><i hidden>!</i></h1><p id=none></p>
        <ul><li>$1.50<li hidden>$9<li>$2</ul><a href=/next>Next</a><input id=q value=" 3 ">
        <fieldset disabled><button>Pay</button></fieldset><label><input type=radio checked>A</label>
        <b role=switch aria-checked=false>Dark</b><select><option value=r>Red</select>""",
        at="/cart",
    )
    await user.goto(url + "?a=1")

    for get, on, value in [
        ("text", {"css": "h1"}, "YOUR CART"),
        ("text", {"css": "#none"}, ""),
        ("text", {"css": "select"}, "Red"),
        ("texts", {"css": "li"}, ["$1.50", "$2"]),
        ("numbers", {"role": "listitem"}, ["$1.50", "$2"]),
        ("number", {"css": "li", "nth": -1}, "$2"),
        ("number", {"css": "#q"}, " 3 "),
        ("count", {"css": "li"}, 2),
        ("count", {"css": "option"}, 1),
        ("count", {"css": "table"}, 0),
        ("visible", {"css": "li"}, True),
        ("visible", {"text": "$9"}, False),
        ("enabled", {"text": "Pay"}, False),
        ("enabled", {"css": "#q"}, True),
        ("checked", {"label": "A"}, True),
        ("checked", {"role": "switch"}, False),
        ("value", {"css": "#q"}, " 3 "),
        ("value", {"css": "select"}, "r"),
        ("url", None, url + "?a=1"),
        ("path", None, "/cart"),
        ("title", None, "Cart"),
    ]:
        assert await user.read(get, on) == value, (get, on)
    assert await user.read("attribute", {"text": "Next"}, attribute="href") == "/next"
    assert await user.read("attribute", {"text": "Next"}, attribute="rel") is None


async def test_a_count_or_a_list_by_a_part_also_takes_what_matches_whole(user, site):
    await user.goto(site.page("<a href=/1>Desk Lamp</a> <a href=/2>Desk Lamp Pro</a>"))
    lamps = {"role": "link", "name": "Desk Lamp", **PART}

    assert await user.read("count", lamps) == 2
    assert await user.read("texts", {"text": "Desk Lamp", **PART}) == ["Desk Lamp", "Desk Lamp Pro"]
    assert await user.read("text", lamps) == "Desk Lamp"


async def test_a_read_with_no_single_honest_answer_is_refused(user, site):
    with pytest.raises(Unreadable, match="blank"):
        await user.read("count", {"css": ".error"})
    await user.goto(
        site.page("""<h1>Shop</h1><h1 id=main>Cart</h1><p hidden>Saved</p><input value=x>
        <div style=height:0;overflow:hidden><i>Folded away</i></div>
        <b style=opacity:0>Sent</b><iframe hidden srcdoc=Hi></iframe>""")
    )

    for get, on, reason in [
        ("text", {"css": "h1"}, 'nth 0: <h1> "Shop"; nth 1: <h1#main> "Cart"'),
        ("text", {"css": "h1", "nth": 2}, "Without `nth`, 2 do"),
        ("text", {"css": "h2"}, "Nothing matches"),
        ("text", {"css": "p"}, "is hidden"),
        ("text", {"css": "b"}, "is hidden"),
        ("text", {"css": "i"}, "is hidden"),
        ("text", {"css": "input"}, "read its `value`"),
        ("checked", {"css": "input"}, "not a checkbox"),
        ("count", {"css": "li", "within": {"css": "ul"}}, 'Nothing matches .*"ul"'),
        ("visible", {"css": "li", "within": {"css": "h1"}}, "2 elements match"),
        ("visible", {"css": "li", "frame": {"css": "#pay"}}, 'Nothing matches .*"#pay"'),
        ("visible", {"text": "Hi", "frame": {"css": "iframe"}}, "is hidden"),
        ("count", {"css": "li", "frame": {"css": "#main"}}, "must be an iframe"),
        ("count", {"css": "li:nope"}, "cannot be used"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await user.read(get, on)
    assert await user.read("text", {"css": "h1", "nth": 1}) == "Cart"


async def test_whole_matches_win_and_parts_split_no_number_and_start_with_a_word(user, site):
    await user.goto(
        site.page("""<button id=a>Delete</button><button id=b>Delete all</button>
        <button id=c>Save draft</button><p id=d>Order 12 is invalid</p>
        <a id=e hidden>Menu</a><a id=f>Menu</a><p id=g>订单已提交。</p>
        <p id=h>a "b" &gt;&gt; 'c' / (d)* \\ 😀</p>
        <table><tr id=i><td>Mug<td>1<tr id=j><td>Travel Mug<td>2</table>
        <label for=k>Email address</label><input id=k class=wide>""")
    )

    for on, found in [
        ({"role": "button", "name": "delete"}, "a"),
        ({"role": "button", "name": "Save", **PART}, "c"),
        ({"text": "Order 12", **PART}, "d"),
        ({"text": "Menu"}, "f"),
        ({"text": "已提交", **PART}, "g"),
        ({"text": "a \"b\" >> 'c' / (d)* \\ 😀"}, "h"),
        ({"role": "row", "text": "Mug"}, "i"),
        ({"css": "tr", "text": "Travel", **PART}, "j"),
        ({"role": "button", "text": "Delete"}, "a"),
        ({"label": "Email", **PART, "css": ".wide", "within": {"css": "body"}}, "k"),
    ]:
        assert await user.read("attribute", on, attribute="id") == found, on
    for on in [{"text": "Order 1", **PART}, {"text": "valid", **PART}, {"text": "Save"}]:
        assert await user.read("visible", on) is False, on


async def test_frames_and_shadow_roots_are_read_and_acted_in(user, site):
    inner = site.page("<button onclick='this.textContent=`Paid`'>Pay</button>")
    outer = site.page(f"<iframe src={inner}></iframe>")
    await user.goto(
        site.page(f"""<button>Pay</button><iframe title=Card src={outer}></iframe>
        <div><template shadowrootmode=open><p>Deep</p></template></div>""")
    )
    frame = {"css": "iframe", "frame": {"css": "[title=Card]"}}

    await user.do("click", {"role": "button", "name": "Pay", "frame": frame})

    assert await user.read("text", {"css": "button", "frame": frame}) == "Paid"
    assert await user.read("text", {"css": "button"}) == "Pay"
    assert await user.read("text", {"css": "p"}) == "Deep"


async def test_settling_waits_for_chained_requests_so_that_a_late_error_is_seen(user, site):
    first, second = site.page(delay=0.2), site.page("No stock", delay=0.2)
    await user.goto(
        site.page(f"""<button onclick="fetch('{first}').then(() => fetch('{second}'))
        .then(answer => answer.text()).then(text => error.innerHTML = text)">Buy</button>
        <p id=error></p>""")
    )

    await user.do("click", {"text": "Buy"})

    assert await user.read("text", {"css": "#error"}) == "No stock"


async def test_a_long_poll_is_waited_for_once_and_an_event_stream_never(user, site):
    poll, events = site.hanging(), site.hanging()
    page = site.page(
        f"<script>fetch('{poll}?' + Math.random()); new EventSource('{events}')</script>"
    )
    await user.goto(page)
    user.hurry(0.5)

    await user.session.settle()
    [(kind, text)] = user.remarks()
    assert kind == "warning" and poll in text
    user.hurry(600)
    await user.goto(page)
    await user.session.settle()
    assert user.remarks() == []


async def test_requests_of_a_page_that_was_left_are_not_waited_for(user, site):
    hang = site.hanging()
    await user.goto(
        site.page(f"<script>fetch('{hang}', {{keepalive: true}}); fetch('{hang}')</script>")
    )
    await user.goto(site.page("Next"))

    assert (await user.read("text"), user.remarks()) == ("Next", [])


async def test_a_saved_banner_over_a_failed_post_comes_with_remarks(user, site):
    save = site.page(status=500, headers={"Cache-Control": "no-store"})
    await user.goto(
        site.page(f"""<link rel=icon href=/favicon.png><p id=out></p><button onclick="
        fetch('{save}', {{method: 'POST'}}).then(() => out.textContent = 'Saved');
        fetch('{site.redirect("ftp://127.0.0.1/")}').catch(() => 0); null.oops">Save</button>""")
    )

    await user.do("click", {"text": "Save"})

    assert await user.read("text", {"css": "#out"}) == "Saved"
    remarks = user.remarks()
    assert ("failed_request", f"POST {save} returned 500") in remarks
    assert sorted(kind for kind, _ in remarks) == ["failed_request"] * 2 + ["page_error"]
    assert user.remarks() == []


async def test_a_blank_text_is_not_visible_in_some_empty_element(user, site):
    await user.goto(site.page("<p>Hi</p><input>"))

    with pytest.raises(Unreadable, match="blank"):
        await user.read("visible", {"text": " "})


async def test_nothing_is_absent_from_the_browsers_error_page(user, site):
    with pytest.raises(ActionFailed, match=r"ERR_.*Check the address"):
        await user.goto(site.page(headers={"Content-Length": "1"}))

    with pytest.raises(Unreadable):
        await user.read("count", {"css": ".error"})


async def test_text_past_the_limit_is_refused_not_cut(driver, site):
    user = await visitor(driver, site.url, max_bytes=10)
    await user.goto(site.page("四个汉字"))

    with pytest.raises(Unreadable, match="over 10 bytes"):
        await user.read("text")
    await user.session.close()


async def test_a_screenshot_marks_the_element_and_covers_passwords_in_every_frame(user, site):
    await user.goto(
        site.page(f"""<div style=height:3000px></div><p>Total</p>{FIELD}
        <iframe src={site.page(FIELD)}></iframe><div style=height:9000px></div>
        <iframe loading=lazy src={site.hanging()}></iframe>""")
    )

    marked = colours(await user.session.screenshot(Locator(text="Total")))
    plain = colours(await user.session.screenshot(Locator(text="Not there")))

    assert "e6007e" in marked and "e6007e" not in plain
    assert "444444" in marked and "00ff00" not in marked
    assert "Total" in await user.session.snapshot()


async def test_a_page_with_no_frame_is_marked_and_covered_too(user, site):
    await user.goto(site.page("<div style=height:3000px></div><p>Total</p>"))
    image = await user.session.screenshot(Locator(text="Total"))
    assert "e6007e" in colours(image) and picture(image).width == 1280

    await user.goto(site.page(f"<div><template shadowrootmode=open>{FIELD}</template></div>"))
    assert "00ff00" not in colours(await user.session.screenshot(None))


async def test_a_snapshot_has_refs_and_no_password(user, site):
    frame = site.page("<input type=password value=in-the-frame>")
    await user.goto(
        site.page(f"""<title>Sign in</title><table><tr><td>Key <input id=key type=password></table>
        <input aria-label=User value=ann><button disabled>Go</button><iframe src={frame}></iframe>
        <button onclick="key.type = 'text'">Show</button>""")
    )
    await user.do("fill", {"css": "#key"}, value='top "secret"  word')
    await user.do("click", {"text": "Show"})

    snapshot = await user.session.snapshot()

    assert "secret" not in snapshot and "in-the-frame" not in snapshot
    assert 'title: "Sign in"' in snapshot and '- button "Go" [disabled] [ref=' in snapshot
    assert '"ann"' in snapshot


async def test_a_style_and_a_box_are_read_and_judged(driver, site, tmp_path):
    url = site.page("""<body style="margin: 0"><p id=a style="color: red; margin: 10px;
        width: 50.5px; height: 20px">Late</p>
        <iframe srcdoc="<body style='margin: 3px'><div id=b>In</div>"
        style="position: absolute; top: 100px; border: 2px solid"></iframe><p id=c hidden>""")

    def about(get, css, name, expected):
        check = sees(get, css, "eq", expected)
        return {**check, "read": {**check["read"], "property": name}}

    whole = {"x": 10, "y": 10, "width": 50.5, "height": 20, "right": 60.5, "bottom": 30}
    actions = [
        {"do": "goto", "url": url},
        {"do": "read", "get": "box", "on": {"css": "#a"}, "as": "a"},
    ]
    checks = [
        about("style", "#a", "color", "rgb(255, 0, 0)"),
        about("style", "#c", "display", "none"),
        about("box", "#b", "y", 105),
        about("box", "#a", None, whole),
        {"text": "width", "read": "a.width", "op": "gt", "expected": 50},
    ]
    cases = {"Styles": [{"actions": actions, "checks": checks}]}

    [step] = (await run_cases(driver, tmp_path, site.url, cases, seconds=30))["Styles"]

    assert [check.status for check in step.checks] == ["PASS"] * 5


async def test_the_background_of_plain_words_is_that_of_the_badge_around_them(user, site):
    red, clear = "rgb(255, 0, 0)", "rgba(0, 0, 0, 0)"
    await user.goto(
        site.page("""<style>div {background: red} button {background: none}</style>
        <div><i></i><span><b>Urgent</b></span></div><div><p>One</p><p>Two</p></div>
        <div><button>Save</button></div><span><span>Bare</span></span>""")
    )

    for text, colour in {"Urgent": red, "One": clear, "Save": clear, "Bare": clear}.items():
        assert await user.read("style", {"text": text}, property="background-color") == colour


async def test_a_style_or_box_that_has_no_value_is_refused(user, site):
    await user.goto(site.page("<h1>Title</h1><p hidden>"))

    for get, css, name, refusal in [
        ("style", "h1", "backgroundColor", "such as background-color"),
        ("style", "h1", "--unset", "no single value"),
        ("box", "p", None, "is hidden"),
    ]:
        with pytest.raises(Unreadable, match=refusal):
            await user.read(get, {"css": css}, property=name)


async def test_a_miss_of_any_kind_names_what_the_page_has(user, site):
    await user.goto(
        site.page("""<nav><a href=/>Save</a></nav><main><p class=flash-error data-testid=cart-total>
        Oops</p><input placeholder=Search><button aria-label=Close></button></main>""")
    )

    for on, told in [
        ({"role": "button", "name": "Save"}, '{"role":"link","name":"Save"}'),
        ({"label": "Search"}, '{"role":"textbox","name":"Search"}'),
        ({"text": "Close"}, '{"role":"button","name":"Close"}'),
        ({"role": "heading", "name": "Oops"}, '{"text":"Oops"}'),
        ({"test_id": "total"}, "cart-total"),
        ({"css": "main .error"}, ".flash-error"),
        ({"text": "Save", "within": {"role": "main"}}, "Without `within`, 1 would"),
    ]:
        with pytest.raises(Unreadable, match="Nothing matches") as miss:
            await user.read("text", on)
        assert told in str(miss.value)


async def test_lists_span_their_anchors_and_text_selectors_nest(user, site):
    rows = [("Mug", 2025), ("Cup", 2024), ("Jar", 2025)]
    await user.goto(site.page("<table>" + "".join(f"<tr><th>{a}<td>{b}" for a, b in rows)))
    of_2025 = {"role": "rowheader", "within": {"role": "row", "text": "2025"}}

    assert await user.read("texts", of_2025) == ["Mug", "Jar"]
    with pytest.raises(Unreadable, match="2 elements match"):
        await user.read("text", of_2025)
    for css, texts in {
        'tr:has(td:has-text("2025")) th': ["Mug", "Jar"],
        'tr:not(:has-text("Mug")):has(> td:text-is("2025")) > th': ["Jar"],
        'th:has(+ td:text("2024"))': ["Cup"],
        ':is(th:text("Mug"), th:text("Cup")):visible': ["Mug", "Cup"],
    }.items():
        assert await user.read("texts", {"css": css}) == texts


async def test_a_reviewer_is_told_what_stands_around_a_value(driver, site):
    user = await visitor(driver, site.url, for_review=True)
    rows = "<tr><td>Mug<td id=mug>$3<tr><td>Pot<td>$9"
    html = f"<h2>Cart</h2><p>Total: <b>$12</b></p><table><tr><th>Item<th>Price{rows}</table>"
    await user.goto(
        site.page(f"{html}<script>document.documentElement.className = 'dark'</script>")
    )

    total, price = [(await user.reading("text", {"css": it})).context for it in ("b", "#mug")]
    await user.session.close()

    assert total == {"around": "Total: $12", "heading": "Cart", "titles": "Total: | Cart"}
    assert (price["label"], price["place"]) == ("Price", [1, 2])
