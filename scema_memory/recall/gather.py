"""Which passages get ranked: the nearest by meaning and by words, and the turns around the best.

The engine is asked twice at most, each time for every kind at once.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from scema_memory.catalog.slots import point_id
from scema_memory.index.engine import Narrowing, Range, Scored, Search
from scema_memory.index.points import Sparse
from scema_memory.model.values import Kind
from scema_memory.recall.candidate import Candidate, Load
from scema_memory.recall.query import Query
from scema_memory.recall.signals import TOLD_WITHIN, name_shares

DEPTH = 40
"""The length of each list at first. Doubling it gains less than half a point of recall."""
_SEEDS, _TURNS = 7, 2  # the best so many of each list bring so many turns on either side along
_FLAT, _ALIKE = 0.03, 0.9  # a list this even, of texts this similar, is a crowd of near-equals


Run = Callable[[Sequence[Search]], list[Scored]]


class Gathered(NamedTuple):
    candidates: dict[int, Candidate]
    frontier: list[int]
    """The last point kept of each list that was cut off: a deeper search finds more like it."""


def gather(
    query: Query,
    kinds: Iterable[Kind],
    narrowing: Narrowing,
    depth: int,
    run: Run,
    load: Load,
) -> Gathered:
    candidates: dict[int, Candidate] = {}
    frontier: list[int] = []
    seeds: list[int] = []

    def take(searches: list[Search]) -> list[Scored]:
        answers = [sorted(scored, reverse=True) for scored in run(searches)]
        wanted: set[int] = set()
        for search, scored in zip(searches, answers, strict=True):
            ids = [id for _, id in scored]
            if search.freshest_above is None:
                if len(ids) == search.limit:
                    # Which of several equal points made the cut is chance, so they are left out,
                    # unless they are all there is.
                    ids = ids[: [score for score, _ in scored].index(scored[-1][0])] or ids
                    frontier.append(ids[-1])
                seeds.extend(ids[:_SEEDS])
            wanted.update(ids)
        candidates.update(load(wanted))
        return answers

    by_words = [query.telling] if query.telling.terms else []
    by_meaning = [query.vector] if query.vector.any() else []
    first = [Search(k, asked, narrowing, depth) for k in kinds for asked in by_words + by_meaning]
    further = [
        follow_up
        for search, nearest in zip(first, take(first), strict=True)
        if len(nearest) == depth and not isinstance(search.query, Sparse)
        for follow_up in _follow_ups(query, search, nearest, load)
    ]
    if further:
        take(further)
    best = filter(None, map(candidates.get, seeds))
    turns = {slot for seed in best for slot in seed.before[:_TURNS] + seed.after[:_TURNS] if slot}
    return Gathered(candidates | load(set(map(point_id, turns))), frontier)


def _follow_ups(query: Query, search: Search, nearest: Scored, load: Load) -> Iterator[Search]:
    """For what the score rewards enough to lift points from far below the nearest."""
    (best, first), (worst, last) = nearest[0], nearest[-1]
    if best - worst <= _FLAT:
        ends = [end.vector for end in load({first, last}).values()]
        if len(ends) == 2 and ends[0] @ ends[1] > _ALIKE:
            yield search._replace(freshest_above=best - _FLAT)
    narrowing, shorter = search.narrowing, search._replace(limit=search.limit // 2)
    if query.names:
        found = list(load({id for _, id in nearest}).values())
        if (name_shares(query, found) > 0).sum() < search.limit // 4:
            any_of = (*narrowing.any_of, tuple(query.names))
            yield shorter._replace(narrowing=replace(narrowing, any_of=any_of))
    if query.period:
        told = Range(
            "at", math.floor(query.period.start), math.ceil(query.period.end + TOLD_WITHIN)
        )
        yield shorter._replace(narrowing=replace(narrowing, ranges=(*narrowing.ranges, told)))
