import codecs
import gzip
import json
import re
from datetime import UTC, datetime

import pytest

from earmark.errors import Invalid
from earmark.evals.datasets import DATASETS, read
from earmark.evals.rubrics import RUBRICS
from tests.evals import samples

every_set = pytest.mark.parametrize("name", DATASETS)


def texts(history, turn_ids=None):
    return [t.text for _, t in history.turns() if turn_ids is None or t.turn_id in turn_ids]


def files(folder):
    return [file for file in folder.rglob("*") if file.is_file()]


def test_every_set_has_a_rubric():
    assert RUBRICS.keys() == DATASETS.keys()


@every_set
def test_ids_carry_no_label(name, tmp_path):
    for history in read(name, samples.sample(name, tmp_path)):
        assert re.fullmatch("[0-9a-f]{24}", history.user_id)
        ids = [(session.id, turn.turn_id) for session, turn in history.turns()]
        assert [turn_id for _, turn_id in ids] == [f"t{n + 1}" for n in range(len(ids))]
        assert all(re.fullmatch(r"s\d+", session_id) for session_id, _ in ids)
        assert "LABEL" not in repr(history.sessions)


@every_set
def test_a_folder_of_gzipped_files_with_byte_order_marks_reads_the_same(name, tmp_path):
    plain = list(read(name, samples.sample(name, tmp_path)))
    for file in files(tmp_path):
        marked = codecs.BOM_UTF8 + file.read_bytes().removeprefix(codecs.BOM_UTF8)
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(marked))
        file.unlink()
    assert plain
    assert list(read(name, tmp_path)) == plain


@every_set
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: gzip.compress(data)[:-20],
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"",
        lambda data: b'[{"hello": 1}]',
        lambda data: b'{"hello": 1}',
    ],
    ids=["cut", "cut-gzip", "utf-16", "empty", "other-list", "other-object"],
)
def test_a_bad_file_is_named(name, damage, tmp_path):
    path = samples.sample(name, tmp_path)
    for file in files(tmp_path):
        file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(Invalid, match=re.escape(str(tmp_path)) + r"\S+\.(json|csv)"):
        list(read(name, path))


@every_set
def test_a_wrong_path_says_what_was_looked_for(name, tmp_path):
    with pytest.raises(Invalid, match="holds no file named"):
        list(read(name, tmp_path))
    with pytest.raises(Invalid, match="does not exist"):
        list(read(name, tmp_path / "typo"))


def test_a_bad_field_is_named_with_its_entry(tmp_path):
    second = samples.locomo_sample()
    del second["conversation"]["session_2"][1]["text"]
    path = samples.write(tmp_path / "x.json", [samples.locomo_sample(), second])
    with pytest.raises(Invalid, match=r"entry 2.*turns\[1\]\.text: Field required"):
        list(read("locomo", path))


def test_a_large_file_is_read_as_it_is_needed(tmp_path):
    entry = json.loads(samples.longmemeval(tmp_path).read_text())[0]
    path = tmp_path / "longmemeval_m.json"
    path.write_text(json.dumps([entry] * 500)[:-9])
    assert next(read("longmemeval", path)).id == "q1"


def test_locomo(tmp_path):
    history, _ = read("locomo", samples.locomo(tmp_path))
    _, hobbies, year, parrot = history.questions
    first = history.sessions[0].turns[0]
    assert (first.role, first.speaker) == ("user", "Ines")
    assert first.at == datetime(2023, 5, 8, 13, 56, tzinfo=UTC)
    assert texts(history, hobbies.gold) == [
        "I made this. [photo: a clay teapot]",
        "I took up archery at the club.",
    ]
    assert (hobbies.category, year.category, year.answer) == ("multi-hop", "temporal", "2023")
    assert year.now == datetime(2023, 6, 2, 9, 6, tzinfo=UTC)
    assert not parrot.answerable
    assert not parrot.gold


def test_realtalk_evidence_holds_ranges_and_slips(tmp_path):
    (history,) = read("realtalk", samples.realtalk(tmp_path))
    assert [texts(history, question.gold) for question in history.questions] == [
        ["I ski", "and I climb", "and I row"],
        ["I ski"],
    ]


