"""English time expressions, resolved to spans of days.

This runs on every recall and on every turn of a user who loads, so it is a word gate and a few
precompiled patterns. dateparser's search takes milliseconds per text, finds dates in ordinary
words ("may", "sat"), and returns instants where we need periods.

Weeks start on Monday. Seasons are those of the northern hemisphere.
"""

import re
import string
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from importlib.resources import files
from typing import Literal, NamedTuple

from dateutil.relativedelta import relativedelta

Tense = Literal["past", "future"]


@dataclass(frozen=True, slots=True)
class Period:
    """The days that an expression names, both ends included."""

    start: date
    end: date
    span: tuple[int, int]
    """Where the expression stands in the text."""
    relative: bool
    """Whether it took the anchor to resolve it."""


def _any(options: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(options, key=len, reverse=True))})"


def _numbered(words: str, first: int = 1, step: int = 1) -> dict[str, int]:
    return {word: first + index * step for index, word in enumerate(words.split())}


_DATA = tomllib.loads(files(__package__).joinpath("dates.toml").read_text(encoding="utf-8"))
_MONTHS = _numbered(_DATA["months"]) | _numbered(_DATA["short_months"]) | {"sept": 9}
_WEEKDAYS = _numbered(_DATA["weekdays"], 0)
_CARDINALS, _TENS = _numbered(_DATA["cardinals"]), _numbered(_DATA["tens"], 20, 10)
_ORDINALS = _numbered(_DATA["ordinals"]) | {"twentieth": 20, "thirtieth": 30}
_NUMBERS = _CARDINALS | _TENS | _ORDINALS
_DAYS_IN = {"day": 1, "night": 1, "week": 7, "weekend": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "year": 12, "decade": 120}
_UNITS = [*_DAYS_IN, *_MONTHS_IN]
_WINDOW = 100  # How far from an expression its modifiers and tense cues are looked for.

_SPELT = rf"(?:{_any(_TENS)}(?: {_any(list(_CARDINALS)[:9])})?|{_any(_CARDINALS)})"
_AMOUNT = rf"(?P<n>\d{{1,4}}|{_SPELT}|(?:a )?(?:couple(?: of)?|few)|several|an?)"
_UNIT = rf"(?P<unit>{_any(_UNITS)})s?"
_NO_MEASURE = rf"(?![.,:]\d|%| {_any(_DATA['measures'].split())}\b)"
_YEAR = (
    rf"(?P<year>(?:19|2[01])\d\d|(?:nineteen|twenty) (?=\w+(?:ty|teen)\b|ten|eleven|twelve){_SPELT}"
    rf"|two thousand(?: and)? {_SPELT})\b{_NO_MEASURE}"
)
_DAY = rf"(?P<day>\d\d?(?:st|nd|rd|th)?|(?:twenty |thirty )?{_any(_ORDINALS)})\b{_NO_MEASURE}"
_MONTH = rf"(?P<month>{_any(_MONTHS)})\b"
_IN_YEAR = rf"(?:\.?,? ?(?:of |in )?(?:{_YEAR}|(?P<which_year>last|this|next) year))?"
_WHICH = r"(?P<which>last|this past|this coming|this|next|previous|coming)"
_WEEKDAY = rf"(?P<weekday>{_any(_WEEKDAYS)})"
_STEPS = {"last": -1, "this past": -1, "previous": -1, "this": 0}  # The others look ahead.

