"""The word lists of `grammar.toml`."""

import re
import tomllib
from importlib.resources import files
from typing import NamedTuple

from earmark.language.terms import stem, terms

_DATA = tomllib.loads(files(__package__).joinpath("grammar.toml").read_text(encoding="utf-8"))


def _words(name: str) -> frozenset[str]:
    return frozenset(_DATA["words"][name].split())


def _stems(name: str) -> frozenset[str]:
    return frozenset(map(stem, _words(name)))


def _phrases(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{'|'.join(_DATA['phrases'][name])})(?!\S)")


class Slot(NamedTuple):
    """The stems that bear out an attribute. `grammar.toml` says what each field is."""

    own_verbs: frozenset[str]
    verbs: frozenset[str]
    nouns: frozenset[str]
    links: frozenset[str]


SLOTS = {
    name: Slot(*(frozenset(map(stem, slot.get(field, "").split())) for field in Slot._fields))
    for name, slot in _DATA["slots"].items()
}
FIXED_TAGS: dict[str, str] = {
    word: tag for tag, listed in reversed(_DATA["tags"].items()) for word in listed.split()
}
SPELLINGS: dict[str, list[str]] = {word: full.split() for word, full in _DATA["spellings"].items()}
CLITICS: dict[str, str] = _DATA["clitics"]
FIELD_SLOTS: dict[str, str] = {
    " ".join(terms(key)): slot
    for slot, keys in _DATA["fields"].items()
    for key in (slot, *keys.split("|"))
}
DIETS = {stem(diet): frozenset(map(stem, out.split())) for diet, out in _DATA["diets"].items()}

_EMOTIONS = _DATA["emotions"].items()
VALENCE: dict[str, float] = {name: emotion["valence"] for name, emotion in _EMOTIONS}
FAMILIES: dict[str, str | None] = {name: emotion.get("family") for name, emotion in _EMOTIONS}
EMOTION_NAMES: dict[str, str] = {
    label: name for name, emotion in _EMOTIONS for label in (name, *emotion["also"].split())
}

# Matched against a token's word.
ADDING = _words("adding")
ENGLISH_ONLY = FIXED_TAGS.keys() - _words("international")
ABSOLUTE = _words("absolute")
ASSENTS = _words("assents")
DENIALS = _words("denials")
WAYPOINTS = _words("waypoints")
NUMERALS = {word: str(n) for n, word in enumerate(_DATA["words"]["numerals"].split())} | {
    word: str(10 * n) for n, word in enumerate(_DATA["words"]["tens"].split(), 2)
}
AROUND_NAMES = _words("around_names")
CAUSAL = _words("causal")
FIRST_PERSON = _words("first_person")
SECOND_PERSON = _words("second_person")
GIVEN_NAMES = _words("given_names")
EMPTY_FIELDS = _words("empty_fields")
FREQUENCY = _words("frequency")
GREETINGS = _words("greetings")
LIMITING = _words("limiting")
NEGATING = _words("negating")
OPENERS = _words("openers")
PLACE_PREPOSITIONS = _words("place_prepositions")
TITLES = _words("titles")
UNREAL = _words("unreal")
VAGUE_ADJECTIVES = _words("vague_adjectives")

# Matched against a token's stem.
CHANGING = _stems("changing")
CHOOSING = _stems("choosing")
COUPLE_STATES = _stems("couple_states")
CLASS_NOUNS = _stems("class_nouns")
FEELING_NOUNS = _stems("feeling_nouns")
FEELING_VERBS = _stems("feeling_verbs")
SLOT_NOUNS = _stems("slot_nouns")
SOCIALISING = _stems("socialising")
STATIVE = _stems("stative")
RECORD_SUBJECTS = _stems("record_subjects")
COMMANDS = _stems("commands")
SPEECH = _stems("speech")
INSISTING = _stems("insisting")
EXCHANGING = _stems("exchanging")
BECOMING = _stems("becoming")
CONSUMING = _stems("consuming")
DURATIONS = _stems("durations")
CROWDS = _stems("crowds")
DISLIKING = _stems("disliking")
ENDING = _stems("ending")
INFINITIVE_TAKERS = _stems("infinitive_takers")
LIGHT_VERBS = _stems("light_verbs")
LIKING = _stems("liking")
MEASURES = _stems("measures")
MOTION_VERBS = _stems("motion_verbs")
NAMING = _stems("naming")
OCCASIONS = _stems("occasions")
OPPOSITES = {frozenset(map(stem, pair.split("/"))) for pair in _words("opposites")}
PARTNERS = _stems("partners")
PETS = _stems("pets")
REPLACING = _stems("replacing")
REPORTING = _stems("reporting")
ROLES = _stems("roles")
BEINGS = ROLES | PETS
ROLE_LINKS = _stems("role_links")
INTENDING = _stems("intending")
QUITTING = _stems("quitting")
SCHEMES = _stems("schemes")
SIBLINGS = _stems("siblings")
VAGUE_NOUNS = _stems("vague_nouns")
VOUCHING = _stems("vouching")
WISHING = _stems("wishing")
LIMIT_FIELDS = _stems("limit_fields")
TASTE_FIELDS = _stems("taste_fields")
LISTED_FIELDS = _stems("listed_fields")
LOGGED_FIELDS = _stems("logged_fields")

# Matched against words joined by spaces.
ASIDES = _phrases("asides")
DISLIKING_PHRASES = _phrases("disliking")
ENDING_PHRASES = _phrases("ending")
LAPSED_PHRASES = _phrases("lapsed")
CHANGING_PHRASES = _phrases("changing")
AFFIRMING_PHRASES = _phrases("affirming")
RESUMING_PHRASES = _phrases("resuming")
HYPERBOLE_PHRASES = _phrases("hyperbole")
SETTLED_PHRASES = _phrases("settled")
NOW_PHRASES = _phrases("now")
OFFER_PHRASES = _phrases("offer")
ELLIPSIS_PHRASES = _phrases("ellipsis")
OWN_NAME_PHRASES = _phrases("own_name")
ITS_NAME_PHRASES = _phrases("its_name")
OTHERS_NAME_PHRASES = _phrases("others_name")
REMINISCING_PHRASES = _phrases("reminiscing")
UNREAL_PHRASES = _phrases("unreal")
