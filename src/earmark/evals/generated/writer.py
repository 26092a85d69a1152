"""Draws one user's topics, days and sentences, and lays what they say out in calls."""

from collections.abc import Container, Iterable, Sequence
from datetime import timedelta
from itertools import count, groupby, product
from random import Random
from typing import Any

from earmark.evals.generated.script import DAYS, FIRST_DAY, Call, Item, Line, Said, Script, Topic
from earmark.evals.generated.wording import Case, Wording

_TURN_GAP = timedelta(seconds=20)
_CALL_GAP = timedelta(minutes=20)
_OWN_DAY_EVERY = 6


class Writer:
    """A topic that an item takes is nobody else's. Its event and its person each recur, apart."""

    def __init__(self, wording: Wording, seed: str, active_days: int | None = None) -> None:
        """`active_days` confines the evidence to so many days."""
        self.wording = wording
        self.dice = Random(seed)
        self._topics = [Topic(*pair) for pair in product(wording.events, wording.names)]
        self._own_days = list(range(0, DAYS, _OWN_DAY_EVERY))
        self._cases = {form: list(cases) for form, cases in wording.cases.items()}
        self._sounds = list(wording.sounds)
        pools: list[list[Any]] = [self._topics, self._own_days, self._sounds, *self._cases.values()]
        for pool in pools:
            self.dice.shuffle(pool)
        days = [day for day in range(DAYS) if day not in self._own_days]
        self._days = self.dice.sample(days, active_days or len(days))

    def take_topic(self) -> Topic:
        return self._topics.pop()

    def other_topic(self) -> Topic:
        """One that no item has taken so far."""
        return self.dice.choice(self._topics)

    def take_case(self, form: str) -> Case:
        return self._cases[form].pop()

    def take_sound(self, among: Container[str]) -> str:
        sound = next(sound for sound in self._sounds if sound in among)
        self._sounds.remove(sound)
        return sound

    def take_day(self) -> int:
        """A day that no other item's evidence falls on."""
        return self._own_days.pop()

    def days(self, number: int) -> list[int]:
        return sorted(self.dice.sample(self._days, number))

    def words(self, templates: Sequence[str], **blanks: str | Topic) -> str:
        """One of the templates, filled in. A topic is worded anew each time."""
        filled = {
            name: self.refer_to(value) if isinstance(value, Topic) else value
            for name, value in blanks.items()
        }
        text = self.dice.choice(templates).format(**filled)
        return text[0].upper() + text[1:]

    def ask(self, form: str, **blanks: str | Topic) -> str:
        return self.words(self.wording.ask[form], **blanks)

    def refer_to(self, topic: Topic) -> str:
        return self.dice.choice(self.wording.topics).format(**topic._asdict())

    def script(
        self, name: str, items: Iterable[Item], exchanges: list[tuple[Said, ...]], per_call: int
    ) -> Script:
        """Each day's exchanges in a random order, in calls of at most `per_call`."""
        ordered = sorted(self.dice.sample(exchanges, len(exchanges)), key=lambda each: each[0].day)
        calls: list[Call] = []
        numbers = count(1)
        for day, group in groupby(ordered, key=lambda each: each[0].day):
            todays, at = list(group), FIRST_DAY + timedelta(days=day)
            for start in range(0, len(todays), per_call):
                spoken = [said for each in todays[start : start + per_call] for said in each]
                lines = tuple(
                    Line(f"t{next(numbers)}", at + place * _TURN_GAP, said)
                    for place, said in enumerate(spoken)
                )
                calls.append(Call(f"s{len(calls) + 1}", lines))
                at = lines[-1].at + _CALL_GAP
        return Script(name, tuple(calls), tuple(items))
