"""Literals that name what stands near a target, and what an earlier page has shown."""

import pytest

from tests.support.agent import bind, click, expect, goto, in_process, page, post
from tests.support.scenarios import BODY, OPEN, Scenario, play
from tests.support.websites import website

pytestmark = pytest.mark.anyio
DONE = expect('"Done" shows', "contains", "Done")
SEEN = bind(page("text", css="#out"))
SAVE = '<button onclick="out.innerText = `Done`">Save</button>'


@pytest.fixture
def site():
    with website() as served:
        yield served


def case(words, html, *calls, check=DONE, **plan):
    return Scenario(f"{words} {check['quote']}", html, [(words, check)], list(calls), plan)


def enter(value):
    return {"do": "fill", "on": {"css": "input"}, "value": value}


async def statuses(tmp_path, site, *scenarios):
    async with in_process(tmp_path, budgets={"action": 0.5}) as agent:
        played = await play(agent, site, scenarios, bug=False)
    return [it.status for _, it in played], [said for said, _ in played]


async def test_plain_text_may_title_the_section_that_a_step_acts_in(tmp_path, site):
    html = f"<b>Due Date</b><div><p>None yet</p><input>{SAVE}</div><a href=/>Help</a><p id=out>"
    calls = [OPEN, enter("2040-03-15"), click("Save"), SEEN]
    other = [OPEN, enter("bob"), click("Save"), SEEN]

    found, said = await statuses(
        tmp_path,
        site,
        case('Under "Due Date", save 2040年3月15日.', html, calls),
        case('Sign in as "demo".', f"<b>demo</b><input>{SAVE}<p id=out>", other),
        case('Press "Help".', f"<a href=/>Help</a>{SAVE}<p id=out>", [OPEN, click("Save"), SEEN]),
    )

    assert found == ["PASS", "ERROR", "ERROR"]
    assert 'says "demo", and no dispatched action' in said[1]
    assert 'says "Help", and no dispatched action' in said[2]


@pytest.mark.parametrize(
    "section",
    [
        "<div><a href=/>Add</a><p>{}</p><ul><li id={}>Done<li>More</ul></div>",
        "<p>{}</p><ul><li id={}>Done<li>More</ul>",
        "<div><button aria-expanded=true>{}</button><p id={}>Done</div>",
        "<div id={1}><a href=/>Add</a><p>{0}</p><ul><li>Done</ul></div><hr>",
    ],
)
async def test_plain_text_may_title_the_section_that_a_check_reads(tmp_path, site, section):
    html = section.format("Related", "b") + section.format("Subtasks", "a") + "Help. " * 60
    check = expect('"Related" shows "Done"', "contains", "Done")
    read = ([OPEN, bind(page("text", css=css))] for css in ("#b", "#a"))

    found, said = await statuses(
        tmp_path, site, *(case("Look.", html, it, check=check) for it in read)
    )

    assert found == ["PASS", "ERROR"]
    assert 'says "Related", and no check used it' in said[1]
    assert '"Related" stands near the value now' in said[1]


async def test_a_number_read_from_a_things_page_stands_for_its_name(tmp_path, site):
    def linking(title):
        other = site.page(f"<title>{title}</title><h1>7</h1>")
        read = {"do": "read", "get": "number", "on": {"css": "h1"}, "as": "id"}
        calls = [goto(other), read, OPEN, enter("${seen:id}"), click("Save"), SEEN]
        return case('Link the number of "Mug".', f"<input>{SAVE}<p id=out>", calls)

    found, _ = await statuses(tmp_path, site, linking("Mug - Shop"), linking("Pot - Shop"))

    assert found == ["PASS", "ERROR"]


async def test_what_an_earlier_page_showed_may_be_checked_to_be_gone(tmp_path, site):
    def gone(name):
        html = "<a href=/>+</a><button onclick=document.links[0].remove()>Lock</button>"
        sought = bind(page("visible", role="link", name=name, within=BODY))
        check = expect("nothing can be added", "visible", False)
        return case("Lock it;", html, [OPEN, {"more": True}], [click("Lock"), sought], check=check)

    found, said = await statuses(tmp_path, site, gone("+"), gone("Plus"))

    assert found == ["PASS", "ERROR"]
    assert "was never seen" in said[1]


