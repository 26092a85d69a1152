"""Tiny, model-written files in each benchmark's official format. Each function returns its PATH."""

import csv
import json


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def _said(dia_id, speaker, text, **more):
    return {"dia_id": dia_id, "speaker": speaker, "text": text, **more}


def _asked(question, answer, category, *evidence):
    return {"question": question, "answer": answer, "category": category, "evidence": evidence}


def locomo_sample(name="conv-1"):
    return {
        "sample_id": name,
        "conversation": {
            "speaker_a": "Ines",
            "speaker_b": "Kofi",
            "session_10_date_time": "9:05 am on 2 June, 2023",
            "session_10": [
                _said("D10:1", "Kofi", "I took up archery at the club."),
                _said("D10:2", "Ines", "I ran the Lisbon marathon on Sunday."),
                _said("D10:3", "Kofi", "My sourdough loaf came out flat again."),
                _said("D10:4", "Ines", "The landlord is raising the rent."),
            ],
            "session_2_date_time": "1:56 pm on 8 May, 2023",
            "session_2": [
                _said("D2:1", "Ines", "I adopted a greyhound called Biscuit."),
                _said("D2:2", "Kofi", "I made this.", blip_caption="a clay teapot"),
                _said("D2:3", "Ines", "My dentist moved across town."),
                _said("D2:4", "Kofi", f"The train to {name} was late."),
            ],
            "session_11_date_time": "9:05 am on 9 June, 2023",
        },
        "observation": {"session_2_observation": "LABEL"},
        "qa": [
            _asked("What is Ines's greyhound called?", "Biscuit", 4, "D2:1"),
            _asked("Did Kofi try archery or clay?", "archery, pottery", 1, "D2:2; D10:1", "D7:7"),
            _asked("In which year did Ines run a marathon?", 2023, 2, "D10:2"),
            {"question": "What is Kofi's parrot called?", "category": 5, "evidence": ["D2:1"]},
        ],
    }


def locomo(folder):
    return write(folder / "locomo10.json", [locomo_sample("conv-1"), locomo_sample("conv-2")])


def realtalk(folder):
    texts = ["Hi", "I ski", "and I climb", "and I row", "Nice"]
    turns = [
        {
            "clean_text": text,
            "speaker": "Emi",
            "date_time": f"29.12.2023, 22:4{n}:04",
            "dia_id": f"D1:{n}",
        }
        for n, text in enumerate(texts, 1)
    ]
    qa = [
        _asked("What does Emi do?", "sport", 1, "D1:2-D1:4"),
        _asked("Does Emi ski?", "yes", 3, "D 1:2.", "", "D17;39"),
    ]
    write(folder / "Chat_1_Emi_Lu.json", {"session_1": turns, "events_session_1": {}, "qa": qa})
    return folder


def longmemeval(folder):
    def said(role, content, has_answer=False):
        return {"role": role, "content": content, "has_answer": has_answer}

    filler = [said("user", "Explain tides."), said("assistant", "")]
    evidence = [said("user", "I own 3 kayaks.", True), said("assistant", "Three boats!", True)]
    entry = {
        "question_id": "q1",
        "question_type": "temporal-reasoning",
        "question": "How many kayaks do I own?",
        "answer": 3,
        "question_date": "2023/05/28 (Sun) 19:47",
        "haystack_dates": [f"2023/05/{day} (Mon) 10:00" for day in (22, 15, 29)],
        "haystack_session_ids": ["answer_1", "chat_9", "chat_9"],
        "haystack_sessions": [evidence, filler, filler],
        "answer_session_ids": ["answer_1"],
    }
    return write(folder / "longmemeval_s.json", [entry, entry | {"question_id": "q1_abs"}])


def prefeval(folder):
    chat = [{"role": role, "content": f"Filler {role}."} for role in ("user", "assistant") * 60]
    write(folder / "filtered_inter_turns.json", [{"conversation": chat}] * 4)
    food = [
        {"preference": "I never eat shellfish.", "question": "Where can I eat shellfish?"},
        {"preference": "I avoid loud cafes.", "question": "Which cafes are good?"},
    ]
    cars = [{"preference": "I only drive electric cars.", "question": "Which cars suit me?"}]
    choice = {
        "query": "Dinner ideas?",
        "assistant_options": "1. Oysters 2. Risotto",
        "user_selection": "Risotto, please.",
        "assistant_acknowledgment": "Enjoy.",
    }
    persona = {"0": {"user": "No prawns for me.", "assistant": "Noted."}}
    write(folder / "explicit_preference/food.json", food)
    write(folder / "explicit_preference/cars.json", cars)
    write(
        folder / "implicit_preference/choice-based/food.json", [food[0] | {"conversation": choice}]
    )
    write(
        folder / "implicit_preference/persona-driven/food.json",
        [food[0] | {"conversation": persona}],
    )
    return folder