# A bare month, season or year is a date only after a word like these.
_LEAD = re.compile(
    r"\b(?:in|since|during|until|till|through|throughout|early|mid|late|between|from|around|by"
    r"|before|after|year|(?:start|beginning|middle|end|weeks?|weekend|half|month|as) of)(?: the)? $"
)
_PART = re.compile(
    r"\b(?:the )?(?:(?P<nth>first|second|third|fourth|last|final) (?P<unit>weekend|week|half) of"
    r"|(?P<third>early|mid|late|(?:start|beginning|middle|end)(?= of))(?: of| in)?)(?: the)? $"
)
_OFFSET = re.compile(
    rf"\b(?:(?:the |last )?{_WEEKDAY}|(?:the|{_AMOUNT}) {_UNIT}) (?P<side>before|after|from) $"
)
_SINCE = re.compile(r"\bsince (?:the )?$")
_OPENER = re.compile(r"\b(?:between|from) (?:the )?$")
_JOINER = re.compile(r" (?:and|to|until|till|through) (?:the )?")
_RANGE_SO_FAR = re.compile(
    rf"\b(?:between|from) .{{0,24}}(?:{_any([*_MONTHS, *_DATA['seasons']])}|\d{{4}}) (?:and|to) $"
)
_FUTURE = re.compile(rf"\b{_any(_DATA['future_cues'])}\b")
_PAST = re.compile(rf"\b{_any(_DATA['past_cues'])}\b")
_SENTENCE_END = re.compile(r"[.!?;\n]| but ")
_VAGUE = re.compile(
    rf"\b(?:{_any(_DATA['vague_phrases'])}"
    rf"|(?:{_AMOUNT}|for|many) (?:{_any(_UNITS)}|hour|minute)s"
    rf"|(?:for|in|after) (?:about |over |almost )?(?:an?|one|1) (?:{_any(_UNITS)}|hour))\b"
)
_VAGUE_WORDS = frozenset(f"{_DATA['vague']} {'s '.join(_WEEKDAYS)}s".encode().split())
_VAGUE_TRIGGERS = frozenset(
    f"{_DATA['vague_triggers']} {' '.join(_UNITS)} {'s '.join(_UNITS)}s".encode().split()
)
_CLOCK = re.compile(r"[0-9](?: ?[apAP]\.?[mM]|:[0-5][0-9])\b")
_ANY_DAY = date(2000, 1, 1)
# Folding keeps every offset, which `str.lower` does not.
_FOLD = str.maketrans(string.ascii_uppercase + "-’\u00a0", string.ascii_lowercase + " ' ")
_SPLIT = bytes(
    byte if chr(byte) in string.ascii_lowercase + string.digits else 32 for byte in range(256)
)
_DIGITS = re.compile(r"[0-9][0-9][0-9][0-9]")


class _Reading(NamedTuple):
    """One match, and what it is read against."""

    match: re.Match[str]
    original: str
    anchor: date
    tense: Tense | None

    def __call__(self, group: str) -> str:
        return self.match.groupdict().get(group) or ""

    @property
    def ahead(self) -> bool:
        if self.tense:
            return self.tense == "future"
        text, (start, end) = self.match.string, self.match.span()
        before = _SENTENCE_END.split(text[max(0, start - _WINDOW) : start])[-1]
        sentence = f"{before} {_SENTENCE_END.split(text[end : end + _WINDOW])[0]}"
        if _PAST.search(_FUTURE.sub("", sentence)) or _before(_SINCE, text, start):
            return False
        return bool(_FUTURE.search(sentence))

    @property
    def led(self) -> bool:
        text, start = self.match.string, self.match.start()
        return bool(_before(_LEAD, text, start) or _before(_RANGE_SO_FAR, text, start))


_Days = tuple[date, date]


def _words(text: str) -> list[bytes]:
    """Split as bytes, which is several times faster than any regular expression."""
    return text.encode("ascii", "replace").lower().translate(_SPLIT).split()


def _before(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, position - 40), position)


def _number(words: str) -> int:
    if words[0].isdigit():
        return int(words.rstrip("stndrh"))
    return sum(_NUMBERS.get(word, 0) for word in words.split())


def _amount(words: str) -> tuple[int, int]:
    least, most = _DATA["amounts"].get(words.removeprefix("a ").removesuffix(" of"), (0, 0))
    return (least, most) if most else (_number(words), _number(words))


def _year(words: str) -> int:
    century, _, rest = words.partition(" ")
    return (1900 if century == "nineteen" else 2000) + _number(rest) if rest else int(words)


def _shift(day: date, unit: str, count: int) -> date:
    if unit in _DAYS_IN:
        return day + timedelta(_DAYS_IN[unit] * count)
    return day + relativedelta(months=_MONTHS_IN[unit] * count)


def _months(year: int, month: int, count: int = 1) -> _Days:
    start = date(year, month, 1)
    return start, start + relativedelta(months=count, days=-1)


def _whole(day: date, unit: str) -> _Days:
    """The calendar unit that holds a day."""
    if unit in _MONTHS_IN:
        return _months(day.year, day.month) if unit == "month" else _months(day.year, 1, 12)
    if _DAYS_IN[unit] == 1:
        return day, day
    monday = day - timedelta(day.weekday())
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)


