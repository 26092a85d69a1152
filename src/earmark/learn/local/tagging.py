"""Settles each token's part of speech from its neighbours."""

from earmark.language.lexicon import lexicon
from earmark.learn.local import grammar
from earmark.learn.local.tokens import (
    AUXILIARIES,
    FINITE,
    NOUN_PHRASE,
    NOUNS,
    SPECIFIERS,
    VERBS,
    Tag,
    Token,
    can_be_verb,
    is_known,
    tokenize,
)

_EDGE = Token("", "", Tag.STOP, 0, 0)
_OBJECTS = frozenset({Tag.DETERMINER, Tag.POSSESSIVE, Tag.PRONOUN})
_BOUNDARIES = frozenset({Tag.STOP, Tag.PAUSE, Tag.SUBORDINATOR, Tag.SUBJECT, Tag.WH})
_OPEN = frozenset({Tag.NOUN, Tag.ADJECTIVE, Tag.VERB, Tag.PAST, Tag.GERUND})
_GRADED = frozenset({Tag.ADJECTIVE, Tag.ADVERB, Tag.PAST, Tag.GERUND, Tag.NOT})
_TAKE_NOUNS = grammar.LIKING | grammar.DISLIKING | grammar.CONSUMING
# The share of a text's words that the lexicon must know. Names are not in it, so English's own
# function words can make up for some.
_ENGLISH_SHARE, _TELLING_BONUS = 0.7, 0.4
_SHORT_TEXT = 3


def tagged(text: str) -> list[Token]:
    """Return the tagged tokens of a text, or none when it is not in English."""
    tokens = tokenize(text)
    if not _is_english(tokens):
        return []
    shouted = text.isupper()
    # Whoever writes capitals and full stops would also give a name its capital.
    cased = not shouted and text[:1].isupper() and any(token.tag is Tag.STOP for token in tokens)
    before = anchor = _EDGE
    has_verb = False
    for index, token in enumerate(tokens):
        after = tokens[index + 1] if index + 1 < len(tokens) else _EDGE
        token.capital &= not shouted
        if _is_name(token, before, after):
            token.tag = Tag.NAME
        elif token.tag is Tag.NAME and before.word == "i" and not token.capital:
            token.tag = Tag.VERB
        elif token.tag is Tag.NAME and _is_rare_noun(token, before, cased=cased):
            token.tag = Tag.NOUN
        elif token.tag in _OPEN:
            token.tag = _open_class(token, before, anchor, after, has_verb)
        else:
            token.tag = _closed_class(token, before, anchor, tokens[index + 1 : index + 4])
        if token.tag is Tag.BE and token.word in ("'s", "s"):
            token.word, token.stem = "is", "be"
        new_clause = token.tag in _BOUNDARIES or (token.tag is Tag.AND and after.tag in SPECIFIERS)
        has_verb = token.tag in FINITE or (has_verb and not new_clause)
        before = token
        if token.tag not in (Tag.ADVERB, Tag.NOT):
            anchor = token
    return tokens


def _is_english(tokens: list[Token]) -> bool:
    said = [token for token in tokens if token.tag not in (Tag.STOP, Tag.PAUSE)]
    if len(said) <= _SHORT_TEXT and all(token.tag is not Tag.FOREIGN for token in said):
        return True
    known = sum(is_known(token.word) for token in said) / len(said)
    telling = sum(map(_is_telling, said)) / len(said)
    return known + min(telling * 2, _TELLING_BONUS) >= _ENGLISH_SHARE


def _is_telling(token: Token) -> bool:
    """Whether only English has a word: a function word, or a verb with an English ending."""
    inflected = token.word.endswith(("ed", "ing")) and is_known(token.word)
    return inflected or token.word in grammar.ENGLISH_ONLY