async def test_a_list_that_matches_nothing_is_sent_back_once(tmp_path, site):
    check = expect('just "Mug" is listed', "eq", ["Mug"])
    missed, right = ([bind(page("texts", css=it))] for it in ("td", "li"))
    looked = case("Look;", "<ul><li>Mug</ul>", [OPEN, *missed], right, check=check)

    found, said = await statuses(tmp_path, site, looked, looked.but([OPEN, *missed], missed))

    assert found == ["PASS", "FAIL"]
    assert "matches nothing" in said[0]


async def test_a_plan_may_expect_a_day_in_pieces_and_a_quoted_count(tmp_path, site):
    day = expect("2040年3月15日 と表示される", "eq", "2040-03-15")
    count = expect("手順2の後は「1 Open」となる", "eq", "1 Open")

    found, _ = await statuses(
        tmp_path,
        site,
        case("Look;", "<p id=out>Mar 15, 2040", [OPEN, SEEN], check=day),
        case("Look;", "<p id=out>1 Open", [OPEN, SEEN], check=count, readings={"2": "a step"}),
    )

    assert found == ["PASS", "PASS"]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ('After step 1, "Done" shows.', "PASS"),
        ('After step 2, "Done" shows.', None),
        ('"Done" is as in step 1.', None),
    ],
)
async def test_a_check_holds_after_the_step_that_it_names(tmp_path, site, words, status):
    check = expect(words, "contains", "Done")
    text = f"Saving\n1. Look.\n2. Save.\n\n{check['quote']}"
    steps, calls = [("Look.", check), ("Save.",)], [[OPEN, SEEN], [click("Save")]]
    async with in_process(tmp_path) as agent:
        scenario = Scenario(text, f"{SAVE}<p id=out>Done", steps, calls)
        [(said, it)] = await play(agent, site, [scenario], bug=False)

    assert (it and it.status, "is checked before" in said) == (status, status is None)


async def test_a_step_that_opens_a_download_needs_no_action(tmp_path, site):
    url = site.file(b"a\n1\n", "text/csv", at="/list.csv")
    check = expect("it has one row", "eq", 1)
    steps = [("Export.",), ("Open it;", check)]
    calls = [[OPEN, click("CSV", "link") | {"as": "file"}], [bind("file.rows.length")]]
    text, html = "Export. Open it; it has one row", f"<a href={url} download>CSV</a>"

    found, _ = await statuses(tmp_path, site, Scenario(text, html, steps, calls))

    assert found == ["PASS"]


@pytest.mark.parametrize(
    ("op", "expected"), [("type", "array"), ("sorted", "up"), ("matches", "(")]
)
async def test_a_malformed_expectation_is_refused_while_it_can_be_mended(
    tmp_path, site, op, expected
):
    async with in_process(tmp_path) as agent:
        said = await agent.commit(site.url, ("Look;", expect("it fits", op, expected)))

    assert said.startswith("Refused")
    assert said.endswith("Next: plan")


async def test_a_precondition_may_make_two_things_alike(tmp_path, site):
    made = post(site.file(b"{}", "application/json", at="/things"), {"name": "mill"})
    words, calls = "Make two versions.", [[made, made | {"as": "again"}], [OPEN, SEEN]]
    text = f"{words} Look; {DONE['quote']}"
    acted = Scenario(text, "<p id=out>Done", [(words,), ("Look;", DONE)], calls)

    found, said = await statuses(
        tmp_path, site, acted.but(steps=[("Look;", DONE)], setup=[{"quote": words}]), acted
    )

    assert found == ["PASS", "ERROR"]
    assert "more often running" in said[1]


