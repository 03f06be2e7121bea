"""What the index needs of a memory, whatever the model.

The fold works it out once and stores it, so that projecting parses no record and reads no text.
"""

from array import array
from contextlib import suppress
from typing import Any, NamedTuple

from scema_memory.catalog.schema import Row, point_id
from scema_memory.errors import DamageError, InvalidInputError
from scema_memory.model import keys
from scema_memory.model.fold import Memory
from scema_memory.model.values import checked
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
    passages: int
    """In the index: none once it is forgotten or superseded."""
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


def stored_outline(facts: tuple[Any, ...], readings: list[tuple[Any, ...]]) -> Outline:
    """From the catalog's columns, which damage may have given any type and length."""
    with suppress(InvalidInputError):
        outline: Outline = checked(Outline, (facts, readings), "outline")
        known = outline.facts
        ragged = len(known.keys) % 8 or any(len(r.terms) % 8 for r in outline.readings)
        if len(readings) == known.passages and len(known.names) == 40 and not ragged:
            return outline
    raise DamageError("an outline in the catalog cannot be read")


def facts_of(row: Row) -> Facts:
    memory, record = row.memory, row.memory.record
    session = keys.key("session", record.session) if record.session else 0
    vector, model = memory.supplied or (None, None)
    return Facts(
        slot=row.slot,
        change=row.change,
        passages=row.passages if memory.indexed else 0,
        most_passages=row.most_passages,
        lines=memory.lines,
        ns=record.namespace,
        id=record.id,
        at=record.at,
        changed_at=memory.changed_at,
        last_used_at=record.last_used_at,
        expires_at=record.expires_at,
        confidence=record.confidence,
        keys=array("q", keys.filter_keys(record)).tobytes(),
        names=array("q", [session, *[name.key for name in keys.names(record)]]).tobytes(),
        model=model,
        vector=vector,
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
