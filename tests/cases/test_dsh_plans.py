import pytest

from ledger_cases import load
from ledger_core.model.instances import expand
from ledger_core.model.plan import Action, Check, Locator, Read

SITE = "https://shop.example"
TOTAL = {"kind": "dom", "selector": "#total", "mode": "number"}
AMOUNT = {"kind": "http", "url": f"{SITE}/api?x=1", "field": "body.amount"}


def act(name, capture, goal="Do it", inputs=None, **fields):
    action = {
        "goal": goal,
        "capability": "api" if capture and capture["kind"] == "http" else "browser",
        "allowed_targets": [SITE],
        "inputs": inputs or {},
        "outputs": {"out": {}},
        **({"capture": {"out": capture}} if capture else {"capture_mode": "runtime"}),
    }
    return {"step_id": name, "kind": "action", "description": goal, "action": action, **fields}


def claim(name, reference, required=True, **expected):
    rule = {"observation_ref": reference, "operator": "eq", "rule_ref": "rule"}
    step = {"step_id": name, "kind": "assertion", "description": name, "required": required}
    return {**step, "assertion": rule | (expected or {"literal": 1})}


@pytest.fixture
def suite(write):
    def suite(*steps, **fields):
        case = {"case_id": "c", "name": "C", "steps": steps, **fields}
        head = {"schema_version": "1", "suite_id": "s", "name": "S"}
        return write("plan.json", {**head, "source_refs": [{"id": "rule"}], "cases": [case]})

    return suite


def test_an_http_capture_becomes_a_relative_request_with_its_checks(suite):
    rows = [{"data_id": "one", "inputs": {}, "expected": {"sum": {"net": 5}}}]
    checked = claim("net", "get.out.net", expected_ref="data.expected.sum.net")
    plan = load(suite(act("get", AMOUNT), checked, datasets=rows))
    [step] = plan.cases[0].steps

    assert (plan.base_url, plan.allow_origins) == (SITE, ())
    assert step.actions == (Action("request", method="GET", url="/api?x=1", as_="get_out"),)
    assert step.checks == (
        Check("net", "net", "get_out.body.amount.net", "eq", "${expected.sum.net}"),
    )
    assert plan.cases[0].data[0]["expected.sum.net"] == 5


def test_a_browser_goal_needs_an_agent_and_keeps_its_read(suite):
    rows = [{"data_id": "one", "inputs": {"user": "ann"}}]
    goal = act("buy", {**TOTAL, "index": 1}, "Buy", {"who": {"input_ref": "data.inputs.user"}})
    [step] = load(suite(goal, claim("paid", "buy.out"), datasets=rows)).cases[0].steps

    assert (step.text, step.actions) == ("Buy (who: ${user})", None)
    assert step.checks[0].read == Read("number", Locator(css="#total", nth=1))


def test_base_url_leaves_no_way_to_the_old_site(suite):
    rows = [{"data_id": "one", "inputs": {"url": f"{SITE}/a", "other": f"{SITE}.org"}}]
    file = suite(act("buy", TOTAL, f"访问{SITE}登录"), claim("paid", "buy.out"), datasets=rows)
    plan = load(file, base_url="http://127.0.0.1:8000")

    assert (plan.base_url, plan.allow_origins) == ("http://127.0.0.1:8000", ())
    assert plan.cases[0].steps[0].text == "访问http://127.0.0.1:8000登录"
    assert list(plan.cases[0].data[0].values()) == ["one", f"{plan.base_url}/a", f"{SITE}.org"]


def test_a_page_value_that_is_compared_later_is_read_before_the_page_changes(suite):
    compared = claim("same", "after.out", expected_observation_ref="before.out")
    case = load(suite(act("after", TOTAL), compared, preconditions=[act("before", TOTAL)])).cases[0]

    assert case.setup[1].actions == (
        Action("read", Locator(css="#total"), get="number", as_="before_out"),
    )
    assert case.steps[0].checks[0].expected_from == "before_out"


def test_a_required_assertion_is_not_folded_into_an_optional_step(suite):
    file = suite(act("a", AMOUNT), act("b", AMOUNT, required=False), claim("ok", "a.out"))

    assert [(s.required, len(s.checks)) for s in load(file).cases[0].steps] == [
        (True, 0), (False, 0), (True, 1),
    ]  # fmt: skip


def test_an_output_with_no_capture_leaves_its_check_to_an_agent(suite):
    [step] = load(suite(act("buy", None), claim("paid", "buy.out"))).cases[0].steps

    assert step.checks == (Check("paid (buy.out eq 1)", "paid"),)


def test_cleanup_is_kept_except_for_closing_the_browser(suite):
    close = {"run_if": "resource_exists", "resource_ref": "browser_context"}
    cleanup = [act("clear", AMOUNT, run_if="always"), act("x", {"kind": "browser_close"}, **close)]
    case = load(suite(act("a", AMOUNT), claim("ok", "a.out"), cleanup=cleanup)).cases[0]

    assert [step.id for step in case.cleanup] == ["clear"]


def test_their_text_cannot_name_a_secret(suite):
    case = load(suite(act("a", AMOUNT), claim("ok", "a.out", literal="${secret:KEY}"))).cases[0]

    assert case.steps[0].checks[0].expected == "$${secret:KEY}"


def test_faults_carry_the_paths_of_their_file(suite, refusal):
    file = suite(
        claim("early", "a.out"),
        act("a", {**AMOUNT, "url": "https://other.example"}, required=False, depends_on=["z"]),
        claim("a", "a.out", expected_ref="data.expected.none", rule_ref="none"),
        claim("two", "a.out", literal=1, expected_ref="data.expected.n"),
        datasets=[{"data_id": "one"}],
    )

    assert [f.partition(":")[0].removeprefix("cases[0].") for f in refusal(file).faults] == [
        "steps[0].assertion.observation_ref",
        "steps[1].depends_on",
        "steps[1].action.capture.out.url",
        "steps[2].step_id",
        "steps[2].assertion.rule_ref",
        "steps[2].assertion.expected_ref",
        "steps[2].assertion.observation_ref",
        "steps[3].assertion",
    ]


@pytest.mark.parametrize(
    ("name", "cases", "instances", "checks"),
    [
        ("httpbin-cases.txt", 2, 2, 0),
        ("httpbin-cases.md", 2, 2, 0),
        ("gitlab-api-cases.md", 3, 3, 0),
        ("fixture-api.json", 1, 1, 1),
        ("fixture-login.json", 1, 3, 1),
        ("httpbin-get.json", 1, 1, 3),
    ],
)
def test_their_examples_expand(samples, name, cases, instances, checks):
    plan = load(samples / "case-files" / name)

    assert (len(plan.cases), len(list(expand(plan)))) == (cases, instances)
    assert sum(len(step.checks) for step in plan.cases[0].steps) == checks


def test_their_parameters_expand_case_first(samples):
    folder = samples / "case-files"
    plan = load(folder / "httpbin-parameterized.md", data=folder / "httpbin-parameters.csv")
    endings = ["keyword为agent。", "keyword为testing。", "client为dsh。", "client为web。"]

    assert [each.task.rpartition("返回")[2] for each in expand(plan)] == endings


def test_their_planned_text_cases_stay_sentences_for_an_agent(samples):
    [step] = load(samples / "dsh-runs" / "v2-csv-text-plan" / "plan.json").cases[1].steps

    assert (step.actions, step.checks) == (None, (Check("库存为57"),))
