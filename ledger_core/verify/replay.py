"""Replaying our own log: the chain, the order of events, and every verdict computed afresh."""

from collections.abc import Generator, Iterator
from hashlib import sha256
from typing import Final

from msgspec import UNSET

from ledger_core.errors import Damage, IllegalEvent
from ledger_core.model import events as ev
from ledger_core.model.chain import GENESIS, TAIL, UNDECODABLE, decode_line, follows
from ledger_core.model.compare import MATCH_SECONDS, TIMED_OUT, same
from ledger_core.model.limits import MAX_LINE_BYTES, MAX_NESTING
from ledger_core.model.markers import holds_marker
from ledger_core.model.numbers import numbers_in
from ledger_core.model.result import Finding, InstanceResult, Progress, Result
from ledger_core.model.values import Value, shown
from ledger_core.rules.fold import apply
from ledger_core.rules.state import RunState
from ledger_core.rules.verdicts import evaluate, plain, rests_on_marker
from ledger_core.store.checkpoints import checkpoint_bytes, checkpoint_path
from ledger_core.store.folder import LOG, RunFolder, size_of
from ledger_core.verify.bodies import Bodies, require_content, require_shallow, spilled_event
from ledger_core.verify.detailing import Detailer
from ledger_core.verify.lines import batches

FORMAT_NAME: Final = f"{ev.FORMAT}/{ev.VERSION}"
# Wide margins around the writer's limit, so that a faster or slower machine agrees with it.
_MATCH_SECONDS: Final = {False: MATCH_SECONDS * 20, True: MATCH_SECONDS / 100}
_OURS: Final = (ev.FORMAT, ev.VERSION)
_UNSTARTED: Final = ev.RunStarted(*_OURS, "", "", "harness")