def memora(folder):
    home = folder / "weekly/baker"
    for number, text in enumerate(["Add buy flour to my list.", "Add fix oven to my list."], 1):
        turns = [
            {"speaker": "user_agent", "message": text, "share_memory": True},
            {"speaker": "ai_agent", "message": "Done.", "share_memory": False},
        ]
        session = {"session_id": number, "date": "2025-06-01", "operation": "LABEL"}
        write(home / f"conversations/session_{number:04}.json", session | {"conversation": turns})
    checks = [
        ("Does it mention the oven?", "yes", "memory_presence"),
        ("Does it mention flour?", "no", "forgetting_absence"),
        ("Does it mention sugar?", "no", "forgetting_absence"),
        ("Does it mention salt?", "no", "forgetting_absence"),
    ]
    names = ("evaluation_question", "expected_answer", "evaluation_type")
    question = {
        "question_id": "todos",
        "question": "What is on my list?",
        "question_date": "2025-06-07",
        "memory_evidence": {"tasks": {"open": [{"value": "Fix oven", "session_id": 2}]}},
        "forgetting_evidence": {
            "forgotten_items": [{"value": "Buy flour"}, {"value": "Fix oven"}, {"session_id": 2}]
        },
        "evaluation": {"evaluation_questions": [dict(zip(names, c, strict=True)) for c in checks]},
    }
    write(home / "evaluation_questions_baker.json", {"questions": {"remembering": [question]}})
    return folder


def personalens(folder):
    home = folder / "profile/user0"
    books = {"Favourite Authors": ["Le Guin", "Borges"], "Format": "paper"}
    write(home / "profile.json", {"affinities": {"Books": books, "Music": {"Format": "vinyl"}}})
    task = {"User Intent": "Find books by your favorite authors.", "Relevant Domains": ["Books"]}
    write(home / "tasks.json", {"Task 1": task | {"Relevant Affinity Types": ["Favorite Authors"]}})
    write(
        home / "tasks_md.json", {"Task 1": task | {"Relevant Affinity Types": ["Format (Books)"]}}
    )
    return folder


def personamem(folder):
    context = [
        {"role": "system", "content": "The user is a nurse."},
        {"role": "user", "content": "User: I love jazz."},
        {"role": "system", "content": "The user is a nurse."},
        {"role": "user", "content": "User: I have gone off jazz."},
    ]
    write(folder / "shared_contexts_32k.jsonl", {"c1": context})
    rows = [
        {
            "question_id": f"q{end}",
            "question_type": "recall",
            "user_question_or_message": "Any jazz for me?",
            "correct_answer": answer,
            "all_options": repr(["(a) Here's some jazz.", "(b) Something else, then."]),
            "shared_context_id": "c1",
            "end_index_in_shared_context": end,
        }
        for end, answer in ((2, "(a)"), (4, "(b)"))
    ]
    with (folder / "questions_32k.csv").open("w", newline="", encoding="utf-8-sig") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    return folder


def es_memeval(folder):
    dialogue = [
        {"idx": 1, "role": "seeker", "content": "My brother stopped calling."},
        {"idx": 2, "role": "supporter", "content": "That sounds lonely."},
    ]
    asked = {"question": "Who stopped calling?", "answer": "Her brother"}
    questions = [
        asked | {"idx": 1, "capability": "information extraction", "evidence": ["c1:1", "c9:9"]},
        asked | {"idx": 2, "capability": "abstention", "answer": "unknown", "evidence": []},
    ]
    seeker = {
        "id": "p1",
        "dialog_history": [{"id": "c1", "timestamp": "2024-08-15", "dialogue": dialogue}],
        "questions": [{"id": "g1", "questions": questions}],
    }
    return write(folder / "data/evo_emo.json", [seeker])


def sample(name, folder):
    return globals()[name.replace("-", "_")](folder)