def _is_name(token: Token, before: Token, after: Token) -> bool:
    if token.word in grammar.TITLES and (after.tag is Tag.NAME or after.capital):
        return after.word != "i"
    if token.word == "new" and after.tag is Tag.NAME and before.tag not in SPECIFIERS:
        return True
    if token.word == "will":
        return after.word in ("is", "was", "has", "and") or before.tag is Tag.PREPOSITION
    if token.word in grammar.GIVEN_NAMES and not token.capital:
        verb = after.tag in FINITE or (after.word.endswith("s") and can_be_verb(after.word))
        acts = verb and before.tag not in SPECIFIERS | {Tag.ADJECTIVE, Tag.NOUN}
        return acts or before.word in ("with", "at", "am", "me") or before.stem in grammar.BEINGS
    if token.capital and token.tag in _OPEN:
        if before.tag is not Tag.STOP:
            return token.tag is not Tag.ADJECTIVE or after.tag is not Tag.NOUN
        named = lexicon().get(token.word.title()) == "NNP"
        return token.tag is Tag.NOUN and named and after.capital and after.word != "i"
    introduced = before.word in ("called", "named") or before.word in ("dr", "mr", "mrs")
    return introduced and token.tag is Tag.NOUN


def _is_rare_noun(token: Token, before: Token, *, cased: bool) -> bool:
    """Whether a word that the lexicon lacks in any case stands where names seldom do."""
    unlisted = not token.capital and token.word.title() not in lexicon()
    being = token.stem in grammar.BEINGS and not token.capital
    return being or (unlisted and (cased or before.word in ("a", "an", "my", "our", "some")))


def _open_class(token: Token, before: Token, anchor: Token, after: Token, has_verb: bool) -> Tag:
    """`anchor` is the last token before that is not an adverb."""
    in_phrase = before.tag in SPECIFIERS or before.tag is Tag.ADJECTIVE
    if anchor.tag is Tag.HAVE and after.word in ("up", "off") and can_be_verb(token.word):
        return Tag.PAST  # "Split" and "cut" are their own participles.
    if token.tag is Tag.GERUND:
        return _gerund(before, anchor, after)
    if token.tag is Tag.PAST:
        modifies = before.tag in SPECIFIERS or before.tag in (Tag.PREPOSITION, Tag.VERB)
        return Tag.ADJECTIVE if modifies and after.tag is Tag.NOUN else Tag.PAST
    if token.word.endswith("ing") and token.tag is Tag.NOUN:
        return Tag.GERUND if anchor.tag is Tag.BE or after.tag in _OBJECTS else Tag.NOUN
    if token.tag is Tag.VERB:
        if before.word in ("that", "this", "all", "both"):
            return Tag.VERB
        takes_noun = before.tag is Tag.VERB and before.stem in _TAKE_NOUNS
        governed = (takes_noun or before.tag is Tag.PREPOSITION) and after.tag not in _OBJECTS
        compound = has_verb and before.tag in NOUNS and after.tag in (Tag.STOP, Tag.PAUSE)
        return Tag.NOUN if in_phrase or governed or compound else Tag.VERB
    possible = can_be_verb(token.word) or (before.word == "i" and token.tag is Tag.NOUN)
    if possible and _wants_verb(token, before, anchor, after, has_verb):
        return Tag.VERB
    return token.tag


def _gerund(before: Token, anchor: Token, after: Token) -> Tag:
    phased = anchor.stem in ("start", "begin", "keep") and after.word in ("at", "for")
    if anchor.stem in _TAKE_NOUNS and after.word in ("these", "every"):
        return Tag.NOUN  # "I love running these days"
    if after.tag in _OBJECTS or anchor.tag is Tag.BE or phased:
        return Tag.GERUND
    if before.tag in SPECIFIERS or before.tag is Tag.ADJECTIVE:
        return Tag.NOUN
    if after.tag in NOUN_PHRASE or after.tag is Tag.TO or after.word in ("it", "you", "up", "out"):
        return Tag.GERUND
    return Tag.NOUN


