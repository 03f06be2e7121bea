"""Integer stand-ins for the values that recall filters on, so that no user's text enters Qdrant."""

import re
from collections.abc import Iterator
from datetime import UTC, timedelta, tzinfo
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from typing import Any, Literal, NamedTuple

from scema_memory.model.records import Episode, MemoryRecord
from scema_memory.model.where import comparable, every_value
from scema_memory.text.dates import Days, mentions
from scema_memory.text.passages import PASSAGE_BYTES
from scema_memory.text.terms import plain

Role = Literal["named source", "named speaker", "named subject"]
"""How a name attaches to a memory. A speaker is the source of a turn in a session."""

NAME_WORD = re.compile(r"[^\W_]+")


_MOST_KEYS = 256
ANY_KEY = 1
"""All that a memory with more keys has, since each passage carries them. Every filter lets it by
in the index, and its record then decides."""


class Mention(NamedTuple):
    words: str
    key: int


def hashed(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 1


def key(field: str, value: object) -> int:
    """Equal values get equal keys, 1 and 1.0 too. All lists and objects share one key."""
    if isinstance(value, str):
        return hashed(f"{field}\0{value}".encode(errors="surrogatepass"))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hashed(f"{field}\1{[] if isinstance(value, list | dict) else value}".encode())


def metadata_field(name: str) -> str:
    return f"metadata.{name}"


def labels(record: MemoryRecord) -> Iterator[tuple[str, str]]:
    """The (field, value) pairs that the filter of that name tests for equality."""
    yield from (("tags", tag) for tag in record.tags)
    yield from ((field, v) for field in ("source", "session") if (v := getattr(record, field)))
    if isinstance(record.body, Episode):
        yield "outcome", record.body.outcome


def facets(record: MemoryRecord) -> list[tuple[str, Any]]:
    """The (field, value) pairs that a filter may test by more than equality, up to the limit."""
    values = islice(every_value(record.metadata), _MOST_KEYS + 1)
    found = [(metadata_field(path), comparable(value)) for path, value in values]
    return [*found, ("subject", record.subject.casefold())] if record.subject else found


def filter_keys(record: MemoryRecord) -> list[int]:
    pairs = [*facets(record), *islice(labels(record), _MOST_KEYS + 1)]
    return [key(*pair) for pair in pairs] if len(pairs) <= _MOST_KEYS else [ANY_KEY]


def days_told(text: str, at: float, zone: tzinfo | None) -> list[Days]:
    """The dates that a memory's text names, as read when it was written."""
    return [mention.days for mention in mentions(text[:PASSAGE_BYTES], at, zone, note=True)[:4]]


def months_told(record: MemoryRecord) -> list[int]:
    return sorted(
        {key for days in days_told(record.text, record.at, UTC) for key in month_keys(days)}
    )


def month_keys(days: Days) -> list[int]:
    """With a day to spare on either side, for any time zone. A long period has none."""
    if days.length > 366:
        return []
    reach = (days.first + timedelta(n) for n in (*range(-1, days.length, 28), days.length))
    return [key("month told", month) for month in {(day.year, day.month) for day in reach}]


def topic(subject: str, name: str | None) -> int:
    """Equal for beliefs of one subject and key, however those are spelt; 0 without a key."""
    if not name:
        return 0
    subject, name = (re.sub(r"[\s_-]+", " ", text).strip().casefold() for text in (subject, name))
    return key(f"topic\0{subject}", name)


def name_words(text: str) -> list[str]:
    return NAME_WORD.findall(plain(text).casefold())


def names(record: MemoryRecord) -> tuple[Mention, ...]:
    """How a query can name the memory: two forms of its source, then two of its subject."""
    role: Role = "named speaker" if record.session else "named source"
    return _forms(role, record.source[:200]) + _forms("named subject", record.subject[:200])


@lru_cache(maxsize=4096)
def _forms(role: Role, name: str) -> tuple[Mention, ...]:
    """In full and for short: "Ada Lovelace" is also "Ada", "repo:ledger" also "ledger"."""
    personal = role == "named speaker" and name.istitle()
    short = name.split()[0] if personal else name.rpartition(":")[2]
    forms = (" ".join(name_words(form)) for form in (name, short))
    return tuple(Mention(words, key(role, words) if words else 0) for words in forms)
