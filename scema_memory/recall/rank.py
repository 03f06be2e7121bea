"""The score: a sum of parts, each in nats. Pure.

No part is scaled by the other candidates or by another namespace, so scores compare across kinds
and a store of one memory ranks like any other.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scema_memory.catalog.schema import KIND_SHIFT, PASSAGE_BITS
from scema_memory.embedding.embedder import Baseline
from scema_memory.model.decay import DAY, decayed
from scema_memory.model.filters import Filters
from scema_memory.model.values import KINDS, Kind
from scema_memory.recall.cards import Card, facts_type
from scema_memory.recall.evidence import Array, evidence_of
from scema_memory.recall.interference import CONTENDERS, Contenders, setbacks
from scema_memory.recall.query import Query
from scema_memory.recall.weights import REACH, Weights
from scema_memory.text.passages import MAX_PASSAGES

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
    packed, tokens, terms, _, _ = zip(*map(cards.__getitem__, sorted(cards)), strict=True)
    facts = np.frombuffer(b"".join(packed), facts_type(len(query.vector)))
    evidence, groups = evidence_of(query, facts, tokens, terms, baseline, weights)
    slots = facts["id"] >> PASSAGE_BITS
    if len(keep := _best_passages(facts, slots, evidence, filters)) < len(cards):
        facts, slots, evidence = facts[keep], slots[keep], evidence[:, keep]
        terms = tuple(terms[entry] for entry in keep.tolist())

    sums = np.add.reduceat(evidence, groups, dtype=float)
    parts = dict(zip(("meaning", "tokens", "keywords"), sums, strict=True))
    parts |= _surroundings(facts, slots, evidence, weights)
    parts |= (named := _named(query, facts, weights))
    match = np.add.reduce(list(parts.values()))

    used, confidence = facts["last_used_at"].astype(float), facts["confidence"].copy()
    exponents = np.array([decay[kind] for kind in KINDS])[kinds := slots >> KIND_SHIFT]
    fade = decayed(1.0, used, filters.now, exponents)
    parts["decay"] = weights.decay * np.log(np.maximum(confidence * fade, _LEAST_CONFIDENCE))
    score = match + parts["decay"]

    # Between twins, minutes count too, where decay proper begins after a day.
    idle = np.log(np.maximum(filters.now - used, 60))
    strength = np.log(np.maximum(confidence, _LEAST_CONFIDENCE)) - exponents * idle
    order = np.lexsort((slots, used, strength, score.round(5)))[::-1]
    best = order[:CONTENDERS]
    answers = np.concatenate((evidence[groups[2] :] > 0, [kinds, *named.values()]))
    contenders = Contenders(score[best], strength[best], facts["vector"][best], answers.T[best])
    parts["interference"] = np.zeros(len(slots))
    if found := setbacks(contenders, lambda n: terms[best[n]], weights.noise, baseline.text):
        parts["interference"][best[list(found)]] = list(found.values())
        order = np.lexsort((slots, used, strength, (score + parts["interference"]).round(5)))[::-1]

    # Length says how likely a match is by chance, and not what the passage is about.
    relevance = _relevance(match - parts["length"], query.corpus, weights)
    table = np.array([fade, relevance, facts["id"] % MAX_PASSAGES, *parts.values()])
    return Ranking(slots, relevance, list(parts), table, order)


def _relevance(match: Array, corpus: int, weights: Weights) -> Array:
    lead = match - (weights.midpoint - weights.lenience * max(0, math.log(_LARGE / (corpus or 1))))
    lead += min(lead.max(initial=0), weights.trust)
    return np.asarray(1 / (1 + np.exp(np.minimum(lead / -weights.spread, 50))))


def _best_passages(facts: Array, slots: Array, evidence: Array, filters: Filters) -> Array:
    """One entry for each memory. A neighbour that is expired, or not yet written, drops out."""
    there = facts["expires_at"] > filters.now
    if filters.as_of is not None:
        there &= facts["changed_at"] <= filters.as_of
    if (slots[1:] == slots[:-1]).any():
        order = np.lexsort((-evidence.sum(axis=0), slots))
        there[order[1:]] &= slots[order[1:]] != slots[order[:-1]]
    return np.asarray(there.nonzero()[0])


def _surroundings(
    facts: Array, slots: Array, evidence: Array, weights: Weights
) -> dict[str, Array]:
    """What a memory's length, and its place in a session, add or take away."""
    size = np.log(np.maximum(facts["size"], 1))
    parts = {"length": weights.length * np.minimum(math.log(_PARAGRAPH) - size, 0)}
    if (in_session := facts["session"] != 0).any():
        borrowed, replies = _borrowed(facts, slots, evidence[1:])
        parts["neighbours"] = weights.neighbours * borrowed
        brevity = np.minimum(size - math.log(_SENTENCES), 0)
        parts["length"] += weights.filler * (in_session & ~replies) * brevity
    return parts


def _borrowed(facts: Array, slots: Array, evidence: Array) -> tuple[Array, Array]:
    """How much more of the query's words is met once the turns around are heard too.

    A reply seldom repeats the question's words; the two together hold all that was asked. Also
    returns which turns are replies to a question.
    """
    session, wanted = facts["session"].copy(), slots + _OFFSETS
    places = slots[:-1].searchsorted(wanted)
    near = (slots[places] == wanted) & (session[places] == session)
    worth = _WORTH * near
    replies = near[0] & (facts["asks"][places[0]] == 1)
    worth[0, replies] = 1
    heard = np.maximum.reduce(evidence.take(places, axis=1) * worth, axis=1)
    return np.maximum(heard - np.maximum(evidence, 0), 0).sum(axis=0, dtype=float), replies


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
