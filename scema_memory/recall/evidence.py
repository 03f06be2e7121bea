"""How well each passage matches each part of a query: its meaning, tokens and keywords. Pure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scema_memory.embedding.embedder import Baseline, token_match, token_width
from scema_memory.recall.query import Query
from scema_memory.recall.weights import Weights

Array = NDArray[Any]


def evidence_of(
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
    match, shares = _token_matches(query, tokens, cosine, baseline)
    # Diminishing returns: to come near every word is better than to hit one and miss another.
    by_token = match * (2 - match) * (shares * (read * weights.tokens))
    # What the model cannot read, the keywords have to carry.
    by_keyword = _bm25(query, terms, term_weights) * (
        weights.keywords + query.unread * weights.meaning
    )
    rows = np.concatenate((cosine * (read * weights.meaning), by_token, by_keyword))
    return rows, [0, 1, 1 + len(by_token)]


def _token_matches(
    query: Query, tokens: tuple[bytes, ...], cosine: Array, baseline: Baseline
) -> tuple[Array, Array | float]:
    """And each row's share. Where there are no token vectors, the cosine stands in."""
    dimension = len(query.vector)
    if not query.tokens or not any(tokens):
        return cosine, 1.0
    counts = np.fromiter(map(len, tokens), np.int64, len(tokens)) // (8 * token_width(dimension))
    firsts = (counts.cumsum() - counts)[counts > 0]
    found = token_match(query.tokens, b"".join(tokens), firsts, dimension)
    matches = found = (found - baseline.token) / (1 - baseline.token)
    if len(firsts) < len(counts):
        matches = np.repeat(cosine, len(found), axis=0)
        matches[:, counts > 0] = found
    return matches, query.token_weights[:, None]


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
