"""Collections, points and searches in the words of Qdrant's REST API, within a server's caps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from scema_memory.index.engine import (
    CROWD,
    DENSE,
    EF_CONSTRUCT,
    RANGE_FIELDS,
    SPARSE,
    Narrowing,
    Search,
    hnsw_ef,
)
from scema_memory.index.points import Point, Sparse
from scema_memory.model.records import Frozen
from scema_memory.settings import Settings

Json = dict[str, Any]
REQUEST_BYTES = 8 << 20  # a quarter of the server's default limit
_NO_CAP = 1 << 30
_OVERSAMPLING = {"scalar": 1.5, "binary": 24.0}  # each keeps 98% of the top 10 at 100,000
_QUANTIZATION: Json = {
    "none": None,
    "int8": {"scalar": {"type": "int8", "always_ram": True}},
    "binary": {"binary": {"always_ram": True}},
}
_BY_VALUE: Json = {"type": "integer", "lookup": True, "range": False}
_BY_RANGE: Json = {"type": "integer", "lookup": False, "range": True}
INDEXES: dict[str, Json] = {
    "namespace": {"type": "keyword", "is_tenant": True},
    "confidence": {"type": "float"},
    **dict.fromkeys(("keys", "writing"), _BY_VALUE),
    **dict.fromkeys((*RANGE_FIELDS, "line"), _BY_RANGE),
}
_TYPES = SimpleNamespace(Filter=dict, FieldCondition=dict, MatchAny=dict, MatchValue=dict)


class Caps(Frozen):
    """What a collection's strict mode allows, under the server's own names."""

    max_query_limit: int = _NO_CAP
    search_max_hnsw_ef: int = _NO_CAP
    search_max_oversampling: float = _NO_CAP
    search_max_batchsize: int = _NO_CAP
    upsert_max_batchsize: int = _NO_CAP
    filter_max_conditions: int = _NO_CAP
    condition_max_size: int = _NO_CAP
    write_rate_limit: int | None = None
    """Points a minute."""

    @staticmethod
    def of(config: Json) -> Caps:
        strict = config.get("strict_mode_config") or {}
        stated = {name: cap for name, cap in strict.items() if cap and strict.get("enabled")}
        return Caps.model_validate(stated)

    @property
    def points_at_once(self) -> int:
        """Under a rate limit, about a second's worth."""
        return max(1, min(self.upsert_max_batchsize, (self.write_rate_limit or _NO_CAP) // 60))


def creation(settings: Settings, dimension: int, metadata: Json) -> Json:
    on_disk = settings.qdrant_quantization != "none"
    return {
        "vectors": {DENSE: {"size": dimension, "distance": "Dot", "on_disk": on_disk}},
        "sparse_vectors": {SPARSE: {}},
        "hnsw_config": {"ef_construct": EF_CONSTRUCT},
        "shard_number": settings.qdrant_shards,
        "replication_factor": settings.qdrant_replicas,
        # With more, a replica that is down fails every write, and is never given up.
        "write_consistency_factor": 1,
        "quantization_config": _QUANTIZATION[settings.qdrant_quantization],
        "metadata": metadata,
    }


def search_params(config: Json, caps: Caps) -> Json:
    params: Json = {
        "hnsw_ef": min(hnsw_ef(1_000_000), caps.search_max_hnsw_ef),
        "acorn": {"enable": True},
    }
    for method in config.get("quantization_config") or ():
        oversampling = min(_OVERSAMPLING.get(method, 1), caps.search_max_oversampling)
        params["quantization"] = {"rescore": True, "oversampling": oversampling}
    return params


def changes(
    points: Sequence[Point], stale: Sequence[int], caps: Caps
) -> Iterator[tuple[Json, int]]:
    """Operations, each with the most bytes that it takes."""
    most = min(caps.points_at_once, REQUEST_BYTES // 25)
    for start in range(0, len(stale), most):
        yield {"delete": {"points": (ids := stale[start : start + most])}}, 25 * len(ids)
    batch: list[Json] = []
    size = 0
    for point in points:
        vectors: Json = {SPARSE: _vector(point.sparse)}
        if point.dense is not None:
            vectors[DENSE] = _vector(point.dense)
        numbers = len(vectors.get(DENSE, ())) + 2 * len(point.sparse.terms)
        cost = 500 + 25 * (numbers + len(point.payload["keys"]))
        if batch and (size + cost > REQUEST_BYTES or len(batch) == most):
            yield {"upsert": {"points": batch}}, size
            batch, size = [], 0
        batch.append({"id": point.id, "vector": vectors, "payload": point.payload})
        size += cost
    if batch:
        yield {"upsert": {"points": batch}}, size


def queries(search: Search, params: Json, caps: Caps) -> list[Json]:
    _, query, narrowing, limit, floor = search
    asked: Json = {
        "query": _vector(query),
        "using": SPARSE if isinstance(query, Sparse) else DENSE,
        "filter": _within(narrowing, caps).as_filter(_TYPES, dict),
        "params": params,
    }
    if floor is not None:
        crowd = asked | {"score_threshold": floor, "limit": min(CROWD, caps.max_query_limit)}
        freshest = {"order_by": {"key": "last_used_at", "direction": "desc"}}
        asked = {"prefetch": crowd, "query": freshest}
    return pages(asked, limit, caps)


def pages(query: Json, limit: int, caps: Caps) -> list[Json]:
    starts = range(0, limit, caps.max_query_limit)
    return [query | {"offset": n, "limit": min(limit - n, caps.max_query_limit)} for n in starts]


def _within(narrowing: Narrowing, caps: Caps) -> Narrowing:
    """Without the conditions that the server would refuse. The catalog applies them all anyway."""
    size, room = caps.condition_max_size, max(0, caps.filter_max_conditions - 3)
    any_of = tuple(keys for keys in narrowing.any_of if len(keys) <= size)[:room]
    ranges = narrowing.ranges[: room - len(any_of)]
    return replace(narrowing, any_of=any_of, ranges=ranges, none_of=narrowing.none_of[:size])


def _vector(vector: Any) -> Any:
    if isinstance(vector, Sparse):
        return {"indices": vector.terms, "values": vector.weights}
    return vector.astype(float).round(7).tolist()  # half the digits of a float64
