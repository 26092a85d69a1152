"""The MCP tools, as an agent calls them. Start `earmark serve`, then run this with its URL."""

import asyncio
import sys

from mcp import Client


async def main(url: str = "http://127.0.0.1:8765") -> None:
    async with Client(f"{url}/mcp?user_id=mcp-example") as memory:
        await memory.call_tool("remember", {"text": "My sister Anya lives in Lisbon."})

        found = await memory.call_tool("recall", {"text": "Where does my sister live?"})
        print(found.content[0].text)

        best = found.structured_content["ids"][0]  # The others may be about something else.
        forgotten = await memory.call_tool("forget", {"ids": [best]})
        print(forgotten.content[0].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
