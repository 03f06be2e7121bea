"""A passage as ranking sees it, and a cache of those that were ranked lately."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.documents import Document, Facts, Passage
from scema_memory.catalog.queries import Catalog, Turns
from scema_memory.catalog.slots import slot_of
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.index.live import Current, Index
from scema_memory.locks import new_lock
from scema_memory.model.values import Kind

REACH = 3
"""How many turns on either side a candidate knows of."""
_MOST_BYTES, _MOST_CHANGES = 48 << 20, 1000
_NO_TURNS = Turns([], [])


class Candidate(NamedTuple):
    slot: int
    memory: Facts
    passage: Passage
    before: tuple[int, ...]
    """The slots of the turns before it, nearest first, filled up with 0."""
    after: tuple[int, ...]
    vector: Vector
    tokens: bytes


Load = Callable[[set[int]], dict[int, Candidate]]
"""The candidates for some point ids. An id that no passage has is left out."""


def candidates_of(documents: list[Document], index: Index, generation: int) -> dict[int, Candidate]:
    """By point id."""
    in_sessions = [document.slot for document in documents if document.facts.session]
    turns = index.live.reread(lambda catalog: catalog.turns_around(in_sessions, REACH))
    encodings = index.encoder.encode(documents, generation)
    refused = Encoding(np.zeros(index.embedder.dimension, np.float32))
    found = {}
    for slot, facts, passages in documents:
        before, after = ((*side, *[0] * REACH)[:REACH] for side in turns.get(slot, _NO_TURNS))
        for passage in passages:
            vector, tokens, *_ = encodings.get(passage.point, refused)
            found[passage.point] = Candidate(slot, facts, passage, before, after, vector, tokens)
    return found


class _Kept:
    """The candidates of one generation."""

    def __init__(self, index: Index, basis: tuple[int, object], lines: Mapping[Kind, int]) -> None:
        self._index, self.basis, self.lines = index, basis, lines
        self._candidates: dict[int, Candidate | None] = {}
        self._points: dict[int, list[int]] = defaultdict(list)  # by slot
        self._mutex, self.bytes = new_lock(), 0

    def load(self, points: set[int]) -> dict[int, Candidate]:
        with self._mutex:
            lines, kept = self.lines, self._candidates
            missing = points.difference(kept)
            found = {point: candidate for point in points if (candidate := kept.get(point))}
        if not missing:
            return found
        documents = self._index.live.reread(lambda catalog: catalog.documents_with(missing))
        loaded = candidates_of(documents, self._index, self.basis[0])
        with self._mutex:
            if self.lines is lines:  # else they may have changed since they were read
                for point in missing:
                    self._points[slot_of(point)].append(point)
                    kept[point] = loaded.get(point)
                self.bytes += sum(2000 + c.vector.nbytes + len(c.tokens) for c in loaded.values())
        return found | loaded

    def drop(self, slots: list[int], lines: Mapping[Kind, int]) -> None:
        with self._mutex:
            for slot in slots:
                for point in self._points.pop(slot, ()):
                    self._candidates.pop(point, None)
            self.lines = lines


class CandidateCache:
    def __init__(self, index: Index) -> None:
        self._index, self._kept = index, _Kept(index, (-1, None), {})

    def refreshed(self, current: Current) -> Load:
        """Without whatever has changed since the last recall, and the turns around it."""
        kept, lines = self._kept, {kind: head.last for kind, head in current.heads.items()}
        basis = current.generation, [mark.skipped for mark in self._index.marks.values()]
        sound = kept.basis == basis and kept.bytes < _MOST_BYTES
        if sound and any(lines[kind] > line for kind, line in kept.lines.items()):
            changed = self._index.live.reread(partial(_changed, kept.lines))
            if sound := len(changed) < _MOST_CHANGES:
                kept.drop(changed, lines)
        if not sound:
            kept = self._kept = _Kept(self._index, basis, lines)
        return kept.load


def _changed(lines: Mapping[Kind, int], catalog: Catalog) -> list[int]:
    slots = [s for at in lines.items() for s in catalog.slots_changed_since(*at, _MOST_CHANGES)]
    around = catalog.turns_around(slots, REACH).values()
    return slots + [slot for before, after in around for slot in before + after]
