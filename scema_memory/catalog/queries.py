"""Everything that can be asked of the catalog. Nothing here writes."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from scema_memory.catalog import schema, slots
from scema_memory.catalog.database import AMONG, FOR_EACH, Database, many
from scema_memory.catalog.documents import Document, Facts, Passage, checked_documents
from scema_memory.catalog.schema import ROW, Head, Recency, Row, record_of, row_of
from scema_memory.errors import DamageError
from scema_memory.log.file import Position
from scema_memory.model import keys
from scema_memory.model.calibration import Branch
from scema_memory.model.lines import Relation
from scema_memory.model.namesakes import SEPARATOR
from scema_memory.model.records import Counterfactual, Edge, MemoryRecord
from scema_memory.model.values import KINDS, Kind

_LIVE = "NOT forgotten AND (expires_at IS NULL OR expires_at > ?)"
_EXPIRED = "memories WHERE ns = ?1 AND expires_at <= ?2 AND NOT forgotten"
_FIRST_REALISATION = """
    SELECT realised FROM realisations AS r
    WHERE r.ns = {} AND r.decision = {} AND r.hypothesis = {} AND r.at <= ? ORDER BY r.line LIMIT 1
"""
_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_EMPTY = Head()
_DOCUMENT = ",".join(("slot", *(f"memories.{name}" for name in Facts._fields), *Passage._fields))
_TURNS = f"""
    SELECT group_concat(turn) FROM (
        SELECT slot AS turn FROM memories WHERE session AND ns = own.ns AND session = own.session
        AND {slots.SQL_KIND} = own.kind AND slot {{}} own.place ORDER BY slot {{}} LIMIT ?1)
