"""Which passages get ranked: the nearest by meaning and by words, and what belongs with the best.

The engine is asked twice at most, each time for every kind at once.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import point_id
from scema_memory.index.engine import Narrowing, Range, Scored, Search
from scema_memory.index.points import Sparse
from scema_memory.model.filters import Selection
from scema_memory.model.keys import key, month_keys
from scema_memory.model.values import Kind
from scema_memory.recall.candidate import Candidate, Load
from scema_memory.recall.query import Query, rarity_of
from scema_memory.recall.signals import TOLD_WITHIN, name_shares
from scema_memory.text.bm25 import terms_of
from scema_memory.text.terms import STOP_TERMS, changed, content_terms

DEPTH = 40
"""The length of each list at first. Doubling it gains less than half a point of recall."""
_SEEDS, _TURNS = 7, 2  # the best so many of each list bring so many turns on either side along
_FLAT, _ALIKE = 0.03, 0.9  # a list this even, of texts this similar, is a crowd of near-equals
_CORRECTED, _CORRECTIONS = 2, 6  # for the best so many of each list, so many are sought

Run = Callable[[Sequence[Search]], list[Scored]]


class Sources(NamedTuple):
    kinds: Iterable[Kind]
    run: Run
    load: Load
    ask: Callable[[Callable[[Catalog], Any]], Any]


@dataclass
class Gathering:
    """One search at one depth."""

    query: Query
    namespace: str
    selection: Selection
    sources: Sources

    def __post_init__(self) -> None:
        self.candidates: dict[int, Candidate] = {}
        self.frontier: list[int] = []
        """The last point kept of each list that was cut off: a deeper search finds more like it."""
        self.ties: list[tuple[int, int]] = []
        """The slots at both ends of each edge that the query asks about."""
        self._lists: list[list[Candidate]] = []

    def gather(self, narrowing: Narrowing, depth: int) -> None:
        query = self.query
        asked = [query.telling] * bool(query.telling.terms) + [query.vector] * bool(
            query.vector.any()
        )
        first = [
            Search(kind, one, narrowing, depth) for kind in self.sources.kinds for one in asked
        ]
        cut_off = [
            (search, nearest)
            for search, nearest in zip(first, self._take(first, []), strict=True)
            if len(nearest) == depth and not isinstance(search.query, Sparse)
        ]
        if cut_off:
            focused = [
                more for search, nearest in cut_off for more in self._focused(search, nearest)
            ]
            extra = [
                more for search, nearest in cut_off for more in self._freshest(search, nearest)
            ]
            self._take(focused, extra + self._corrections([search for search, _ in cut_off]))
        seeds = [seed for found in self._lists for seed in found[:_SEEDS]]
        slots = {
            slot for seed in seeds for slot in seed.before[:_TURNS] + seed.after[:_TURNS] if slot
        }
        if query.edge_terms:
            self._follow_edges(seeds)
        slots.update(*self.ties)
        self.candidates |= self.sources.load(set(map(point_id, slots)))

    def _take(self, lists: list[Search], extra: list[Search]) -> list[Scored]:
        """The answers to `extra` are ranked too, but lead nowhere further."""
        if not (lists or extra):
            return []
        answers = [sorted(scored, reverse=True) for scored in self.sources.run(lists + extra)]
        kept = [[id for _, id in scored] for scored in answers]
        for search, scored, ids in zip(lists, answers, kept, strict=False):
            if len(ids) == search.limit:
                # Which of several equal points made the cut is chance, so they are left out,
                # unless they are all there is.
                del ids[[score for score, _ in scored].index(scored[-1][0]) or len(ids) :]
                self.frontier.append(ids[-1])
        self.candidates |= self.sources.load(set().union(*kept))
        self._lists += [
            list(filter(None, map(self.candidates.get, ids))) for ids in kept[: len(lists)]
        ]
        return answers

    def _focused(self, search: Search, nearest: Scored) -> Iterator[Search]:
        """What the query names, and what the user said, may rise from far below the nearest."""
        query, narrowing = self.query, search.narrowing
        shorter = search._replace(limit=search.limit if query.only_time else search.limit // 2)

        def holding(keys: Iterable[int]) -> Search:
            return shorter._replace(
                narrowing=replace(narrowing, any_of=(*narrowing.any_of, (*keys,)))
            )

        if query.names or query.personal:
            found = list(self.sources.load({id for _, id in nearest}).values())
            if query.names and (name_shares(query, found) > 0).sum() < search.limit // 4:
                yield holding(query.names)
            if query.personal and 2 * sum(c.memory.generated for c in found) > len(found):
                yield holding([key("source", "user")])
        if query.days:
            start, end = query.days.period(self.selection.zone)
            told = Range(
                "at", math.floor(start), math.ceil(end + TOLD_WITHIN * (not query.only_time))
            )
            yield shorter._replace(narrowing=replace(narrowing, ranges=(*narrowing.ranges, told)))
            if months := month_keys(query.days):
                yield holding(months)

    def _freshest(self, search: Search, nearest: Scored) -> Iterator[Search]:
        (best, first), (worst, last) = nearest[0], nearest[-1]
        if best - worst <= _FLAT:
            ends = [end.vector for end in self.sources.load({first, last}).values()]
            if len(ends) == 2 and ends[0] @ ends[1] > _ALIKE:
                yield search._replace(freshest_above=best - _FLAT)

    def _corrections(self, searches: list[Search]) -> list[Search]:
        """The query may not find a correction at all, where the words of what it corrects do."""
        if self.query.past or self.query.only_time:
            return []
        best = (seed.passage.terms for found in self._lists for seed in found[:_CORRECTED])
        wanted = list(map(changed, set(terms_of(b"".join(best))) - STOP_TERMS))
        counts = self.sources.ask(lambda catalog: catalog.term_counts(self.namespace, wanted))
        rarest = sorted(counts, key=lambda term: (counts[term], term))[:32]
        words = Sparse(rarest, [rarity_of(counts[term], self.query.corpus) for term in rarest])
        return [s._replace(query=words, limit=_CORRECTIONS) for s in searches if rarest]

    def _follow_edges(self, seeds: list[Candidate]) -> None:
        ids, as_of = {seed.memory.id for seed in seeds}, self.selection.as_of
        ties = self.sources.ask(lambda catalog: catalog.ties(self.namespace, ids, as_of))
        self.ties = sorted(
            {(a, b) for a, b, type in ties if content_terms(type) & self.query.edge_terms}
        )
