"""Text as a person sees it, in locators, reads, snapshots and screenshots."""

import re

import pytest

from ledger_core.drivers import ActionFailed, Media, NotDispatched
from ledger_core.model.plan import Locator
from tests.support.browsing import colours, run_cases, sees, visitor

pytestmark = pytest.mark.anyio

SAY = "<p id=out>nothing</p><script>say = text => out.textContent = text</script>"
UNSEEN = [
    "opacity:0", "visibility:hidden", "display:none", "color:transparent", "font-size:0",
    "position:absolute;left:-9999px", "position:fixed;top:-200px", "filter:opacity(0)",
    "display:block;text-indent:-9999px", "position:absolute;clip:rect(0,0,0,0)",
    "position:fixed;right:0;transform:translateX(100%)", "display:block;transform:scale(0)",
    "position:absolute;width:1px;height:1px;overflow:hidden", "display:block;clip-path:inset(50%)",
    "display:block;height:0;overflow:hidden", "display:block;content-visibility:hidden",
    "display:block;clip-path:inset(0 100% 0 0)", "display:block;clip-path:polygon(0 0,0 0,0 0)",
    "color:rgba(0,0,0,0.01)", "-webkit-text-security:disc", "display:block;height:0;contain:paint",
    "display:block;transform:rotateY(180deg);backface-visibility:hidden",
]  # fmt: skip
SEEN = [
    "position:absolute;top:5000px", "position:absolute;left:3000px", "display:contents",
    "display:block;clip-path:inset(1px round 50%)", "backface-visibility:hidden",
    "opacity:0.4", "float:left", "position:fixed;bottom:0",
    "color:transparent;background:linear-gradient(red,blue);background-clip:text",
]  # fmt: skip


async def test_text_that_nobody_can_see_is_in_no_read_locator_or_snapshot(user, site):
    styles = [*UNSEEN, *SEEN]
    boxes = (
        f"<div id=d{n}>A <span style='{it}'>Saved{n}.</span></div>" for n, it in enumerate(styles)
    )
    await user.goto(site.page("".join(boxes) + "<details><summary>More</summary>Folded</details>"))
    snapshot = await user.session.snapshot()

    for n, style in enumerate(styles):
        word = f"Saved{n}."
        found = [
            word in await user.read("text", {"css": f"#d{n}"}),
            await user.read("visible", {"text": word}),
            word in snapshot,
        ]
        assert found == [style in SEEN] * 3, style
    assert await user.read("text", {"css": "details"}) == "More"


async def test_what_surrounds_a_text_decides_whether_it_is_seen(user, site):
    low = "<p style='margin:0;padding-top:40px'></p><p>Word</p>"
    wheel = "<script>document.querySelector('div').addEventListener('wheel', () => {})</script>"
    for html, text in [
        (f"<div style='height:20px;overflow:hidden'>{low}</div>", ""),
        (f"<div style='height:20px;overflow:auto'>{low}</div>", "Word"),
        (f"<div style='height:20px;overflow:hidden'>{low}</div>{wheel}", "Word"),
        ("<div style='width:99px;overflow-x:clip'><p style='margin-left:200px'>Word", ""),
        ("<div style='opacity:0.2'><p style='opacity:0.1'>Word", ""),
        ("<div style='margin-top:2000px;translate:1px'><p style='position:fixed'>Word", "Word"),
        ("<canvas>Word</canvas><progress>Word</progress><svg><defs><text y=20>Word", ""),
        ("<style>p::after { content: 'Word'; opacity: 0 }</style><p>A", "A"),
        ("<style>p::after { content: url('data:,x') 'B' / 'C' }</style><p>A", "AB"),
        ("<span>2</span><span style='margin-left:9px'>5</span><b>0</b>", "2 50"),
    ]:
        await user.goto(site.page(f"<body style='min-height:9px'>{html}"))

        assert await user.read("text") == text, html


async def test_absence_is_uncertain_where_only_a_style_changes_the_case(driver, site, tmp_path):
    page = {"do": "goto", "url": site.page("<p style='text-transform:uppercase'>An error")}
    cases = {
        word: [
            {"text": "Look", "actions": [page], "checks": [sees("text", "p", "not_contains", word)]}
        ]
        for word in ("error", "ERROR", "warning")
    }

    ran = await run_cases(driver, tmp_path, site.url, cases, seconds=2, workers=3)

    assert [ran[word][0].status for word in cases] == ["ERROR", "FAIL", "PASS"]


