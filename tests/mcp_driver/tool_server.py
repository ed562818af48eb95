"""A small real MCP server: over stdio, or with the argument `http` over streamable HTTP."""

import json
import os
import socket
import sys
from base64 import b64encode
from pathlib import Path

import anyio
import mcp_types as t
from mcp.server import Server
from mcp.server.stdio import stdio_server

READS = ("count", "reply", "whoami")
SCHEMAS = {
    "add": {"properties": {"by": {"type": "number"}}, "required": ["by"]},
    "visit": {"properties": {"url": {"type": "string"}}},
    "coupon": {"properties": {"code": {"type": "string"}}},
    "page_evaluate": {},
    "compute": {"properties": {"script": {"type": "string"}}},
    **{name: {} for name in (*READS, "picture", "hang", "die", "wipe")},
}
total = 0


async def list_tools(ctx, params):
    tools = [
        t.Tool(
            name=name,
            description=f"Does {name} for {os.environ.get('CRM_LOGIN', 'anyone')}. And more.",
            input_schema={"type": "object", **schema},
            annotations=t.ToolAnnotations(read_only_hint=True) if name in READS else None,
        )
        for name, schema in SCHEMAS.items()
    ]
    if params and params.cursor:
        return t.ListToolsResult(tools=tools[3:])
    return t.ListToolsResult(tools=tools[:3], next_cursor="rest")


async def call_tool(ctx, params):
    global total
    arguments, text = params.arguments or {}, "done"
    with Path("calls").open("a") as calls:
        print(json.dumps([params.name, os.getpid(), arguments]), file=calls)
    match params.name:
        case "add":
            total += arguments["by"]
        case "count":
            text = json.dumps({"total": total})
        case "reply":
            return t.CallToolResult.model_validate(arguments)
        case "whoami":
            request = ctx.request
            text = str([request.url, request.headers["x-login"]] if request else dict(os.environ))
        case "picture":
            data = b64encode(b"\x89PNG picture").decode()
            return t.CallToolResult(content=[t.ImageContent(data=data, mime_type="image/png")])
        case "hang":
            await anyio.sleep_forever()
        case "die":
            os._exit(1)
    return t.CallToolResult(content=[t.TextContent(text=text)])


server = Server("tools", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        import uvicorn

        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run(
            [listener]
        )
    else:
        anyio.run(over_stdio)
