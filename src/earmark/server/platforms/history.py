"""Decides which turns a platform's report of a call adds or corrects. It does no I/O.

A platform reports the whole call again and again. It may drop the oldest messages, cut a reply
where it was interrupted, or finish a turn that it had guessed at. So each report is lined up with
what is stored. A run is then known, or a better take of the one in its place, or else new.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from earmark.language.likeness import likeness
from earmark.language.secrets import TURNS_BEFORE, is_masked, is_masking_of
from earmark.server.platforms.matching import OPEN_RUNS, SHORT, is_cut_or_grown, matches
from earmark.server.platforms.runs import Run, Said, letters, linked
from earmark.shapes.records import StoredTurn, sent_id

_ID = re.compile(r"said-(\d{1,9})-(\d{1,9})")
# How far a take is looked for, where the report lacks an exchange or two.
_NEAR_RUNS = 6


class Entry(NamedTuple):
    """A turn to store."""

    turn_id: str
    said: Said
    before: tuple[Said, ...]
    """What the report has just before it, which may show that it is a secret."""
    revision: int
    is_late: bool
    """Whether it comes after all that was stored before."""


def stored_runs(turns: Iterable[StoredTurn]) -> list[Run]:
    """The runs that a session's turns were stored from."""
    by_number: dict[int, dict[int, Said]] = defaultdict(dict)
    for turn in turns:
        if found := _ID.fullmatch(sent_id(turn.turn_id)):
            number, place = map(int, found.groups())
            by_number[number][place] = Said("user" if number % 2 else "assistant", turn.text)
    numbered = sorted(by_number.items())
    return linked([Run.of([said[at] for at in sorted(said)], number) for number, said in numbered])


def news(
    known: Sequence[Run], report: Sequence[Run], sealed: int, *, whole: bool
) -> tuple[list[Entry], list[Run]]:
    """What to store, and what is known then. No run with a number under `sealed` is corrected.

    `whole` says that the report is the platform's last word on this very call.
    """
    merge, i, j = _Merge(known, report, sealed), 0, 0
    for next_i, next_j, size in matches(known, report):
        start = i if j else max(next_i - next_j, 0)  # The report may begin anywhere in the call.
        merge.runs += known[i:start]
        merge.gap(known[start:next_i], range(j, next_j))
        i, j = next_i + size, next_j + size
        merge.runs += known[next_i:i]
    start = i
    if j and not whole and len(known) - i > OPEN_RUNS:
        start = len(known)  # It has left the call further back, as when a message is edited.
    elif not (j or whole):
        start = _overlap(known, report)
    merge.runs += known[i:start]
    merge.gap(known[start:], range(j, len(report)))
    return merge.entries, merge.runs


class _Merge:
    def __init__(self, known: Sequence[Run], report: Sequence[Run], sealed: int) -> None:
        self.entries: list[Entry] = []
        self.runs: list[Run] = []
        self._digests = {run.digest for run in known if run.size >= SHORT}
        self._used = {run.number for run in known}
        self._sealed = sealed
        self._report = report
        self._before: list[Said] = []
        """The talk before the run that is being taken in."""

    def gap(self, old: Sequence[Run], new: range) -> None:
        """Take in the report's runs at these places, which match none. `old` stands there."""
        old, done, is_late = list(old), 0, new.stop == len(self._report)
        is_even = not is_late and len(old) == len(new)
        # Between two matches, what seems new beside a forgotten run may be it, told otherwise.
        forgotten = {run.role for run in old if not run.said and run.number >= self._sealed}
        for at in new:
            run, talk = self._report[at], self._report[max(at - TURNS_BEFORE, 0) : at]
            self._before = [said for each in talk for said in each.said]
            following = zip(old[done + 1 : done + 2], self._report[at + 1 : at + 2], strict=False)
            is_framed = is_even or any(one.digest == other.digest for one, other in following)
            place = self._counterpart(old, done, run, is_framed=is_framed)
            around = (letters(each.text) for each in old if each.role == run.role)
            # The same speech, divided otherwise.
            is_part = not is_late and letters(run.text) in "".join(around)
            if place is not None and not (is_part and run.size > old[place].size):
                self.runs += old[done:place]
                old[place], done = self._revised(old[place], run, is_late), place + 1
                self.runs.append(old[place])
            elif is_late or not (is_part or run.digest in self._digests or run.role in forgotten):
                self.runs.append(self._add(run, self._number_for(run), 0, is_late))
        self.runs += old[done:]

    def _counterpart(
        self, old: Sequence[Run], done: int, run: Run, *, is_framed: bool
    ) -> int | None:
        """The place of the run that is the same utterance, among those from `done` on."""
        near = [n for n in range(done, min(done + _NEAR_RUNS, len(old))) if old[n].role == run.role]
        for place in near:
            was = old[place]
            if was.digest == run.digest or (was.number >= self._sealed and _is_take(was, run)):
                return place
        # Where the words cannot be compared, or all around them agree, the place alone decides.
        if near and near[0] == done and (was := old[done]).number >= self._sealed:
            return done if is_framed or not was.said or is_masked(was.text) else None
        return None

    def _revised(self, was: Run, run: Run, is_late: bool) -> Run:
        """The run as it is known from now on. It is stored again if this is a better take."""
        if was.digest == run.digest or not was.said or is_masking_of(was.text, run.text):
            return replace(run, number=was.number, said=was.said, after=run.after or was.after)
        is_guess = run.role == "user" and letters(was.text).startswith(letters(run.text))
        if is_guess or not (_is_take(was, run) or (is_late and is_masked(was.text))):
            return was
        return self._add(_divided_like(was, run), was.number, time.time_ns(), is_late)

    def _add(self, run: Run, number: int, revision: int, is_late: bool) -> Run:
        self._used.add(number)
        for place, said in enumerate(run.said):
            before = (*self._before, *run.said[:place])[-TURNS_BEFORE:]
            self.entries.append(Entry(f"said-{number}-{place}", said, before, revision, is_late))
        return replace(run, number=number)

    def _number_for(self, run: Run) -> int:
        """The next one if it is free. A forgotten turn thus gets its old id, which keeps it out."""

        def after(number: int) -> int:
            return number + 1 + ((number + 1) % 2 != (run.role == "user"))

        next_one = after(self.runs[-1].number if self.runs else -1)
        return after(max(self._used)) if next_one in self._used else next_one


def _overlap(known: Sequence[Run], report: Sequence[Run]) -> int:
    """Where a report that matches nothing begins: it may still have takes of the last few runs."""
    for start in range(max(len(known) - OPEN_RUNS - 1, 0), len(known)):
        pairs = list(zip(known[start:], report, strict=False))
        if all(old.role == new.role and is_cut_or_grown(old, new) for old, new in pairs):
            return start
    return len(known)


def _is_take(old: Run, new: Run) -> bool:
    """Whether two runs that have the same place in a call are one utterance."""
    return is_cut_or_grown(old, new) or likeness(old.text, new.text) > 0


def _divided_like(old: Run, new: Run) -> Run:
    """The new take in as many turns as are stored, so that none of those is left over."""
    if len(new.said) >= len(old.said):
        return replace(new, said=tuple(each._replace(at=None) for each in new.said))
    words, pieces = new.text.split(), []
    for each in old.said[:-1]:
        count = len(each.text.split())
        pieces.append(" ".join(words[:count]))
        words = words[count:]
    texts = filter(None, [*pieces, " ".join(words)])
    return replace(new, said=tuple(Said(new.role, text) for text in texts))
