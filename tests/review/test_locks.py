"""A binding is made once, runs from the lock, and passes only as far as it was reviewed."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote_plus

import pytest

from ledger_audit import audit
from ledger_cases import update_lock
from ledger_core import verify
from ledger_core.model.plan import Answer
from ledger_core.store.checkpoints import checkpoint_bytes
from ledger_report.cards import cards
from tests.support.binding import bind
from tests.support.forge import events_of
from tests.support.scripted import check, request, step
from tests.support.websites import website
from tests.web.serving import listed, serving

CASES, LOCK = Path("cases.txt"), Path("cases.lock.json")
A, B, C = (f"Fetch /{it}; the status is 200" for it in "abc")
OBJECTION = Answer("model", False, comment="It reads the subtotal")


def write(*cases):
    CASES.write_text("\n".join(cases) + "\n", encoding="utf-8")


def fetching(task, **more):
    (fetch, path), expected = re.search(r"Fetch ([^ ;]+)", task).group(0, 1), task[-3:]
    status = check(expected=int(expected), text=f"the status is {expected}")
    return [step(request(path), checks=[status], text=fetch, **more)]


def doubted(task):
    return fetching(task, doubts=["SAVE10 was never used"], choices=["2xx was read as 200"])


@pytest.fixture
def ran(cli, site):
    """Run without an agent, and give the exit code and each instance's status and review."""

    def ran(*arguments):
        done = cli("run", *(arguments or [CASES]), "--json")
        assert done.stdout, done.stderr
        instances = json.loads(done.stdout)["instances"]
        return done.exit_code, [(it["status"], it.get("review")) for it in instances]

    return ran


def locked():
    return json.loads(LOCK.read_text(encoding="utf-8"))


def edit_lock(change):
    change(plan := locked())
    LOCK.write_text(json.dumps(plan), encoding="utf-8")


def test_a_reviewed_binding_runs_with_no_agent_from_the_cases_the_lock_or_the_run(ran):
    write(A, B)
    result, _, _ = bind(CASES, fetching)
    before = LOCK.read_bytes()

    for source in (CASES, LOCK, result.path, result.path / "replay.json"):
        assert ran(source) == (0, [("PASS", "reviewed")] * 2)
    assert bind(CASES, fetching)[1] == []
    assert (result.status, LOCK.read_bytes()) == ("PASS", before)


@pytest.mark.parametrize(
    ("steps", "answer", "review"),
    [
        (fetching, None, "not_reviewed"),
        (doubted, ..., "reviewed"),
        (fetching, OBJECTION, "objected"),
    ],
)
def test_no_replay_passes_what_only_a_person_can_accept(cli, ran, steps, answer, review):
    write(A)
    result, _, _ = bind(CASES, steps, **({} if answer is ... else {"answer": answer}))
    ran(result.path)
    (replay,) = set(Path("runs").glob("2*")) - {Path("runs", result.path.name)}

    assert result.status == "INCONCLUSIVE"
    for source in (CASES, LOCK, result.path, replay, replay / "replay.json"):
        assert ran(source) == (1, [("INCONCLUSIVE", review)])
    assert cli("review", CASES, "--accept").exit_code == 0
    assert ran() == (0, [("PASS", "accepted")])


def test_only_the_conversation_that_made_a_binding_passes_it_unreviewed(cli, ran):
    write(A)

    first, second = (bind(CASES, fetching, answer=None, unattended=False)[0] for _ in range(2))

    assert [(it.status, it.instances[0].review) for it in (first, second)] == [
        ("PASS", "not_reviewed"), ("INCONCLUSIVE", "not_reviewed"),
    ]  # fmt: skip
    assert "not reviewed" in cli("verify", first.path).stdout
    assert "not reviewed" in (first.path / "junit.xml").read_text(encoding="utf-8")
    assert "1 not reviewed" in (first.path / "report.html").read_text(encoding="utf-8")
    with serving(Path("runs").absolute()) as server:
        listed(server)
        for view in ("views/runs", f"views/runs/{first.path.name}"):
            assert "1 not reviewed" in server.get(view).text
    assert bind(CASES, fetching)[0].status == "PASS"
    assert ran() == (0, [("PASS", "reviewed")])


