"""The parts of the score, in nats. Each has its constants beside it, and a line in `SIGNALS`. Pure.

No part is scaled by the other candidates or by another namespace, so scores compare across kinds
and a store of one memory ranks like any other.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scema_memory.catalog.slots import kind_of
from scema_memory.model.filters import Selection
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.matching import Array, Matches
from scema_memory.recall.query import Query
from scema_memory.text.times import DAY


@dataclass
class Pool:
    """The best passage of each memory, in the order of their slots. Arrays follow that order."""

    query: Query
    selection: Selection
    candidates: list[Candidate]
    matches: Matches

    @cached_property
    def log_size(self) -> Array:
        return np.log([c.memory.size or 1 for c in self.candidates])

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
        return np.asarray(there[0] & np.array([c.passage.asks for c in self.candidates])[places[0]])

    def strength(self, least_idle: float) -> Array:
        """The logarithm of the decayed confidence, where decay begins after so many seconds."""
        confidence, idle, exponent = self._use
        fading = exponent * np.log(np.maximum(idle / least_idle, 1))
        return np.asarray(np.log(np.maximum(confidence, _LEAST_CONFIDENCE)) - fading)

    @cached_property
    def _use(self) -> tuple[Array, Array, Array]:
        used = np.array([c.memory.last_used_at for c in self.candidates], float)
        exponent = np.array([self.selection.decay[kind_of(c.slot)] for c in self.candidates])
        confidence = np.array([c.memory.confidence for c in self.candidates])
        return confidence, self.selection.now - used, exponent


LENGTH, _PARAGRAPH_BYTES = 0.8, 240
FILLER, _SENTENCES_BYTES = 1.5, 140


def length(pool: Pool) -> Array:
    """Off for each e-fold beyond a short paragraph, since long texts match by chance.

    In a session, also off for each e-fold short of a sentence or two, unless it is a reply.
    """
    lost = LENGTH * np.minimum(math.log(_PARAGRAPH_BYTES) - pool.log_size, 0)
    if pool.sessions.any():
        brevity = np.minimum(pool.log_size - math.log(_SENTENCES_BYTES), 0)
        lost += FILLER * ((pool.sessions != 0) & ~pool.replies) * brevity
    return np.asarray(lost)


# What a word counts for, by the turn that holds it. Two turns away is mostly the same speaker.
_BEFORE, _AFTER = (0.85, 0.85, 0.55), (0.8, 0.75, 0.55)
_WORTH = np.array([_BEFORE + _AFTER], np.float32).T


def neighbours(pool: Pool) -> Array | None:
    """How much more of the query's words is met once the turns around are heard too.

    A reply seldom repeats the question's words; the two together hold all that was asked.
    """
    if not pool.sessions.any():
        return None
    places, there = pool.turns
    worth = _WORTH * there
    worth[0, pool.replies] = 1
    own = np.concatenate((pool.matches.tokens, pool.matches.keywords))
    heard = np.maximum.reduce(own.take(places, axis=1) * worth, axis=1)
    return np.asarray(np.maximum(heard - np.maximum(own, 0), 0).sum(axis=0, dtype=float))


NAME = 3.6
ADDRESSING = 0.3
"""The share of a speaker's reward lost by a turn that is all about "you", the listener."""


def name(pool: Pool) -> Array | None:
    """For the first source or subject that the query names, and half of it for later ones."""
    if not pool.query.names:
        return None
    addressing = [c.passage.addressing if c.memory.session else 0 for c in pool.candidates]
    own_affairs = 1 - ADDRESSING / 100 * np.array(addressing)
    return np.asarray(NAME * own_affairs * name_shares(pool.query, pool.candidates))


def name_shares(query: Query, candidates: Sequence[Candidate]) -> Array:
    names = np.frombuffer(b"".join([c.memory.names for c in candidates]), np.int64).reshape(-1, 4)
    shares = [(names == key).any(axis=1) * share for key, share in query.names.items()]
    return np.asarray(np.maximum.reduce(shares))


DATE = 5.0
TOLD_WITHIN = 3 * DAY


def date(pool: Pool) -> Array | None:
    """Within a period that the query names. It fades slowly after it: things are told later."""
    if not (period := pool.query.period):
        return None
    at = np.array([c.memory.at for c in pool.candidates], float)
    away = np.maximum((period.start - at) / DAY, (at - period.end) / TOLD_WITHIN)
    return np.asarray(DATE * np.exp(-np.maximum(away, 0)))


DECAY = 0.1
_LEAST_CONFIDENCE = 1e-4  # so that a confidence of 0 is not minus infinity


def decay(pool: Pool) -> Array:
    """Enough to order equals, and too little to bury an answer."""
    return DECAY * np.maximum(pool.strength(DAY), math.log(_LEAST_CONFIDENCE))


class Signal(NamedTuple):
    name: str
    score: Callable[[Pool], Array | None]
    """None where it has nothing to say of any candidate."""
    topical: bool = True
    """Whether it tells what a memory is about, and so counts towards its relevance."""


SIGNALS = [
    Signal("meaning", lambda pool: pool.matches.meaning.sum(axis=0, dtype=float)),
    Signal("tokens", lambda pool: pool.matches.tokens.sum(axis=0, dtype=float)),
    Signal("keywords", lambda pool: pool.matches.keywords.sum(axis=0, dtype=float)),
    Signal("length", length, topical=False),
    Signal("neighbours", neighbours),
    Signal("name", name),
    Signal("date", date),
    Signal("decay", decay, topical=False),
]
