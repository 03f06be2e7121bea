"""Recall without a query: newest first, from the catalog alone. No model, no Qdrant."""

import heapq
from collections.abc import Iterator

from scema_memory.catalog.schema import Row
from scema_memory.catalog.view import View
from scema_memory.model.filters import Selection
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import past_rows


def newest(view: View, selection: Selection) -> Iterator[Hit]:
    if not (narrowing := narrow(view.catalog, view.namespace, selection)):
        return
    past = sorted(past_rows(view, selection), key=_recency, reverse=True)
    between = selection.since, selection.until
    rows = view.catalog.newest(
        view.namespace, selection.kinds, between, view.as_of, narrowing.any_of
    )
    for row in heapq.merge(rows, past, key=_recency, reverse=True):
        if selection.admits(record := row.memory.record):
            yield hit(
                view.catalog.resolved(record, view.as_of), selection.confidence(record), 1.0, {}
            )


def _recency(row: Row) -> tuple[int, int, int]:
    return row.memory.record.at, row.seq, row.slot