async def test_a_step_may_name_a_field_that_it_leaves_alone_or_a_section_that_is_open(
    tmp_path, site
):
    def saving(words, html):
        return case(words, f"{html}<p id=out>", [OPEN, {"more": True}], [click("Save"), SEEN])

    sizes = f"<select><option selected>Small<option>Large</select>{SAVE}"
    found, _ = await statuses(
        tmp_path,
        site,
        saving('Save it as "Small".', sizes),
        saving('Save it as "Large".', sizes),
        saving('Save with "Owner" blank.', f"<label>Owner <input></label>{SAVE}"),
        saving('Tick "Owner" and save.', f"<label>Owner <input type=checkbox></label>{SAVE}"),
        saving('Save under "Notes".', f"<div role=button aria-expanded=true>Notes</div>{SAVE}"),
        saving('Open "Notes", save.', f"<div role=button aria-expanded=false>Notes</div>{SAVE}"),
    )

    assert found == ["PASS", "ERROR"] * 3


async def test_a_check_may_name_the_choice_that_was_just_made(tmp_path, site):
    def after(name):
        check = expect(f'with "{name}", "Done" shows', "contains", "Done")
        html = f"{SAVE}<hr><p id=out></p><hr><button>Skip</button>{'Help. ' * 60}"
        return case('Press "Save";', html, [OPEN, click("Save"), SEEN], check=check)

    found, _ = await statuses(tmp_path, site, after("Save"), after("Skip"))

    assert found == ["PASS", "ERROR"]


async def test_a_step_may_name_what_an_earlier_one_made_and_the_page_is_about(tmp_path, site):
    def filing(title):
        html = f"<title>{title}</title><input>{SAVE}<p id=out>"
        steps = [('Make "Mill".',), ('File a bug in "Mill".', DONE)]
        calls = [[OPEN, enter("Mill")], [enter("Bug"), click("Save"), SEEN]]
        return Scenario(f"{steps[0][0]} {steps[1][0]} {DONE['quote']}", html, steps, calls)

    found, _ = await statuses(tmp_path, site, filing("Issues - Mill"), filing("Issues - Barn"))

    assert found == ["PASS", "ERROR"]


async def test_a_drop_downs_code_is_sent_back_where_its_label_is_expected(tmp_path, site):
    html = "<select><option value=1>Low<option value=2 selected>Normal</select>"
    by_value, by_text = (bind(page(it, css="select")) for it in ("value", "text"))
    check = expect('it is "Normal"', "eq", "Normal")

    found, [said] = await statuses(
        tmp_path, site, case("Look;", html, [OPEN, by_value], [by_text], check=check)
    )

    assert found == ["PASS"]
    assert "of a drop-down is a code" in said


async def test_only_a_filter_of_the_agents_own_is_listed(tmp_path, site):
    def counting(**on):
        html, check = "<table><tr><th>Name<tr><td>Mug<tr><td>Pot</table>", expect("two", "eq", 2)
        return case("Look;", html, [OPEN, {"more": True}], [bind(page("count", **on))], check=check)

    scenarios = [counting(line=r"table \["), counting(css="tr + tr")]
    async with in_process(tmp_path) as agent:
        played = await play(agent, site, scenarios, bug=False)

    assert ["filtered" in [it.kind for it in ran.review.choices] for _, ran in played] == [
        False,
        True,
    ]


async def test_a_menu_may_be_opened_again_after_one_of_its_links_changed_something(tmp_path, site):
    html = f"<button>More</button><a href=# data-method=post>Lock</a>{SAVE}<p id=out>"
    calls = [OPEN, click("More"), click("Lock", "link"), click("More"), click("Save"), SEEN]

    found, _ = await statuses(tmp_path, site, case("Lock it, and save.", html, calls))

    assert found == ["PASS"]


async def test_a_requests_method_uses_a_literal(tmp_path, site):
    asked = {"do": "request", "url": site.file(b"{}", "application/json"), "as": "r"}
    check = expect("it gives 200", "eq", 200)
    sent = (
        case(f"Send `{it}`;", "", [asked, bind("r.status")], check=check) for it in ("GET", "PUT")
    )

    found, _ = await statuses(tmp_path, site, *sent)

    assert found == ["PASS", "ERROR"]


async def test_a_field_is_named_without_its_colon(tmp_path, site):
    html = f"<label>Find: <input></label><button>Find</button>{SAVE}<p id=out>"
    calls = [OPEN, enter("mug"), click("Save"), SEEN]

    found, _ = await statuses(tmp_path, site, case('Save "mug" in "Find".', html, calls))

    assert found == ["PASS"]


