"""Many drafts as one write, in bounded memory.

They wait in a temporary database until the last has been read and checked, so the caller's rows
are never asked for while the store's lock is held.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

from scema_memory.catalog.database import Database
from scema_memory.catalog.view import not_found
from scema_memory.errors import InvalidInputError, NotFoundError, validating
from scema_memory.model.lines import Ending, Line, Relation
from scema_memory.model.records import MemoryRecord
from scema_memory.progress import Progress
from scema_memory.writing.batch import Batch
from scema_memory.writing.drafts import Draft
from scema_memory.writing.unnamed import Undated, content_id
from scema_memory.writing.writer import Writer

_CHUNK_ROWS, _CHUNK_BYTES = 2048, 8 << 20
_SPOOL = "CREATE TABLE drafts (ns, id, content, place, dated, verbatim, retired, mirrored, line)"
_READ = """
    SELECT twin, revised, content, place, dated, verbatim, retired, mirrored, line FROM (
        SELECT rowid AS number, row_number() OVER (PARTITION BY content ORDER BY rowid) AS twin,
            id != '' AND rowid < max(rowid) OVER (PARTITION BY ns, id) AS revised
        FROM drafts ORDER BY 1 LIMIT -1
    ) CROSS JOIN drafts ON drafts.rowid = number
"""
_UNDATED = """
    SELECT ns, content, row_number() OVER (PARTITION BY content ORDER BY rowid) FROM drafts
    WHERE id = '' AND NOT dated ORDER BY rowid
"""
_NOTES = """
    SELECT ns, substr(id, 1, instr(id, '.')), group_concat(id) FROM drafts WHERE mirrored
    GROUP BY 1, 2
"""

Placed = tuple[str, Draft]
"""A draft, and where it came from, for messages."""


@dataclass(frozen=True)
class Written:
    """`added` counts the rows that changed the store. It held the others already."""

    rows: int
    added: int
    namespaces: dict[str, int] = field(default_factory=dict, compare=False)
    """The added rows of each."""
    masked: int = 0
    """The secrets that were masked."""
    skipped: int = 0
    """The files of a folder or zip that were not read."""
    unreadable: int = 0
    """The entries of a transcript that were passed over."""


class _Row(NamedTuple):
    twin: int
    """How many rows up to this one say exactly the same."""
    revised: bool
    """Whether a later row has its id."""
    content: str
    place: str
    dated: bool
    verbatim: bool
    retired: bool
    mirrored: bool
    line: bytes


class BulkWrite:
    """With `importing`, what the history holds is skipped, and `records` stays empty."""

    def __init__(self, progress: Progress, *, importing: bool) -> None:
        self._progress, self._importing = progress, importing
        self.records: list[MemoryRecord] = []
        self._rows, self._added = 0, Counter[str]()
        self._known_by: int | None = None

    def run(self, writer: Writer, drafts: Iterable[Placed]) -> Written:
        with closing(Database(None, _SPOOL, 1, draft=True)) as spool:
            for chunk in _chunks(map(_spooled, drafts)):
                spool.transaction(partial(spool.put, "drafts", chunk))
                self._rows += len(chunk)
                self._progress("checking", self._rows, 0)
            if self._rows:
                self._progress("checking", self._rows, self._rows)
                writer.write_in_parts(partial(self._plans, spool))
        return Written(self._rows, self._added.total(), dict(+self._added))

    def _plans(self, spool: Database) -> Iterator[Callable[[Batch], None]]:
        """From the start, since a write begins again if it meets a damaged catalog."""
        self.records, self._added, self._known_by, done = [], Counter(), None, 0
        for chunk in _chunks(map(_Row._make, spool.stream(_READ))):
            yield partial(self._plan, spool, chunk)
            done += len(chunk)
            self._progress("writing", done, self._rows)
        if notes := spool.run(_NOTES):
            yield partial(_retire_removed_sections, notes)

    def _plan(self, spool: Database, rows: list[_Row], batch: Batch) -> None:
        if self._known_by is None:
            self._known_by = batch.first_seq
            self._undated = Undated(
                batch.catalog, spool.stream(_UNDATED) if self._importing else ()
            )
        for row in rows:
            before, line = len(batch.lines), Line.model_validate_json(row.line, context="checked")
            try:
                self._plan_row(row, line, batch)
            except (InvalidInputError, NotFoundError) as error:
                raise type(error)(f"{row.place}: {error}") from None
            self._added[line.ns] += len(batch.lines) > before

    def _plan_row(self, row: _Row, line: Line, batch: Batch) -> None:
        if row.verbatim:
            batch.adopt(line, row.twin)
        elif isinstance(line.body, Relation):
            if not (memory := batch.memory(line.ns, line.id)):
                raise not_found(line.id, line.ns)
            if not batch.catalog.last_edge(line.ns, line.body.edge):
                batch.change(memory.record, line.body)
        elif row.mirrored and (known := batch.memory(line.ns, line.id)) and known.live(batch.now):
            record = batch.catalog.resolved(batch.create(Draft(line, row.dated)))
            if record.superseded_at is not None and not record.superseded_by:  # the section is back
                batch.change(record, Ending(body="revival"))
        else:
            if self._importing and not line.id:
                named = content_id(row.content, row.twin)
                if not row.dated:
                    named = self._undated.id(line.ns, row.content, row.twin)
                line = line.model_copy(update={"id": named})
            known_by = self._known_by if self._importing or row.revised else None
            before = len(batch.lines)
            record = batch.create(Draft(line, row.dated), known_by=known_by)
            if row.retired and len(batch.lines) > before:
                batch.retire(line.ns, record.id)
            if not self._importing:
                self.records.append(batch.catalog.resolved(record))


def _retire_removed_sections(notes: list[tuple[str, str, str]], batch: Batch) -> None:
    for namespace, note, ids in notes:
        for id in sorted({*batch.catalog.ids_beginning(namespace, note)} - {*ids.split(",")}):
            batch.retire(namespace, id)


def _spooled(placed: Placed) -> tuple[str, str, str, str, bool, bool, bool, bool, bytes]:
    place, (line, dated, verbatim, retired, mirrored) = placed
    with validating(place):
        data = line.encode()
    return (
        line.ns,
        line.id,
        blake2b(data, digest_size=10).hexdigest(),
        place,
        dated,
        verbatim,
        retired,
        mirrored,
        data,
    )


def _chunks[T: Sequence[Any]](rows: Iterable[T]) -> Iterator[list[T]]:
    """Of rows that end in their line."""
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += len(row[-1])
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
