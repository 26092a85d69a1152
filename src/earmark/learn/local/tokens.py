"""Cuts a text into tokens, each with the part of speech that its word most often has."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from earmark.language.lexicon import lexicon
from earmark.language.terms import FILLERS, stem, words
from earmark.learn.local import grammar


class Tag(Enum):
    """A part of speech."""

    SUBJECT = auto()
    PRONOUN = auto()
    POSSESSIVE = auto()
    GENITIVE = auto()
    DETERMINER = auto()
    BE = auto()
    HAVE = auto()
    DO = auto()
    MODAL = auto()
    NOT = auto()
    TO = auto()
    AND = auto()
    SUBORDINATOR = auto()
    WH = auto()
    PREPOSITION = auto()
    ADVERB = auto()
    INTERJECTION = auto()
    NUMBER = auto()
    TIME = auto()
    NOUN = auto()
    NAME = auto()
    ADJECTIVE = auto()
    VERB = auto()
    """In the present tense, or bare."""
    PAST = auto()
    """The past tense or the past participle."""
    GERUND = auto()
    PAUSE = auto()
    STOP = auto()
    FOREIGN = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and tags are looked up a lot.


NOUNS = frozenset({Tag.NOUN, Tag.NAME})
AUXILIARIES = frozenset({Tag.BE, Tag.HAVE, Tag.DO, Tag.MODAL})
FINITE = AUXILIARIES | {Tag.VERB, Tag.PAST}
VERBS = FINITE | {Tag.GERUND}
SPECIFIERS = frozenset({Tag.DETERMINER, Tag.POSSESSIVE, Tag.GENITIVE})
NOUN_PHRASE = NOUNS | SPECIFIERS | {Tag.ADJECTIVE, Tag.NUMBER}

_PENN = {
    **dict.fromkeys(("NN", "NNS", "FW"), Tag.NOUN),
    **dict.fromkeys(("NNP", "NNPS"), Tag.NAME),
    **dict.fromkeys(("JJ", "JJR", "JJS"), Tag.ADJECTIVE),
    **dict.fromkeys(("VB", "VBP", "VBZ"), Tag.VERB),
    **dict.fromkeys(("VBD", "VBN"), Tag.PAST),
    "VBG": Tag.GERUND,
    "CD": Tag.NUMBER,
    "IN": Tag.PREPOSITION,
    "UH": Tag.INTERJECTION,
}
_SUFFIXES = {
    "ing": Tag.GERUND,
    "ed": Tag.PAST,
    **dict.fromkeys(("lly", "ely", "tly", "sly", "gly", "dly"), Tag.ADVERB),
    **dict.fromkeys(("ful", "ous", "ive", "able", "less", "ish", "free"), Tag.ADJECTIVE),
    **dict.fromkeys(("tion", "ness", "ment", "ism", "ist", "ity", "ers"), Tag.NOUN),
}
_TOKEN = re.compile(
    r"(?P<link>https?://\S+)"
    r"|(?P<word>[^\W_]+(?:(?:['’&@+-]|(?<=\d)[,:](?=\d)|\.(?=[a-z\d]))[^\W_]+)*)"
    r"|(?P<stop>[.!?;\n。？！]+)|[,:()\[\]—–-]"
)
_AMERICAN = (("our", "or"), ("ise", "ize"), ("isi", "izi"), ("isa", "iza"), ("tre", "ter"))
_BASES = {Tag.BE: "be", Tag.HAVE: "have", Tag.DO: "do"}
_LONGEST_WORD = 40


@dataclass(slots=True)
class Token:
    """A word or a mark. The two halves of a contraction share its place in the text."""

    word: str
    stem: str
    tag: Tag
    start: int
    end: int
    capital: bool = False


def spoken(tokens: Iterable[Token]) -> str:
    """The words, joined by spaces."""
    return " ".join(token.word for token in tokens)


def tokenize(text: str) -> list[Token]:
    """Return the tokens of a text, without its fillers and stammers."""
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        for token in _tokens_of(match):
            last = tokens[-1] if tokens else None
            if last and token.word == "." and last.word in grammar.TITLES:
                continue
            if last is None or token.word != last.word or token.tag in (Tag.NUMBER, Tag.STOP):
                tokens.append(token)
    return tokens


def _tokens_of(match: re.Match[str]) -> Iterator[Token]:
    raw, (start, end) = match.group(), match.span()
    if match.lastgroup != "word" or len(raw) > _LONGEST_WORD:
        mark = "?" if "?" in raw and match.lastgroup == "stop" else raw[0]
        yield Token(mark, mark, Tag.STOP if match.lastgroup == "stop" else Tag.PAUSE, start, end)
        return
    for word, word_stem, tag in _look_up(raw):
        yield Token(word, word_stem, tag, start, end, raw[0].isupper() and word != "'s")


@lru_cache(maxsize=65_536)
def _look_up(raw: str) -> tuple[tuple[str, str, Tag], ...]:
    word = raw.lower().replace("’", "'")
    if not word.isascii():
        plain = "-".join(words(word))
        if not plain.isascii():
            return ((word, word, Tag.FOREIGN),)
        word = plain
    if word in FILLERS:
        return ()
    parts = [word] if raw == "ID" else grammar.SPELLINGS.get(word) or _without_clitic(word)
    tags = map(_usual_tag, parts)
    return tuple(
        (part, _BASES.get(tag) or stem(part), tag) for part, tag in zip(parts, tags, strict=True)
    )


def _without_clitic(word: str) -> list[str]:
    for clitic, full in grammar.CLITICS.items():
        if word.endswith(clitic) and word != clitic:
            return [word.removesuffix(clitic), full]
    return [word]


def _usual_tag(word: str) -> Tag:
    if word == "'s":
        return Tag.GENITIVE
    if word in grammar.FIXED_TAGS:
        return Tag[grammar.FIXED_TAGS[word]]
    if word[:1].isdigit():
        return Tag.NUMBER
    if word.endswith("s") and grammar.FIXED_TAGS.get(word[:-1]) in ("TIME", "NOUN"):
        return Tag[grammar.FIXED_TAGS[word[:-1]]]
    if penn := _penn_tag(word):
        return _PENN.get(penn, Tag.ADVERB)
    if "-" in word:
        last = _usual_tag(word.rpartition("-")[2])
        return last if last in (Tag.NOUN, Tag.NUMBER) else Tag.ADJECTIVE
    if (titled := lexicon().get(word.title())) is not None:
        return Tag.ADJECTIVE if titled == "JJ" else Tag.NAME
    if word.endswith("s") and lexicon().get(word[:-1]) == "NN":
        return Tag.NOUN
    if word.endswith("s") and lexicon().get(word[:-1].removesuffix("e") + "ing"):
        return Tag.VERB
    # A word that the lexicon lacks is most often a name.
    guesses = (tag for end, tag in _SUFFIXES.items() if word[3:].endswith(end))
    return next(guesses, Tag.NAME)


def _penn_tag(word: str) -> str | None:
    """The lexicon is American, so a British spelling is also tried in its way."""
    spellings = (word.replace(british, american) for british, american in _AMERICAN)
    return lexicon().get(word) or next(filter(None, map(lexicon().get, spellings)), None)


def is_known(word: str) -> bool:
    """Whether a lower-case word is an English one, and not only a name."""
    return word in grammar.FIXED_TAGS or lexicon().get(word, "FW") != "FW" or word.isdigit()


@lru_cache(maxsize=65_536)
def can_be_verb(word: str) -> bool:
    """Whether a word is ever a verb in the present tense, going by its other forms."""
    bases = {word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)}
    forms = (
        form
        for base in bases - {""}
        for root in (base.removesuffix("e"), base + base[-1])
        for form in (base, root + "ing", root + "ed")
    )
    return not word.endswith("ing") and any(
        form in lexicon() if form.endswith("ing") else lexicon().get(form, "")[:2] == "VB"
        for form in forms
    )
