"""A phone agent with memory, as Retell's custom LLM.

    RETELL_SOCKET_SECRET=... python examples/retell_agent.py

Start `earmark serve`, set OPENAI_API_KEY, put TLS in front of PORT, and give Retell the URL
wss://agent.example.com/retell/SECRET. `openssl rand -hex 16` makes a secret.
"""

import asyncio
import logging
import os
import sys
import time
from hmac import compare_digest

import uvicorn
from fastapi import FastAPI, WebSocket
from openai import AsyncOpenAI

from earmark.integrations import Call, caller_id

URL = os.environ.get("EARMARK_URL", "http://127.0.0.1:8765")
KEY = os.environ.get("EARMARK_API_KEY")
MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
SECRET = os.environ.get("RETELL_SOCKET_SECRET", "")
PROMPT = "You are a warm phone assistant. Open the call with a greeting. Be brief."
REMINDER = "(The caller has been silent for a while. Check on them.)"
ROLES = {"user": "user", "agent": "assistant"}
if len(SECRET) < 20:
    sys.exit("Set RETELL_SOCKET_SECRET to 20 or more random characters.")

app, llm = FastAPI(openapi_url=None), AsyncOpenAI()
newest: dict[str, "Agent"] = {}  # By call id. After a reconnect, the old socket may close late.


class Agent:
    def __init__(self, socket: WebSocket, call_id: str) -> None:
        self.socket, self.call_id = socket, call_id
        self.call: Call | None = None  # With no caller id there is no memory.
        self.replying: asyncio.Task | None = None
        self.turns: list[dict] = []  # Retell's transcript: what was really said.
        self.stored: dict[int, dict] = {}
        self.blocks: dict[int, str | None] = {}  # By the turn that each precedes. -1 is the brief.

    def begin(self, details: dict) -> None:
        side = {"inbound": "from_number", "outbound": "to_number"}.get(details.get("direction"))
        if not self.call and (user := caller_id(details.get(side))):
            self.call = Call(URL, user_id=user, session_id=self.call_id, api_key=KEY)
        if not self.replying:
            self.replying = asyncio.create_task(self.reply(0, []))

    def hear(self, event: dict) -> None:
        spoken = [each for each in event["transcript"] if each["role"] in ROLES]
        self.turns = [{"role": ROLES[each["role"]], "content": each["content"]} for each in spoken]
        self.store(self.turns[:-1])  # The last may still grow, even once a reply is asked for.
        if self.call and self.turns and self.turns[-1]["role"] == "user":
            self.call.transcript(self.turns[-1]["content"], key=f"turn-{len(self.turns) - 1}")
        if (kind := event["interaction_type"]) != "update_only":
            if self.replying:
                self.replying.cancel()
            reply = self.reply(event["response_id"], self.turns, kind == "reminder_required")
            self.replying = asyncio.create_task(reply)

    def store(self, turns: list[dict]) -> None:
        # A turn is named by its place, so sending it again, on any socket, corrects it.
        now_ms = int(time.time() * 1000)
        # When Retell merges utterances, the places past the new end are blanked.
        past = {p: t | {"content": "…"} for p, t in self.stored.items() if p >= len(self.turns) > 0}
        for place, turn in [*enumerate(turns), *past.items()]:
            if self.call and self.stored.get(place) != turn:
                keep = self.call.commit if turn["role"] == "user" else self.call.reply
                keep(turn["content"], f"turn-{place}", role=turn["role"], revision=now_ms)
                self.stored[place] = turn

    async def prompt(self, turns: list[dict]) -> list[dict]:
        # Each block keeps its place and adds only what is new, so prompt caches hold.
        last = len(turns) - 1
        if self.call and (not turns or turns[last]["role"] == "user"):
            shown = [block for place, block in self.blocks.items() if place < last]
            text = turns[last]["content"] if turns else None  # None asks for the opening brief.
            self.blocks[last] = await self.call.block(text, after=shown)
            stale = self.call.stale  # After a forget.
            self.blocks = {place: b for place, b in self.blocks.items() if b not in stale}
        messages = [{"role": "user", "content": self.blocks.get(-1)}]
        for place, turn in enumerate(turns):
            messages += [{"role": "user", "content": self.blocks.get(place)}, turn]
        return [{"role": "system", "content": PROMPT}, *(m for m in messages if m["content"])]

    async def reply(self, response_id: int, turns: list[dict], remind: bool = False) -> None:
        async def say(content: str, complete: bool = False) -> None:
            response = {"response_type": "response", "response_id": response_id, "content": content}
            await self.socket.send_json(response | {"content_complete": complete})

        messages = await self.prompt(turns) + [{"role": "user", "content": REMINDER}] * remind
        try:
            request = llm.chat.completions.create(model=MODEL, messages=messages, stream=True)
            async with await request as chunks:
                async for chunk in chunks:
                    if token := chunk.choices and chunk.choices[0].delta.content:
                        await say(token)
        except Exception as error:  # noqa: BLE001 - The caller must not be left in silence.
            logging.error("The reply failed: %s", type(error).__name__)
            await say(" Sorry, could you say that again?")
        await say("", complete=True)

    async def hang_up(self) -> None:
        if self.replying:
            self.replying.cancel()
        if over := newest.get(self.call_id) is self:
            del newest[self.call_id]
            self.store(self.turns)
        if self.call:
            await self.call.close(end=over)


@app.websocket("/retell/{secret}/{call_id}")
async def custom_llm(socket: WebSocket, secret: str, call_id: str) -> None:
    if not compare_digest(secret.encode(), SECRET.encode()):
        return await socket.close()
    await socket.accept()
    config = {"auto_reconnect": True, "call_details": True}
    await socket.send_json({"response_type": "config", "config": config})
    agent = newest[call_id] = Agent(socket, call_id)
    try:
        async for event in socket.iter_json():
            match event["interaction_type"]:
                case "ping_pong":
                    pong = {"response_type": "ping_pong", "timestamp": event["timestamp"]}
                    await socket.send_json(pong)
                case "call_details":
                    agent.begin(event["call"])
                case "update_only" | "response_required" | "reminder_required":
                    agent.hear(event)
    finally:
        await agent.hang_up()


if __name__ == "__main__":
    # At the level "info", uvicorn logs each URL, and so the secret.
    uvicorn.run(app, port=int(os.environ.get("PORT", "8000")), log_level="warning")