async def test_controls_are_used_as_a_person_would_use_them(user, site):
    box, agree = "<input id=box type=checkbox onchange=say(checked)", {"label": "Agree"}
    later = "event.preventDefault(); setTimeout(() => say(this.checked = true), 200)"
    button = "<button onclick=say(true)>Don’t save…</button>"
    modal = (
        f"<button>Don’t save…</button><dialog id=d>{button}</dialog><script>d.showModal()</script>"
    )
    for do, on, html in [
        ("check", agree, f"<label>{box} hidden>Agree</label>"),
        ("check", agree, f"{box} style=position:absolute;z-index:-1><label for=box>Agree</label>"),
        ("check", {"css": "#box"}, f"<label>{box} hidden>I accept <a href=/>all the terms</a>"),
        ("check", agree, f"<label><input type=checkbox onclick='{later}'>Agree</label>"),
        ("click", {"text": "Don't save..."}, button),
        ("click", {"text": "ann/mill"}, "<button onclick=say(true)>ann / <b>mill</b></button>"),
        ("click", {"role": "button", "name": "确定"}, "<button onclick=say(true)>确 定</button>"),
        ("click", {"role": "button"}, modal),
    ]:
        await user.goto(site.page(SAY + html))
        await user.do(do, on)

        assert await user.read("text", {"css": "#out"}) == "true", html


async def test_a_date_that_the_field_drops_fails_the_action(user, site):
    await user.goto(site.page("<input type=date>"))
    await user.do("fill", {"css": "input"}, value="2031-02-01")

    with pytest.raises(NotDispatched, match="written as 2030-12-31"):
        await user.do("fill", {"css": "input"}, value="1/2/2031")
    assert await user.read("value", {"css": "input"}) == "2031-02-01"
    with pytest.raises((ActionFailed, NotDispatched), match="not take"):
        await user.do("fill", {"css": "input"}, value="2031-02-30")


async def test_a_label_that_is_tied_to_nothing_names_the_one_field_beside_it(user, site):
    await user.goto(
        site.page("""<form><p><label>Comment</label><input value=a></p>
        <p><label>Range</label><input value=1><input value=2></p></form>""")
    )

    assert await user.read("value", {"label": "Comment"}) == "a"
    assert await user.read("count", {"label": "Range"}) == 0


