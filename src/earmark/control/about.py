"""Finds the turns that are about a name, an alias or some words."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from pydantic import JsonValue

from earmark.language.terms import STOP_WORDS, is_unspaced, stem, terms, word_terms, words
from earmark.learn.local.mentions import find_mentions
from earmark.learn.local.tagging import tagged
from earmark.mind.mind import Mind
from earmark.records import StoredTurn

_Test = Callable[[str], bool]

# How the user, and the assistant after them, point at the user's own sister and not another's.
_OWN = frozenset({"my", "our", "your"})
_DETERMINERS = _OWN | {"a", "an", "the", "i"}
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$|^[dl]'")
_NUMBER = re.compile(r"\d(?:[ ()./+-]{0,3}\d)*")
# A phone or card number, which is grouped in many ways. Fewer digits would match by chance.
_LONG_NUMBER_DIGITS = 7
_TAKES_ES = ("s", "x", "z", "ch", "sh", "o")


def turns_about(mind: Mind, about: str, unlearned: Collection[int]) -> set[int]:
    """The pks of the turns that say the words or an alias, or support a claim that does."""
    turns = [mind.history[row] for row in mind.history]
    if wanted := _wanted(about):
        asked = _has_all(wanted)
        pending = [turn for turn in turns if turn.pk in unlearned]
        tests = [asked, *_aliases(mind, pending, about, asked)]
    else:
        tests = _as_a_name(about, turns)
    if len(digits := _digits(about)) >= _LONG_NUMBER_DIGITS and not any(map(str.isalpha, about)):
        tests.append(lambda text: any(digits in _digits(run) for run in _NUMBER.findall(text)))

    def matches(text: str) -> bool:
        return any(test(text) for test in tests)

    found = {turn.pk for turn in turns if any(map(matches, _texts(turn)))}
    return found.union(*(e.stored.sources for e in mind.ledger if matches(e.claim.text)))


def _wanted(about: str) -> list[str]:
    """The words that a turn must hold. A common word counts in a name, such as Will Smith."""
    spoken = _bare(about)
    if not any(map(word_terms, spoken)):
        return []
    names = {*_bare(" ".join(word for word in about.split() if word.istitle()))} - _DETERMINERS
    return [word for word in spoken if word_terms(word) or word in names]


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _bare(text: str) -> list[str]:
    return [_CLITIC.sub("", word) if "'" in word else word for word in words(text)]


def _has_all(wanted: Sequence[str]) -> _Test:
    runs = [word for word in wanted if is_unspaced(word)]
    forms = [_forms(word) for word in wanted if word not in runs]

    def test(text: str) -> bool:
        spoken = _bare(text)
        return all(not each.isdisjoint(spoken) for each in forms) and all(
            any(run in word for word in spoken) for run in runs
        )

    return test


def _forms(word: str) -> set[str]:
    """A word with its plural or its singular. Its stem would also take "marking" for Mark."""
    if not word.isalpha():
        return {word}
    forms = {word + "s", word.removesuffix("s")}
    if word.endswith("y"):
        forms.add(word[:-1] + "ies")
    if word.endswith("ies"):
        forms.add(word[:-3] + "y")
    if word.endswith(_TAKES_ES):
        forms.add(word + "es")
    if word.endswith("es") and word[:-2].endswith(_TAKES_ES):
        forms.add(word[:-2])
    # The stemmer knows that "news" is no plural of "new".
    unlike = {
        form for form in forms if stem(form) != stem(word) and abs(len(form) - len(word)) == 1
    }
    return {word} | (forms - STOP_WORDS - (unlike if len(word) > 2 else set()))


def _aliases(
    mind: Mind, unlearned: Sequence[StoredTurn], about: str, asked: _Test
) -> Iterator[_Test]:
    """A test for each other name of what was asked. "My friend" is none once there are two."""
    namings = [
        (entity.key, n.name, n.alias_of) for entity in mind.left for n in set(entity.namings)
    ]
    for turn in unlearned:
        found = find_mentions(turn.text, tagged(turn.text))
        namings += [(mention.key, mention.name, mention.alias_of) for mention in found]
    names: dict[str, set[str]] = defaultdict(set)
    meant: dict[str, set[str]] = defaultdict(set)
    for key, name, alias_of in namings:
        names[key].add(name)
        if alias_of:
            meant[key].add(alias_of)
    sole = {role: next(iter(keys)) for role, keys in meant.items() if len(keys) == 1}
    asked_terms = set(terms(about))
    subjects = {
        key
        for role, keys in meant.items()
        for key in keys
        if any(map(asked, names[key]))
        or (role in sole and asked_terms == set(role.split()))
        or asked_terms == {*role.split(), *key.split()}  # "My sister Anya".
    }
    for key in subjects:
        yield from (_has_all(wanted) for name in names[key] if (wanted := _wanted(name)))
    for role, key in sole.items():
        if key in subjects:
            yield _names_role(role, owned=any(n.startswith("my ") for n in names[role]))


def _names_role(key: str, *, owned: bool) -> _Test:
    """Finds "my sister" and "your little sister", but not "Bob's sister" or "my sisters"."""
    size = len(key.split())

    def test(text: str) -> bool:
        spoken = words(text)
        for start in range(len(spoken) - size + 1):
            phrase = " ".join(spoken[start : start + size])
            if " ".join(terms(phrase)) != key:
                continue
            if phrase.endswith("s") and not phrase.endswith("'s") and not key.endswith("s"):
                continue
            before = spoken[max(start - 2, 0) : start]
            if not owned or (_OWN.intersection(before) and not before[-1].endswith("'s")):
                return True
        return False

    return test


def _as_a_name(about: str, turns: Sequence[StoredTurn]) -> list[_Test]:
    """Common words are searched for only if a turn uses them as a name: "I met Will"."""
    name = about.strip().title()
    if not set(words(name)) - _DETERMINERS:
        return []
    whole = re.compile(rf"(?<!\w){re.escape(name)}(?!\w|['’]t)")
    inside = re.compile(rf"\w {whole.pattern}")
    used = any(inside.search(turn.text) or turn.speaker == name for turn in turns)
    return [lambda text: whole.search(text) is not None] if used else []


def _texts(turn: StoredTurn) -> Iterator[str]:
    """Everything of a turn's that may hold a person's words."""
    yield turn.text
    if turn.speaker:
        yield turn.speaker
    if turn.delivery:
        yield from (*(turn.delivery.emphasis or ()), *(turn.delivery.sounds or ()))
    yield from _strings(turn.metadata)


def _strings(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif type(value) in (int, float):
        yield str(value)
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
