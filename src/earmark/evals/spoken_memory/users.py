"""A generated user whose calls will be spoken."""

from dataclasses import replace

from earmark.evals.generated.script import Said, Script
from earmark.evals.generated.wording import Split, wording
from earmark.evals.generated.writer import Writer
from earmark.evals.spoken_memory.episodes import GROUPS, NEED_SOUNDS, PLAIN

_EACH = 2
# A user rings on a few days only, so that a call has the several turns that real ones have.
_CALL_DAYS = 8
_SMALL_TURNS_A_CALL = 5
_TURNS_A_CALL = 50


def user(split: Split, seed: int, number: int, *, sounds: bool) -> Script:
    """Two questions of each category. Without `sounds`, those that need recordings are left out."""
    writer = Writer(wording(split), f"spoken {seed} {number}", active_days=_CALL_DAYS)
    items = [
        replace(draw(writer), category=category)
        for categories in GROUPS.values()
        for category, draw in categories.items()
        for _ in range(_EACH)
    ]
    items = [item for item in items if sounds or item.category not in NEED_SOUNDS]
    writer.dice.shuffle(items)
    words = writer.wording
    others = [*words.chatter, *words.flat, *(t for each in words.emotive.values() for t in each)]
    turns = [said for item in items for said in item.turns] + [
        Said(day, writer.words(others, topic=writer.other_topic()), PLAIN)
        for day in writer.days(_CALL_DAYS)
        for _ in range(_SMALL_TURNS_A_CALL)
    ]
    return writer.script(f"user{number}", items, [(said,) for said in turns], _TURNS_A_CALL)
