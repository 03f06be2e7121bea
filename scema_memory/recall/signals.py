"""The parts of the score, in nats. Each has its constants beside it, and a line in `SIGNALS`. Pure.

No part is scaled by the other candidates or by another namespace, so scores compare across kinds
and a store of one memory ranks like any other.
"""

import math
from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scema_memory.model.keys import days_told
from scema_memory.recall.candidate import Candidate
from scema_memory.recall.matching import Array
from scema_memory.recall.pool import LEAST_CONFIDENCE, Pool
from scema_memory.recall.query import Query
from scema_memory.text.dates import Period
from scema_memory.text.times import DAY


class ByForm(NamedTuple):
    """A weight for each form of query. One set does not suit them all."""

    fact: float
    speaker: float
    request: float

    def of(self, query: Query) -> float:
        return float(getattr(self, query.form))


MEANING, MEANING_IF_LONG = ByForm(fact=11.0, speaker=5.5, request=16.0), 2.5


def meaning(pool: Pool) -> Array:
    """By the cosine. It says least of a speaker's turns, which mix many topics."""
    weight = MEANING.of(pool.query) + MEANING_IF_LONG * pool.query.length
    return np.asarray(weight * pool.read * pool.matches.cosine[0], float)


TOKENS = ByForm(fact=13.0, speaker=13.0, request=5.0)


def tokens(pool: Pool) -> Array:
    """It sees the one relevant clause in a passage. What bears on a request has other words."""
    return TOKENS.of(pool.query) * pool.token_match


KEYWORDS, KEYWORDS_IF_LONG = ByForm(fact=2.7, speaker=3.2, request=2.5), 12.0
KEYWORDS_IF_UNREAD = 14.0


def keywords(pool: Pool) -> Array:
    """No memory holds all of a long query's words. What the model cannot read, they must carry."""
    query = pool.query
    more = KEYWORDS_IF_LONG * query.length + KEYWORDS_IF_UNREAD * query.unread
    return (KEYWORDS.of(query) + more) * pool.keyword_match


LENGTH, _PARAGRAPH_BYTES = 0.8, 240


def length(pool: Pool) -> Array:
    """Off for each e-fold beyond a short paragraph, since long texts match by chance."""
    return np.asarray(LENGTH * np.minimum(math.log(_PARAGRAPH_BYTES) - pool.log_size, 0))


IMPERSONAL = ByForm(fact=0.7, speaker=0.6, request=2.5)
ADDRESSING = ByForm(fact=1.0, speaker=1.1, request=0.5)
BRIEF, _SENTENCES_BYTES = ByForm(fact=0.0, speaker=0.9, request=0.0), 140
LENGTHY = ByForm(fact=0.0, speaker=0.0, request=1.2)


def chatter(pool: Pool) -> Array | None:
    """Off for a turn of a chat that tells nothing of its speaker, or is about "you", the listener.

    Also for each e-fold that it is short of two sentences and no reply, or longer than a paragraph:
    old answers to requests match a new one, and do not bear on it.
    """
    if not pool.sessions.any():
        return None
    query, size = pool.query, pool.log_size
    lost = IMPERSONAL.of(query) * ~np.array([passage.personal for passage in pool.passages])
    lost += ADDRESSING.of(query) / 100 * np.array([passage.addressing for passage in pool.passages])
    lost += BRIEF.of(query) * ~pool.replies * np.maximum(math.log(_SENTENCES_BYTES) - size, 0)
    lost += LENGTHY.of(query) * np.maximum(size - math.log(_PARAGRAPH_BYTES), 0)
    return np.asarray(-lost * (pool.sessions != 0))


MACHINE = 2.0


def machine(pool: Pool) -> Array | None:
    """Off for a tool's call or result, which repeats the words of the task and tells little."""
    tools = np.array([candidate.memory.of_a_tool for candidate in pool.candidates])
    return -MACHINE * tools if tools.any() else None


STANCE = 1.5


def stance(pool: Pool) -> Array | None:
    """What someone likes, avoids or cannot have bears on a request more than its words show."""
    if pool.query.form != "request":
        return None
    return np.asarray(STANCE * np.array([passage.stance for passage in pool.passages], float))


OPENING = 0.6


def opening(pool: Pool) -> Array | None:
    """People tell their news in the first turns of a conversation."""
    if pool.query.form != "speaker":
        return None
    return np.asarray(OPENING * (pool.sessions != 0) * [not c.before[1] for c in pool.candidates])


