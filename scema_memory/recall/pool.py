"""The candidates of one search as columns, each worked out when a signal first needs it. Pure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scema_memory.catalog.documents import Passage
from scema_memory.catalog.slots import kind_of
from scema_memory.model.filters import Selection
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.matching import Array, Matches, vectors_of
from scema_memory.recall.query import Query

LEAST_CONFIDENCE = 1e-4  # so that a confidence of 0 is not minus infinity


@dataclass
class Pool:
    """The best passage of each memory, in the order of their slots. Arrays follow that order."""

    query: Query
    selection: Selection
    candidates: list[Candidate]
    matches: Matches

    @cached_property
    def passages(self) -> list[Passage]:
        return [candidate.passage for candidate in self.candidates]

    @cached_property
    def log_size(self) -> Array:
        return np.log([c.memory.size or 1 for c in self.candidates])

    @cached_property
    def times(self) -> Array:
        return np.array([c.memory.at for c in self.candidates], float)

    @cached_property
    def vectors(self) -> Array:
        return vectors_of(self.candidates)

    @cached_property
    def read(self) -> float:
        """How far the model's view of the query counts."""
        return 0.0 if self.query.only_time else 1 - self.query.unread

    @cached_property
    def token_match(self) -> Array:
        shares = self.matches.tokens * self.query.token_shares
        return np.asarray(self.read * shares.sum(axis=0, dtype=float))

    @cached_property
    def keyword_match(self) -> Array:
        return np.asarray((not self.query.only_time) * self.matches.keywords.sum(0, dtype=float))

    @cached_property
    def sessions(self) -> Array:
        return np.array([c.memory.session for c in self.candidates])

    @cached_property
    def turns(self) -> tuple[Array, Array]:
        """A row for each turn before and then after: its place in the pool, and if it is there."""
        slots = np.array([c.slot for c in self.candidates])
        wanted = np.array([c.before + c.after for c in self.candidates]).T
        places = slots[:-1].searchsorted(wanted)
        return places, (slots[places] == wanted) & (self.sessions[places] == self.sessions)

    @cached_property
    def replies(self) -> Array:
        """Which follow a question."""
        places, there = self.turns
        return np.asarray(there[0] & np.array([p.asks for p in self.passages])[places[0]])

    def strength(self, least_idle: float) -> Array:
        """The logarithm of the decayed confidence, where decay begins after so many seconds."""
        confidence, idle, exponent = self._use
        fading = exponent * np.log(np.maximum(idle / least_idle, 1))
        return np.asarray(np.log(np.maximum(confidence, LEAST_CONFIDENCE)) - fading)

    @cached_property
    def _use(self) -> tuple[Array, Array, Array]:
        used = np.array([c.memory.last_used_at for c in self.candidates], float)
        exponent = np.array([self.selection.decay[kind_of(c.slot)] for c in self.candidates])
        confidence = np.array([c.memory.confidence for c in self.candidates])
        return confidence, self.selection.now - used, exponent
