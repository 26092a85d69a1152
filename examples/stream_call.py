"""One turn of a call over the stream. Start `earmark serve`, then run this with its URL."""

import asyncio
import sys

from earmark import Client, Turn


async def main(url: str = "http://127.0.0.1:8765") -> None:
    async with Client(url) as client:
        earlier = Turn(turn_id="t1", text="My sister Anya lives in Lisbon.")
        await client.remember("example", [earlier], session_id="monday")

        async with client.stream("example", session_id="tuesday") as stream:
            # In an agent, these come from its VAD and its recogniser.
            await stream.speech_start("t1")
            for partial in ("where does", "where does my sister", "where does my sister live"):
                await stream.transcript("t1", partial)
                await asyncio.sleep(0.3)
            await stream.speech_stop("t1")

            # 200 ms into the silence, the memories come unasked.
            async for event in stream:
                if event.type == "memories":
                    print(f"Pushed after {event.timings_ms['since_silence']:.0f} ms of silence")
                    break

            # Just before the LLM call, ask for the newest. It has been worked out already.
            recall = await stream.recall(turn_id="t1")
            print(recall.context)

            await stream.commit("t1")
            await stream.commit("t2", role="assistant", text="Anya lives in Lisbon.")
            await stream.end()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
