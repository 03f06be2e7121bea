"""Each part of the score by itself, on candidates that are made by hand."""

import math
import random
from array import array

import bm25s
import numpy as np
import pytest

from scema_memory import Episode, MemoryRecord
from scema_memory.catalog.documents import facts_of, passages_of
from scema_memory.embedding.embedder import Baseline, unit
from scema_memory.embedding.tokens import sign_bits
from scema_memory.index.points import Sparse
from scema_memory.model.filters import Selection
from scema_memory.model.fold import Memory
from scema_memory.recall import matching, signals
from scema_memory.recall.candidate import REACH, Candidate
from scema_memory.recall.query import Query
from scema_memory.recall.rank import rank
from scema_memory.settings import DEFAULT_DECAY
from scema_memory.text.dates import Period
from scema_memory.text.terms import distinct_terms
from tests.support import DAY, START

EAST, NORTH = (unit(np.eye(64)[axis]) for axis in (0, 1))
SENTENCES = "word " * 40


def candidate(slot, text=SENTENCES, vector=EAST, tokens=b"", before=(), after=(), **fields):
    fields = {"id": "m", "kind": "episodic", "at": START} | fields
    memory = Memory(MemoryRecord(body=Episode(what=text), **fields), None, False, 1, START)
    sides = ((*side, *[0] * REACH)[:REACH] for side in (before, after))
    return Candidate(slot, facts_of(memory), passages_of(slot, memory)[0], *sides, vector, tokens)


def asking(word="", **fields):
    terms = list(distinct_terms(word))
    return Query(EAST, keywords=Sparse(terms, [1.0] * len(terms)), **fields)


def parts(query, *candidates):
    ranking = rank(query, candidates, Selection({}, START, DEFAULT_DECAY), Baseline())
    return {name: part.tolist() for name, part in ranking.parts.items()}


def test_meaning_follows_the_cosine():
    found = parts(
        asking(), candidate(1), candidate(2, vector=unit(EAST + NORTH)), candidate(3, vector=NORTH)
    )
    whole = found["meaning"][0]
    assert whole > 0 and found["meaning"] == pytest.approx([whole, whole / math.sqrt(2), 0])


def test_coming_near_every_token_beats_hitting_one_and_missing_another():
    one, other = np.repeat([[1.0, 1], [1, -1]], 32, axis=1)
    between = np.repeat([1.0, 1, 1, -1], 16)
    query = asking(tokens=sign_bits(np.array([one, other])), token_shares=np.full((2, 1), 0.5))
    exact, near = (candidate(n, tokens=sign_bits(t[None])) for n, t in ((1, one), (2, between)))
    hit_and_miss, near_both = parts(query, exact, near)["tokens"]
    assert near_both == pytest.approx(1.5 * hit_and_miss) and hit_and_miss > 0


def test_keywords_agree_with_another_implementation_of_bm25(store):
    """We assume a mean length of 40 terms, so the texts are given just that."""
    chance, words = random.Random(0), [f"{a}{b}x" for a in "bcdfg" for b in "klmnpqrt"]
    texts = [chance.choices(words, range(1, 41), k=40 + n) for n in range(-15, 16)]
    store.remember_many({"id": str(n), "text": " ".join(text)} for n, text in enumerate(texts))
    theirs = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
    theirs.index(texts, show_progress=False)
    for query in (chance.sample(words, 3) for _ in range(10)):
        ours = {int(h.id): h.explanation["keywords"] for h in store.recall(" ".join(query), k=31)}
        scores, expected = np.array([ours[n] for n in range(31)]), theirs.get_scores(query)
        assert scores / scores.max() == pytest.approx(expected / expected.max(), abs=1e-5)


def test_a_long_text_loses_and_so_does_a_short_turn_unless_it_is_a_reply():
    long, usual, short, _, reply, filler = parts(
        asking(),
        *(candidate(1, SENTENCES * 10), candidate(2), candidate(3, "Yes")),
        candidate(4, "Shall we?", session="s", after=[5, 6]),
        candidate(5, "Yes", session="s", before=[4], after=[6]),
        candidate(6, "Yes", session="s", before=[5, 4]),
    )["length"]
    assert (usual, short, reply) == (0, 0, 0) and long < 0 and filler < 0


def test_a_turn_borrows_the_words_that_it_lacks_from_its_own_session():
    question = candidate(1, "Which database?", session="s", after=[2, 3])
    reply = candidate(2, "Postgres", session="s", before=[1], after=[3])
    later = candidate(3, "Fine", session="s", before=[2, 1])
    stranger = candidate(4, "Postgres", session="other", before=[1])
    found = parts(asking("database"), question, reply, later, stranger)
    lent, (none, in_full, in_part, nothing) = found["keywords"][0], found["neighbours"]
    assert (none, in_full, nothing) == (0, pytest.approx(lent), 0) and 0 < in_part < in_full


def test_a_named_speaker_gains_less_from_a_turn_about_the_listener():
    own, about_you, other = (
        candidate(n, text, source=source, session="s")
        for n, text, source in ((1, "I ran", "Ada"), (2, "You ran", "Ada"), (3, "I ran", "Bo"))
    )
    query = asking(names={array("q", own.memory.names)[0]: 1.0})
    full, less, none = parts(query, own, about_you, other)["name"]
    assert signals.NAME == full > less > none == 0


def test_a_date_fades_faster_before_the_period_than_after_it():
    times = (START - 2 * DAY, START + 1, START + 3 * DAY)
    query = asking(period=Period(START, START + DAY))
    early, within, late = parts(query, *(candidate(n, at=at) for n, at in enumerate(times)))["date"]
    assert 0 < early < late < within == signals.DATE


def test_decay_is_the_logarithm_of_the_decayed_confidence():
    found = parts(
        asking(), candidate(1), candidate(2, at=START - 16 * DAY), candidate(3, confidence=0)
    )
    assert found["decay"][:2] == pytest.approx([0, signals.DECAY * math.log(0.25)])
    assert -matching.KEYWORDS < found["decay"][2] < found["decay"][1]


def test_a_memory_goes_just_behind_a_fresher_twin_and_not_behind_a_stranger():
    old = candidate(1, at=START - 9 * DAY)
    twin = candidate(2, vector=unit(EAST + 0.3 * NORTH))
    found = parts(asking(), old, twin)
    first, second = np.sum(list(found.values()), axis=0)
    assert found["interference"][0] < 0 and 0 < second - first < 0.1
    stranger = candidate(2, "other things " * 15, vector=unit(EAST + NORTH))
    assert parts(asking(), old, stranger)["interference"] == [0, 0]
