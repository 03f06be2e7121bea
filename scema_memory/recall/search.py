"""Recall with a query: understand, gather, rank, and go deeper until k pass the filters.

The depths are the same whatever k is, and a deeper search only adds hits behind those already
found. So every page is a slice of one ranking.
"""

import math
from collections.abc import Sequence
from functools import partial

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import slot_of
from scema_memory.catalog.view import viewing
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.errors import StaleError
from scema_memory.index.engine import Collection, Scored, Search
from scema_memory.index.live import Index
from scema_memory.model.filters import Selection
from scema_memory.model.values import Kind
from scema_memory.recall.candidate import Candidate, CandidateCache, Load
from scema_memory.recall.gather import DEPTH, Run, gather
from scema_memory.recall.hits import Hit, behind
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import Past, PastCache
from scema_memory.recall.query import Query, understand
from scema_memory.recall.rank import Ranking, rank


class Searcher:
    def __init__(self, index: Index, pasts: PastCache) -> None:
        self._index, self._live, self._pasts = index, index.live, pasts
        self._cache = CandidateCache(index)

    def search(
        self, asked: str | Vector, namespaces: Sequence[str], selection: Selection, count: int
    ) -> list[Hit]:
        """The best `count` of each namespace, best first."""
        encoded: dict[str, Encoding] = {}
        hits = []
        for name in namespaces:
            # Before the index's lock, so that threads embed side by side.
            query = understand(
                asked, name, selection.now, self._live, self._index.embedder, encoded
            )
            search = partial(self._steadily, query, name, selection, count)
            hits += self._index.searching(selection.kinds, search)
        return hits if len(namespaces) == 1 else sorted(hits, key=lambda hit: -hit.score)

    def _steadily(
        self,
        query: Query,
        namespace: str,
        selection: Selection,
        count: int,
        collections: dict[Kind, Collection],
    ) -> list[Hit]:
        """With `as_of`, a memory that changed meanwhile would be neither past nor present."""
        search = partial(self._search, query, namespace, selection, count, collections)
        for _ in range(2):
            heads, hits = self._live.heads, search()
            if selection.as_of == math.inf or self._live.catch_up() == heads:
                return hits
        with self._live.locked():
            return search()

    def _search(
        self,
        query: Query,
        namespace: str,
        selection: Selection,
        count: int,
        collections: dict[Kind, Collection],
    ) -> list[Hit]:
        index, live = self._index, self._live
        self._cache.refresh()
        narrowing = live.reread(
            lambda c: narrow(c, namespace, selection, shared=index.engine.shared)
        )
        place = live, namespace, selection.now, selection.as_of
        past = viewing(*place, self._pasts.of) if selection.as_of != math.inf else None
        run, load = self._sources(collections, past)
        hits: list[Hit] = []
        taken: set[int] = set()
        depth, more = DEPTH, True
        while more and len(hits) < count:
            found, frontier = gather(query, collections, narrowing, depth, run, load)
            ranking = rank(
                query, map(found.__getitem__, sorted(found)), selection, index.embedder.baseline
            )
            more = _promising(frontier, ranking, selection.min_relevance)
            # The end of a ranking is not to be trusted while the lists go on.
            wanted = (min(count, depth * 2 // 3) if more else count) - len(hits)
            if ranking:
                admitted = partial(_admitted, ranking, past, namespace, selection, taken, wanted)
                for slot, new in live.reread(admitted):
                    hits.append(behind(hits[-1], new) if hits and depth > DEPTH else new)
                    taken.add(slot)
            if live.generation != index.generation:
                raise StaleError("the slots have other meanings now")
            depth *= 4
        return hits

    def _sources(self, collections: dict[Kind, Collection], past: Past | None) -> tuple[Run, Load]:
        """How to search and to load, among the present and the past as one."""
        run, load = partial(self._index.engine.search, collections), self._cache.load
        if not past:
            return run, load
        points = past.points(self._index)

        def run_both(searches: Sequence[Search]) -> list[Scored]:
            answers = zip(searches, run(searches), map(points.search, searches), strict=True)
            return [sorted(now + then, reverse=True)[: s.limit] for s, now, then in answers]

        def load_both(ids: set[int]) -> dict[int, Candidate]:
            earlier = {id: points.candidates[id] for id in ids if id in points.candidates}
            return load(ids - earlier.keys()) | earlier

        return run_both, load_both


def _promising(frontier: list[int], ranking: Ranking | None, least: float) -> bool:
    """Whether points further down the lists could still be relevant enough."""
    if not (ranking and least):
        return bool(frontier)
    relevance = dict(zip((c.slot for c in ranking.candidates), ranking.relevance, strict=True))
    return any(relevance.get(slot_of(point), 1) >= least for point in frontier)


def _admitted(
    ranking: Ranking,
    past: Past | None,
    namespace: str,
    selection: Selection,
    taken: set[int],
    count: int,
    catalog: Catalog,
) -> list[tuple[int, Hit]]:
    """The best whose records pass, with their slots: the catalog has the last word."""
    relevant = ranking.order[ranking.relevance[ranking.order] >= selection.min_relevance]
    order = [entry for entry in relevant.tolist() if ranking.candidates[entry].slot not in taken]
    found: list[tuple[int, Hit]] = []
    while order and len(found) < count:
        entries, order = order[:count], order[count:]
        slots = [ranking.candidates[entry].slot for entry in entries]
        records = catalog.records_at(namespace, slots, selection.as_of)
        for entry, slot in zip(entries, slots, strict=True):
            record = records.get(slot) or (past.records.get(slot) if past else None)
            if record and selection.admits(record):
                record = catalog.resolved(record, selection.as_of)
                found.append((slot, ranking.hit(entry, record, selection.confidence(record))))
    return found[:count]
