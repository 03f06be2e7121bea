"""Whether a store's projections agree with a fresh replay of its log."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from scema_memory.catalog import schema
from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.outlines import Facts, Outline
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import refolding
from scema_memory.index.engine import Collection
from scema_memory.index.live import Index
from scema_memory.index.points import Point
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
class Verification:
    """`ok` says that the projections agree with the log. Corrupt lines are skipped by both."""

    ok: bool
    mismatches: list[str]
    corrupt: list[CorruptLine]
    points: int


def corrupt_lines(ledger: Ledger) -> list[CorruptLine]:
    places = ((schema.line_place(s.line), reason) for s, reason in ledger.read(Catalog.corrupt))
    return [CorruptLine(str(ledger.logs[k].path), number, reason) for (k, number), reason in places]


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
            outlines = index.ledger.read(lambda catalog: catalog.changed_since(kind, after))
            if outlines := [outline for outline in outlines if outline.facts.change <= line]:
                reached = outlines[-1].facts.change
                progress(f"verifying {kind}", reached - first, line - first)
                wrong = _differing(index, collection, outlines)
                return reached, [
                    f"{kind}: {f.id!r} in {f.ns!r} differs in the index" for f in wrong
                ]
            head = index.ledger.read(Catalog.heads)[kind]
            if head.last == line and (count := collection.count()) != head.points:
                return 0, [f"{kind}: the index has {count} points, the log {head.points}"]
            return 0, []

    while True:
        after, found = index.searching([kind], page, progress)
        yield from found
        if not after:
            return


def _differing(index: Index, collection: Collection, outlines: list[Outline]) -> list[Facts]:
    passages = index.projector.passages(outlines)
    entries = index.projector.entries(passages, index.ledger.era)
    stored = {point.id: point for point in collection.points([p.id for p in passages])}
    wanted = index.projector.complete(passages, entries)
    wrong = {point.id for point in wanted if not _same(point, stored.get(point.id))}
    return [facts for facts, readings in outlines if any(r.point in wrong for r in readings)]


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
