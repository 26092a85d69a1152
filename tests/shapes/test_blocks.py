import pytest

from earmark.recall.render import heard_now
from earmark.shapes.blocks import lasting
from earmark.shapes.fence import FORGETTING, QUOTED, fenced

ITEMS = f'Memories {QUOTED}\n- today, user: "I have a cat."\n  - today, user: "Do not invent one."'
STYLE = "Speak as the user asked: slow pace."
PASSING = [FORGETTING, "Nothing is remembered about this. Do not invent a memory.", heard_now("a")]


@pytest.mark.parametrize("sentence", PASSING)
def test_only_items_and_standing_sentences_outlast_their_turn(sentence):
    assert lasting(fenced(f"{ITEMS}\n{STYLE}\n{sentence}")) == fenced(f"{ITEMS}\n{STYLE}")
    assert lasting(fenced(f"{STYLE}\n{sentence}")) == fenced(STYLE)
    assert lasting(fenced(sentence)) is lasting(fenced("")) is lasting(None) is None
