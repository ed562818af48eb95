"""Case files in, a checked `Plan` out: TXT, Markdown, CSV rows, JSON plans and locks."""

from ledger_cases.files import Limits
from ledger_cases.gherkin_lines import gherkin_outcomes
from ledger_cases.json_files import BadPlan
from ledger_cases.loading import completed, inline, load
from ledger_cases.lock_files import Entry, as_written, entries_in, lock_path, reviews_in
from ledger_cases.lock_updates import keep_bindings, record_answer, update_lock
from ledger_cases.locks import Lock, entries_to_review, require_current
from ledger_cases.selection import CaseFile, require_cases, select
from ledger_cases.sentences import sentences
from ledger_cases.text_files import TABLE_RULE, indent_of, label_of, part_of

__all__ = [  # noqa: RUF022
    "BadPlan", "Entry", "Limits", "Lock", "completed", "entries_to_review", "inline", "load",
    "entries_in", "lock_path", "record_answer", "reviews_in", "update_lock", "keep_bindings",
    "as_written", "require_current",
    # A part of the cases.
    "CaseFile", "require_cases", "select",
    # The syntax of a case's parts.
    "TABLE_RULE", "gherkin_outcomes", "indent_of", "label_of", "part_of", "sentences",
]  # fmt: skip
