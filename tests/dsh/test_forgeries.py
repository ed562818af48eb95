"""A forger mends sizes and hashes. What is left to contradict them must do so."""

import pytest

from ledger_core import verify
from tests.support.dsh_plugin import MARKER
from tests.support.dsh_runs import (
    case,
    check,
    events_of,
    fetch,
    forge,
    page,
    shop_run,
    worded,
    write_events,
    write_run,
)

EVERYWHERE = ("events", "state", "plan", "evidence")
ONE = [fetch("get", {"n": 1}), check("n", "get.response.body.n", 1)]


def damage(run):
    result = verify(run, detail=True)
    assert (result.integrity, result.status) == ("damaged", None)
    assert (result.instances, result.detail) == ((), None)
    return result.findings[0]


def setting(marks, **changes):
    """An edit of each object that has all the `marks`. `...` stands for any value."""

    def edit(record):
        if all(key in record and value in (..., record[key]) for key, value in marks.items()):
            record.update(changes)

    return edit


def removing(key, marks):
    def edit(record):
        if isinstance(record.get(key), list):
            record[key] = [item for item in record[key] if not marks.items() <= item.items()]

    return edit


def together(*edits):
    return lambda record: [edit(record) for edit in edits]


PASSING = setting({"status": "FAIL"}, status="PASS")
INSTANCE = {"case_id": "cart", "effective_steps": ...}
VERDICT = {"assertion_id": "total"}
TOTAL = {"step_id": "total", "status": ...}
TOTAL_100 = setting({"output_name": "total"}, value=100)
LITERAL_101 = setting({"literal": 100}, literal=101)


@pytest.mark.parametrize(
    ("edit", "within", "code"),
    [
        (PASSING, ["state"], "event_mismatch"),
        (PASSING, ["events"], "event_mismatch"),
        (PASSING, EVERYWHERE, "wrong_verdict"),
        (setting({**INSTANCE, "status": "FAIL"}, status="PASS"), ["state"], "wrong_status"),
        (setting(INSTANCE, status="RUNNING"), ["state"], "wrong_status"),
        (setting(TOTAL, status="PASS"), EVERYWHERE, "wrong_verdict"),
        (setting(TOTAL, required=False), EVERYWHERE, "plan_mismatch"),
        (setting({"step_id": "paid", "status": ...}, status="PASS"), EVERYWHERE, "wrong_verdict"),
        (setting(VERDICT, actual=100), EVERYWHERE, "wrong_verdict"),
        (setting(VERDICT, expected=101), EVERYWHERE, "wrong_verdict"),
        (setting(VERDICT, actual=MARKER, expected=MARKER), EVERYWHERE, "wrong_verdict"),
        (setting(VERDICT, operator="neq"), EVERYWHERE, "wrong_verdict"),
        (TOTAL_100, ["state"], "event_mismatch"),
        (TOTAL_100, EVERYWHERE, "observation_mismatch"),
        (setting({"output_name": "total"}, value=MARKER), EVERYWHERE, "observation_mismatch"),
        (
            together(TOTAL_100, setting({"adapter": ...}, adapter="later-v9")),
            EVERYWHERE,
            "observation_mismatch",
        ),
        (
            setting({"field": "values.total"}, field="values.none"),
            EVERYWHERE,
            "observation_mismatch",
        ),
        (setting({"type": "text"}, text="### Result\nno"), EVERYWHERE, "observation_mismatch"),
        (setting({"value": {}, "content": ...}, isError=True), EVERYWHERE, "observation_mismatch"),
        (setting({"name": ..., "price": ...}, price=1), ["evidence"], "evidence_mismatch"),
        (setting({"adapter": ...}, call_id="other"), EVERYWHERE, "evidence_mismatch"),
        (setting({"output_name": "total"}, evidence_refs=[]), EVERYWHERE, "evidence_unlisted"),
        (removing("evidence", {"media_type": "image/png"}), ["state"], "evidence_unlisted"),
        (setting({"evidence_id": ...}, relative_path="plan.json"), ["state"], "unsafe_file"),
        (setting({"evidence_id": ...}, relative_path="evidence/../x"), ["state"], "unsafe_file"),
        (LITERAL_101, ["events"], "plan_mismatch"),
        (LITERAL_101, ["plan"], "plan_mismatch"),
        (setting(INSTANCE, effective_required_assertion_ids=["paid"]), ["state"], "plan_mismatch"),
        (removing("effective_steps", {"step_id": "total"}), ["state"], "plan_mismatch"),
        (removing("cases", {"case_id": "cart"}), EVERYWHERE, "plan_mismatch"),
        (removing("steps", {"step_id": "total", "phase": "test"}), ["state"], "event_mismatch"),
        (removing("instances", {"case_id": "cart"}), ["state"], "event_mismatch"),
        (setting(INSTANCE, data={"data_id": "other"}), ["state"], "plan_mismatch"),
        (setting({"operation_id": ...}, state="ERROR"), ["state"], "event_mismatch"),
        (setting({"args_redacted": ...}, args_redacted={}), ["events"], "event_mismatch"),
        (setting({"observation_id": ...}, observation_id="other"), ["events"], "event_mismatch"),
    ],
)
def test_a_rehashed_edit_is_exposed(tmp_path, edit, within, code):
    assert damage(forge(shop_run(tmp_path), edit, within=within)).code == code


