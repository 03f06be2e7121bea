"""A memory as Qdrant points, one a passage. A point holds numbers only, never the user's text."""

import struct
from base64 import b64encode
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from scema_memory.catalog.schema import Row
from scema_memory.embedding.cache import cache_key
from scema_memory.embedding.embedder import Embedder, Vector
from scema_memory.model import keys
from scema_memory.model.fold import Memory
from scema_memory.text.passages import MAX_PASSAGES, passages
from scema_memory.text.terms import addressing, count_terms

VERSION = 2
"""Goes up with any change to what a point holds, terms and passages included."""
PASSAGE_BITS = (MAX_PASSAGES - 1).bit_length()

# BM25's usual k1 and b. The mean length is fixed, so stored vectors hold no corpus statistics.
_SATURATION, _LENGTH_SHARE, _MEAN_TERMS = 1.2, 0.75, 40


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

TERM = np.dtype([("term", "<u4"), ("weight", "<f4")])
_pack_term = struct.Struct("<If").pack


def point_id(slot: int, passage: int = 0) -> int:
    return slot << PASSAGE_BITS | passage


@lru_cache(maxsize=1024)
def namespace_key(namespace: str) -> str:
    return f"{keys.key('namespace', namespace):x}"


def own_vector(memory: Memory, embedder: Embedder) -> bytes | None:
    """A supplied vector counts only under the model that it was supplied for."""
    supplied = memory.supplied
    if supplied and supplied.model == embedder.name:
        return supplied.vector if len(supplied.vector) == 4 * embedder.dimension else None
    return None


def passages_of(slot: int, memory: Memory, embedder: Embedder) -> list[Passage]:
    record = memory.record
    text, supplied = record.text, own_vector(memory, embedder)
    names = [name.key for name in keys.names(record)]
    session = keys.key("session", record.session) if record.session else 0
    size = len(text.encode())
    shared = {
        "namespace": namespace_key(record.namespace),
        "keys": keys.filter_keys(record) + [name for name in dict.fromkeys(names) if name],
        "at": record.at,
        "changed_at": memory.changed_at,
        "last_used_at": record.last_used_at,
        "confidence": record.confidence,
    }
    if record.expires_at is not None:
        shared["expires_at"] = min(-int(-record.expires_at // 1), 1 << 62)
    found = []
    for number, passage in enumerate(passages(text)):
        content = supplied or passage
        counts = count_terms(passage, record.subject if number == 0 else "")
        key = cache_key(record.namespace, content)
        spoken = ("?" in passage, addressing(counts)) if session else (0, 0)
        terms, weights = sparse = _bm25(counts)
        traits = TRAITS.pack(key, session, size, *spoken, *names)
        traits += b"".join(map(_pack_term, terms, weights))
        payload = shared | {"traits": b64encode(traits).decode()}
        found.append(Passage(point_id(slot, number), content, sparse, payload, key))
    return found


def completed(passage: Passage, entry: bytes | None, dimension: int) -> Point:
    """With the vector from its cache entry. A supplied vector goes to the first passage only."""
    dense = None
    if entry and (isinstance(passage.content, str) or passage.id % MAX_PASSAGES == 0):
        dense = np.frombuffer(entry, np.float32, dimension)
    return Point(passage.id, dense, passage.sparse, passage.payload)


def stale_ids(row: Row, current: int) -> range:
    """The points that earlier revisions had and this one, with `current` passages, has not."""
    return range(point_id(row.slot, current), point_id(row.slot, row.most_passages))


def _bm25(counts: Counter[int]) -> Sparse:
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * counts.total() / _MEAN_TERMS)
    scale = _SATURATION + 1
    return Sparse(list(counts), [n * scale / (n + damping) for n in counts.values()])
