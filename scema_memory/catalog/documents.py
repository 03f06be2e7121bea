"""What the index and the ranking need of a memory, whatever the model.

The fold works it out once and stores it, so that neither parses a record or reads a text. A field
that is added to `Facts` or `Passage` becomes a column of the catalog and reaches every signal.
"""

from array import array
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from scema_memory.catalog.slots import point_id
from scema_memory.errors import DamageError
from scema_memory.model import keys
from scema_memory.model.fold import Memory
from scema_memory.text.bm25 import weighted
from scema_memory.text.passages import passages
from scema_memory.text.terms import addressing, count_terms


class Passage(NamedTuple):
    point: int
    text: str
    terms: bytes
    """With their BM25 weights."""
    asks: bool
    addressing: int
    """How far it is about its listener, in per cent."""


class Facts(NamedTuple):
    ns: str
    id: str
    at: int
    changed_at: int
    last_used_at: int
    expires_at: float | None
    confidence: float
    size: int
    """Of the whole text, in bytes."""
    session: int
    """Its key, or 0."""
    names: Annotated[bytes, Field(min_length=32, max_length=32)]
    """The four keys by which a query can name it, as 64-bit integers; 0 for each that it lacks."""
    keys: bytes
    """Likewise, the keys that filters test."""
    model: str | None
    vector: bytes | None
    """The one that its writer supplied, under that model."""


class Document(NamedTuple):
    slot: int
    facts: Facts
    passages: list[Passage]
    """None once it is forgotten or superseded."""


def facts_of(memory: Memory) -> Facts:
    record = memory.record
    vector, model = memory.supplied or (None, None)
    return Facts(
        ns=record.namespace,
        id=record.id,
        at=record.at,
        changed_at=memory.changed_at,
        last_used_at=record.last_used_at,
        expires_at=record.expires_at,
        confidence=record.confidence,
        size=len(record.text.encode()),
        session=keys.key("session", record.session) if record.session else 0,
        names=array("q", [name.key for name in keys.names(record)]).tobytes(),
        keys=array("q", keys.filter_keys(record)).tobytes(),
        model=model,
        vector=vector,
    )


def searchable(memory: Memory | None) -> tuple[str, str] | None:
    """All that a memory's passages depend on."""
    return (memory.record.text, memory.record.subject) if memory and memory.indexed else None


def passages_of(slot: int, memory: Memory) -> list[Passage]:
    if not (content := searchable(memory)):
        return []
    whole, subject = content
    found = []
    for number, text in enumerate(passages(whole)):
        counts = count_terms(text, subject if number == 0 else "")
        point = point_id(slot, number)
        found.append(Passage(point, text, weighted(counts), "?" in text, addressing(counts)))
    return found


def checked_documents(stored: list[Any]) -> list[Document]:
    """From the catalog's columns, which damage may have given any type and length."""
    with suppress(ValidationError):
        documents = _documents().validate_python(stored)
        packed = [d.facts.keys for d in documents] + [p.terms for d in documents for p in d[2]]
        if not any(len(column) % 8 for column in packed):
            return documents
    raise DamageError("a memory's columns in the catalog cannot be read")


@cache
def _documents() -> TypeAdapter[list[Document]]:
    return TypeAdapter(list[Document])
