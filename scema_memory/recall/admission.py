"""From rankings to hits. The catalog has the last word on each, not the index."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import kind_of
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.hits import Hit, behind
from scema_memory.recall.past import Past
from scema_memory.recall.rank import Ranking
from scema_memory.text.times import day_of


class Found(NamedTuple):
    hits: list[Hit]
    omitted: int = 0
    """With `distinct`, the relevant memories that no hit stands for."""


class Admission:
    """The hits of one search. With `distinct`, copies take one hit, and the rest are counted."""

    def __init__(
        self, namespace: str, selection: Selection, past: Past | None, distinct: bool
    ) -> None:
        self._namespace, self._selection = namespace, selection
        self._past, self._distinct = past, distinct
        self.hits: dict[object, Hit] = {}
        """In order, by what their copies would have in common."""
        self._records: dict[int, MemoryRecord | None] = {}
        self._relevant: dict[int, object] = {}

    def admit(self, ranking: Ranking, count: int, catalog: Catalog) -> None:
        """Until there are so many, behind those that a shallower search has found."""
        candidates, deeper = ranking.candidates, bool(self.hits)
        relevant = ranking.relevance[ranking.order] >= self._selection.min_relevance
        order = ranking.order[relevant].tolist()
        if self._distinct:
            self._count([candidates[entry] for entry in order], catalog)
        for place, entry in enumerate(order):
            if len(self.hits) >= count:
                return
            if (group := self._group(candidates[entry])) in self.hits:
                continue
            if (slot := candidates[entry].slot) not in self._records:
                self._fetch([candidates[n].slot for n in order[place : place + count]], catalog)
            if record := self._records[slot]:
                later = [candidates[n] for n in ranking.later.get(entry, ())]
                slots = [
                    other.slot
                    for other in later
                    if other.memory.gist != candidates[entry].memory.gist
                ]
                self._fetch(slots, catalog)
                newer = list(filter(None, map(self._records.get, slots)))
                hit = ranking.hit(entry, record, self._selection.confidence(record), newer)
                self.hits[group] = (
                    behind(next(reversed(self.hits.values())), hit) if deeper else hit
                )

    def found(self) -> Found:
        if not self._distinct:
            return Found(list(self.hits.values()))
        sizes = Counter(self._relevant.values())
        hits = [
            hit if sizes[g] < 2 else replace(hit, copies=sizes[g]) for g, hit in self.hits.items()
        ]
        return Found(hits, sum(size for group, size in sizes.items() if group not in self.hits))

    def _group(self, candidate: Candidate) -> object:
        """Events on different days are not copies, and what is pinned stands by itself."""
        memory = candidate.memory
        if not self._distinct or memory.pinned:
            return candidate.slot
        event = kind_of(candidate.slot) == "episodic"
        return memory.gist, memory.voice, day_of(memory.at, self._selection.zone) if event else None

    def _count(self, candidates: list[Candidate], catalog: Catalog) -> None:
        """With no filter to pass, no record is read for that."""
        new = [c for c in candidates if c.slot not in self._relevant and not c.memory.pinned]
        if self._selection.narrows:
            self._fetch([candidate.slot for candidate in new], catalog)
        self._relevant |= {c.slot: self._group(c) for c in new if self._records.get(c.slot, True)}

    def _fetch(self, slots: list[int], catalog: Catalog) -> None:
        selection = self._selection
        if wanted := [slot for slot in slots if slot not in self._records]:
            found = catalog.records_at(self._namespace, wanted, selection.as_of)
            for slot in wanted:
                record = found.get(slot) or (self._past.records.get(slot) if self._past else None)
                passes = record and selection.admits(record)
                self._records[slot] = (
                    catalog.resolved(record, selection.as_of) if record and passes else None
                )
