"""Measures the style reader on turns with no punctuation, where sentences run together.

    python -m benchmarks.style_run_ons locomo10.json

Each request is joined to sentences of LoCoMo, before and after. LoCoMo's own turns, which ask for
no style, give the false alarms.
"""

import argparse
import json
import re
from pathlib import Path
from random import Random

from earmark.language.style import StyleReader

# Model-written, and for scoring only.
_REQUESTS = {
    "Would you mind talking more slowly?": ("speed", "slow"),
    "Slow down a little for me.": ("speed", "slow"),
    "I want you to speak faster today.": ("speed", "fast"),
    "From now on talk quickly.": ("speed", "fast"),
    "Whisper your answers.": ("volume", "quiet"),
    "Try to speak softly.": ("volume", "quiet"),
    "Speak up please.": ("volume", "loud"),
    "I'd prefer it if you talked louder.": ("volume", "loud"),
    "Sound a bit more cheerful.": ("emotion", "happy"),
    "Reply in a happy voice every time.": ("emotion", "happy"),
    "Say everything in a gloomy tone.": ("emotion", "sad"),
    "You should sound furious when you answer.": ("emotion", "angry"),
    "Keep your tone flat.": ("emotion", "neutral"),
    "Switch to a British accent.": ("accent", "british"),
    "Can you do an Irish accent for this chat?": ("accent", "irish"),
}
_PAIRS = 20


def _bare(text: str) -> str:
    return " ".join(re.findall(r"[\w'’]+", text.lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    turns = [
        turn["text"]
        for sample in json.loads(parser.parse_args().locomo.read_bytes())
        for session in sample["conversation"].values()
        if isinstance(session, list)
        for turn in session
    ]
    sentences = [
        sentence
        for turn in turns
        for sentence in re.split(r"(?<=[.!?]) ", turn)
        if 4 <= len(sentence.split()) <= 14 and sentence[-1] in ".!?"
    ]
    reader, chance = StyleReader(), Random(0)
    pairs = [(ask, other) for ask in _REQUESTS for other in chance.sample(sentences, _PAIRS)]
    for name, form in (("punctuated", str), ("bare", _bare)):
        for place, frame in (("first", "{0} {1}"), ("last", "{1} {0}")):
            right = 0
            for ask, other in pairs:
                request = reader.read(form(frame.format(ask, other)))
                right += request is not None and [*request.values.items()] == [_REQUESTS[ask]]
            print(f"{name}, request {place}: {right} of {len(pairs)}")
        alarms = sum(reader.read(form(turn)) is not None for turn in turns)
        print(f"{name}, false alarms: {alarms} of {len(turns)}")


if __name__ == "__main__":
    main()
