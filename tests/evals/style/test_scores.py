import pytest

from earmark.evals.style.scores import degradation, score


def figures(dialogues, **options):
    return {row.condition: (row.value, row.n) for row in score("x", dialogues, **options)}


def dialogue(marks):
    return {turn: mark == "+" for turn, mark in enumerate(marks, 1) if mark != " "}


def test_if_is_the_share_of_dialogues_in_the_style_and_d_its_mean_fall():
    found = figures([dialogue(marks) for marks in ("++++", "+-+-", "+-+-", "--++")])
    assert [found[f"turn {n}"] for n in (1, 2, 3, 4)] == [(75, 4), (25, 4), (100, 4), (50, 4)]
    assert found["D"] == (pytest.approx((50 + 0 + 25) / 3), 4)
    assert found["every turn"] == (25, 4)


def test_if_is_in_percent_and_d_in_points():
    units = {row.condition: row.unit for row in score("x", [dialogue("+-")])}
    assert units == {"turn 1": "%", "turn 2": "%", "every turn": "%", "D": "points"}


def test_d_is_taken_of_the_shares_and_not_of_each_dialogue():
    assert figures([dialogue("+-"), dialogue("-+")])["D"][0] == 0


@pytest.mark.parametrize("following", [{}, {1: 100}, {2: 100, 3: 0}, {1: 100, 3: 0}])
def test_there_is_no_d_without_the_first_turn_and_each_later_one(following):
    assert degradation(following) is None


def test_a_turn_that_was_not_judged_counts_neither_way():
    found = figures([dialogue("++"), dialogue("+ "), {}])
    assert (found["turn 1"], found["turn 2"]) == ((100, 2), (100, 1))


def test_turns_that_are_not_shown_still_count():
    found = figures([dialogue("++++-")], shown=2)
    assert found == {"turn 1": (100, 1), "turn 2": (100, 1), "every turn": (0, 1), "D": (25, 1)}
