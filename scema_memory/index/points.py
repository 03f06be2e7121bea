"""A memory as Qdrant points, one a passage. A point holds numbers only, never the user's text."""

import math
import struct
from array import array
from binascii import b2a_base64
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from scema_memory.catalog.outlines import Facts, Outline
from scema_memory.catalog.schema import point_id
from scema_memory.embedding.cache import cache_key
from scema_memory.embedding.embedder import Embedder, Vector
from scema_memory.model import keys
from scema_memory.text.bm25 import terms_of, weights_of
from scema_memory.text.passages import MAX_PASSAGES

VERSION = 2
"""Goes up with any change to what a point holds, terms and passages included."""


class Sparse(NamedTuple):
    terms: list[int]
    weights: list[float]


class Passage(NamedTuple):
    """A point that does not have its dense vector yet."""

    id: int
    content: str | bytes
    """The text to embed, or the vector that the caller supplied."""
    sparse: Sparse
    payload: dict[str, Any]
    key: int
    """Of its entry in the vector cache."""


class Point(NamedTuple):
    id: int
    dense: Vector | None
    sparse: Sparse
    payload: dict[str, Any]


TRAITS = struct.Struct("<9q")
"""What only ranking needs: the cache key, session, size in bytes, whether it asks a question, how
far it addresses its listener, and four name keys. A copy of the sparse vector follows them. All
travel as one string, because Qdrant's bindings take a microsecond or more for each value."""


@lru_cache(maxsize=1024)
def namespace_key(namespace: str) -> str:
    return f"{keys.key('namespace', namespace):x}"


def _own_vector(facts: Facts, embedder: Embedder) -> bytes | None:
    """A supplied vector counts only under the model that it was supplied for."""
    if facts.vector and facts.model == embedder.name:
        return facts.vector if len(facts.vector) == 4 * embedder.dimension else None
    return None


def passages_of(outline: Outline, embedder: Embedder) -> list[Passage]:
    facts, readings = outline
    session, *names = array("q", facts.names)
    shared = {
        "namespace": namespace_key(facts.ns),
        "keys": [*array("q", facts.keys), *filter(None, dict.fromkeys(names))],
        "at": facts.at,
        "changed_at": facts.changed_at,
        "last_used_at": facts.last_used_at,
        "confidence": facts.confidence,
    }
    if facts.expires_at is not None:
        shared["expires_at"] = min(math.ceil(facts.expires_at), 1 << 62)
    supplied, size = _own_vector(facts, embedder), sum([len(r.text.encode()) for r in readings])
    found = []
    for id, text, terms, addressing in readings:
        key = cache_key(facts.ns, content := supplied or text)
        spoken = ("?" in text, addressing) if session else (0, 0)
        traits = TRAITS.pack(key, session, size, *spoken, *names) + terms
        payload = shared | {"traits": b2a_base64(traits, newline=False).decode()}
        sparse = Sparse(terms_of(terms), weights_of(terms))
        found.append(Passage(id, content, sparse, payload, key))
    return found


def completed(passage: Passage, entry: bytes | None, dimension: int) -> Point:
    """With the vector from its cache entry. A supplied vector goes to the first passage only."""
    dense = None
    if entry and (isinstance(passage.content, str) or passage.id % MAX_PASSAGES == 0):
        dense = np.frombuffer(entry, np.float32, dimension)
    return Point(passage.id, dense, passage.sparse, passage.payload)


def stale_ids(facts: Facts) -> range:
    """The points that earlier revisions had and this one has not."""
    return range(point_id(facts.slot, facts.passages), point_id(facts.slot, facts.most_passages))
