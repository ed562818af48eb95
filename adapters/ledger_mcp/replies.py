"""Wording replies. Everything is in the text, because some hosts show a model nothing else."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

import msgspec

from ledger_core import Result
from ledger_core.model import wording
from ledger_core.model.detail import InstanceDetail, RunDetail
from ledger_core.model.observation import CheckResult
from ledger_core.model.plan import Language
from ledger_core.model.translation import tr, tr_noop
from ledger_core.model.values import Value, encode, shown
from ledger_core.platform import join_command, now
from ledger_guide import GuidedRun, Look, Prompt, Turn
from ledger_mcp.guidance import guidance
from ledger_mcp.page_changes import PageChanges
from ledger_report.explanation import failing_parts, operands, problems, review_notes
from ledger_report.progress import progress_of
from ledger_report.review import review_text
from ledger_report.words import words_in

_PAGE_CHARACTERS: Final = 8000
_VALUE_CHARACTERS: Final = 3000
_DONE_CHARACTERS: Final = 1000
_OPERAND_CHARACTERS: Final = 300
_HEADER_CHARACTERS: Final = 400
_PLAN_CHARACTERS: Final = 20_000
_LONGEST_STRETCH: Final = 45
_NAME_CHARACTERS: Final = 60
_MOST_LINES: Final = 40
_MOST_NOTES: Final = 200
_STAGES: Final = {
    "planning": tr_noop("planning"),
    "review": tr_noop("review"),
    "running": tr_noop("running"),
    "cleanup": tr_noop("cleanup"),
    "stopping": tr_noop("stopping"),
    "ended": tr_noop("ended"),
}


def indented(text: str) -> str:
    """Text from outside, set in so that none of its lines can pass for one of ours."""
    return "\n".join(f"  {line}" for line in text.splitlines())


class Replies:
    def __init__(self, language: Language) -> None:
        self._language, self._words = language, guidance(language)["reply"]
        self._forget_pages()

    def _forget_pages(self, browser: tuple[str, str | None] | None = None) -> None:
        """`browser` is the instance and the session whose pages are shown from now on."""
        self._browser, self._pages = browser, PageChanges(self.say)
        # The newest turn and its page, and how that was told.
        self._told: tuple[int, str, str] = -1, "", ""

    def say(self, key: str, **values: object) -> str:
        return self._words[key].format(**values)

    def brief(self, guided: GuidedRun, drivers: dict[str, str], sent: str | None) -> Iterator[str]:
        # Whoever starts may have seen nothing of a run that is under way.
        self._forget_pages()
        run = guided.run
        origins = ", ".join(run.target.origin_list) or self.say("no_origins")
        yield self.say("run", run=run.directory.name, origins=origins)
        yield from (self.say("tell_user", warning=guided.masked(it)) for it in guided.warnings)
        if names := guided.secret_names():
            yield self.say("secrets", names=", ".join(f"${{secret:{name}}}" for name in names))
        for name, tools in drivers.items():
            yield f"{self.say('driver', name=name)}\n{indented(guided.masked(tools))}"
        context = ""
        for case in guided.briefs():
            text, own = case.text.text, case.text.own
            if text[: own.start].strip() != context:
                context = text[: own.start].strip()
                yield f"\n{self.say('context')}\n{indented(context or '-')}"
            yield f"\n{self.say('case', case=case.case)}"
            # The agent has just sent an inline task, but has not seen it with secrets by name.
            if (words := text[own.start : own.stop]) != (sent or "").strip():
                yield indented(words)
            if case.rows:
                yield self.say("rows", rows=case.rows, row=shown(case.first_row, _VALUE_CHARACTERS))
            demanded = case.text.stretches(case.text.demanded)
            body = range(case.text.title.stop if case.text.sums_up else own.start, own.stop)
            literals = (it.text for it in case.text.literals_at([body]))
            for key, stretches in (("demanded", map(_in_short, demanded)), ("literals", literals)):
                if listed := " | ".join(dict.fromkeys(map(_one_line, stretches))):
                    yield self.say(key, listed=listed)
            if case.comment:
                yield self.say("rejection", comment=shown(case.comment))
            if case.failed_in:
                yield self.say("failed_before", run=case.failed_in)
        if any(case.text.demanded for case in guided.briefs()):
            yield f"\n{self.say('asides')}"

    def draft(self, run: RunDetail) -> Iterator[str]:
        """The agent wrote the plan, so it is shown only if the user has to approve it."""
        if not run.frozen:
            text = review_text(run, instances=run.review)
            cut = "\n…" if len(text) > _PLAN_CHARACTERS else ""
            yield f"{self.say('relay_for_review')}\n{indented(text[:_PLAN_CHARACTERS] + cut)}\n"

    def events(self, turn: Turn, look: Look | None = None) -> Iterator[str]:
        """Only a `look` is shown the whole page."""
        verdicts = [f"{check} {self._verdict(result)}" for check, result in turn.verdicts]
        ended = [
            self.say("ended", instance=it.instance, step=it.step, status=it.status)
            + (f" {it.reason}" if it.reason else "")
            + (f" {self.say('skipped', steps=', '.join(it.skipped))}" if it.skipped else "")
            for it in turn.ended
            if not it.automatic or it.status not in ("PASS", "SUCCEEDED")
        ]
        for lines in (verdicts, ended):
            yield from (_one_line(line) for line in lines[:_MOST_LINES])
            yield from ["…"] * (len(lines) > _MOST_LINES)
        if automatic := [it for it in turn.ended if it.automatic]:
            last = automatic[-1]
            yield self.say(
                "automatic", count=len(automatic), instance=last.instance, step=last.step
            )
        yield from (self.say("refused", reason=reason) for reason in turn.refusals)
        yield from (self.say("hint", hint=hint) for hint in dict.fromkeys(turn.hints))
        if turn.observations:
            yield self.say("observed")
            for name, value in turn.observations[-_MOST_LINES // 4 :]:
                # What has been judged or was only a means is seldom read again.
                is_done = look is None and bool(turn.ended) and not turn.refusals
                yield from map(indented, self._observation(name, value, look or Look(), is_done))
        if turn.page is not None:
            session = turn.prompt and turn.prompt.session
            title = self.say("page_of", session=session) if session else self.say("page")
            yield f"{title}\n{indented(self._page(turn, turn.page, look))}"

    def _page(self, turn: Turn, page: str, look: Look | None) -> str:
        if (
            turn.prompt
            and (browser := (turn.prompt.instance, turn.prompt.session)) != self._browser
        ):
            self._forget_pages(browser)
        if look is not None:
            self._pages.note(page)
            return self._window(page, look, _PAGE_CHARACTERS)
        # An agent that asks again may never have got the first reply.
        if self._told[:2] != (turn.number, page):
            text, rest = self._pages.shortened(page, _PAGE_CHARACTERS)
            if rest is not None:
                more = self.say("more", count=len(page) - rest, arguments=f"offset={rest}")
                text = f"{text}\n{more}"
            self._told = turn.number, page, text
        return self._told[2]

    def _verdict(self, result: CheckResult) -> str:
        if result.op is None:
            return f"{result.status}: {result.reason}"
        found, most = result.actual, _OPERAND_CHARACTERS
        if result.op in ("contains", "not_contains"):
            most = 2 * _NAME_CHARACTERS if result.status == "PASS" else most
            found = _around(found, result.expected, most)
        actual = wording.literal(found, most, self._language)
        expected = wording.literal(result.expected, _OPERAND_CHARACTERS, self._language)
        margins = result.offset, result.tolerance, None
        asked = wording.expectation(
            result.op, result.expected, *margins, self._language, result.options
        )
        facts = self.say("verdict", expected=asked.around(expected), actual=actual)
        parts = wording.differences(result.differences, result.observation, self._language)
        return f"{result.status}: {facts} {result.reason or ''} {'; '.join(parts)}"

    def _observation(self, name: str, value: Value, look: Look, is_done: bool) -> Iterator[str]:
        if look.path is not None:
            laid_out = msgspec.json.format(encode(value), indent=1).decode()
            text = value if isinstance(value, str) else laid_out
            yield f"{name} = {self._window(text, look, _PAGE_CHARACTERS)}"
            return
        is_response = isinstance(value, dict) and value.keys() >= {"status", "headers", "body"}
        parts = (
            {f"{name}.{key}": item for key, item in value.items()} if is_response else {name: value}
        )
        longest = _DONE_CHARACTERS if is_done else _VALUE_CHARACTERS
        for path, part in parts.items():
            if is_response and is_done and not path.endswith((".status", ".body")):
                continue
            most = _HEADER_CHARACTERS if path.endswith(".headers") else longest
            text = shown(part)
            text = shown(_long_fields_last(part)) if len(text) > most else text
            more = self.say("more", count=len(text) - most, arguments=f"path={shown(path)}")
            yield f"{path} = {text[:most]}{more if len(text) > most else ''}"

    def _window(self, text: str, look: Look, most: int) -> str:
        if look.find:
            text = _lines_with(text, look.find) or self.say("no_match")
        end = max(0, look.offset) + most
        window = text[end - most : end]
        if len(text) <= end:
            return window
        kept = [
            f"{key}={shown(it)}" for key, it in (("path", look.path), ("find", look.find)) if it
        ]
        arguments = ", ".join([*kept, f"offset={end}"])
        return f"{window}\n{self.say('more', count=len(text) - end, arguments=arguments)}"

    def next_call(self, guided: GuidedRun, turn: Turn, *, is_known: bool) -> Iterator[str]:
        """If the step `is_known`, its words are not repeated."""
        if turn.busy:
            yield self.say("next_status")
        elif turn.prompt is not None:
            yield from (self._reminder if is_known else self._prompt)(turn.prompt)
            yield self.say("next_step", turn=turn.number)
        elif guided.digest is None:
            yield self.say("next_plan")
        else:
            answers = [it for it in guided.run.reviews if it.digest == guided.digest]
            yield from [self.say("rejected")] * bool(answers)
            yield from self.comments(guided)
            command = join_command(["ledger", "approve", str(guided.run.directory)])
            yield self.say("next_review", digest=guided.digest, command=command)

    def comments(self, guided: GuidedRun) -> Iterator[str]:
        for answer in guided.run.reviews:
            if answer.comment and answer.digest == guided.digest:
                yield self.say("comment", comment=shown(guided.masked(answer.comment)))

    def _reminder(self, prompt: Prompt) -> Iterator[str]:
        yield self.say("goes_on", step=prompt.step, instance=prompt.instance, count=prompt.done)
        yield from (self.say("open_check", id=check) for check, *_ in prompt.checks)
        if prompt.unread:
            yield self.say("unread", names=", ".join(prompt.unread))

    def _prompt(self, prompt: Prompt) -> Iterator[str]:
        phase = "" if prompt.phase == "business" else self.say(prompt.phase)
        yield self.say(
            "step",
            step=prompt.step,
            instance=prompt.instance,
            phase=phase,
            text=_one_line(prompt.text),
        )
        if prompt.parameters:
            yield self.say("parameters", parameters=shown(prompt.parameters, _VALUE_CHARACTERS))
        if prompt.done:
            yield self.say("done", count=prompt.done)
        for check, text, expectation in prompt.checks:
            yield self.say("check", id=check, text=_one_line(text), expectation=expectation)
        if prompt.unread:
            yield self.say("unread", names=", ".join(prompt.unread))
        if not prompt.checks:
            yield self.say("no_checks")
        if prompt.then and not prompt.done:
            yield self.say("then", text=_one_line(prompt.then))

    def progress(self, run: RunDetail, *, steps: bool) -> Iterator[str]:
        at = progress_of(run, running=True, now=now())
        counts = {"settled": at.settled, "total": at.total, "seconds": round(at.seconds)}
        yield self.say("progress", stage=tr(_STAGES[at.stage]), **counts)
        yield from (
            f"{it.instance}: {it.text} ({tr('{seconds:g} s', seconds=round(it.seconds))})"
            for it in at.current
        )
        if steps:
            yield indented("\n".join(_step_list(run))[:_PLAN_CHARACTERS])

    def result(self, result: Result, report: Path | None) -> Iterator[str]:
        tally = Counter(instance.status for instance in result.instances)
        counts = ", ".join(f"{count} {status}" for status, count in tally.items()) or "-"
        yield self.say(
            "result", status=result.status or "-", integrity=result.integrity, counts=counts
        )
        yield from (f"{finding.where}: {finding.message}" for finding in result.findings)
        if (run := result.detail) is not None:
            yield from self._instances(run.instances)
            yield from self._for_review(run.instances)
            yield from filter(None, [run.error, run.quarantined])
            if caveats := _caveats(run.instances):
                yield self.say("caveats", remarks=shown(caveats, _VALUE_CHARACTERS))
        yield self.say("paths", head=result.head or "-", run=result.path, report=report or "-")
        yield self.say("next_nothing")

    def _instances(self, instances: Sequence[InstanceDetail]) -> Iterator[str]:
        words = words_in(self._language)
        passed = [it for it in instances if it.status == "PASS"]
        others = [it for it in instances if it.status != "PASS"]
        for instance in (*passed[:_MOST_LINES], *others[:_MOST_LINES]):
            yield f"{instance.status} {instance.id}: {_one_line(instance.name, _NAME_CHARACTERS)}"
            for problem in problems(instance, words):
                facts = ""
                if problem.check is not None and problem.check.op is not None:
                    expected, actual = operands(problem.check, words, _OPERAND_CHARACTERS)
                    facts = self.say("verdict", expected=expected, actual=actual)
                yield f"  {_one_line(' '.join([problem.text, facts, problem.reason or '']))}"
                parts = failing_parts(problem.check, words) if problem.check else []
                yield from (f"    {_one_line(part)}" for part in parts)
            left = [it for it in instance.steps if it.phase == "business" and it.started is None]
            if left and len(left) < len(instance.steps):
                yield f"  {self.say('not_reached', count=len(left))}"

    def _for_review(self, instances: Sequence[InstanceDetail]) -> Iterator[str]:
        """Each review, doubt and choice once, after the cases that have it."""
        having: dict[str, dict[str, None]] = defaultdict(dict)
        for it in instances:
            for note in review_notes(it, self._language):
                having[note][it.case or it.id] = None
        lines = [
            f"{_one_line(', '.join(cases))}: {_one_line(note)}" for note, cases in having.items()
        ]
        yield from lines[:_MOST_NOTES]
        yield from ["…"] * (len(lines) > _MOST_NOTES)


def _long_fields_last(value: Value) -> Value:
    """So that a thing's own fields are not cut off for those of its parts."""
    if type(value) is not dict:
        return value
    return dict(sorted(value.items(), key=lambda it: len(encode(it[1])) > _NAME_CHARACTERS))


