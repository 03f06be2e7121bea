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
from scema_memory.model.records import Belief, Counterfactual, Episode, MemoryRecord, Realisation
from scema_memory.model.values import TOOL_TAG
from scema_memory.text import cues
from scema_memory.text.bm25 import weighted
from scema_memory.text.gist import gist
from scema_memory.text.passages import PASSAGE_BYTES, passages
from scema_memory.text.terms import STOP_TERMS, changed, count_terms, distinct_terms

_NEVER = 1 << 61
_MOST_LABEL_CHARACTERS = 2000


class Passage(NamedTuple):
    point: int
    text: str
    terms: bytes
    """With their BM25 weights."""
    asks: bool
    addressing: int
    """How far it is about its listener, in per cent."""
    personal: bool
    changes: bool
    stance: bool
    timed: bool


class Facts(NamedTuple):
    ns: str
    id: str
    at: int
    changed_at: int
    last_used_at: int
    """For a pinned memory, a time that never comes."""
    expires_at: float | None
    confidence: float
    pinned: bool
    failures_in_a_row: int
    gist: int
    """Equal for memories of one kind and subject that say the same."""
    voice: int
    """Equal for those of one source and standing. Copies agree in both."""
    topic: int
    doubts: int
    """A belief's contradictions, or the failures of a procedure that keeps failing."""
    worth: float
    """What orders the memories of one kind for a brief."""
    of_a_tool: bool
    generated: bool
    """Whether it is an assistant's or a tool's turn."""
    dated: bool
    """Whether its text names a date."""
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
    months = keys.months_told(record)
    vector, model = memory.supplied or (None, None)
    return Facts(
        ns=record.namespace,
        id=record.id,
        at=record.at,
        changed_at=memory.changed_at,
        last_used_at=_NEVER if record.pinned else record.last_used_at,
        pinned=record.pinned,
        failures_in_a_row=record.failures_in_a_row,
        gist=gist_of(record),
        voice=_voice(record),
        topic=keys.topic(record.subject, record.key),
        doubts=doubts_of(record),
        worth=_worth(record),
        of_a_tool=_is_of_a_tool(record),
        generated=_is_of_a_tool(record) or record.source == "assistant",
        dated=bool(months),
        expires_at=record.expires_at,
        confidence=record.confidence,
        size=len(record.text.encode()),
        session=keys.key("session", record.session) if record.session else 0,
        names=array("q", [name.key for name in keys.names(record)]).tobytes(),
        keys=array("q", [*keys.filter_keys(record), *months]).tobytes(),
        model=model,
        vector=vector,
    )


def gist_of(record: MemoryRecord) -> int:
    text = gist(record.text) if len(record.text) <= PASSAGE_BYTES else record.text
    return keys.key(f"{record.kind}\0{record.subject}", text)


def doubts_of(record: MemoryRecord) -> int:
    return record.tallies[1] if record.contested or record.failures_in_a_row > 1 else 0


def _is_of_a_tool(record: MemoryRecord) -> bool:
    return bool(record.session) and TOOL_TAG in record.tags


def _voice(record: MemoryRecord) -> int:
    return keys.key(
        record.source, record.contested if isinstance(record.body, Belief) else record.standing
    )


def _worth(record: MemoryRecord) -> float:
    """Among beliefs, a key or the wording of a rule counts like one more voice in favour.

    Of equals, one with a number comes later: it is more often about one ticket or run.
    """
    match record.body:
        case Belief(claim=claim):
            opening = claim[:PASSAGE_BYTES]
            lasting = bool(record.key) + cues.states_a_rule(opening)
            return record.confidence + 0.09 * lasting - 0.01 * any(map(str.isdigit, opening))
        case Episode(outcome=outcome):
            return 1.0 if outcome == "failed" else -float(_is_of_a_tool(record))
        case Realisation():
            return 0.0
    return record.confidence


def searchable(memory: Memory | None) -> tuple[str, str, str] | None:
    """All that a memory's passages depend on: its text, its subject and its other labels."""
    if not (memory and memory.indexed):
        return None
    record, body = memory.record, memory.record.body
    labels = (
        [body.decision, body.hypothesis] if isinstance(body, Counterfactual | Realisation) else []
    )
    labels += [body.reason] if isinstance(body, Counterfactual) else []
    return record.text, record.subject, " ".join(labels + record.tags)[:_MOST_LABEL_CHARACTERS]


def passages_of(slot: int, memory: Memory) -> list[Passage]:
    if not (content := searchable(memory)):
        return []
    whole, subject, labels = content
    first, *rest = passages(whole)
    later = (_passage(point_id(slot, number), text) for number, text in enumerate(rest, 1))
    return [_passage(point_id(slot), first, subject, labels), *later]


def _passage(point: int, text: str, subject: str = "", labels: str = "") -> Passage:
    counts, changes = count_terms(text, subject), cues.tells_a_change(text)
    extra = distinct_terms(labels)
    if changes:  # so that a correction can be sought by the words of what it corrects
        extra |= cues.states_reached(text)
        extra |= set(map(changed, (counts.keys() | extra) - STOP_TERMS))
    return Passage(
        point=point,
        text=text,
        terms=weighted(counts, sorted(extra)),
        asks="?" in text,
        addressing=cues.addressing(counts),
        personal=cues.is_personal(counts),
        changes=changes,
        stance=cues.takes_a_stance(text),
        timed=cues.tells_a_time(text),
    )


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
