"""Which later memories may outdate the best ones. Pure.

An old statement is worded like the question and its correction is not, so the old one matches
better. Similarity cannot tell a correction from a second thing that is also true. It therefore only
orders and links: both stay, and the reader sees their dates.
"""

import math

import numpy as np

from scema_memory.catalog.slots import kind_of
from scema_memory.embedding.embedder import Baseline
from scema_memory.recall.matching import Array
from scema_memory.recall.pool import Pool
from scema_memory.text.bm25 import terms_of
from scema_memory.text.terms import STOP_TERMS, distinct_terms, literal_terms

# Successors are sought for so many of the best, within so many nats of the lead.
_CONTENDERS, _NEAR_THE_LEAD = 12, 1.5
_MOST = 2  # for each: the latest, and the best match
_STATEMENT_BYTES = 720  # a longer text is a report, which states no one thing
_APART = 60  # seconds; what was written together seldom outdates itself

# One that tells of a change may trail by so many nats. The cosine that it needs with the earlier
# depends on whether it holds all, half or fewer of the query's words that the earlier holds.
_CHANGE_GAP, _CHANGE_COSINES = 9.5, (0.35, 0.45, 0.55)
_CLOSE_BEHIND = 0.1  # off the first of those, if it matches the query nearly as well
# Any other must hold them all, and be a twin if there are none or the query is a request.
_RESTATED_GAP, _RESTATED_COSINE, _TWIN_COSINE = 3.5, 0.5, 0.7
_FAILURES, _REPLACEMENT_COSINE = 3, 0.4
_LONGER = 1.2  # e-folds; a much longer text does not restate a sentence


def successors(
    pool: Pool, score: Array, named: Array | None, baseline: Baseline
) -> dict[int, list[int]]:
    """For entries of the pool, those that may outdate them, latest first."""
    states = np.array([kind_of(c.slot) in ("episodic", "semantic") for c in pool.candidates])
    states &= pool.log_size < math.log(_STATEMENT_BYTES)
    best = np.argsort(-score, kind="stable")[:_CONTENDERS]
    best = best[states[best] & (score[best] > score.max() - _NEAR_THE_LEAD)]
    changes = np.array([passage.changes for passage in pool.passages])
    apart = pool.times - pool.times[best, None]
    written_after = apart >= _APART
    if (
        pool.query.question
    ):  # else it may be a catalogue, whose entries speak of moving and changing
        written_after = (apart > 0) | ((apart == 0) & (np.arange(len(score)) > best[:, None]))
    cosine = baseline.text.like(Baseline().text, pool.vectors[best] @ pool.vectors.T)
    held = (pool.matches.keywords > 0).astype(np.float32)
    shared = held[:, best].T @ held
    kept = shared / np.maximum(held[:, best].sum(axis=0), 1)[:, None]
    same_words = shared == held[:, best].sum(axis=0)[:, None]
    gap = score[best, None] - score

    if_all, if_half, otherwise = _CHANGE_COSINES
    least = np.where(kept == 1, if_all - _CLOSE_BEHIND * (gap < _RESTATED_GAP), if_half)
    corrects = changes & written_after & (cosine > least) & (gap < _CHANGE_GAP)
    telling = (shared > 0) & (pool.query.form != "request")
    alike = cosine > np.where(telling, _RESTATED_COSINE, _TWIN_COSINE)
    restates = (apart >= _APART) & same_words & alike & (gap < _RESTATED_GAP)
    comparable = pool.log_size - pool.log_size[best, None] < _LONGER
    possible = states & (corrects | (restates & comparable))
    if named is not None:  # it is from the source, or on the subject, that was asked for
        possible &= named >= named[best, None]

    found = {}
    for row in possible.any(axis=1).nonzero()[0].tolist():
        earlier = int(best[row])
        later = [
            entry
            for entry in possible[row].nonzero()[0].tolist()
            if same_words[row, entry] or _keeps_the_names(pool, earlier, entry)
            if kept[row, entry] >= 0.5
            or cosine[row, entry] > otherwise
            or _share_words(pool, earlier, entry)
        ]
        if later:
            latest = max(later, key=lambda entry: (pool.times[entry], entry))
            chosen = {latest, *sorted(later, key=lambda entry: -score[entry])[: _MOST - 1]}
            found[earlier] = sorted(
                chosen, key=lambda entry: (pool.times[entry], entry), reverse=True
            )
    return found


def replacements(pool: Pool, score: Array, baseline: Baseline) -> list[tuple[int, int]]:
    """Each procedure that keeps failing, with the best one on its topic that does not."""
    runs = np.array([c.memory.failures_in_a_row for c in pool.candidates])
    pairs = []
    for failing in (runs >= _FAILURES).nonzero()[0].tolist():
        cosine = baseline.text.like(Baseline().text, pool.vectors @ pool.vectors[failing])
        others = ((runs < _FAILURES) & (cosine > _REPLACEMENT_COSINE)).nonzero()[0].tolist()
        if found := [n for n in others if kind_of(pool.candidates[n].slot) == "procedural"]:
            pairs.append((failing, max(found, key=score.__getitem__)))
    return pairs


def _share_words(pool: Pool, *entries: int) -> bool:
    """A quarter of the shorter one's."""
    one, other = (distinct_terms(pool.passages[entry].text) - STOP_TERMS for entry in entries)
    return 4 * len(one & other) >= min(len(one), len(other)) > 0


def _keeps_the_names(pool: Pool, earlier: int, later: int) -> bool:
    """News of another person, place or ticket than the one asked about is no correction."""
    words = pool.passages[earlier].text.split()
    names = distinct_terms(*(word for word in words if word[0].isupper() or literal_terms(word)))
    return names.intersection(pool.query.keywords.terms) <= set(
        terms_of(pool.passages[later].terms)
    )