def _wants_verb(token: Token, before: Token, anchor: Token, after: Token, has_verb: bool) -> bool:
    """Whether a usual noun or adjective stands where a verb must."""
    third_person = token.word.endswith("s") and not token.word.endswith("ss")
    if anchor.tag is Tag.SUBJECT:
        return third_person == (anchor.word in ("he", "she", "it")) and (
            not has_verb or anchor.word not in ("it", "you")
        )
    if anchor.tag is Tag.MODAL or (anchor.tag is Tag.DO and before is not anchor):
        return not third_person
    if anchor.tag is Tag.TO:
        return not third_person
    if anchor.word in ("who", "that", "which") and third_person:
        return after.tag not in AUXILIARIES
    if anchor.tag in (Tag.STOP, Tag.PAUSE, Tag.AND, Tag.INTERJECTION):
        if anchor.tag is Tag.STOP and token.word in ("love", "hate") and after.tag in _OPEN:
            return after.tag in (Tag.NOUN, Tag.GERUND, Tag.ADJECTIVE)
        takes_object = after.tag in _OBJECTS or after.word in ("it", "you")
        return (
            token.tag is Tag.NOUN and takes_object and after.word not in ("that", "this", "every")
        )
    if anchor.tag in NOUNS and not has_verb:
        agrees = third_person != (anchor.word.endswith("s") and anchor.tag is Tag.NOUN)
        follows = after.tag not in FINITE and after.tag not in (Tag.STOP, Tag.AND, Tag.PAUSE)
        agrees |= anchor.word.endswith("ss") or after.word == "me"
        return follows and after.word != "of" and agrees
    return False


def _closed_class(token: Token, before: Token, anchor: Token, ahead: list[Token]) -> Tag:
    after = ahead[0] if ahead else _EDGE
    word = token.word
    if word == "'s":
        return Tag.BE if _means_is(before, ahead) else Tag.GENITIVE
    if word == "being":
        return Tag.GERUND
    if word == "its" and after.tag not in NOUNS:
        return Tag.SUBJECT
    if word == "to":
        infinitive = before.stem in grammar.INFINITIVE_TAKERS or after.tag is Tag.VERB
        takes_object = len(ahead) > 1 and ahead[1].tag in (Tag.POSSESSIVE, Tag.PRONOUN)
        return Tag.TO if infinitive or takes_object or after.tag in AUXILIARIES else Tag.PREPOSITION
    if word == "like":
        if after.word.endswith("ed") and ahead[1:] and ahead[1].tag is Tag.NOUN:
            return Tag.VERB if anchor.tag is Tag.SUBJECT else Tag.PREPOSITION  # "iced tea"
        if anchor.tag is Tag.SUBJECT and after.tag in (Tag.ADVERB, Tag.VERB, Tag.PAST, Tag.DO):
            return Tag.ADVERB
        if anchor.tag in (Tag.SUBJECT, Tag.DO, Tag.MODAL, Tag.TO):
            return Tag.VERB
        return Tag.ADVERB if anchor.tag in (Tag.BE, Tag.PREPOSITION) else Tag.PREPOSITION
    if (
        word == "so"
        and (after.tag in _GRADED or anchor.tag is Tag.BE)
        and anchor.tag in VERBS
        and after.tag is not Tag.SUBJECT
    ):
        return Tag.ADVERB
    if word == "may" and (before.tag is Tag.PREPOSITION or before.word in ("next", "last", "this")):
        return Tag.TIME
    if word == "back" and before.tag in (Tag.POSSESSIVE, Tag.ADJECTIVE, Tag.DETERMINER):
        return Tag.NOUN
    if word == "her" and after.tag not in _OPEN | NOUNS:
        return Tag.PRONOUN
    if word == "am" and before.tag is Tag.NUMBER:
        return Tag.TIME
    if word == "since" and anchor.tag is Tag.HAVE:
        return Tag.ADVERB
    if word in ("as", "since", "until", "till") and after.tag is not Tag.SUBJECT:
        return Tag.PREPOSITION
    return token.tag


def _means_is(before: Token, ahead: list[Token]) -> bool:
    if before.tag not in NOUNS | {Tag.TIME}:
        return True
    if not ahead or any(token.tag is Tag.BE for token in ahead):
        return False
    if ahead[0].tag in (Tag.ADJECTIVE, Tag.GERUND, Tag.PAST):
        return len(ahead) == 1 or ahead[1].tag is not Tag.NOUN or ahead[0].word == "called"
    return ahead[0].tag is not Tag.NOUN or before.word == "name"
