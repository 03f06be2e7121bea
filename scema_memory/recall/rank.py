"""Orders candidates by the sum of their signals, and says how relevant each is. Pure."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.slots import passage_of
from scema_memory.embedding.embedder import Baseline
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.interference import interference
from scema_memory.recall.matching import Array, Matches, match
from scema_memory.recall.query import Query
from scema_memory.recall.signals import SIGNALS, Pool

RELEVANCE_FLOOR = 0.5
"""The `min_relevance` of `context` and of agents' tools. It turns off-topic questions away."""
_MIDPOINT = 12.9
"""The match whose relevance is a half: about the best that an off-topic question finds."""
_LENIENCE, _LARGE = 0.5, 2000
"""Off the midpoint for each e-fold that a namespace has fewer memories, to match by chance."""
_TRUST = 1.5
"""The most that comes off it because the best match shows the question to be on topic."""
_SPREAD = 2.0


class Ranking(NamedTuple):
    """Arrays with an entry for each candidate. `order` lists the entries best first."""

    candidates: list[Candidate]
    relevance: Array
    parts: dict[str, Array]
    order: Array
    similarity: Array

    def hit(self, entry: int, record: MemoryRecord, confidence: float) -> Hit:
        # The sum makes -0.0 plain 0.0.
        parts = {name: part.item(entry) + 0.0 for name, part in self.parts.items()}
        passage = passage_of(self.candidates[entry].passage.point)
        return hit(
            record,
            confidence,
            self.relevance.item(entry),
            parts,
            passage,
            self.similarity.item(entry),
        )


def rank(
    query: Query, found: Iterable[Candidate], selection: Selection, baseline: Baseline
) -> Ranking | None:
    """None if no candidate stands. They come in the order of their points."""
    now, as_of = selection.now, selection.as_of
    candidates = [
        candidate
        for candidate in found
        if candidate.memory.changed_at <= as_of
        and (candidate.memory.expires_at is None or candidate.memory.expires_at > now)
    ]
    if not candidates:
        return None
    pool = _best_passages(Pool(query, selection, candidates, match(query, candidates, baseline)))
    parts = {s.name: part for s in SIGNALS if (part := s.score(pool)) is not None}
    topical = np.add.reduce([parts[s.name] for s in SIGNALS if s.topical and s.name in parts])
    score = np.add.reduce(list(parts.values()))
    strength = pool.strength(60)  # between equals, minutes count too
    parts["interference"] = interference(pool, parts, score, strength, baseline)
    order = np.lexsort((strength, (score + parts["interference"]).round(5)))[::-1]
    return Ranking(
        pool.candidates, _relevance(topical, query.corpus), parts, order, pool.matches.cosine[0]
    )


def _best_passages(pool: Pool) -> Pool:
    slots = np.array([candidate.slot for candidate in pool.candidates])
    if (slots[1:] != slots[:-1]).all():
        return pool
    order = np.lexsort((-np.concatenate(pool.matches[1:]).sum(axis=0), slots))
    best = order[np.unique(slots[order], return_index=True)[1]]
    matches = Matches(*(rows[:, best] for rows in pool.matches))
    return Pool(pool.query, pool.selection, [pool.candidates[n] for n in best], matches)


def _relevance(match: Array, corpus: int) -> Array:
    lead = match - (_MIDPOINT - _LENIENCE * max(0, math.log(_LARGE / (corpus or 1))))
    lead += min(lead.max(initial=0), _TRUST)
    return np.asarray(1 / (1 + np.exp(np.minimum(lead / -_SPREAD, 50))))
