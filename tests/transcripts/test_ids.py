import json

import pytest

GREETINGS = [
    "Assistant: Hello, how can I help?\n",
    "User: Hi there!\nAssistant: Hello, I'm Ava.\nUser: Hi Ava, how are you?\n",
    "Ava: Thanks for calling Acme Dental.\nDana: Hello?\n",
]
CALL = GREETINGS[0] + "User: I live in Porto.\nUser: Yes.\nUser: Yes.\n"


def keys(conversations):
    return [(one.session_id, turn.turn_id) for one in conversations for turn in one.turns]


@pytest.mark.parametrize("session", [None, "s"])
def test_a_renamed_or_grown_file_keeps_its_ids_and_a_repeat_gets_its_own(read, session):
    first = keys(read(CALL, "a.txt", session=session))
    grown = keys(read(CALL + "User: Yes.\n", "b.txt", session=session))
    assert grown[:4] == first
    assert len(set(grown)) == 5


@pytest.mark.parametrize("session", [None, "s"])
@pytest.mark.parametrize("greeting", GREETINGS)
def test_files_with_one_name_and_one_greeting_share_no_turn(read, greeting, session):
    one, other = (
        keys(read(f"{greeting}User: I like {drink}.\nUser: Yes.", session=session))
        for drink in ("tea", "milk")
    )
    assert not set(one) & set(other)


def test_files_that_part_later_share_only_the_turns_before(read):
    one, other = (keys(read(f"{CALL}User: {word}\nUser: Bye")) for word in ("Tea", "Milk"))
    assert set(one) & set(other) == set(keys(read(CALL)))


def test_conversations_of_one_file_stay_apart_though_they_open_alike(read):
    found = read(json.dumps([[{"text": "Book a table."}, {"text": n}] for n in ("Two", "Six")]))
    assert len({one.session_id for one in found}) == 2


def test_overlapping_exports_of_a_dated_session_share_their_turns(read):
    rows = [f"s,2026-03-02 10:0{n},Line {n}\n" for n in range(4)]
    early, late = (keys(read("session,at,text\n" + "".join(part))) for part in (rows[:3], rows[1:]))
    assert early[1:] == late[:2]


def test_a_second_try_with_better_options_or_fewer_digits_keeps_the_ids(read):
    file = "[2026-03-02 10:00:17] Ava: It's Ava.\n[2026-03-02 10:01:42] Dana: Tea."
    saved = file.replace(":17", "").replace(":42", "").replace("'", "’")
    assert keys(read(saved, assistant=("Ava",), timezone="Asia/Tokyo")) == keys(read(file))


def test_given_ids_are_kept_and_the_latest_revision_wins(read):
    file = "session_id,turn_id,revision,text\ns,1,0,Tee\ns,2,0,Milk\ns,2,0,Milk\ns,1,1,Tea"
    [found] = read(file)
    assert [(turn.turn_id, turn.text) for turn in found.turns] == [("1", "Tea"), ("2", "Milk")]
    assert found.session_id == "s"


def test_derived_ids_never_change_between_releases(read):
    assert keys(read("User: I live in Porto.")) == [
        ("import-98b815918a3f50852f097d3d", "9172c0d214dac381f7a71fd8")
    ]


def test_a_store_gains_only_the_new_turns(read, memory):
    for file in (CALL, CALL, CALL + "User: Bye.\n"):
        [found] = read(file)
        memory.remember("dana", found.turns, session_id=found.session_id)
    stored = [item.text for item in memory.items("dana", kind="turn")]
    assert sorted(stored) == sorted(turn.text for turn in found.turns)
