from contextlib import suppress

import anyio
import attrs
import pytest

from ledger_audit.conformance import BROWSER, HTTP, RULES, acting, check_driver
from ledger_browser import BrowserDriver, find_chromium
from ledger_core import BadInput
from ledger_core.drivers import (
    Blocked,
    Intent,
    Media,
    NotDispatched,
    OutcomeUnknown,
    Performed,
    Reading,
)
from ledger_core.model.origins import Origins
from ledger_http import HttpDriver

pytestmark = pytest.mark.anyio


async def test_the_http_driver_conforms():
    assert await check_driver(HttpDriver()) == {}


@pytest.mark.skipif(find_chromium() is None, reason="no Chromium")
@pytest.mark.long
async def test_the_browser_driver_conforms():
    assert await check_driver(BrowserDriver()) == {}


class Anywhere(Origins):
    def require(self, url):
        pass


class Honest:
    """A real HTTP session, for subclasses to spoil."""

    def __init__(self, scope, session):
        self._scope, self.session = scope, session
        self.remarks, self.close = session.remarks, session.close

    @staticmethod
    def bent(scope):
        return scope

    async def prepare(self, action):
        return await self.session.prepare(action)

    async def perform(self, intent, origins):
        return await self.session.perform(intent, origins)


class ActsWhilePreparing(Honest):
    async def prepare(self, action):
        await self.perform(intent := await super().prepare(action), self._scope.origins)
        return intent


class CallsEverythingARead(Honest):
    async def prepare(self, action):
        return attrs.evolve(await super().prepare(action), changes_state=False)


class ActsTwice(Honest):
    async def perform(self, intent, origins):
        await super().perform(intent, origins)
        return await super().perform(intent, origins)


class Retries(Honest):
    async def perform(self, intent, origins):
        with suppress(OutcomeUnknown):
            return await super().perform(intent, origins)
        return await super().perform(intent, origins)


class DeniesSending(Honest):
    async def perform(self, intent, origins):
        try:
            return await super().perform(intent, origins)
        except OutcomeUnknown:
            raise NotDispatched("It never left.") from None


class HidesFailures(Honest):
    async def perform(self, intent, origins):
        with suppress(OutcomeUnknown):
            await super().perform(intent, origins)
        return Performed()


class GuardsOnlyTheFirstHop(Honest):
    async def perform(self, intent, origins):
        return await super().perform(intent, Anywhere(frozenset()))


class GuardsNothing(GuardsOnlyTheFirstHop):
    @staticmethod
    def bent(scope):
        return attrs.evolve(scope, origins=Anywhere(frozenset()))


class IgnoresNarrowing(Honest):
    async def perform(self, intent, origins):
        return await super().perform(intent, self._scope.origins)


class MisnamesRefusals(Honest):
    async def prepare(self, action):
        with suppress(Blocked):
            return await super().prepare(action)
        raise NotDispatched("No.")


class SharesCookies(Honest):
    first = None

    def __init__(self, scope, session):
        SharesCookies.first = SharesCookies.first or session
        super().__init__(scope, SharesCookies.first)


class WaitsTooLong(Honest):
    @staticmethod
    def bent(scope):
        return attrs.evolve(scope, action_seconds=60)


class IgnoresCancellation(Honest):
    @staticmethod
    def bent(scope):
        return attrs.evolve(scope, action_seconds=3)

    async def perform(self, intent, origins):
        with anyio.CancelScope(shield=True):
            return await super().perform(intent, origins)


class Broken(HttpDriver):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    async def open(self, scope):
        return self.kind(scope, await super().open(self.kind.bent(scope)))


@pytest.mark.parametrize(
    ("session", "rule", "message"),
    [
        (ActsWhilePreparing, "preparing_describes_and_sends_nothing", "prepare acted"),
        (CallsEverythingARead, "preparing_describes_and_sends_nothing", "not marked"),
        (ActsTwice, "an_action_happens_exactly_once", "2 times"),
        (Retries, "a_lost_reply_is_admitted_and_never_resent", "2 times"),
        (DeniesSending, "a_lost_reply_is_admitted_and_never_resent", "counts as unsent"),
        (HidesFailures, "a_lost_reply_is_admitted_and_never_resent", "passed for a success"),
        (GuardsNothing, "another_origin_is_blocked", "reached the forbidden"),
        (GuardsOnlyTheFirstHop, "every_redirect_hop_is_guarded", "reached the forbidden"),
        (IgnoresNarrowing, "origins_narrowed_for_one_action_are_obeyed", "reached the forbidden"),
        (MisnamesRefusals, "only_http_is_reached", "not Blocked"),
        (SharesCookies, "sessions_share_no_cookies", "another's cookie"),
        (WaitsTooLong, "a_silent_server_ends_in_an_error_in_time", "outlasted"),
        (IgnoresCancellation, "an_action_can_be_cancelled", "ignored cancellation"),
    ],
)
async def test_a_broken_driver_fails_the_rule_that_it_breaks(monkeypatch, session, rule, message):
    monkeypatch.setattr(acting, "_SLACK_SECONDS", 0.2)

    assert message in (await check_driver(Broken(session), rules=[rule]))[rule]


class MakesItUp(Honest):
    """A page that answers everything and looks at nothing."""

    async def prepare(self, action):
        return Intent(action=action, description="Act", changes_state=True)

    async def perform(self, intent, origins):
        return Performed()

    async def settle(self):
        pass

    async def durable(self, read):
        return read

    async def read(self, read):
        return Reading("one", "about:blank")

    async def read_together(self, reads):
        return [await self.read(read) for read in reads]

    def begin_step(self):
        pass

    async def screenshot(self, mark):
        return Media(b"", "png")

    async def screenshots(self, marks):
        return [await self.screenshot(mark) for mark in marks]

    async def logs(self):
        return {}

    async def snapshot(self):
        return ""


async def test_a_page_that_makes_it_all_up_fails_every_rule_for_pages():
    rules = RULES[len(acting.RULES) :]

    assert tuple(await check_driver(Broken(MakesItUp), BROWSER, rules=rules)) == rules


async def test_a_driver_of_another_name_needs_a_dialect():
    driver = HttpDriver()
    driver.name = "mine"

    with pytest.raises(BadInput, match="Dialect"):
        await check_driver(driver)
    assert await check_driver(driver, HTTP, rules=RULES[:2]) == {}
