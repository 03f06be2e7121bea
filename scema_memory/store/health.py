"""`stats` and `verify`: how a store is doing, and whether its projections agree with its log."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from scema_memory.catalog import schema
from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import refolding
from scema_memory.errors import IndexUnavailableError
from scema_memory.index.engine import Collection
from scema_memory.index.live import Index, engine_for, known_space, lines_between
from scema_memory.index.points import PASSAGE_BITS, Point
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress
from scema_memory.store.core import Core

_MOST_REPORTED = 100


@dataclass(frozen=True)
class CorruptLine:
    file: str
    line: int
    reason: str


@dataclass(frozen=True)
class IndexState:
    """What is None cannot be known without loading the model, or reaching the server."""

    model: str | None
    dimension: int | None
    engine: str
    collections: dict[Kind, str]
    lag: int | None
    """Lines of the log that the index has not seen yet."""
    unembedded: int
    """Memories whose text the model refused."""


@dataclass(frozen=True)
class Stats(IndexState):
    """The counts are of live memories in the handle's namespace."""

    namespace: str
    counts: dict[Kind, int]
    total: int
    corrupt_lines: int


@dataclass(frozen=True)
class Verification:
    """`ok` says that the projections agree with the log. Corrupt lines are skipped by both."""

    ok: bool
    mismatches: list[str]
    corrupt: list[CorruptLine]
    points: int


def corrupt_lines(ledger: Ledger) -> list[CorruptLine]:
    places = ((schema.line_place(s.line), reason) for s, reason in ledger.read(Catalog.corrupt))
    return [CorruptLine(str(ledger.logs[k].path), number, reason) for (k, number), reason in places]


def index_state(core: Core) -> IndexState:
    core.refresh()
    heads, keeper = core.ledger.read(Catalog.heads), core.keeper
    engine = "server" if core.settings.qdrant_url else "embedded"
    space = known_space(core.root, core.embedder)
    if space is None or not core.exists():
        lag: int | None = sum(schema.line_place(head.last)[1] for head in heads.values())
        return IndexState(core.embedder.name, space and space[1], engine, {}, lag, 0)
    own = keeper.index.engine if keeper else engine_for(core.ledger, core.settings, *space)
    names, lag, refused = {kind: own.name(kind) for kind in KINDS}, None, 0
    with suppress(IndexUnavailableError):
        known = dict(keeper.index.marks) if keeper and own.embedded else {}
        marks = {kind: known.get(kind) or own.peek(kind) for kind in KINDS}
        lag = sum(lines_between(mark, heads[kind].last) for kind, mark in marks.items())
        refused = sum(len(mark.skipped) for mark in marks.values())
    if not keeper:
        own.close()
    return IndexState(core.embedder.name, space[1], engine, names, lag, refused)


def stats(core: Core, namespace: str) -> Stats:
    now = core.now()
    counts = core.ledger.read(lambda catalog: catalog.live_counts(namespace, now))
    return Stats(
        **vars(index_state(core)),
        namespace=namespace,
        counts=counts,
        total=sum(counts.values()),
        corrupt_lines=core.ledger.read(Catalog.corrupt_count),
    )


def verify(core: Core, progress: Progress) -> Verification:
    if not core.exists():
        return Verification(True, [], [], 0)
    index = core.kept().index
    mismatches = index.mending(lambda: _compare_catalog(core.ledger, progress))
    for kind in KINDS if not mismatches else ():
        mismatches += islice(_compare_index(index, kind, progress), _MOST_REPORTED)
    points = sum(head.points for head in core.ledger.heads.values())
    return Verification(not mismatches, mismatches, corrupt_lines(core.ledger), points)


def _compare_catalog(ledger: Ledger, progress: Progress) -> list[str]:
    """Against a fresh fold of the log, row by row. Writers wait only while a snapshot is taken."""
    ledger.read(id, progress)
    with refolding(ledger) as refold:
        for kind in KINDS:
            refold.finish(kind, progress)
        with ledger.locked():
            refold.catch_up()
            ledger.read(id)
            live = Catalog(ledger.path)
            live.sql.execute("BEGIN")
            live.heads()
        with closing(live):
            tables = (_compare_table(refold.catalog, live, table) for table in schema.TABLES)
            return list(chain.from_iterable(tables))


def _compare_table(fresh: Catalog, live: Catalog, table: str) -> list[str]:
    try:
        tables = (
            catalog.sql.execute(f"SELECT * FROM {table} NOT INDEXED") for catalog in (fresh, live)
        )
        differing = sum(ours != theirs for ours, theirs in zip_longest(*tables))
        [[verdict]] = live.sql.execute(f"PRAGMA integrity_check({table})").fetchmany(1)
    except sqlite3.DatabaseError as error:
        differing, verdict = 0, str(error)
    if differing:
        return [f"catalog: {differing} rows of {table} differ from the log"]
    return [] if verdict == "ok" else [f"catalog: {table} is damaged ({verdict})"]


def _compare_index(index: Index, kind: Kind, progress: Progress) -> Iterator[str]:
    """A page at a time, each with the collection held still, so that recalls and writes go on."""
    after, first = 0, schema.line_key(kind, 0)

    def page(collections: dict[Kind, Collection]) -> tuple[int, list[str]]:
        if not (collection := collections.get(kind)):
            return 0, []
        found = compare(collection)
        collection.mark()  # raises, and the page is done again, if an erasure has moved the slots
        return found

    def compare(collection: Collection) -> tuple[int, list[str]]:
        with collection.projecting():
            line = collection.mark().line
            rows = index.ledger.read(lambda c: list(c.changed_since(kind, after, 256)))
            if rows := [row for row in rows if row.change <= line]:
                progress(f"verifying {kind}", rows[-1].change - first, line - first)
                return rows[-1].change, _compare_points(index, collection, rows)
            head = index.ledger.read(Catalog.heads)[kind]
            if head.last == line and (count := collection.count()) != head.points:
                return 0, [f"{kind}: the index has {count} points, the log {head.points}"]
            return 0, []

    while True:
        after, found = index.searching([kind], page, progress)
        yield from found
        if not after:
            return


def _compare_points(index: Index, collection: Collection, rows: list[schema.Row]) -> list[str]:
    passages = index.projector.passages(rows)
    entries = index.projector.entries(passages, index.ledger.era)
    stored = {point.id: point for point in collection.points([p.id for p in passages])}
    records = {row.slot: row.memory.record for row in rows}
    return [
        f"{record.kind}: {record.id!r} in {record.namespace!r} differs in the index"
        for point in index.projector.complete(passages, entries)
        if not _same(point, stored.get(point.id)) and (record := records[point.id >> PASSAGE_BITS])
    ]


def _close(one: Any, other: Any) -> bool:
    """For unit vectors, of which the engine may keep only a byte a dimension."""
    return bool(np.linalg.norm(one - other) < 0.05)


def _same(wanted: Point, stored: Point | None) -> bool:
    if stored is None or (wanted.dense is None) != (stored.dense is None):
        return False
    ours, theirs = (dict(zip(*point.sparse, strict=True)) for point in (wanted, stored))
    drift = {"confidence": stored.payload.get("confidence", -1)}
    return (
        wanted.payload | drift == stored.payload
        and math.isclose(wanted.payload["confidence"], drift["confidence"], abs_tol=1e-9)
        and ours.keys() == theirs.keys()
        and all(abs(weight - theirs[term]) < 1e-4 for term, weight in ours.items())
        and (wanted.dense is None or _close(wanted.dense, stored.dense))
    )
