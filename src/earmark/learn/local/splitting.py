"""Cuts a turn into clauses, with or without the help of punctuation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.learn.local import grammar
from earmark.learn.local.tokens import (
    AUXILIARIES,
    FINITE,
    NOUN_PHRASE,
    NOUNS,
    SPECIFIERS,
    Tag,
    Token,
    spoken,
)

_JOINTS = frozenset({Tag.PAUSE, Tag.AND, Tag.SUBORDINATOR, Tag.INTERJECTION})
_SKIPPED = frozenset({Tag.ADVERB, Tag.NOT})
_CONDITIONS = frozenset({"if", "unless", "when", "whenever", "whether", "while", "until"})
_TASTES = grammar.LIKING | grammar.DISLIKING
_TAKE_CLAUSES = grammar.REPORTING | _TASTES | {"be"}
# No real clause is longer. The cap bounds the work on text that is not prose.
_LONGEST = 80
_LONGEST_SUBJECT = 6


@dataclass(frozen=True, slots=True)
class Span:
    """The tokens of one clause, without the words that only join it to the last."""

    tokens: list[Token]
    sentence: int
    link: frozenset[str] = frozenset()
    """The words that were trimmed from its front."""
    asked: bool = False
    """Whether a question mark ends it."""
    shares_subject: bool = False
    """Whether its subject is the last clause's: "I live here and | work there"."""


def split(tokens: Sequence[Token]) -> Iterator[Span]:
    """Yield the clauses of a turn, in order."""
    punctuated = any(token.tag is Tag.STOP for token in tokens)
    for number, (sentence, asked) in enumerate(_sentences(tokens)):
        cuts = [(0, False), *_cuts(sentence, punctuated)]
        ends = [start for start, _ in cuts[1:]] + [len(sentence)]
        for (start, shares), end in zip(cuts, ends, strict=True):
            first, last = _trim(sentence, start, end)
            if first < last:
                link = frozenset(token.word for token in sentence[start:first])
                is_last = end == len(sentence)
                yield Span(sentence[first:last], number, link, asked and is_last, shares)


def _sentences(tokens: Sequence[Token]) -> Iterator[tuple[list[Token], bool]]:
    sentence: list[Token] = []
    for token in tokens:
        if token.tag is Tag.STOP:
            said = _without_asides(sentence)
            # In "I'm from Leeds, and you?" the question mark belongs to the aside.
            yield said, token.word == "?" and bool(said) and said[-1].tag is not Tag.PAUSE
            sentence = []
        else:
            sentence.append(token)
    yield _without_asides(sentence), False


def _without_asides(tokens: list[Token]) -> list[Token]:
    """Turn "you know" and its like into pauses."""
    line = spoken(tokens)
    position = index = 0
    for match in grammar.ASIDES.finditer(line):
        index += line.count(" ", position, match.start())
        position = match.start()
        if index == 0 or tokens[index - 1].tag not in AUXILIARIES or match.end() == len(line):
            for inside in range(index, index + match.group().count(" ") + 1):
                tokens[inside] = replace(tokens[inside], word=",", stem=",", tag=Tag.PAUSE)
    return tokens


def _trim(tokens: list[Token], start: int, end: int) -> tuple[int, int]:
    def opens(index: int) -> bool:
        token = tokens[index]
        if token.word == "no":
            return index + 1 < end and tokens[index + 1].tag in (Tag.PAUSE, Tag.SUBJECT)
        causal = token.tag is Tag.SUBORDINATOR and token.word not in _CONDITIONS
        return causal or token.tag in _JOINTS - {Tag.SUBORDINATOR} or token.word in grammar.OPENERS

    while start < end and opens(start):
        start += 1
    while end > start and (tokens[end - 1].tag in _JOINTS or tokens[end - 1].word == "that"):
        if tokens[end - 1].word == "that" and (end == len(tokens) or tokens[end].tag in _JOINTS):
            break
        end -= 1
    return start, end


