"""The private socket through which a host's relays reach the supervisor."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from ledger_agent import relay
from ledger_core.errors import BadInput
from ledger_core.logs import log
from ledger_core.model.limits import MAX_BODY_BYTES

_GONE: Final = (anyio.BrokenResourceError, anyio.ClosedResourceError)


class Lines:
    """One relay's connection, with as much of a text file's manner as a stdio server needs."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[str]:
        incoming = BufferedByteReceiveStream(self._stream)
        with suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, *_GONE):
            while True:
                yield (await incoming.receive_until(b"\n", MAX_BODY_BYTES)).decode(errors="replace")

    async def write(self, text: str) -> None:
        with suppress(*_GONE):
            await self._stream.send(text.encode())

    async def flush(self) -> None:
        """Nothing is buffered."""


Serve = Callable[[Lines], Awaitable[None]]


class Doorway:
    def __init__(self, folder: Path, serve: Serve) -> None:
        # Only this user can enter it. It also takes the host's prompt and settings.
        self.folder, self._serve = folder, serve
        self.socket = folder / "socket"
        self.was_entered = False

    @property
    def relay(self) -> list[str]:
        """The command that the host must start as its MCP server."""
        return [sys.executable, "-I", "-S", relay.__file__, str(self.socket)]

    async def admit(self, stream: ByteStream) -> None:
        self.was_entered = True
        async with stream:
            try:
                await self._serve(Lines(stream))
            except Exception as error:
                # The host may connect again, and the run is none the worse.
                log.warning("a host's connection failed", error=type(error).__name__)


@asynccontextmanager
async def open_doorway(serve: Serve) -> AsyncIterator[Doorway]:
    """Leaving the block cuts every connection, so an earlier attempt can have no further say."""
    with TemporaryDirectory(prefix="ledger-", ignore_cleanup_errors=True) as folder:
        doorway = Doorway(Path(folder), serve)
        try:
            listener = await anyio.create_unix_listener(doorway.socket, mode=0o600)
        except OSError as error:
            raise BadInput(
                f"No socket can be made in {folder}: {error}. Set TMPDIR to a short, local path."
            ) from None
        async with listener, anyio.create_task_group() as tasks:
            tasks.start_soon(listener.serve, doorway.admit)
            yield doorway
            tasks.cancel_scope.cancel()