async def test_verdicts_rest_on_the_text_that_is_shown(driver, site, elsewhere, tmp_path):
    page = site.page(f"""<html lang=de>
        <div id=open><template shadowrootmode=open><p>Error one <slot></slot></template>x</div>
        <div id=framed><iframe srcdoc="<p role=alert>Error two"></iframe></div>
        <div id=closed></div><div id=born><template shadowrootmode=closed><p>Error</template></div>
        <div id=foreign><iframe src={elsewhere.page("Error")}></iframe></div>
        <style>#styled::after {{ content: "Error four" }}</style><p id=styled></p>
        <p id=faded>Draft <span style=opacity:0>Saved</span></p>
        <p id=away style=position:absolute;left:-9999px>Away</p>
        <main><p>Not saved</p><p>Not <b>sent</b></p><p>Failure: no card</p></main>
        <p id=zero>Setup&#x200b;</p><p id=price>42,00&nbsp;€</p><p id=many>1.299 €</p>
        <p id=cents lang=en>$19<sup>99</sup></p><input id=typed value="42,00&nbsp;€">
        <script>document.getElementById("closed").attachShadow({{mode: "closed"}})
          .innerHTML = "Error three"</script>""")
    inside = {"within": {"css": "main"}}
    same_as_typed = {**sees("text", "#price", "eq", None), "expected_from": "typed"}
    del same_as_typed["expected"]
    hiding = ["#open", "#framed", "#closed", "#styled", "body"]
    checks = [
        *(("FAIL", sees("text", it, "not_contains", "Error")) for it in hiding),
        ("FAIL", sees("count", {"role": "alert"}, "eq", 0)),
        ("FAIL", sees("text", "#faded", "contains", "Saved")),
        ("FAIL", sees("visible", "#away", "eq", True)),
        ("FAIL", sees("visible", {"text": "Sent"}, "eq", True)),
        ("FAIL", sees("visible", {"text": "Failure", "exact": False}, "eq", False)),
        ("FAIL", sees("visible", {"text": "Saved", **inside}, "eq", True)),
        (None, sees("text", "#born", "not_contains", "Error")),
        (None, sees("text", "#foreign", "not_contains", "Error")),
        (None, sees("visible", {"text": "Oops"}, "eq", False)),
        (None, sees("visible", {"text": "Failure", **inside}, "eq", False)),
        ("PASS", sees("visible", {"text": "Oops", **inside}, "eq", False)),
        (None, sees("count", ".error", "eq", 0)),
        ("PASS", sees("count", {"css": ".error", "within": {"css": "#foreign"}}, "eq", 0)),
        ("PASS", sees("text", "#open", "eq", "Error one x")),
        ("PASS", sees("text", "#zero", "eq", "Setup")),
        ("PASS", sees("text", "#price", "eq", "42,00\u00a0€")),
        ("PASS", sees("texts", "#price", "eq", ["42,00\u202f€"])),
        ("PASS", same_as_typed),
        ("PASS", sees("number", "#many", "eq", 1299)),
        ("PASS", sees("number", "#cents", "eq", 19.99)),
        ("PASS", sees("text", None, "contains", "Not saved")),
    ]  # fmt: skip
    typed = {"do": "read", "get": "value", "on": {"css": "#typed"}, "as": "typed"}
    steps = [
        {"text": "Open", "actions": [{"do": "goto", "url": page}, typed]},
        {"text": "Look", "actions": [], "checks": [check for _, check in checks]},
    ]

    [_, step] = (await run_cases(driver, tmp_path, site.url, {"text": steps}, seconds=4))["text"]

    verdicts = {check.id: check.status for check in step.checks}
    ordered = [verdicts[name] for name in sorted(verdicts, key=lambda name: (len(name), name))]
    assert ordered == [verdict for verdict, _ in checks]
    told = "\n".join(remark.text for remark in step.remarks)
    for words in [
        'The nearest there: "Not saved"',
        'has shown "Failure: no card". If that should count, add "exact": false',
        f"shows a page of {elsewhere.url}",
        "<div#born> seems to hold a closed shadow root",
    ]:
        assert words in told


async def test_wording_that_matched_whole_before_may_be_absent_beside_a_longer_one(user, site):
    await user.goto(site.page("<button onclick=this.remove()>Delete</button><a>Delete all</a>"))
    await user.do("click", {"text": "Delete"})

    reading = await user.reading("visible", {"text": "Delete"})

    assert (reading.value, reading.unseen) == (False, None)


async def test_spaces_count_where_they_could_change_a_number(user, site):
    await user.goto(site.page("<p>Change - 3<p>Sizes 1, 200<p>$ 5"))
    sought = (Locator(text=it, exact=False) for it in ("-3", "1,200", "$5"))

    assert [await user.read("count", it) for it in sought] == [0, 0, 1]


async def test_a_click_goes_where_a_person_would_click(user, site):
    await user.goto(
        site.page(f"""{SAY}<style>.icon::before {{ content: "\\f1f8" }}</style>
        <a class=go style=display:none>Next</a><a class=go onclick=say('shown')>Next</a>
        <div onclick=say('parent')><button style=pointer-events:none>Buy</button></div>
        <button class=icon title=Remove onclick=say('icon')></button>
        <button title=Print onclick=say('glyph')>&#xe001;</button>
        <button onclick=say('kept')>Do not <b>delete</b></button>
        <div style=position:relative><button>Pay</button>
          <p id=cookies style=position:absolute;inset:0;margin:0>We use cookies</p></div>""")
    )

    for on, said in [
        ({"text": "Next"}, "shown"),
        ({"role": "button", "name": "Buy"}, "parent"),
        ({"css": ".go"}, "shown"),
        ({"role": "button", "name": "Remove"}, "icon"),
        ({"role": "button", "name": "Print"}, "glyph"),
    ]:
        await user.do("click", on)
        assert await user.read("text", {"css": "#out"}) == said
    assert 'button "Remove"' in await user.session.snapshot()
    user.hurry(2)
    with pytest.raises(NotDispatched, match='<p#cookies> "We use cookies" covers it'):
        await user.do("click", {"text": "Pay"})
    user.hurry(0.1)
    for on in ({"text": "Delete"}, {"role": "button", "name": "Delete"}):
        with pytest.raises(NotDispatched, match=r'nearest there: "Do not delete".*"exact": false'):
            await user.do("click", on)


