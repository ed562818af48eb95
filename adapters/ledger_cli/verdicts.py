"""How `verify` and `run` show a result, and the exit code that it earns."""

from collections import Counter
from typing import Final

import click

from ledger_cli.terminal import inert, painted, print_json
from ledger_core import Result

_MOST_LISTED: Final = 20


def exit_code(result: Result, *, integrity_only: bool = False) -> int:
    """Higher is worse, so several runs earn the highest of their codes."""
    if result.integrity != "verified":
        return 4 if result.integrity == "damaged" else 3
    return 0 if result.passed or integrity_only else 1


def show(result: Result, *, as_json: bool, list_cases: bool = True) -> None:
    if as_json:
        print_json(result.summary())
        return
    verdict = " ".join(painted(word) for word in (result.integrity, result.status) if word)
    lines = [f"{verdict}  {inert(str(result.path))}"]
    if result.integrity != "damaged":
        counts = Counter(instance.status for instance in result.instances)
        facts = [", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no cases"]
        facts.append(f"{result.events:,} events in {result.format}")
        if result.not_recomputed:
            facts.append(f"masked verdicts not recomputed: {result.not_recomputed:,}")
        lines.append("; ".join(facts))
    if result.head:
        lines.append(f"head {result.head}")
    wrong = [it for it in result.instances if list_cases and it.status not in ("PASS", "SKIPPED")]
    lines += [
        f"{painted(it.status)} {inert(it.id)}: {inert(it.name)}" for it in wrong[:_MOST_LISTED]
    ]
    if len(wrong) > _MOST_LISTED:
        lines.append(f"and {len(wrong) - _MOST_LISTED:,} more; --json lists them all")
    lines += [inert(f"{finding.where}: {finding.message}") for finding in result.findings]
    click.echo("\n  ".join(lines))
