"""Which points get ranked: the nearest by meaning and by words, and the turns around the best."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np

from scema_memory.index.engine import Narrowing, Range, Scored, Searchable
from scema_memory.index.points import PASSAGE_BITS
from scema_memory.model.decay import DAY
from scema_memory.recall.cards import Card
from scema_memory.recall.query import Query
from scema_memory.recall.weights import Weights

DEPTH = 40
"""The length of each list at first. Doubling it gains less than half a point of recall."""
_SEEDS, _AROUND = 7, (-2, -1, 1, 2)  # the best so many of each list bring these turns along
_FLAT, _ALIKE = 0.03, 0.9  # a list this even, of texts this similar, is a crowd of near-equals

Draw = Callable[[Iterable[int]], dict[int, Card]]


@dataclass(slots=True)
class Candidates:
    cards: dict[int, Card] = field(default_factory=dict)
    frontier: list[int] = field(default_factory=list)
    """The last point kept of each list that was cut off: a deeper search finds more like it."""


def gather(
    query: Query,
    narrowing: Narrowing,
    collections: Iterable[Searchable],
    draw: Draw,
    depth: int,
    weights: Weights,
) -> Candidates:
    found = Candidates()
    ids: dict[int, float] = {}
    seeds: list[int] = []

    def take(scored: Scored, limit: int) -> None:
        scored = sorted(scored, key=itemgetter(1, 0), reverse=True)
        if len(scored) == limit:
            # Which of several equal points made the cut is chance, so they are left out, unless
            # they are all there is.
            above = [entry for entry in scored if entry[1] > scored[-1][1]]
            scored = above or scored
            found.frontier.append(scored[-1][0])
        ids.update(scored)
        seeds.extend(id for id, _ in scored[:_SEEDS])

    for collection in collections:
        if query.telling.terms:
            take(collection.search(query.telling, narrowing, depth), depth)
        if not query.vector.any():
            continue
        nearest = collection.search(query.vector, narrowing, depth)
        if len(nearest) == depth and _crowded(nearest, draw):
            floor = nearest[0][1] - _FLAT
            ids.update(
                dict.fromkeys(collection.freshest(query.vector, narrowing, floor, depth), floor)
            )
        take(nearest, depth)
        if len(nearest) == depth:
            for focus in _focused(query, narrowing, nearest, draw, weights):
                take(collection.search(query.vector, focus, depth // 2), depth // 2)

    cards = draw(ids)
    turns = {id >> PASSAGE_BITS for id in seeds if id in cards and cards[id].session}
    around = {turn + offset << PASSAGE_BITS for turn in turns for offset in _AROUND}
    found.cards = cards | draw(around - ids.keys())
    return found


def _crowded(nearest: Scored, draw: Draw) -> bool:
    (first, best), (last, worst) = nearest[0], nearest[-1]
    if best - worst > _FLAT or len(ends := draw([first, last])) < 2:
        return False
    one, other = (np.frombuffer(card.vector, np.float32) for card in ends.values())
    return bool(one @ other > _ALIKE)


def _focused(
    query: Query, narrowing: Narrowing, nearest: Scored, draw: Draw, weights: Weights
) -> Iterable[Narrowing]:
    """What the query names is rewarded enough to lift points from far below the nearest."""
    cards = draw(dict(nearest)).values() if query.names else ()
    if cards and sum(not query.names.keys().isdisjoint(c.names) for c in cards) < len(nearest) // 4:
        yield replace(narrowing, any_of=(*narrowing.any_of, tuple(query.names)))
    if query.period:
        told_by = math.ceil(query.period.end + weights.told_within_days * DAY)
        period = Range("at", math.floor(query.period.start), told_by)
        yield replace(narrowing, ranges=(*narrowing.ranges, period))
