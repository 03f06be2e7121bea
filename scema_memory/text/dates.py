"""The period that an English query names, in UTC. As a guess, it rewards and never filters."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from scema_memory.text.times import DAY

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

_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBER)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_LEAD = "(?:in|during|of|last|this|early|late|mid)[ -]"  # "may" and "2048" alone are no dates
_CALENDAR = [
    re.compile(rf"\b{pattern}\b")
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d))?",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_LEAD}{_MONTH}",
        rf"{_LEAD}{_YEAR}",
    )
]
_RELATIVE = re.compile(
    r"\b(?:(?P<before>day before yesterday)|(?P<yesterday>yesterday|last night)"
    r"|today|tonight|this (?:morning|afternoon|evening)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    r"|(?P<which>last|this|past) (?P<period>weekend|week|month|year))\b(?! of)"
)
_BETWEEN = re.compile(r"\b(?:between|from) (.{1,20}?) (?:and|to|until) (.{1,24})")
_AGO = re.compile(rf"\b{_COUNT} {_UNIT} ago\b")
_LATEST = re.compile(rf"\b(?:last|past) {_COUNT} {_UNIT}\b")
_HINTS = {
    *_MONTH_NUMBER,
    *_WEEKDAYS,
    *("today", "tonight", "yesterday", "this", "last", "past", "ago"),
}
_WORD = re.compile(r"[a-z]+|\d")


class Period(NamedTuple):
    start: float
    end: float


def named_period(query: str, now: float) -> Period | None:
    query = query.lower()
    if not any(word in _HINTS or word.isdigit() for word in _WORD.findall(query)):
        return None
    today = datetime.fromtimestamp(now, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    if (ends := _BETWEEN.search(query)) and (last := _calendar_date(f"in {ends[2]}", today)):
        # "between 3 and 9 May 2023": the first date takes what it lacks from the second.
        until = datetime.fromtimestamp(last.end - 1, UTC)
        first = _calendar_date(f"in {ends[1]}", until) or _calendar_date(
            f"{ends[1]} {_MONTHS[until.month - 1]}", until
        )
        if first and first.start < last.end:
            return Period(first.start, last.end)
    if period := _calendar_date(query, today):
        return period
    return _counted_period(query, today.timestamp()) or _relative_period(query, today)


def _calendar_date(text: str, today: datetime) -> Period | None:
    for pattern in _CALENDAR:
        if found := pattern.search(text):
            with suppress(ValueError):  # 31 February
                return _calendar_period(found.groupdict(), today)
    return None


def _days(first: float, count: float) -> Period:
    return Period(first, first + count * DAY)


def _calendar_period(parts: dict[str, str | None], today: datetime) -> Period:
    name, day = parts.get("month"), int(parts.get("day") or 0)
    month = (_MONTH_NUMBER.get(name) or int(name)) if name else 0
    # With no year, the latest such date that has begun.
    year = int(parts.get("year") or today.year - ((month, day) > (today.month, today.day)))
    first = datetime(year, month or 1, day or 1, tzinfo=UTC).timestamp()
    return _days(first, 1 if day else monthrange(year, month)[1] if month else 366)


def _counted_period(query: str, midnight: float) -> Period | None:
    found = _AGO.search(query) or _LATEST.search(query)
    if not found:
        return None
    unit = _UNIT_DAYS[found["unit"]]
    back = (_COUNTS.get(found["count"]) or int(found["count"])) * unit
    if found.re is _AGO:  # "two weeks ago" is meant to the nearest week
        return _days(midnight - (back + unit // 2) * DAY, unit)
    return _days(midnight - back * DAY, back + 1)


def _relative_period(query: str, today: datetime) -> Period | None:
    found = _RELATIVE.search(query)
    if not found:
        return None
    back, days = 2 if found["before"] else 1 if found["yesterday"] else 0, 1
    if found["weekday"]:
        back = (today.weekday() - _WEEKDAYS.index(found["weekday"])) % 7 or 7
    elif found["period"] == "weekend":
        back, days = today.weekday() + 2 if found["which"] != "this" else today.weekday() - 5, 2
    elif period := found["period"]:
        into = {"week": today.weekday(), "month": today.day - 1}.get(
            period, today.timetuple().tm_yday - 1
        )
        length = _UNIT_DAYS[period] + (period == "month")
        back, days = {
            "this": (into, into + 1),
            "last": (into + length, length),
            "past": (length, length + 1),
        }[found["which"]]
    return _days(today.timestamp() - back * DAY, days)
