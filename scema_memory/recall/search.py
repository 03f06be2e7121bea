"""Recall with a query: understand, gather, rank, and go deeper until k pass the filters.

The depths are the same whatever k is, and a deeper search only adds hits behind those already
found. So every page is a slice of one ranking.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import slot_of
from scema_memory.catalog.view import viewing
from scema_memory.embedding.embedder import Vector
from scema_memory.index.engine import Scored, Search
from scema_memory.index.live import Current, Index
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.recall.admission import Admission, Found
from scema_memory.recall.candidate import Candidate, CandidateCache
from scema_memory.recall.gather import DEPTH, Gathering, Sources
from scema_memory.recall.matching import Array
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import Past, PastCache
from scema_memory.recall.query import Query, Reader
from scema_memory.recall.rank import Ranking, rank

# Only to count what is relevant, a search goes on while its lists end in so clear a match, and no
# further than these depths. A long request matches much, and each candidate costs it more.
_CLEAR_MARGIN, _COUNTING_DEPTH, _COUNTING_DEPTH_IF_LONG = 5.0, 16 * DEPTH, 4 * DEPTH


class Wanted(NamedTuple):
    selection: Selection
    hits: int
    distinct: bool = False
    like: MemoryRecord | None = None
    """A memory that the query is the text of, and that is no hit itself."""


class Searcher:
    def __init__(self, index: Index, pasts: PastCache) -> None:
        self._index, self._live, self._pasts = index, index.live, pasts
        self._cache = CandidateCache(index)

    def search(self, asked: str | Vector, namespaces: Sequence[str], wanted: Wanted) -> Found:
        """The best of each namespace, best first."""
        reader = Reader(self._live, self._index.embedder, wanted.selection)
        hits, omitted = [], 0
        for name in namespaces:
            search = partial(
                self._steadily, reader.understand(asked, name, bool(wanted.like)), name, wanted
            )
            found = self._index.searching(wanted.selection.kinds, search, name)
            hits += found.hits
            omitted += found.omitted
        return Found(
            hits if len(namespaces) == 1 else sorted(hits, key=lambda h: -h.score), omitted
        )

    def _steadily(self, query: Query, namespace: str, wanted: Wanted, current: Current) -> Found:
        """With `as_of`, a memory that changed meanwhile would be neither past nor present."""
        search = partial(self._search, query, namespace, wanted, current)
        if wanted.selection.as_of == math.inf:
            return search()
        latest = partial(Catalog.latest_changes, namespace=namespace)
        for _ in range(2):
            before, found = self._live.read(latest), search()
            if self._live.read(latest) == before:
                return found
        with self._live.locked():
            return search()

    def _search(self, query: Query, namespace: str, wanted: Wanted, current: Current) -> Found:
        index, live, (selection, count, distinct, like) = self._index, self._live, wanted
        narrowing = live.reread(
            lambda c: narrow(c, namespace, selection, shared=index.engine.shared)
        )
        place = live, namespace, selection.now, selection.as_of
        past = viewing(*place, self._pasts.of) if selection.as_of != math.inf else None
        sources, admission = (
            self._sources(current, past),
            Admission(namespace, selection, past, distinct),
        )
        depth, deepest = DEPTH, _COUNTING_DEPTH_IF_LONG if query.length else _COUNTING_DEPTH
        while True:
            (found := Gathering(query, namespace, selection, sources)).gather(narrowing, depth)
            in_order = [found.candidates[point] for point in sorted(found.candidates)]
            if like and like.namespace == namespace:
                in_order = [candidate for candidate in in_order if candidate.memory.id != like.id]
            ranking = rank(query, in_order, selection, index.embedder.baseline, found.ties)
            more, counting = bool(found.frontier), False
            if ranking:
                if selection.min_relevance:
                    more = _reaches(
                        found.frontier, ranking, ranking.relevance, selection.min_relevance
                    )
                if distinct and depth < deepest:
                    counting = _reaches(found.frontier, ranking, ranking.margin, _CLEAR_MARGIN)
                # The end of a ranking is not to be trusted while the lists go on.
                live.reread(
                    partial(admission.admit, ranking, min(count, depth * 2 // 3) if more else count)
                )
            if not (more and (len(admission.hits) < count or counting)):
                return admission.found()
            depth *= 4

    def _sources(self, current: Current, past: Past | None) -> Sources:
        """The present and the past, searched as one."""
        collections = current.collections
        run, load = partial(self._index.engine.search, collections), self._cache.refreshed(current)
        if not past:
            return Sources(collections, run, load, self._live.reread)
        points = past.points(self._index, current.generation)

        def run_both(searches: Sequence[Search]) -> list[Scored]:
            answers = zip(searches, run(searches), map(points.search, searches), strict=True)
            return [sorted(now + then, reverse=True)[: s.limit] for s, now, then in answers]

        def load_both(ids: set[int]) -> dict[int, Candidate]:
            earlier = {id: points.candidates[id] for id in ids if id in points.candidates}
            return load(ids - earlier.keys()) | earlier

        return Sources(collections, run_both, load_both, self._live.reread)


def _reaches(frontier: list[int], ranking: Ranking, figures: Array, least: float) -> bool:
    """Whether any list that was cut off ends in a point with at least this figure."""
    entries = {candidate.slot: entry for entry, candidate in enumerate(ranking.candidates)}
    ends = (entries.get(slot_of(point)) for point in frontier)
    return any(entry is None or figures[entry] >= least for entry in ends)
