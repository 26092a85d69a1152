"""Finds the periods in a text."""

import re
from contextlib import suppress
from datetime import date
from itertools import islice

from earmark.language.dates.expressions import FOUR_DIGITS, JOINER, RULES, TRIGGERS, Reading, Rule
from earmark.language.dates.modifiers import OPENER, joined_range, modified
from earmark.language.dates.periods import Period, Tense
from earmark.language.dates.words import (
    AMOUNT,
    DATA,
    FOLD,
    UNITS,
    WEEKDAYS,
    any_of,
    just_before,
    split,
)

_VAGUE = re.compile(
    rf"\b(?:{any_of(DATA['vague_phrases'])}"
    rf"|(?:{AMOUNT}|for|many) (?:{any_of(UNITS)}|hour|minute)s"
    rf"|(?:for|in|after) (?:about |over |almost )?(?:an?|one|1) (?:{any_of(UNITS)}|hour))\b"
)
_VAGUE_WORDS = frozenset(f"{DATA['vague']} {'s '.join(WEEKDAYS)}s".encode().split())
_VAGUE_TRIGGERS = frozenset(
    f"{DATA['vague_triggers']} {' '.join(UNITS)} {'s '.join(UNITS)}s".encode().split()
)
_CLOCK = re.compile(r"[0-9](?: ?[apAP]\.?[mM]|:[0-5][0-9])\b")
_MAX_MATCHES = 200  # Per rule, so that a text made of dates cannot stall a recall.
_ANY_DAY = date(2000, 1, 1)
_DIGITS = re.compile(r"[0-9][0-9][0-9][0-9]")


def _expressions(
    text: str, folded: str, rules: list[Rule], anchor: date, tense: Tense | None
) -> list[Period]:
    """Every match of the rules, in order. Of two that overlap, the first and longest stays."""
    found = []
    for rule in rules:
        for match in islice(rule.pattern.finditer(folded), _MAX_MATCHES):
            read = Reading(match, text, anchor, tense)
            with suppress(ValueError, OverflowError):  # 31 February, 9999 years ago.
                if days := rule.resolve(read):
                    found.append(Period(*days, match.span(), relative=not read("year")))
    periods: list[Period] = []
    for period in sorted(found, key=lambda period: (period.span[0], -period.span[1])):
        if not periods or period.span[0] >= periods[-1].span[1]:
            periods.append(period)
    return periods


def find_periods(text: str, anchor: date, *, tense: Tense | None = None) -> list[Period]:
    """The periods that a text names, in order, as said on the day `anchor`.

    `tense` says which way "on Friday" or "in June" points. Without it the sentence's own verbs
    decide, and the past wins a tie.
    """
    words = split(text)
    if _DIGITS.search(text):
        words.append(FOUR_DIGITS.encode())
    if not (present := TRIGGERS.intersection(words)):
        return []
    folded = text.translate(FOLD)
    rules = [rule for rule in RULES if not rule.triggers.isdisjoint(present)]
    periods: list[Period] = []
    for found in _expressions(text, folded, rules, anchor, tense):
        with suppress(ValueError, OverflowError):
            period = modified(found, folded, anchor)
            while periods and periods[-1].span[1] > period.span[0]:
                periods.pop()  # The "last week" of "last week before 9 June".
            joined = periods and JOINER.fullmatch(folded, periods[-1].span[1], period.span[0])
            if joined and (opener := just_before(OPENER, folded, periods[-1].span[0])):
                period = joined_range(periods.pop(), period, opener.start())
            periods.append(period)
    return periods


def find_period(text: str, anchor: date, *, tense: Tense | None = None) -> Period | None:
    """The first of `find_periods`, if any."""
    return next(iter(find_periods(text, anchor, tense=tense)), None)


def has_time_words(text: str) -> bool:
    """Whether a text places something in time, however vaguely."""
    words = split(text)
    if not _VAGUE_WORDS.isdisjoint(words):
        return True
    if not _VAGUE_TRIGGERS.isdisjoint(words) and _VAGUE.search(text.translate(FOLD)):
        return True
    return bool(_CLOCK.search(text) or find_periods(text, _ANY_DAY))
