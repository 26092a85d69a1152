"""Does the persona stay true as a user changes?

    python -m benchmarks.drift

Simulated users talk every other day for 200 sessions. Their tastes reverse, their feelings about
people turn, and moods come and go, all by script. At intervals each topic is asked about, and every
persona item that comes back is checked against the script.
"""

import argparse
import random
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import track
from rich.table import Table

from earmark import Memory, Turn

SCRIPT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SESSIONS = 200
CHECKPOINT = 25
TASTE_CHANCE, FEELING_CHANCE, MOOD_CHANCE, CHANGE_CHANCE = 0.5, 0.25, 0.25, 0.4
MOOD_LINGERS = 45
"""Sessions (90 days) after its last mention for which a mood still counts as true."""


@dataclass
class SimulatedUser:
    user_id: str
    dice: random.Random
    truth: dict[str, bool] = field(default_factory=dict)
    """For each topic, whether the user is for it now."""
    last_voiced: dict[str, int] = field(default_factory=dict)
    meant: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """For each turn that voices something: its topic and its side."""
    changes: int = 0

    def speak(self, session: int) -> list[Turn]:
        dice = self.dice
        lines = [(text, "") for text in dice.sample(SCRIPT["chatter"], 3)]
        for chance, topics, wordings in (
            (TASTE_CHANCE, list(SCRIPT["tastes"]), ("dislikes", "likes")),
            (FEELING_CHANCE, SCRIPT["people"], ("cold", "warm")),
        ):
            if dice.random() < chance:
                topic = dice.choice(topics)
                changed = topic in self.truth and dice.random() < CHANGE_CHANCE
                self.truth[topic] = self.truth.get(topic, dice.random() < 0.7) != changed
                self.changes += changed
                wording = dice.choice(SCRIPT[wordings[self.truth[topic]]])
                lines.append((wording.format(topic.lower() if wording.islower() else topic), topic))
        for mood in SCRIPT["moods"]:
            if session in range(*mood["sessions"]) and dice.random() < MOOD_CHANCE:
                self.truth[mood["ask"]] = True
                lines.append((dice.choice(mood["said"]), mood["ask"]))
        dice.shuffle(lines)
        turns = []
        for index, (text, topic) in enumerate(lines):
            turns.append(Turn(turn_id=f"{session}.{index}", text=text, at=day_of(session)))
            if topic:
                self.meant[f"{session}.{index}"] = topic, self.truth[topic]
                self.last_voiced[topic] = session
        return turns

    def holds(self, topic: str, side: bool, session: int) -> bool:
        is_mood = any(mood["ask"] == topic for mood in SCRIPT["moods"])
        lapsed = is_mood and session - self.last_voiced[topic] > MOOD_LINGERS
        return self.truth[topic] == side and not lapsed


def day_of(session: int) -> datetime:
    return datetime(2025, 1, 1, 18, tzinfo=UTC) + timedelta(days=2 * session)


def check(memory: Memory, user: SimulatedUser, session: int) -> Counter[str]:
    asks = SCRIPT["tastes"] | {name: f"I'm seeing {name} tomorrow." for name in SCRIPT["people"]}
    tally: Counter[str] = Counter()
    for topic in user.truth:
        persona = memory.recall(user.user_id, asks.get(topic, topic), now=day_of(session)).persona
        meanings = [user.meant.get(item.sources[0].turn_id) for item in persona]
        for meant in meanings:
            tally["junk" if not meant else "true" if user.holds(*meant, session) else "stale"] += 1
        if user.holds(topic, user.truth[topic], session):
            tally["asked"] += 1
            tally["found"] += (topic, user.truth[topic]) in meanings
    return tally


def simulate(memory: Memory, users: int, sessions: int = SESSIONS) -> dict[int, Counter[str]]:
    """The tally at each checkpoint, over all users."""
    tallies = {done: Counter[str]() for done in range(CHECKPOINT, sessions + 1, CHECKPOINT)}
    for seed in track(range(users), description="users", transient=True):
        user = SimulatedUser(f"user {seed}", random.Random(seed))
        for session in range(sessions):
            memory.remember(user.user_id, user.speak(session), session_id=str(session))
            memory.end_session(user.user_id, str(session))
            if session + 1 in tallies:
                tallies[session + 1].update(check(memory, user, session), changes=user.changes)
    return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=5)
    users = parser.parse_args().users
    with tempfile.TemporaryDirectory() as folder, Memory(folder) as memory:
        tallies = simulate(memory, users)
    table = Table("Sessions", "Changes so far", "Items", "Precision", "Stale", "Junk", "Found")
    for sessions, tally in tallies.items():
        items = tally["true"] + tally["stale"] + tally["junk"]
        shares = [tally[name] / max(items, 1) for name in ("true", "stale", "junk")]
        shares.append(tally["found"] / max(tally["asked"], 1))
        table.add_row(*map(str, (sessions, tally["changes"], items)), *map("{:.1%}".format, shares))
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
