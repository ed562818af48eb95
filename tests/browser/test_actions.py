from decimal import Decimal

import pytest

from ledger_core.drivers import ActionFailed, NotDispatched, OutcomeUnknown

pytestmark = pytest.mark.anyio

OUT = {"css": "#out"}
SAY = "<p id=out>nothing</p><script>say = text => out.textContent = text</script>"


def button(name):
    return {"role": "button", "name": name}


async def test_a_form_is_filled_and_sent_and_each_action_is_worded(user, site, tmp_path):
    (tmp_path / "cv.txt").write_text("my life")
    site.page("<h1>Thanks</h1>", at="/send")
    form = site.page("""<form method=post action=/send enctype=multipart/form-data>
        <label>Price <input name=price></label>
        <label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
        <select name=extra multiple id=extras><option>Jam<option value=h>Honey<option>Salt</select>
        <label><input type=checkbox name=gift> Gift</label>
        <label><input type=checkbox name=news checked> News</label>
        <label>CV <input type=file name=cv hidden></label><button>Send</button></form>""")

    intents = [
        await user.do("goto", url=form),
        await user.do("fill", {"label": "Price"}, value=Decimal("1.50")),
        await user.do("select", {"label": "Size"}, value="Large"),
        await user.do("select", {"css": "#extras"}, value=["Jam", "h"]),
        await user.do("check", {"label": "Gift"}),
        await user.do("uncheck", {"label": "News"}),
        await user.do("upload", {"label": "CV"}, value=str(tmp_path / "cv.txt")),
        await user.do("hover", button("Send")),
        await user.do("press", {"label": "Price"}, key="Enter"),
    ]

    assert await user.read("text", {"role": "heading"}) == "Thanks"
    [(_, sent)] = site.posted()
    values = [part.split("\r\n")[0] for part in sent.split("\r\n\r\n")[1:]]
    assert values == ["1.50", "l", "Jam", "h", "on", "my life"]
    assert [(intent.description, intent.changes_state) for intent in intents] == [
        (f"Open {form}", False),
        ('Type "1.50" into the field labelled "Price"', True),
        ('Select "Large" in the field labelled "Size"', True),
        ('Select "Jam", "h" in the element matching "#extras"', True),
        ('Tick the field labelled "Gift"', True),
        ('Untick the field labelled "News"', True),
        ('Upload "cv.txt" to the field labelled "CV"', True),
        ('Hover over the button "Send"', False),
        ('Press Enter in the field labelled "Price"', True),
    ]
    assert {intent.url for intent in intents} == {form}


