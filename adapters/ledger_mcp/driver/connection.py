"""One connection to a server, held by a task of its own so that any task may use or close it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

import anyio
import httpx2
import mcp_types as t
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from ledger_core.drivers import Blocked
from ledger_core.errors import ungrouped
from ledger_mcp.driver.options import McpServer

# Within the patience of a host that is waiting to hear of the tools.
_START_SECONDS: Final = 40
_MOST_PAGES: Final = 100
_COMPLAINT_BYTES: Final = 100_000
_COMPLAINT_LINES: Final = 5

# Without a handler the client would print what servers send, unmasked, on standard error.
for _logger in ("mcp.client", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    client: Client

    def __init__(self, name: str, server: McpServer, folder: Path, most_bytes: int) -> None:
        self.tools: list[t.Tool] = []
        self._name, self._server, self._most_bytes = name, server, most_bytes
        self._stderr = folder / "stderr"
        self._failure: BaseException | None = None
        self._ready, self._scope = anyio.Event(), anyio.CancelScope()
        self._task = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return not self._task.done() and not self._scope.cancel_called

    async def established(self, hide: Callable[[str], str]) -> None:
        """Raises `Blocked`, in whose message `hide` has hidden the credentials."""
        with anyio.move_on_after(_START_SECONDS):
            await self._ready.wait()
        if not self._ready.is_set():
            cause = f"It did not answer within {_START_SECONDS} s."
        elif (failure := self._failure) is not None:
            cause = f"{type(failure).__name__}: {getattr(failure, 'strerror', None) or failure}."
        else:
            return
        raise Blocked(
            f"The MCP server {self._name} cannot be used. {hide(cause)}{self._complaint(hide)} "
            f"Check mcp_servers.{self._name} in ledger.toml."
        )

    async def close(self) -> None:
        """Returns once a server that we started has exited."""
        self._scope.cancel()
        await asyncio.shield(self._task)

    async def _hold(self) -> None:
        try:
            with self._scope:
                async with self._connected() as self.client:
                    await self._list_tools()
                    self._ready.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._failure = ungrouped(error)
        finally:
            self._ready.set()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        server = self._server
        if server.url is None:
            parameters = StdioServerParameters(
                command=server.command or "", args=list(server.args), env=server.env, cwd=server.cwd
            )
            with self._stderr.open("w") as stderr:
                async with Client(stdio_client(parameters, stderr), cache=None) as client:
                    yield client
            return
        async with httpx2.AsyncClient(
            headers=server.headers,
            # Every call has a deadline of its own.
            timeout=None,
            # A call that meets a dropped idle connection is lost, so none stays idle for long.
            limits=httpx2.Limits(keepalive_expiry=1),
            trust_env=urlsplit(server.url).hostname not in ("localhost", "127.0.0.1", "::1"),
        ) as http:
            transport = streamable_http_client(
                server.url,
                http_client=http,
                max_sse_event_size=self._most_bytes,
                keep_open_on_network_error=True,
            )
            async with Client(transport, cache=None) as client:
                yield client

    async def _list_tools(self) -> None:
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            self.tools += page.tools
            if (cursor := page.next_cursor) is None:
                return
        raise ValueError(f"its list of tools is longer than {_MOST_PAGES} pages")

    def _complaint(self, hide: Callable[[str], str]) -> str:
        """The last whole lines that the server wrote on standard error."""
        if not self._stderr.exists():
            return ""
        with self._stderr.open("rb") as file:
            start = file.seek(max(0, self._stderr.stat().st_size - _COMPLAINT_BYTES))
            lines = hide(file.read().decode(errors="replace")).splitlines()[bool(start) :]
        last = "\n".join(lines[-_COMPLAINT_LINES:]).strip()
        return f" It said: {last}\n" if last else ""
