"""Uses the server of `.mcp.json` through the official MCP client, and prints what it saw.

The argument is a file that the test's agent waits for. It is written at the first report of progress.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.types import TextContent

seen: dict[str, Any] = {"progress": []}


async def hear(progress: float, total: float | None, message: str | None) -> None:
    seen["progress"].append(message)
    await asyncio.to_thread(Path(sys.argv[1]).touch)


async def use(session: ClientSession) -> None:
    async def call(tool: str, **arguments: str) -> Any:
        result = await session.call_tool(tool, arguments, progress_callback=hear)
        (content,) = result.content[:1]
        assert isinstance(content, TextContent) and not result.is_error, result
        return json.loads(content.text)

    run = (
        await call("start", task="# Add the work file", flow="solo", base="release")
    )["id"]
    await call("wait", run=run)
    await call("revise", run=run, text="One more line.")
    seen["done"] = await call("wait", run=run)
    seen["diff"], seen["cost"] = (
        await call("diff", run=run),
        await call("cost", run=run),
    )

    run = (await call("plan", task="# Build a whole shop"))["id"]
    seen["asking"] = await call("wait", run=run)
    await call("cancel", run=run)
    seen["cancelled"] = await call("wait", run=run)

    run = (await call("investigate", report="# The total is wrong"))["id"]
    await call("wait", run=run)
    await call("answer", run=run, text="Only on Safari.")
    seen["report"] = await call("wait", run=run)


async def main(entry: dict[str, Any]) -> None:
    server = StdioServerParameters(**entry, env=dict(os.environ))
    async with (
        stdio_client(server) as (read, write),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        await use(session)


asyncio.run(main(json.loads(Path(".mcp.json").read_text())["mcpServers"]["atta"]))
print(json.dumps(seen))
