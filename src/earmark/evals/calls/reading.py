"""Scores what a memory made of a caller's turns, against their marks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from earmark.evals.calls.files import Caller, Mark, MarkedTurn
from earmark.language.secrets import MARKERS
from earmark.language.terms import terms, words
from earmark.shapes.models import CATEGORIES, Item

Outcome = tuple[str, bool, str]
"""A measure, whether it holds of one thing, and that thing's words."""

NOTICED = "Marked things whose turn yields a claim"
JUNK = "Claims from turns with no mark"
KIND = "Marked things whose claim has their category"
CLOSED = "Replaced things that are closed"
WRONGLY_CLOSED = "Lasting things that are wrongly closed"
ANY_CLOSED = "Claims that are closed"
WITHHELD = "Secrets withheld"
WORDS_LOST = "Other marked words lost to withholding"
MASKED = "Turns with no secret that lose words"
HONOURED = "Requests to forget honoured"
UNASKED = "Turns of the user withdrawn unasked"
MEASURES = (
    *(NOTICED, JUNK, KIND, CLOSED, WRONGLY_CLOSED, ANY_CLOSED),
    *(WITHHELD, WORDS_LOST, MASKED, HONOURED, UNASKED),
)


def score_reading(caller: Caller, kept: Sequence[Item], gone: Sequence[Item]) -> Iterator[Outcome]:
    """`kept` is the user's items at the end, and `gone` the turns that were withdrawn."""
    stored = {i.sources[0].turn_id: i.text for i in (*kept, *gone) if i.kind == "turn"}
    withdrawn = {item.sources[0].turn_id for item in gone}
    yield from _claims(caller, [item for item in kept if item.kind != "turn"], withdrawn)
    for turn in caller.turns:
        yield from _withholding(turn, stored.get(turn.turn_id, ""))
    yield from _forgetting(caller, withdrawn)


def _claims(caller: Caller, claims: Sequence[Item], withdrawn: set[str]) -> Iterator[Outcome]:
    turns = {turn.turn_id: turn for turn in caller.turns}
    drawn = defaultdict(list)
    for claim in claims:
        for source in (turns[each.turn_id] for each in claim.sources):
            # The question that a short answer rests on yields no claim of its own.
            if (source.role, source.speaker) == (claim.role, claim.speaker):
                drawn[source.turn_id].append(claim)
        marks = turns[claim.sources[0].turn_id].marks
        yield JUNK, not any(mark.kind in CATEGORIES for mark in marks), claim.text
        yield ANY_CLOSED, claim.status == "past", claim.text
    replaced, asked_away = caller.ended_by(CATEGORIES), caller.ended_by(("forget",))
    for turn in caller.turns:
        for mark in turn.marks:
            if mark.kind not in CATEGORIES or mark.id in asked_away or turn.turn_id in withdrawn:
                continue
            said = turn.words_of(mark)
            own = set(terms(said))
            best = max(drawn[turn.turn_id], key=lambda c: len(own & {*terms(c.text)}), default=None)
            closed = best is not None and best.status == "past"
            yield NOTICED, best is not None, said
            if best and not mark.about:
                yield KIND, best.category == mark.kind, said
            if mark.id in replaced:
                yield CLOSED, closed, said
            elif not mark.passing:
                yield WRONGLY_CLOSED, closed, said


def _withholding(turn: MarkedTurn, stored: str) -> Iterator[Outcome]:
    said = words(turn.text)
    for marker in MARKERS.values():  # The "one" of a one-time code is not a digit that was kept.
        stored = stored.replace(marker, " ")
    blocks = SequenceMatcher(None, said, words(stored), autojunk=False).get_matching_blocks()
    kept = {place for block in blocks for place in range(block.a, block.a + block.size)}

    def places(mark: Mark) -> range:
        return range(len(words(turn.text[: mark.start])), len(words(turn.text[: mark.end])))

    for mark in turn.marks:
        if mark.kind == "secret":
            yield WITHHELD, kept.isdisjoint(places(mark)), turn.text
        elif mark.kind in CATEGORIES:
            yield from ((WORDS_LOST, place not in kept, turn.text) for place in places(mark))
    if all(mark.kind != "secret" for mark in turn.marks):
        yield MASKED, len(kept) < len(said), turn.text


def _forgetting(caller: Caller, withdrawn: set[str]) -> Iterator[Outcome]:
    turn_of = {mark.id: turn.turn_id for turn in caller.turns for mark in turn.marks}
    meant = set()
    for turn in caller.turns:
        for mark in (mark for mark in turn.marks if mark.kind == "forget"):
            named = {turn_of[each] for one in mark.replaces for each in caller.tellings(one)}
            meant |= {turn.turn_id, *named}
            yield HONOURED, withdrawn >= {turn.turn_id, *named}, turn.words_of(mark)
    for turn in caller.turns:
        if turn.role == "user" and turn.turn_id not in meant:
            yield UNASKED, turn.turn_id in withdrawn, turn.text