TIMED = 2.0


def timed(pool: Pool) -> Array | None:
    """A question that asks when is answered by a text that tells a time."""
    return TIMED * np.array([p.timed for p in pool.passages], float) if pool.query.when else None


NEIGHBOURS, NEIGHBOURS_KEYWORDS = ByForm(fact=11.0, speaker=15.0, request=0.0), 0.06
_CHANCE = 0.6  # any of six turns comes about this near to any word
# What a word counts for, by the turn that holds it. Two turns away is mostly the same speaker.
_BEFORE, _AFTER = (0.85, 0.85, 0.55), (0.8, 0.75, 0.55)
_WORTH = np.array([_BEFORE + _AFTER], np.float32).T


def neighbours(pool: Pool) -> Array | None:
    """How much more of the query's words is met once the turns around are heard too.

    A reply seldom repeats the question's words; the two together hold all that was asked.
    """
    weight = NEIGHBOURS.of(pool.query)
    if not (weight and pool.sessions.any()) or pool.query.only_time:
        return None
    places, there = pool.turns
    worth = _WORTH * there
    worth[0, pool.replies] = 1
    beyond_chance = np.maximum(pool.matches.tokens - _CHANCE, 0) / (1 - _CHANCE)
    by_token = beyond_chance * (pool.query.token_shares * pool.read)
    by_keyword = pool.matches.keywords * (NEIGHBOURS_KEYWORDS + pool.query.unread)
    own = np.concatenate((by_token, by_keyword))
    heard = np.maximum.reduce(own.take(places, axis=1) * worth, axis=1)
    return np.asarray(weight * np.maximum(heard - own, 0).sum(axis=0, dtype=float))


NAME = 3.4


def name(pool: Pool) -> Array | None:
    """For the first source or subject that the query names, and half of it for later ones."""
    return NAME * name_shares(pool.query, pool.candidates) if pool.query.names else None


def name_shares(query: Query, candidates: Sequence[Candidate]) -> Array:
    names = np.frombuffer(b"".join([c.memory.names for c in candidates]), np.int64).reshape(-1, 4)
    shares = [(names == key).any(axis=1) * share for key, share in query.names.items()]
    return np.asarray(np.maximum.reduce(shares))


DATE, DATE_ALONE = 5.0, 20.0
TOLD_WITHIN = 3 * DAY


def date(pool: Pool) -> Array | None:
    """For a memory from the period that the query names, or whose text names a date within it.

    It fades slowly after the period, since things are told after they happen. Where the query
    names nothing else, the period is all that counts.
    """
    if not (days := pool.query.days):
        return None
    start, end = days.period(pool.selection.zone)
    away = np.maximum(
        np.maximum((start - pool.times) / DAY, (pool.times - end + 1) / TOLD_WITHIN), 0
    )
    for entry, (_, memory, passage, *_) in enumerate(pool.candidates):
        if memory.dated and away[entry]:
            told = _told(passage.text, memory.at, pool.selection.zone)
            if any(s < end and start < e and e - s <= 7 * (end - start) for s, e in told):
                away[entry] = 0
    return np.asarray(DATE_ALONE * (away == 0) if pool.query.only_time else DATE * np.exp(-away))


@lru_cache(maxsize=4096)
def _told(text: str, at: int, zone: tzinfo | None) -> list[Period]:
    return [days.period(zone) for days in days_told(text, at, zone)]


FAILING, _LONGEST_RUN = 1.0, 4


def failing(pool: Pool) -> Array | None:
    """Off for each failure in a row after the first."""
    runs = [c.memory.failures_in_a_row for c in pool.candidates]
    return -FAILING * np.maximum(np.minimum(runs, _LONGEST_RUN) - 1, 0) if max(runs) > 1 else None


DECAY = 0.1


def decay(pool: Pool) -> Array:
    """Enough to order equals, and too little to bury an answer."""
    return DECAY * np.maximum(pool.strength(DAY), math.log(LEAST_CONFIDENCE))


SIGNALS: list[Callable[[Pool], Array | None]] = [
    *(meaning, tokens, keywords, neighbours, name, date),
    *(length, chatter, machine, stance, opening, timed, failing, decay),
]
"""Each is known by its name, and gives None where it has nothing to say of any candidate."""
