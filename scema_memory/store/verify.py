"""Whether a store's projections agree with a fresh replay of its log."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from scema_memory.catalog import schema
from scema_memory.catalog.documents import Document
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import refolding
from scema_memory.catalog.slots import kind_of, line_number
from scema_memory.embedding.embedder import Encoding
from scema_memory.errors import DamageError
from scema_memory.index.engine import Collection
from scema_memory.index.live import Current, Index, mending
from scema_memory.index.points import Point, points_of
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress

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


def verify(index: Index, progress: Progress) -> Verification:
    live = index.live
    # The catalog of a read-only root is this process's own, and was folded afresh.
    mismatches = [] if live.root.read_only else mending(lambda: _compare_catalog(live, progress))
    for kind in KINDS if not mismatches else ():
        mismatches += islice(_compare_index(index, kind, progress), _MOST_REPORTED)
    corrupt = [
        CorruptLine(str(live.log.files[kind_of(span.line)].path), line_number(span.line), reason)
        for span, reason in live.read(Catalog.corrupt)
    ]
    points = sum(head.points for head in live.catch_up().values())
    return Verification(not mismatches, mismatches, corrupt, points)


def _compare_catalog(live: LiveCatalog, progress: Progress) -> list[str]:
    """Against a fresh fold of the log, row by row. Writers wait only while a snapshot is taken."""
    live.catch_up(progress)
    with refolding(live) as refold:
        for kind in KINDS:
            refold.finish(kind, progress)
        with live.locked():
            refold.catch_up()
            live.catch_up()
            snapshot = Catalog(live.path)
            snapshot.run("BEGIN")
            snapshot.heads()
        with closing(snapshot):
            found = (_compare_table(refold.catalog, snapshot, table) for table in schema.TABLES)
            return list(filter(None, found))


def _compare_table(fresh: Catalog, live: Catalog, table: str) -> str | None:
    try:
        tables = (catalog.stream(f"SELECT * FROM {table} NOT INDEXED") for catalog in (fresh, live))
        if differing := sum(ours != theirs for ours, theirs in zip_longest(*tables)):
            return f"catalog: {differing} rows of {table} differ from the log"
        verdict = live.value(f"PRAGMA integrity_check({table})")
    except DamageError as error:
        verdict = str(error)
    return None if verdict == "ok" else f"catalog: {table} is damaged ({verdict})"


def _compare_index(index: Index, kind: Kind, progress: Progress) -> Iterator[str]:
    """A page at a time, each with the collection held still, so that recalls and writes go on."""
    after = 0

    def page(current: Current) -> tuple[int, list[str]]:
        if not (collection := current.collections.get(kind)):
            return 0, []
        with collection.projecting():
            return compare(collection, collection.look().line, current.generation)

    def compare(collection: Collection, line: int, generation: int) -> tuple[int, list[str]]:
        changes = index.live.read(lambda catalog: catalog.changes_since(kind, after, line))
        if changes.documents:
            progress(f"verifying {kind}", line_number(changes.line), line_number(line))
            encodings = index.encoder.encode(changes.documents, generation)
            wrong = (d.facts for d in _differing(collection, changes.documents, encodings))
            return changes.line, [
                f"{kind}: {f.id!r} in {f.ns!r} differs in the index" for f in wrong
            ]
        head = index.live.catch_up()[kind]
        if head.last == line and (count := collection.count()) != head.points:
            return 0, [f"{kind}: the index has {count} points, the log {head.points}"]
        return 0, []

    while True:
        after, found = index.searching([kind], page, None, progress)
        yield from found
        if not after:
            return


def _differing(
    collection: Collection, documents: list[Document], encodings: dict[int, Encoding]
) -> Iterator[Document]:
    ids = [passage.point for document in documents for passage in document.passages]
    stored = {point.id: point for point in collection.points(ids)}
    for document in documents:
        if not all(_same(point, stored.get(point.id)) for point in points_of(document, encodings)):
            yield document


def _close(one: Any, other: Any) -> bool:
    """For unit vectors, which the engine may round and the model may not repeat exactly."""
    return bool(np.linalg.norm(one - other) < 0.2)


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
