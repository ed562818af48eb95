"""What recording gives back: handles on observations, and the results of checks."""

from msgspec import Struct

from ledger_core.model import paths
from ledger_core.model.statuses import Verdict
from ledger_core.model.values import Value, shown


class Observation(Struct, frozen=True):
    """A recorded value, or with `at` a part of it."""

    run: str
    instance: str
    seq: int
    name: str
    # Verdicts use the real value, which lives in memory only. `stored` is `real` if no masking ran.
    real: Value
    stored: Value
    path: str = ""

    def at(self, *path: str | int) -> "Observation":
        """The part at a path such as `items.0.id`. Several arguments are joined."""
        joined = ".".join(map(str, (self.path, *path) if self.path else path))
        paths.parse(joined)
        return Observation(
            self.run, self.instance, self.seq, self.name, self.real, self.stored, joined
        )

    def __repr__(self) -> str:
        return f"<Observation {self.name}{'.' if self.path else ''}{self.path}>"


class CheckResult(Struct, frozen=True):
    """True only if the check passed. Its text and operands are masked."""

    text: str
    status: Verdict
    op: str | None
    # `paths.MISSING` where there is no such value.
    actual: Value
    expected: Value
    reason: str | None = None

    @property
    def passed(self) -> bool:
        return self.status == "PASS"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if self.op is None or self.actual is paths.MISSING or self.expected is paths.MISSING:
            return f"{self.status}: {self.text}" + (f" ({self.reason})" if self.reason else "")
        operands = f"expected {self.op} {shown(self.expected, 300)}, got {shown(self.actual, 300)}"
        return f"{self.status}: {self.text} ({operands})" + (
            f" {self.reason}" if self.reason else ""
        )
