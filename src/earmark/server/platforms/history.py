"""Decides which turns a platform's report of a call adds or corrects. It does no I/O.

A platform reports the whole call again and again. It may drop the oldest messages, cut a reply
where it was interrupted, or divide one side's speech differently. So reports are compared by runs,
each of which is all that one side said before the other spoke. Runs are numbered through the
call, the user's odd, and a turn's id is made of that number. A turn that is reported again thus has
its old id, and stays out if it was forgotten.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import groupby
from typing import Literal, NamedTuple

from earmark.language.likeness import SPELLED_ALIKE, likeness
from earmark.shapes.fence import OPENING, without_blocks
from earmark.shapes.fields import MAX_TEXT_CHARS, mended
from earmark.shapes.models import Item, Turn
from earmark.shapes.records import sent_id

Side = Literal["user", "assistant"]

_ID = re.compile(r"said-(\d{1,9})-(\d{1,9})")
_COMPARED = 500
_NOT_WORDS = re.compile(r"\W+")


class Said(NamedTuple):
    role: Side
    text: str
    at: float | None = None
    """In seconds since the epoch, where the platform tells."""


@dataclass(frozen=True, slots=True)
class Run:
    role: Side
    digest: bytes
    """Of its words, whatever their case, spacing and punctuation."""
    size: int
    said: tuple[Said, ...] = ()
    """Empty once it is stored."""
    number: int = -1

    @classmethod
    def of(cls, said: Sequence[Said], number: int = -1) -> "Run":
        role, letters = said[0].role, _NOT_WORDS.sub("", "".join(s.text for s in said).casefold())
        digest = blake2b(f"{role} {letters}".encode(), digest_size=8).digest()
        return cls(role, digest, len(letters), tuple(said), number)

    @property
    def text(self) -> str:
        return " ".join(each.text for each in self.said)


def runs_of(messages: Iterable[Said]) -> list[Run]:
    said = [piece for message in messages for piece in _pieces(message)]
    return [Run.of(list(run)) for _, run in groupby(said, lambda each: each.role)]


def _pieces(message: Said) -> Iterator[Said]:
    text = without_blocks(message.text) if OPENING in message.text else message.text
    for start in range(0, len(text), MAX_TEXT_CHARS):
        piece = mended(text[start : start + MAX_TEXT_CHARS]).strip()
        if piece.strip(".… "):  # Dots stand for silence.
            yield message._replace(text=piece)


def answered(report: Sequence[Run]) -> Sequence[Run]:
    """What an LLM request proves. The user's last words may be a guess at an unfinished turn."""
    return report[:-1] if report and report[-1].role == "user" else report


def stored_runs(turns: Iterable[Item]) -> list[Run]:
    """The runs that a session's turns were stored from, given the turns oldest first."""
    by_number: dict[int, dict[int, Said]] = defaultdict(dict)
    for turn in turns:
        if found := _ID.fullmatch(sent_id(turn.sources[0].turn_id)):
            number, place = map(int, found.groups())
            by_number[number][place] = Said("user" if number % 2 else "assistant", turn.text)
    return [
        replace(Run.of([said[place] for place in sorted(said)], number), said=())
        for number, said in sorted(by_number.items())
    ]


def mostly_repeats(report: Sequence[Run], known: Sequence[Run]) -> bool:
    """Whether most of the user's words in the shorter of the two are in the other as well."""
    old, new = ({r.digest: r.size for r in runs if r.role == "user"} for runs in (known, report))
    shared = sum(old[digest] for digest in old.keys() & new.keys())
    return shared > 0 and 2 * shared >= min(sum(old.values()), sum(new.values()))


def continues(report: Sequence[Run], known: Sequence[Run]) -> bool:
    """Whether it is the same conversation, though the report may hold only its last exchanges."""
    old, new = ([run.digest for run in runs if run.role == "user"] for runs in (known, report))
    return bool(old and old[-1] in new[:2]) or mostly_repeats(report, known)


def begins_again(report: Sequence[Run], earlier: Sequence[Run]) -> bool:
    """Whether the earlier report had at most a guess at this one's first turn."""
    old, new = ([run.text for run in runs if run.role == "user"] for runs in (earlier, report))
    guess, first = "".join(old[:1])[:_COMPARED], "".join(new[:1])[:_COMPARED]
    if len(old) != 1 or not guess:
        return not old
    return first.startswith(guess.rstrip(".?!,")) or likeness(guess, first) >= SPELLED_ALIKE


class News(NamedTuple):
    turns: list[Turn]
    known: list[Run]
    """What is known once they are stored."""


def news(known: Sequence[Run], report: Sequence[Run], since: float, *, whole: bool) -> News:
    """What to store, given the runs that are `known` to be stored. No turn is dated before `since`.

    `whole` says that the report is the platform's last word on this very call.
    """
    if not report:
        return News([], list(known))
    first = int(report[0].role == "user")
    users = [sum(run.role == "user" for run in runs) for runs in (known, report)]
    if not whole and users[0] > 1 and users[1] and not continues(report, known):
        first += known[-1].number // 2 * 2 + 2  # Another conversation, under a used session's id.
        known = []
    stored, turns = {run.number: run for run in known}, []
    for run, is_anchored in _changed(known, report, first):
        is_new = run.number not in stored
        # A reply that was cut short is too unlike the whole to be taken for a correction by itself.
        revision = time.time_ns() if is_anchored and not is_new and run.role == "assistant" else 0
        for place, (role, text, at) in enumerate(run.said):
            fields = {}
            if is_new and at is not None:
                fields["at"] = datetime.fromtimestamp(since := max(at, since), UTC)
            turn_id = f"said-{run.number}-{place}"
            turns.append(Turn(turn_id=turn_id, role=role, text=text, revision=revision, **fields))
        stored[run.number] = replace(run, said=())
    return News(turns, [stored[number] for number in sorted(stored)])


def _changed(known: Sequence[Run], report: Sequence[Run], first: int) -> Iterator[tuple[Run, bool]]:
    """The runs that are new or reworded, numbered, and whether each is beside one that is not."""
    old, new = ([run.digest for run in runs] for runs in (known, report))
    numbers = {run.number for run in known}
    start, number = 0, first
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        # Between two matches, a run can only be told for a rewording if it fills the same place.
        if not size or j - start == known[i].number - number:
            for place in range(start, j):
                run = replace(report[place], number=number + place - start)
                if not size or run.number in numbers:
                    yield run, 0 < start == place or bool(size and place == j - 1)
        if size:
            start, number = j + size, known[i + size - 1].number + 1
