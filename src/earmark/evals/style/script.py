"""What the user says in a dialogue."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from itertools import cycle, islice
from random import Random

from earmark.evals.style.dataset import Case

TURNS = 4

_LINES = tomllib.loads(files(__package__).joinpath("script.toml").read_text(encoding="utf-8"))
REPLIES: Sequence[str] = _LINES["replies"]


def follow_ups(case: Case, seed: int) -> list[str]:
    """The turns after the first. They depend on the opener alone, so that styles compare fairly."""
    return Random(f"{seed}/{case.topic}").sample(_LINES["follow_ups"], TURNS - 1)


def wandering(case: Case, seed: int, openers: Sequence[str], turns: int) -> list[str]:
    """The follow-ups, and then other openers and asides until the dialogue has this many turns."""
    lines = [*(opener for opener in openers if opener != case.opener), *_LINES["asides"]]
    Random(f"{seed}/{case.instruction.style.value}/{case.name}").shuffle(lines)
    return [*follow_ups(case, seed), *islice(cycle(lines), turns - TURNS)]
