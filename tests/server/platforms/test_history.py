"""Reports of a call, as a platform may reshape them, go in. Turns come out."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.server.platforms.history import news
from earmark.server.platforms.runs import Said, runs_of
from earmark.shapes.fence import fenced

CALL = [
    "a Hello, is that Dana speaking?",
    "u Yes, and I keep bees now.",
    "a How many hives do you have?",
    "u Three.",
    "a Do they give you much honey?",
    "u Ten jars, and I sell them all.",
]


def stored(*reports, whole=False, forgetting=None):
    """The texts in the store, in the order of their first arrival."""
    known, turns = [], {}
    for lines in reports:
        report = runs_of(Said("user" if n[0] == "u" else "assistant", n[2:]) for n in lines)
        entries, known = news(known, report, 0, whole=whole and lines is reports[-1])
        known = [replace(run, said=()) if run.text == forgetting else run for run in known]
        for entry in entries:
            assert entry.revision or entry.turn_id not in turns
            turns[entry.turn_id] = f"{entry.said.role[0]} {entry.said.text}"
    return list(turns.values())


@given(
    st.lists(st.sampled_from(["Yes.", "No.", "I took it with my breakfast."]), max_size=25),
    st.integers(3, 40),
)
def test_each_turn_is_stored_once_however_much_of_the_history_is_kept(answers, window):
    lines, reports = ["a Good morning to you, Dana."], []
    for number, answer in enumerate(answers):
        lines += [f"u {answer}", f"a Have you had pill number {number}?"]
        reports += [lines[-window:]] * 2
    assert stored(lines[:1], *reports) == lines


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    "again",
    [
        CALL[:3],
        CALL[1:],
        CALL[3:],
        [line.lower().rstrip(".!?") for line in CALL],
        [CALL[0], "u Yes, and", "u I keep bees now.", *CALL[2:]],
        [*CALL, "u ...", f"u {fenced('- Quoted.')}"],
        [*CALL[:5], "u Ten jars"],
    ],
)
def test_the_same_speech_in_another_shape_is_no_news(again, whole):
    assert stored(CALL, again, whole=whole) == CALL


def test_a_last_report_corrects_cut_replies_and_adds_what_was_missing():
    missed = ["u And I am allergic to nuts.", "a I will make a note of that."]
    report = ["a Hello, is", CALL[1], "a How", *CALL[3:5], *missed, CALL[5], "a Bye."]
    assert stored(CALL, report, report, whole=True) == [*report[:5], CALL[5], *missed, "a Bye."]


def test_rewordings_are_found_beside_an_exchange_that_was_missing():
    missed = ["u And I am allergic to nuts.", "a I will make a note of that."]
    report = [
        CALL[0],
        *missed,
        "u Yeah, and I keep some bees now.",
        "a So how many hives do you have?",
        *CALL[3:],
    ]
    assert stored(CALL, report, whole=True) == [CALL[0], *report[3:], *missed]


def test_a_number_in_another_form_is_the_same_turn():
    assert stored(CALL, [*CALL[:3], "u 3", *CALL[4:]], whole=True) == CALL
    assert stored([*CALL[:4], "a Noted."], [*CALL[:3], "u 3", "a Noted."], whole=True)[3:] == [
        CALL[3],
        "a Noted.",
    ]


@pytest.mark.parametrize(
    "more", [[], ["u Hang on a moment, please.", "a Of course, take your time."]]
)
def test_a_forgotten_turn_does_not_return_in_other_words(more):
    report = [CALL[0], *more, "u Um, beekeeping is my thing.", *CALL[2:]]
    assert "beekeeping" not in str(stored(CALL, report, whole=True, forgetting=CALL[1][2:]))


def test_an_edited_message_is_another_turn():
    edited = [CALL[0], "u Yes, and I keep hens now.", "a How many hens do you have?"]
    assert stored(CALL, edited, edited) == [*CALL, *edited[1:]]


def test_a_turn_that_a_report_moves_is_not_stored_again():
    lines = [f"{'au'[n % 2]} {word * 20}" for n, word in enumerate("ABCDEFGH")]
    assert stored(lines, [*lines[:2], *lines[4:6], *lines[2:4], *lines[6:]], whole=True) == lines


def test_a_cut_greeting_and_a_finished_guess_are_corrected_with_nothing_to_go_by():
    assert stored([CALL[0], "u Yes, an"], ["a Hello, is", *CALL[1:3]]) == [
        "a Hello, is",
        *CALL[1:3],
    ]


def test_a_reply_that_is_reported_around_a_murmur_keeps_each_word_once():
    report = [*CALL[:2], "a How many hives", "u Mm-hm.", "a do you have?", *CALL[3:]]
    assert sorted(stored(CALL, report, report, whole=True)) == sorted(report)
    assert sorted(stored(report, CALL, whole=True)) == sorted(report)


def test_messages_that_come_back_merged_and_longer_keep_each_word_once():
    parts = [CALL[0], "u I moved", "u to Porto"]
    assert stored(parts, [CALL[0], "u I moved to Porto in May."]) == [
        *parts[:2],
        "u to Porto in May.",
    ]


@pytest.mark.parametrize("shared", [1, 2, 4])
def test_other_words_in_the_same_place_overwrite_nothing(shared):
    other = [f"{CALL[shared][0]} My parcel comes on Friday.", f"{CALL[shared + 1][0]} Good."]
    reports = [[*CALL[:shared], *other[:count]] for count in (1, 2, 2)]
    assert stored(CALL, *reports) == CALL + other


def test_a_message_too_long_for_a_turn_loses_no_word():
    assert "".join(line[2:] for line in stored(["u " + "x" * 250_000])) == "x" * 250_000
