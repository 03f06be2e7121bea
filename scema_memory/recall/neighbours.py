"""Which memories lie near each other, for `review`. Only what has changed is looked up again.

The pairs are kept in a disposable file beside the index, as slots and cosines, with the line of
each log that they account for.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np

from scema_memory.catalog import slots
from scema_memory.catalog.database import Database
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.embedder import Baseline
from scema_memory.errors import DamageError
from scema_memory.index.engine import Narrowing, Search
from scema_memory.index.live import Current, Index
from scema_memory.index.points import namespace_key
from scema_memory.log import disk
from scema_memory.model.values import Kind

_SCHEMA = """
CREATE TABLE seen (ns TEXT, kind TEXT, line INT, checksum INT, PRIMARY KEY (ns, kind));
CREATE TABLE pairs (ns TEXT, kind TEXT, one INT, other INT, cosine REAL, PRIMARY KEY (one, other));
CREATE INDEX pairs_by_other ON pairs (other);
CREATE INDEX pairs_by_cosine ON pairs (ns, kind, cosine)
"""
_LEAST: dict[Kind, float] = {"semantic": 0.45, "procedural": 0.7, "episodic": 0.75}
_NEAREST, _PAGE = 6, 64
_LATEST_EPISODES = 500  # what recurs will be among them


class Neighbours:
    def __init__(self, index: Index, namespace: str, database: Database) -> None:
        self._index, self._namespace, self._database = index, namespace, database

    def update(self) -> None:
        for kind in _LEAST:
            seen = self._database.run(
                "SELECT line, checksum FROM seen WHERE ns = ? AND kind = ?", self._namespace, kind
            )
            changed = self._index.live.read(
                partial(self._changed, kind, *next(iter(seen), (0, None)))
            )
            for start in range(0, len(changed), _PAGE):
                page = changed[start : start + _PAGE]
                found = self.nearest([slot for slot, *_ in page], kind, _LEAST[kind])
                self._database.transaction(partial(self._save, kind, page, found), "IMMEDIATE")

    def pairs(self, kind: Kind) -> list[tuple[int, int, float]]:
        """Nearest first."""
        query = """SELECT one, other, cosine FROM pairs WHERE ns = ? AND kind = ?
            ORDER BY cosine DESC, other DESC"""
        return self._database.run(query, self._namespace, kind)

    def drop(self, pairs: list[tuple[int, int]]) -> None:
        """Those that need no decision. They are found again if either memory changes."""
        query = "DELETE FROM pairs WHERE one = ? AND other = ?"
        self._database.transaction(partial(self._database.run_each, query, pairs), "IMMEDIATE")

    def nearest(self, places: list[int], kind: Kind, least: float) -> list[tuple[int, int, float]]:
        """For each of the memories, the others of a kind that have at least this cosine."""
        index, narrowing = self._index, Narrowing(namespace_key(self._namespace))

        def search(current: Current) -> list[tuple[int, int, float]]:
            collections, points = current.collections, map(slots.point_id, places)
            documents = index.live.reread(partial(Catalog.documents_with, points=list(points)))
            encodings = index.encoder.encode(documents, current.generation) if collections else {}
            searches = [Search(kind, e.vector, narrowing, _NEAREST) for e in encodings.values()]
            scale = partial(index.embedder.baseline.text.like, Baseline().text)
            return [
                (slots.slot_of(point), slots.slot_of(other), cosine)
                for point, near in zip(
                    encodings, index.engine.search(collections, searches), strict=True
                )
                for (_, other), cosine in zip(
                    near, scale(np.array([s for s, _ in near])).tolist(), strict=True
                )
                if cosine >= least and slots.slot_of(other) != slots.slot_of(point)
            ]

        return index.searching([kind], search, self._namespace)

    def _changed(
        self, kind: Kind, line: int, checksum: int | None, catalog: Catalog
    ) -> list[tuple[int, int, int]]:
        """Slots, each with its latest line and the log's checksum there."""
        if catalog.checksum_at(line) != checksum:  # the log is another than it was
            self._database.run("DELETE FROM pairs WHERE ns = ? AND kind = ?", self._namespace, kind)
            line = 0
        first, last = slots.line_range(kind)
        query = """SELECT slot, change, checksum FROM (SELECT slot, change FROM memories
            WHERE +ns = ? AND change > ? AND change <= ? ORDER BY change DESC LIMIT ?)
            CROSS JOIN (SELECT line, checksum FROM lines) ON line = change ORDER BY change"""
        most = _LATEST_EPISODES if kind == "episodic" else -1
        return catalog.run(query, self._namespace, max(first, line), last, most)

    def _save(
        self, kind: Kind, page: list[tuple[int, int, int]], found: list[tuple[int, int, float]]
    ) -> None:
        database = self._database
        database.run_each(
            "DELETE FROM pairs WHERE one = ?1 OR other = ?1", [row[:1] for row in page]
        )
        database.put(
            "pairs", [(self._namespace, kind, *sorted(pair), cosine) for *pair, cosine in found]
        )
        database.put("seen", [(self._namespace, kind, *page[-1][1:])])


@contextmanager
def neighbours(index: Index, namespace: str) -> Iterator[Neighbours]:
    """One review of a store at a time."""
    folder = disk.make_folder(index.live.root.index / f"review-{index.embedder.fingerprint}")
    with disk.FolderLock(folder):
        try:
            with closing(Database(folder / "pairs.sqlite", _SCHEMA, 1)) as database:
                yield Neighbours(index, namespace, database)
        except DamageError:
            disk.remove(folder)
            raise
