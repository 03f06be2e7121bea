"""How well each passage matches each part of a query: its meaning, tokens and keywords. Pure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scema_memory.embedding.embedder import Baseline
from scema_memory.embedding.tokens import token_match, token_width
from scema_memory.index.points import Sparse
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.query import Query
from scema_memory.text.bm25 import TERM

Array = NDArray[Any]

MEANING = 8.0
"""Per unit of cosine between the whole query and the whole passage."""
TOKENS = 13.0
"""Per unit of token match, which sees the one relevant clause in a passage about much else."""
KEYWORDS = 2.7
"""For all of the query's words, by BM25."""


class Matches(NamedTuple):
    """With a column for each candidate."""

    cosine: Array
    """As the model gives it. The others are in nats."""
    meaning: Array
    tokens: Array
    """A row for each of the query's tokens."""
    keywords: Array
    """A row for each of its keywords."""


def match(query: Query, candidates: Sequence[Candidate], baseline: Baseline) -> Matches:
    # Row by row, so that a cosine does not depend on which others are computed with it.
    raw = np.vecdot(vectors_of(candidates), query.vector)[None]
    cosine = _above(baseline.text, raw)
    nearness = _token_matches(query, [c.tokens for c in candidates], cosine, baseline)
    read = 1 - query.unread
    return Matches(
        raw,
        cosine * (read * MEANING),
        # Diminishing returns: to come near every word is better than to hit one and miss another.
        nearness * (2 - nearness) * (query.token_shares * (read * TOKENS)),
        # What the model cannot read, the keywords have to carry.
        bm25(query.keywords, [c.passage.terms for c in candidates])
        * (KEYWORDS + query.unread * TOKENS),
    )


def vectors_of(candidates: Sequence[Candidate]) -> Array:
    return np.concatenate([c.vector for c in candidates]).reshape(len(candidates), -1)


def bm25(keywords: Sparse, terms: Sequence[bytes]) -> Array:
    """Computed for all candidates alike, and not taken from the list that found only some."""
    asked, held = np.array(keywords.terms, np.uint32), np.frombuffer(b"".join(terms), TERM)
    rows = np.zeros((len(asked) or 1, len(terms)), np.float32)
    equal = asked[:, None] == held["term"].copy()
    row, place = np.divmod(equal.ravel().nonzero()[0], len(held) or 1)
    ends = np.cumsum(list(map(len, terms))) // TERM.itemsize
    rarity = np.array(keywords.weights, np.float32)
    rows[row, ends.searchsorted(place, "right")] = held["weight"][place] * rarity[row]
    return rows


def _above(zero: float, cosines: Array) -> Array:
    return (cosines - zero) / (1 - zero) if zero else cosines


def _token_matches(query: Query, tokens: list[bytes], cosine: Array, baseline: Baseline) -> Array:
    """Where there are no token vectors, the cosine stands in."""
    if not query.tokens or not any(tokens):
        return cosine
    counts = np.array(list(map(len, tokens))) // (8 * token_width(len(query.vector)))
    having = counts.nonzero()[0]
    firsts = (counts.cumsum() - counts)[having]
    found = token_match(query.tokens, b"".join(tokens), firsts, len(query.vector))
    matches = cosine.repeat(len(found), axis=0)
    matches[:, having] = _above(baseline.token, found)
    return matches
