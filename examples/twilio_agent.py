"""A phone agent with memory on Twilio ConversationRelay.

    TWILIO_AUTH_TOKEN=... PUBLIC_URL=wss://agent.example.com/twilio python examples/twilio_agent.py

Start `earmark serve`, `pip install twilio`, set OPENAI_API_KEY, and put TLS in front of PORT.
PUBLIC_URL is the `url` of your <ConversationRelay>, to the letter, since Twilio signs it.
"""

import asyncio
import logging
import os
import sys
from uuid import uuid4

import uvicorn
from fastapi import FastAPI, WebSocket
from openai import AsyncOpenAI
from twilio.request_validator import RequestValidator

from earmark.integrations import Call, caller_id

URL = os.environ.get("EARMARK_URL", "http://127.0.0.1:8765")
KEY = os.environ.get("EARMARK_API_KEY")
MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
TOKEN = os.environ.get("TWILIO_AUTH_TOKEN", "")
PUBLIC_URL = os.environ.get("PUBLIC_URL", "")
PROMPT = "You are a warm phone assistant. Open the call with a greeting. Be brief."
if not TOKEN or not PUBLIC_URL.startswith("wss://"):
    sys.exit("Set TWILIO_AUTH_TOKEN, and PUBLIC_URL to this socket's wss:// address.")

app, llm = FastAPI(openapi_url=None), AsyncOpenAI()


class Agent:
    def __init__(self, socket: WebSocket, setup: dict) -> None:
        direction = (setup.get("direction") or "").lower().partition("-")[0]  # "outbound-api"
        user = caller_id({"inbound": setup.get("from"), "outbound": setup.get("to")}.get(direction))
        # With no caller id there is no memory.
        self.call = user and Call(URL, user_id=user, session_id=setup["callSid"], api_key=KEY)
        self.socket, self.history = socket, [{"role": "system", "content": PROMPT}]
        self.sent = ""  # The reply that may still be playing, so it is not stored yet.
        self.kept, self.key = {"content": ""}, ""  # The reply before it.
        self.replying = asyncio.create_task(self.reply(None))

    async def hear(self, text: str, last: bool) -> None:
        if self.call:
            self.call.transcript(text, final=last)
        if last:
            await self.stop(self.sent)  # With no interrupt, all that was sent is played.
            if self.call:
                self.call.commit(text)
            self.history.append({"role": "user", "content": text})
            self.replying = asyncio.create_task(self.reply(text))

    async def reply(self, text: str | None) -> None:
        # Each block stays in the history and adds only what is new, so prompt caches hold.
        # A forget makes the earlier ones stale.
        shown = [message["content"] for message in self.history]
        if block := self.call and await self.call.block(text, after=shown):
            self.history = [each for each in self.history if each["content"] not in self.call.stale]
            self.history.insert(-1 if text else 1, {"role": "user", "content": block})
        try:
            request = llm.chat.completions.create(model=MODEL, messages=self.history, stream=True)
            async with await request as chunks:
                async for chunk in chunks:
                    if token := chunk.choices and chunk.choices[0].delta.content:
                        await self.say(token)
        except Exception as error:  # noqa: BLE001 - The caller must not be left in silence.
            logging.error("The reply failed: %s", type(error).__name__)
            await self.say(" Sorry, could you say that again?")
        await self.say("", last=True)

    async def say(self, token: str, last: bool = False) -> None:
        await self.socket.send_json({"type": "text", "token": token, "last": last})
        self.sent += token

    async def interrupt(self, played: str) -> None:
        earlier = self.kept["content"]
        if self.sent and (played in self.sent or played not in earlier):
            await self.stop(played)
        elif played.strip() and played in earlier:  # It came after the turn that caused it.
            self.store(earlier, played)

    async def stop(self, played: str) -> None:
        unfinished = self.replying.cancel() and self.sent
        self.keep(played)
        if unfinished:
            await self.say("", last=True)

    def keep(self, played: str) -> None:
        if self.sent and played.strip():
            self.kept, self.key = {"role": "assistant"}, uuid4().hex
            self.history.append(self.kept)
            self.store(self.sent, played)
        self.sent = ""

    def store(self, sent: str, played: str) -> None:
        """Store the reply, or correct it, up to the end of the words that were played."""
        skipped = sent[: max(sent.find(played), 0)]  # If it names only the last words.
        self.kept["content"] = (skipped + played).strip()
        if self.call:
            self.call.reply(self.kept["content"], self.key)

    async def hang_up(self) -> None:
        self.keep("" if self.replying.cancel() else self.sent)
        if self.call:
            self.call.commit()  # Words that no final prompt followed.
            await self.call.close()


@app.websocket("/twilio")
async def relay(socket: WebSocket) -> None:
    signature = socket.headers.get("x-twilio-signature", "")
    if not RequestValidator(TOKEN).validate(PUBLIC_URL, {}, signature):
        return await socket.close()
    await socket.accept()
    agent = None
    try:
        async for event in socket.iter_json():
            if event["type"] == "setup" and not agent:
                agent = Agent(socket, event)
            elif event["type"] == "prompt" and (text := (event.get("voicePrompt") or "").strip()):
                await agent.hear(text, last=event.get("last") is not False)
            elif event["type"] == "interrupt":
                await agent.interrupt(event.get("utteranceUntilInterrupt") or "")
    finally:
        if agent:
            await agent.hang_up()


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ.get("PORT", "8000")))
