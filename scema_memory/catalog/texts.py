"""The fold's work on text: each memory's passages, and how many memories hold each term."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from scema_memory.catalog.documents import Passage, passages_of, searchable
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import EVERY_MEMORY, UNFORGOTTEN, Row
from scema_memory.model.fold import Memory
from scema_memory.text.bm25 import TERM

_ADD = """
    INSERT INTO terms VALUES (?1, ?2, ?3)
    ON CONFLICT (ns, term) DO UPDATE SET memories = memories + ?3
"""
_PRUNE = "DELETE FROM terms WHERE ns = ? AND term = ? AND memories = 0"


def reread(catalog: Catalog, touched: Iterable[tuple[Memory | None, Row]]) -> int:
    """Takes rows with their earlier states. Returns the change in the number of passages."""
    old: dict[str, list[list[Passage]]] = defaultdict(list)
    new: dict[str, list[list[Passage]]] = defaultdict(list)
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for before, row in touched:
        namespace, kind = row.memory.record.namespace, row.memory.record.kind
        was_gone = not before or before.forgotten
        counts[namespace][UNFORGOTTEN[kind]] += was_gone - row.memory.forgotten
        if searchable(before) != searchable(row.memory):
            if before and (passages := passages_of(row.slot, before)):
                old[namespace].append(passages)
            if passages := passages_of(row.slot, row.memory):
                new[namespace].append(passages)
            row.passages = len(passages)
    gone = [(p.point,) for memories in old.values() for passages in memories for p in passages]
    come = [p for memories in new.values() for passages in memories for p in passages]
    catalog.run_each("DELETE FROM passages WHERE point = ?", gone)
    catalog.put("passages", come)
    for namespace, changes in counts.items():
        changes.update(_holders(new[namespace]))
        changes.subtract(_holders(old[namespace]))
        catalog.run_each(_ADD, [(namespace, term, n) for term, n in changes.items() if n])
        catalog.run_each(_PRUNE, [(namespace, term) for term, n in changes.items() if n < 0])
    return len(come) - len(gone)


def _holders(memories: list[list[Passage]]) -> dict[int, int]:
    """How many of the memories hold each term."""
    if not memories:
        return {}
    held = np.frombuffer(b"".join(map(_distinct, memories)), TERM)["term"]
    terms, counts = np.unique(held, return_counts=True)
    return {EVERY_MEMORY: len(memories)} | dict(zip(terms.tolist(), counts.tolist(), strict=True))


def _distinct(passages: list[Passage]) -> bytes:
    if len(passages) == 1:
        return passages[0].terms
    held = np.frombuffer(b"".join(passage.terms for passage in passages), TERM)
    return held[np.unique(held["term"], return_index=True)[1]].tobytes()
