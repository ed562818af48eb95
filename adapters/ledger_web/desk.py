"""What the handlers of one server share."""

from collections.abc import Sequence
from urllib.parse import quote

from starlette.requests import Request

from ledger_core.model.language import language_of_tasks
from ledger_core.model.plan import Language
from ledger_web.access import Access
from ledger_web.catalogue import Catalogue, Entry
from ledger_web.site import Diagnosis, Site
from ledger_web.verdicts import Verdicts
from ledger_web.watching import Watches


class Desk:
    def __init__(self, site: Site, access: Access) -> None:
        self.site, self.access = site, access
        self.catalogue = Catalogue(site.root)
        self.watches, self.verdicts = Watches(), Verdicts()
        # What the doctor found when last asked.
        self.diagnoses: Sequence[Diagnosis] = ()

    def run(self, request: Request) -> Entry:
        return self.catalogue.find(request.path_params["run"])

    def link(self, run: Entry, name: str) -> str:
        """The address of a run's file, as seen from the run's folder, with its ticket."""
        return f"{quote(name)}?ticket={self.access.ticket(f'/runs/{run.key}/{name}')}"

    def chosen_language(self, request: Request) -> Language | None:
        """The reader's choice, else the setting."""
        choices: dict[str | None, Language] = {"en": "en", "zh": "zh"}
        return choices.get(request.query_params.get("language"), self.site.language)

    def language(self, request: Request) -> Language:
        """For a page that is about no one run."""
        return self.chosen_language(request) or language_of_tasks(
            run.name for run in self.catalogue.recent()
        )
