"""Recall without a query: newest first, from the catalog alone. No model, no Qdrant."""

import heapq
import math
import re
from collections.abc import Iterator
from dataclasses import replace

from scema_memory.catalog.schema import Recency
from scema_memory.catalog.view import View
from scema_memory.errors import InvalidInputError
from scema_memory.model.filters import Selection
from scema_memory.model.values import MAX_COUNT
from scema_memory.recall.hits import Hit, hit
from scema_memory.recall.narrowing import narrow
from scema_memory.recall.past import Past


def newest(view: View, past: Past | None, selection: Selection, after: str | None) -> Iterator[Hit]:
    catalog, kinds = view.catalog, selection.kinds
    narrowing = narrow(catalog, view.namespace, selection)
    before = min((selection.until, -1, 0), place_of(after))
    rows = catalog.newest(
        view.namespace, kinds, selection.since, before, view.as_of, narrowing.any_of
    )
    earlier = past.newest(kinds, narrowing) if past else ()
    for row in heapq.merge(rows, earlier, key=lambda row: row.recency, reverse=True):
        if row.recency < before and selection.admits(record := row.memory.record):
            found = hit(catalog.resolved(record, view.as_of), selection.confidence(record), 1.0, {})
            yield replace(found, cursor=".".join(map(str, row.recency)))


def place_of(cursor: str | None) -> Recency:
    if cursor is None:
        return math.inf, 0, 0
    if not (parts := re.fullmatch(r"(-?\d{1,19})\.(\d{1,19})\.(\d{1,12})", cursor)):
        raise InvalidInputError(f"after must be the cursor of a listed hit, got {cursor[:80]!r}")
    return float(parts[1]), min(int(parts[2]), MAX_COUNT), int(parts[3])


def pinned(view: View, past: Past | None, selection: Selection) -> list[Hit]:
    rows = [
        row for row in view.catalog.pinned(view.namespace) if row.memory.changed_at <= view.as_of
    ]
    records = [row.memory.record for row in rows] + list(past.records.values() if past else ())
    return [
        hit(view.catalog.resolved(record, view.as_of), record.confidence, 1.0, {})
        for record in records
        if record.pinned and selection.admits(record)
    ]
