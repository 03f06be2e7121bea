"""Folds new lines into the catalog. A write, a crash and a rebuild all catch up through here.

The position in the log is saved in the same transaction as the rows that it accounts for.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from scema_memory.catalog import schema
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Head, Row
from scema_memory.catalog.slots import line_key
from scema_memory.catalog.texts import reread
from scema_memory.log.disk import Stamp
from scema_memory.log.file import LogFile, RawLine, parse
from scema_memory.log.files import Log
from scema_memory.model import keys, namesakes
from scema_memory.model.fold import Memory, apply, renamed
from scema_memory.model.lines import Absorption, Dismissal, Line, Relation, Unrelation
from scema_memory.model.records import Counterfactual, MemoryRecord, Realisation
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent
from scema_memory.text.passages import passages
from scema_memory.text.terms import content_terms

# One transaction's worth: large enough to merge most term counts, small enough for the heap.
_CHUNK_LINES, _CHUNK_BYTES = 4096, 8 << 20


def catch_up(catalog: Catalog, log: Log, progress: Progress = silent) -> bool:
    """Fold what is new. False if a file no longer begins with what the catalog has read of it."""
    heads = catalog.heads()
    for kind, stamp in log.settled().items():
        head, file = heads[kind], log.files[kind]
        if head.stamp == str(stamp):
            continue
        continued = head.unterminated and stamp[1] > head.position.offset
        if continued or stamp[1] < head.position.offset or not file.begins_with(head.position):
            return False
        file.sync()  # a writer may have died before its own sync, and a retry will rely on it
        follow(catalog, file, stamp, progress)
    return True


def follow(catalog: Catalog, file: LogFile, stamp: Stamp, progress: Progress = silent) -> None:
    """Fold a file as it was at `stamp`. What the catalog has read of it must still be there."""
    head, size = catalog.heads()[file.kind], stamp[1]
    source = file.read(head.position, size)
    while head.stamp != str(stamp):
        fold = partial(_Fold(catalog, file.kind, head).run, list(_take(source)), stamp)
        head = catalog.transaction(fold, "IMMEDIATE")
        if size:
            progress(f"reading the {file.kind} log", head.position.offset, size)


def _take(source: Iterator[RawLine]) -> Iterator[RawLine]:
    size = 0
    for number, raw in enumerate(source, 1):
        yield raw
        size += len(raw.data)
        if number >= _CHUNK_LINES or size >= _CHUNK_BYTES:
            return


class _Fold:
    """One chunk of lines, gathered in memory and written once."""

    def __init__(self, catalog: Catalog, kind: Kind, head: Head) -> None:
        self.catalog, self.kind, self.head = catalog, kind, head
        self.known: dict[tuple[str, str], Row | None] = {}
        self.touched: dict[int, tuple[Memory | None, Row]] = {}  # with the state before the chunk
        self.twins: dict[str, Counter[str]] = defaultdict(Counter)
        self.facets: set[tuple[str, str, object, int]] = set()
        self.lines: list[tuple[object, ...]] = []
        self.seq, self.last = head.seq, head.last

    def run(self, chunk: list[RawLine], goal: Stamp) -> Head:
        stamp = str(goal) if not chunk or chunk[-1].end.offset >= goal[1] else ""
        first = line_key(self.kind, 0)
        # A torn last line is judged afresh: it may have been finished, or taken out, since.
        self.catalog.run(
            "DELETE FROM corrupt WHERE line = ?", first + self.head.position.number + 1
        )
        parsed = [(raw, _parsed(raw, self.kind)) for raw in chunk if not raw.blank]
        self._load([line for _, line in parsed if isinstance(line, Line)])
        for raw, line in parsed:
            try:
                if isinstance(line, ValueError):
                    raise line
                self._fold(first + raw.end.number, raw, line)
            except ValueError as error:
                corrupt = (first + raw.end.number, raw.start, raw.end.offset, str(error))
                self.catalog.put("corrupt", [corrupt])
        # An unfinished last line is passed only if it is whole.
        read = [r for r in chunk[-2:] if r.terminated or first + r.end.number == self.last]
        head = Head(
            stamp,
            read[-1].end if read else self.head.position,
            not read[-1].terminated if read else self.head.unterminated,
            self.last,
            self.seq,
            self.head.points + reread(self.catalog, self.touched.values()),
        )
        self.catalog.put("lines", self.lines)
        self.catalog.put("memories", [schema.columns_of(row) for _, row in self.touched.values()])
        self.catalog.put("facets", list(self.facets), "IGNORE")
        self.catalog.put("logs", [(self.kind, stamp, *head.position, *head[2:])])
        return head

    def _load(self, lines: list[Line]) -> None:
        wanted = defaultdict(set)
        for line in lines:
            if "\0" not in line.id:  # SQLite's JSON ends a string there; `_row` looks these up
                self.known[line.ns, line.id] = None
                wanted[line.ns].add(line.id)
        for namespace, ids in wanted.items():
            for row in self.catalog.rows_named(namespace, ids):
                self.known[namespace, row.memory.record.id] = row

    def _row(self, namespace: str, id: str) -> Row | None:
        if (namespace, id) not in self.known:
            self.known[namespace, id] = self.catalog.row(namespace, id)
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
            id, yielded = namesakes.settle(
                line, partial(self._claim_to, line.ns), self.twins[line.ns]
            )
            if yielded and (holder := self._row(line.ns, line.id)):
                self._rename(holder, yielded)
            row = Row(renamed(memory, id), key, key, self.seq, line.v is None)
            row.given_id = None if id == line.id else line.id
            self.known[line.ns, id] = row
            self.touched[row.slot] = (None, row)
        if creates or line.body.body == "update":
            row.most_passages = max(row.most_passages, len(passages(memory.record.text)))
            self._note_facets(memory.record)
        span = (raw.start, raw.end.offset, raw.end.checksum)
        self.lines.append((key, row.slot, *span, self.seq, creates, line.nth))
        self._note_ties(key, row, line)

    def _target(self, line: Line) -> Row | None:
        rows = (self._row(line.ns, id) for id in namesakes.names_meant(line))
        return next((row for row in rows if row and row.memory.record.kind == self.kind), None)

    def _claim_to(self, namespace: str, id: str) -> namesakes.Claim | None:
        if not (row := self._row(namespace, id)):
            return None
        return namesakes.Claim(row.by_crate, KINDS.index(row.memory.record.kind))

    def _rename(self, row: Row, id: str) -> None:
        namespace, old = row.memory.record.namespace, row.memory.record.id
        self.touched.setdefault(row.slot, (row.memory, row))
        row.memory, row.given_id = renamed(row.memory, id), row.given_id or old
        self.known[namespace, id] = row
        self.catalog.run(
            "UPDATE edges SET from_id = ? WHERE ns = ? AND from_id = ?", id, namespace, old
        )

    def _note_facets(self, record: MemoryRecord) -> None:
        namespace = record.namespace
        for field, value in keys.facets(record):
            if (ordered := schema.sortable(value)) is not None:
                self.facets.add((namespace, field, ordered, keys.key(field, value)))
        for words, key in keys.names(record):
            if key:
                self.facets.add((namespace, schema.NAME_FIELD, words, key))

    def _note_ties(self, key: int, row: Row, line: Line) -> None:
        """What ties memories together. That includes both sides of the calibration join."""
        id, body, put = row.memory.record.id, line.body, partial(self.catalog.put, clash="IGNORE")
        if line.supersedes and line.creates:
            put("successors", [(line.ns, line.supersedes, row.slot, key, False)])
        if isinstance(body, Absorption):
            merged = body.body == "absorption" or None  # None marks the end of a merge
            put("successors", [(line.ns, body.to, row.slot, key, merged)])
        elif isinstance(body, Dismissal):
            self.catalog.put("dismissals", [(row.slot, body.to or "", body.doubts)])
        elif isinstance(body, Relation):
            edge = body.model_dump_json()
            self.facets |= {
                (line.ns, schema.EDGE_FIELD, term, 0) for term in content_terms(body.type)
            }
            put("edges", [(key, line.ns, body.edge, id, body.to, line.at, None, edge)])
        elif isinstance(body, Unrelation):
            removal = (
                "UPDATE edges SET removed_at = ? WHERE ns = ? AND id = ? AND removed_at ISNULL"
            )
            self.catalog.run(removal, line.at, line.ns, body.edge)
        elif isinstance(body, Counterfactual):
            branch = (line.ns, row.slot, body.decision, body.hypothesis, key, line.at)
            put("branches", [(*branch, line.subject, body.statement, body.reason, body.projected)])
        elif isinstance(body, Realisation):
            branch_name = (line.ns, body.decision, body.hypothesis)
            put("realisations", [(*branch_name, key, line.at, body.realised)])


def _parsed(raw: RawLine, kind: Kind) -> Line | ValueError:
    try:
        line = parse(raw.data)
    except ValueError as error:
        return error
    return line if line.kind == kind else ValueError(f"a {line.kind} line in the {kind} file")
