"""Whatever one kind of store accepts, the other gives back the same."""

import random

from earmark import Memory, Turn
from tests.helpers import say, texts

AWKWARD = [
    "a",
    "a\0",
    "a\1",
    "a\1\1",
    "a\1\2",
    "a\0b",
    "A",
    "a ",
    "é",
    "e\u0301",
    "%",
    "\\x00",
    "'",
]


def noise(count, first, last):
    """Text that does not compress."""
    return "".join(map(chr, random.Random(count).choices(range(first, last), k=count)))


def test_ids_are_compared_exactly_and_text_comes_back_as_sent(settings):
    ids = [*AWKWARD, noise(256, 0x20000, 0x2A000)]
    with Memory(settings=settings) as memory:
        for each in ids:
            fields = {"speaker": each, "audio_ref": each, "metadata": {each: each}}
            turn = Turn(turn_id=each, text=f"I work at Acme{each}.", **fields)
            memory.remember(each, [turn], session_id=each)
            memory.remember("all", [turn], session_id="s1")
        memory.end_session("all", "s1")
    with Memory(settings=settings) as memory:
        assert [item.speaker for item in memory.items("all", kind="turn")] == ids
        for each in ids:
            [item] = memory.items(each, kind="turn")
            assert (item.text, item.metadata) == (f"I work at Acme{each}.", {each: each})
            assert (item.sources[0].session_id, item.sources[0].turn_id) == (each, each)


def test_an_entity_may_have_a_name_of_any_length(memory):
    name = noise(9000, ord("a"), ord("z"))
    say(memory, "I met Bob.")
    memory.import_("long", memory.export("dana").replace('"bob"', f'"{name}"'))
    assert f"entity:{name}" in {node["id"] for node in memory.graph("long").left["nodes"]}
    assert texts(memory.items("long")) == texts(memory.items("dana"))
