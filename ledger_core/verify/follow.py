"""Watching a run grow, from any process."""

import os
from pathlib import Path

from ledger_core.errors import Damage
from ledger_core.model.result import Result
from ledger_core.store.folder import RunFolder
from ledger_core.verify.faces import verify
from ledger_core.verify.replay import Replay


class Follower:
    """Reads only what is new while the writer lives. Use it from one thread at a time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = RunFolder(Path(path))
        self._replay = Replay(self._folder, detail=True)

    def poll(self) -> Result:
        """The run so far, with a detail that later polls update in place.

        Once the writer is gone, this is a full `verify`.
        """
        try:
            if self._folder.writer_is_alive():
                for _ in self._replay.advance():
                    pass
                state = self._replay.state
                if state.events and not (state.sealed or self._replay.is_broken):
                    return self._replay.result(running=True)
        except Damage:
            self._replay = Replay(self._folder, detail=True)
        return verify(self._folder.path, detail=True)
