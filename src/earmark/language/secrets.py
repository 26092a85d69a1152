"""Replaces card numbers, PINs and the like with markers, by their shape, a cue and the reader."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.language.lexicon import lexicon
from earmark.language.numbers import numbers
from earmark.language.reader.inputs import Line
from earmark.language.reader.model import SECRETS, Model, load_model
from earmark.language.terms import FILLERS, STOP_WORDS, is_small_talk, words
from earmark.shapes.models import Delivery

MARKERS = {
    "card": "[card number]",
    "cvv": "[security code]",
    "pin": "[PIN]",
    "password": "[password]",
    "code": "[one-time code]",
    "id": "[national id]",
}
TURNS_BEFORE = 3
"""How far back a cue counts."""

# Set on the tuning calls: how sure the reader must be of a stretch that has a cue near it, of one
# that has none, and of a word that only continues a password.
CUED, UNCUED, BESIDE = 0.05, 0.5, 0.15
LIKELY = 0.3
"""The share of that which is enough for six digits, and for what may be the agent's read-back."""

# The length of each kind, or of a piece of it.
_LENGTHS = {"card": (4, 26), "cvv": (3, 4), "pin": (3, 8), "code": (3, 10), "id": (3, 18)}
_SHORTEST, _AN_AMOUNT, _A_CODE, _HALF_A_CARD = 3, 4, 6, 8
_REACH = 120  # In characters: how far before a stretch its label may stand.
_MARKER = re.compile("|".join(map(re.escape, MARKERS.values())))
_THINGS = """order|booking|confirmation|tracking|ticket|case|invoice|policy|account|member(?:ship)?
|serial|flight|(?:tele)?phone|mobile|cell|landline|extension|voucher|zip|model|room|employee|student
|claim|prescription|meter|user\\ ?name"""
_LABEL = re.compile(
    rf"""\b(?:
      (?P<card>card\ (?:number|no|details)|long\ number|sixteen\ digits)
    | (?P<cvv>cv[vc]2?|c\ v\ [vc]|security\ (?:code|number)|the\ back(?!\ door|\ gate))
    | (?P<pin>pin(?:\ ?code)?|puk|(?:door|gate|alarm|safe|lock|entry|access|phone)\ code
        |key\ ?(?:safe|box)|lock\ ?box|combination|combo)
    | (?P<lock>(?:door|gate|alarm|safe|(?:pad)?lock|keypad)(?=['’]s|\ is))
    | (?P<password>pass\ ?(?:word|phrase)|pwd?|memorable\ word|security\ (?:question|answer|word))
    | (?P<id>ssn|s\ s\ n|social\ security(?:\ number)?|(?:my|your)\ (?:social|sin)|aadhaar|nric
        |(?:national|social)\ insurance|(?:n\ ?i|p\ ?p\ ?s|tax\ file|passport|licen[cs]e)\ number
        |(?:national|tax|state)\ id)
    | (?P<plastic>(?:my|the|your|a|new|credit|debit|bank)\ card(?!\ n)|visa|mastercard|amex)
    | (?P<harmless>(?!confirmation\ code)(?:{_THINGS})\ (?:number|no|id|code)|ref|reference|imei|zip
        |postcode|birth|ending|ends(?:\ in|\ with)?
        |(?:post|postal|area(?:\ pin)?|sort|error|fault|promo|discount|tax|country|product)\ code)
    | (?P<code>otp|o\ t\ p|2fa|pass\ ?code|(?:recovery|backup)\ (?:key|code)
        |(?:one.time|verification|authenticat\w+|confirmation|login|digit|the|my|your|an?)\ code)
    | (?P<thing>{_THINGS}|address|born|expir\w+|total|amount|balance|how\ (?:much|many))
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_HINT = re.compile(
    r"\b(?:codes?|digits|numbers?|website|card|debit|credit|pay|text(?:ed)?|sent"
    r"|log(?:ged|ging)? ?(?:in|on)"
    r"|verify|keypad|(?:un)?lock\w*|gate|door|alarm|safe|combination|authenticator|social|passport"
    r"|licen[cs]e|id)\b",
    re.IGNORECASE,
)
_SIGN_IN = re.compile(
    r"\b(?:pass ?(?:word|phrase|code)s?|pwd?|memorable|locked|typed"
    r"|security (?:question|answer|word)|(?:log|sign)\w* ?in|log\w* ?on|wi-?fi)\b",
    re.IGNORECASE,
)
# All that may stand between a label and its value.
_LEADS_IN = """s is are it its was be that the my a an and then so number no code in with to now new
um uh er erm oh ok okay yes yeah yep sure right well says reads goes have i heard got here
just think make try still"""
_LINKING = frozenset(_LEADS_IN.split())
# "The PIN for my old card is".
_QUALIFIER = re.compile(
    r"^ (?:for|to|on|my|i|we|they|s?he|it)(?: [\w'’]+){1,5}? (?:is|was)\b", re.IGNORECASE
)
_LEADS_ON = re.compile(r" (?:is|was|on|as) (?:my |your |the (?=\w+ code|pin))?", re.IGNORECASE)
_UNIT = re.compile(
    r" ?(?:%|(?:dollar|pound|euro|buck|cent|rupee|minute|hour|day|week|year|time|mile|point)s\b"
    r"|(?:quid|percent|[ap]\.?m|o'clock|mg)\b)",
    re.IGNORECASE,
)
_COUNT = re.compile(r" (?:character|letter|digit|number|time|minute|hour|day)s\b", re.IGNORECASE)
_FIRST_A, _LAST_A, _FIRST_OH = map(re.compile, [r"\b[aA] $", r" [aA]\b", r"\b[oO]h $"])
_WORD = re.compile(rf"{_MARKER.pattern}|[^\W_]+(?:['’][^\W_]+)*")
# "A" and "I" are spelled letters only beside another.
_CODED = re.compile(
    r"[b-hj-z](?![\w'’])|\w*\d|[ai],? [b-z](?![\w'’])|(?<=\b[b-z] )(?<!['’]. )[ai](?![\w'’])"
    r"|(?-i:[A-Z]{2})(?= (?:\d\d ?){3}[A-D]\b)",
    re.IGNORECASE,
)
_JOINT = re.compile(r"[ ,-]{1,3}|[./_#@!$*&]")
_SPELLING = re.compile(
    r"\b(?:(?:(?:capital|(?:upper|lower) ?case|letter) )?(?<!['’])([a-z]) (?:for|as in) \1[a-z]+"
    r"|(?:capital|(?:upper|lower) ?case|letter) ([a-z])|(?:dollar|at|pound|percent|plus) sign"
    r"|exclamation(?: mark| point)?|question mark|underscore|hash(?:tag)?|star|asterisk|dash|hyphen"
    r"|zeroe?s)(?![\w'’])",
    re.IGNORECASE,
)
# All that may stand between the pieces of one secret: a pause, a correction or a misheard digit.
_BETWEEN = """then and a with or followed by space gap bracket left right hang hold on
sorry no not wait i mean actually make that it s to too for won ate"""
_PAUSING = FILLERS.union(_BETWEEN.split())
_AMOUNT = re.compile(
    r"teen|ty\b|ten|eleven|twelve|hundred|thousand|^(?:19|20|\d)?\d\d$|\d\.\d", re.IGNORECASE
)
_PHONE = re.compile(r"0\d{9,10}|1?[2-9]\d\d[2-9]\d{6}")  # With a trunk prefix, or North American.
_CARD = re.compile(r"3[47]\d{13}|[45]\d{15}")  # One misheard digit fails the Luhn check.
_NATIONAL = re.compile(r"\d{3}-\d\d-\d{4}|[A-Z]{2} ?(?:\d\d ?){3}[A-D]")
_TYPED = re.compile(r"""(?:[^\s"'“”‘’()]|\b['’]\b)*[^\s"'“”‘’(),.;:?]""")
_INSIDE = re.compile(rf"{_JOINT.pattern}| (?:at(?: the)?|of|the) ", re.IGNORECASE)
_PROSE = STOP_WORDS - {"a", "and", "at", "of", "the", "with"}
_EQUALS = re.compile(r"(?:\b(?:is|was)|['’]s|[:=])\W*$", re.IGNORECASE)
_SENTENCE = re.compile(r"(?<=[.?!])\s+(?=\S)")


class _Stretch(NamedTuple):
    start: int
    end: int
    value: str
    """Its digits and letters."""


class Masker:
    """Safe to call from several threads. It keeps none of the words."""

    def __init__(self, kinds: Collection[str], models: Path | None = None) -> None:
        self.kinds = frozenset(kinds)
        self._model = load_model(models)

    def mask(self, line: Line, before: Sequence[Line] = ()) -> str:
        """The text, with a marker for each secret. `before` is the session's turns, masked."""
        if not self.kinds:
            return line.text
        text, masked, done = line.text, [], 0
        for start, end, kind in _Search(self._model, line, before[-TURNS_BEFORE:]).found():
            if kind in self.kinds:
                masked += [text[done:start], MARKERS[kind]] if start >= done else []
                done = max(done, end)
        return "".join([*masked, text[done:]])


def is_masked(text: str) -> bool:
    return _MARKER.search(text) is not None


def is_masking_of(masked: str, text: str) -> bool:
    """Whether `masked` is `text` with markers for none, some or all of its secrets, or parts."""
    first, *kept = _MARKER.split(masked)
    if not text.startswith(first):
        return False
    at, stretches = len(first), list(_stretches(text)) if kept else []
    for marker, after in zip(_MARKER.findall(masked), kept, strict=True):
        reach = next((each.end for each in stretches if each.start <= at < each.end), -1)
        end = at + len(marker) if text.startswith(marker, at) else reach
        if end < 0 or not text.startswith(after, end) or (not after and end < len(text)):
            end = text.find(after, at + 1) if after.strip(".") else len(text) - len(after)
            spoken = _SIGN_IN.search(first) or _PROSE.isdisjoint(words(text[at:end]))
            if end > reach and not (marker == MARKERS["password"] and spoken):
                return False
        if end <= at or not text.startswith(after, end):
            return False
        at = end + len(after)
    return at == len(text)


def maskings(text: str) -> set[str]:
    """The text, and what it would be if a cue made secrets of its numbers."""
    kept, done = [], 0
    for start, end, value in _stretches(text):
        if len(value) >= _SHORTEST:
            kept.append(text[done:start])
            done = end
    return {text, *(marker.join([*kept, text[done:]]) for marker in MARKERS.values())}


def unstressed(delivery: Delivery | None, masked: str) -> Delivery | None:
    """A turn's delivery, less the stressed words that its markers took."""
    if not (delivery and delivery.emphasis and is_masked(masked)):
        return delivery
    left = set(words(_MARKER.sub(" ", masked)))
    kept = [word for word in delivery.emphasis if left.issuperset(words(word))]
    return delivery.model_copy(update={"emphasis": kept or None})


class _Search:
    """Looks at one turn. The reader runs only for a stretch that rules leave in doubt."""

    def __init__(self, model: Model, line: Line, before: Sequence[Line]) -> None:
        self._model, self._line, self._before = model, line, before
        self._text = line.text
        self._talk = " ".join([*(each.text[-2 * _REACH :] for each in before), line.text])
        self._stretches = [
            each for each in _stretches(line.text) if not _is_measure(line.text, each)
        ]

    def found(self) -> list[tuple[int, int, str]]:
        """The start, end and kind of each secret. They may overlap."""
        kinds = {each: kind for each in self._stretches if (kind := self._kind(each))}
        beside = [  # Pieces of one secret. A bare "and" more often begins something else.
            (one, other)
            for one, other in pairwise(self._stretches)
            if _PAUSING.issuperset(_tokens(gap := self._text[one.end : other.start]))
            and gap.strip(" ,") != "and"
        ]
        for one, other in [*beside, *(pair[::-1] for pair in reversed(beside))]:
            if one in kinds and not _PHONE.fullmatch(other.value):
                kinds.setdefault(other, kinds[one])
        found = [(start, end, kind) for (start, end, _), kind in kinds.items()]
        if _SIGN_IN.search(self._talk) or "password" in kinds.values():
            found += [(start, end, "password") for start, end in self._passwords()]
        return sorted(found, key=lambda each: (each[0], -each[1]))

    def _kind(self, stretch: _Stretch) -> str | None:
        start, end, value = stretch
        text, size = self._text, len(value)
        link = _LEADS_ON.match(text, end)
        after = link and _LABEL.match(text, link.end())
        label = self._label(start) or (after.lastgroup if after else None)
        if label == "harmless" or not value or (size < _SHORTEST and not self._is_named):
            return None
        shape = "card" if _is_card(value) else "id" if _NATIONAL.match(text, start) else None
        dictated = value.isdecimal() and (size > _AN_AMOUNT or not _AMOUNT.search(text[start:end]))
        if (label == "plastic" and size >= _HALF_A_CARD) or (not label and _CARD.fullmatch(value)):
            label = "card"
        elif label == "lock" and dictated and size > _SHORTEST:
            label = "pin"
        elif label == "code" and not value.isdecimal():  # As a voucher's is, or a fault's.
            label = None
        piece = label in MARKERS and 1 < size < _SHORTEST and text.strip(".") == text[start:end]
        if label != "thing" and (shape or piece or _fits(label, size)):
            return shape or label
        kind = self._guessed(stretch, dictated=dictated, other_thing=label == "thing")
        return kind and (shape or kind)

    def _guessed(self, stretch: _Stretch, *, dictated: bool, other_thing: bool) -> str | None:
        """The reader's kind, if it is as sure as the talk around the stretch requires."""
        start, end, value = stretch
        size, agent = len(value), self._line.role == "assistant"
        sure, kind = self._guess(start, end, size)
        if _PHONE.fullmatch(value) and (kind != "id" or sure < UNCUED):
            return None
        fits = _fits(kind, size)
        cued = not other_thing and (self._is_named or _HINT.search(self._talk))
        if not (cued or (fits and not agent) or size >= _HALF_A_CARD):
            return None
        # A mere hint is not enough for a time, a price or a spelled word.
        hinted = cued and kind != "password" and (dictated or not value.isdecimal())
        needed = CUED if fits and (hinted or (cued and self._is_named)) else UNCUED
        echo = agent and size >= _SHORTEST and any(is_masked(t) for _, t in self._before[-1:])
        if dictated and not other_thing and (size == _A_CODE or echo):
            needed *= LIKELY
        return kind if sure >= needed else None

    def _label(self, start: int) -> str | None:
        """What the words at `start` are said to be: just before, or by the turn they answer."""
        lead = self._text[max(start - _REACH, 0) : start]
        if labels := list(_LABEL.finditer(lead)):
            rest = _QUALIFIER.sub("", lead[labels[-1].end() :])
            direct = _LINKING.issuperset(_tokens(rest))
            return labels[-1].lastgroup if direct else None
        if start > _REACH or not _LINKING.issuperset(_tokens(lead)):
            return None
        for _, said in reversed(self._before):
            asked = _SENTENCE.split(said[-_REACH:])[-1]
            if kinds := [each.lastgroup for each in _LABEL.finditer(asked)]:
                if "harmless" in kinds and not MARKERS.keys().isdisjoint(kinds):
                    return None  # "Your PIN and postcode?"
                return max(reversed(kinds), key=lambda kind: kind != "thing")
            if len(said.split()) > 2 or "?" in said:  # More than "go on".
                break
        return None

    def _passwords(self) -> Iterator[tuple[int, int]]:
        """Each phrase that is given as a password, or has a word that the reader takes for one."""
        for phrase in self._phrases():
            start, end = phrase[0].start(), phrase[-1].end()
            named = self._label(start) == "password"
            given = named and self._is_given(start, end)
            likely = False
            for word in phrase:
                sure, kind = self._guess(*word.span())
                coded = self._is_coded(word)
                needed = CUED if given or coded else BESIDE if named else UNCUED
                likely |= sure >= needed and (given or kind == "password")
                likely |= given and _part_of_speech(word[0]) == "NN"
                likely |= named and coded and len(word[0]) > _SHORTEST and not word[0].isalpha()
            yield from [(start, end)] * likely

    def _phrases(self) -> list[list[re.Match[str]]]:
        """The runs of words that a password could be made of."""
        text = self._text
        phrases: list[list[re.Match[str]]] = []
        for word in _TYPED.finditer(_MARKER.sub(lambda marker: " " * len(marker[0]), text)):
            joined = bool(phrases and _INSIDE.fullmatch(text, phrases[-1][-1].end(), word.start()))
            suspect = self._guess(*word.span())[0] >= BESIDE
            if _LABEL.fullmatch(re.sub("['’]s$", "", word[0])):
                part = suspect and self._label(word.start()) == "password"
            elif _COUNT.match(text, word.end()) and not joined:
                part = False
            else:
                part = self._is_coded(word) or _part_of_speech(word[0]) in ("NN", "JJ")
                part |= suspect and (joined or not _LINKING.issuperset(_tokens(word[0])))
            if part:
                phrases += [] if joined else [[]]
                phrases[-1].append(word)
        return phrases

    def _is_given(self, start: int, end: int) -> bool:
        """Whether these words stand where a password would: after "is", or as a whole answer."""
        lead = self._text[max(start - _REACH, 0) : start]
        if _LABEL.search(lead):
            return _EQUALS.search(lead) is not None
        awaited = self._before[-1].text.rstrip(".").endswith(("?", MARKERS["password"]))
        alone = {"the", "my"}.isdisjoint(_tokens(lead)) and self._text[end : end + 1] in ".,?!"
        return awaited and alone

    def _is_coded(self, word: re.Match[str]) -> bool:
        return not self._coded.isdisjoint(range(*word.span()))

    @cached_property
    def _coded(self) -> set[int]:
        return {at for each in self._stretches for at in range(each.start, each.end)}

    def _guess(self, start: int, end: int, size: int = 0) -> tuple[float, str]:
        """The reader's belief that these are a secret, and the likeliest kind that fits."""
        starts, secrets = self._read
        rows = secrets[slice(*np.searchsorted(starts, [start, end]))]
        if not len(rows):
            return 0.0, "password"
        sure = np.sort(1 - rows[:, 0])[len(rows) // 2 :].mean()
        beliefs = dict(zip(SECRETS[1:], rows[:, 1:].sum(axis=0), strict=True))
        return float(sure), max(beliefs, key=lambda kind: (_fits(kind, size), beliefs[kind]))

    @cached_property
    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        tags = self._model.tag(self._line, self._before)
        return np.array([start for start, _ in tags.offsets]), tags.secrets

    @cached_property
    def _is_named(self) -> bool:
        """Whether the talk names a kind of secret, as a marker does."""
        return any(each.lastgroup in MARKERS for each in _LABEL.finditer(self._talk))


def _stretches(text: str) -> Iterator[_Stretch]:
    """Each run of digits, number words, spelled letters and named signs."""
    found = [_Stretch(n.start, n.end, n.digits) for n in numbers(text) if not n.ordinal]
    found += [_Stretch(*m.span(), m[1] or m[2] or "") for m in _SPELLING.finditer(text)]
    counted = {at for each in found for at in range(each.start, each.end)}
    for word in _WORD.finditer(text):
        if word.start() not in counted and _CODED.match(text, word.start()):
            found.append(_Stretch(*word.span(), word[0]))
    runs: list[_Stretch] = []
    for start, end, value in sorted(found):
        if runs and (start < runs[-1].end or _JOINT.fullmatch(text, runs[-1].end, start)):
            runs[-1] = _Stretch(runs[-1].start, max(end, runs[-1].end), runs[-1].value + value)
        else:
            runs.append(_Stretch(start, end, value))
    for start, end, value in runs:
        # "A" is one more letter beside letters and digits together, and "oh" may be a zero.
        mixed = bool(value) and not value.isdecimal() and not value.isalpha()
        first = (_FIRST_A if mixed else _FIRST_OH).search(text, max(start - 3, 0), start)
        last = _LAST_A.match(text, end) if mixed else None
        yield _Stretch(first.start() if first else start, last.end() if last else end, value)


def _part_of_speech(word: str) -> str:
    """The start of its tag, as NN for a noun or a made-up word. Small talk has none."""
    vague = is_small_talk(word) or word.endswith(("thing", "body"))
    return "" if vague else lexicon().get(word.lower(), "NN")[:2]


def _is_measure(text: str, stretch: _Stretch) -> bool:
    start, end, value = stretch
    unit = _UNIT.match(text, end) or (len(value) < _SHORTEST and _COUNT.match(text, end))
    return bool(unit) or text[start - 1 : start] in tuple("$£€+")


def _tokens(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _fits(label: str | None, size: int) -> bool:
    if label == "password":
        return size > _SHORTEST
    least, most = _LENGTHS.get(label or "", (1, 0))
    return least <= size <= most


def _is_card(value: str) -> bool:
    """The Luhn check."""
    if not re.fullmatch("[2-6][0-9]{13,18}", value):
        return False
    doubled = (int(digit) << place % 2 for place, digit in enumerate(reversed(value)))
    return sum(n // 10 + n % 10 for n in doubled) % 10 == 0
