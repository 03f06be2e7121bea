"""Recall with a query: understand, gather, rank, and go deeper until k pass the filters."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from scema_memory.catalog.documents import Document, facts_of, passages_of
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import passage_of, slot_of
from scema_memory.catalog.view import viewing
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.errors import StaleError
from scema_memory.index.engine import Collection
from scema_memory.index.live import Index
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind
from scema_memory.recall.candidate import Candidate, CandidateCache, candidates_of
from scema_memory.recall.gather import DEPTH, gather
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import past_rows
from scema_memory.recall.query import Query, understand
from scema_memory.recall.rank import Ranking, rank


class Searcher:
    def __init__(self, index: Index) -> None:
        self._index, self._live = index, index.live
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
        if not narrowing:
            return []
        past_records, past = self._past(namespace, selection)
        run = partial(index.engine.search, collections)
        depth, hits = max(DEPTH, count + count // 2), []
        while True:
            found, frontier = gather(query, collections, narrowing, depth, run, self._cache.load)
            found |= past
            in_order = map(found.__getitem__, sorted(found))
            if ranking := rank(query, in_order, selection, index.embedder.baseline):
                admitted = partial(_admitted, ranking, past_records, namespace, selection, count)
                hits = live.reread(lambda catalog: list(islice(admitted(catalog), count)))  # noqa: B023
            if live.generation != index.generation:
                raise StaleError("the slots have other meanings now")
            if len(hits) == count or not _promising(frontier, ranking, selection.min_relevance):
                return hits
            depth *= 4

    def _past(
        self, namespace: str, selection: Selection
    ) -> tuple[dict[int, MemoryRecord], dict[int, Candidate]]:
        """The records by slot and the candidates by point, of what has changed since `as_of`."""
        if selection.as_of == math.inf:
            return {}, {}
        place = self._live, namespace, selection.now, selection.as_of
        rows = viewing(*place, lambda view: list(past_rows(view, selection)))
        documents = [
            Document(r.slot, facts_of(r.memory), passages_of(r.slot, r.memory)) for r in rows
        ]
        return {row.slot: row.memory.record for row in rows}, candidates_of(documents, self._index)


def _promising(frontier: list[int], ranking: Ranking | None, least: float) -> bool:
    """Whether points further down the lists could still be relevant enough."""
    if not (ranking and least):
        return bool(frontier)
    relevance = dict(zip((c.slot for c in ranking.candidates), ranking.relevance, strict=True))
    return any(relevance.get(slot_of(point), 1) >= least for point in frontier)


def _admitted(
    ranking: Ranking,
    past: dict[int, MemoryRecord],
    namespace: str,
    selection: Selection,
    batch_size: int,
    catalog: Catalog,
) -> Iterator[Hit]:
    """Those whose records pass, best first: the catalog has the last word, not the index."""
    order = ranking.order[ranking.relevance[ranking.order] >= selection.min_relevance].tolist()
    for start in range(0, len(order), batch_size):
        entries = order[start : start + batch_size]
        candidates = [ranking.candidates[entry] for entry in entries]
        records = catalog.records_at(namespace, [c.slot for c in candidates], selection.as_of)
        for entry, candidate in zip(entries, candidates, strict=True):
            record = past.get(candidate.slot) or records.get(candidate.slot)
            if record and selection.admits(record):
                # The sum makes -0.0 plain 0.0.
                parts = {name: part.item(entry) + 0.0 for name, part in ranking.parts.items()}
                figures = selection.confidence(record), ranking.relevance.item(entry), parts
                record = catalog.resolved(record, selection.as_of)
                yield hit(record, *figures, passage_of(candidate.passage.point))
