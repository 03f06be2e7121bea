"""Everything that can be asked of the catalog. Nothing here writes."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scema_memory.catalog import schema
from scema_memory.catalog.database import AMONG, FOR_EACH, Database, many
from scema_memory.catalog.outlines import Facts, Outline, Reading, stored_outline
from scema_memory.catalog.schema import ROW, Head, Row, record_of, row_of
from scema_memory.log.file import Position
from scema_memory.model.calibration import Branch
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
_OUTLINES = f"""
    SELECT {",".join(Facts._fields + Reading._fields)} FROM memories LEFT JOIN passages
    ON point >= slot << {schema.PASSAGE_BITS} AND point < (slot + 1) << {schema.PASSAGE_BITS}
"""
# A page of outlines: a kill loses at most this much embedding, and nobody waits long for a lock.
_PAGE_MEMORIES, _PAGE_PASSAGES = 256, 512


def _facet_test(name: str, operand: object) -> str:
    """Huge numbers are stored rounded, so one that seems equal may yet be greater or less."""
    if name == "contains":
        return "instr(value, ?)"
    rounded = isinstance(operand, int | float) and abs(operand) > 1 << 53
    comparison = _COMPARISONS[name]
    return f"value {comparison[0] + '=' if rounded else comparison} ?"


class Span(NamedTuple):
    """Where a line lies in its file."""

    line: int
    start: int
    end: int


class Catalog(Database):
    def __init__(self, path: Path | None, *, draft: bool = False) -> None:
        super().__init__(path, schema.SCHEMA, schema.VERSION, draft=draft)

    def _rows(self, clause: str, *values: object) -> Iterator[Row]:
        return map(row_of, self.sql.execute(f"SELECT {ROW} FROM memories WHERE {clause}", values))

    def _outlines(self, clause: str, *values: object) -> Iterator[Outline]:
        width = len(Facts._fields)
        with closing(self.sql.execute(f"{_OUTLINES} WHERE {clause}", values)) as rows:
            for facts, run in groupby(rows, itemgetter(slice(width))):
                yield stored_outline(facts, [row[width:] for row in run if row[width] is not None])

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.sql.execute(query, values)]

    # How far it has come

    def heads(self) -> dict[Kind, Head]:
        heads = dict.fromkeys(KINDS, _EMPTY)
        for kind, stamp, offset, number, checksum, *rest in self.sql.execute("SELECT * FROM logs"):
            heads[kind] = Head(stamp, Position(offset, number, checksum), *rest)
        return heads

    def checksum_at(self, line: int) -> int | None:
        """Of the file up to the end of a good line."""
        return next(iter(self._column("SELECT checksum FROM lines WHERE line = ?", line)), None)

    def changed_since(self, kind: Kind, line: int) -> list[Outline]:
        """The next page of them, in the order of their changes."""
        first, last = schema.line_range(kind)
        clause, size = "change > ? AND change <= ? ORDER BY change", 0
        page: list[Outline] = []
        for outline in self._outlines(clause, max(first, line), last):
            page.append(outline)
            size += len(outline.readings)
            if len(page) == _PAGE_MEMORIES or size >= _PAGE_PASSAGES:
                break
        return page

    def slots_changed_since(self, kind: Kind, line: int, limit: int) -> list[int]:
        first, last = schema.line_range(kind)
        query = "SELECT slot FROM memories WHERE change > ? AND change <= ? LIMIT ?"
        return self._column(query, max(first, line), last, limit)

    def corrupt(self) -> list[tuple[Span, str]]:
        return [(Span(*row[:3]), row[3]) for row in self.sql.execute("SELECT * FROM corrupt")]

    def corrupt_count(self) -> int:
        return int(self._column("SELECT count(*) FROM corrupt")[0])

    # Memories

    def row(self, namespace: str, id: str) -> Row | None:
        return next(self._rows("ns = ? AND id = ?", namespace, id), None)

    def outlines_at(self, slots: Iterable[int]) -> list[Outline]:
        return list(self._outlines(f"slot {AMONG}", many(slots)))

    def records_at(
        self, namespace: str, slots: list[int], as_of: float | None
    ) -> dict[int, MemoryRecord]:
        """Those that are not forgotten, and have not changed since `as_of`."""
        rows = self.sql.execute(
            f"SELECT slot, record FROM {FOR_EACH} memories ON slot = given.value"
            " WHERE +ns = ? AND NOT forgotten AND changed_at <= ?",
            (many(slots), namespace, math.inf if as_of is None else as_of),
        )
        return {slot: record_of(record) for slot, record in rows}

    def unwanted(self, namespace: str, now: float) -> tuple[bool, bool]:
        """Whether there are memories of other namespaces, and expired ones of this one."""
        [[others, expired]] = self.sql.execute(
            "SELECT EXISTS (SELECT 1 FROM memories WHERE ns < ?1)"
            f" OR EXISTS (SELECT 1 FROM memories WHERE ns > ?1), EXISTS (SELECT 1 FROM {_EXPIRED})",
            (namespace, now),
        )
        return others, expired

    def rows_after(self, namespace: str, id: str, limit: int) -> list[Row]:
        return list(self._rows("ns = ? AND id > ? ORDER BY id LIMIT ?", namespace, id, limit))

    def last_id(self, namespace: str, prefix: str) -> str | None:
        query = "SELECT max(id) FROM memories WHERE ns = ? AND id > ? AND id < ? || x'ff'"
        last: str | None = self._column(query, namespace, prefix, prefix)[0]
        return last

    def namesakes(self, namespace: str, id: str) -> int:
        """How many memories have the id, or one that is derived from it."""
        query = (
            "SELECT count(*) FROM memories WHERE ns = ?1 AND id >= ?2 AND id < ?2 || '~' || x'ff'"
            " AND (id = ?2 OR id > ?2 || '~')"
        )
        return int(self._column(query, namespace, id)[0])

    def newest(
        self,
        namespace: str,
        kinds: Sequence[Kind],
        between: tuple[float, float],
        as_of: float,
        any_of: Sequence[Sequence[int]],
    ) -> Iterator[Row]:
        """Newest first: those unchanged since `as_of` that hold a key from each group."""
        few = [group for group in any_of if len(group) <= 16][:16]  # the caller checks the rest
        groups = [[array("q", [key]).tobytes() for key in group] for group in few]
        keyed = "".join(f" AND (0{' OR instr(keys, ?)' * len(group)})" for group in groups)
        return self._rows(
            f"ns = ? AND at >= ? AND at < ? AND NOT forgotten AND changed_at <= ? {keyed}"
            f" AND slot >> {schema.KIND_SHIFT} {AMONG} ORDER BY at DESC, seq DESC, slot DESC",
            *(namespace, *between, as_of, *(key for group in groups for key in group)),
            many(map(KINDS.index, kinds)),
        )

    def changed_after(self, namespace: str, at: float) -> Iterator[Row]:
        return self._rows("ns = ? AND lines > 1 AND changed_at > ?", namespace, at)

    def live_counts(self, namespace: str, now: float) -> dict[Kind, int]:
        query = f"SELECT slot >> {schema.KIND_SHIFT}, count(*) FROM {_EXPIRED} GROUP BY 1"
        with self.transaction():
            held = self.term_counts(namespace, schema.UNFORGOTTEN.values())
            expired = dict(self.sql.execute(query, (namespace, now)).fetchall())
        return {
            kind: held.get(schema.UNFORGOTTEN[kind], 0) - expired.get(number, 0)
            for number, kind in enumerate(KINDS)
        }

    def namespaces(self) -> list[str]:
        return self._column("SELECT DISTINCT ns FROM memories ORDER BY ns")

    def own_dimension(self) -> int | None:
        """Of the vectors that callers brought to a store without a model."""
        query = "SELECT length(vector) / 4 FROM memories WHERE vector NOT NULL AND model IS NULL"
        return next(iter(self._column(query + " LIMIT 1")), None)

    # Lines

    def spans(self, slot: int) -> list[Span]:
        return self._spans("slot = ?", slot)

    def creating_spans(self, slot: int) -> list[Span]:
        return self._spans("slot = ? AND creates = 1", slot)

    def nth_spans(self, slot: int, creates: bool, nth: int) -> list[Span]:
        return self._spans("slot = ? AND creates = ? AND nth = ?", slot, creates, nth)

    def _spans(self, clause: str, *values: object) -> list[Span]:
        query = f"SELECT line, start, end FROM lines WHERE {clause}"
        return sorted(map(Span._make, self.sql.execute(query, values)))

    def lines_after(
        self, line: int, last: int, namespace: str | None, limit: int
    ) -> list[tuple[int, str, Span]]:
        """The sequence number, the memory's id and the place of each good line, in file order."""
        rows = self.sql.execute(
            "SELECT l.seq, id, line, start, end FROM lines AS l CROSS JOIN memories USING (slot)"
            " WHERE line > ? AND line <= ? AND ns = coalesce(?, ns) ORDER BY line LIMIT ?",
            (line, last, namespace, limit),
        )
        return [(seq, id, Span(*span)) for seq, id, *span in rows]

    # Words and filters

    def term_counts(self, namespace: str, terms: Iterable[int]) -> dict[int, int]:
        query = f"SELECT term, memories FROM {FOR_EACH} terms ON term = given.value WHERE ns = ?"
        return dict(self.sql.execute(query, (many(terms), namespace)).fetchall())

    def names(self, namespace: str, phrases: Iterable[str]) -> list[tuple[str, int]]:
        return self.sql.execute(
            f"SELECT f.value, f.key FROM {FOR_EACH} facets AS f ON f.value = given.value"
            " WHERE ns = ? AND field = ?",
            (many(phrases), namespace, schema.NAME_FIELD),
        ).fetchall()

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
        as_of: float | None = None,
    ) -> list[Edge]:
        """Those in force, whether or not their ends are live."""
        found = self._column(
            f"SELECT edge FROM edges WHERE ns = ?1 AND {end} = ?2 AND at <= ?3"
            " AND (removed_at IS NULL OR removed_at > ?3) ORDER BY line",
            *(namespace, value, math.inf if as_of is None else as_of),
        )
        return [Edge.model_validate_json(edge) for edge in found]

    def ever_related(self, namespace: str, edge: str) -> bool:
        return bool(self._column("SELECT 1 FROM edges WHERE ns = ? AND id = ?", namespace, edge))

    def branches(self, namespace: str, now: float, as_of: float | None) -> list[Branch]:
        realised = _FIRST_REALISATION.format("b.ns", "b.decision", "b.hypothesis")
        until = math.inf if as_of is None else as_of
        rows = self.sql.execute(
            "SELECT b.id, b.at, subject, decision, hypothesis,"
            f" iif(changed_at > ? OR ({_LIVE}), statement, ''), reason, projected, ({realised})"
            " FROM branches AS b CROSS JOIN memories USING (slot)"
            " WHERE b.ns = ? AND b.at <= ? ORDER BY b.at DESC, line DESC",
            (until, now, until, namespace, until),
        )
        return [Branch(*row) for row in rows]

    def resolved(self, record: MemoryRecord, as_of: float | None = None) -> MemoryRecord:
        """The record with its realised value, if it is a counterfactual that has one."""
        if not isinstance(body := record.body, Counterfactual):
            return record
        found = self._column(
            _FIRST_REALISATION.format(*"???"),
            *(record.namespace, body.decision, body.hypothesis),
            math.inf if as_of is None else as_of,
        )
        return record.model_copy(update={"realised": found[0]}) if found else record
