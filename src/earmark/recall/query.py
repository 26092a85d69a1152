"""A recall's text, read against one user's memory."""

import re
from dataclasses import dataclass
from datetime import datetime

from earmark.graphs.bm25 import MAX_QUERY_TERMS
from earmark.graphs.items import When
from earmark.graphs.user import UserGraphs
from earmark.language.dates import Period, find_periods
from earmark.language.names import closest
from earmark.language.numbers import NUMBER_WORDS
from earmark.language.surface import FIRST_PERSON
from earmark.language.terms import FILLERS, is_small_talk, key_terms, terms, terms_of, words
from earmark.recall.sounding import Sounding, sounding_of
from earmark.recall.subjects import may_be_misheard, named_speakers
from earmark.recall.wording import FRAME_TERMS, Wording, wording_of
from earmark.shapes.records import StoredTurn

# A long turn asks about whatever it ends on.
_MAX_CHARS = 2_000
# A follow-up has at most this many terms of its own, and borrows from this many turns.
_FOLLOW_UP_TERMS = 3
_FOLLOW_UP_TURNS = 3
_BORROWED_TERMS = 6
_BORROWED_CHARS = 80
_BORROWED_WEIGHT = 0.6
_ALIAS_WEIGHT = 0.8
_FRAME_WEIGHT = 0.2
_SIDE_TERMS = 5
_JOINTS = ("or", "versus", "vs", "than", "against")
_LAST_TIME = frozenset(terms("last previous time call session"))
_NAME = re.compile(r"[^\W\d_]+(?:['’]s\b)?")


@dataclass(frozen=True, slots=True)
class Ask:
    """What the caller asked, with every default filled in."""

    text: str
    now: datetime
    now_is_given: bool = False
    session_id: str | None = None
    speaker: str | None = None
    as_of: datetime | None = None
    turn_id: str | None = None
    """The turn being heard, which is never among its own memories."""
    previous: str = ""
    """The user's turn before it, where that may not be stored yet."""

    @property
    def when(self) -> When:
        return When((self.as_of or self.now).date(), self.as_of)

    def sees(self, graphs: UserGraphs, turn: StoredTurn) -> bool:
        """Whether a turn was said by then, is not being heard, and is no other's confidence."""
        return (
            (self.as_of is None or turn.at <= self.as_of)
            and (turn.session_id, turn.turn_id) != (self.session_id, self.turn_id)
            and graphs.row_of(turn.pk) not in graphs.history.kept_from(self.speaker)
        )


@dataclass(frozen=True, slots=True)
class Query:
    ask: Ask
    question: str
    """The text, after whatever it follows up."""
    gist: str
    """The text to embed."""
    terms: dict[str, float]
    own_terms: frozenset[str]
    """Those of `terms` that the text itself has."""
    subjects: tuple[str, ...]
    """The speakers that it is about, the main one first."""
    periods: tuple[Period, ...]
    wording: Wording
    sounding: Sounding
    sides: tuple[frozenset[str], ...]
    """When it sets two things side by side, the terms of each."""
    small_talk: bool


def read_query(graphs: UserGraphs, ask: Ask) -> Query:
    text = ask.text[-_MAX_CHARS:]
    spoken = words(text)
    wording = wording_of(spoken)
    periods = tuple(find_periods(text, ask.now.date()))
    names = named_speakers(graphs, text, spoken)
    first_person = ask.speaker is not None and not FIRST_PERSON.isdisjoint(spoken)
    subjects = dict.fromkeys(filter(None, [*names.values(), ask.speaker if first_person else None]))

    undated = text
    for period in reversed(periods):
        # Which month "the ninth" is in is a guess, so its words are still looked for.
        if period.named != "ordinal" or period.start <= ask.now.date():
            undated = f"{undated[: period.span[0]]} {undated[period.span[1] :]}"
    # A speaker's name is in the turns addressed to them, not in those that they spoke.
    own = _own_terms(graphs, [word for word in words(undated) if word not in names])
    if wording.last_session and own.keys() <= FRAME_TERMS | _LAST_TIME:
        periods = periods or _last_session(graphs, ask)
        own = {} if periods else own
    if periods and own.keys() <= FRAME_TERMS:
        own = {}  # "What did we talk about on Monday?" asks by its date alone.
    elif not own:
        own = _own_terms(graphs, spoken)
    sounding = sounding_of(spoken, wording, graphs.history.delivered)
    if own.keys() - sounding.terms - FRAME_TERMS or sounding.labels:
        own |= dict.fromkeys(own.keys() & sounding.terms, _FRAME_WEIGHT)
    weighted = _alias_terms(graphs, own) | own
    question = text
    if wording.follow_up and len(own) <= _FOLLOW_UP_TERMS and (earlier := _just_said(graphs, ask)):
        borrowed = [term for term in dict.fromkeys(terms(earlier)) if term not in FRAME_TERMS]
        borrowed.sort(key=graphs.history.terms.rarity, reverse=True)
        weighted = dict.fromkeys(borrowed[:_BORROWED_TERMS], _BORROWED_WEIGHT) | weighted
        question = f"{earlier[-_BORROWED_CHARS:]} {text}"
    return Query(
        ask=ask,
        question=question,
        gist=_gist(question, set(names)),
        terms=_strongest(graphs, weighted),
        own_terms=frozenset(own),
        subjects=tuple(subjects),
        periods=periods,
        wording=wording,
        sounding=sounding,
        sides=_sides(spoken, wording, {term for term in own if own[term] > _FRAME_WEIGHT}),
        small_talk=is_small_talk(text) and not wording.bare_question,
    )


