"""What a shard holds and how it is indexed, in Edge's types."""

from typing import Any

import qdrant_edge as edge

from scema_memory.index.engine import DENSE, EF_CONSTRUCT, RANGE_FIELDS, SPARSE
from scema_memory.index.points import Point

# Mapped files that Edge does not read while opening, when it holds the GIL.
_MAPPED = edge.Memory.Cold
_PLAIN_INDEX: dict[str, Any] = {"enable_hnsw": False, "memory": _MAPPED}
INDEXES: dict[str, Any] = {
    "namespace": edge.KeywordIndexParams(is_tenant=True, memory=_MAPPED),
    "keys": edge.IntegerIndexParams(range=False, **_PLAIN_INDEX),
    "confidence": edge.FloatIndexParams(**_PLAIN_INDEX),
} | dict.fromkeys(RANGE_FIELDS, edge.IntegerIndexParams(lookup=False, **_PLAIN_INDEX))


def config(dimension: int) -> edge.EdgeConfig:
    # A byte a dimension scans three times faster. Ranking takes exact cosines from the cache.
    datatype = edge.VectorStorageDatatype.Turbo8 if dimension >= 128 else None
    dense = edge.EdgeVectorParams(dimension, edge.Distance.Dot, datatype=datatype, memory=_MAPPED)
    return edge.EdgeConfig(
        vectors={DENSE: dense},
        sparse_vectors={SPARSE: edge.EdgeSparseVectorParams(memory=_MAPPED)},
        optimizers=edge.EdgeOptimizersConfig(
            default_segment_number=3, indexing_threshold=100, max_segment_size=1 << 26
        ),
        hnsw_config=edge.HnswIndexConfig(16, EF_CONSTRUCT, 10_000, memory=_MAPPED),
        payload_memory=_MAPPED,
        max_search_threads=1,
        wal_enabled=False,
    )


def point(ours: Point) -> edge.Point:
    vectors: dict[str, Any] = {SPARSE: edge.SparseVector(*ours.sparse)}
    if ours.dense is not None:
        vectors[DENSE] = ours.dense.data  # quicker to read than a list is to make
    return edge.Point(ours.id, vectors, ours.payload)
