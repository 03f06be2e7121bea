"""Many drafts at once, in bounded memory: all are checked before the first is written.

They wait in a temporary database. Writing takes the lock a chunk at a time, so others get their
turn, and a run that was cut short is completed by running it again.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

from scema_memory.catalog.database import diagnose
from scema_memory.catalog.queries import Catalog
from scema_memory.errors import InvalidInputError, NotFoundError, validating
from scema_memory.heap import uncollected
from scema_memory.model.fold import apply, own_id
from scema_memory.model.lines import Line, Relation
from scema_memory.model.records import MemoryRecord
from scema_memory.progress import Progress
from scema_memory.store.batch import Batch, not_found, taken
from scema_memory.store.core import Core
from scema_memory.store.drafts import Draft

_CHUNK_ROWS, _CHUNK_BYTES = 2048, 8 << 20
_SPOOL = """
PRAGMA journal_mode=OFF;
CREATE TABLE drafts (place TEXT, dated INT, verbatim INT, line BLOB);
CREATE TABLE ids (
    ns TEXT, id TEXT, kind TEXT, first INT, last INT, uses INT, PRIMARY KEY (ns, id)) WITHOUT ROWID;
BEGIN
"""

Placed = tuple[str, Draft]
"""A draft, and where it came from, for messages."""


@dataclass(frozen=True)
class Written:
    """`added` counts the rows that changed the store. It held the others already."""

    rows: int
    added: int


def write_all(
    core: Core,
    drafts: Iterable[Placed],
    progress: Progress,
    *,
    importing: bool,
    written: Callable[[MemoryRecord], object] = id,
) -> Written:
    try:
        with closing(sqlite3.connect("", isolation_level=None)) as sql:
            spool = _Spool(sql, importing)
            for chunk in _chunks((placed, _checked(placed)) for placed in drafts):
                spool.take(chunk, core)
                progress("checking", spool.rows, 0)
            done = added = 0
            progress("checking", spool.rows, spool.rows)
            for rows in _chunks(spool.read()):
                with uncollected():
                    plan = partial(spool.plan, rows=rows, done=done)
                    records, new = core.write(plan, index=False)
                for record in records:
                    written(record)
                done, added = done + len(rows), added + new
                progress("writing", done, spool.rows)
            return Written(done, added)
    except sqlite3.OperationalError as error:
        raise diagnose(error, "the temporary folder") from error


def _checked(placed: Placed) -> bytes:
    with validating(placed[0]):
        return placed[1].line.encode()


def _chunks(rows: Iterable[tuple[Placed, bytes]]) -> Iterator[list[tuple[Placed, bytes]]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += len(row[1])
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class _Spool:
    def __init__(self, sql: sqlite3.Connection, importing: bool) -> None:
        self._sql, self._importing = sql, importing
        sql.executescript(_SPOOL)
        self.rows = self._unnamed = 0
        self._content = blake2b(digest_size=8)
        self._first_number: int | None = None
        self._known_by: int | None = None
        self._revised: set[int] = set()  # rows for whose id a later row follows

    def take(self, chunk: list[tuple[Placed, bytes]], core: Core) -> None:
        outside: list[tuple[str, Line, bool]] = []
        for (place, draft), data in chunk:
            self.rows += 1
            self._content.update(data)
            line = self._named(draft, data)
            if line.id:
                outside.append((place, line, draft.verbatim))
                self._check_among_rows(place, line)
            elif line.supersedes:
                outside.append((place, line, False))
            if line is not draft.line:
                data = line.encode()
            self._sql.execute("INSERT INTO drafts VALUES (?, ?, ?, ?)", (place, *draft[1:], data))

        def check(catalog: Catalog) -> None:
            for row in outside:
                self._check_in_store(catalog, now, *row)

        now = core.now()
        core.ledger.read(check)

    def read(self) -> Iterator[tuple[Placed, bytes]]:
        for place, dated, verbatim, data in self._sql.execute("SELECT * FROM drafts"):
            line = Line.model_validate_json(data, context="checked")
            yield (place, Draft(line, dated, verbatim)), data

    def plan(
        self, batch: Batch, rows: list[tuple[Placed, bytes]], done: int
    ) -> tuple[list[MemoryRecord], int]:
        records, added = [], 0
        if self._known_by is None:
            self._known_by = batch.first_seq
        for number, ((_, draft), _) in enumerate(rows, done + 1):
            line, before = draft.line, len(batch.lines)
            if not line.id:
                line = line.model_copy(update={"id": self._numbered(batch, line), "seq": 0})
            if draft.verbatim:
                batch.adopt(line)
            elif isinstance(line.body, Relation):
                if not batch.catalog.ever_related(line.ns, line.body.edge):
                    batch.change(self._record(batch, line), line.body)
            else:
                once = self._importing or number in self._revised
                record = batch.create(
                    draft._replace(line=line), known_by=self._known_by if once else None
                )
                records.append(batch.catalog.resolved(record))
            added += len(batch.lines) > before
        return records, added

    def _record(self, batch: Batch, line: Line) -> MemoryRecord:
        if not (memory := batch.memory(line.ns, line.id)):
            raise not_found(line.id, line.ns)
        return memory.record

    def _seen(self, namespace: str, id: str) -> tuple[str, int, int, int] | None:
        query = "SELECT kind, first, uses, last FROM ids WHERE ns = ? AND id = ?"
        found: tuple[str, int, int, int] | None = self._sql.execute(
            query, (namespace, id)
        ).fetchone()
        return found

    def _named(self, draft: Draft, data: bytes) -> Line:
        """An imported row without an id is named by its content, and twins by their order too."""
        line = draft.line
        if line.id:
            if draft.verbatim and line.v is None and self._seen(line.ns, line.id):  # the crate's
                id = next(id for id in own_id(line) if not self._seen(line.ns, id))
                return line.model_copy(update={"id": id})
            return line
        if not self._importing:
            self._unnamed += 1
            return line.model_copy(update={"seq": self._unnamed - 1})
        id = blake2b(data, digest_size=10).hexdigest()
        if seen := self._seen(line.ns, id):
            self._sql.execute(
                "UPDATE ids SET uses = uses + 1 WHERE ns = ? AND id = ?", (line.ns, id)
            )
            id = f"{id}-{seen[2] + 1}"
        return line.model_copy(update={"id": id})

    def _numbered(self, batch: Batch, line: Line) -> str:
        """The same batch again goes on where it was cut short, or is new if it was complete."""
        prefix = f"{self._content.hexdigest()}-"
        if self._first_number is None:
            last = batch.catalog.last_id(line.ns, prefix)
            written = int(last[len(prefix) :][:8], 16) + 1 if last else 0
            self._first_number = written - written % self._unnamed
        return f"{prefix}{self._first_number + line.seq:08x}"

    def _check_among_rows(self, place: str, line: Line) -> None:
        values = (line.ns, line.id, line.kind, self.rows)
        insert = "INSERT OR IGNORE INTO ids VALUES (?1, ?2, ?3, ?4, ?4, 1)"
        if line.creates and self._sql.execute(insert, values).rowcount:
            return
        if seen := self._seen(line.ns, line.id):
            if not self._importing:
                self._revised.add(seen[3])
                self._sql.execute(
                    "UPDATE ids SET last = ? WHERE ns = ? AND id = ?", (self.rows, *values[:2])
                )
            [[data]] = self._sql.execute("SELECT line FROM drafts WHERE rowid = ?", (seen[1],))
            first = Line.model_validate_json(data)
            with validating(place):
                if first.kind != line.kind:
                    raise ValueError(taken(line, first.kind))
                apply(apply(None, first), line)

    def _check_in_store(
        self, catalog: Catalog, now: float, place: str, line: Line, verbatim: bool
    ) -> None:
        row = catalog.row(line.ns, line.id)
        renamed = verbatim and line.v is None and line.creates
        if row and row.memory.record.kind != line.kind and not renamed and line.ttl != 0:
            raise InvalidInputError(f"{place}: {taken(line, row.memory.record.kind)}")
        if verbatim and (line.creates or not self._seen(line.ns, line.id)):
            with validating(place):
                apply(row.memory if row else None, line)
        retried = row and (self._importing or row.memory.record.supersedes == line.supersedes)
        if line.supersedes and not (verbatim or retried or line.past):
            older = catalog.row(line.ns, line.supersedes)
            known = older and (self._importing or older.memory.live(now))
            if not (known or self._seen(line.ns, line.supersedes)):
                raise NotFoundError(f"{place}: supersedes: {not_found(line.supersedes, line.ns)}")