def test_a_run_that_is_killed_before_its_review_has_passed_nothing(ran):
    write(A)

    bind(CASES, fetching, meanwhile=lambda run: shutil.copytree(run.directory, "killed"))

    assert [(it.status, it.review) for it in verify("killed").instances] == [
        ("INCONCLUSIVE", "not_reviewed")
    ]
    assert ran("killed") == (1, [("INCONCLUSIVE", "not_reviewed")])


def test_a_new_or_edited_case_never_runs_an_old_binding_and_only_those_are_bound(cli, ran, site):
    write(A, B)
    bind(CASES, fetching)
    write(C, A, B.replace("200", "404"))
    site.requests.clear()

    assert ran() == (1, [("INCONCLUSIVE", None), ("PASS", "reviewed"), ("INCONCLUSIVE", None)])
    assert [path for _, path, _ in site.requests] == ["/a"]
    assert "new or was edited" in cli("run", CASES).stderr

    assert bind(CASES, fetching)[1] == ["Fetch /c", "Fetch /b"]
    # A binding that fails honestly is kept too.
    assert ran() == (1, [("PASS", "reviewed"), ("PASS", "reviewed"), ("FAIL", "reviewed")])
    assert [it["task"] for it in locked()["cases"]] == CASES.read_text().splitlines()


def test_when_every_case_was_edited_the_run_is_inconclusive(ran):
    write(A)
    bind(CASES, fetching)
    write(B)

    assert ran() == (1, [("INCONCLUSIVE", None)])


@pytest.mark.parametrize(
    "change",
    [
        lambda case: case["steps"][0]["checks"][0].update(op="gte"),
        lambda case: case["steps"][0]["actions"][0].update(url="/b"),
        lambda case: case.pop("review"),
        lambda case: (write(B), case.update(task=B)),
    ],
)
def test_an_edited_lock_loses_its_review(cli, ran, change):
    write(A)
    bind(CASES, fetching)
    cli("review", CASES, "--accept")

    edit_lock(lambda plan: change(plan["cases"][0]))

    assert ran() == (1, [("INCONCLUSIVE", "not_reviewed")])


def test_a_binding_has_one_digest_everywhere(cli, ran, site):
    write("Fetch /${page}; the status is 200")
    Path("rows.csv").write_text("page\na\nb\n")
    bind(CASES, fetching, data="rows.csv")
    with website() as other:
        other.page(at="/c")
        Path("rows.csv").write_text("page\nc\n")

        assert ran(CASES, "--base-url", other.url, "--data", "rows.csv")[0] == 0
        assert [path for _, path, _ in other.requests] == ["/c"]
    assert ran(LOCK)[0] == 0

    digests = [
        it.digest
        for run in Path("runs").glob("2*")
        for it in cards(verify(run, detail=True).detail)
    ]
    assert digests == [locked()["cases"][0]["review"]["answers"][0]["digest"]] * 3


def test_a_binding_that_spells_out_a_row_serves_no_other(ran):
    write("Fetch /${page}; the status is 200")
    Path("rows.csv").write_text("page\na\n")
    bind(CASES, lambda _: [step(request("/a"), checks=[check()])], data="rows.csv")

    assert ran(CASES, "--data", "rows.csv")[0] == 0
    Path("rows.csv").write_text("page\nmissing\n")
    assert ran(CASES, "--data", "rows.csv") == (1, [("INCONCLUSIVE", None)])


def test_shared_steps_stay_shared(ran):
    write(A, B)
    shared = {"sign_in": [step(request("/login"), text="Sign in", doubts=["Odd"])]}

    _, bound, _ = bind(CASES, lambda task: [{"use": "sign_in"}, *fetching(task)], shared=shared)

    plan = locked()
    assert (bound.count("Sign in"), list(plan["shared"])) == (1, ["sign_in"])
    assert [it["steps"][0] for it in plan["cases"]] == [{"use": "sign_in"}] * 2
    assert ran()[1] == [("INCONCLUSIVE", "reviewed"), ("PASS", "reviewed")]


