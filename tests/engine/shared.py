"""What the tests of forgetting, importing and merging share."""

import json
from pathlib import Path

from earmark.shapes.requests import ForgetRequest
from tests.helpers import say


def on_disk(settings, word):
    """Whether any file under the data folder holds the word, in any case.

    PostgreSQL's tables are first rewritten, as its operator would.
    """
    if settings.data.startswith("postgres"):
        from tests.store.postgres.server import files_after_rewrite

        files = files_after_rewrite(settings.data)
    else:
        files = [path for path in Path(settings.data).rglob("*") if path.is_file()]
    return any(word.lower().encode() in path.read_bytes().lower() for path in files)


def forget(user, **options):
    request = ForgetRequest(user_id=user.user_id, **options)
    return user.engine.control.forget(user.tenant, request)


def statuses(memory, user="dana"):
    return [
        (fact.text.split()[-1].strip("."), fact.status) for fact in memory.items(user, kind="fact")
    ]


def unordered(graphs):
    """Both graphs, whatever the order in which their nodes and edges are listed."""

    def plain(part):
        part = {key: sorted(value) if key == "items" else value for key, value in part.items()}
        ends = sorted(str(part.pop(end, "")) for end in ("source", "target"))
        return json.dumps([ends, part], sort_keys=True)

    return [sorted(map(plain, [*side["nodes"], *side["edges"]])) for _, side in graphs]


def live_a_little(memory, user="dana"):
    """A memory with a change, a restatement, an alias, a style, a feeling and a trait."""
    say(memory, "I live in Porto.", 0, user, turn_id="t1")
    say(memory, "I live in Leeds.", 1, user, turn_id="t1", metadata={"crm": [1, "\u2028"]})
    say(memory, "My sister Anya keeps bees.\u2028\x85", 2, user, audio_ref="s3://a", language="en")
    say(memory, "I live in Leeds.", 3, user, revision=2)
    say(memory, "From now on, please speak slowly.", 4, user)
    say(memory, "The meeting with Bob was fine.", 5, user, delivery={"emotion": "frustrated"})
    for on, when in enumerate(["tonight", "at lunch again", "all weekend"], start=6):
        say(memory, f"I felt so lonely {when}.", on, user)
