"""The periods that English text names. As a guess, a period rewards and never filters."""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBER = {
    form: number for number, name in enumerate(_MONTHS, 1) for form in (name, name[:3], name[:4])
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {"a": 1, "a few": 3} | {name: number for number, name in enumerate(_NUMBERS, 1)}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1}
_NEAR_DAYS |= {"day after tomorrow": 2, "tomorrow": 1}
_STEPS = {"last": -1, "this": 0, "next": 1, "coming": 1}

# "may" is a month only where it cannot be the verb.
_MAY = "(?-i:May)|may(?! [a-z])|(?<=in )may"
_MONTH = rf"(?P<month>{'|'.join(m for m in _MONTH_NUMBER if m != 'may')}|{_MAY})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_UP_TO_DAY = r"(?:-| to )(?P<last>\d\d?)(?:st|nd|rd|th)?(?![:-])"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_LEAD = "(?P<lead>in|during|of|last|this|next|early|late|mid)[ -]"  # "2048" alone is no date
_HINTS = {*_MONTH_NUMBER, *_WEEKDAYS, *("today", "tonight", "yesterday", "tomorrow", "night")}
_HINTS |= {
    "morning",
    "afternoon",
    "evening",
    "weekend",
    *_UNIT_DAYS,
    *(f"{u}s" for u in _UNIT_DAYS),
}
_WORD, _ANY_YEAR = re.compile("[a-z]+"), re.compile(_YEAR)
_BETWEEN = re.compile(r"\b(?:between|from) (.{1,20}?) (?:and|to|until) (.{1,24})", re.IGNORECASE)
_AHEAD = re.compile(
    r"\b(will|going to|(up)?coming|plan(s|ned|ning)?|scheduled|due|booked)\b|'ll", re.I
)
_PRESENT = re.compile(r"\b(is|are|am|do|does|can|should)\b|(what|it)'s", re.IGNORECASE)
_ARRANGED = re.compile(r"\b(booked|scheduled|planned) for\b", re.IGNORECASE)
_JOTTED_WORDS = 10  # "Dentist on Friday" has no verb to tell its tense
_PAST_VERB = re.compile(r"\b(\w\w+ed|went|met|saw|took|got|made|bought|paid|left|sent|ran)\b", re.I)
# In "the week before 9 May", that day is still the best guess, since it is told of then.
_EDGE = re.compile(
    r"(?P<unit>(day|week|end|night|month)s? )?\b(?P<side>since|after|before) $", re.I
)
_BEHIND = re.compile(r"\b(did|was|were|had|happened)\b", re.IGNORECASE)


class Period(NamedTuple):
    start: float
    end: float


class Days(NamedTuple):
    first: date
    length: int

    def period(self, zone: tzinfo | None) -> Period:
        """With no zone, in the machine's."""
        ends = self.first, self.first + timedelta(self.length)
        return Period(*(datetime.combine(day, time(), zone).timestamp() for day in ends))


class Mention(NamedTuple):
    days: Days
    start: int
    """Where in the text."""
    end: int


def mentions(text: str, now: float, zone: tzinfo | None, *, note: bool = False) -> list[Mention]:
    """The most exact first, as read at `now`. A query looks back unless it says otherwise."""
    if _HINTS.isdisjoint(_WORD.findall(text.lower())) and not _ANY_YEAR.search(text):
        return []
    found: list[Mention] = []
    with suppress(ValueError, OverflowError, OSError):  # no calendar holds that time
        today = datetime.fromtimestamp(now, zone).date()
        found += _between(text, today)
        scanned = _scan(text, today, _tense(text, note), found)
        found += scanned if note else [_opened(mention, text, today) for mention in scanned]
    return [mention for mention in found if 1000 < mention.days.first.year < 9000]


def _tense(text: str, note: bool = False) -> int:
    """Whether a date with no year lies ahead (1), behind (-1) or on the nearer side (0)."""
    if _BEHIND.search(text) and not _ARRANGED.search(text):
        return -1
    if _AHEAD.search(text):
        return 1
    jotted = note and len(text.split()) <= _JOTTED_WORDS and not _PAST_VERB.search(text)
    return 0 if jotted or _PRESENT.search(text) else -1


def _opened(mention: Mention, text: str, today: date) -> Mention:
    """With "since", "after" or "before" in front, it is the edge of a longer period."""
    if not (edge := _EDGE.search(text[: mention.start])) or edge["unit"]:
        return mention
    first, length = mention.days
    if edge["side"].lower() == "before":
        return Mention(Days(first - timedelta(365), 365), edge.start(), mention.end)
    first += timedelta(length if edge["side"].lower() == "after" else 0)
    return Mention(Days(first, max(1, (today - first).days + 1)), edge.start(), mention.end)