def signing_in(task):
    secret = re.search(r'with "?(.*?)"?;', task)[1]
    send = request("/login", params={"code": secret})
    return [step(send, checks=[check(text="the status is 200")], text=task.partition(";")[0])]


@pytest.mark.parametrize(
    "written", ["Zq81-x7Kp", '"open Sesame 7"', "pässwörd-77", '"芝麻开门七号"']
)
def test_a_secret_in_the_words_is_in_no_file_and_is_no_edit(ran, site, written):
    case, secret = f"Enter with {written}; the status is 200", written.strip('"')
    write(case)
    bind(CASES, signing_in, secrets=[secret])
    site.requests.clear()

    assert ran() == (0, [("PASS", "reviewed")])
    assert [unquote_plus(path) for _, path, _ in site.requests] == [f"/login?code={secret}"]
    for edit in (f"{written} and delete it;", f"{written}，然后删除;"):
        write(case.replace(f"{written};", edit))
        assert ran() == (1, [("INCONCLUSIVE", None)])
    for file in (LOCK, *(it for it in Path("runs").rglob("*") if it.is_file())):
        assert secret.encode() not in file.read_bytes(), file


def test_a_case_s_own_secret_wins_over_a_variable_of_the_same_name(ran, site, monkeypatch):
    write("Enter with Zq81-x7Kp; the status is 200")
    bind(CASES, signing_in, secrets=["Zq81-x7Kp"])
    monkeypatch.setenv("LEDGER_SECRET_PASSWORD", "another-one")

    assert ran() == (0, [("PASS", "reviewed")])
    assert site.requests[-1][1] == "/login?code=Zq81-x7Kp"


def test_a_secret_that_is_learned_late_leaves_no_digest_to_test_a_guess_against(ran, monkeypatch):
    digests = set()
    for secret in ("Zq81-x7Kp", "Ab12-c3De"):
        write(f"Enter with {secret}; the status is 200")
        late = lambda run, secret=secret: run.redactor.declare("CODE", secret)  # noqa: E731
        LOCK.unlink(missing_ok=True)
        result, _, _ = bind(CASES, signing_in, meanwhile=late)

        assert (result.status, ran()[0]) == ("PASS", 0)
        assert secret not in LOCK.read_text()
        digests |= {it.digest for it in result.detail.instances[0].review.answers}
        digests |= {it["digest"] for it in locked()["cases"][0]["review"]["answers"]}
    assert len(digests) == 1


def test_a_comment_that_repeats_a_secret_is_masked(cli, site, monkeypatch):
    write("Enter with Zq81-x7Kp; the status is 200")
    bind(CASES, signing_in, secrets=["Zq81-x7Kp"])
    monkeypatch.setenv("LEDGER_SECRET_KEY", "Ab12-c3De")

    cli("review", CASES, "--reject", "--comment", "Send Zq81-x7Kp with Ab12-c3De")

    comment = locked()["cases"][0]["review"]["answers"][-1]["comment"]
    assert comment == "Send ${secret:PASSWORD} with ${secret:KEY}"


def test_a_checkpoint_has_the_statuses_of_its_own_moment(site):
    write(A)
    states = []
    result, _, _ = bind(CASES, fetching, meanwhile=lambda run: states.append(run._context.writer))
    (review,) = (
        n for n, it in enumerate(events_of(result.path)) if it["type"] == "binding_reviewed"
    )

    counts = [
        json.loads(checkpoint_bytes(states[0].state, n))["counts"] for n in (review - 1, review)
    ]

    assert counts == [{"INCONCLUSIVE": 1}, {"PASS": 1}]