def _cuts(tokens: list[Token], punctuated: bool) -> Iterator[tuple[int, bool]]:
    """Yield where each later clause starts, and whether it shares the subject before it."""
    start = 0
    has_verb = False
    for index, token in enumerate(tokens):
        joint = _joint_before(tokens, start, index)
        clause, link, ahead = tokens[start:joint], tokens[joint:index], tokens[index : index + 9]
        shares = has_verb and _continues(clause, link, ahead)
        if (
            index - start > _LONGEST
            or shares
            or (clause and _asks(clause, link, ahead, has_verb))
            or (clause and not has_verb and _turns(link) and token.tag is Tag.SUBJECT)
            or (has_verb and _has_subject(ahead) and _stands_alone(clause, link, ahead, punctuated))
        ):
            start = joint if joint > start and index - joint < _LONGEST_SUBJECT else index
            has_verb = False
            yield start, shares
        has_verb |= token.tag in FINITE and (index == 0 or tokens[index - 1].tag is not Tag.TO)


def _turns(link: list[Token]) -> bool:
    """Whether a link ends even a clause with no verb: "the blue one, but I am in a hurry"."""
    return any(token.word in ("but", "because") for token in link)


def _joint_before(tokens: list[Token], start: int, index: int) -> int:
    """Where the conjunctions before a token begin, with any adverbs after them: "but now"."""
    joint = index
    for back in range(index - 1, max(start, index - _LONGEST_SUBJECT) - 1, -1):
        token = tokens[back]
        if token.tag in _JOINTS:
            joint = back
        elif token.tag not in (Tag.ADVERB, Tag.TIME) and token.word not in (
            "these",
            "last",
            "next",
        ):
            break
    return joint


def _has_subject(ahead: list[Token]) -> bool:
    """Whether tokens open with a subject and its verb."""
    first = ahead[0]
    if first.word in ("i", "we", "he", "she", "they"):
        return True
    if first.tag is Tag.SUBJECT or first.word in ("that", "there", "this"):
        length = 1
    elif first.tag in SPECIFIERS - {Tag.GENITIVE} or first.tag in NOUNS:
        length = next((n for n, token in enumerate(ahead) if token.tag not in NOUN_PHRASE), 0)
    else:
        return False
    verb = next((token for token in ahead[length:] if token.tag not in _SKIPPED), None)
    return 0 < length <= _LONGEST_SUBJECT and verb is not None and verb.tag in FINITE


def _stands_alone(
    clause: list[Token], link: list[Token], ahead: list[Token], punctuated: bool
) -> bool:
    """Whether the clause that opens `ahead` is a statement of its own, not a part of `clause`."""
    if not clause or _awaits_main_clause(clause):
        return False
    if link:
        coordinated = ahead[0].word == "i" and link[-1].word == "and" and len(clause) < 3
        return not coordinated and not any(token.word in _CONDITIONS for token in link)
    if _vouches(clause):
        return True
    last, first = clause[-1], ahead[0]
    if punctuated or first.word not in ("i", "we", "he", "she", "they", "my", "it"):
        return False
    # "Getting to me | he" and "wound me up | she" end on words that most often cannot end a clause.
    governed = last.tag is Tag.PRONOUN and spoken(clause[-2:-1]) in ("to", "on", "with", "at")
    if (governed or last.word in ("up", "off", "down", "out")) and first.word != "my":
        return first.word != "it" and spoken(clause[-2:]) not in ("found out", "turns out")
    if last.tag is Tag.GERUND and first.word != "my" and last.stem not in grammar.REPORTING:
        return len(clause) > 1 and clause[-2].stem in _TASTES  # "I hate running | it is dull"
    if last.tag in FINITE | SPECIFIERS | {Tag.WH, Tag.PREPOSITION, Tag.PRONOUN, Tag.GERUND}:
        return False
    # "The book I read" and "things I like" hold a clause inside a noun phrase.
    relative = last.stem in grammar.VAGUE_NOUNS or (
        last.tag is Tag.NOUN and len(clause) > 1 and clause[-2].word == "the" and len(ahead) < 4
    )
    return not relative and last.stem not in grammar.REPORTING


