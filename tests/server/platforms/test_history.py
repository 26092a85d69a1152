"""Reports of a call, as a platform may reshape them, go in. Turns come out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.server.platforms.history import Said, news, runs_of
from earmark.shapes.fence import fenced

CALL = ["a Hello!", "u I keep bees.", "a How many hives?", "u Three.", "a Honey?", "u Ten jars."]


def report(lines):
    return runs_of(Said("user" if line[0] == "u" else "assistant", line[2:]) for line in lines)


def last_news(*reports, whole=False):
    known = []
    for lines in reports:
        turns, known = news(known, report(lines), 0, whole=whole)
    return [(turn.turn_id, turn.text, turn.revision > 0) for turn in turns]


@given(st.lists(st.integers(1, 2), min_size=1, max_size=30), st.integers(6, 40))
def test_each_turn_is_new_once_however_much_of_the_history_is_kept(steps, window):
    lines, known, stored = [], [], {}
    for step in steps:
        for n in range(len(lines), len(lines) + 2 * step, 2):
            lines += [f"u {'Yes.' if n % 6 else f'I saw bird {n}.'}", f"a And then, {n}?"]
        turns, known = news(known, report(lines[-window:]), 0, whole=False)
        assert not stored.keys() & {turn.turn_id for turn in turns}
        stored |= {turn.turn_id: turn.text for turn in turns}
    assert list(stored.values()) == [line[2:] for line in lines]


@pytest.mark.parametrize(
    "again",
    [
        CALL[:3],
        CALL[1:],
        [line.lower().rstrip(".!?") for line in CALL],
        [CALL[0], "u I keep", "u bees.", *CALL[2:]],
        [*CALL[:2], "a How many", "u Mm-hm.", "a hives?", *CALL[3:]],
        [*CALL, "u ...", f"u {fenced('- Quoted.')}"],
    ],
)
def test_the_same_speech_in_another_shape_is_no_news(again):
    assert last_news(CALL, again) == []


def test_a_reply_that_is_reported_cut_corrects_the_whole_one():
    cut = ["a Hel", CALL[1], "a How", *CALL[3:], "a Bye."]
    assert last_news(CALL, cut, whole=True) == [
        ("said-0-0", "Hel", True),
        ("said-2-0", "How", True),
        ("said-6-0", "Bye.", False),
    ]


def test_another_conversation_in_a_used_session_overwrites_nothing():
    other = ["a Hello!", "u I keep hens.", "a How many?"]
    assert last_news(CALL, other) == [
        ("said-6-0", "Hello!", False),
        ("said-7-0", "I keep hens.", False),
        ("said-8-0", "How many?", False),
    ]


def test_a_message_too_long_for_a_turn_loses_no_word():
    assert "".join(text for _, text, _ in last_news(["u " + "x" * 250_000])) == "x" * 250_000
