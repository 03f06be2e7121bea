"""How an open shard is searched: through its HNSW graph where that is both quicker and sound.

A caller's filter cuts the graph into islands. So the graph is never walked under one: either all
that passes is scanned, or enough of the unfiltered nearest are sifted.
"""

from functools import lru_cache
from typing import Any

import qdrant_edge as edge

from scema_memory.embedding.embedder import Vector
from scema_memory.index.engine import CROWD, DENSE, SPARSE, Narrowing, Scored, Search, hnsw_ef
from scema_memory.index.points import Sparse

_EXACT = edge.SearchParams(exact=True)
_SPARE = 1.5  # so many times the limit are expected to pass the sieve
# Points scanned in the time that the graph takes for one. Those of a span of time lie side by side.
_SCATTERED, _IN_A_ROW = 50, 150


def run(shard: Any, optimised: int, wanted: Search) -> Scored:
    """`optimised` is the number of points in the graph."""
    _, query, narrowing, limit, floor = wanted
    nearest, ef = _nearest(query), hnsw_ef(optimised)
    if floor is not None:
        crowd = edge.Prefetch(
            CROWD, nearest, None, _params(narrowing, ef), _filter(narrowing), floor
        )
        order = edge.OrderBy("last_used_at", edge.Direction.Desc)
        return [(floor, p.id) for p in shard.query(edge.QueryRequest(limit, None, order, [crowd]))]

    def search(within: Narrowing, most: int, *also: Any) -> Scored:
        conditions = edge.Filter(must=[*also, _filter(within)]) if also else _filter(within)
        request = edge.SearchRequest(nearest, most, None, conditions, _params(within, ef))
        return [(point.score, point.id) for point in shard.search(request)]

    if optimised and narrowing.filtered and not isinstance(query, Sparse):
        whole = Narrowing(narrowing.namespace)
        passing, size = _estimate(shard, narrowing), _estimate(shard, whole)
        breadth = round(_SPARE * limit * size / (passing or 1))
        if passing > (_SCATTERED if narrowing.any_of else _IN_A_ROW) * max(breadth, ef):
            near = edge.HasIdCondition({id for _, id in search(whole, breadth)})
            # Too few pass where the filter has to do with the meaning.
            if len(found := search(narrowing, limit, near)) == limit:
                return found
    return search(narrowing, limit)


def _nearest(query: Vector | Sparse) -> edge.Query:
    if isinstance(query, Sparse):
        return edge.Query.Nearest(edge.SparseVector(*query), SPARSE)
    return edge.Query.Nearest(query.tolist(), DENSE)


def _estimate(shard: Any, narrowing: Narrowing) -> int:
    return int(shard.count(edge.CountRequest(exact=False, filter=_filter(narrowing))))


@lru_cache(maxsize=8)
def _filter(narrowing: Narrowing) -> Any:
    return narrowing.as_filter(edge, edge.RangeFloat)


def _params(narrowing: Narrowing, ef: int) -> edge.SearchParams:
    """Namespaces have graphs of their own, and expired points are few enough to step across."""
    if narrowing.filtered:
        return _EXACT
    acorn = None if narrowing.expired_by is None else edge.AcornSearchParams(enable=True)
    return edge.SearchParams(hnsw_ef=ef, acorn=acorn)
