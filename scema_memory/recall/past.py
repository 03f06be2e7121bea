"""Memories as they stood at `as_of`, for those that have changed since.

The index holds current revisions only. These are folded from their lines once, and kept for the
next call, which then costs no more than what it matches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.documents import Document, facts_of, passages_of
from scema_memory.catalog.schema import Row
from scema_memory.catalog.view import View
from scema_memory.index.engine import Narrowing, Scored, Search
from scema_memory.index.live import Index
from scema_memory.index.points import Sparse, keys_of
from scema_memory.model.values import Kind
from scema_memory.recall.candidate import Candidate, candidates_of
from scema_memory.recall.matching import Array, bm25, vectors_of

_MOST_KEPT = 4  # namespaces and times


class Past:
    """One namespace's, at one time."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = sorted(rows, key=lambda row: row.recency, reverse=True)
        self._facts = [facts_of(row.memory) for row in self._rows]
        self.records = {row.slot: row.memory.record for row in self._rows}
        self._times = np.array([facts.at for facts in self._facts])
        self._kinds = np.array([row.memory.record.kind for row in self._rows], str)
        self._holders: dict[int, list[int]] = defaultdict(list)
        for number, facts in enumerate(self._facts):
            for key in keys_of(facts):
                self._holders[key].append(number)
        self._searchable: tuple[Index, PastPoints] | None = None

    def newest(self, kinds: list[Kind], narrowing: Narrowing) -> Iterator[Row]:
        return map(self._rows.__getitem__, self.within(kinds, narrowing).nonzero()[0])

    def within(self, kinds: list[Kind], narrowing: Narrowing) -> Array:
        """Which rows may pass. Their records decide."""
        passing = np.isin(self._kinds, kinds)
        for keys in narrowing.any_of:
            holding = np.zeros_like(passing)
            holding[[number for key in keys for number in self._holders.get(key, ())]] = True
            passing &= holding
        for field, least, most in narrowing.ranges:
            if field == "at":
                passing &= self._times >= (-np.inf if least is None else least)
                passing &= self._times <= (np.inf if most is None else most)
        return passing

    def points(self, index: Index, generation: int) -> PastPoints:
        if not self._searchable or self._searchable[0] is not index:
            documents = [
                Document(row.slot, facts, passages_of(row.slot, row.memory))
                for row, facts in zip(self._rows, self._facts, strict=True)
            ]
            candidates = candidates_of(documents, index, generation)
            self._searchable = index, PastPoints(self, documents, candidates)
        return self._searchable[1]


class PastPoints:
    """Searched exactly, and as an engine would."""

    def __init__(
        self, past: Past, documents: list[Document], candidates: dict[int, Candidate]
    ) -> None:
        self._past, self.candidates = past, candidates
        self._rows = np.repeat(np.arange(len(documents)), [len(d.passages) for d in documents])
        self._ids = np.array(list(candidates))
        self._vectors = vectors_of(list(candidates.values()))
        self._terms = [candidate.passage.terms for candidate in candidates.values()]

    def search(self, search: Search) -> Scored:
        kind, query, narrowing, limit, floor = search
        places = self._past.within([kind], narrowing)[self._rows].nonzero()[0]
        if isinstance(query, Sparse):
            scores = bm25(query, self._terms).sum(axis=0)[places]
            places, scores = places[scores > 0], scores[scores > 0]
        else:
            scores = (self._vectors @ query)[places]
        best = np.argsort(-scores, kind="stable")[:limit]
        found = zip(scores[best].tolist(), self._ids[places[best]].tolist(), strict=True)
        return [(score, id) for score, id in found if floor is None or score >= floor]


class _Kept(NamedTuple):
    heads: object
    rows: dict[tuple[int, int], Row | None]
    """By slot and latest line. None where it was not to be recalled then."""
    past: Past


class PastCache:
    def __init__(self) -> None:
        self._kept: dict[tuple[int, str, float], _Kept] = {}

    def of(self, view: View) -> Past | None:
        """None if nothing that stood then has changed."""
        if view.as_of == np.inf:
            return None
        place = view.catalog.generation, view.namespace, view.as_of
        kept, heads = self._kept.get(place), view.catalog.heads()
        if not kept or kept.heads != heads:
            known = kept.rows if kept else {}
            lasting = {
                key: row for key, row in known.items() if not (row and row.memory.record.key)
            }
            changed = view.catalog.changed_after(view.namespace, view.as_of)
            rows = {key: lasting[key] if key in lasting else _then(view, key[0]) for key in changed}
            same = rows == known
            kept = _Kept(
                heads, rows, kept.past if kept and same else Past(filter(None, rows.values()))
            )
        others = [
            item for item in self._kept.items() if item[0] != place and item[0][0] == place[0]
        ]
        self._kept = dict([*others[1 - _MOST_KEPT :], (place, kept)])
        return kept.past if kept.past.records else None


def _then(view: View, slot: int) -> Row | None:
    memory = view.memory(row := view.catalog.row_at(slot))
    return replace(row, memory=memory) if memory and memory.indexed else None
