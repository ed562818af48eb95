"""One instance's browser context, as the engine's `Page`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

import anyio
from attrs import frozen
from playwright.async_api import Error

from ledger_browser import performing, preparing, reading
from ledger_browser.camera import Camera
from ledger_browser.host import Connection, Host
from ledger_browser.snapshot import take_snapshot
from ledger_browser.view import View
from ledger_browser.wording import cause
from ledger_core.drivers import (
    ActionFailed,
    Blocked,
    Intent,
    Media,
    Performed,
    Reading,
    Recording,
    Scope,
)
from ledger_core.model.detail import Remark
from ledger_core.model.origins import Origins, origin_of
from ledger_core.model.plan import Action, Locator, Read

_CLOSE_SECONDS: Final = 10


@frozen
class BrowserSession:
    _host: Host
    _connection: Connection
    _context_id: str
    _view: View
    _camera: Camera

    @classmethod
    async def open(cls, host: Host, scope: Scope, login: Any) -> "BrowserSession":
        connection, options = await host.connection(), host.options
        context = None
        try:
            context = await connection.browser.new_context(
                viewport={"width": options.viewport[0], "height": options.viewport[1]},
                storage_state=login,
                locale=options.locale,
                timezone_id=options.timezone,
                ignore_https_errors=options.ignore_https_errors,
            )
            context.set_default_timeout(max(scope.action_seconds, _CLOSE_SECONDS) * 1000)
            view = View(context, scope, options)
            await context.new_page()
            tab = await (await view.tabs.devtools()).send("Target.getTargetInfo")
            context_id = tab["targetInfo"]["browserContextId"]
            await connection.guard.add(context_id, view.fence)
        except BaseException as error:
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True), suppress(Error):
                if context:
                    await context.close()
            if isinstance(error, Error | ActionFailed):
                why = cause(error) if isinstance(error, Error) else "it is gone"
                raise Blocked(f"The browser gave no page: {why}. Run: ledger doctor") from None
            raise
        return cls(host, connection, context_id, view, Camera(view, options.viewport))

    async def prepare(self, action: Action) -> Intent | None:
        return await preparing.prepare(self._view, action)

    async def perform(self, intent: Intent, origins: Origins) -> Performed:
        await performing.perform(self._view, intent, origins)
        return Performed()

    def remarks(self) -> Sequence[Remark]:
        return self._view.remarks.take()

    async def settle(self) -> None:
        self._view.tabs.active()
        await self._view.settle(self._view.scope.action_seconds)
        self._view.fence.check()

    async def durable(self, read: Read) -> Read:
        with self._view.looking():
            return await reading.durable(self._view, read)

    async def read(self, read: Read) -> Reading:
        try:
            with self._view.looking():
                return await reading.read(self._view, read)
        finally:
            self._view.fence.check()

    async def screenshot(self, mark: Locator | None) -> Media:
        with self._view.looking():
            image = await reading.screenshot(self._view, mark)
        self._require_own_page()
        return image

    async def snapshot(self) -> str:
        with self._view.looking():
            snapshot = await take_snapshot(self._view.tabs.active(), self._view.fence)
        self._require_own_page()
        self._view.snapshot = snapshot
        return snapshot.text

    async def close(self) -> Recording | None:
        recording, closed = await self._camera.stop(), False
        with anyio.move_on_after(_CLOSE_SECONDS), suppress(Error):
            await self._view.context.close()
            await self._connection.guard.remove(self._context_id)
            closed = self._connection.browser.is_connected()
        if not closed:
            await self._host.confirm_gone(self._connection, self._context_id)
        return recording

    def _require_own_page(self) -> None:
        if origin_of(url := self._view.tabs.active().url):
            self._view.scope.origins.require(url)
