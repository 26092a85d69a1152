"""Affects, from words and delivery, and the traits that recurring ones add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from earmark.learn.extractor import Said
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.mentions import mention_of, phrases
from earmark.learn.local.tokens import Tag
from earmark.models import Delivery
from earmark.records import Claim, Mention

# A delivery with no intensity counts as a clear one. One below the floor is too faint to count.
_USUAL_INTENSITY, _FAINT = 0.7, 0.2
_SOUNDS_LIKE = {"cry": "sad", "scream": "afraid"}
# The design's long horizon: twice can be chance.
_SESSIONS_TO_RECUR = 3
_MOST_SOURCES = 10


@dataclass(frozen=True, slots=True)
class Feeling:
    """An emotion, and the clause that it goes with."""

    clause: Clause
    emotion: str
    valence: float


def heard(delivery: Delivery | None) -> tuple[str, float] | None:
    """The emotion and valence in how a turn sounded, when it has any."""
    if delivery is None:
        return None
    emotion = grammar.EMOTION_NAMES.get(delivery.emotion or "")
    if "sarcastic" in (delivery.cues or ()) and grammar.VALENCE.get(emotion or "", 1) > 0:
        emotion = "frustrated"
    for event in delivery.events or ():
        emotion = emotion or _SOUNDS_LIKE.get(event)
    intensity = _USUAL_INTENSITY if delivery.intensity is None else delivery.intensity
    if emotion is None or intensity < _FAINT:
        return None
    scaled = grammar.VALENCE[emotion] * (1 + intensity - _USUAL_INTENSITY)
    return emotion, round(max(-1.0, min(1.0, scaled)), 2)


def causes(text: str, clause: Clause, mentions: Sequence[Mention]) -> list[Mention]:
    """The entities in a clause that could cause a feeling, the likeliest first."""
    known = {mention.key: mention for mention in mentions}
    tokens = clause.tokens
    found = []
    for phrase in phrases(tokens):
        mention = known.get(mention_of(text, tokens, phrase).key)
        if mention and tokens[phrase.end - 1].stem not in grammar.FEELING_NOUNS:
            # "At lunch" and "in Leeds" say where it was felt, but "mad at Bob" says why.
            before = [t for t in tokens[: phrase.start] if t.tag is not Tag.DETERMINER][-1:]
            setting = mention.kind == "place" and [t.word for t in before] == ["in"]
            found.append((setting, known.get(mention.alias_of or "", mention)))
    found.sort(key=lambda pair: (pair[0], pair[1].kind != "person", not pair[1].proper))
    return [mention for _, mention in found]


def claim_of_feeling(feeling: Feeling, text: str, cause: Mention | None) -> Claim:
    """An affect, or a fact that carries the emotion when it has no cause."""
    return Claim(
        kind="affect" if cause else "fact",
        text=text,
        target=cause.key if cause else None,
        emotion=feeling.emotion,
        valence=feeling.valence,
    )


def recurring(feelings: Sequence[Said]) -> Iterator[tuple[Claim, tuple[int, ...]]]:
    """Yield a trait and its sources for each feeling that returns, whatever its cause."""
    families = defaultdict(list)
    for said in feelings:
        if family := grammar.FAMILIES.get(grammar.EMOTION_NAMES.get(said.claim.emotion or "", "")):
            families[family].append(said)
    for family, members in families.items():
        if not _recurs(members):
            continue
        newest = sorted(members, key=lambda said: (said.turn.at, said.turn.pk), reverse=True)
        emotion = Counter(said.claim.emotion for said in newest).most_common(1)[0][0]
        claim = Claim(
            kind="trait",
            text=f"Often feels {emotion}: {newest[0].claim.text}",
            slot=f"recurring:{emotion}",
            emotion=emotion,
            valence=round(
                sum(s.claim.valence or grammar.VALENCE[family] for s in members) / len(members), 2
            ),
        )
        yield claim, tuple(dict.fromkeys(said.turn.pk for said in newest))[:_MOST_SOURCES]


def _recurs(members: list[Said]) -> bool:
    sessions = {said.turn.session_id for said in members}
    by_target = defaultdict(set)
    for said in members:
        if said.claim.target:
            by_target[said.claim.target].add(said.turn.session_id)
    # What one cause mostly explains stays an affect, unless enough remains without it.
    explained = max(map(len, by_target.values()), default=0)
    remaining = len(sessions) - explained + bool(explained)
    return min(len(sessions), remaining) >= _SESSIONS_TO_RECUR
