"""Folds new lines into the catalog. A write, a crash and a rebuild all catch up through here.

The position in the log is saved in the same transaction as the rows that it accounts for.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from scema_memory.catalog import schema
from scema_memory.catalog.database import AMONG, many
from scema_memory.catalog.outlines import Facts, facts_of
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Head, Row
from scema_memory.catalog.texts import reread
from scema_memory.heap import uncollected
from scema_memory.log.disk import Stamp
from scema_memory.log.file import LogFile, RawLine, parse
from scema_memory.model import keys
from scema_memory.model.fold import Memory, apply, own_id, renamed
from scema_memory.model.lines import Line, Relation, Unrelation
from scema_memory.model.records import Counterfactual, Edge, MemoryRecord, Realisation
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent
from scema_memory.text.passages import passages

# One transaction's worth: large enough to merge most term counts, small enough for the heap.
_CHUNK_LINES, _CHUNK_BYTES = 4096, 8 << 20
_COLUMNS = (*Facts._fields, "seq", "outsider", "forgotten", "record")
_SAVE = f"REPLACE INTO memories ({','.join(_COLUMNS)}) VALUES ({','.join('?' * len(_COLUMNS))})"


def follow(catalog: Catalog, log: LogFile, stamp: Stamp, progress: Progress = silent) -> None:
    """Fold `log` as it was at `stamp`. What the catalog has read of it must still be there."""
    head, size = catalog.heads()[log.kind], stamp[1]
    source = log.read(head.position, size)
    while head.stamp != str(stamp):
        with uncollected(), catalog.transaction("IMMEDIATE") as sql:
            head = _Fold(sql, log.kind, head).run(list(_take(source)), stamp)
        if size:
            progress(f"reading the {log.kind} log", head.position.offset, size)


def _take(source: Iterator[RawLine]) -> Iterator[RawLine]:
    size = 0
    for number, raw in enumerate(source, 1):
        yield raw
        size += len(raw.data)
        if number >= _CHUNK_LINES or size >= _CHUNK_BYTES:
            return


class _Fold:
    """One chunk of lines, gathered in memory and written once."""

    def __init__(self, sql: sqlite3.Connection, kind: Kind, head: Head) -> None:
        self.sql, self.kind, self.head = sql, kind, head
        self.known: dict[tuple[str, str], Row | None] = {}
        self.touched: dict[int, tuple[Memory | None, Row]] = {}  # with the state before the chunk
        self.sessions: dict[tuple[str, int], int | None] = {}
        self.facets: set[tuple[str, str, object, int]] = set()
        self.lines: list[tuple[object, ...]] = []
        self.seq, self.last = head.seq, head.last

    def run(self, chunk: list[RawLine], goal: Stamp) -> Head:
        stamp = str(goal) if not chunk or chunk[-1].end.offset >= goal[1] else ""
        first = schema.line_key(self.kind, 0)
        self.sql.execute(  # a torn last line is judged afresh: it may have been finished since
            "DELETE FROM corrupt WHERE line = ?", (first + self.head.position.number + 1,)
        )
        parsed = [(raw, _parsed(raw, self.kind)) for raw in chunk if not raw.blank]
        self._load([line for _, line in parsed if isinstance(line, Line)])
        for raw, line in parsed:
            try:
                if isinstance(line, ValueError):
                    raise line
                self._fold(first + raw.end.number, raw, line)
            except ValueError as error:
                values = (first + raw.end.number, raw.start, raw.end.offset, str(error))
                self.sql.execute("INSERT INTO corrupt VALUES (?, ?, ?, ?)", values)
        # An unfinished last line is passed only if it is whole.
        read = [r for r in chunk[-2:] if r.terminated or first + r.end.number == self.last]
        head = Head(
            stamp,
            read[-1].end if read else self.head.position,
            not read[-1].terminated if read else self.head.unterminated,
            self.last,
            self.seq,
            self.head.points + self._save(),
        )
        self.sql.execute(
            "REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.kind, stamp, *head.position, *head[2:]),
        )
        return head

    def _load(self, lines: list[Line]) -> None:
        wanted = defaultdict(set)
        for line in lines:
            if "\0" not in line.id:  # SQLite's JSON ends a string there; `_row` looks these up
                self.known[line.ns, line.id] = None
                wanted[line.ns].add(line.id)
        for namespace, ids in wanted.items():
            query = f"SELECT {schema.ROW} FROM memories WHERE ns = ? AND id {AMONG}"
            for row in map(schema.row_of, self.sql.execute(query, (namespace, many(ids)))):
                self.known[namespace, row.memory.record.id] = row

    def _row(self, namespace: str, id: str) -> Row | None:
        if (namespace, id) not in self.known:
            query = f"SELECT {schema.ROW} FROM memories WHERE ns = ? AND id = ?"
            found = self.sql.execute(query, (namespace, id)).fetchone()
            self.known[namespace, id] = found and schema.row_of(found)
        return self.known[namespace, id]

    def _fold(self, key: int, raw: RawLine, line: Line) -> None:
        creates = line.creates
        row = self._target(line) if line.revision or not creates else None
        memory = apply(row.memory if row else None, line)
        self.seq, self.last = max(self.seq, line.seq), key
        if row:
            self.touched.setdefault(row.slot, (row.memory, row))
            row.memory, row.change = memory, key
            row.seq = self.seq if creates else row.seq
        else:
            if (id := self._free_id(line)) != line.id:
                memory = renamed(memory, id)
            row = Row(self._slot(memory.record, key), key, self.seq, line.v is None, 0, 0, memory)
            self.known[line.ns, id] = row
            self.touched[row.slot] = (None, row)
        if creates or line.body.body == "update":
            row.passages = len(passages(memory.record.text))
            row.most_passages = max(row.most_passages, row.passages)
            self._note_facets(memory.record)
        span = (raw.start, raw.end.offset, raw.end.checksum)
        self.lines.append((key, row.slot, *span, self.seq, creates, line.nth))
        self._note_ties(key, row, line)

    def _target(self, line: Line) -> Row | None:
        """The memory of this kind that a line means, whether or not another kind has its id."""
        suffix = f"~{self.kind}"
        for id in (line.id, line.id + suffix, line.id.removesuffix(suffix)):
            if (row := self._row(line.ns, id)) and row.memory.record.kind == self.kind:
                return row
        return None

    def _free_id(self, line: Line) -> str:
        """Between kinds, the claim to an id does not depend on which file is read first."""
        holder = self._row(line.ns, line.id)
        if holder is None and line.id.strip():
            return line.id
        rival = holder.memory.record.kind if holder else self.kind
        if not holder or rival == self.kind or self._row(line.ns, f"{line.id}~{self.kind}"):
            return next(id for id in own_id(line) if not self._row(line.ns, id))
        ahead = (line.v is None, KINDS.index(self.kind)) < (holder.outsider, KINDS.index(rival))
        if not ahead or self._row(line.ns, f"{line.id}~{rival}"):
            return f"{line.id}~{self.kind}"
        self._rename(holder, f"{line.id}~{rival}")
        return line.id

    def _rename(self, row: Row, id: str) -> None:
        namespace, old, run = row.memory.record.namespace, row.memory.record.id, self.sql.execute
        self.touched.setdefault(row.slot, (row.memory, row))
        row.memory = renamed(row.memory, id)
        self.known[namespace, id] = row
        run("UPDATE branches SET id = ? WHERE ns = ? AND slot = ?", (id, namespace, row.slot))
        edges = run("SELECT line, edge FROM edges WHERE ns = ? AND from_id = ?", (namespace, old))
        for line, data in edges.fetchall():
            edge = Edge.model_validate_json(data).model_copy(update={"from_id": id})
            values = (id, edge.model_dump_json(), line)
            run("UPDATE edges SET from_id = ?, edge = ? WHERE line = ?", values)

    def _slot(self, record: MemoryRecord, key: int) -> int:
        if not record.session:
            return schema.next_slot(None, key)
        session = (record.namespace, keys.key("session", record.session))
        if session not in self.sessions:
            query = "SELECT max(slot) FROM sessions WHERE ns = ? AND session = ? AND kind = ?"
            self.sessions[session] = self.sql.execute(query, (*session, self.kind)).fetchone()[0]
        slot = self.sessions[session] = schema.next_slot(self.sessions[session], key)
        return slot

    def _note_facets(self, record: MemoryRecord) -> None:
        namespace = record.namespace
        for field, value in keys.facets(record):
            if (ordered := schema.sortable(value)) is not None:
                self.facets.add((namespace, field, ordered, keys.key(field, value)))
        for words, key in keys.names(record):
            if key:
                self.facets.add((namespace, schema.NAME_FIELD, words, key))

    def _note_ties(self, key: int, row: Row, line: Line) -> None:
        """Edges, and both sides of the calibration join, where the first line always stands."""
        id, body = row.memory.record.id, line.body
        if isinstance(body, Relation):
            edge = body.as_edge(id, line.at).model_dump_json()
            self._insert("edges", key, line.ns, body.edge, id, body.to, line.at, None, edge)
        elif isinstance(body, Unrelation):
            self.sql.execute(
                "UPDATE edges SET removed_at = ? WHERE ns = ? AND id = ? AND removed_at IS NULL",
                (line.at, line.ns, body.edge),
            )
        elif isinstance(body, Counterfactual):
            branch = (line.ns, row.slot, body.decision, body.hypothesis, key, id, line.at)
            claim = (line.subject, body.statement, body.reason, body.projected)
            self._insert("branches", *branch, *claim)
        elif isinstance(body, Realisation):
            outcome = (line.ns, body.decision, body.hypothesis, key, line.at, body.realised)
            self._insert("realisations", *outcome)

    def _insert(self, table: str, *values: object) -> None:
        marks = ",".join("?" * len(values))
        self.sql.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", values)

    def _save(self) -> int:
        """Returns the change in the number of points."""
        run = self.sql.executemany
        run("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self.lines)
        run(_SAVE, (_columns(row) for _, row in self.touched.values()))
        run("INSERT OR IGNORE INTO facets VALUES (?, ?, ?, ?)", self.facets)
        sessions = ((ns, self.kind, key, slot) for (ns, key), slot in self.sessions.items())
        run("REPLACE INTO sessions VALUES (?, ?, ?, ?)", sessions)
        return reread(self.sql, self.touched.values())


def _parsed(raw: RawLine, kind: Kind) -> Line | ValueError:
    try:
        line = parse(raw.data)
    except ValueError as error:
        return error
    return line if line.kind == kind else ValueError(f"a {line.kind} line in the {kind} file")


def _columns(row: Row) -> tuple[object, ...]:
    record = row.memory.record
    dump = record.__pydantic_serializer__.to_json
    data = dump(record, exclude_computed_fields=True, exclude_none=True)
    return (*facts_of(row), row.seq, row.outsider, row.memory.forgotten, data)