async def test_css_reaches_into_shadow_roots_and_knows_text_and_visibility(user, site):
    await user.goto(
        site.page("""<dl><dt>A: 1<dd id=a>x<dt>B<dd id=b title="a > b, c">y</dl><b hidden></b>
        <my-card><template shadowrootmode=open><p><b id=c>z</b></template></my-card>""")
    )

    for css, found in [
        ('dt:text-is("A: 1") + dd', "a"),
        ("dd:has-text('Y'):not(#a, #c)", "b"),
        ('dl>[title="a > b, c"], nav', "b"),
        ("dt ~ dd:nth-of-type(2)", "b"),
        ("my-card > p b", "c"),
        ("b:visible", "c"),
    ]:
        assert await user.read("attribute", {"css": css}, attribute="id") == found, css


async def test_a_secret_is_covered_wherever_it_is_shown_and_the_page_is_not_told_it(
    driver, site, elsewhere
):
    def find_secrets(text):
        return [match.span() for match in re.finditer("████", text)]

    user = await visitor(driver, site.url, find_secrets=find_secrets)
    green = "<body style='color:#0f0;font-size:40px'>"
    await user.goto(
        site.page(
            f"""{green}<b style=color:#00f>😀 ██ </b>████<p>██<i>██</i></p>
            <input style=color:#0f0;font-size:40px>
            <b style="text-shadow:0 50px #0f0">████</b><img alt=████ src=/none>
            <select size=2 style=color:#0f0;font-size:40px><option label=████></select>
            <style>::selection {{ color: #0f0 }}</style>
            <b id=key ondblclick=getSelection().selectAllChildren(this)>████</b>
            <div><template shadowrootmode=open>████</template></div>
            <iframe srcdoc="{green}████"></iframe>
            <iframe src={elsewhere.page(green + "████")}></iframe>"""
        )
    )
    await user.do("fill", {"css": "input"}, value="████")
    await user.do("dblclick", {"css": "#key"})

    shown = colours(await user.session.screenshot(None))

    assert "00ff00" not in shown and {"0000ff", "444444"} <= shown
    await user.session.close()


async def test_a_run_covers_its_declared_secret(driver, site, tmp_path):
    typed = {"do": "fill", "on": {"css": "input"}, "value": "${secret:KEY}"}
    actions = [{"do": "goto", "url": site.page("<input style=background:#0f0>")}, typed]
    steps = [{"text": "Type", "actions": actions, "checks": [sees("count", "input", "eq", 1)]}]
    environ = {"LEDGER_SECRET_KEY": "kq7-license-key"}

    await run_cases(driver, tmp_path, site.url, {"key": steps}, seconds=10, environ=environ)

    [image] = tmp_path.glob("*/evidence/*.jpg")
    assert "00ff00" not in colours(Media(image.read_bytes(), "jpg"))


async def test_a_form_whose_fields_hide_its_properties_is_read_like_any_other(user, site):
    await user.goto(
        site.page("""<form aria-label=Trip></form><script>
        const form = document.forms[0], names = ["labels", "data", "type", "value", "control"];
        for (const name in form) if (/^(?!on)[a-z]+$/.test(name)) names.push(name);
        form.innerHTML = [...new Set(names)]
          .map(name => `<label>The ${name} <input name=${name}></label>`).join("")</script>""")
    )

    await user.do("fill", await user.ref('textbox "The children"'), value="2")

    form = {"role": "form"}
    assert await user.read("value", {"label": "The children", "within": form}) == "2"
    assert "The matches" in await user.read("text", {"css": "body > form"})
    assert "e6007e" in colours(await user.session.screenshot(Locator(**form)))


async def test_a_cover_with_words_is_a_dialog_though_it_has_no_role(user, site):
    def covered(inner):
        return f"<p>{'Words. ' * 9}</p><div style='position:fixed;inset:0'>{inner}</div>"

    await user.goto(site.page(covered("<b>Sure?</b>")))
    asked = await user.read("text", {"role": "dialog"})
    await user.goto(site.page(covered("")))

    assert (asked, await user.read("visible", {"role": "dialog"})) == ("Sure?", False)