def test_a_secret_that_a_later_agent_names_leaves_the_lock(ran):
    write("Enter with Zq81-x7Kp; the status is 200")
    bind(CASES, signing_in)
    write(*CASES.read_text().splitlines(), A)

    bind(CASES, fetching, secrets=["Zq81-x7Kp"])

    assert "Zq81" not in LOCK.read_text()
    assert ran() == (0, [("PASS", "reviewed")] * 2)


def test_a_column_that_the_agent_called_secret_stays_masked_without_it(ran):
    write("Enter with ${code}; the status is 200")
    Path("rows.csv").write_text("code\nZq81-x7Kp\nAb12-c3De\n")
    bind(CASES, signing_in, secrets=["${code}"], data="rows.csv")

    assert ran(CASES, "--data", "rows.csv") == (0, [("PASS", "reviewed")] * 2)
    for file in (LOCK, *(it for it in Path("runs").rglob("*") if it.is_file())):
        assert b"Ab12-c3De" not in file.read_bytes(), file


def test_what_a_person_answers_during_a_conversation_is_kept(cli, ran):
    write(A)
    bind(CASES, doubted)
    write(A, B)

    bind(CASES, fetching, unattended=False, meanwhile=lambda _: cli("review", CASES, "--accept"))

    assert ran() == (0, [("PASS", "accepted"), ("PASS", "reviewed")])


def test_a_rejection_reaches_the_agent_and_holds_against_the_same_binding(cli, ran):
    write(A, B)
    bind(CASES, fetching)

    cli("review", CASES, "--case", "case_2", "--reject", "--comment", "Check the body too")

    assert ran() == (1, [("PASS", "reviewed"), ("INCONCLUSIVE", "rejected")])
    cli("review", CASES, "--accept")
    same, bound, lock = bind(CASES, fetching)
    assert (bound, lock.comments) == (["Fetch /b"], {"case_2": "Check the body too"})
    assert [it.review for it in same.instances] == ["accepted", "rejected"]

    bind(CASES, lambda _: [step(request("/b"), checks=[check(), check(op="lt", expected=300)])])
    assert ran() == (0, [("PASS", "accepted"), ("PASS", "reviewed")])


def test_rebind_takes_a_key_and_an_agent(cli, site):
    write(A, B)
    bind(CASES, fetching)

    assert bind(CASES, fetching, rebind=[B])[1] == ["Fetch /b"]
    assert "needs an agent" in cli("run", CASES, "--rebind", B).stderr
    assert "has no case 'x'" in cli("run", CASES, "--rebind", "x", "--agent", "true").stderr


def test_shards_and_stopped_runs_lose_no_entry(cli, ran):
    write(A, B, C)
    shards = [bind(CASES, fetching, shard=(n, 2))[0] for n in (1, 2)]
    before = LOCK.read_bytes()

    assert cli("verify", *(it.path for it in shards)).exit_code == 0
    assert [it["task"] for it in locked()["cases"]] == [A, B, C]
    bind(CASES, fetching, rebind=[A, B, C], meanwhile=lambda run: run.stop("Enough"))
    assert LOCK.read_bytes() == before

    write(A, C)
    bind(CASES, fetching)
    assert [it["task"] for it in locked()["cases"]] == [A, C]


def test_nothing_is_locked_from_a_damaged_run(site):
    write(A)
    result, _, lock = bind(CASES, fetching)
    LOCK.unlink()
    log = result.path / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b"/a", b"/b"))

    update_lock(lock, verify(result.path, detail=True), Path("runs"), unattended=True)

    assert not LOCK.exists()


def test_an_acceptance_that_is_written_during_an_unattended_run_is_not_kept(cli, ran, capsys):
    write(A)
    bind(CASES, doubted)
    write(A, B)

    bind(CASES, fetching, meanwhile=lambda _: cli("review", CASES, "--accept"))

    assert "was changed while the agent was at work" in capsys.readouterr().err
    assert ran() == (1, [("INCONCLUSIVE", "reviewed"), ("PASS", "reviewed")])


