"""A recall's text, read against one user's memory."""

import re
from dataclasses import dataclass
from datetime import datetime

from earmark.language.dates import Period, find_periods
from earmark.language.names import closest, sound_of
from earmark.language.surface import FIRST_PERSON
from earmark.language.terms import FILLERS, is_small_talk, terms, word_terms, words
from earmark.mind.bm25 import MAX_QUERY_TERMS
from earmark.mind.ledger import slot_topic
from earmark.mind.mind import Mind
from earmark.recall.cues import FRAME_TERMS, Cues, cues_of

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
    cues: Cues
    small_talk: bool


def read_query(mind: Mind, ask: Ask) -> Query:
    text = ask.text[-_MAX_CHARS:]
    spoken = words(text)
    cues = cues_of(spoken)
    periods = tuple(find_periods(text, ask.now.date()))
    speakers = _speakers_by_word(mind)
    names = {word: speakers[known] for word in spoken if (known := _name_in(mind, word, speakers))}
    subjects = list(dict.fromkeys(names.values()))
    if ask.speaker is not None and not subjects and not FIRST_PERSON.isdisjoint(spoken):
        subjects = [ask.speaker]

    undated = text
    for period in reversed(periods):
        undated = f"{undated[: period.span[0]]} {undated[period.span[1] :]}"
    # A speaker's name is in the turns addressed to them, not in those that they spoke.
    topical = [word for word in words(undated) if word not in names]
    own = _own_terms(mind, topical) or _own_terms(mind, spoken)
    weighted = _alias_terms(mind, own) | own
    question = text
    if cues.follow_up and len(own) <= _FOLLOW_UP_TERMS and (earlier := _just_said(mind, ask)):
        borrowed = [term for term in dict.fromkeys(terms(earlier)) if term not in FRAME_TERMS]
        borrowed.sort(key=mind.history.terms.rarity, reverse=True)
        weighted = dict.fromkeys(borrowed[:_BORROWED_TERMS], _BORROWED_WEIGHT) | weighted
        question = f"{earlier[-_BORROWED_CHARS:]} {text}"
    return Query(
        ask=ask,
        question=question,
        gist=_gist(question, set(names)),
        terms=_strongest(mind, weighted),
        own_terms=frozenset(own),
        subjects=tuple(subjects),
        periods=periods,
        cues=cues,
        small_talk=is_small_talk(text) and not _asks_with_plain_words(spoken),
    )


def _asks_with_plain_words(spoken: list[str]) -> bool:
    """ "Who am I?" and "What do I do?" hold no term, yet they are no small talk."""
    asks = not {"who", "what", "where", "when"}.isdisjoint(spoken)
    return asks and not FIRST_PERSON.isdisjoint(spoken)


def _speakers_by_word(mind: Mind) -> dict[str, str]:
    """Each speaker under the words of their label, and of any name that they gave themselves."""
    speakers = {
        word: speaker
        for role, speaker in mind.history.voices
        if speaker is not None and role != "assistant"
        for word in words(speaker)
        if word_terms(word)
    }
    for entry in mind.ledger.on_topic(slot_topic("name")):
        if entry.turn.speaker is not None:
            for word in words(entry.claim.text):
                if set(word_terms(word)) & set(entry.claim.value):
                    speakers.setdefault(word, entry.turn.speaker)
    return speakers


def _name_in(mind: Mind, word: str, speakers: dict[str, str]) -> str | None:
    """The speaker's name that a word is: as written, as a possessive, or as misheard."""
    bare = word.removesuffix("'s")
    if not speakers or bare in speakers:
        return bare if speakers else None
    if not _unknown(mind, bare):
        return None
    for heard in (bare, bare.removesuffix("s")):
        sound = sound_of(heard)
        if sound and (name := closest(heard, [n for n in speakers if sound_of(n) == sound])):
            return name
    return None


def _unknown(mind: Mind, word: str) -> bool:
    return any(term not in mind.history.terms for term in word_terms(word))


def _own_terms(mind: Mind, spoken: list[str]) -> dict[str, float]:
    own = {}
    for word in spoken:
        if _unknown(mind, word):
            bare = word.removesuffix("'s")
            word = closest(bare, mind.left.names_like(bare)) or word
        for term in word_terms(word):
            own[term] = _FRAME_WEIGHT if term in FRAME_TERMS else 1.0
    return own


def _alias_terms(mind: Mind, own: dict[str, float]) -> dict[str, float]:
    """ "Anya" for "my sister", and the reverse."""
    keys = [*own, *map(" ".join, zip(own, list(own)[1:], strict=False))]
    named = [entity for key in keys if (entity := mind.left.get(key))]
    others = [other for entity in named for other in mind.left.same_as(entity)]
    return {term: _ALIAS_WEIGHT / len(others) ** 0.5 for o in others for term in o.key.split()}


def _gist(text: str, names: set[str]) -> str:
    """The text as its subject would ask it, since a name swamps a sentence's vector."""

    def in_first_person(match: re.Match[str]) -> str:
        word = "".join(words(match[0]))
        if word in names:
            return "my" if word.endswith("'s") else "I"
        return "" if word in FILLERS else match[0]

    return _NAME.sub(in_first_person, text)


def _just_said(mind: Mind, ask: Ask) -> str:
    """The session's latest turn that named something, if it is recent enough to lean on."""
    rows = mind.history.sessions.get(ask.session_id or "", [])[-_FOLLOW_UP_TURNS - 1 :]
    recent = [mind.history[row] for row in reversed(rows)]
    said = [turn for turn in recent if turn.turn_id != ask.turn_id and turn.role != "record"]
    said.sort(key=lambda turn: turn.role != "user")
    found = next((turn.text for turn in said if not is_small_talk(turn.text)), "")
    return found[-_MAX_CHARS:]


def _strongest(mind: Mind, weighted: dict[str, float]) -> dict[str, float]:
    if len(weighted) <= MAX_QUERY_TERMS:
        return weighted
    index = mind.history.terms
    ranked = sorted(weighted, key=lambda t: (t in index) * weighted[t] * index.rarity(t))
    return {term: weighted[term] for term in ranked[-MAX_QUERY_TERMS:]}
