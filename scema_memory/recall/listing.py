"""Recall without a query: newest first, from the catalog alone. No model, no Qdrant."""

import heapq
import math
from collections.abc import Iterator, Mapping
from itertools import islice

from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.model.filters import Filters
from scema_memory.model.values import Kind
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import confidence_of, past_rows


def newest(
    ledger: Ledger, namespace: str, filters: Filters, decay: Mapping[Kind, float], count: int | None
) -> list[Hit]:
    def admitted(catalog: Catalog) -> Iterator[Hit]:
        past = sorted(past_rows(ledger, namespace, filters, decay), key=_recency, reverse=True)
        if not (narrowing := narrow(catalog, namespace, filters)):
            return
        between = _or(filters.since, -math.inf), _or(filters.until, math.inf)
        unchanged = _or(filters.as_of, math.inf)
        rows = catalog.newest(namespace, filters.kinds, between, unchanged, narrowing.any_of)
        for row in heapq.merge(rows, past, key=_recency, reverse=True):
            record = row.memory.record
            if filters.admits(record, confidence := confidence_of(record, filters.now, decay)):
                yield hit(catalog.resolved(record, filters.as_of), confidence, 1.0, {})

    read = ledger.read if filters.as_of is None else ledger.read_locked
    return read(lambda catalog: list(islice(admitted(catalog), count)))


def _recency(row: Row) -> tuple[int, int, int]:
    return row.memory.record.at, row.seq, row.slot


def _or(bound: float | None, unbounded: float) -> float:
    return unbounded if bound is None else bound
