"""Users of any size, made from LoCoMo's sentences, and LoCoMo's questions to ask them."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from rich.progress import track

from earmark import Memory, Turn
from earmark.evals.datasets import read
from earmark.language.surface import sentences

SESSION_TURNS = 25
_START = datetime(2022, 1, 1, tzinfo=UTC)
_SPAN = timedelta(days=730)


class Corpus:
    def __init__(self, locomo: Path) -> None:
        histories = list(read("locomo", locomo))
        self._texts = [turn.text for history in histories for _, turn in history.turns()]
        self._sentences = [sentence for text in self._texts for sentence in sentences(text)]
        questions = sorted({question.text for h in histories for question in h.questions})
        random.Random(0).shuffle(questions)
        self._questions = iter(questions)

    def questions(self, count: int) -> list[str]:
        """Questions that no earlier call returned."""
        taken = list(islice(self._questions, count))
        if len(taken) < count:
            raise SystemExit("LoCoMo has too few questions for this many; ask for fewer")
        return taken

    def texts(self, count: int, seed: int = 0) -> list[str]:
        """LoCoMo's turns as they are, then new ones of the same length from shuffled sentences."""
        dice = random.Random(seed)
        real = self._texts[:count] if seed == 0 else []
        lengths = (len(sentences(dice.choice(self._texts))) for _ in range(count - len(real)))
        return real + [" ".join(dice.choices(self._sentences, k=length)) for length in lengths]

    def sessions(self, count: int) -> Iterator[tuple[str, list[Turn]]]:
        texts = self.texts(count)
        for start in range(0, count, SESSION_TURNS):
            at = _START + _SPAN * start / count
            chunk = texts[start : start + SESSION_TURNS]
            yield f"s{start}", [Turn(turn_id=str(n), text=t, at=at) for n, t in enumerate(chunk)]

    def build(self, memory: Memory, count: int) -> str:
        """Store and learn a user of `count` turns, unless the store has them. Return the id."""
        user_id = f"user of {count}"
        sessions = list(self.sessions(count))
        for session_id, turns in track(sessions, description=user_id, transient=True):
            memory.remember(user_id, turns, session_id=session_id)
        for session_id, _ in sessions:
            memory.end_session(user_id, session_id, wait=False)
        memory.end_session(user_id, sessions[-1][0])
        return user_id
