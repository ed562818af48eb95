"""The generator that verifies a run of any format, and its two faces."""

import os
import re
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Final

from ledger_core.errors import BadInput, Damage, NotARun
from ledger_core.model.chain import OPENING
from ledger_core.model.events import FORMAT, VERSION
from ledger_core.model.result import Finding, Progress, Result
from ledger_core.store.folder import LOG, RunFolder
from ledger_core.verify.integrity import examine
from ledger_core.verify.replay import FORMAT_NAME

_STATED_VERSION: Final = re.compile(rb'"format": ?"%b", ?"version": ?(\d{1,9})' % FORMAT.encode())

RunPath = str | os.PathLike[str]


def verify(
    path: RunPath,
    *,
    head: str | None = None,
    detail: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Verify the run in the folder `path`, changing nothing. Raises `NotARun` if there is none.

    `head` is the hash that the ledger must end with. `detail` also rebuilds every step and check.
    """
    with closing(_verifying(Path(path), head, detail)) as work:
        while True:
            try:
                reached = next(work)
            except StopIteration as finished:
                result: Result = finished.value
                return result
            if progress is not None:
                progress(reached)


async def rebuild(
    path: RunPath,
    *,
    head: str | None = None,
    detail: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """`verify` in a worker thread, which also calls `progress`. Cancelling returns at once."""
    import anyio.to_thread

    abandoned = threading.Event()

    def pulse(reached: Progress) -> None:
        if abandoned.is_set():
            raise InterruptedError
        if progress is not None:
            progress(reached)

    try:
        return await anyio.to_thread.run_sync(
            lambda: verify(path, head=head, detail=detail, progress=pulse), abandon_on_cancel=True
        )
    finally:
        abandoned.set()


def damaged(path: Path, damage: Damage, format: str = "unknown") -> Result:
    finding = Finding(damage.code, damage.where, damage.message)
    return Result(path=path, format=format, integrity="damaged", findings=(finding,))


def _verifying(path: Path, head: str | None, detail: bool) -> Generator[Progress, None, Result]:
    folder, format = RunFolder(path), "unknown"
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head := head.strip().lower()):
        raise BadInput("A head is 64 hexadecimal digits, as printed when the run was sealed.")
    if not folder.is_run():
        cause = f"it has no {LOG}" if path.is_dir() else "there is no such folder"
        raise NotARun(f"{path} is not a run: {cause}. Give the folder that holds {LOG}.")
    try:
        with folder.open(LOG) as log:
            opening = log.read(256)
        stated = _STATED_VERSION.search(opening)
        if stated and int(stated[1]) != VERSION:
            format = f"{FORMAT}/{int(stated[1])}"
            message = f"This release reads {FORMAT_NAME}, not {format}. Upgrade evidence-ledger."
            raise Damage("unknown_version", f"{LOG}:1", message)
        if stated or opening.startswith(OPENING):
            format = FORMAT_NAME
            result = yield from examine(folder, detail=detail)
        else:
            from ledger_core import dsh

            result = yield from dsh.replay(folder, detail=detail)
        if head is not None and result.integrity != "damaged" and result.head != head:
            format = result.format
            found = f"ends with {result.head}" if result.head else "has no hashes"
            message = f"The ledger {found}, so it is not the run whose head is {head}."
            raise Damage("head_mismatch", f"{LOG}:{result.events}", message)
    except Damage as damage:
        return damaged(path, damage, format)
    except OSError as error:
        name = Path(error.filename).name if isinstance(error.filename, str) else LOG
        return damaged(path, Damage("unreadable_file", name, f"Reading failed: {error}."), format)
    return result
