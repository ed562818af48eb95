"""The one writer: it masks, judges, applies and appends. Every way of recording goes through it.

Any thread may call it. What a call returns survives `kill -9`; `sync` makes it survive power loss.
Only `sync`, `checkpoint_if_due`, `seal`, attaching and very large events wait for the disk.
"""

import os
import threading
import time
from collections import deque
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Final

from msgspec import UNSET, Raw

from ledger_core.errors import BadInput, IllegalEvent
from ledger_core.model import events as ev
from ledger_core.model.chain import decode_event
from ledger_core.model.compare import DEFAULT_EXPECTED, OPS
from ledger_core.model.limits import MAX_BODY_BYTES, MAX_EVENT_BYTES, MAX_LINE_BYTES
from ledger_core.model.observation import CheckResult, Observation
from ledger_core.model.paths import MISSING
from ledger_core.model.plan import Op
from ledger_core.model.statuses import Halt, Status, StepStatus
from ledger_core.model.values import Value, decode, encode, exact
from ledger_core.rules.fold import apply, instance_status
from ledger_core.rules.state import RunState
from ledger_core.rules.verdicts import referenced
from ledger_core.store import checkpoints
from ledger_core.store.attachments import prepared
from ledger_core.store.disk import FileSystem, LocalDisk, flush
from ledger_core.store.folder import RESULTS
from ledger_core.store.journal import Journal
from ledger_core.store.judging import for_storage, judged, lookup_in
from ledger_core.store.redaction import Redactor
from ledger_core.store.redaction.fields import masked

_LARGEST_INLINE: Final = MAX_LINE_BYTES // 2
_FOREIGN: Final = -1


def run_started(name: str, mode: ev.Mode, **fields: Any) -> ev.RunStarted:
    """The first event of a new run, with a fresh id that sorts by time."""
    run = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"
    return ev.RunStarted(ev.FORMAT, ev.VERSION, run, name, mode, **fields)