async def test_a_columns_cells_may_be_checked_for_their_order(tmp_path, site):
    html = "<table><tr><th>Name<tr><td>Mug<tr><td>Pot</table>"
    check = expect("they are in order", "eq", ["Mug", "Pot"], position=True)
    calls = [OPEN, bind(page("texts", role="cell", label="Name"))]

    found, _ = await statuses(tmp_path, site, case("Look;", html, calls, check=check))

    assert found == ["PASS"]


async def test_a_note_may_give_an_accounts_secret(tmp_path, site):
    note = "Bob has ${secret:BOB}."
    noted = Scenario(f"{note} Look; {DONE['quote']}", "<p id=out>Done", [], [[OPEN, SEEN]])
    async with in_process(tmp_path, environ={"LEDGER_SECRET_BOB": "tide-4711"}) as agent:
        [(_, it)] = await play(
            agent, site, [noted.but(steps=[("Look;", DONE)], notes=[note])], bug=False
        )

    assert it.status == "PASS"


async def test_one_reply_sends_back_every_check_whose_words_stand_elsewhere(tmp_path, site):
    checks = [expect(f"day {it} has a mug", "contains", "mug") for it in ("one", "two")]
    reads = [bind(page("text", css=it)) for it in ("#a", "#b")]
    text, html = "Look; day one has a mug, day two has a mug", "<p id=a>-<p id=b>-<p>mug"
    both = Scenario(text, html, [("Look;", *checks)], [[OPEN, *reads], reads])

    found, [said] = await statuses(tmp_path, site, both)

    assert found == ["FAIL"]
    assert said.count("It did not find its words") == 2


async def test_a_count_that_finds_too_few_fails_at_once(tmp_path, site):
    calls = [OPEN, bind(page("count", role="listitem", text="Mug"))]
    counted = case("Look;", "<ul><li>Mug</ul>", calls, check=expect("there are two", "eq", 2))

    found, _ = await statuses(tmp_path, site, counted)

    assert found == ["FAIL"]


async def test_a_list_that_lacks_an_item_shown_elsewhere_is_sent_back_once(tmp_path, site):
    html = "<p><a href=/>ann</a> <a href=/>mug</a><ul><li>mug<li>pot</ul>"
    check = expect("both are listed", "eq", ["mug", "pot"])
    missed, right = ([bind(page("texts", css=it))] for it in ("a", "li"))

    found, [said] = await statuses(
        tmp_path, site, case("Look;", html, [OPEN, *missed], right, check=check)
    )

    assert found == ["PASS"]
    assert "It did not find its words" in said


async def test_a_pattern_must_need_all_of_a_quoted_text(tmp_path, site):
    def matching(quote, pattern):
        check = expect(quote, "matches", pattern)
        return case("Look;", "<p id=out>New idea", [OPEN, SEEN], check=check)

    found, _ = await statuses(
        tmp_path,
        site,
        matching('it says "Old plan" or "New idea"', "Old plan|New idea"),
        matching('it says "New idea or wish"', "New idea or wish|New idea"),
    )

    assert found == ["PASS", "ERROR"]


async def test_a_value_is_tied_to_the_heading_that_its_check_names(tmp_path, site):
    check = expect('"Done" stands under "Sent"', "contains", "Done")
    async with in_process(tmp_path) as agent:
        tied = case("Look;", "<h2>Sent</h2><p id=out>Done", [OPEN, SEEN], check=check)
        [(_, it)] = await play(agent, site, [tied], bug=False)

    assert (it.status, it.review.choices) == ("PASS", ())
    assert '#out:under(\\"Sent\\")' in (agent.directory / "replay.json").read_text()


async def test_spaces_around_a_sign_hide_no_text_and_fail_no_check_unasked(tmp_path, site):
    html = "<ul><li><a href=/>ann</a> / <a href=/>mill</a></ul>"
    listed, read = expect('"ann/mill" shows', "contains", "ann/mill"), bind(page("text", css="li"))
    sought = bind(page("visible", text="ann/mill", within=BODY))
    gone = expect('"ann/mill" is gone', "visible", False)

    found, said = await statuses(
        tmp_path,
        site,
        case("Look;", html, [OPEN, read], [sought], check=listed),
        case("Look;", html, [OPEN, read], [read], check=listed),
        case("Look;", html, [OPEN, sought], check=gone),
    )

    assert found == ["PASS", "FAIL", "FAIL"]
    assert "differs only in its spaces" in said[0]


