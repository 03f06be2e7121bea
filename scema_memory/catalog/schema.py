"""The catalog's tables, and their rows as Python sees them."""

import re
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from scema_memory.catalog.documents import Facts, Passage, facts_of
from scema_memory.catalog.slots import SQL_KIND
from scema_memory.errors import DamageError
from scema_memory.log.file import Position
from scema_memory.model.fold import Memory, Supplied
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS

SCHEMA = f"""
CREATE TABLE logs (
    kind TEXT PRIMARY KEY, stamp TEXT, offset INT, number INT, checksum INT,
    unterminated INT, last INT, seq INT, points INT) WITHOUT ROWID;
CREATE TABLE lines (
    line INTEGER PRIMARY KEY, slot INT, start INT, end INT, checksum INT, seq INT, creates INT,
    nth INT);
CREATE INDEX lines_of_memory ON lines (slot, creates, nth);
CREATE TABLE corrupt (line INTEGER PRIMARY KEY, start INT, end INT, reason TEXT);
CREATE TABLE memories (
    slot INTEGER PRIMARY KEY, change INT, seq INT, by_crate INT, passages INT, most_passages INT,
    given_id TEXT, forgotten INT, lines INT, {",".join(Facts._fields)}, record BLOB);
CREATE UNIQUE INDEX memories_by_id ON memories (ns, id);
CREATE INDEX memories_by_change ON memories (change);
CREATE INDEX memories_by_own_change ON memories (ns, change);
CREATE INDEX memories_by_time ON memories (ns, at, seq);
CREATE INDEX memories_by_turn ON memories (ns, session, {SQL_KIND}) WHERE session;
CREATE INDEX memories_changed ON memories (ns, changed_at) WHERE lines > 1;
CREATE INDEX memories_expiring ON memories (ns, expires_at)
    WHERE expires_at NOT NULL AND NOT forgotten;
CREATE INDEX memories_renamed ON memories (ns) WHERE given_id NOT NULL;
CREATE INDEX memories_pinned ON memories (ns) WHERE pinned;
CREATE INDEX memories_by_worth ON memories (ns, {SQL_KIND}, worth, last_used_at) WHERE passages;
CREATE INDEX memories_by_gist ON memories (ns, gist) WHERE {SQL_KIND} > 0;
CREATE INDEX memories_by_topic ON memories (ns, topic) WHERE topic;
CREATE INDEX memories_doubted ON memories (ns, doubts) WHERE doubts AND passages;
CREATE INDEX memories_own_vectors ON memories (ns) WHERE vector NOT NULL AND model IS NULL;
CREATE TABLE passages (point INTEGER PRIMARY KEY, {",".join(Passage._fields[1:])});
CREATE TABLE terms (ns TEXT, term INT, memories INT, PRIMARY KEY (ns, term)) WITHOUT ROWID;
CREATE TABLE facets (
    ns TEXT, field TEXT, value, key INT, PRIMARY KEY (ns, field, value, key)) WITHOUT ROWID;
CREATE TABLE edges (
    line INTEGER PRIMARY KEY, ns TEXT, id TEXT, from_id TEXT, to_id TEXT, at INT, removed_at INT,
    edge BLOB);
CREATE INDEX edges_by_id ON edges (ns, id);
CREATE INDEX edges_out ON edges (ns, from_id);
CREATE INDEX edges_in ON edges (ns, to_id);
CREATE TABLE successors (
    ns TEXT, older TEXT, slot INT, line INT, merged INT,
    PRIMARY KEY (ns, older, line)) WITHOUT ROWID;
CREATE TABLE dismissals (
    slot INT, other TEXT, doubts INT, PRIMARY KEY (slot, other)) WITHOUT ROWID;
CREATE TABLE branches (
    ns TEXT, slot INT, decision TEXT, hypothesis TEXT, line INT, at INT, subject TEXT,
    statement TEXT, reason TEXT, projected REAL,
    PRIMARY KEY (ns, slot, decision, hypothesis)) WITHOUT ROWID;
CREATE TABLE realisations (
    ns TEXT, decision TEXT, hypothesis TEXT, line INT, at INT, realised REAL,
    PRIMARY KEY (ns, decision, hypothesis, line)) WITHOUT ROWID
"""
VERSION = zlib.crc32(f"{SCHEMA} reading 2".encode()) >> 1
"""It follows the columns. Raise its last number when the same columns get other contents."""
TABLES = [name for name in re.findall(r"CREATE TABLE (\w+)", SCHEMA) if name != "logs"]
"""Those that any two folds of one log fill alike."""

EVERY_MEMORY = -1
"""The term that each indexed memory holds, so that its count is the size of the corpus."""
UNFORGOTTEN = {kind: -2 - number for number, kind in enumerate(KINDS)}
"""Likewise, the terms that count each kind's memories, expired and superseded ones included."""
NAME_FIELD = "name"
"""The facet under which sources and subjects are found by their words."""
EDGE_FIELD = "edge"
"""The facet under which the types of edges are found by their terms."""


Recency = tuple[float, int, int]
"""What orders a listing: a memory's time, sequence number and slot."""


class Head(NamedTuple):
    """How far one log has been folded."""

    stamp: str = "(0, 0, 0, 0)"
    position: Position = Position()
    unterminated: bool = False
    last: int = 0
    """The key of the last good line."""
    seq: int = 0
    points: int = 0
    """How many points the kind's collection holds when it has caught up."""


@dataclass(slots=True)
class Row:
    """A memory in its slot."""

    memory: Memory
    slot: int
    change: int
    """The key of its latest line."""
    seq: int
    by_crate: bool
    passages: int = 0
    most_passages: int = 0
    """Of any revision."""
    given_id: str | None = None
    """The id in its first line, if it has had to take another."""

    @property
    def recency(self) -> Recency:
        return self.memory.record.at, self.seq, self.slot


_PLACE = ("slot", "change", "seq", "by_crate", "passages", "most_passages", "given_id")
ROW = f"forgotten, lines, changed_at, model, record, vector, {','.join(_PLACE)}"


def row_of(columns: tuple[Any, ...]) -> Row:
    forgotten, lines, changed_at, model, record, vector, *place = columns
    supplied = Supplied(vector, model) if vector else None
    return Row(Memory(record_of(record), supplied, bool(forgotten), lines, changed_at), *place)


def columns_of(row: Row) -> tuple[object, ...]:
    memory, record = row.memory, row.memory.record
    data = record.model_dump_json(exclude_computed_fields=True, exclude_none=True)
    place = (getattr(row, name) for name in _PLACE)
    return *place, memory.forgotten, memory.lines, *facts_of(memory), data


def record_of(data: str) -> MemoryRecord:
    try:
        return MemoryRecord.model_validate_json(data, context="checked")
    except ValidationError:
        raise DamageError("a record in the catalog cannot be read") from None


def sortable(value: object) -> str | float | None:
    """A facet's value as SQLite can order it; None if it has no order."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, int) and value.bit_length() > 63:
        return float(max(-(10**308), min(value, 10**308)))
    return value