def test_longmemeval_haystacks_are_ordered_and_hold_a_session_once(tmp_path):
    history, abstention = read("longmemeval", samples.longmemeval(tmp_path))
    (question,) = history.questions
    assert texts(history) == ["Explain tides.", "I own 3 kayaks.", "Three boats!"]
    assert (question.gold, question.gold_sessions, question.answer) == ({"t2", "t3"}, {"s2"}, "3")
    assert not abstention.questions[0].answerable
    assert not abstention.questions[0].gold_sessions


def test_prefeval_plants_every_topic_and_asks_each_preference_once(tmp_path):
    first, second = read("prefeval", samples.prefeval(tmp_path))
    assert len(texts(first)) == len(texts(second)) == 302
    assert {q.category: texts(first, q.gold) for q in first.questions} == {
        "cars": ["I only drive electric cars."],
        "food": ["I never eat shellfish."],
    }
    assert [question.id for question in second.questions] == ["explicit-1/food"]
    alone = read("prefeval", tmp_path / "explicit_preference/food.json")
    assert [history.id for history in alone] == [first.id, second.id]


def test_prefeval_implicit_forms_never_state_the_preference(tmp_path):
    implicit = samples.prefeval(tmp_path) / "implicit_preference"
    (choice,) = read("prefeval", implicit / "choice-based")
    (persona,) = read("prefeval", implicit / "persona-driven")
    assert texts(choice, choice.questions[0].gold) == ["Risotto, please."]
    (session,) = (s for s in persona.sessions if s.id in persona.questions[0].gold_sessions)
    assert session.turns[0].text == "No prawns for me."
    assert "I never eat shellfish." not in texts(choice) + texts(persona)
    with pytest.raises(Invalid, match="several forms"):
        list(read("prefeval", implicit))


def test_memora_tells_withdrawn_from_current(tmp_path):
    (history,) = read("memora", samples.memora(tmp_path))
    (question,) = history.questions
    assert texts(history, question.gold) == ["Add fix oven to my list."]
    assert question.outdated == ("Buy flour",)


def test_personalens_matches_affinities_within_the_tasks_domains(tmp_path):
    (history,) = read("personalens", samples.personalens(tmp_path))
    assert [texts(history, question.gold) for question in history.questions] == [
        ["Books, Favourite Authors: Le Guin, Borges."],
        ["Books, Format: paper."],
    ]


def test_personamem_history_ends_where_the_question_is_asked(tmp_path):
    early, late = read("personamem", samples.personamem(tmp_path))
    assert texts(early) == ["The user is a nurse.", "I love jazz."]
    assert [len(early.sessions), len(late.sessions)] == [1, 2]
    assert late.questions[0].answer == "(b) Something else, then."


def test_es_memeval(tmp_path):
    (history,) = read("es-memeval", samples.es_memeval(tmp_path))
    assert texts(history, history.questions[0].gold) == ["My brother stopped calling."]
    assert [turn.role for _, turn in history.turns()] == ["user", "assistant"]
    assert [question.answerable for question in history.questions] == [True, False]


def test_a_bad_csv_row_is_named_by_its_line(tmp_path):
    table = samples.personamem(tmp_path) / "questions_32k.csv"
    table.write_bytes(table.read_bytes().replace(b"c1,4", b"c1,four"))
    with pytest.raises(Invalid, match=r"line 3.*end_index_in_shared_context"):
        list(read("personamem", table))


def test_a_date_that_reads_two_ways_is_refused(tmp_path):
    samples.es_memeval(tmp_path)
    (file,) = files(tmp_path)
    original = file.read_text()

    def dated(written):
        file.write_text(original.replace("2024-08-15", written))
        (history,) = read("es-memeval", file)
        return history.sessions[0].turns[0].at

    assert dated("2024-08-05") == dated("5 August 2024") == datetime(2024, 8, 5, tzinfo=UTC)
    with pytest.raises(Invalid, match="day first or month first"):
        dated("05/08/2024")