def test_a_flipped_verdict_is_named_with_its_line_in_format_1_too(tmp_path):
    finding = damage(forge(shop_run(tmp_path, format=1), PASSING))

    event = events_of(tmp_path)[int(finding.where.removeprefix("events.jsonl:")) - 1]
    assert event["binding"]["step_id"] == "total"
    assert "recorded as PASS, but its values give FAIL" in finding.message


@pytest.mark.parametrize(
    "kind",
    ["step_started", "step_finished", "assertion_evaluated", "operation_finished"],
)
def test_a_result_without_its_event_is_exposed(tmp_path, kind):
    edit = setting({"actual_operations": ...}, actual_operations=[])
    forge(shop_run(tmp_path), edit, within=["events"], drop=lambda event: event["type"] == kind)

    assert damage(tmp_path).code == "missing_event"


def test_a_check_removed_with_all_its_events_leaves_the_instance_short_of_a_pass(tmp_path):
    write_run(tmp_path, [case("a", [*ONE, check("bad", "get.response.status", 0)])])
    edit = together(removing("steps", {"step_id": "bad", "phase": "test"}), PASSING)
    forge(tmp_path, edit, drop=lambda event: event["binding"].get("step_id") == "bad")

    assert "recorded as PASS, but its steps give INCONCLUSIVE" in damage(tmp_path).message


def test_a_step_cannot_succeed_without_its_observations(tmp_path):
    write_run(tmp_path, [case("a", [*ONE, fetch("last", {}, end="error")])])
    step = setting({"step_id": "last", "status": "ERROR"}, status="SUCCEEDED")

    assert "owes" in damage(forge(tmp_path, step)).message


def test_a_verdict_cannot_be_planted_on_an_action(tmp_path):
    forge(shop_run(tmp_path), setting({"step_id": "total", "kind": ...}, assertion=None))
    forge(tmp_path, setting(INSTANCE, effective_required_assertion_ids=["paid"]))

    assert "is no check" in damage(tmp_path).message


@pytest.mark.parametrize(("end", "flag"), [("stop", "cancelled"), ("timeout", "incomplete")])
def test_clearing_the_flag_of_a_stop_or_timeout_is_exposed(tmp_path, end, flag):
    write_run(tmp_path, [case("a", [*ONE, fetch("last", {}, end=end, required=False)])])
    forge(tmp_path, setting({flag: True, "status": ...}, status="PASS", **{flag: False}))

    assert damage(tmp_path).code == "wrong_status"


def test_a_text_check_must_be_the_one_that_was_bound(tmp_path):
    write_run(tmp_path, [case("a", [worded("get", {"n": 1}, {"n is 2": ("body.n", 2)})])])
    forge(tmp_path, len, drop=lambda event: event["type"] == "check_bound")

    assert "from nowhere" in damage(tmp_path).message


@pytest.mark.parametrize("hidden", ["plan_revised", "revision_applied"])
def test_a_revision_cannot_be_taken_out_of_the_state(tmp_path, hidden):
    write_run(tmp_path, [case("a", ONE, revision=[check("bad", "get.response.status", 0)])])
    edit = setting({"applied_revisions": ...}, applied_revisions=[0])
    forge(tmp_path, edit, drop=lambda event: event["type"] == hidden)

    assert "lacks this revision" in damage(tmp_path).message


@pytest.mark.parametrize(
    ("producer", "also", "code"),
    [
        ({"field": "body.token"}, None, "observation_mismatch"),
        ({"field": "body.other"}, None, "observation_mismatch"),
        ({"adapter": "playwright-close-v1"}, None, "observation_mismatch"),
        ({"field": "body.other"}, "capture", "plan_mismatch"),
    ],
)
def test_an_observation_cannot_be_pointed_at_a_kinder_value(tmp_path, producer, also, code):
    source = fetch("get", {"ok": False, "other": True, "token": "t"}, field="body.ok")
    write_run(tmp_path, [case("a", [source, check("c", "get.response", True)])])
    value = together(
        setting({"output_name": ...}, value=True), setting({"actual": ...}, actual=True)
    )
    forge(tmp_path, together(PASSING, value, setting({"adapter": ...}, **producer)))
    if also == "capture":
        forge(tmp_path, setting({"kind": "http"}, **producer), within=["events"])

    assert damage(tmp_path).code == code


