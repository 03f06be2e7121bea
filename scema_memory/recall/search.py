"""Recall with a query: understand, gather, rank, and go deeper until k pass the filters."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.outlines import outline_of
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import PASSAGE_BITS, Row
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.index.engine import Collection, Searchable
from scema_memory.index.live import Index
from scema_memory.model.filters import Filters
from scema_memory.model.values import Kind
from scema_memory.recall.candidates import DEPTH, Candidates, draw_all, gather
from scema_memory.recall.cards import Card, Deck, cards_of
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import Past, past_rows
from scema_memory.recall.query import Query, understand
from scema_memory.recall.rank import Ranking, rank
from scema_memory.recall.weights import WEIGHTS

_GOING_ON, _SMALL = 3, 2000  # searches; points


class Searcher:
    def __init__(self, index: Index) -> None:
        self.index, self.weights = index, WEIGHTS
        self._deck = Deck(index)
        self._searches = 0

    def search(
        self,
        asked: str | Vector,
        namespaces: Sequence[str],
        filters: Filters,
        decay: Mapping[Kind, float],
        count: int,
    ) -> list[Hit]:
        """The best `count` of each namespace, best first."""
        ledger, embedder = self.index.ledger, self.index.embedder
        encoded: dict[str, Encoding] = {}
        hits = []
        for name in namespaces:
            # Before the index's lock, so that threads embed side by side.
            query = understand(asked, name, filters.now, ledger, embedder, self.weights, encoded)
            search = partial(self._search, query, name, filters, decay, count)
            if filters.as_of is not None:
                search = partial(_steadily, ledger, search)
            hits += self.index.searching(filters.kinds, search)
        return hits if len(namespaces) == 1 else sorted(hits, key=lambda hit: -hit.score)

    def _search(
        self,
        query: Query,
        namespace: str,
        filters: Filters,
        decay: Mapping[Kind, float],
        count: int,
        collections: dict[Kind, Collection],
    ) -> list[Hit]:
        index, ledger = self.index, self.index.ledger
        self._refresh(collections)
        slowest = min((decay[kind] for kind in collections), default=0)
        shared = not index.engine.embedded
        narrowing = ledger.reread(lambda c: narrow(c, namespace, filters, slowest, shared=shared))
        if not narrowing:
            return []
        sources: list[Searchable] = [*collections.values()]
        past = {row.slot: row for row in past_rows(ledger, namespace, filters, decay)}
        past_cards: dict[int, Card] = {}
        if past:
            passages = index.projector.passages(map(outline_of, past.values()))
            past_cards = cards_of(passages, index)
            dimension = index.embedder.dimension
            vectors = [card.vector(dimension) for card in past_cards.values()]
            sources.append(Past(passages, vectors, dimension))

        def draw(ids: set[int]) -> dict[int, Card]:
            cards = self._deck.draw(collections, ids)
            return cards | {id: past_cards[id] for id in ids if id in past_cards} if past else cards

        depth, hits = max(DEPTH, count + count // 2), []
        while True:
            candidates = gather(query, narrowing, sources, draw, depth, self.weights)
            more = bool(candidates.frontier)
            if candidates.cards:
                ranking = rank(
                    query, candidates.cards, filters, decay, index.embedder.baseline, self.weights
                )
                passing = partial(_admitted, ranking, past, namespace, filters, count)
                hits = ledger.reread(passing)
                more = more and _promising(candidates, ranking, filters)
            if ledger.era != index.era:  # slots have other meanings now
                raise FileNotFoundError(ledger.path)
            if len(hits) == count or not more:
                return hits
            depth *= 4

    def _refresh(self, collections: dict[Kind, Collection]) -> None:
        """A process that goes on searching a small store draws all of its cards at one go."""
        ledger = self.index.ledger
        self._deck.refresh()
        self._searches += 1
        if self._searches == _GOING_ON and sum(h.points for h in ledger.heads.values()) <= _SMALL:
            for kind in collections:
                slots = ledger.reread(lambda c: c.slots_changed_since(kind, 0, _SMALL))  # noqa: B023
                draw_all(slots, partial(self._deck.draw, collections))


def _steadily(
    ledger: Ledger,
    search: Callable[[dict[Kind, Collection]], list[Hit]],
    collections: dict[Kind, Collection],
) -> list[Hit]:
    """A memory that changed meanwhile would be missed both among the past and the present."""
    for _ in range(2):
        heads, hits = ledger.read(Catalog.heads), search(collections)
        if ledger.read(Catalog.heads) == heads:
            return hits
    with ledger.locked():
        return search(collections)


def _promising(candidates: Candidates, ranking: Ranking, filters: Filters) -> bool:
    """Whether points further down the lists could still be relevant enough."""
    if not filters.min_relevance:
        return True
    relevance = dict(zip(ranking.slots.tolist(), ranking.relevance.tolist(), strict=True))
    ends = (relevance.get(id >> PASSAGE_BITS) for id in candidates.frontier)
    return any(end is None or end >= filters.min_relevance for end in ends)


def _admitted(
    ranking: Ranking,
    past: dict[int, Row],
    namespace: str,
    filters: Filters,
    count: int,
    catalog: Catalog,
) -> list[Hit]:
    """The best `count` whose records pass: the catalog has the last word, not the index."""
    hits: list[Hit] = []
    order = ranking.order
    if filters.min_relevance:
        order = order[ranking.relevance[order] >= filters.min_relevance]
    while len(order) and len(hits) < count:
        batch, order = order[:count], order[count:]
        slots = ranking.slots[batch].tolist()
        records = catalog.records_at(namespace, slots, filters.as_of)
        columns = (ranking.table[:, batch].T + 0.0).tolist()  # the sum makes -0.0 plain 0.0
        for slot, (fade, relevance, passage, *parts) in zip(slots, columns, strict=True):
            record = past[slot].memory.record if slot in past else records.get(slot)
            if record and filters.admits(record, confidence := record.confidence * fade):
                explanation = dict(zip(ranking.parts, parts, strict=True))
                record = catalog.resolved(record, filters.as_of)
                hits.append(hit(record, confidence, relevance, explanation, int(passage)))
    return hits[:count]
