"""When a checkpoint is due, and the order in which it is made durable."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Final

from ledger_core.model.events import Checkpointed
from ledger_core.store.checkpoint_content import RETAINED, checkpoint_path
from ledger_core.store.folder import RESULTS
from ledger_core.store.journal import Journal

LEAST_GROWTH: Final = 4 << 20
# A checkpoint is written twice, so all of them together add under a tenth to the log.
_GROWTH_PER_BYTE: Final = 32


class Checkpoints:
    """One thread at a time may use it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._retained: deque[str] = deque()
        self._due_at = 0

    def is_due(self) -> bool:
        return self._journal.size >= self._due_at

    def publish(self, through: int, data: bytes, append: Callable[[Checkpointed], int]) -> None:
        """Whatever is named is durable before what names it."""
        journal, path = self._journal, checkpoint_path(through)
        journal.sync()
        journal.publish(path, data)
        append(Checkpointed(path, through, len(data), sha256(data).hexdigest()))
        self._retained.append(path)
        # Checkpoints grow with the run, so they must thin out to keep the bytes written linear.
        self._due_at = journal.size + max(LEAST_GROWTH, _GROWTH_PER_BYTE * len(data))
        journal.sync()
        journal.publish(RESULTS, data)
        while len(self._retained) > RETAINED:
            # An old copy left behind costs only space.
            with suppress(OSError):
                journal.disk.remove(journal.directory / self._retained.popleft())
