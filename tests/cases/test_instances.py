import pytest

from ledger_core.errors import BadInput
from ledger_core.model.instances import expand, steps_of
from ledger_core.model.plan import Case, Check, Plan, Step


def plan(*cases, **fields):
    return Plan(format=1, name="Shop", cases=cases, **fields)


def test_every_case_takes_every_row_case_first():
    rows = ({"sku": "A"}, {"sku": "B"})
    cases = Case("Buy ${sku}", data=rows), Case("Sell", id="sell", data=rows), Case("Look")

    assert [(each.id, each.name, each.row) for each in expand(plan(*cases))] == [
        ("case_1_row_1", "Buy A", 1),
        ("case_1_row_2", "Buy B", 2),
        ("sell_row_1", "Sell (row 1)", 1),
        ("sell_row_2", "Sell (row 2)", 2),
        ("case_3", "Look", None),
    ]


def test_a_task_names_a_secret_cell_and_leaves_what_dispatch_resolves():
    case = Case("A", task="${n} ${pin} ${unique}", data=({"n": 1, "pin": {"secret": "PIN"}},))

    assert next(expand(plan(case))).task == "1 ${secret:PIN} ${unique}"


def test_instances_share_no_parameters():
    rows = ({"tags": ["a"]},)
    first, second = expand(plan(Case("A", data=rows), Case("B", data=rows)))
    first.parameters["tags"].append("b")

    assert second.parameters == rows[0] == {"tags": ["a"]}


def test_too_many_instances_are_refused_before_any_is_made():
    with pytest.raises(BadInput, match="1,000,000 instances, and the limit is 100,000"):
        expand(plan(*[Case("A", data=({},) * 1000)] * 1000))


def test_steps_are_flattened_with_ids_unique_in_the_case():
    login = (Step("Sign in", id="login", checks=(Check("Greeted", id="greeted"),)),)
    case = Case(
        "A",
        setup=(Step("Seed"), Step(use="login")),
        steps=(Step("Buy", checks=(Check("Paid"),)), Step(use="login"), Step("Pay", id="step_1")),
        cleanup=(Step("Empty"),),
    )
    steps = steps_of(plan(case, shared={"login": login}), case)

    assert [(each.phase, each.id, [c.id for c in each.step.checks]) for each in steps] == [
        ("setup", "setup_1", []),
        ("setup", "login", ["greeted"]),
        ("business", "step_1_2", ["step_1_2_check_1"]),
        ("business", "login_2", ["greeted_2"]),
        ("business", "step_1", []),
        ("cleanup", "cleanup_1", []),
    ]


def test_only_uses_of_one_shared_step_have_the_same_key():
    cases = [Case("A", steps=(Step(use="login"), Step("Buy"))) for _ in range(2)]
    whole = plan(*cases, shared={"login": (Step("Sign in"),)})
    first, second = ([step.key for step in steps_of(whole, case)] for case in cases)

    assert first[0] == second[0]
    assert len({*first, *second}) == 3
    assert [step.key for step in steps_of(whole, list(expand(whole))[1].case)] == second
