"""An agent with no framework: each line of standard input stands for one spoken turn.

    OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=none python examples/plain_agent.py

Start `earmark serve` first. Any OpenAI-compatible endpoint answers; MODEL names the model there.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator

from openai import AsyncOpenAI

from earmark.integrations import Call

URL = os.environ.get("EARMARK_URL", "http://127.0.0.1:8765")
USER = os.environ.get("USER_ID", "dana")
MODEL = os.environ.get("MODEL", "gpt-5.4-mini")


async def turns(call: Call) -> AsyncIterator[str]:
    """In a voice agent, your VAD and your recogniser make these calls."""
    while line := await asyncio.to_thread(sys.stdin.readline):
        if words := line.split():
            call.speech_start()
            for heard in range(1, len(words) + 1):
                call.transcript(" ".join(words[:heard]), final=heard == len(words))
            call.speech_stop(silence_ms=200)
            yield " ".join(words)


async def answer(call: Call, llm: AsyncOpenAI, history: list, text: str | None) -> None:
    # Each block stays in the history and adds only what is new. So every prompt begins with the
    # one before, as caches need. It is None if nothing is new, or Earmark is slow or down.
    block = await call.block(text, after=[message["content"] for message in history])
    history[:] = [each for each in history if each["content"] not in call.stale]  # After a forget.
    history += [{"role": "user", "content": content} for content in (block, text) if content]
    done = await llm.chat.completions.create(model=MODEL, messages=history)
    reply = done.choices[0].message.content or ""
    print(reply, flush=True)
    call.reply(reply)  # If the user interrupts, pass only what was spoken.
    history.append({"role": "assistant", "content": reply})


async def main() -> None:
    history = [{"role": "system", "content": "You are a warm voice assistant. Be brief."}]
    async with Call(URL, user_id=USER) as call, AsyncOpenAI() as llm:
        await answer(call, llm, history, None)  # A greeting, with the opening brief.
        async for text in turns(call):
            call.commit(text)
            await answer(call, llm, history, text)


if __name__ == "__main__":
    asyncio.run(main())
