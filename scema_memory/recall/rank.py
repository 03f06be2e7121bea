"""The score: a sum of parts, each in nats. Pure.

No part is scaled by the other candidates or by another namespace, so scores compare across kinds
and a store of one memory ranks like any other.
"""

import math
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
from scema_memory.recall.cards import FACTS, Card
from scema_memory.recall.interference import CONTENDERS, setbacks
from scema_memory.recall.query import Query
from scema_memory.recall.weights import REACH, Weights
from scema_memory.text.passages import MAX_PASSAGES

Array = NDArray[Any]

_SENTENCES, _PARAGRAPH = 140, 240  # in bytes: where `filler` ends and `length` begins
_LARGE = 2000  # memories; where `lenience` ends
_LEAST_CONFIDENCE = 1e-4  # bounds the decay term, so that confidence 0 is not minus infinity
_OFFSETS = np.array([[offset] for offset in REACH])
_WORTH = np.array([[worth] for worth in REACH.values()], np.float32)


@dataclass(slots=True)
class Ranking:
    """Arrays with an entry for each memory. `order` lists the entries best first."""

    slots: Array
    relevance: Array
    parts: list[str]
    table: Array
    """The rows: what is left of a confidence of 1, the relevance, the passage, then each part."""
    order: Array


def rank(
    query: Query,
    cards: Mapping[int, Card],
    filters: Filters,
    decay: Mapping[Kind, float],
    baseline: Baseline,
    weights: Weights,
) -> Ranking:
    packed, dense, tokens, terms, counts, *_ = zip(
        *map(cards.__getitem__, sorted(cards)), strict=True
    )
    facts = np.frombuffer(b"".join(packed), FACTS)
    vectors = np.frombuffer(b"".join(dense), np.float32).reshape(len(cards), -1)
    evidence, sizes = _evidence(query, vectors, tokens, terms, counts, baseline, weights)
    keep = _best_passages(facts, evidence, filters)
    if len(keep) < len(cards):
        facts, vectors, evidence = facts[keep], vectors[keep], evidence[:, keep]
    slots = facts["id"] >> PASSAGE_BITS

    sums = np.add.reduceat(evidence, sizes, dtype=float)
    parts = dict(zip(("meaning", "tokens", "keywords"), sums, strict=True))
    size = np.log(np.maximum(facts["size"], 1))
    parts["length"] = weights.length * np.minimum(math.log(_PARAGRAPH) - size, 0)
    if (in_session := facts["session"] != 0).any():
        parts["neighbours"] = weights.neighbours * _borrowed(facts, slots, evidence[1:])
        parts["length"] += weights.filler * in_session * np.minimum(size - math.log(_SENTENCES), 0)
    parts |= (named := _named(query, facts, weights))
    match = np.add.reduce(list(parts.values()))

    exponents = np.array([decay[kind] for kind in KINDS])[slots >> KIND_SHIFT]
    fade = decayed(1.0, facts["last_used_at"], filters.now, exponents)
    parts["decay"] = weights.decay * np.log(
        np.maximum(facts["confidence"] * fade, _LEAST_CONFIDENCE)
    )
    score = match + parts["decay"]

    # Between twins, minutes count too, where decay proper begins after a day.
    idle = np.log(np.maximum(filters.now - facts["last_used_at"], 60))
    strength = np.log(np.maximum(facts["confidence"], _LEAST_CONFIDENCE)) - exponents * idle
    best = np.lexsort((slots, strength, score.round(5)))[-CONTENDERS:]
    answers = _answers(slots[best], evidence[sizes[2] :, best], [p[best] for p in named.values()])
    words = [terms[entry] for entry in keep[best].tolist()]
    parts["interference"] = np.zeros(len(slots))
    parts["interference"][best] = setbacks(
        score[best], strength[best], answers, vectors[best], words, weights.noise, baseline.text
    )
    score += parts["interference"]

    midpoint = weights.midpoint - weights.lenience * max(0, math.log(_LARGE / (query.corpus or 1)))
    relevance = 1 / (1 + np.exp(np.minimum((midpoint - match) / weights.spread, 50)))
    order = np.lexsort((slots, facts["last_used_at"], strength, score.round(5)))[::-1]
    table = np.array([fade, relevance, facts["id"] % MAX_PASSAGES, *parts.values()])
    return Ranking(slots, relevance, list(parts), table, order)


