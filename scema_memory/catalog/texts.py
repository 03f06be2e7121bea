"""The fold's work on text: each memory's passages, and how many memories hold each term."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from scema_memory.catalog.outlines import Reading, readings_of, searchable
from scema_memory.catalog.schema import EVERY_MEMORY, UNFORGOTTEN, Row
from scema_memory.model.fold import Memory
from scema_memory.text.bm25 import TERM

_ADD = "INSERT INTO terms VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET memories = memories + ?3"
_PRUNE = "DELETE FROM terms WHERE ns = ? AND term = ? AND memories = 0"


def reread(sql: sqlite3.Connection, touched: Iterable[tuple[Memory | None, Row]]) -> int:
    """Takes rows with their earlier states. Returns the change in the number of passages."""
    old: dict[str, list[list[Reading]]] = defaultdict(list)
    new: dict[str, list[list[Reading]]] = defaultdict(list)
    unforgotten: Counter[tuple[str, int]] = Counter()
    for before, row in touched:
        namespace, kind = row.memory.record.namespace, row.memory.record.kind
        if change := (not before or before.forgotten) - row.memory.forgotten:
            unforgotten[namespace, UNFORGOTTEN[kind]] += change
        if searchable(before) != searchable(row.memory):
            for side, memory in ((old, before), (new, row.memory)):
                if readings := readings_of(row.slot, memory):
                    side[namespace].append(readings)
    gone = [(r.point,) for memories in old.values() for readings in memories for r in readings]
    come = [r for memories in new.values() for readings in memories for r in readings]
    sql.executemany("DELETE FROM passages WHERE point = ?", gone)
    sql.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", come)
    for side, sign in ((new, 1), (old, -1)):
        for namespace, memories in side.items():
            terms, counts = _holders(memories, sign)
            sql.executemany(_ADD, zip(repeat(namespace), terms, counts))
            if sign < 0:
                sql.executemany(_PRUNE, zip(repeat(namespace), terms))
    sql.executemany(_ADD, [(*key, change) for key, change in unforgotten.items()])
    sql.executemany(_PRUNE, unforgotten)
    return len(come) - len(gone)


def _holders(memories: list[list[Reading]], sign: int) -> tuple[list[int], list[int]]:
    """The terms in order, and how many of the memories hold each, times `sign`."""
    held = np.frombuffer(b"".join(map(_distinct, memories)), TERM)["term"]
    terms, counts = np.unique(held, return_counts=True)
    return [EVERY_MEMORY, *terms.tolist()], [sign * len(memories), *(sign * counts).tolist()]


def _distinct(readings: list[Reading]) -> bytes:
    if len(readings) == 1:
        return readings[0].terms
    held = np.frombuffer(b"".join(reading.terms for reading in readings), TERM)
    return held[np.unique(held["term"], return_index=True)[1]].tobytes()
