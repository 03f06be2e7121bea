"""What the index needs of a memory, whatever the model.

The fold works it out once and stores it, so that projecting parses no record and reads no text.
"""

from array import array
from typing import NamedTuple

from scema_memory.catalog.schema import Row, point_id
from scema_memory.model import keys
from scema_memory.model.fold import Memory
from scema_memory.text.bm25 import weighted
from scema_memory.text.passages import passages
from scema_memory.text.terms import addressing, count_terms


class Reading(NamedTuple):
    """One passage of a memory. The fields are columns of `passages`."""

    point: int
    text: str
    terms: bytes
    addressing: int


class Facts(NamedTuple):
    """The fields are columns of `memories`."""

    slot: int
    change: int
    most_passages: int
    lines: int
    ns: str
    id: str
    at: int
    changed_at: int
    last_used_at: int
    expires_at: float | None
    confidence: float
    keys: bytes
    """The keys that filters test, as 64-bit integers."""
    names: bytes
    """Likewise the session's key and four name keys, with 0 for each that it lacks."""
    model: str | None
    vector: bytes | None


class Outline(NamedTuple):
    facts: Facts
    readings: list[Reading]
    """Empty for a memory that is out of the index."""


def facts_of(row: Row) -> Facts:
    memory, record = row.memory, row.memory.record
    session = keys.key("session", record.session) if record.session else 0
    vector, model = memory.supplied or (None, None)
    return Facts(
        *(row.slot, row.change, row.most_passages, memory.lines, record.namespace, record.id),
        *(record.at, memory.changed_at, record.last_used_at, record.expires_at, record.confidence),
        array("q", keys.filter_keys(record)).tobytes(),
        array("q", [session, *[name.key for name in keys.names(record)]]).tobytes(),
        model,
        vector,
    )


def searchable(memory: Memory | None) -> tuple[str, str] | None:
    """All that a memory's readings depend on."""
    return (memory.record.text, memory.record.subject) if memory and memory.indexed else None


def readings_of(slot: int, memory: Memory | None) -> list[Reading]:
    if not (content := searchable(memory)):
        return []
    text, subject = content
    found = []
    for number, passage in enumerate(passages(text)):
        counts = count_terms(passage, subject if number == 0 else "")
        found.append(Reading(point_id(slot, number), passage, weighted(counts), addressing(counts)))
    return found


def outline_of(row: Row) -> Outline:
    return Outline(facts_of(row), readings_of(row.slot, row.memory))
