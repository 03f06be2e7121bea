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

_HELD = 0.5
"""The least that a token matches by, if the memory holds its word: in another form, or in a tag."""
_DEFAULT = Baseline()


class Matches(NamedTuple):
    """With a column for each candidate. All but `similarity` are on the default model's scale."""

    similarity: Array
    cosine: Array
    tokens: Array
    """A row for each of the query's tokens: how near the passage comes to it, up to 1."""
    keywords: Array
    """A row for each of its keywords: their part of BM25, where all of them held once make 1."""


def match(query: Query, candidates: Sequence[Candidate], baseline: Baseline) -> Matches:
    # Row by row, so that a cosine does not depend on which others are computed with it.
    similarity = np.vecdot(vectors_of(candidates), query.vector)[None]
    cosine = baseline.text.like(_DEFAULT.text, similarity)
    keywords = bm25(query.keywords, [c.passage.terms for c in candidates])
    nearness = _token_matches(query, [c.tokens for c in candidates], cosine, baseline)
    rows = {term: row for row, term in enumerate(query.keywords.terms)}
    if held := [
        (token, rows[term]) for token, term in enumerate(query.token_terms) if term in rows
    ]:
        tokens, words = map(list, zip(*held, strict=True))
        nearness[tokens] = np.maximum(nearness[tokens], np.where(keywords[words] > 0, _HELD, -1))
    nearness = np.minimum(nearness, 1)
    # Diminishing returns: to come near every word is better than to hit one and miss another.
    return Matches(similarity, cosine, nearness * (2 - nearness), keywords)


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


def _token_matches(query: Query, tokens: list[bytes], cosine: Array, baseline: Baseline) -> Array:
    """Where there are no token vectors, the cosine stands in."""
    matches = cosine.repeat(len(query.token_terms) or 1, axis=0)
    if query.tokens and any(tokens):
        counts = np.array(list(map(len, tokens))) // (8 * token_width(len(query.vector)))
        having = counts.nonzero()[0]
        firsts = (counts.cumsum() - counts)[having]
        found = token_match(query.tokens, b"".join(tokens), firsts, len(query.vector))
        matches[:, having] = baseline.token.like(_DEFAULT.token, found)
    return matches