def _one_line(text: str, most: int = _VALUE_CHARACTERS) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most]}…"


def _caveats(instances: Sequence[InstanceDetail]) -> list[str]:
    """Each once, after the first instance that has it. The agent knows its own refusals."""
    first: dict[str, str] = {}
    for instance in instances:
        for it in (it for step in instance.steps for it in step.remarks):
            if it.kind not in ("refused", "no_action"):
                first.setdefault(it.text, instance.id)
    return [f"{instance}: {text}" for text, instance in first.items()]


def _around(text: Value, part: Value, most: int) -> Value:
    """The start of a long text would not show the part in question, or what begins like it."""
    if not (type(text) is type(part) is str and len(text) > most):
        return text
    beginnings = (part, *(part[:n] for n in (64, 32, 16, 8)))
    start = next((at for it in beginnings if (at := text.find(it)) >= 0), 0) - 20
    return f"…{text[start:]}" if start > 0 else text


def _in_short(stretch: str) -> str:
    words = " ".join(stretch.split())
    ends = re.fullmatch(r"(.{20}[A-Za-z]*+).+?([A-Za-z]*.{15})", words)
    return " … ".join(ends.groups()) if ends and len(words) >= _LONGEST_STRETCH else words


def _lines_with(text: str, wanted: str) -> str:
    """The lines that hold `wanted`, each with its neighbours."""
    lines = text.splitlines()
    hits = [n for n, line in enumerate(lines) if wanted.casefold() in line.casefold()]
    near = sorted({n + step for n in hits for step in range(-2, 4)})
    return "\n".join(lines[n] for n in near if 0 <= n < len(lines))


def _step_list(run: RunDetail) -> Iterator[str]:
    for instance in run.instances:
        for step in instance.steps:
            status = step.status if step.ended or instance.finished else "-"
            yield f"{instance.id} {step.id} {status}: {step.text} {step.reason or ''}".rstrip()
            yield from (
                f"  {check.id} {check.status or '-'}: {check.text}" for check in step.checks
            )
