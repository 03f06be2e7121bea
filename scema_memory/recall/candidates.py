"""Which points get ranked: the nearest by meaning and by words, and the turns around the best."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from scema_memory.catalog.schema import PASSAGE_BITS, point_id
from scema_memory.index.engine import Narrowing, Range, Scored, Searchable
from scema_memory.model.decay import DAY
from scema_memory.recall.cards import Card
from scema_memory.recall.query import Query
from scema_memory.recall.weights import Weights

DEPTH = 40
"""The length of each list at first. Doubling it gains less than half a point of recall."""
_SEEDS, _AROUND = 7, (-2, -1, 1, 2)  # the best so many of each list bring these turns along
_FLAT, _ALIKE = 0.03, 0.9  # a list this even, of texts this similar, is a crowd of near-equals

Draw = Callable[[set[int]], dict[int, Card]]


class Candidates:
    def __init__(self, draw: Draw) -> None:
        self.cards: dict[int, Card] = {}
        self.frontier: list[int] = []
        """The last point kept of each list that was cut off: a deeper search finds more like it."""
        self.wanted: set[int] = set()
        self.seeds: list[int] = []
        self._draw = draw

    def take(self, scored: Scored, limit: int) -> list[int]:
        """Returns the ids that were kept of the list."""
        scored.sort(reverse=True)
        ids = [id for _, id in scored]
        if len(ids) == limit:
            # Which of several equal points made the cut is chance, so they are left out, unless
            # they are all there is.
            ids = ids[: [score for score, _ in scored].index(scored[-1][0])] or ids
            self.frontier.append(ids[-1])
        self.wanted.update(ids)
        self.seeds += ids[:_SEEDS]
        return ids

    def drawn(self) -> dict[int, Card]:
        """The cards of all that is wanted so far."""
        if new := self.wanted.difference(self.cards):
            self.cards |= self._draw(new)
        self.wanted.clear()
        return self.cards

    def complete(self) -> None:
        """With the turns around the seeds."""
        cards = self.drawn()
        turns = {id >> PASSAGE_BITS for id in self.seeds if id in cards and cards[id].session}
        self.wanted = {turn + offset << PASSAGE_BITS for turn in turns for offset in _AROUND}
        self.drawn()


def gather(
    query: Query,
    narrowing: Narrowing,
    collections: Iterable[Searchable],
    draw: Draw,
    depth: int,
    weights: Weights,
) -> Candidates:
    found = Candidates(draw)
    for collection in collections:
        if query.telling.terms:
            found.take(collection.search(query.telling, narrowing, depth), depth)
        if not query.vector.any():
            continue
        nearest = collection.search(query.vector, narrowing, depth)
        ids = found.take(nearest, depth)
        if len(nearest) < depth:
            continue
        if _crowded(nearest, draw, len(query.vector)):
            floor = nearest[0][0] - _FLAT
            found.wanted.update(collection.freshest(query.vector, narrowing, floor, depth))
        for focus in _focused(query, narrowing, map(found.drawn().get, ids), depth // 4, weights):
            found.take(collection.search(query.vector, focus, depth // 2), depth // 2)
    found.complete()
    return found


def draw_all(slots: list[int], draw: Draw) -> None:
    """Draw whatever a search among these memories will want."""
    everything = Candidates(draw)
    everything.seeds = list(map(point_id, slots))
    everything.wanted.update(everything.seeds)
    everything.complete()


def _crowded(nearest: Scored, draw: Draw, dimension: int) -> bool:
    (best, first), (worst, last) = nearest[0], nearest[-1]
    if best - worst > _FLAT or len(ends := draw({first, last})) < 2:
        return False
    one, other = (np.frombuffer(card.vector(dimension), np.float32) for card in ends.values())
    return bool(one @ other > _ALIKE)


def _focused(
    query: Query,
    narrowing: Narrowing,
    nearest: Iterable[Card | None],
    enough: int,
    weights: Weights,
) -> Iterator[Narrowing]:
    """What the query names is rewarded enough to lift points from far below the nearest."""
    if names := set(query.names):
        named = (card for card in nearest if card and not names.isdisjoint(card.names))
        if len(list(islice(named, enough))) < enough:
            yield replace(narrowing, any_of=(*narrowing.any_of, tuple(query.names)))
    if query.period:
        told_by = math.ceil(query.period.end + weights.told_within_days * DAY)
        period = Range("at", math.floor(query.period.start), told_by)
        yield replace(narrowing, ranges=(*narrowing.ranges, period))
