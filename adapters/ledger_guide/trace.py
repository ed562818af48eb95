"""What one instance has dispatched and been shown so far, for the rules to look at."""

from collections.abc import Iterable
from urllib.parse import urljoin

from msgspec.structs import replace

from ledger_core.drivers import Intent
from ledger_core.engine import OpenStep
from ledger_core.errors import Refused
from ledger_core.model import wording
from ledger_core.model.placeholders import as_text
from ledger_core.model.plan import Action, Check, Locator
from ledger_core.model.values import Value
from ledger_guide.actions import inputs_of
from ledger_guide.commitment import Commitment
from ledger_guide.expectations import chain, own_names
from ledger_guide.literals import is_one_of, past_host
from ledger_guide.snapshots import Node, Page
from ledger_guide.words import Finding, Words


class Trace:
    # The open step.
    step: OpenStep

    def __init__(self, commitment: Commitment, words: Words) -> None:
        self.commitment, self.words = commitment, words
        # The checks that have been judged, with their placeholders filled in.
        self.checks: dict[str | None, Check] = {}
        # By check: the label of the element that it reads, the text around that, and its heading.
        self.labels: dict[str | None, str] = {}
        # By the name of a page's reading: the same, and the page's title.
        self.read_beside: dict[str, str] = {}
        self.recorded: dict[Finding, None] = {}
        # What each step dispatched.
        self.sent: dict[str, list[Intent]] = {}
        # The same with its reads, and with placeholders.
        self.done: dict[str, list[Action]] = {}
        # The pages that the open step was shown, and every address that a page has offered.
        self.pages: list[Page] = []
        self.offered: set[str] = set()
        # The named elements of all pages so far.
        self.shown: set[Locator] = set()
        # Doubts about requests, which hold only if the case turns out to be about pages.
        self.beside_pages: list[Finding] = []

    def enter(self, step: OpenStep) -> None:
        self.step, self.sent[step.planned.id] = step, step.dispatched
        self.done[step.planned.id] = step.done
        del self.pages[:-1]

    def record(self, findings: Iterable[Finding]) -> None:
        for it in findings:
            event = replace(it, instance=self.step.instance, step=self.step.planned.id)
            if event not in self.recorded:
                self.recorded[event] = None
                self.step.record(event)

    def saw(self, snapshot: str) -> None:
        self.pages.append(page := Page(snapshot))
        self.shown.update(Locator(role=it.role, name=it.called) for it in page.nodes if it.name)
        self.offered.update(past_host(urljoin(page.url, it)) for it in (page.url, *page.links()))

    @property
    def page(self) -> Page:
        """The last one seen."""
        return self.pages[-1] if self.pages else Page()

    def named(self, literal: str) -> list[Node]:
        """The elements of that name, on the open step's pages."""
        nodes = (it for page in self.pages for it in page.nodes if it.name)
        return [it for it in nodes if is_one_of(literal, [it.called])]

    def known_words(self) -> str:
        """The case's words, and all that was entered or read as text."""
        typed = (as_text(value) for it in self.all_sent() for value in inputs_of(it.action))
        read = (it for it in self.read_values() if type(it) is str)
        return "\n".join([self.filled(self.commitment.text.text), *typed, *read])

    def read_values(self) -> list[Value]:
        """The single texts and numbers that were observed."""
        values = (it.real for it in self.step.values.seen.values())
        return [it for it in values if not isinstance(it, dict | list)]

    def filled(self, text: str) -> str:
        try:
            return as_text(self.step.values.filled(text))
        except Refused:
            return self.step.worded(text)

    def ready(self, check: Check) -> Check:
        """With the placeholders of its read and its expected value filled in."""
        ready = self.step.values.filled(replace(check, text="", quote=None))
        return replace(ready, text=check.text, quote=check.quote)

    def named_by(self, check: Check) -> list[str]:
        """The literals that only its words hold, and that it does not expect."""
        owed = self.commitment.owed
        return [it.literal.text for it in owed if check.id in it.checks and not it.steps]

    def literals(self) -> list[str]:
        return [self.filled(it.text) for it in self.commitment.text.literals]

    def step_literals(self) -> list[str]:
        """Those that the open step quotes."""
        owed = (it for it in self.commitment.owed if self.step.planned.id in it.steps)
        return [self.filled(it.literal.text) for it in owed]

    def all_sent(self) -> list[Intent]:
        return [it for each in self.sent.values() for it in each]

    def preconditions(self) -> list[Action]:
        """The requests that setup has sent."""
        keys = (it.id for it, _ in self.step.steps() if it.phase == "setup")
        sent = (it.action for key in keys for it in self.sent.get(key, ()))
        return [it for it in sent if it.do == "request"]

    def in_session(self) -> list[str]:
        """The steps so far that the open step's user has done."""
        steps = (it for it, _ in self.step.steps() if it.id in self.sent)
        return [it.id for it in steps if it.step.session == self.step.step.session]

    def worded(self, action: Action) -> str:
        # What is meant for a field that nobody has looked at may be a password.
        return wording.action(replace(action, value=None), self.words.language)

    def acts_on(self, role: str, intent: Intent) -> bool:
        """Whether the target has that role or lies in one, by its locator or else by its name."""
        on = intent.action.on
        if any(it.role == role for it in chain(on)):
            return True
        if role != "button" and self.acts_on("button", intent):
            return False
        holders = (it for page in self.pages for it in page.nodes if it.role == role)
        inside = {text for each in holders for it in each.walk() for text in (it.called, it.says)}
        return not inside.isdisjoint(intent.names or own_names(on))