"""
PAGE = 256
"""Passages in a page of changes. A kill loses at most this much embedding."""


class Changes(NamedTuple):
    documents: list[Document]
    stale: list[int]
    """The points that earlier revisions had and these have not."""
    line: int
    """The latest line that they account for."""


def _facet_test(name: str, operand: object) -> str:
    """Huge numbers are stored rounded, so one that seems equal may yet be greater or less."""
    if name == "contains":
        return "instr(value, ?)"
    rounded = isinstance(operand, int | float) and abs(operand) > 1 << 53
    comparison = _COMPARISONS[name]
    return f"value {comparison[0] + '=' if rounded else comparison} ?"


def _numbers(joined: str | None) -> list[int]:
    return sorted(map(int, joined.split(","))) if joined else []


class Turns(NamedTuple):
    """The slots on either side of a memory in its session, nearest first."""

    before: list[int]
    after: list[int]


class Span(NamedTuple):
    """Where a line lies in its file."""

    line: int
    start: int
    end: int


class Catalog(Database):
    generation = 0
    """A process counts the catalogs that it opens. A slot from one means nothing in the next."""

    def __init__(self, path: Path | None, *, draft: bool = False) -> None:
        super().__init__(path, schema.SCHEMA, schema.VERSION, draft=draft)

    def _rows(self, clause: str, *values: object) -> Iterator[Row]:
        return map(row_of, self.stream(f"SELECT {ROW} FROM memories WHERE {clause}", *values))

    def _documents(self, source: str, *values: object) -> list[Document]:
        width = 1 + len(Facts._fields)
        rows = self.run(f"SELECT {_DOCUMENT} FROM {source}", *values)
        memories = groupby(rows, itemgetter(slice(width)))
        return checked_documents(
            [
                (slot, facts, [row[width:] for row in run if row[width] is not None])
                for (slot, *facts), run in memories
            ]
        )

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.run(query, *values)]

    # How far it has come

    def heads(self) -> dict[Kind, Head]:
        heads = dict.fromkeys(KINDS, _EMPTY)
        for kind, stamp, offset, number, checksum, *rest in self.run("SELECT * FROM logs"):
            heads[kind] = Head(stamp, Position(offset, number, checksum), *rest)
        return heads

    def checksum_at(self, line: int) -> int | None:
        """Of the file up to the end of a good line."""
        return cast(int | None, self.value("SELECT checksum FROM lines WHERE line = ?", line))

    def changes_since(
        self,
        kind: Kind,
        line: int,
        up_to: int | None = None,
        namespace: str | None = None,
        most: int = PAGE,
    ) -> Changes:
        """The next page of them, of about `most` passages."""
        first, last = slots.line_range(kind)
        whose = "?4 IS NULL" if namespace is None else "ns = ?4"
        query = f"""SELECT slot, change, passages FROM memories
            WHERE change > ?1 AND change <= ?2 AND {whose} ORDER BY change LIMIT ?3"""
        page, size = [], 0
        for slot, change, passages in self.stream(
            query, max(first, line), up_to or last, most, namespace
        ):
            page.append(slot)
            line = change
            if (size := size + passages) >= most:
                break
        more = len(page) == most or size >= most
        return self.changes_to(page, line if more else up_to or self.heads()[kind].last)

    def changes_to(self, places: list[int], line: int) -> Changes:
        query = f"SELECT slot, passages, most_passages FROM memories WHERE slot {AMONG}"
        sizes, documents = self.run(query, many(places)), self.documents_at(places)
        if sum(len(d.passages) for d in documents) != sum(passages for _, passages, _ in sizes):
            raise DamageError("the catalog has lost passages")
        spans = (range(slots.point_id(s, now), slots.point_id(s, most)) for s, now, most in sizes)
        return Changes(documents, [point for span in spans for point in span], line)

    def count_changed(self, kind: Kind, line: int, namespace: str, most: int) -> int:
        """How many of a namespace's memories have changed since a line, up to `most`."""
        first, last = slots.line_range(kind)
        changed = "SELECT 1 FROM memories WHERE ns = ? AND change > ? AND change <= ? LIMIT ?"
        query = f"SELECT count(*) FROM ({changed})"
        return int(self.value(query, namespace, max(first, line), last, most))

    def rows_changed(self, kind: Kind, line: int, namespace: str) -> Iterator[Row]:
        first, last = slots.line_range(kind)
        return self._rows(
            "ns = ? AND change > ? AND change <= ?", namespace, max(first, line), last
        )

    def latest_changes(self, namespace: str) -> list[int | None]:
        """The namespace's latest line in each log."""
        query = "SELECT max(change) FROM memories WHERE ns = ? AND change > ? AND change <= ?"
        return [self.value(query, namespace, *slots.line_range(kind)) for kind in KINDS]

    def others_changed(self, kind: Kind, line: int, up_to: int, namespace: str) -> bool:
        """Whether a memory of another namespace was last changed between the two lines."""
        query = "SELECT 1 FROM memories WHERE change > ? AND change <= ? AND +ns != ? LIMIT 1"
        return bool(self.value(query, max(slots.line_range(kind)[0], line), up_to, namespace))

    def slots_changed_since(self, kind: Kind, line: int, limit: int) -> list[int]:
        first, last = slots.line_range(kind)
        query = "SELECT slot FROM memories WHERE change > ? AND change <= ? LIMIT ?"
        return self._column(query, max(first, line), last, limit)

    def corrupt(self) -> list[tuple[Span, str]]:
        return [(Span(*row[:3]), row[3]) for row in self.run("SELECT * FROM corrupt")]

    def lines_folded(self, kind: Kind, after: int) -> int:
        first, last = slots.line_range(kind)
        query = "SELECT count(*) FROM lines WHERE line > ? AND line <= ?"
        return int(self.value(query, max(first, after), last))

    def corrupt_count(self) -> int:
        return int(self.value("SELECT count(*) FROM corrupt"))

    # Memories

    def row(self, namespace: str, id: str) -> Row | None:
        return next(self._rows("ns = ? AND id = ?", namespace, id), None)

    def rows_named(self, namespace: str, ids: Iterable[str]) -> Iterator[Row]:
        return self._rows(f"ns = ? AND id {AMONG}", namespace, many(ids))

    def documents_at(self, places: Iterable[int]) -> list[Document]:
        joined = f"memories ON slot = given.value LEFT JOIN passages ON {slots.SQL_OWN_POINTS}"
        return self._documents(f"{FOR_EACH} {joined}", many(places))

    def documents_with(self, points: Iterable[int]) -> list[Document]:
        """Each with only these of its passages."""
        joined = f"passages ON point = given.value CROSS JOIN memories ON slot = {slots.SQL_SLOT}"
        return self._documents(f"{FOR_EACH} {joined}", many(sorted(points)))

    def turns_around(self, places: Iterable[int], reach: int) -> dict[int, Turns]:
        """For those of the memories that are in a session."""
        rows = self.run(
            f"SELECT place, ({_TURNS.format('<', 'DESC')}), ({_TURNS.format('>', 'ASC')}) FROM"
            f" (SELECT slot AS place, ns, session, {slots.SQL_KIND} AS kind FROM memories"
            f" WHERE slot {AMONG} AND session) AS own",
            *(reach, many(places)),
        )
        return {
            slot: Turns(_numbers(before)[::-1], _numbers(after)) for slot, before, after in rows
        }

    def records_at(
        self, namespace: str, places: list[int], as_of: float
    ) -> dict[int, MemoryRecord]:
        """Those that are not forgotten, and have not changed since `as_of`."""
        rows = self.run(
            f"SELECT slot, record FROM {FOR_EACH} memories ON slot = given.value"
            " WHERE +ns = ? AND NOT forgotten AND changed_at <= ?",
            *(many(places), namespace, as_of),
        )
        return {slot: record_of(record) for slot, record in rows}

    def unwanted(self, namespace: str, now: float) -> tuple[bool, bool]:
        """Whether there are memories of other namespaces, and expired ones of this one."""
        [[others, expired]] = self.run(
            "SELECT EXISTS (SELECT 1 FROM memories WHERE ns < ?1)"
            f" OR EXISTS (SELECT 1 FROM memories WHERE ns > ?1), EXISTS (SELECT 1 FROM {_EXPIRED})",
            *(namespace, now),
        )
        return others, expired

    def rows_after(self, namespace: str, id: str, limit: int) -> list[Row]:
        return list(self._rows("ns = ? AND id > ? ORDER BY id LIMIT ?", namespace, id, limit))

    def has_namesakes(self, namespace: str, id: str, slot: int) -> bool:
        """Whether the name of another memory may depend on this id's being taken."""
        query = """SELECT 1 FROM memories WHERE ns = ?1 AND given_id NOT NULL AND slot != ?2
            AND instr(?3 || ?4, given_id || ?4) = 1 LIMIT 1"""
        return bool(self.value(query, namespace, slot, id, SEPARATOR))

    def ids_beginning(self, namespace: str, prefix: str) -> list[str]:
        query = "SELECT id FROM memories WHERE ns = ?1 AND id >= ?2 AND id < ?2 || x'ff'"
        return self._column(query, namespace, prefix)

    def newest(
        self,
        namespace: str,
        kinds: Sequence[Kind],
        since: float,
        before: Recency,
        as_of: float,
        any_of: Sequence[Sequence[int]],
    ) -> Iterator[Row]:
        """Newest first: those unchanged since `as_of` that hold a key from each group."""
        few = [group for group in any_of if len(group) <= 16][:16]  # the caller checks the rest
        groups = [[array("q", [key]).tobytes() for key in group] for group in few]
        keyed = "".join(f" AND (0{' OR instr(keys, ?)' * len(group)})" for group in groups)
        return self._rows(
            f"ns = ? AND at >= ? AND (at, seq, slot) < (?, ?, ?)"
            f" AND NOT forgotten AND changed_at <= ? {keyed}"
            f" AND {slots.SQL_KIND} {AMONG} ORDER BY at DESC, seq DESC, slot DESC",
            *(namespace, since, *before, as_of, *(key for group in groups for key in group)),
            many(map(KINDS.index, kinds)),
        )

    def changed_after(self, namespace: str, at: float) -> list[tuple[int, int]]:
        """Their slots, each with its latest line."""
        query = "SELECT slot, change FROM memories WHERE ns = ? AND lines > 1 AND changed_at > ?"
        return self.run(query, namespace, at)

    def maybe_retired(self, namespace: str, as_of: float) -> Iterator[Row]:
        """Newest first: those that are out of the index, or have changed since then."""
        clause = "ns = ? AND (NOT passages OR lines > 1 AND changed_at > ?)"
        return self._rows(f"{clause} ORDER BY at DESC, seq DESC", namespace, as_of)

    def pinned(self, namespace: str) -> list[Row]:
        """Oldest first, so that a prompt begins alike each time."""
        rows = self._rows("ns = ? AND pinned AND NOT forgotten", namespace)
        return sorted(rows, key=lambda row: row.recency)

    def of_topic(self, namespace: str, topic: int, standing: bool) -> list[Row]:
        """Latest first."""
        clause = f"ns = ? AND topic = ? AND topic AND {'passages' if standing else 'NOT forgotten'}"
        return sorted(
            self._rows(clause, namespace, topic), key=lambda row: row.recency, reverse=True
        )

    def saying(self, namespace: str, gist: int) -> Iterator[Row]:
        """Those that stand, other than episodes."""
        return self._rows(
            f"ns = ? AND gist = ? AND {slots.SQL_KIND} > 0 AND passages", namespace, gist
        )

    def turns(self, row: Row, later: bool) -> Iterator[Row]:
        """Of its session, from the nearest outwards."""
        namespace, session = row.memory.record.namespace, row.memory.record.session
        onwards = "> ? ORDER BY slot" if later else "< ? ORDER BY slot DESC"
        clause = f"ns = ? AND session = ? AND session AND {slots.SQL_KIND} = ? AND slot {onwards}"
        kind = KINDS.index(row.memory.record.kind)
        return self._rows(clause, namespace, keys.key("session", session), kind, row.slot)

    def merges(self, namespace: str, id: str) -> list[Span]:
        """The lines by which other memories have absorbed or released it, in order."""
        absorbing = "SELECT line FROM successors WHERE ns = ? AND older = ? AND merged IS NOT 0"
        return self._spans(f"line IN ({absorbing})", namespace, id)

    def row_at(self, slot: int) -> Row:
        return next(self._rows("slot = ?", slot))

    def live_counts(self, namespace: str, now: float) -> dict[Kind, int]:
        query = f"SELECT {slots.SQL_KIND}, count(*) FROM {_EXPIRED} GROUP BY 1"
        held, expired = self.transaction(
            lambda: (
                self.term_counts(namespace, schema.UNFORGOTTEN.values()),
                dict(self.run(query, namespace, now)),
            )
        )
        return {
            kind: held.get(schema.UNFORGOTTEN[kind], 0) - expired.get(number, 0)
            for number, kind in enumerate(KINDS)
        }

    def unchanged_counts(self, namespace: str, as_of: float) -> Counter[Kind]:
        """Of those that were live then, and have not changed since."""
        query = f"""SELECT {slots.SQL_KIND}, count(*) FROM memories WHERE ns = ?1 AND NOT forgotten
            AND changed_at <= ?2 AND (expires_at ISNULL OR expires_at > ?2) GROUP BY 1"""
        return Counter({KINDS[kind]: count for kind, count in self.run(query, namespace, as_of)})

    def namespaces(self) -> list[str]:
        return self._column("SELECT DISTINCT ns FROM memories ORDER BY ns")

    def own_dimension(self) -> int | None:
        """Of the vectors that callers brought to a store without a model."""
        query = "SELECT length(vector) / 4 FROM memories WHERE vector NOT NULL AND model IS NULL"
        return cast(int | None, self.value(query + " LIMIT 1"))

    # Lines

    def spans(self, slot: int, last_seq: float = math.inf) -> list[Span]:
        return self._spans("slot = ? AND seq <= ?", slot, last_seq)

    def latest_creation(self, slot: int) -> list[Span]:
        return self._spans("slot = ? AND creates = 1 ORDER BY nth DESC, line DESC LIMIT 1", slot)

    def nth_spans(self, slot: int, creates: bool, nth: int) -> list[Span]:
        return self._spans("slot = ? AND creates = ? AND nth = ?", slot, creates, nth)

    def _spans(self, clause: str, *values: object) -> list[Span]:
        query = f"SELECT line, start, end FROM lines WHERE {clause}"
        return sorted(map(Span._make, self.run(query, *values)))

    def places_of_lines(self, namespace: str | None) -> Iterator[tuple[Any, ...]]:
        """Each good line's key and sequence number, its memory, and where it lies."""
        return self.stream(
            "SELECT line, l.seq, ns, id, start, end FROM memories CROSS JOIN lines AS l"
            f" USING (slot) WHERE {'?1 IS NULL' if namespace is None else 'ns = ?1'}",
            namespace,
        )

    # Words and filters

    def term_counts(self, namespace: str, terms: Iterable[int]) -> dict[int, int]:
        query = f"SELECT term, memories FROM {FOR_EACH} terms ON term = given.value WHERE ns = ?"
        return dict(self.run(query, many(terms), namespace))

    def facets(self, namespace: str, field: str, values: Iterable[object]) -> list[tuple[Any, int]]:
        """Those of the values that the field has had, each with its key."""
        return self.run(
            f"SELECT f.value, f.key FROM {FOR_EACH} facets AS f ON f.value = given.value"
            " WHERE ns = ? AND field = ?",
            *(many(values), namespace, field),
        )

    def facet_keys(
        self, namespace: str, field: str, tests: Sequence[tuple[str, Any]], limit: int
    ) -> list[int]:
        """The keys of the field's values that pass every (ordering or "contains", operand)."""
        clauses = [_facet_test(name, operand) for name, operand in tests]
        return self._column(
            f"SELECT key FROM facets WHERE ns = ? AND field = ?"
            f" AND {' AND '.join(clauses)} LIMIT ?",
            *(namespace, field, *(schema.sortable(operand) for _, operand in tests), limit),
        )

    # Edges and branches

    def edges(
        self,
        namespace: str,
        end: Literal["from_id", "to_id", "id"],
        value: str,
        as_of: float = math.inf,
    ) -> list[Edge]:
        """Those in force, whether or not their ends are live."""
        found = self.run(
            f"SELECT edge, from_id, at FROM edges WHERE ns = ?1 AND {end} = ?2 AND at <= ?3"
            " AND (removed_at IS NULL OR removed_at > ?3) ORDER BY line",
            *(namespace, value, as_of),
        )
        return [Relation.model_validate_json(edge).as_edge(*rest) for edge, *rest in found]

    def ties(self, namespace: str, ids: Iterable[str], as_of: float) -> list[tuple[int, int, str]]:
        """The slots at both ends of the edges that touch these memories, and the type of each."""
        query = f"""SELECT source.slot, target.slot, json_extract(edge, '$.type')
            FROM {FOR_EACH} edges ON edges.ns = ?2 AND {{}} = given.value
            CROSS JOIN memories AS source ON source.ns = ?2 AND source.id = from_id
            CROSS JOIN memories AS target ON target.ns = ?2 AND target.id = to_id
            WHERE edges.at <= ?3 AND (removed_at IS NULL OR removed_at > ?3) LIMIT 200"""
        listed = many(ids)
        ends = (query.format(end) for end in ("from_id", "to_id"))
        return [tie for one in ends for tie in self.run(one, listed, namespace, as_of)]

    def has_edges(self, namespace: str) -> bool:
        return bool(self.value("SELECT 1 FROM edges WHERE ns = ? LIMIT 1", namespace))

    def last_edge(self, namespace: str, id: str) -> Edge | None:
        """Also if it has been removed."""
        query = (
            "SELECT edge, from_id, at FROM edges WHERE ns = ? AND id = ? ORDER BY line DESC LIMIT 1"
        )
        rows = self.run(query, namespace, id)
        return next(
            (Relation.model_validate_json(edge).as_edge(*rest) for edge, *rest in rows), None
        )

    def branches(self, namespace: str, now: float, as_of: float) -> list[Branch]:
        realised = _FIRST_REALISATION.format("b.ns", "b.decision", "b.hypothesis")
        rows = self.run(
            "SELECT id, b.at, subject, decision, hypothesis,"
            f" iif(changed_at > ? OR ({_LIVE}), statement, ''), reason, projected, ({realised})"
            " FROM branches AS b CROSS JOIN memories USING (slot)"
            " WHERE b.ns = ? AND b.at <= ? ORDER BY b.at DESC, line DESC",
            *(as_of, now, as_of, namespace, as_of),
        )
        return [Branch(*row) for row in rows]

    def _successor(self, record: MemoryRecord, as_of: float) -> str | None:
        """For a keyed belief the current value, if there is one."""
        rows = self.of_topic(record.namespace, keys.topic(record.subject, record.key), True)
        named = (
            "slot IN (SELECT slot FROM successors WHERE ns = ? AND older = ? AND merged NOT NULL)"
        )
        rows += self._rows(f"{named} ORDER BY seq DESC", record.namespace, record.id)
        others = (row.memory for row in rows if row.memory.record.id != record.id)
        return next((m.record.id for m in others if not m.forgotten and m.record.at <= as_of), None)

    def resolved(self, record: MemoryRecord, as_of: float = math.inf) -> MemoryRecord:
        """The record with what other memories say of it: its successor, its realised value."""
        if record.superseded_at is not None:
            record = record.model_copy(update={"superseded_by": self._successor(record, as_of)})
        if not isinstance(body := record.body, Counterfactual):
            return record
        found = self._column(
            _FIRST_REALISATION.format(*"???"),
            *(record.namespace, body.decision, body.hypothesis, as_of),
        )
        return record.model_copy(update={"realised": found[0]}) if found else record
