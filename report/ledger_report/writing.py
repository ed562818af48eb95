"""Which files a report is made of, and where they go."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final
from urllib.parse import quote

import msgspec

from ledger_core.errors import BadInput, Damage
from ledger_core.model.limits import MAX_BODY_BYTES
from ledger_core.model.plan import Language
from ledger_core.model.result import Progress, Result
from ledger_core.store.folder import RunFolder
from ledger_report import actual_steps, junit, page
from ledger_report.files import copy_run, may_share_ledger, write
from ledger_report.forking import meanwhile
from ledger_report.manual import manual_case
from ledger_report.view import Links
from ledger_report.whole import Part, Whole, unique

# Inside `out`, the folder that holds the copies of runs.
COPIES: Final = "ledgers"
_SECRETS: Final = "secrets.json"
_REBUILT: Final = "-rebuilt"
_DERIVED: Final = r"report{0}\.html|junit{0}\.xml|actual-steps{0}\.json|manual-cases(-\d+)?{0}\.md"
_PRIVATE: Final = r"private-manual-cases(-\d+)?\.md"


def write_reports(
    runs: Sequence[Result],
    out: Path | None = None,
    *,
    language: Language | None = None,
    progress: Callable[[Progress], object] | None = None,
    fork: bool = False,
) -> list[Path]:
    """Write the page, JUnit, actual steps and manual cases of `runs`, and return their paths.

    With no `out` they go beside the one run's own files, under `-rebuilt` names. Runs that lie
    outside `out` are copied into it. If every run is damaged this raises `Damage`, and the
    reports of an earlier call are removed. With `fork`, a child process writes the exports while
    this one writes the page.
    """
    folder, suffix = _destination(runs, out), _REBUILT if out is None else ""
    in_place = folder == runs[0].path and len(runs) == 1
    written: list[Path] = []
    try:
        whole = _whole(runs, language, complete=not in_place)
        _prepare(folder)
        links = Links(quote, _homes(whole.parts, folder), suffix)
        stems = ("report{}.html", "junit{}.xml", "actual-steps{}.json")
        report, xml, steps = (folder / stem.format(suffix) for stem in stems)
        manual = _manual_paths(whole, folder, "", suffix)

        def export() -> None:
            write(xml, junit.document(whole))
            write(steps, actual_steps.document(whole))
            _write_manual_cases(whole, manual, {})

        with meanwhile(export, fork=fork):
            write(report, page.document(whole, links, progress))
        written = [report, xml, steps, *manual]
    finally:
        # Unmasked cases from an earlier call must not travel with a folder that is made to share.
        stale = _DERIVED.format(suffix) + ("" if in_place else f"|{_PRIVATE}")
        _remove(folder, stale, but=written)
    return written


def write_private_manual_cases(
    runs: Sequence[Result], out: Path | None = None, *, language: Language | None = None
) -> list[Path]:
    """Write manual cases with real secrets, for runs that were made with `--keep-secrets`."""
    folder = _destination(runs, out)
    whole = _whole(runs, language, complete=False)
    secrets = {part.result.path: _secrets(part.result.path) for part in whole.parts}
    _prepare(folder)
    written = _manual_paths(whole, folder, "private-", "")
    _write_manual_cases(whole, written, secrets)
    _remove(folder, _PRIVATE, but=written)
    return written


def render_html(
    run: Result, *, link: Callable[[str], str] = quote, language: Language | None = None
) -> Iterator[bytes]:
    """The page of one run, in blocks, with nothing written to disk.

    `link` turns a path inside the run, such as "evidence/….mp4", into the URL to use for it.
    """
    whole = _whole([run], language, complete=False)
    folder = RunFolder(run.path)
    # In a run of DSH-Test-Plugin's, the plain names are its own exports, which may hold raw inputs.
    suffixes = (_REBUILT, "") if may_share_ledger(whole.parts[0]) else (_REBUILT,)
    present = (suffix for suffix in suffixes if folder.has(f"manual-cases{suffix}.md"))
    return page.document(whole, Links(link, {run.path: ""}, next(present, None)))


def _destination(runs: Sequence[Result], out: Path | None) -> Path:
    if not runs or (out is None and len(runs) > 1):
        raise BadInput("Give one run, or several and a folder to write their report to.")
    for run in runs:
        if run.running:
            raise BadInput(f"{run.path} is still running. Let it end or stop it, then rebuild.")
    if out is None or (len(runs) == 1 and Path(out).resolve() == runs[0].path.resolve()):
        return runs[0].path
    if RunFolder(Path(out)).is_run():
        raise BadInput(f"{out} holds a run, with reports of its own. Choose another folder.")
    return Path(out)


def _prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise BadInput(f"{folder} is read-only. Name another folder for the report, with --out.")


def _whole(runs: Sequence[Result], language: Language | None, *, complete: bool) -> Whole:
    for run in runs:
        if run.detail is None and run.integrity != "damaged":
            raise BadInput(f"{run.path} has no detail to report. Verify it with detail=True.")
    whole = Whole(runs, language, complete=complete)
    if not whole.parts:
        raise Damage("damaged_run", whole.faults[0].subject, whole.faults[0].message)
    return whole


def _homes(parts: Sequence[Part], folder: Path) -> dict[Path, str]:
    """Where each run's files are, seen from `folder`. Those that lie elsewhere are copied in."""
    homes, inside = {}, folder.resolve()
    # With the head in its name, a copy never replaces that of another state of the run.
    names = unique(
        re.sub(
            r"[^\w-]", "_", f"{part.detail.id[:60]}-{part.result.head or part.result.events!s:.8}"
        )
        for part in parts
    )
    for part, name in zip(parts, names, strict=True):
        path = part.result.path.resolve()
        if not path.is_relative_to(inside):
            copy_run(part, path := inside / COPIES / name)
        homes[part.result.path] = "".join(f"{piece}/" for piece in path.relative_to(inside).parts)
    return homes


def _manual_paths(whole: Whole, folder: Path, prefix: str, suffix: str) -> list[Path]:
    """The file of all cases, and then each case's own, at the index of its number."""
    numbers = ("", *(f"-{case.number}" for case in whole.cases))
    return [folder / f"{prefix}manual-cases{number}{suffix}.md" for number in numbers]


def _write_manual_cases(
    whole: Whole, paths: Sequence[Path], secrets: Mapping[Path, Mapping[str, str]]
) -> None:
    def each() -> Iterator[bytes]:
        for case in whole.cases:
            text = manual_case(case.instance, whole.words, secrets.get(case.part.result.path))
            write(paths[case.number], [text])
            yield text if case.number == 1 else b"\n" + text

    write(paths[0], each())


def _secrets(run: Path) -> dict[str, str]:
    folder = RunFolder(run)
    if not folder.has(_SECRETS):
        raise BadInput(f"{run} kept no secrets. Only `ledger run --keep-secrets` saves them.")
    try:
        return msgspec.json.decode(folder.read(_SECRETS, MAX_BODY_BYTES), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeDecodeError, Damage):
        raise BadInput(
            f"{run / _SECRETS} is not a JSON object of markers and texts. Restore it."
        ) from None


def _remove(folder: Path, pattern: str, *, but: Iterable[Path]) -> None:
    kept, stale = {path.name for path in but}, re.compile(pattern)
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.name not in kept and stale.fullmatch(path.name) and not path.is_dir():
            path.unlink()