class Writer:
    def __init__(
        self,
        root: Path,
        started: ev.RunStarted,
        redactor: Redactor,
        disk: FileSystem | None = None,
    ) -> None:
        """Create the run's folder under `root`, with its first line and first checkpoint."""
        self.redactor = redactor
        self.directory = root.absolute() / started.run
        self.state = RunState(started := masked(started, redactor))
        first = encode(started)
        if len(first) > _LARGEST_INLINE:
            raise BadInput("The run's name is too long. Give it a short one.")
        _require_readable(first)
        self._lock = threading.RLock()
        self._checkpointing = threading.RLock()
        self._retained: deque[str] = deque()
        self._checkpoint_at = self._checkpoint_bytes = 0
        self._journal = Journal(self.directory, first, disk or LocalDisk())
        try:
            self._checkpoint()
        except BaseException:
            self.close()
            raise

    @property
    def head(self) -> str:
        """The hash of the newest line."""
        return self._journal.head.decode()

    def append(self, event: ev.Event) -> int:
        """Record an event whose values are in exact form, and return its `seq`."""
        with self._lock:
            data = self._unless_secret(event)
            if data is None:
                event = masked(event, self.redactor)
            return self._write(event, data or encode(event))

    def sync(self) -> None:
        self._journal.sync()

    def observe(
        self,
        instance: str,
        name: str,
        value: object,
        *,
        operation: int | None = None,
        source: dict[str, Value] | None = None,
        text: str | list[str] | None = None,
    ) -> Observation:
        stored = real = exact(value)
        body = encode(real)
        if len(body) > MAX_BODY_BYTES:
            raise BadInput(
                f"The value of {name!r} is larger than {MAX_BODY_BYTES:,} bytes. "
                "Observe the part that you need."
            )
        event = ev.Observed(instance, name, Raw(body), operation, source, text)
        with self._lock:
            if (data := self._unless_secret(event)) is None:
                event = masked(event, self.redactor)
                stored, data = decode(event.value), encode(event)
            seq = self._write(event, data)
        return Observation(self.state.started.run, instance, seq, name, real, stored)

    def check(
        self,
        instance: str,
        text: str,
        actual: Observation | None,
        op: Op | None,
        expected: object = UNSET,
        *,
        offset: object = None,
        tolerance: object = None,
        **fields: Any,
    ) -> CheckResult:
        """Judge and record a check. `fields` are further fields of `events.Checked`."""
        check, operands = self.bind(instance, text, actual, op, expected, offset, tolerance, fields)
        check, found = judged(check, operands)
        untouched = all(operand.stored is operand.real for operand in operands)
        with self._lock:
            data = self._unless_secret(check) if untouched else None
            if data is None or (check.actual is UNSET and found is not MISSING):
                check, found = for_storage(check, operands, self.redactor)
                data = encode(check)
            self._write(check, data)
        wanted = check.expected
        if check.expected_from is not None:
            wanted = referenced(check, lookup_in(operands, real=False))
            wanted = self.redactor.mask(wanted)
        wanted = MISSING if wanted is UNSET else wanted
        return CheckResult(check.text, check.status, op, found, wanted, check.reason)

    def bind(
        self,
        instance: str,
        text: str,
        actual: Observation | None,
        op: Op | None,
        expected: object,
        offset: object,
        tolerance: object,
        fields: dict[str, Any],
    ) -> tuple[ev.Checked, list[Observation]]:
        """A check that is yet to be judged, and those of its operands that are this instance's."""
        if op is not None and op not in OPS:
            raise BadInput(f"{op!r} is no comparator. Use one of: {', '.join(sorted(OPS))}.")
        operands: list[Observation] = []

        def seq_of(operand: Observation) -> int:
            if operand.instance != instance or operand.run != self.state.started.run:
                return _FOREIGN
            operands.append(operand)
            return operand.seq

        if actual is not None:
            fields = {"observation": seq_of(actual), "path": actual.path, **fields}
        if isinstance(expected, Observation):
            fields["expected_from"] = ev.Reference(seq_of(expected), expected.path, exact(offset))
        elif offset is not None:
            raise BadInput("An offset needs an observation as the expected value.")
        elif expected is not UNSET:
            fields["expected"] = exact(expected)
        elif op in DEFAULT_EXPECTED:
            fields["expected"] = DEFAULT_EXPECTED[op]
        elif op is not None:
            raise BadInput(f"The check {self.redactor.text(text)!r} needs an expected value.")
        if tolerance is not None:
            if op != "range":
                raise BadInput('A tolerance goes with the comparator "range" only.')
            fields["tolerance"] = exact(tolerance)
        return ev.Checked(instance, text, "ERROR", op, **fields), operands

    def attach(
        self, instance: str | None, name: str, content: bytes | str | Path, **fields: Any
    ) -> ev.File:
        """Keep a file as evidence, masked if it is text. `fields`: more of `events.Attached`."""
        self._require_open()
        data, extension, redacted = prepared(name, content, self.redactor)
        file = self._journal.store(data, extension)
        self.append(ev.Attached(instance, name, file, redacted, **fields))
        return file

    def attach_video(self, instance: str, path: Path, span: tuple[int, int] | None) -> None:
        """Take over a finished recording that was written straight into `evidence/`."""
        with path.open("rb") as video:
            file = ev.File(file_digest(video, "sha256").hexdigest(), "mp4", video.tell())
            self._journal.adopt(path, file, lambda: flush(video.fileno()))
        self.append(ev.Attached(instance, "video.mp4", file, False, span=span))

    def end_step(
        self, instance: str, halt: Halt | None = None, reason: str | None = None
    ) -> StepStatus:
        with self._lock:
            step = self.state.step(instance)
            if self.state.working[instance].in_flight:
                self._abandon_operations(instance)
            status = step.status(halt)
            self.append(ev.StepEnded(instance, status, halt, reason))
            return status

    def end_instance(
        self, instance: str, halt: Halt | None = None, reason: str | None = None
    ) -> Status:
        with self._lock:
            if (work := self.state.working.get(instance)) is not None:
                if work.step is not None:
                    self.end_step(instance, "ERROR", "Its case ended while this step was open.")
                self._abandon_operations(instance)
            status = instance_status(self.state, instance, halt)
            self.append(ev.InstanceEnded(instance, status, halt, reason))
            return status

    def _abandon_operations(self, instance: str) -> None:
        for operation in list(self.state.working[instance].in_flight):
            reason = "It was still in flight when its step ended."
            self.append(ev.OperationEnded(instance, operation, "UNKNOWN", reason))

    def checkpoint_if_due(self) -> None:
        """Sync, and checkpoint if the log has grown enough. Call it when an instance has ended."""
        self.sync()
        with self._checkpointing:
            grown = self._journal.size - self._checkpoint_at
            if checkpoints.is_due(grown, self._checkpoint_bytes) and not self.state.sealed:
                self._checkpoint()

    def seal(self) -> Status:
        """End what is unfinished as ERROR, write the last checkpoint and the seal, and close."""
        try:
            with self._checkpointing, self._lock:
                for instance, state in self.state.instances.items():
                    if state.ended_at is None:
                        self.end_instance(instance, "ERROR", "The run ended before this case did.")
                self._checkpoint()
                self.append(ev.Sealed(status := self.state.status()))
                self.sync()
                return status
        finally:
            self.close()

    def close(self) -> None:
        """Let go of the run. Without a seal it stays interrupted."""
        with self._lock:
            self._journal.close()

    def _checkpoint(self) -> None:
        with self._lock:
            self._require_open()
            through = self.state.events - 1
            data = checkpoints.checkpoint_bytes(self.state, through)
        path = checkpoints.checkpoint_path(through)
        self.sync()
        self._journal.publish(path, data)
        self.append(ev.Checkpointed(path, through, len(data), sha256(data).hexdigest()))
        self._retained.append(path)
        self._checkpoint_at, self._checkpoint_bytes = self._journal.size, len(data)
        self.sync()
        self._journal.publish(RESULTS, data)
        while len(self._retained) > checkpoints.RETAINED:
            # An old copy left behind costs only space.
            with suppress(OSError):
                self._journal.disk.remove(self.directory / self._retained.popleft())

    def _unless_secret(self, event: ev.Event) -> bytes | None:
        """The event encoded, if it certainly needs no masking."""
        try:
            data = encode(event)
        except UnicodeEncodeError:
            return None
        except TypeError as error:
            raise BadInput(f"A name or sentence must be text: {error}.") from None
        return None if self.redactor.may_change(data) else data

    def _require_open(self) -> None:
        self._journal.require_sound()
        if self.state.sealed:
            raise IllegalEvent("The run is sealed. Record inside its block.")

    def _write(self, event: ev.Event, data: bytes) -> int:
        self._require_open()
        if len(data) > MAX_EVENT_BYTES:
            raise BadInput(
                f"An event is larger than {MAX_EVENT_BYTES:,} bytes. Record less at once."
            )
        _require_readable(data)
        if len(data) > _LARGEST_INLINE:
            data = encode(ev.Spilled(self._journal.store(data, "json")))
        seq = self.state.events
        try:
            apply(self.state, event, self._journal.size)
            self._journal.append(data)
        except IllegalEvent as refusal:
            raise IllegalEvent(self.redactor.text(str(refusal))) from None
        except BaseException:
            # The state may now be ahead of the log, so nothing written later could be trusted.
            self._journal.abandon("recording was interrupted in the middle of an event")
            raise
        return seq


def _require_readable(event: bytes) -> None:
    """Structs do not check their fields, and a wrongly typed one would damage the whole run."""
    try:
        decode_event(event)
    except ValueError as error:
        raise BadInput(f"This cannot be recorded: {error}.") from None
