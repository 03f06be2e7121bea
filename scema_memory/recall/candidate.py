"""A passage as ranking sees it, and a cache of those that were ranked lately."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.documents import Document, Facts, Passage
from scema_memory.catalog.queries import Catalog, Turns
from scema_memory.catalog.slots import slot_of
from scema_memory.embedding.embedder import Encoding, Vector
from scema_memory.index.live import Index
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


def candidates_of(documents: list[Document], index: Index) -> dict[int, Candidate]:
    """By point id."""
    in_sessions = [document.slot for document in documents if document.facts.session]
    turns = index.live.reread(lambda catalog: catalog.turns_around(in_sessions, REACH))
    encodings = index.encoder.encode(documents, index.generation)
    refused = Encoding(np.zeros(index.embedder.dimension, np.float32))
    found = {}
    for slot, facts, passages in documents:
        before, after = ((*side, *[0] * REACH)[:REACH] for side in turns.get(slot, _NO_TURNS))
        for passage in passages:
            vector, tokens, *_ = encodings.get(passage.point, refused)
            found[passage.point] = Candidate(slot, facts, passage, before, after, vector, tokens)
    return found


class CandidateCache:
    """Used under the index's lock."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._candidates: dict[int, Candidate | None] = {}
        self._points: dict[int, list[int]] = defaultdict(list)  # by slot
        self._bytes = 0
        self._basis: object = None
        self._lines: Mapping[Kind, int] = {}

    def refresh(self) -> None:
        """Drop whatever has changed since the last recall, with the turns around it."""
        index = self._index
        lines = {kind: head.last for kind, head in index.live.heads.items()}
        basis = index.generation, [mark.skipped for mark in index.marks.values()]
        changed = index.live.reread(self._changed) if lines != self._lines else []
        if basis != self._basis or self._bytes > _MOST_BYTES or len(changed) >= _MOST_CHANGES:
            self._candidates.clear()
            self._points.clear()
            self._bytes = 0
        for slot in changed:
            for point in self._points.get(slot, ()):
                self._candidates.pop(point, None)
            self._points.pop(slot, None)
        self._basis, self._lines = basis, lines

    def load(self, points: set[int]) -> dict[int, Candidate]:
        if missing := points.difference(self._candidates):
            documents = self._index.live.reread(lambda catalog: catalog.documents_with(missing))
            loaded = candidates_of(documents, self._index)
            for point in missing:
                self._points[slot_of(point)].append(point)
                self._candidates[point] = loaded.get(point)
            self._bytes += sum(2000 + c.vector.nbytes + len(c.tokens) for c in loaded.values())
        return {point: found for point in points if (found := self._candidates[point])}

    def _changed(self, catalog: Catalog) -> list[int]:
        since = self._lines.items()
        slots = [s for at in since for s in catalog.slots_changed_since(*at, _MOST_CHANGES)]
        around = catalog.turns_around(slots, REACH).values()
        return slots + [slot for before, after in around for slot in before + after]
