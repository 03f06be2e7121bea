"""How well each passage matches each part of a query: its meaning, tokens and keywords. Pure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scema_memory.embedding.embedder import Baseline
from scema_memory.embedding.tokens import token_match
from scema_memory.recall.query import Query
from scema_memory.recall.weights import Weights
from scema_memory.text.bm25 import TERM

Array = NDArray[Any]


def evidence_of(
    query: Query,
    facts: Array,
    tokens: Sequence[bytes],
    terms: Sequence[bytes],
    baseline: Baseline,
    weights: Weights,
) -> tuple[Array, list[int]]:
    """What each passage earns for each thing that the query asks for.

    There is a row for the meaning of the whole, one for each token and one for each keyword. The
    list says where each of the three groups begins.
    """
    # Row by row, so that a cosine does not depend on which others are computed with it.
    cosine = _above(baseline.text, np.vecdot(facts["vector"], query.vector)[None])
    read = 1 - query.unread
    match = _token_matches(query, tokens, facts["tokens"], cosine, baseline)
    # Diminishing returns: to come near every word is better than to hit one and miss another.
    by_token = match * (2 - match) * (query.token_shares * (read * weights.tokens))
    # What the model cannot read, the keywords have to carry.
    worth = weights.keywords + query.unread * weights.tokens
    by_keyword = _bm25(query, terms, facts["terms"], worth)
    rows = np.concatenate((cosine * (read * weights.meaning), by_token, by_keyword))
    return rows, [0, 1, 1 + len(by_token)]


def _above(zero: float, cosines: Array) -> Array:
    return (cosines - zero) / (1 - zero) if zero else cosines


def _token_matches(
    query: Query, tokens: Sequence[bytes], counts: Array, cosine: Array, baseline: Baseline
) -> Array:
    """Where there are no token vectors, the cosine stands in."""
    if not query.tokens or not any(tokens):
        return cosine
    having = counts.nonzero()[0]
    firsts = (counts.cumsum() - counts)[having]
    found = token_match(query.tokens, b"".join(tokens), firsts, len(query.vector))
    found = _above(baseline.token, found)
    if len(having) == len(counts):
        return found
    matches = cosine.repeat(len(found), axis=0)
    matches[:, having] = found
    return matches


def _bm25(query: Query, terms: Sequence[bytes], counts: Array, worth: float) -> Array:
    """Computed for all candidates alike, and not taken from the list that found only some."""
    asked, held = np.array(query.keywords.terms, np.uint32), np.frombuffer(b"".join(terms), TERM)
    rows = np.zeros((len(asked) or 1, len(terms)), np.float32)
    equal = asked[:, None] == held["term"].copy()
    row, place = np.divmod(equal.ravel().nonzero()[0], len(held) or 1)
    rarity = np.array([worth * weight for weight in query.keywords.weights], np.float32)
    rows[row, counts.cumsum().searchsorted(place, "right")] = held["weight"][place] * rarity[row]
    return rows
