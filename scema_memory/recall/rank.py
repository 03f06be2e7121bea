"""The score: a sum of parts, each in nats. Pure.

No part is scaled by the other candidates or by another namespace, so scores compare across kinds
and a store of one memory ranks like any other.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scema_memory.catalog.schema import KIND_SHIFT
from scema_memory.embedding.embedder import Baseline, token_match, token_width
from scema_memory.index.points import PASSAGE_BITS
from scema_memory.model.decay import DAY, decayed
from scema_memory.model.filters import Filters
from scema_memory.model.values import KINDS, Kind
from scema_memory.recall.candidates import Candidates
from scema_memory.recall.cards import FACTS
from scema_memory.recall.query import Query
from scema_memory.recall.weights import Weights

Array = NDArray[Any]

_SENTENCES, _PARAGRAPH = 160, 240  # in bytes: where `filler` ends and `length` begins
_LEAST_CONFIDENCE = 1e-4  # bounds the decay term, so that confidence 0 is not minus infinity
_SAME_STATEMENT = 0.8  # the cosine from which two memories interfere
_LEADERS = 16  # only memories near the top can displace a lookalike


@dataclass(slots=True)
class Ranking:
    """Arrays with an entry for each memory. `order` lists the entries best first."""

    slots: Array
    parts: dict[str, Array]
    score: Array
    relevance: Array
    fade: Array
    """What is left of a confidence of 1."""
    order: Array


def rank(
    query: Query,
    candidates: Candidates,
    filters: Filters,
    decay: Mapping[Kind, float],
    baseline: Baseline,
    weights: Weights,
) -> Ranking:
    ids = sorted(candidates.cards)
    cards = map(candidates.cards.__getitem__, ids)
    packed, packed_vectors, tokens, terms, term_weights, _ = zip(*cards, strict=True)
    facts = np.frombuffer(b"".join(packed), FACTS)
    vectors = np.frombuffer(b"".join(packed_vectors), np.float32).reshape(len(ids), -1)
    # Row by row, so that a cosine does not depend on which others are computed with it.
    cosine = (np.vecdot(vectors, query.vector) - baseline.text) / (1 - baseline.text)
    matches, shares = _token_matches(query, tokens, cosine, baseline)
    read = 1 - query.unread
    parts = {
        "meaning": weights.meaning * read * cosine.astype(float),
        "tokens": weights.tokens * read * _weighted(shares, matches),
        "keywords": weights.keywords * _bm25(query, terms, term_weights),
    }
    own = parts["meaning"] + parts["tokens"] + parts["keywords"]

    keep = _best_passages(facts, own, filters)
    if len(keep) < len(ids):
        facts, vectors, matches, own = facts[keep], vectors[keep], matches[:, keep], own[keep]
        parts = {name: part[keep] for name, part in parts.items()}
    slots, size = facts["id"] >> PASSAGE_BITS, np.maximum(facts["size"], 1)
    parts["length"] = -weights.length * np.log(np.maximum(size / _PARAGRAPH, 1))
    if len(keep) and facts["session"].any():
        parts["neighbours"] = read * _weighted(shares, _borrowed(facts, slots, matches, weights))
        parts["session"] = weights.session * (_session_best(facts["session"], own) - own)
        parts["length"] += (facts["session"] != 0) * _filler(size, weights)
    if query.names:
        named = [(facts["names"] == key).any(axis=1) * share for key, share in query.names.items()]
        parts["name"] = weights.name * np.maximum.reduce(named)
    if query.period:
        early, late = query.period.start - facts["at"], facts["at"] - query.period.end
        distance = np.maximum(np.maximum(early, late / weights.told_within_days), 0) / DAY
        parts["date"] = weights.date * np.exp(-distance)
    match = np.add.reduce(list(parts.values()))

    exponents = np.array([decay[kind] for kind in KINDS])[slots >> KIND_SHIFT]
    fade = decayed(1.0, facts["last_used_at"], filters.now, exponents)
    strength = np.log(np.maximum(facts["confidence"] * fade, _LEAST_CONFIDENCE))
    parts["decay"] = weights.decay * strength
    parts["interference"] = _interference(vectors, match, strength, baseline, weights)
    score = match + parts["decay"] + parts["interference"]
    relevance = 1 / (1 + np.exp(np.minimum((weights.midpoint - match) / weights.spread, 50)))
    order = np.lexsort((-slots, -facts["last_used_at"], -score.round(5)))
    return Ranking(slots, parts, score, relevance, fade, order)


def _weighted(shares: Array, matches: Array) -> Array:
    return np.asarray(np.add.reduce(shares[:, None] * matches, dtype=float))


def _bm25(query: Query, terms: tuple[bytes, ...], weights: tuple[bytes, ...]) -> Array:
    """Computed here, for all candidates alike, and not taken from the list that found only some."""
    if not query.keywords.terms:
        return np.zeros(len(terms))
    held, asked = (
        np.frombuffer(b"".join(terms), np.uint32),
        np.array(query.keywords.terms, np.uint32),
    )
    which, where = np.divmod(np.flatnonzero(asked[:, None] == held), len(held) or 1)
    scores = np.array(query.keywords.weights)[which] * np.frombuffer(b"".join(weights), "f")[where]
    ends = np.cumsum(np.fromiter(map(len, terms), np.int64, len(terms))) // 4
    return np.bincount(np.searchsorted(ends, where, "right"), scores, len(terms))


def _token_matches(
    query: Query, tokens: tuple[bytes, ...], cosine: Array, baseline: Baseline
) -> tuple[Array, Array]:
    """A row for each query token, and its share. Without token vectors, the cosine stands in."""
    dimension = len(query.vector)
    if not query.tokens or not any(tokens):
        return cosine[None, :], np.ones(1, np.float32)
    counts = np.fromiter(map(len, tokens), np.int64, len(tokens)) // (8 * token_width(dimension))
    firsts = (np.cumsum(counts) - counts)[counts > 0]
    found = token_match(query.tokens, b"".join(tokens), firsts, dimension)
    matches = found = (found - baseline.token) / (1 - baseline.token)
    if len(firsts) < len(counts):
        matches = np.tile(cosine, (len(found), 1))
        matches[:, counts > 0] = found
    return matches, query.token_weights


def _best_passages(facts: Array, own: Array, filters: Filters) -> Array:
    """One entry for each memory. A neighbour that is expired, or not yet written, drops out."""
    there = facts["expires_at"] > filters.now
    if filters.as_of is not None:
        there &= facts["changed_at"] <= filters.as_of
    slots = facts["id"] >> PASSAGE_BITS
    if (slots[1:] == slots[:-1]).any():
        order = np.lexsort((-own, slots))
        there[order[1:]] &= slots[order[1:]] != slots[order[:-1]]
    return np.flatnonzero(there)


def _borrowed(facts: Array, slots: Array, matches: Array, weights: Weights) -> Array:
    """How much better each query token is matched once the turns around are heard too.

    A reply seldom repeats the question's words; the two together hold all that was asked.
    """
    offsets, worth = (np.array(column)[:, None] for column in zip(*weights.reach, strict=True))
    places = np.minimum(np.searchsorted(slots, slots + offsets), len(slots) - 1)
    session = facts["session"]
    near = (slots[places] == slots + offsets) & (session[places] == session) & (session != 0)
    worth = np.where((offsets == -1) & (facts["asks"][places] == 1), 1.0, worth) * near
    heard = (matches[:, places] * worth.astype(np.float32)).max(axis=1)
    return np.asarray(weights.neighbours * np.maximum(heard - matches, 0) * near.any(axis=0))


def _session_best(session: Array, own: Array) -> Array:
    _, member = np.unique(session, return_inverse=True)
    best = np.full(len(own), -np.inf)
    np.maximum.at(best, member, own)
    return np.where(session != 0, best[member], own)


def _filler(size: Array, weights: Weights) -> Array:
    return np.asarray(weights.filler * np.log(np.minimum(size / _SENTENCES, 1)))


def _interference(
    vectors: Array, match: Array, strength: Array, baseline: Baseline, weights: Weights
) -> Array:
    """A memory gives way to a fresher or better confirmed one that says nearly the same."""
    leaders = np.argsort(-(match + weights.decay * strength), kind="stable")[:_LEADERS]
    alike = vectors @ vectors[leaders].T > baseline.text + _SAME_STATEMENT * (1 - baseline.text)
    ahead = np.where(alike, strength[leaders] - strength[:, None], 0).max(axis=1, initial=0)
    return np.asarray(-weights.interference * np.minimum(ahead, 1))