async def test_an_unquoted_word_with_a_digit_may_name_a_field_of_the_answer(tmp_path, site):
    def asking(words):
        check = expect("it is 200", "eq", 200)
        return case(words, "", [post("/keys", {}), bind("r.status")], check=check)

    site.file(b'{"sha1": "ab", "private": false}', "application/json", at="/keys")
    worded = ("Get a sha1;", "Get a sha256;", 'Get a "private" one;')

    found, said = await statuses(tmp_path, site, *map(asking, worded))

    assert found == ["PASS", "ERROR", "ERROR"]
    assert 'says "private", and no dispatched action' in said[2]


async def test_a_name_and_value_are_used_by_the_field_of_that_name(tmp_path, site):
    def sending(**fields):
        check = expect("it is 200", "eq", 200)
        words = 'Send "state=open&kind=bug";'
        return case(words, "", [post("/issues", fields), bind("r.status")], check=check)

    def entering(label):
        html = f"<label>Owner <input></label><label>Author <input></label>{SAVE}<p id=out>"
        fill = {"do": "fill", "on": {"label": label}, "value": "ann"}
        return case('Set "Owner: ann", and save.', html, [OPEN, fill, click("Save"), SEEN])

    site.file(b"{}", "application/json", at="/issues")
    sent = [sending(state="open", kind="bug"), sending(state="bug", kind="open")]

    found, _ = await statuses(tmp_path, site, *sent, entering("Owner"), entering("Author"))

    assert found == ["PASS", "ERROR", "PASS", "ERROR"]


@pytest.mark.parametrize(
    ("words", "whole", "other"),
    [
        ('Enter `say "hi" twice`.', 'say "hi" twice', 'say "hi" once'),
        ("Save the pattern ^[A-Z][0-9]{3}$.", "^[A-Z][0-9]{3}$", "^a[0-9]{3}"),
    ],
)
async def test_code_that_is_typed_whole_uses_its_literals(tmp_path, site, words, whole, other):
    def typing(text):
        return case(words, f"<input>{SAVE}<p id=out>", [OPEN, enter(text), click("Save"), SEEN])

    found, _ = await statuses(tmp_path, site, typing(whole), typing(other))

    assert found == ["PASS", "ERROR"]


async def test_an_address_that_ends_in_a_name_shows_how_other_names_are_opened(tmp_path, site):
    def opening(given, folder):
        site.file(b"<p id=out>Done", "text/html", at=f"{folder}/Mill")
        calls = [goto(given), goto(f"{folder}/Mill"), SEEN]
        return case(f'Open {given}, then the page "Mill".', "", calls)

    for it in ("/wiki/Main_Page", "/shop/cart"):
        site.file(b"<p>Start", "text/html", at=it)
    cases = [opening("/wiki/Main_Page", "/wiki"), opening("/shop/cart", "/shop")]
    async with in_process(tmp_path) as agent:
        (_, by_name), (said, other) = await play(agent, site, cases, bug=False)

    assert (by_name.status, other.status) == ("PASS", "ERROR")
    assert "as /wiki/Main_Page is opened" in str(by_name.review.choices)
    assert "/shop/Mill" in said


async def test_what_is_asked_of_some_item_may_be_asked_of_one_text(tmp_path, site):
    def one_of(item):
        check = expect(f'"{item}" is listed', "some", item)
        return case("Look;", "<ul><li id=out>mug<li>pot</ul>", [OPEN, SEEN], [SEEN], check=check)

    found, _ = await statuses(tmp_path, site, one_of("mug"), one_of("cup"))

    assert found == ["PASS", "FAIL"]