def _awaits_main_clause(clause: list[Token]) -> bool:
    """Whether all so far is a fronted "when I travel" or "if I won"."""
    words = [token for token in clause if token.word not in grammar.OPENERS]
    words = [token for token in words if token.tag not in (Tag.PAUSE, Tag.INTERJECTION)]
    if not words or words[0].word not in _CONDITIONS:
        return False
    return sum(token.tag is Tag.SUBJECT and token.word != "it" for token in words[2:]) == 0


def _vouches(clause: list[Token]) -> bool:
    """Whether a clause only introduces the next: "I think", "did I tell you that"."""
    said = [token for token in clause if token.word not in ("that", "you", "me")]
    if not said or said[-1].stem not in grammar.VOUCHING:
        return False
    verb = said[-1].stem
    if verb in ("tell", "mention", "rememb", "forget", "note"):
        return not any(token.word in ("he", "she", "they") for token in said)
    if any(token.tag is Tag.NOT for token in said) or (is_question(clause) and verb != "know"):
        return False
    return any(token.word in ("i", "should") for token in said) or verb == "know"


def _asks(clause: list[Token], link: list[Token], ahead: list[Token], has_verb: bool) -> bool:
    """Whether a question or a request starts here."""
    if len(ahead) < 2 or not (has_verb or link) or _awaits_main_clause(clause):
        return False
    first, second = ahead[:2]
    if first.word == "please":
        return has_verb
    if first.tag is Tag.WH:
        reported = not link and clause[-1].stem in _TAKE_CLAUSES and not is_question(clause)
        governed = not link and clause[-1].tag in (Tag.PREPOSITION, Tag.TO)  # "of what will come"
        own = first.word not in ("which", "who") and not reported and not governed
        return own and is_question(ahead)
    if first.tag in AUXILIARIES:
        free = bool(link) or clause[-1].tag not in (Tag.SUBJECT, Tag.WH, Tag.TO, Tag.MODAL, Tag.NOT)
        waiting = clause[0].tag is Tag.WH and not has_verb
        inverted = second.tag is Tag.SUBJECT and (second.word != "it" or first.tag is Tag.BE)
        return free and inverted and not waiting
    if first.word == "any" or (first.tag is Tag.VERB and second.word in ("me", "us")):
        commands = first.stem in grammar.COMMANDS or (second.tag is Tag.NOUN and bool(link))
        return commands and (bool(link) or clause[-1].tag in NOUNS | {Tag.ADJECTIVE})
    return first.tag is Tag.VERB and bool(link) and link[-1].word == "so"


def is_question(tokens: Sequence[Token]) -> bool:
    """Whether tokens open in the word order of a question."""
    if len(tokens) < 2:
        return False
    if tokens[0].tag is Tag.WH:
        rest = (t for t in tokens[1:] if t.tag in FINITE or t.tag is Tag.SUBJECT)
        following = next(rest, None)
        return following is None or following.tag is not Tag.SUBJECT
    subject = tokens[2] if tokens[1].tag is Tag.NOT and len(tokens) > 2 else tokens[1]
    if tokens[0].tag in (Tag.BE, Tag.MODAL) or tokens[0].word in ("does", "has"):
        # "Was a bit down" and "was ill" have only dropped their "I".
        described = tokens[0].word == "was" and (
            subject.tag is Tag.ADJECTIVE or subject.word == "a"
        )
        opens = (subject.tag in NOUN_PHRASE or subject.word == "there") and not described
        return subject.tag is Tag.SUBJECT or (opens and tokens[0].word not in ("been", "be", "am"))
    return tokens[0].tag in AUXILIARIES and subject.tag is Tag.SUBJECT


def _continues(clause: list[Token], link: list[Token], ahead: list[Token]) -> bool:
    """Whether a second verb of the same subject starts here."""
    if not clause or ahead[0].tag not in FINITE or len(ahead) < 2 or is_question(ahead):
        return False
    if not any(token.word in ("and", "but") for token in link) or clause[-1].tag in FINITE:
        return False
    governed = any(
        token.tag in (Tag.TO, Tag.WH, Tag.MODAL) or token.word == "that" for token in clause
    )
    return ahead[0].tag in AUXILIARIES or not governed or any(t.word == "but" for t in link)
