"""A memory as Qdrant points, one a passage. A point holds numbers only, never the user's text."""

import math
from array import array
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from scema_memory.catalog.documents import Document, Facts
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.model import keys
from scema_memory.text.bm25 import terms_of, weights_of

VERSION = 5
"""Goes up with any change to what a point holds, terms and passages included, and with Edge."""


class Sparse(NamedTuple):
    terms: list[int]
    weights: list[float]


class Point(NamedTuple):
    id: int
    dense: Vector | None
    sparse: Sparse
    payload: dict[str, Any]


@lru_cache(maxsize=1024)
def namespace_key(namespace: str) -> str:
    return f"{keys.key('namespace', namespace):x}"


def keys_of(facts: Facts) -> list[int]:
    return [*array("q", facts.keys), *filter(None, dict.fromkeys(array("q", facts.names)))]


def points_of(document: Document, encodings: Mapping[int, Encoding]) -> Iterator[Point]:
    """A passage that has no encoding is found by its words alone."""
    facts = document.facts
    payload = {
        "namespace": namespace_key(facts.ns),
        "keys": keys_of(facts),
        "at": facts.at,
        "changed_at": facts.changed_at,
        "last_used_at": facts.last_used_at,
        "confidence": facts.confidence,
    }
    if facts.expires_at is not None:
        payload["expires_at"] = max(-1 << 62, min(math.ceil(facts.expires_at), 1 << 62))
    last = None
    for passage in document.passages:
        # A supplied vector stands for the whole text, and so goes to the first passage only.
        encoding = encodings.get(passage.point)
        dense = encoding.vector if encoding and not (facts.vector and encoding is last) else None
        sparse, last = Sparse(terms_of(passage.terms), weights_of(passage.terms)), encoding
        yield Point(passage.point, dense, sparse, payload)