async def test_a_date_is_read_out_of_its_sentence(tmp_path, site):
    def showing(text):
        check = expect("it is due 2030-03-15", "eq", "2030-03-15")
        return case("Look;", f"<p id=out>{text}", [OPEN, SEEN], check=check)

    texts = ("Due on 15 March 2030, by Ann", "Due on 16 March 2030", "2030-03-01 to 2030-03-15")

    found, said = await statuses(tmp_path, site, *map(showing, texts))

    assert found == ["PASS", "FAIL", "ERROR"]
    assert "does not hold exactly one date" in said[2]


async def test_fields_are_empty_if_each_is(tmp_path, site):
    def form(value):
        read = bind(page("texts", role="textbox"))
        check = expect("the form is empty", "empty", True)
        return case("Look;", f"<input><input value='{value}'>", [OPEN, read], check=check)

    found, _ = await statuses(tmp_path, site, form(""), form("ann"))

    assert found == ["PASS", "FAIL"]


async def test_a_check_about_position_may_miss_in_one_item_what_another_has(tmp_path, site):
    def lacking(**more):
        read = bind(page("visible", text="Private", within={"css": "li", "nth": 0}))
        check = expect("the first is not Private", "visible", False, **more)
        return case("Look;", "<li>One<li>Two: <b>Private</b>", [OPEN, read], check=check)

    found, _ = await statuses(tmp_path, site, lacking(position=True), lacking())

    assert found == ["PASS", "ERROR"]


async def test_a_value_is_not_tied_to_a_row_that_is_one_of_two(tmp_path, site):
    html = "<table><tr><td>Ann<td>Late<tr><td>Ann<td id=out>Done</table>"
    check = expect('for "Ann" it shows "Done"', "contains", "Done")

    found, [said] = await statuses(tmp_path, site, case("Look;", html, [OPEN, SEEN], check=check))

    assert (found, "2 elements match" in said) == (["PASS"], False)


async def test_the_first_of_several_partial_names_fails_only_when_sent_again(tmp_path, site):
    html = "<a href=/>Watched issues</a> <a href=/ id=out>Unwatch</a>"
    guess = bind(page("text", role="link", name="watch", exact=False, nth=0))
    check = expect("it turns into Unwatch", "eq", "Unwatch")

    found, [said] = await statuses(
        tmp_path, site, case("Look;", html, [OPEN, guess], [SEEN], check=check)
    )

    assert found == ["PASS"] and "did not find its words" in said


async def test_a_link_is_not_absent_for_being_no_button(tmp_path, site):
    def lacking(html):
        read = bind(page("visible", role="button", name="Log time", within=BODY))
        check = expect('"Log time" is gone', "visible", False)
        return case("Look;", html, [OPEN, read], check=check)

    found, said = await statuses(
        tmp_path, site, lacking("<a href=/>Log time</a>"), lacking("<h1>Log time</h1>")
    )

    assert found == ["ERROR", "PASS"] and "a link of that name" in said[0]


async def test_a_day_that_keys_have_changed_is_not_the_cases(tmp_path, site):
    keys = [{"do": "press", "on": {"css": "input"}, "key": "ArrowDown"}]
    calls = [OPEN, enter("2031-03-10"), *keys, click("Save"), SEEN]
    html = f"<input type=date>{SAVE}<p id=out>"
    due = case("Set 10.03.2031, and save.", html, calls, readings={"10.03.2031": "2031-03-10"})

    found, [said] = await statuses(tmp_path, site, due)

    assert found == ["ERROR"] and '"2031-03-10"' in said


async def test_own_words_are_an_echo_in_an_anchor_too(tmp_path, site):
    html = '<main><input oninput="out.innerText = value"><p id=out></p><hr></main>'
    read = bind(page("visible", css="hr", within={"role": "main", "text": "Lock it"}))
    check = expect('"Lock it" is offered', "visible", True)

    found, [said] = await statuses(
        tmp_path, site, case("Look;", html, [OPEN, enter("Lock it"), read], check=check)
    )

    assert found == ["ERROR"] and "Lock it" in said


async def test_the_reviewer_hears_of_text_typed_onto_and_of_a_hidden_field(tmp_path, site):
    typing = {"do": "type", "on": {"css": "#id"}, "value": "2031"}
    html = "<input id=id value=plan><input id=out value=Done hidden>"
    both = case('Enter "2031".', html, [OPEN, typing, bind(page("value", css="#out"))])
    async with in_process(tmp_path) as agent:
        [(_, it)] = await play(agent, site, [both], bug=False)

    assert [each.kind for each in it.review.choices] == ["typed_onto", "hidden_field"]


