"""The MCP server that lets a host's agent run tests, and MCP servers as drivers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcp.server import Server

    from ledger_mcp.desk import Desk


def server_for(desk: "Desk") -> "Server[Any]":
    """An MCP server for one connection to `desk`."""
    # `mcp` takes most of a second to import, which a run that uses no MCP should not pay.
    from ledger_mcp.server import build

    return build(desk)