def _scan(text: str, today: date, tense: int, taken: list[Mention]) -> list[Mention]:
    found: list[Mention] = []
    for pattern, read in _FORMS:
        for match in pattern.finditer(text):
            if not any(m.start < match.end() and match.start() < m.end for m in taken + found):
                parts = {name: part.lower() for name, part in match.groupdict().items() if part}
                with suppress(ValueError):  # 31 February
                    found.append(Mention(read(parts, today, tense), *match.span()))
    return found


def _between(text: str, today: date) -> list[Mention]:
    """In "between 3 and 9 May 2023", the first date takes what it lacks from the second."""
    ends = _BETWEEN.search(text)
    if not (ends and (last := _scan(f"in {ends[2]}", today, _tense(text), []))):
        return []
    until = last[0].days.first + timedelta(last[0].days.length - 1)
    for phrase in (f"in {ends[1]}", f"{ends[1]} {_MONTHS[until.month - 1].title()}"):
        if (first := _scan(phrase, until, -1, [])) and (day := first[0].days.first) <= until:
            end = ends.start(2) + last[0].end - len("in ")
            return [Mention(Days(day, (until - day).days + 1), ends.start(), end)]
    return []


def _calendar(parts: dict[str, str], today: date, tense: int) -> Days:
    day, name = int(parts.get("day", 0)), parts.get("month")
    month = (_MONTH_NUMBER.get(name) or int(name)) if name else 0
    if "year" in parts:
        year = int(parts["year"])
    else:
        ahead = (month - today.month) * 31 + (day - today.day if day else 0)  # roughly, in days
        tense = _STEPS.get(parts.get("lead", ""), tense)
        if parts.get("lead") in ("last", "next") and not ahead:
            year = today.year + tense
        elif tense:
            year = today.year + tense * (ahead * tense < 0)
        else:
            year = today.year - round(ahead / 372)
    first = date(year, month or 1, day or 1)
    if not name:
        return Days(first, (date(year + 1, 1, 1) - first).days)
    days = max(1, int(parts.get("last", day)) - day + 1)
    return Days(first, days if day else monthrange(year, month)[1])


def _counted(parts: dict[str, str], today: date, tense: int) -> Days:
    unit = _UNIT_DAYS[parts["unit"]]
    days = (_COUNTS.get(parts["count"]) or int(parts["count"])) * unit
    if parts["way"] in ("ago", "in"):  # "two weeks ago" is meant to the nearest week
        return Days(today + timedelta((days if parts["way"] == "in" else -days) - unit // 2), unit)
    return Days(today if parts["way"] == "next" else today - timedelta(days), days + 1)


def _near(parts: dict[str, str], today: date, tense: int) -> Days:
    return Days(today + timedelta(_NEAR_DAYS.get(parts["near"], 0)), 1)


def _weekday(parts: dict[str, str], today: date, tense: int) -> Days:
    ahead = (_WEEKDAYS.index(parts["weekday"]) - today.weekday()) % 7
    if parts["which"] == "last" or (parts["which"] != "next" and tense < 0):
        return Days(today + timedelta(ahead - 7), 1)
    return Days(today + timedelta(ahead or 7 * (parts["which"] == "next")), 1)


def _relative(parts: dict[str, str], today: date, tense: int) -> Days:
    unit, step = parts["period"], _STEPS.get(parts["which"], -1)
    if parts["which"] == "past" and unit != "weekend":
        return Days(today - timedelta(_UNIT_DAYS[unit]), _UNIT_DAYS[unit] + 1)
    if unit == "year":
        return _calendar({"year": str(today.year + step)}, today, tense)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + step, 12)
        return _calendar({"year": str(year), "month": str(month + 1)}, today, tense)
    monday = today + timedelta(7 * step - today.weekday())
    return Days(monday, 7) if unit == "week" else Days(monday + timedelta(5), 2)


_Reader = Callable[[dict[str, str], date, int], Days]
_PATTERNS: list[tuple[str, _Reader]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d)(?:T\d+)?)?", _calendar),
    (rf"{_MONTH} {_DAY}{_UP_TO_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"{_LEAD}{_MONTH}", _calendar),
    (rf"{_LEAD}{_YEAR}", _calendar),
    (rf"{_COUNT} {_UNIT} (?P<way>ago)", _counted),
    (rf"(?P<way>last|past|next|in) {_COUNT} {_UNIT}", _counted),
    (rf"(?P<near>{'|'.join(_NEAR_DAYS)}|today|tonight|this (?:morning|afternoon|evening))", _near),
    (rf"(?P<which>last|on|this|next) (?P<weekday>{'|'.join(_WEEKDAYS)})\b(?! of)", _weekday),
    (
        r"(?P<which>last|this|past|next|coming) (?P<period>weekend|week|month|year)\b(?! of)",
        _relative,
    ),
]
_FORMS = [(re.compile(rf"\b{pattern}\b", re.IGNORECASE), read) for pattern, read in _PATTERNS]
