"""One instance's session with a server. Each call is sent once."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Final

import anyio
import httpx2
import mcp_types as t
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError

from ledger_core.drivers import (
    ActionFailed,
    Intent,
    NotDispatched,
    OutcomeUnknown,
    Performed,
    Scope,
)
from ledger_core.model.detail import Remark
from ledger_core.model.origins import Origins
from ledger_core.model.plan import Action
from ledger_mcp.driver import results
from ledger_mcp.driver.arguments import secrets_in, sendable, urls_in
from ledger_mcp.driver.catalogue import Catalogue
from ledger_mcp.driver.connection import Connection

# Any other code may be the client's own word for a gateway's error or a garbled reply.
_REJECTIONS: Final = (t.INVALID_PARAMS, t.METHOD_NOT_FOUND)


class McpSession:
    def __init__(
        self,
        name: str,
        connection: Connection,
        catalogue: Catalogue,
        scope: Scope,
        release: Callable[[], Awaitable[None]],
    ) -> None:
        self._name, self._connection, self._catalogue = name, connection, catalogue
        self._scope, self._release = scope, release
        self._lost = False

    async def prepare(self, action: Action) -> Intent:
        if action.do != "call" or action.tool is None:
            raise NotDispatched(f"{self._name} takes only the action call, with a tool.")
        secrets = tuple(secrets_in(action.args))
        try:
            return self._intent(action, action.tool, secrets)
        except Exception:
            # A refused call is recorded too, with its arguments.
            for secret in secrets:
                self._scope.learn(secret)
            raise

    def _intent(self, action: Action, name: str, secrets: tuple[str, ...]) -> Intent:
        if self._lost or not self._connection.is_open:
            raise ActionFailed(f"The connection to {self._name} is gone, and its state with it.")
        arguments = sendable(action.args or {})
        tool = self._catalogue.permitted(name, arguments)
        urls = list(urls_in(arguments))
        for url in urls:
            self._scope.origins.require(url)
        return Intent(
            action=action,
            description=f"Call {name} of {self._name}",
            changes_state=not (tool.annotations and tool.annotations.read_only_hint),
            url=urls[0] if urls else None,
            secrets=secrets,
            handle=arguments,
        )

    async def perform(self, intent: Intent, origins: Origins) -> Performed:
        assert intent.action.tool is not None and isinstance(intent.handle, dict)
        for url in urls_in(intent.handle):
            origins.require(url)
        with anyio.move_on_after(seconds := self._scope.action_seconds):
            result = await self._call(intent.action.tool, intent.handle)
            if not isinstance(result, t.CallToolResult):
                raise ActionFailed("The tool asked for more input, which a test cannot give.")
            return results.performed(result, self._scope.max_bytes)
        raise OutcomeUnknown(
            f"No reply came within {seconds:g} s. For slow tools, raise budgets.action."
        )

    async def _call(self, tool: str, arguments: dict[str, Any]) -> object:
        try:
            # The client's own `call_tool` sends a call again in some cases. Its session's does not.
            return await self._connection.client.session.call_tool(
                tool, arguments, allow_input_required=True
            )
        except MCPError as error:
            if isinstance(error.__cause__, httpx2.ConnectError):
                raise ActionFailed(f"{self._name} cannot be reached. Nothing was sent.") from None
            if error.code in _REJECTIONS:
                raise ActionFailed(f"The server rejected the call: {error.message}") from None
            self._lost = isinstance(error, ConnectionClosedError)
            raise OutcomeUnknown(f"No result came: {error.message}") from None
        except RuntimeError as error:
            raise ActionFailed(f"Its result breaks the tool's own schema. {error}") from None

    def remarks(self) -> Sequence[Remark]:
        return ()

    async def close(self) -> None:
        await self._release()
