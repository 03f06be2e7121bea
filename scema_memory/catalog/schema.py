"""The catalog's tables, and the numberings that the index shares with it.

They follow from the bytes of one log file, so every replay arrives at the same ones.

- A *line key* is a kind and a line number. It orders the changes within a kind.
- A *slot* is a memory's place: its kind, the line that began its session, and its turn in that
  session. The turns around a memory are therefore the slots next to its own.
- A *point id* is a slot and the number of a passage.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from scema_memory.errors import DamageError
from scema_memory.log.file import Position
from scema_memory.model.fold import Memory, Supplied
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS, Kind
from scema_memory.text.passages import MAX_PASSAGES

VERSION = 4
SCHEMA = """
CREATE TABLE logs (
    kind TEXT PRIMARY KEY, stamp TEXT, offset INT, number INT, checksum INT,
    unterminated INT, last INT, seq INT, points INT) WITHOUT ROWID;
CREATE TABLE lines (
    line INTEGER PRIMARY KEY, slot INT, start INT, end INT, checksum INT, seq INT, creates INT,
    nth INT);
CREATE INDEX lines_of_memory ON lines (slot, creates, nth);
CREATE TABLE corrupt (line INTEGER PRIMARY KEY, start INT, end INT, reason TEXT);
CREATE TABLE memories (
    slot INTEGER PRIMARY KEY, change INT, seq INT, outsider INT, passages INT, most_passages INT,
    forgotten INT, lines INT, changed_at INT, ns TEXT, id TEXT, at INT, last_used_at INT,
    expires_at REAL, confidence REAL, keys BLOB, names BLOB, model TEXT, record BLOB, vector BLOB);
CREATE UNIQUE INDEX memories_by_id ON memories (ns, id);
CREATE INDEX memories_by_change ON memories (change);
CREATE INDEX memories_by_time ON memories (ns, at, seq);
CREATE INDEX memories_changed ON memories (ns, changed_at) WHERE lines > 1;
CREATE INDEX memories_expiring ON memories (ns, expires_at)
    WHERE expires_at NOT NULL AND NOT forgotten;
CREATE INDEX memories_own_vectors ON memories (ns) WHERE vector NOT NULL AND model IS NULL;
CREATE TABLE passages (point INTEGER PRIMARY KEY, text TEXT, terms BLOB, addressing INT);
CREATE TABLE sessions (
    ns TEXT, kind TEXT, session INT, slot INT, PRIMARY KEY (ns, kind, session)) WITHOUT ROWID;
CREATE TABLE terms (ns TEXT, term INT, memories INT, PRIMARY KEY (ns, term)) WITHOUT ROWID;
CREATE TABLE facets (
    ns TEXT, field TEXT, value, key INT, PRIMARY KEY (ns, field, value, key)) WITHOUT ROWID;
CREATE TABLE edges (
    line INTEGER PRIMARY KEY, ns TEXT, id TEXT, from_id TEXT, to_id TEXT, at INT, removed_at INT,
    edge BLOB);
CREATE INDEX edges_by_id ON edges (ns, id);
CREATE INDEX edges_out ON edges (ns, from_id);
CREATE INDEX edges_in ON edges (ns, to_id);
CREATE TABLE branches (
    ns TEXT, slot INT, decision TEXT, hypothesis TEXT, line INT, id TEXT, at INT, subject TEXT,
    statement TEXT, reason TEXT, projected REAL,
    PRIMARY KEY (ns, slot, decision, hypothesis)) WITHOUT ROWID;
CREATE TABLE realisations (
    ns TEXT, decision TEXT, hypothesis TEXT, line INT, at INT, realised REAL,
    PRIMARY KEY (ns, decision, hypothesis, line)) WITHOUT ROWID
"""
TABLES = (
    *("lines", "corrupt", "memories", "passages", "sessions", "terms", "facets", "edges"),
    *("branches", "realisations"),
)

EVERY_MEMORY = -1
"""The term that each indexed memory holds, so that its count is the size of the corpus."""
UNFORGOTTEN = {kind: -2 - number for number, kind in enumerate(KINDS)}
"""Likewise, the terms that count each kind's memories, expired and superseded ones included."""
NAME_FIELD = "name"
"""The facet under which sources and subjects are found by their words."""

LINE_BITS, TURN_BITS, PASSAGE_BITS = 30, 18, (MAX_PASSAGES - 1).bit_length()
KIND_SHIFT = LINE_BITS + TURN_BITS
FIRST_TURN = 8
"""Room on either side of a session, so that neighbouring slots never belong to another."""


def line_key(kind: Kind, number: int) -> int:
    return KINDS.index(kind) << LINE_BITS | number


def line_range(kind: Kind) -> tuple[int, int]:
    return line_key(kind, 0), line_key(kind, (1 << LINE_BITS) - 1)


def line_place(key: int) -> tuple[Kind, int]:
    return KINDS[key >> LINE_BITS], key & ((1 << LINE_BITS) - 1)


def next_slot(previous: int | None, line: int) -> int:
    """The slot after a session's latest, or the first of a new run."""
    if previous is None or (previous + FIRST_TURN) >> TURN_BITS != previous >> TURN_BITS:
        return line << TURN_BITS | FIRST_TURN
    return previous + 1


def point_id(slot: int, passage: int = 0) -> int:
    return slot << PASSAGE_BITS | passage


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

    slot: int
    change: int
    seq: int
    outsider: bool
    """Created by the crate, which does not keep ids unique."""
    passages: int
    most_passages: int
    """Of any revision."""
    memory: Memory


ROW = """
    slot, change, seq, outsider, passages, most_passages,
    forgotten, lines, changed_at, model, record, vector
"""


def row_of(columns: tuple[Any, ...]) -> Row:
    slot, change, seq, outsider, passages, most = columns[:6]
    forgotten, lines, changed_at, model, record, vector = columns[6:]
    supplied = Supplied(vector, model) if vector else None
    memory = Memory(record_of(record), supplied, bool(forgotten), lines, changed_at)
    return Row(slot, change, seq, bool(outsider), passages, most, memory)


def record_of(data: bytes) -> MemoryRecord:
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