async def test_null_is_empty_to_a_case_that_expects_no_value(tmp_path, site):
    def asking(path):
        check = expect("there is no due date", "empty", True)
        return case("Ask;", "", [post("/issue", {}), bind(path)], check=check)

    site.file(b'{"due": null, "start": "2030-01-02"}', "application/json", at="/issue")

    found, _ = await statuses(tmp_path, site, asking("r.body.due"), asking("r.body.start"))

    assert found == ["PASS", "FAIL"]


async def test_a_check_may_name_its_page_by_the_title(tmp_path, site):
    def titled(title):
        check = expect('"Pay fails" shows "Done"', "contains", "Done")
        return case("Look;", f"<title>{title}</title><p id=out>Done", [OPEN, SEEN], check=check)

    found, _ = await statuses(tmp_path, site, titled("Bug 3: Pay fails"), titled("Bug 4: Slow"))

    assert found == ["PASS", "ERROR"]


async def test_the_last_reply_tells_once_what_several_cases_share(tmp_path, site):
    saving = case('Press "Save";', f"{SAVE}<p id=out>", [OPEN, click("Save"), SEEN])

    _, said = await statuses(tmp_path, site, saving, saving)

    assert "\ncase_1, case_2: Review: not reviewed\n" in said[-1]


async def test_a_field_that_must_lack_what_was_typed_reads_back_no_entry(tmp_path, site):
    html = "<form><input><button type=reset>Clear</button></form>"
    gone = expect('"mug" is gone', "not_contains", "mug")
    calls = [OPEN, enter("mug"), click("Clear"), bind(page("value", css="input"))]

    found, said = await statuses(
        tmp_path, site, case('Type "mug", press "Clear";', html, calls, check=gone)
    )

    assert found == ["PASS"] and "typed earlier" not in said[0]


async def test_a_step_may_name_the_field_that_a_later_address_needs(tmp_path, site):
    def keeping(name):
        first = (f"POST /notes and keep its `{name}`.",)
        then = "POST /notes/{id}.", expect("It gives 200", "eq", 200)
        calls = [
            [post("/notes", {})],
            [post("/notes/${seen:r.body.id}", {}, "s"), bind("s.status")],
        ]
        return Scenario(f"{first[0]} {then[0]} It gives 200", "", [first, then], calls)

    for it in ("/notes", "/notes/7"):
        site.file(b'{"id": 7, "draft": false}', "application/json", at=it)

    found, _ = await statuses(tmp_path, site, keeping("id"), keeping("draft"))

    assert found == ["PASS", "ERROR"]


async def test_capitals_that_a_style_sets_fail_no_check_unasked(tmp_path, site):
    html = '<p id=out style="text-transform: uppercase">Done</p>'

    found, said = await statuses(
        tmp_path, site, case("Look;", html, [OPEN, SEEN], [bind(page("visible", text="Done"))])
    )

    assert found == ["PASS"] and "spaces or capitals" in said[0]


async def test_a_long_text_that_fails_is_shown_where_it_comes_nearest(tmp_path, site):
    moved = expect('"Moved from South" shows', "contains", "Moved from South")
    html = f"<p id=out>{'Menu ' * 200}Moved from North"

    found, said = await statuses(tmp_path, site, case("Look;", html, [OPEN, SEEN], check=moved))

    assert found == ["FAIL"] and 'Menu Moved from North".' in said[0]


async def test_a_code_that_stands_before_a_value_is_not_recorded_as_its_title(tmp_path, site):
    key = "eacaba580ab7c1747c695aaf7ac3c98ff9fe4eb7"
    async with in_process(tmp_path) as agent:
        shown = case("Look;", f"<b>{key}</b><div><i>Tokens</i><p id=out>Done", [OPEN, SEEN])
        await play(agent, site, [shown], bug=False)

    recorded = (agent.directory / "events.jsonl").read_text(encoding="utf-8")
    assert "Tokens" in recorded and key not in recorded
