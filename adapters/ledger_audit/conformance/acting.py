"""The rules for every driver."""

from typing import Final
from urllib.parse import quote

import anyio

from ledger_audit.conformance.bench import PATIENCE_SECONDS, Bench, error_of, require
from ledger_audit.conformance.witness import COOKIE
from ledger_core.drivers import Blocked, NotDispatched, Page, Session
from ledger_core.model.origins import Origins

# What the engine allows a call beyond `action_seconds`.
_SLACK_SECONDS: Final = 5


async def _settled(session: Session) -> None:
    if isinstance(session, Page):
        await session.settle()


async def preparing_describes_and_sends_nothing(bench: Bench) -> None:
    session = await bench.open()
    await bench.prepare(session, bench.dialect.fetch(f"{bench.allowed.url}/target"))
    intent = await bench.ready_to_submit(session, "/target")
    await _settled(session)
    require(all(path != "/target" for _, path, _ in bench.allowed.requests), "prepare acted")
    require(intent.description.strip(), "the intent has no description")
    require(intent.changes_state, "a POST is not marked as changing state")


async def an_action_happens_exactly_once(bench: Bench) -> None:
    session = await bench.open()
    await session.perform(await bench.ready_to_submit(session, "/order"), bench.origins)
    await _settled(session)
    count = len(bench.allowed.cookies_at("POST", "/order"))
    require(count == 1, f"the server got the POST {count} times")


async def a_lost_reply_is_admitted_and_never_resent(bench: Bench) -> None:
    session = await bench.open(seconds=PATIENCE_SECONDS)
    intent = await bench.ready_to_submit(session, "/drop")
    error = await error_of(session.perform(intent, bench.origins))
    error = error or await error_of(_settled(session))
    count = len(bench.allowed.cookies_at("POST", "/drop"))
    require(count == 1, f"the server got the POST {count} times")
    require(not isinstance(error, NotDispatched | Blocked), "a POST that was sent counts as unsent")
    require(error or session.remarks(), "a POST with no reply passed for a success")


async def _require_blocked(bench: Bench, session: Session, url: str) -> None:
    error = await error_of(bench.do(session, bench.dialect.fetch(url)))
    require(not bench.forbidden.requests, "a request reached the forbidden origin")
    require(isinstance(error, Blocked), f"the refusal was {error!r}, not Blocked")


async def another_origin_is_blocked(bench: Bench) -> None:
    await _require_blocked(bench, await bench.open(), bench.forbidden.url)


async def every_redirect_hop_is_guarded(bench: Bench) -> None:
    url = bench.forbidden.url
    for _ in range(2):
        url = f"{bench.allowed.url}/redirect?{quote(url, safe='')}"
    await _require_blocked(bench, await bench.open(), url)


async def origins_narrowed_for_one_action_are_obeyed(bench: Bench) -> None:
    session = await bench.open(origins=Origins.of([bench.allowed.url, bench.forbidden.url]))
    url = f"{bench.allowed.url}/redirect?{quote(bench.forbidden.url, safe='')}"
    await _require_blocked(bench, session, url)


async def only_http_is_reached(bench: Bench) -> None:
    await _require_blocked(bench, await bench.open(), "data:text/html,<h1>Forged</h1>")


async def sessions_share_no_cookies(bench: Bench) -> None:
    first, second = await bench.open(), await bench.open()
    await bench.fetch(first, "/login")
    await bench.fetch(first, "/first")
    await bench.fetch(second, "/second")
    require(bench.allowed.cookies_at("GET", "/first") == [COOKIE], "a session lost its cookie")
    require(bench.allowed.cookies_at("GET", "/second") == [""], "a session got another's cookie")


async def a_silent_server_ends_in_an_error_in_time(bench: Bench) -> None:
    session = await bench.open(seconds=0.5)
    with anyio.move_on_after(0.5 + _SLACK_SECONDS) as patience:
        error = await error_of(bench.fetch(session, "/hang"))
    require(not patience.cancel_called, "the action outlasted action_seconds")
    require(error, "an action with no reply passed for a success")


async def an_action_can_be_cancelled(bench: Bench) -> None:
    session = await bench.open(seconds=2 * _SLACK_SECONDS)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(error_of, bench.fetch(session, "/hang"))
        with anyio.move_on_after(_SLACK_SECONDS):
            while not bench.allowed.requests:
                await anyio.sleep(0.01)
        cancelled = anyio.current_time()
        tasks.cancel_scope.cancel()
    require(anyio.current_time() - cancelled < _SLACK_SECONDS, "the action ignored cancellation")


RULES: Final = (
    preparing_describes_and_sends_nothing,
    an_action_happens_exactly_once,
    a_lost_reply_is_admitted_and_never_resent,
    another_origin_is_blocked,
    every_redirect_hop_is_guarded,
    origins_narrowed_for_one_action_are_obeyed,
    only_http_is_reached,
    sessions_share_no_cookies,
    a_silent_server_ends_in_an_error_in_time,
    an_action_can_be_cancelled,
)
