"""The one parser of times. What could be read in two ways is refused."""

import re
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from itertools import product
from numbers import Real
from typing import Any, cast

DAY = 86_400
MAX_SECONDS = 1e11  # the year 5138; read as milliseconds, 1973

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d\d?)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?)?")
_SPELT = re.compile(r"\d{4}/|(\d\d? )?[A-Za-z]{3}")
_DAYS = ("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y")
_HOURS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %z", " %H:%M:%S GMT")


def seconds(when: object) -> float:
    """Unix seconds, from a number, a `datetime`, a `date` or text. Without a zone it is UTC."""
    if isinstance(when, str):
        when = _from_text(when.strip())
    if isinstance(when, date):
        moment = when if isinstance(when, datetime) else datetime.combine(when, time())
        when = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(when, bool) or not isinstance(when, Real):
        raise ValueError(f"{reprlib.repr(when)} is not Unix seconds, a datetime or ISO 8601")
    if not -MAX_SECONDS / 2 < cast(float, when) < MAX_SECONDS:
        raise ValueError(f"{reprlib.repr(when)} is not a time in Unix seconds (milliseconds?)")
    return float(when)


def seconds_in_file(value: object) -> float:
    """Other programs also write milliseconds or finer, which their size tells apart."""
    if _NUMBER.fullmatch(text := str(value).strip()):
        number = _unambiguous(text)
        scales = (scale for scale in (1, 1e3, 1e6) if abs(number) < MAX_SECONDS * scale)
        value = number / next(scales, 1e9)
    return seconds(value)


def offset_of(when: object) -> tzinfo | None:
    """The zone that a time was given in, if any."""
    moment = _from_text(when.strip()) if isinstance(when, str) else when
    return moment.tzinfo if isinstance(moment, datetime) else None


def iso(at: float, zone: tzinfo | None = UTC) -> str:
    """A time for people; with no zone, in the machine's. One beyond any calendar is a number."""
    if not -MAX_SECONDS / 2 < at < MAX_SECONDS:
        return str(at)
    moment = datetime.fromtimestamp(at, UTC).astimezone(zone)
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def day_of(at: float, zone: tzinfo | None) -> str:
    if not -MAX_SECONDS / 2 < at < MAX_SECONDS:
        return str(at)
    return datetime.fromtimestamp(at, zone).date().isoformat()


def _from_text(text: str) -> datetime | float:
    if _NUMBER.fullmatch(text) and not (len(text) == 8 and text.isdigit()):  # else ISO's 20260131
        return _unambiguous(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    for day, hour in product(_DAYS, _HOURS) if _SPELT.match(text) else ():
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), day + hour)
    raise ValueError(f"{reprlib.repr(text)} is not an ISO 8601 time such as 2026-01-31T09:30:00Z")


def _unambiguous(digits: str) -> float:
    spreadsheet_day = 20_000 < float(digits) < 80_000
    if spreadsheet_day or _COMPACT_DATE.fullmatch(digits):
        raise ValueError(f"{digits} could be a date or Unix seconds; write it as 2026-01-31")
    return float(digits)


def first_time(candidates: Iterable[Any]) -> float | None:
    """Of values in a file that may not be times at all."""
    for candidate in filter(None, candidates):
        with suppress(ValueError):
            return seconds_in_file(candidate)
    return None
