"""The artifact contract: a command that owes a file has succeeded only if it wrote that file."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Final, Literal

import anyio
from anyio.from_thread import start_blocking_portal
from attrs import frozen

from ledger_agent import launching
from ledger_agent.endings import Kind, classify
from ledger_agent.launching import Command, Launch
from ledger_agent.processes import Exit, NotStarted, run_process
from ledger_agent.prompts import template
from ledger_agent.targets import Content, Target
from ledger_core.errors import BadInput, LedgerError

if TYPE_CHECKING:
    from ledger_core import Step

FileState = Literal["written", "missing", "empty", "unchanged"]
StrPath = str | os.PathLike[str]

MOST_RETRIES: Final = 2


@frozen(kw_only=True)
class Attempt:
    ending: Kind
    cause: str
    exit_code: int | None
    file: FileState
    # Of the file, if this attempt wrote it.
    sha256: str | None
    # The masked end of its output, in the run's evidence.
    log: Path

    @property
    def succeeded(self) -> bool:
        return self.ending == "clean" and self.file == "written"


@frozen
class Production:
    """True only if the command ended cleanly and wrote the file."""

    path: Path
    attempts: tuple[Attempt, ...]

    @property
    def sha256(self) -> str | None:
        return self.attempts[-1].sha256

    def __bool__(self) -> bool:
        return self.attempts[-1].succeeded

    def __str__(self) -> str:
        last = self.attempts[-1]
        return f"Attempt {len(self.attempts)} {last.cause}, and {self.path.name} is {last.file}."


async def produce_async(
    step: "Step",
    command: Command,
    target: StrPath,
    *,
    prompt: str | None = None,
    workspace: StrPath = ".",
    folder: StrPath = ".",
    env: Mapping[str, str] | None = None,
    timeout: float = 600,
    retries: int = 1,
) -> Production:
    """Run `command` in `folder` of `workspace`, and record in `step` whether it wrote `target`.

    A failure is recorded and returned, not raised. `timeout` is in seconds, for each attempt.
    """
    if retries not in range(MOST_RETRIES + 1):
        raise BadInput(f"Allow 0 to {MOST_RETRIES} retries, not {retries!r}.")
    if not timeout > 0:
        raise BadInput(f"The timeout is a number of seconds above 0, not {timeout!r}.")
    words = launching.words_of(command)
    if prompt is None and launching.placeholders_in(words) & {"prompt", "prompt_file"}:
        raise BadInput("The command has a place for a prompt. Give one, as prompt=.")
    owed = Target.of(Path(target), Path(workspace), Path(folder))
    variables = launching.inherited() | dict(env or {})
    attempts: list[Attempt] = []
    for number in range(1, retries + 2):
        with TemporaryDirectory(prefix="ledger-") as private:
            values = {"target": str(owed.path)}
            if prompt is not None:
                text = template("artifact").format(task=prompt, target=owed.path)
                values |= launching.prompt_values(text, Path(private))
            launch = launching.launch(words, values, owed.folder, variables)
            inputs = {"command": words, "target": owed.name, "prompt": prompt}
            attempts.append(await _attempt(step, number, launch, owed, timeout, inputs, retries))
        if not _earns_retry(attempts[-1].ending, attempts[-1].file):
            break
    return Production(owed.path, tuple(attempts))


def produce(
    step: "Step",
    command: Command,
    target: StrPath,
    *,
    prompt: str | None = None,
    workspace: StrPath = ".",
    folder: StrPath = ".",
    env: Mapping[str, str] | None = None,
    timeout: float = 600,
    retries: int = 1,
) -> Production:
    """`produce_async` for a harness that does not await."""
    work = partial(
        produce_async, step, command, target,
        prompt=prompt, workspace=workspace, folder=folder, env=env, timeout=timeout,
        retries=retries,
    )  # fmt: skip
    # In a thread of its own, because the caller's may be running a loop, as Playwright's does.
    with start_blocking_portal() as portal:
        return portal.call(work)


class _TimedOut(LedgerError):
    pass


async def _attempt(
    step: "Step",
    number: int,
    launch: Launch,
    owed: Target,
    timeout: float,
    inputs: Mapping[str, object],
    retries: int,
) -> Attempt:
    before = await anyio.to_thread.run_sync(owed.content)
    description = f"Run {Path(launch.argv[0]).name} to write {owed.name}, attempt {number}"
    try:
        async with step.operation(description, changes_state=True, **inputs):
            deadline = anyio.current_time() + timeout
            exit = await run_process(launch, lambda: anyio.current_time() >= deadline)
            if exit.code is None:
                raise _TimedOut(f"It was ended after {timeout:g} s.")
    except NotStarted as error:
        exit = Exit(127, str(error))
    except _TimedOut:
        pass
    after = await anyio.to_thread.run_sync(owed.content)
    ending, file = await anyio.to_thread.run_sync(classify, exit), _state(before, after)
    log = await anyio.to_thread.run_sync(
        lambda: step.attach(f"attempt-{number}.log", exit.log(step._writer.redactor.text))
    )
    facts = {"ending": ending.kind, "cause": ending.cause, "exit_code": exit.code, "file": file}
    if after is not None:
        facts |= {"sha256": after.sha256, "bytes": after.bytes}
    seen = step.observe(f"attempt {number} at {owed.name}", facts)
    # An attempt that another follows only warns. The last one decides.
    decides = number > retries or not _earns_retry(ending.kind, file)
    step.check(f"Attempt {number} ends cleanly", seen.at("ending"), "eq", "clean", required=decides)
    if decides:
        step.check(f"Attempt {number} writes {owed.name}", seen.at("file"), "eq", "written")
    sha256 = after.sha256 if after and file == "written" else None
    return Attempt(
        ending=ending.kind, cause=ending.cause, exit_code=exit.code, file=file, sha256=sha256,
        log=log,
    )  # fmt: skip


def _earns_retry(ending: Kind, file: FileState) -> bool:
    """What a failed attempt did write is kept, so nothing may run over it."""
    return ending == "transient" and file != "written"


def _state(before: Content | None, after: Content | None) -> FileState:
    if after is None:
        return "missing"
    # By content, since a new time stamp on a leftover proves nothing.
    return "empty" if not after.bytes else "unchanged" if after == before else "written"