def _yearly(read: _Reading, in_year: Callable[[int], _Days]) -> _Days:
    """Choose the year of a day, month or season."""
    anchor, which = read.anchor, read("which")
    if read("year"):
        return in_year(_year(read("year")))
    if read("which_year"):
        return in_year(anchor.year + _STEPS.get(read("which_year"), 1))
    options = []
    for year in range(anchor.year - 4, anchor.year + 5):  # Wide enough for 29 February.
        with suppress(ValueError):
            options.append(in_year(year))
    if which == "this":
        return min(options, key=lambda days: max(days[0] - anchor, anchor - days[1]))
    if _STEPS.get(which, 1) > 0 if which else read.ahead:
        return min(days for days in options if (days[0] > anchor if which else days[1] >= anchor))
    return max(days for days in options if (days[1] < anchor if which else days[0] <= anchor))


def _named_day(read: _Reading) -> _Days:
    return _whole(read.anchor + timedelta(_DATA["days"][read("name")]), "day")


def _iso(read: _Reading) -> _Days:
    return _whole(date(int(read("year")), int(read("month")), int(read("day"))), "day")


def _calendar_day(read: _Reading) -> _Days | None:
    month, day = _MONTHS[read("month")], _number(read("day"))
    # In "you may first ask" and "these 2 may help", the month is a verb.
    if read("month") in ("may", "march", "mar") and not (read("year") or read("of") or read.led):
        start = read.match.start()
        capital = read.original[read.match.start("month")].isupper()
        on = read.match.string.endswith(("on ", "is ", "for "), 0, start)
        if not (capital or on or (read("day")[0].isdigit() and read("day")[-1].isalpha())):
            return None
    return _yearly(read, lambda year: _whole(date(year, month, day), "day"))


def _month_or_season(read: _Reading) -> _Days | None:
    name, text = read("month") or read("season"), read.match.string
    if not (read("year") or read("which_year")):
        if not (read("which") or read.led) or text.startswith("'s", read.match.end()):
            return None
        if (
            name == "may"
            and read("which") == "this"
            and "May" not in read.original[slice(*read.match.span())]
        ):
            return None
        # "A letter from April" is from a person, unless a range follows.
        by_person = text.endswith(("from ", "by ", "after ", "around "), 0, read.match.start())
        if by_person and name in _DATA["names"] and not _JOINER.match(text, read.match.end()):
            return None
    first, count = (_MONTHS[name], 1) if read("month") else (_DATA["seasons"][name], 3)
    return _yearly(read, lambda year: _months(year, first, count))


def _bare_year(read: _Reading) -> _Days | None:
    return _months(_year(read("year")), 1, 12) if read.led else None


def _weekday(read: _Reading) -> _Days:
    anchor, step = read.anchor, _STEPS.get(read("which"), 1)
    gap = _WEEKDAYS[read("weekday")] - anchor.weekday()
    if week := read("week") or read("week_after"):
        return _whole(anchor + timedelta(gap + 7 * _STEPS.get(week, 1)), "day")
    if read("which") and step:
        return _whole(anchor + timedelta(step * (step * gap % 7 or 7)), "day")
    if read("which") and not _is_past(read):
        return _whole(anchor + timedelta(gap % 7), "day")
    return _whole(anchor + timedelta((gap % 7 or 7) if read.ahead else -(-gap % 7)), "day")