class Replay:
    """The trusted prefix of a log, which `advance` extends as far as the chain holds."""

    def __init__(self, folder: RunFolder, *, detail: bool) -> None:
        self.folder = folder
        self.state = RunState(_UNSTARTED, events=0)
        self.head = GENESIS
        self.offset = 0
        # Whether bytes follow the trusted prefix.
        self.has_tail = False
        self.not_recomputed = 0
        self.checkpoints: list[ev.Checkpointed] = []
        self._bodies = Bodies(folder)
        self._detailer = Detailer(self._bodies) if detail else None
        self._unhashed: list[ev.File] = []
        self._hashed: set[ev.File] = set()
        self._observations: dict[int, int] = {}

    @property
    def where(self) -> str:
        """The first line that is not trusted."""
        return f"{LOG}:{self.state.events + 1}"

    def advance(self) -> Generator[Progress, None, None]:
        with self.folder.open(LOG) as log:
            log.seek(self.offset)
            for lines in batches(log):
                remaining = iter(lines)
                # A spilled event or a slow pattern is a long job, so the batch pauses after one.
                while (paused := self._take(remaining)) is not None:
                    progress = Progress(self.offset, max(self.offset, size_of(log)))
                    yield progress
                    yield from self._hash_evidence(progress)
                    if not paused:
                        break
                else:
                    break
            self.has_tail = log.tell() > self.offset
        yield from self._hash_evidence(Progress(self.offset, self.offset))

    def _take(self, lines: Iterator[bytes]) -> bool | None:
        """Trust lines until they run out (False), a pause is due (True) or one is bad (None)."""
        state, detailer = self.state, self._detailer
        head, offset = self.head, self.offset
        try:
            for raw in lines:
                size = len(raw)
                if not follows(head, raw) or size >= MAX_LINE_BYTES:
                    return None
                if size > 2 * MAX_NESTING:
                    require_shallow(raw)
                line = decode_line(raw)
                if line.seq != state.events or not 0 <= line.synced <= line.seq:
                    raise IllegalEvent(f"The line has seq {line.seq} and synced {line.synced}.")
                event, slow, actual = line.event, False, None
                if type(event) is ev.Spilled:
                    event, slow = spilled_event(self.folder, event.file), True
                if type(event) is ev.Checked:
                    actual = self._recompute(event)
                    slow = slow or event.op == "matches"
                elif type(event) is ev.Observed:
                    value = self._bodies.keep(offset, event)
                    if event.text is not None:
                        self._reread(event, value)
                elif type(event) is ev.Attached:
                    self._unhashed.append(event.file)
                elif type(event) is ev.Checkpointed:
                    self._remake(event)
                if offset:
                    apply(state, event, offset)
                elif type(event) is ev.RunStarted and (event.format, event.version) == _OURS:
                    state.started, state.events = event, 1
                else:
                    raise IllegalEvent("A ledger must open with run_started, in this format.")
                if detailer is not None:
                    detailer.add(state, line, event, offset, actual)
                head = raw[-TAIL:-2]
                offset += size + 1
                if slow:
                    return True
            return False
        except IllegalEvent as refusal:
            raise Damage("illegal_event", self.where, str(refusal)) from None
        except UNDECODABLE as error:
            raise Damage("malformed_event", self.where, f"It is no valid event: {error}.") from None
        finally:
            self.head, self.offset = head, offset

    def _observed_value(self, seq: int) -> Value:
        offset = self._observations.get(seq)
        if offset is None:
            return UNSET
        kept = self._bodies.cache.get(offset)
        return self._bodies.load(offset) if kept is None else kept[0]

    def _recompute(self, check: ev.Checked) -> Value:
        self._observations = self.state.work(check.instance).observations
        seconds = _MATCH_SECONDS[check.reason == TIMED_OUT.reason]
        judgement, actual = evaluate(check, self._observed_value, seconds)
        if check.masked:
            if judgement.verdict == check.status or not rests_on_marker(
                check, self._observed_value
            ):
                raise Damage(
                    "verdict_mismatch",
                    self.where,
                    f"The check {shown(check.text, 200)} claims that masking hides its verdict, "
                    "but masking does not explain it.",
                )
            self.not_recomputed += 1
        elif judgement.verdict != check.status:
            raise Damage(
                "verdict_mismatch",
                self.where,
                f"The check {shown(check.text, 200)} is recorded as {check.status}, "
                f"but its operands give {judgement.verdict}.",
            )
        copy = check.actual
        if copy is not UNSET and not same(copy, actual) and not same(copy, plain(actual)):
            raise Damage(
                "actual_mismatch", self.where, "The check's actual value is not what was observed."
            )
        return actual

    def _reread(self, event: ev.Observed, value: Value) -> None:
        if not holds_marker([event.text, value]) and not same(numbers_in(event.text), value):
            raise Damage(
                "observation_mismatch", self.where, "The number is not the one in the text read."
            )

    def _remake(self, event: ev.Checkpointed) -> None:
        data = checkpoint_bytes(self.state, event.through)
        digest = sha256(data).hexdigest()
        if event != ev.Checkpointed(
            checkpoint_path(event.through), event.through, len(data), digest
        ):
            raise Damage(
                "checkpoint_mismatch", self.where, "The checkpoint is not what the events give."
            )
        self.checkpoints.append(event)

    def _hash_evidence(self, progress: Progress) -> Generator[Progress, None, None]:
        while self._unhashed:
            file = self._unhashed.pop()
            if file not in self._hashed:
                require_content(
                    file, *(yield from digest_of(self.folder, file.path, file.bytes, progress))
                )
                self._hashed.add(file)

    def result(self, *, running: bool, findings: tuple[Finding, ...] = ()) -> Result:
        state = self.state
        return Result(
            path=self.folder.path,
            format=FORMAT_NAME,
            integrity="verified" if state.sealed else "interrupted",
            status=state.status() if state.sealed else "ERROR",
            head=self.head.decode(),
            events=state.events,
            not_recomputed=self.not_recomputed,
            instances=tuple(
                [InstanceResult(id, it.name, it.status) for id, it in state.instances.items()]
            ),
            findings=findings,
            running=running and not state.sealed,
            detail=self._detailer.detail if self._detailer else None,
        )


def digest_of(
    folder: RunFolder, name: str, most: int, progress: Progress
) -> Generator[Progress, None, tuple[str, int]]:
    """A file's SHA-256 and size. One larger than `most` is not read, and has no digest."""
    with folder.open(name) as file:
        if (size := size_of(file)) > most:
            return "", size
    hashing = folder.digest(name)
    while True:
        try:
            next(hashing)
        except StopIteration as finished:
            digest: tuple[str, int] = finished.value
            return digest
        yield progress