@pytest.mark.parametrize(
    "source", [fetch("get", "hunter2", field="body"), page("get", {"response": "hunter2"})]
)
def test_a_masked_value_in_the_evidence_is_no_blank_cheque(tmp_path, source):
    rows = {"row": {"inputs": {"password": "hunter2"}}}
    write_run(tmp_path, [case("a", [source, check("c", "get.response", "yes")], rows=rows)])
    value = together(
        setting({"output_name": "response"}, value="yes"), setting({"actual": ...}, actual="yes")
    )

    assert damage(forge(tmp_path, together(PASSING, value))).code == "observation_mismatch"


def test_a_page_text_cannot_be_replaced_by_the_marker(tmp_path):
    steps = [page("p", {"said": "no"}), check("c", "p.said", "yes", op="contains")]
    edit = setting({"output_name": "said"}, value=MARKER)

    assert (
        damage(forge(write_run(tmp_path, [case("a", steps)]), edit)).code == "observation_mismatch"
    )


@pytest.mark.parametrize("extension", ["json", "png", "mp4"])
def test_changed_or_missing_evidence_is_named(tmp_path, extension):
    file = min(shop_run(tmp_path, video="COMPLETE").glob(f"evidence/*.{extension}"))
    file.write_bytes(file.read_bytes() + b" ")
    assert (damage(tmp_path).code, damage(tmp_path).where) == (
        "evidence_changed",
        f"evidence/{file.name}",
    )

    file.unlink()
    assert damage(tmp_path).code == "missing_file"


def test_a_video_cannot_be_swapped_in_the_state_alone(tmp_path):
    edit = setting({"media_type": "video/mp4"}, sha256="0" * 64)

    assert (
        "video"
        in damage(forge(shop_run(tmp_path, video="COMPLETE"), edit, within=["state"])).message
    )


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize(
    ("old", "new"),
    [(b"FAIL", b"PASS"), (b'"required": true', b'"required": 1'), (b"\\ud83d", b"\\u083d")],
)
def test_results_that_match_no_snapshot_are_exposed(tmp_path, format, old, new):
    steps = [fetch("get", "\ud83d"), check("c", "get.response.body", "x")]
    results = write_run(tmp_path, [case("a", steps)], format=format) / "results.json"
    results.write_bytes(results.read_bytes().replace(old, new))

    assert damage(tmp_path).code == "results_mismatch"


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state["instances"][1].update(status="PASS"),
        lambda state: state["instances"][1]["steps"][1].update(status="PASS"),
        lambda state: state["instances"][1]["steps"].append(state["instances"][1]["steps"][0]),
        lambda state: state["instances"].append(state["instances"][0]),
    ],
)
def test_the_older_checkpoint_may_not_tell_another_story(tmp_path, edit):
    def older(record):
        if "instances" in record and record["lifecycle"] == "RUNNING":
            edit(record)

    assert damage(forge(shop_run(tmp_path), older)).code == "snapshot_mismatch"


@pytest.mark.parametrize("which", [min, max])
def test_each_retained_checkpoint_must_be_there_and_unchanged(tmp_path, which):
    file = which(shop_run(tmp_path).glob("checkpoints/*"))
    file.write_bytes(file.read_bytes().replace(b"Shop", b"Shoe"))
    assert damage(tmp_path).code == "bad_checkpoint"

    file.unlink()
    assert damage(tmp_path).code == "missing_file"


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (setting({"through_seq": ...}, through_seq=0), "bad_checkpoint"),
        (setting({"through_seq": ...}, relative_path="results.json"), "bad_checkpoint"),
        (setting({"instances": ...}, suite_run_id="other"), "foreign_snapshot"),
    ],
)
def test_a_checkpoint_must_be_the_one_that_its_event_stands_for(tmp_path, edit, code):
    assert damage(forge(shop_run(tmp_path), edit)).code == code


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"seq": 2}, "sequence"),
        ({"seq": True}, "sequence"),
        ({"schema_version": "3"}, "unknown_version"),
        ({"schema_version": 2}, "unknown_version"),
        ({"binding": {"suite_run_id": "other"}}, "event_mismatch"),
    ],
)
def test_a_wrong_envelope_is_named_by_its_line(tmp_path, change, code):
    events = events_of(shop_run(tmp_path))
    events[1] |= change
    write_events(tmp_path, events)

    assert (damage(tmp_path).code, damage(tmp_path).where) == (code, "events.jsonl:2")


def test_a_finding_can_be_printed_whatever_the_names_hold(tmp_path):
    write_run(tmp_path, [case("a\ud83d\x1b", [ONE[0], check("n", "get.response.status", 0)])])

    assert damage(forge(tmp_path, PASSING)).message.isprintable()