def _is_past(read: _Reading) -> bool:
    """Whether "this Friday" or "this weekend" looks back, which takes a positive sign."""
    if read.tense:
        return read.tense == "past"
    start, end = read.match.span()
    nearby = read.match.string[max(0, start - _WINDOW // 2) : end + _WINDOW // 2]
    return not read.ahead and bool(_PAST.search(nearby))


def _calendar_unit(read: _Reading) -> _Days | None:
    unit, which = read("unit"), read("which")
    step = _STEPS.get(which, 1)
    if unit == "weekend" and read.anchor.weekday() < 5:
        if not which:
            step = 0 if read.ahead else -1
        elif step == 0 or "coming" in which:
            step = -1 if _is_past(read) else 0
    elif not which:
        step = 0
    return _whole(_shift(read.anchor, unit, step), unit)


def _distance(read: _Reading) -> _Days | None:
    """Three weeks ago, in two days."""
    unit, (least, most) = read("unit"), _amount(read("n"))
    if not read("ago") and _is_past(read):
        return None  # "I read it in two days" is a duration.
    first, last = (-most, -least) if read("ago") else (least, most)
    start, end = _shift(read.anchor, unit, first), _shift(read.anchor, unit, last)
    return _whole(start, unit)[0], _whole(end, unit)[1]


def _stretch(read: _Reading) -> _Days:
    """The past two weeks, the next few days."""
    count = _amount(read("n"))[1] if read("n") else 1
    other = _shift(
        read.anchor, read("unit"), count if read("way") in ("next", "coming") else -count
    )
    return min(other, read.anchor), max(other, read.anchor)


class _Rule(NamedTuple):
    triggers: frozenset[bytes]
    pattern: re.Pattern[str]
    resolve: Callable[[_Reading], _Days | None]


def _rule(words: Iterable[str], pattern: str, resolve: Callable[[_Reading], _Days | None]) -> _Rule:
    triggers = frozenset(word.encode() for word in words)
    return _Rule(triggers, re.compile(rf"\b{pattern}\b", re.ASCII), resolve)


_UNIT_WORDS = _UNITS + [f"{unit}s" for unit in _UNITS]
_FOUR_DIGITS = "0000"  # Stands for any year among the trigger words.
_NOT_OF = r"(?! of\b)"  # "The last week of August" is not last week.
_RULES = (
    _rule(
        ["yesterday", "today", "tonight", "tomorrow", "night", "morning", "afternoon", "evening"],
        rf"(?:the (?=day|night))?(?P<name>{_any(_DATA['days'])})",
        _named_day,
    ),
    _rule([_FOUR_DIGITS], r"(?P<year>\d{4})[ /](?P<month>\d\d)[ /](?P<day>\d\d)(?:t\d\d)?", _iso),
    _rule(
        _MONTHS,
        rf"(?:{_WEEKDAY},? )?(?:the )?{_DAY} ?(?P<of>of )?{_MONTH}{_IN_YEAR}",
        _calendar_day,
    ),
    _rule(_MONTHS, rf"(?:{_WEEKDAY},? )?{_MONTH}\.? (?P<of>the )?{_DAY}{_IN_YEAR}", _calendar_day),
    _rule(
        [*_MONTHS, *_DATA["seasons"]],
        rf"(?:{_WHICH} )?(?:{_MONTH}|(?P<season>{_any(_DATA['seasons'])})){_IN_YEAR}",
        _month_or_season,
    ),
    _rule([_FOUR_DIGITS, "nineteen", "twenty", "thousand"], _YEAR, _bare_year),
    _rule(
        _WEEKDAYS,
        rf"(?:(?P<week>last|this|next) week,? (?:on )?|{_WHICH} )?{_WEEKDAY}(?: (?:of )?(?P<week_after>last|this|next) week)?",
        _weekday,
    ),
    _rule(_UNITS, rf"{_WHICH} (?P<unit>weekend|week|month|year){_NOT_OF}", _calendar_unit),
    _rule(
        ["weekend"],
        rf"(?:over|at|on|during|for) the (?P<unit>weekend){_NOT_OF}(?! before| after)",
        _calendar_unit,
    ),
    _rule(
        _UNITS, r"(?<=[dt] of )the (?P<unit>week|month|year)(?! of| before| after)", _calendar_unit
    ),
    _rule(
        ["ago", "back"], rf"{_AMOUNT} (?:and a half )?{_UNIT} (?P<ago>ago|back(?! to\b))", _distance
    ),
    _rule(_UNIT_WORDS, rf"in (?:about |around )?{_AMOUNT} {_UNIT}", _distance),
    _rule(["now"], rf"{_AMOUNT} {_UNIT} from now", _distance),
    _rule(
        _UNIT_WORDS,
        rf"(?:the|these) (?P<way>past|last|next|coming) (?:{_AMOUNT} )?(?!night|day\b|weekend){_UNIT}{_NOT_OF}",
        _stretch,
    ),
    _rule(_UNIT_WORDS, rf"(?P<way>past|last|next) (?!an? ){_AMOUNT} {_UNIT}{_NOT_OF}", _stretch),
)
_TRIGGERS = frozenset().union(*(rule.triggers for rule in _RULES))


def _part(match: re.Match[str], start: date, end: date) -> _Days:
    """Early June, the last week of August."""
    days = (end - start).days + 1
    if match["third"]:
        index = {"mid": 1, "middle": 1, "late": 2, "end": 2}.get(match["third"], 0)
        first, last = days * index // 3, days * (index + 1) // 3 - 1
    else:
        index = _ORDINALS.get(match["nth"], 0) - 1
        size = days // 2 if match["unit"] == "half" else 7
        first = days - size if index < 0 else index * size
        last = first + size - 1
        if match["unit"] == "weekend":
            first += (5 - start.weekday() - first) % 7
            last = first + 1
    if not 0 <= first <= last <= days:
        return start, end
    return start + timedelta(first), start + timedelta(last)


def _offset(match: re.Match[str], start: date, end: date) -> _Days:
    """The week before a date, the Friday after it, two days before it."""
    sign, edge = (-1, start) if match["side"] == "before" else (1, end)
    if match["weekday"]:
        gap = sign * (_WEEKDAYS[match["weekday"]] - edge.weekday()) % 7 or 7
        return _whole(edge + timedelta(sign * gap), "day")
    unit = match["unit"]
    if match["n"] or unit == "weekend":
        counts = _amount(match["n"] or "a")
        if unit == "weekend" and sign > 0 and edge.weekday() < 5:
            counts = (counts[0] - 1, counts[1] - 1)
        first, last = sorted(_shift(edge, unit, sign * count) for count in counts)
        return _whole(first, unit)[0], _whole(last, unit)[1]
    first, last = sorted((edge + timedelta(sign), _shift(edge, unit, sign)))
    return first, last


def _modified(period: Period, text: str, anchor: date) -> Period:
    """Apply the words that stand before an expression."""
    for pattern, apply in ((_PART, _part), (_OFFSET, _offset)):
        if match := _before(pattern, text, period.span[0]):
            start, end = apply(match, period.start, period.end)
            period = Period(start, end, (match.start(), period.span[1]), period.relative)
    if (match := _before(_SINCE, text, period.span[0])) and period.start <= anchor:
        return replace(period, end=anchor, span=(match.start(), period.span[1]))
    return period


def _expressions(
    text: str, folded: str, rules: list[_Rule], anchor: date, tense: Tense | None
) -> list[Period]:
    """Every match of the rules, in order. Of two that overlap, the first and longest stays."""
    found = []
    for rule in rules:
        for match in rule.pattern.finditer(folded):
            read = _Reading(match, text, anchor, tense)
            with suppress(ValueError, OverflowError):  # 31 February, 9999 years ago.
                if days := rule.resolve(read):
                    found.append(Period(*days, match.span(), relative=not read("year")))
    periods: list[Period] = []
    for period in sorted(found, key=lambda period: (period.span[0], -period.span[1])):
        if not periods or period.span[0] >= periods[-1].span[1]:
            periods.append(period)
    return periods


def _range(first: Period, second: Period, opener: int) -> Period:
    """Join two ends. One that names no year takes it from the other."""
    start, end = first.start, second.end
    if first.relative and not second.relative:
        start += relativedelta(year=end.year)
        start -= relativedelta(years=start > end)
    elif second.relative and (not first.relative or end < start):
        end += relativedelta(year=start.year)
        end += relativedelta(years=end < start)
    span = (opener, second.span[1])
    return Period(min(start, end), max(start, end), span, first.relative and second.relative)


def find_periods(text: str, anchor: date, *, tense: Tense | None = None) -> list[Period]:
    """The periods that a text names, in order, as said on the day `anchor`.

    `tense` says which way "on Friday" or "in June" points. Without it the sentence's own verbs
    decide, and the past wins a tie.
    """
    words = _words(text)
    if _DIGITS.search(text):
        words.append(_FOUR_DIGITS.encode())
    if not (present := _TRIGGERS.intersection(words)):
        return []
    folded = text.translate(_FOLD)
    rules = [rule for rule in _RULES if not rule.triggers.isdisjoint(present)]
    periods: list[Period] = []
    for found in _expressions(text, folded, rules, anchor, tense):
        with suppress(ValueError, OverflowError):
            period = _modified(found, folded, anchor)
            while periods and periods[-1].span[1] > period.span[0]:
                periods.pop()  # The "last week" of "last week before 9 June".
            joined = periods and _JOINER.fullmatch(folded, periods[-1].span[1], period.span[0])
            if joined and (opener := _before(_OPENER, folded, periods[-1].span[0])):
                period = _range(periods.pop(), period, opener.start())
            periods.append(period)
    return periods


def find_period(text: str, anchor: date, *, tense: Tense | None = None) -> Period | None:
    """The first of `find_periods`, if any."""
    return next(iter(find_periods(text, anchor, tense=tense)), None)


def has_time_words(text: str) -> bool:
    """Whether a text places something in time, however vaguely."""
    words = _words(text)
    if not _VAGUE_WORDS.isdisjoint(words):
        return True
    if not _VAGUE_TRIGGERS.isdisjoint(words) and _VAGUE.search(text.translate(_FOLD)):
        return True
    return bool(_CLOCK.search(text) or find_periods(text, _ANY_DAY))
