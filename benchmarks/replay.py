"""Replays a recogniser's recorded events through `Call`, at the pace at which they came.

    python -m benchmarks.replay chat1.jsonl locomo10.json --data runs/speed

The events are Speechmatics', as the tests of its Python SDK record them. LoCoMo makes the user.
"""

import argparse
import asyncio
import json
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.corpus import Corpus
from benchmarks.speed import serving
from earmark import Client, Memory
from earmark.integrations import Call


@dataclass
class Ended:
    text: str
    recogniser_ms: float
    """From the last word to the recogniser's saying that the turn is over."""
    block_ms: float | None
    cold_ms: float = 0


async def replay(call: Call, events: list[dict]) -> list[Ended]:
    began, ended, finals, last_word_s, speaking = time.monotonic(), [], "", 0.0, False
    for event in events:
        await asyncio.sleep(began + event["ts"] - time.monotonic())
        payload = event["payload"]
        if (kind := payload["message"]) in ("AddPartialTranscript", "AddTranscript"):
            text, final = payload["metadata"]["transcript"], kind == "AddTranscript"
            if words := [each for each in payload["results"] if each["type"] == "word"]:
                last_word_s = max(last_word_s, words[-1]["end_time"])
                if not speaking:
                    call.speech_start()
                speaking = True
            call.transcript(text, final=final)
            finals += text * final
        elif kind == "EndOfUtterance":
            silence_ms = (event["audio_ts"] - last_word_s) * 1000
            call.speech_stop(silence_ms)
            asked = time.perf_counter()
            block = await call.block()
            waited_ms = (time.perf_counter() - asked) * 1000
            call.commit()
            ended.append(Ended(finals, silence_ms, waited_ms if block else None))
            finals, speaking = "", False
    return ended


async def run(url: str, user_id: str, events: list[dict]) -> tuple[list[Ended], int]:
    """Return the turns, and how many of them were stored as the recogniser's finals spell them."""
    async with Client(url) as client:
        async with Call(url, user_id=user_id) as call:
            await call.block()
            ended = await replay(call, events)
        await client.end_session(user_id, call.session_id)
        stored = await client.items(user_id, kind="turn", session_id=call.session_id)
        await client.forget(user_id, session_id=call.session_id)
        for turn in ended:
            await asyncio.sleep(0.3)
            asked = time.perf_counter()
            await client.recall(user_id, turn.text)
            turn.cold_ms = (time.perf_counter() - asked) * 1000
    pairs = zip(ended, stored, strict=False)
    return ended, sum("".join(a.text.split()) == "".join(b.text.split()) for a, b in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("events", type=Path)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="The store, kept between runs.")
    parser.add_argument("--turns", type=int, default=5_000, help="How many the user has.")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    events = [json.loads(line) for line in given.events.read_text().splitlines() if line.strip()]
    with Memory(given.data) as memory:
        user_id = Corpus(given.locomo).build(memory, given.turns)
    with serving(given.data) as port:
        url = f"http://127.0.0.1:{port}"
        rounds = [asyncio.run(run(url, user_id, events)) for _ in range(given.rounds)]
    ended = [turn for turns, _ in rounds for turn in turns]
    waits = [turn.block_ms for turn in ended if turn.block_ms is not None]
    print(
        f"{len(ended)} turns: {len(waits)} got a block, {sum(n for _, n in rounds)} stored exactly"
    )
    for name, times in (
        ("Last word to the recogniser's end of turn", [turn.recogniser_ms for turn in ended]),
        ("The wait for the block after that", waits),
        ("A recall of the same text over HTTP", [turn.cold_ms for turn in ended]),
    ):
        print(f"{name}: median {median(times):.1f} ms, longest {max(times):.1f} ms")


if __name__ == "__main__":
    main()
