"""Memories as they stood at `as_of`, for those that have changed since.

The index holds current revisions only. These are folded from their lines and searched exactly.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.embedding.embedder import Vector
from scema_memory.index.engine import Narrowing, Scored
from scema_memory.index.points import Passage, Sparse
from scema_memory.model.decay import decayed
from scema_memory.model.filters import Filters
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind


def confidence_of(record: MemoryRecord, now: float, decay: Mapping[Kind, float]) -> float:
    return float(decayed(record.confidence, record.last_used_at, now, decay[record.kind]))


def past_rows(
    ledger: Ledger, namespace: str, filters: Filters, decay: Mapping[Kind, float]
) -> list[Row]:
    """Those that the filters admit."""
    if (as_of := filters.as_of) is None:
        return []

    def fold(catalog: Catalog) -> Iterator[Row]:
        for row in catalog.changed_after(namespace, as_of):
            memory = ledger.memory_at(catalog, row, as_of)
            if not memory or memory.forgotten:
                continue
            if filters.admits(memory.record, confidence_of(memory.record, filters.now, decay)):
                yield replace(row, memory=memory)

    return ledger.read_locked(lambda catalog: list(fold(catalog)))


class Past:
    """Searchable like a collection."""

    def __init__(self, passages: list[Passage], vectors: list[bytes], dimension: int) -> None:
        self._passages = passages
        self._vectors = np.frombuffer(b"".join(vectors), np.float32).reshape(-1, dimension)

    def search(self, query: Vector | Sparse, narrowing: Narrowing, limit: int) -> Scored:
        if isinstance(query, Sparse):
            asked = dict(zip(*query, strict=True))
            scores = [
                sum(asked.get(term, 0) * weight for term, weight in zip(*p.sparse, strict=True))
                for p in self._passages
            ]
        else:
            scores = np.vecdot(self._vectors, query).tolist()
        found = [
            (score, passage.id)
            for passage, score in zip(self._passages, scores, strict=True)
            if (score or not isinstance(query, Sparse)) and _within(passage, narrowing)
        ]
        return sorted(found, reverse=True)[:limit]

    def freshest(self, query: Vector, narrowing: Narrowing, floor: float, limit: int) -> list[int]:
        crowd = [
            p for p, v in zip(self._passages, self._vectors, strict=True) if v @ query >= floor
        ]
        return [p.id for p in sorted(crowd, key=lambda p: -p.payload["last_used_at"])[:limit]]


def _within(passage: Passage, narrowing: Narrowing) -> bool:
    payload = passage.payload
    return all(not set(keys).isdisjoint(payload["keys"]) for keys in narrowing.any_of) and all(
        (least is None or payload[field] >= least) and (most is None or payload[field] <= most)
        for field, least, most in narrowing.ranges
    )
