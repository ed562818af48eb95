"""What a server is given: a folder of runs, and the parts of the product that it cannot import."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from attrs import frozen

from ledger_core.model.plan import Language


class Diagnosis(Protocol):
    """One of the doctor's checks. `ok` is None for a part that is not in use."""

    @property
    def name(self) -> str: ...
    @property
    def ok(self) -> bool | None: ...
    @property
    def detail(self) -> str: ...
    @property
    def remedy(self) -> str | None: ...


@frozen(kw_only=True)
class Site:
    root: Path
    # None: each run is shown in its own language.
    language: Language | None = None
    # Shown as they are, so they must hold no credential.
    settings: Mapping[str, str]
    doctor: Callable[[], Awaitable[Sequence[Diagnosis]]]
    # Ends what the run with this id left running, or raises.
    close_orphans: Callable[[str], None]