async def test_double_clicks_keys_and_upload_buttons_reach_the_page(user, site, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    await user.goto(
        site.page(f"""{SAY}<body onkeydown="say(event.key)"><b ondblclick="say('twice')">Edit</b>
        <input id=f type=file hidden onchange="say(f.files[0].name)">
        <button onclick="f.click()">Attach</button>""")
    )

    await user.do("dblclick", {"text": "Edit"})
    assert await user.read("text", OUT) == "twice"
    await user.do("press", key="Escape")
    assert await user.read("text", OUT) == "Escape"
    await user.do("upload", button("Attach"), value=[str(tmp_path / "a.txt")])
    assert await user.read("text", OUT) == "a.txt"
    inline = {"name": "b.txt", "type": "text/plain", "body": "b"}
    await user.do("upload", button("Attach"), value=[inline])
    assert await user.read("text", OUT) == "b.txt"
    inline = {"name": "c.png", "type": "image/png", "base64": "iVBORw=="}
    await user.do("upload", button("Attach"), value=[inline])
    assert await user.read("text", OUT) == "c.png"


async def test_back_and_reload_move_through_history(user, site):
    await user.goto(site.page("first", at="/first"))
    with pytest.raises(NotDispatched, match="no earlier page"):
        await user.do("back")
    await user.goto(site.page("second"))
    await user.do("back")
    site.page("first, changed", at="/first")
    await user.do("reload")

    assert await user.read("text") == "first, changed"


async def test_an_action_waits_for_a_target_that_arrives_and_is_enabled_late(user, site):
    await user.goto(
        site.page(f"""{SAY}<script>
        setTimeout(() => document.body.insertAdjacentHTML("beforeend",
          `<button id=b disabled onclick="setTimeout(say, 200, 'Done')">Go</button>`), 150);
        setTimeout(() => b.disabled = false, 300)</script>""")
    )

    await user.do("click", button("Go"))
    await user.do("wait", {"text": "Done"})

    assert await user.read("text", OUT) == "Done"


async def test_if_present_acts_on_what_is_there_and_skips_what_is_not(user, site):
    await user.goto(site.page("<button onclick=this.remove()>Accept cookies</button>"))

    assert await user.do("click", button("Accept cookies"), if_present=True)
    assert await user.do("click", button("Accept cookies"), if_present=True, seconds=0) is None


async def test_elements_that_read_alike_are_told_apart_by_the_text_near_them(user, site):
    await user.goto(site.page("<p>Mug <button>Edit</button><p>Pot <button>Edit</button>"))

    with pytest.raises(NotDispatched, match=r'near "Mug Edit"; nth 1: .* near "Pot Edit"'):
        await user.do("click", button("Edit"))


async def test_what_cannot_be_done_is_refused_with_its_reason_and_leaves_no_trace(user, site):
    await user.goto(
        site.page(f"""{SAY}<button onclick=say(1)>Twin</button><button onclick=say(1)>Twin</button>
        <button disabled>Pay</button><b hidden>Ghost</b><p>Nothing to delete</p>
        <button>Following</button><input id=fixed readonly>
        <select><option>Red</select><iframe></iframe>""")
    )
    with pytest.raises(NotDispatched, match=r'2 elements match .* nth 1: <button> "Twin"'):
        await user.do("click", button("Twin"))
    for action, on, fields, reason in [
        ("click", {"css": "p["}, {}, "cannot be used"),
        ("click", {"role": "buton"}, {}, "not an ARIA role"),
        ("click", {"name": "Pay"}, {}, "needs a `role`"),
        ("click", {}, {}, "A locator needs"),
        ("click", None, {}, "needs `on`"),
        ("click", {"css": "iframe"}, {}, "is a frame"),
        ("click", {"ref": "e1"}, {}, "no ref"),
        ("fill", OUT, {"value": "x"}, "not a field of that kind"),
        ("press", None, {"key": "Entr"}, "no such key"),
        ("upload", OUT, {"value": "/no/such/file"}, "no file"),
        ("switch_tab", None, {"tab": 3}, "no tab 3"),
        ("close_tab", None, {}, "only tab"),
    ]:
        with pytest.raises(NotDispatched, match=reason):
            await user.do(action, on, **fields)
    user.hurry(0.1)
    for action, on, fields, reason in [
        ("click", button("Refund"), {}, 'Nothing matches the button "Refund"'),
        ("click", {**button("Follow"), "exact": False}, {}, "Nothing matches"),
        ("click", {"text": "Delete", "exact": False}, {}, "except words in other text"),
        ("click", button("Pay"), {}, "is disabled"),
        ("click", {"text": "Ghost"}, {}, "is hidden"),
        ("fill", {"css": "#fixed"}, {"value": "x"}, "is read-only"),
        ("select", {"css": "select"}, {"value": "Blue"}, 'no option "Blue". It has "Red"'),
        ("wait", {"text": "Ghost"}, {}, "not visible"),
    ]:
        with pytest.raises(NotDispatched, match=reason):
            await user.do(action, on, **fields)

    assert await user.read("text", OUT) == "nothing"


async def test_a_click_that_times_out_under_an_overlay_was_not_dispatched(user, site):
    await user.goto(
        site.page(f"{SAY}<button onclick=say(1)>Buy</button><div style='position:fixed;inset:0'>")
    )
    user.hurry()

    with pytest.raises(NotDispatched, match="could not be done within 1 s"):
        await user.do("click", button("Buy"))
    assert await user.read("text", OUT) == "nothing"


async def test_a_hanging_get_fails_and_a_hanging_post_is_unknown_and_the_tab_lives_on(user, site):
    hang = site.hanging()
    await user.goto(site.page(f"<form method=post action={hang}><button>Pay</button></form>"))
    user.hurry(3)

    with pytest.raises(OutcomeUnknown, match="no answer within 3 s"):
        await user.do("click", button("Pay"))
    assert await user.read("text") == "Pay"
    user.hurry()
    with pytest.raises(ActionFailed, match="no answer within 1 s"):
        await user.goto(hang)
    assert len(site.posted()) == 1


async def test_a_dialog_gets_the_armed_answer_once_and_others_are_dismissed(user, site):
    await user.goto(
        site.page(f"""{SAY}<button onclick="say(confirm('Delete it?'))">Delete</button>
        <button onclick="say(prompt('Name?'))">Name</button>""")
    )

    await user.do("dialog")
    await user.do("click", button("Delete"))
    assert (await user.read("text", OUT), user.remarks()) == ("true", [])
    await user.do("click", button("Delete"))
    assert await user.read("text", OUT) == "false"
    assert user.remarks() == [("dialog", "An unexpected confirm dialog was dismissed: Delete it?")]
    await user.do("dialog", value="Ann")
    await user.do("click", button("Name"))
    assert await user.read("text", OUT) == "Ann"


async def test_a_new_tab_becomes_active_and_closing_it_returns_to_the_one_before(user, site):
    slow = site.page("<title>Help</title><button onclick=window.close()>Done</button>", delay=0.3)
    await user.goto(
        site.page(f"""<title>Home</title><a href={slow} target=_blank>Help</a>
        <button onclick="window.open('{slow}')">Pop</button>""")
    )

    await user.do("click", {"role": "link", "name": "Help"})
    assert await user.read("title") == "Help"
    await user.do("switch_tab", tab=0)
    assert await user.read("title") == "Home"
    await user.do("switch_tab", tab=-1)
    await user.do("close_tab")
    await user.do("click", button("Pop"))
    await user.do("click", button("Done"))
    await user.do("wait", button("Pop"))
    assert await user.read("title") == "Home"


@pytest.mark.parametrize("how", [{"modifiers": ("ControlOrMeta",)}, {"button": "middle"}])
async def test_a_tab_that_a_gesture_opens_is_waited_for(user, site, how):
    slow = site.page("<title>Help</title>", delay=0.5)
    await user.goto(site.page(f"<title>Home</title><a href={slow}>Help</a>"))

    await user.do("click", {"role": "link"}, **how)

    assert await user.read("title") == "Help"


async def test_a_tab_that_opens_late_is_followed_and_a_download_opens_none(user, site):
    receipt, slow = site.page("<title>Receipt</title>", delay=0.2), site.page(delay=0.2)
    file = site.page(headers={"Content-Disposition": "attachment; filename=a.txt"})
    await user.goto(
        site.page(f"""<title>Home</title><a href={file} target=_blank>Export</a>
        <button onclick="fetch('{slow}').then(() => window.open('{receipt}'))">Print</button>""")
    )
    user.hurry(600)

    await user.do("click", {"text": "Export"})
    await user.do("wait", {"text": "Print"})
    await user.do("click", {"text": "Print"})

    assert await user.read("title") == "Receipt"


async def test_what_goes_into_a_password_field_is_secret_before_it_is_typed(user, site):
    await user.goto(
        site.page("""<input placeholder=User><label>PIN <input id=pin type=password></label>
        <button onclick="pin.type = 'text'">Show</button>""")
    )

    assert (await user.do("fill", {"placeholder": "User"}, value="ann")).secrets == ()
    assert (await user.prepare("fill", {"css": "label"}, value="s3cret")).secrets == ("s3cret",)
    typed = await user.do("fill", {"label": "PIN"}, value="s3cret")
    assert typed.description == 'Type the password into the field labelled "PIN"'
    assert (await user.do("press", key="7")).secrets == ("7",)
    assert (await user.do("press", {"label": "PIN"}, key="Tab")).secrets == ()
    await user.do("click", button("Show"))
    assert (await user.do("press", {"label": "PIN"}, key="8")).secrets == ("8",)
    assert user.learned == []
    assert [await user.read("value", {"label": "PIN"})] == user.learned


async def test_goto_reaches_an_empty_error_a_sign_in_box_and_a_download(user, site):
    for status in (404, 500):
        url = site.file(b"", "text/html", status=status)
        await user.goto(url)
        assert await user.read("url") == url
        assert user.remarks() == [("failed_request", f"GET {url} returned {status}")]

    await user.goto(site.page("Who?", status=401, headers={"WWW-Authenticate": 'Basic realm="x"'}))
    assert await user.read("text") == "Who?"

    await user.goto(site.page(headers={"Content-Disposition": "attachment; filename=a.txt"}))
    assert await user.read("text") == "Who?"
    assert "is a download" in user.remarks()[-1][1]


async def test_a_missing_option_of_many_names_the_nearest(user, site):
    options = "".join(f"<option>Zone {number}" for number in range(99))
    await user.goto(site.page(f"<select>{options}<option>Zimbabwe</select>"))
    user.hurry(0.1)

    with pytest.raises(NotDispatched, match='100, of which the nearest are "Zimbabwe"'):
        await user.do("select", {"css": "select"}, value="Simbabwe")