def _evidence(
    query: Query,
    vectors: Array,
    tokens: tuple[bytes, ...],
    terms: tuple[bytes, ...],
    term_weights: tuple[bytes, ...],
    baseline: Baseline,
    weights: Weights,
) -> tuple[Array, list[int]]:
    """What each passage earns for each thing that the query asks for.

    There is a row for the meaning of the whole, one for each token and one for each keyword. The
    list says where each of the three groups begins.
    """
    # Row by row, so that a cosine does not depend on which others are computed with it.
    cosine = (np.vecdot(vectors, query.vector)[None] - baseline.text) / (1 - baseline.text)
    read = 1 - query.unread
    by_token = _token_matches(query, tokens, cosine, baseline) * (read * weights.tokens)
    # What the model cannot read, the keywords have to carry.
    by_keyword = _bm25(query, terms, term_weights) * (
        weights.keywords + query.unread * weights.meaning
    )
    rows = np.concatenate((cosine * (read * weights.meaning), by_token, by_keyword))
    return rows, [0, 1, 1 + len(by_token)]


def _token_matches(
    query: Query, tokens: tuple[bytes, ...], cosine: Array, baseline: Baseline
) -> Array:
    """Where there are no token vectors, the cosine stands in."""
    dimension = len(query.vector)
    if not query.tokens or not any(tokens):
        return cosine
    counts = np.fromiter(map(len, tokens), np.int64, len(tokens)) // (8 * token_width(dimension))
    firsts = (counts.cumsum() - counts)[counts > 0]
    found = token_match(query.tokens, b"".join(tokens), firsts, dimension)
    matches = found = (found - baseline.token) / (1 - baseline.token)
    if len(firsts) < len(counts):
        matches = np.repeat(cosine, len(found), axis=0)
        matches[:, counts > 0] = found
    return np.asarray(matches * query.token_weights[:, None])


def _bm25(query: Query, terms: tuple[bytes, ...], weights: tuple[bytes, ...]) -> Array:
    """Computed for all candidates alike, and not taken from the list that found only some."""
    asked = np.array(query.keywords.terms, np.uint32)
    rows = np.zeros((len(asked) or 1, len(terms)), np.float32)
    held, stored = np.frombuffer(b"".join(terms), np.uint32), np.frombuffer(b"".join(weights), "f")
    row, place = np.divmod((asked[:, None] == held).ravel().nonzero()[0], len(held) or 1)
    ends = np.fromiter(map(len, terms), np.int64, len(terms)).cumsum() // 4
    rows[row, ends.searchsorted(place, "right")] = stored[place] * np.take(
        query.keywords.weights, row
    )
    return rows


def _best_passages(facts: Array, evidence: Array, filters: Filters) -> Array:
    """One entry for each memory. A neighbour that is expired, or not yet written, drops out."""
    there = facts["expires_at"] > filters.now
    if filters.as_of is not None:
        there &= facts["changed_at"] <= filters.as_of
    slots = facts["id"] >> PASSAGE_BITS
    if (slots[1:] == slots[:-1]).any():
        order = np.lexsort((-evidence.sum(axis=0), slots))
        there[order[1:]] &= slots[order[1:]] != slots[order[:-1]]
    return np.asarray(there.nonzero()[0])


def _borrowed(facts: Array, slots: Array, evidence: Array) -> Array:
    """How much more of the query's words is met once the turns around are heard too.

    A reply seldom repeats the question's words; the two together hold all that was asked.
    """
    session, wanted = facts["session"], slots + _OFFSETS
    places = slots[:-1].searchsorted(wanted)
    near = (slots[places] == wanted) & (session[places] == session)
    worth = _WORTH * near
    worth[0] = np.maximum(worth[0], facts["asks"][places[0]] & near[0])
    heard = np.maximum.reduce(evidence.take(places, axis=1) * worth, axis=1)
    return np.asarray(np.maximum(heard - np.maximum(evidence, 0), 0).sum(axis=0, dtype=float))


def _answers(slots: Array, keywords: Array, named: list[Array]) -> Array:
    """Equal for memories of one kind that hold the same keywords and earn the same rewards."""
    rows = np.vstack((slots >> KIND_SHIFT, keywords > 0, *named)).round()
    return np.asarray(np.vecdot(rows.T, np.sqrt(np.arange(len(rows)) + math.pi)))


def _named(query: Query, facts: Array, weights: Weights) -> dict[str, Array]:
    """The rewards for a source, subject or period that the query names."""
    parts = {}
    if query.names:
        named = [(facts["names"] == key).any(axis=1) * share for key, share in query.names.items()]
        own_affairs = 1 - weights.addressing / 100 * facts["addressing"]
        parts["name"] = weights.name * own_affairs * np.maximum.reduce(named)
    if query.period:
        early, late = query.period.start - facts["at"], facts["at"] - query.period.end
        distance = np.maximum(np.maximum(early, late / weights.told_within_days), 0)
        parts["date"] = weights.date * np.exp(distance / -DAY)
    return parts