def _sides(spoken: list[str], wording: Wording, own: set[str]) -> tuple[frozenset[str], ...]:
    """The terms nearest to each side of "or". A recogniser's commas cannot be relied on."""
    joint = next((word for word in (*_JOINTS, "and" * wording.pairs) if word in spoken), None)
    if joint is None:
        return ()
    at = spoken.index(joint)
    before, after = (
        [term for term in terms_of(part) if term in own] for part in (spoken[:at], spoken[at + 1 :])
    )
    sides = frozenset(before[-_SIDE_TERMS:]), frozenset(after[:_SIDE_TERMS])
    return sides if all(sides) else ()


def _last_session(graphs: UserGraphs, ask: Ask) -> tuple[Period, ...]:
    history = graphs.history
    ends = [rows[-1] for key, rows in history.sessions.items() if key != ask.session_id]
    days = [history[max(ends, key=history.order)].at.date()] if ends else []
    return tuple(Period(day, day, (0, 0), relative=True) for day in days)


def _own_terms(graphs: UserGraphs, spoken: list[str]) -> dict[str, float]:
    meant = []
    for word in spoken:
        if word not in NUMBER_WORDS and may_be_misheard(graphs, bare := word.removesuffix("'s")):
            word = closest(bare, graphs.left.names_like(bare)) or word
        meant.append(word)
    return {term: _FRAME_WEIGHT if term in FRAME_TERMS else 1.0 for term in terms_of(meant)}


def _alias_terms(graphs: UserGraphs, own: dict[str, float]) -> dict[str, float]:
    """ "Anya" for "my sister", and the reverse."""
    keys = [*own, *map(" ".join, zip(own, list(own)[1:], strict=False))]
    named = [entity for key in keys if (entity := graphs.left.get(key))]
    others = [other for entity in named for other in graphs.left.same_as(entity)]
    return {t: _ALIAS_WEIGHT / len(others) ** 0.5 for o in others for t in key_terms(o.key)}


def _gist(text: str, names: set[str]) -> str:
    """The text as its subject would ask it, since a name swamps a sentence's vector."""

    def in_first_person(match: re.Match[str]) -> str:
        word = "".join(words(match[0]))
        if word in names:
            return "my" if word.endswith("'s") else "I"
        return "" if word in FILLERS else match[0]

    return _NAME.sub(in_first_person, text)


def _just_said(graphs: UserGraphs, ask: Ask) -> str:
    """The session's latest turn that named something, if it is recent enough to lean on."""
    if ask.previous and not is_small_talk(ask.previous):
        return ask.previous[-_MAX_CHARS:]
    rows = graphs.history.sessions.get(ask.session_id or "", [])[-_FOLLOW_UP_TURNS - 1 :]
    recent = [graphs.history[row] for row in reversed(rows)]
    said = [turn for turn in recent if turn.turn_id != ask.turn_id and turn.role != "record"]
    said.sort(key=lambda turn: turn.role != "user")
    found = next((turn.text for turn in said if not is_small_talk(turn.text)), "")
    return found[-_MAX_CHARS:]


def _strongest(graphs: UserGraphs, weighted: dict[str, float]) -> dict[str, float]:
    if len(weighted) <= MAX_QUERY_TERMS:
        return weighted
    index = graphs.history.terms
    ranked = sorted(weighted, key=lambda t: (t in index) * weighted[t] * index.rarity(t))
    return {term: weighted[term] for term in ranked[-MAX_QUERY_TERMS:]}
