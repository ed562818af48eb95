"""What a trial is given, and what it reports.

A trial is a module of this package with `def run(trial: Trial) -> Iterator[Row]`.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from attrs import frozen

CHECKOUT: Final = Path(__file__).parents[1]
# Third-party samples, which are not part of the project and may be absent.
SAMPLES: Final = CHECKOUT.parent / "shared"


@frozen
class Trial:
    # An empty folder, removed afterwards.
    scratch: Path
    # 1 is full size. The tests run a small slice.
    scale: float = 1
    seed: int = 0

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def seeds(self, full: int) -> range:
        """One seed for each attempt. `--seed N --scale 0` repeats attempt N alone."""
        return range(self.seed, self.seed + self.size(full))


@frozen
class Row:
    trial: str
    target: str
    found: str
    # One line for each attempt that missed the target, with what is needed to repeat it.
    misses: Sequence[str] = ()
    # The trial could not run here, and `found` says why.
    skipped: bool = False

    @property
    def met(self) -> bool:
        return not self.misses and not self.skipped


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.most_common())
