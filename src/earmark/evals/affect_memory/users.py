"""A generated user: the episodes that are asked about, among distractors, to a given length."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from earmark.evals.affect_memory.deliveries import EMOTIONS, sounding, unlike
from earmark.evals.affect_memory.episodes import TYPES, happened, never_happened
from earmark.evals.generated.script import DAYS, Item, Said, Script
from earmark.evals.generated.wording import Split, wording
from earmark.evals.generated.writer import Writer

QUESTIONS = 40
_FALSE_PREMISES = 6  # 15%, and one of each type.
_EXCHANGES_A_CALL = 12
# The distractors: feelings put into words, then the very sentences that evidence is made of.
_MIX = {"emotive": 35, "flat": 30, "praise": 5, "assent": 5, "chatter": 25}
_CUES = {"praise": "sarcastic", "assent": "hesitant"}


@dataclass(frozen=True, slots=True)
class Plot:
    items: list[Item]
    sole: dict[int, str]


def plot(writer: Writer) -> Plot:
    drawn, types = Plot([], {}), list(TYPES.items())
    first = writer.dice.randrange(len(types))  # So that no type is always one short.
    for number in range(QUESTIONS):
        category, forms = types[(first + number) % len(types)]
        episode = writer.dice.choice(forms)(writer)
        drawn.sole.update(episode.sole)
        if number < _FALSE_PREMISES:
            drawn.items.append(never_happened(category, episode))
        else:
            drawn.items.append(happened(writer, category, episode))
    writer.dice.shuffle(drawn.items)
    return drawn


def user(split: Split, seed: int, number: int, tokens: int, count: Callable[[str], int]) -> Script:
    """Every length has the same questions and evidence. Only the distractors differ."""
    writer = Writer(wording(split), f"affect {seed} {number}")
    drawn = plot(writer)
    exchanges = [_answered(writer, said) for item in drawn.items for said in item.turns]
    length = sum(count(said.text) for exchange in exchanges for said in exchange)
    while length < tokens:
        exchanges.append(_answered(writer, _distractor(writer, drawn.sole)))
        length += sum(count(said.text) for said in exchanges[-1])
    return writer.script(f"user{number}", drawn.items, exchanges, _EXCHANGES_A_CALL)


def _distractor(writer: Writer, sole: Mapping[int, str]) -> Said:
    dice, words, day = writer.dice, writer.wording, writer.dice.randrange(DAYS)
    [kind] = dice.choices(list(_MIX), list(_MIX.values()))
    emotion = dice.choice(["neutral", *unlike(sole[day])] if day in sole else EMOTIONS)
    if kind == "emotive":
        templates = words.emotive.get(emotion, words.chatter)
    else:
        templates = getattr(words, kind)
    topic, delivery = (
        writer.other_topic(),
        sounding(dice, emotion, dice.choice([_CUES.get(kind), None])),
    )
    return Said(day, writer.words(templates, topic=topic), delivery, topic=topic)


def _answered(writer: Writer, said: Said) -> tuple[Said, ...]:
    reply = writer.words(writer.wording.replies, **(said.topic or writer.other_topic())._asdict())
    return said, Said(said.day, reply, sounding(writer.dice, "neutral"), role="assistant")