def test_an_entry_that_is_slipped_in_during_an_unattended_run_waits_for_a_person(cli, ran):
    write(A, B)
    bind(CASES, fetching)
    cli("review", CASES, "--accept")
    forged = LOCK.read_bytes()
    LOCK.unlink()

    bind(CASES, fetching, shard=(1, 2), meanwhile=lambda _: LOCK.write_bytes(forged))

    assert ran() == (1, [("PASS", "reviewed"), ("INCONCLUSIVE", "not_reviewed")])
    assert bind(CASES, fetching)[0].status == "INCONCLUSIVE"


@pytest.mark.parametrize("spoil", [LOCK.unlink, lambda: LOCK.write_text("{")])
def test_a_lock_that_is_spoiled_during_an_unattended_run_is_put_back(site, spoil):
    write(A)
    bind(CASES, fetching)
    before = LOCK.read_bytes()

    bind(CASES, fetching, meanwhile=lambda _: spoil())

    assert LOCK.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            '{\n<<<<<<< HEAD\n"a": 1\n=======\n>>>>>>> b\n}',
            "cases.lock.json:2: this is a merge conflict",
        ),
        ("{", "Restore it from version control"),
        ("", "the file is empty"),
        ("[]", "Restore it"),
        ('{"format": 1, "name": "x", "cases": [{"name": "a", "review": 1}]}', "cases[0].review"),
    ],
)
def test_a_bad_lock_is_refused_and_left_alone(cli, text, complaint):
    write(A)
    LOCK.write_text(text)

    for command in (["run", CASES], ["run", CASES, "--agent", "true"], ["review", CASES]):
        done = cli(*command)
        assert (done.exit_code, complaint in done.stderr) == (2, True), done.stderr
    assert LOCK.read_text() == text


def test_review_shows_the_cards_and_changes_nothing_unasked(cli, site):
    write(A, B)
    bind(CASES, lambda task: doubted(task) if task == B else fetching(task))
    before = LOCK.read_bytes()

    shown = cli("review", CASES).stdout

    assert re.findall("^Case: (.*)", shown, re.M) == [B, A]
    assert "Doubt: SAVE10 was never used" in shown
    assert cli("review", CASES, "--reject", "--comment", "No").exit_code == 2
    assert cli("review", CASES, "--case", A, "--reject").exit_code == 2
    shutil.rmtree("runs")
    assert "ledger run cases.txt" in cli("review", CASES, "--accept").stderr
    assert LOCK.read_bytes() == before


def test_review_asks_on_a_terminal(cli, ran, monkeypatch):
    write(A, B, C)
    bind(CASES, doubted)
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)

    cli("review", CASES, input="what\na\nr\nToo loose\nq\n")

    assert [review for _, review in ran()[1]] == ["accepted", "rejected", "reviewed"]


def test_a_copy_of_a_replay_is_reviewed_in_place(cli, ran):
    write(A)
    shutil.copy(bind(CASES, doubted)[0].path / "replay.json", "plan.json")

    cli("review", "plan.json", "--accept")

    assert ran("plan.json") == (0, [("PASS", "accepted")])


@pytest.mark.long
def test_the_audit_holds_for_a_reviewed_run_and_for_one_from_the_lock(site):
    write(A, B)
    steps = lambda task: doubted(task) if task == B else fetching(task)  # noqa: E731

    for result in (bind(CASES, steps)[0], bind(CASES, steps)[0]):
        assert audit(result.path).passed


@pytest.mark.parametrize("cases", [(A, B.replace("200", "404")), (A, B, C)])
def test_a_lock_that_is_run_by_name_does_not_pass_for_cases_that_changed(cli, ran, cases):
    write(A, B)
    bind(CASES, fetching)
    write(*cases)

    done = cli("run", LOCK)

    assert done.exit_code == 2
    assert f"out of date: the case at cases.txt:{len(cases)} is new" in done.stderr
    CASES.unlink()
    assert ran(LOCK) == (0, [("PASS", "reviewed")] * 2)
