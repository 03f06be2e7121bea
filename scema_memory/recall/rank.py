"""Orders candidates by the sum of their signals, and then by how they stand to each other. Pure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.slots import passage_of
from scema_memory.embedding.embedder import Baseline
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.interference import JUST_BEHIND, interference
from scema_memory.recall.later import replacements, successors
from scema_memory.recall.matching import Array, Matches, match
from scema_memory.recall.pool import Pool
from scema_memory.recall.query import Query
from scema_memory.recall.relevance import relevance
from scema_memory.recall.signals import SIGNALS, keywords, meaning, tokens

_UNCROWDED, _MOST_CROWDING = 2, 6  # so many lose nothing, and each further one a nat more
_DOUBTFUL = 0.4  # a later memory with less confidence is linked, and does not take the lead


class Ranking(NamedTuple):
    """Arrays with an entry for each candidate. `order` lists the entries best first."""

    candidates: list[Candidate]
    order: Array
    parts: dict[str, Array]
    relevance: Array
    margin: Array
    similarity: Array
    later: dict[int, list[int]]

    def hit(
        self, entry: int, record: MemoryRecord, confidence: float, later: list[MemoryRecord]
    ) -> Hit:
        # The sum makes -0.0 plain 0.0.
        parts = {name: part.item(entry) + 0.0 for name, part in self.parts.items()}
        passage = passage_of(self.candidates[entry].passage.point)
        figures = confidence, self.relevance.item(entry), parts
        return hit(record, *figures, passage, self.similarity.item(entry), later)


def rank(
    query: Query,
    found: Iterable[Candidate],
    selection: Selection,
    baseline: Baseline,
    ties: Sequence[tuple[int, int]] = (),
) -> Ranking | None:
    """None if no candidate stands. They come in the order of their points.

    `ties` are the slots at both ends of each edge that the query asks about.
    """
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
    parts = {signal.__name__: part for signal in SIGNALS if (part := signal(pool)) is not None}
    score = np.add.reduce(list(parts.values()))
    if query.personal and (lost := _crowding(pool, score)).any():
        parts["crowding"] = lost
        score += lost
    relevant, margin = relevance(pool, parts, baseline)
    strength = pool.strength(60)  # between equals, minutes count too
    later = successors(pool, score, parts.get("name"), baseline)
    if not query.past:
        parts["interference"] = interference(pool, parts, score, strength, baseline)
        score += parts["interference"]
        parts["later"] = _lift(
            _corrections(pool, later) + replacements(pool, score, baseline), score, relevant
        )
    elif query.former:
        pairs = [(entry, earlier) for earlier, entry in _corrections(pool, later)]
        parts["earlier"] = _lift(pairs[::-1], score, relevant)
    if ties:
        parts["edge"] = _lift(_far_ends(pool, ties, score), score, relevant)
    order = np.lexsort((strength, score.round(5)))[::-1]
    return Ranking(
        pool.candidates, order, parts, relevant, margin, pool.matches.similarity[0], later
    )


def _crowding(pool: Pool, score: Array) -> Array:
    """Assistants and tools say much on every topic. After their best, people's words go first."""
    generated = np.array([candidate.memory.generated for candidate in pool.candidates])
    lost, order = np.zeros(len(score)), np.argsort(-score, kind="stable")
    if not generated.all():
        places = np.arange(1, generated.sum() + 1)
        lost[order[generated[order]]] = -np.clip(places - _UNCROWDED, 0, _MOST_CROWDING)
    return lost


def _lift(pairs: list[tuple[int, int]], score: Array, relevant: Array) -> Array:
    """Puts the second of each pair just ahead of the first, and as relevant. Returns the gains."""
    before = score.copy()
    for lower, upper in pairs:
        score[upper] = max(score[upper], score[lower] + JUST_BEHIND)
        relevant[upper] = max(relevant[upper], relevant[lower])
    return np.asarray(score - before)


def _corrections(pool: Pool, later: dict[int, list[int]]) -> list[tuple[int, int]]:
    """Oldest first, so that a chain of them ends in the latest."""
    pairs = [
        (earlier, entry)
        for earlier in sorted(later, key=lambda entry: (pool.times[entry], entry))
        for entry in later[earlier]
    ]
    return [pair for pair in pairs if pool.candidates[pair[1]].memory.confidence >= _DOUBTFUL]


def _far_ends(pool: Pool, ties: Sequence[tuple[int, int]], score: Array) -> list[tuple[int, int]]:
    """The query names one end of an edge, and asks for the other."""
    entries = {candidate.slot: entry for entry, candidate in enumerate(pool.candidates)}
    ends = ((entries[a], entries[b]) for a, b in ties if a in entries and b in entries)
    return [(a, b) if score[a] >= score[b] else (b, a) for a, b in ends]


def _best_passages(pool: Pool) -> Pool:
    slots = np.array([candidate.slot for candidate in pool.candidates])
    if (slots[1:] != slots[:-1]).all():
        return pool
    order = np.lexsort((-(meaning(pool) + tokens(pool) + keywords(pool)), slots))
    best = order[np.unique(slots[order], return_index=True)[1]]
    matches = Matches(*(rows[:, best] for rows in pool.matches))
    return Pool(pool.query, pool.selection, [pool.candidates[n] for n in best], matches)
