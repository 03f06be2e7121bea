"""Each part of the score by itself, on candidates that are made by hand."""

import math
import random
from array import array
from datetime import date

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
from scema_memory.recall import signals
from scema_memory.recall.candidate import REACH, Candidate
from scema_memory.recall.query import Query
from scema_memory.recall.rank import rank
from scema_memory.settings import DEFAULT_DECAY
from scema_memory.text.dates import Days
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
    query = asking(
        tokens=sign_bits(np.array([one, other])),
        token_shares=np.full((2, 1), 0.5),
        token_terms=[1, 2],
    )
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


def test_a_long_text_loses():
    long, usual, short = parts(
        asking(), candidate(1, SENTENCES * 10), candidate(2), candidate(3, "Yes")
    )["length"]
    assert long < usual == short == 0


def test_a_turn_loses_as_chatter_by_the_form_of_the_query():
    texts = [f"I {SENTENCES}", SENTENCES, f"You {SENTENCES}", "I do", f"I {SENTENCES * 3}"]
    turns = [candidate(n, text, session=f"s{n}") for n, text in enumerate(texts)]
    own, impersonal, addressing, brief, long, note = parts(asking(), *turns, candidate(9, "You"))[
        "chatter"
    ]
    assert addressing < impersonal < own == brief == long == note == 0
    assert parts(asking(form="speaker"), *turns)["chatter"][3] < 0
    assert parts(asking(form="request"), *turns)["chatter"][4] < 0


def test_a_stance_counts_for_a_request_and_a_time_for_a_question_of_when():
    texts = (candidate(1, "I avoid gluten"), candidate(2, "I baked it yesterday"))
    assert parts(asking(form="request"), *texts)["stance"] == [signals.STANCE, 0]
    assert parts(asking(when=True), *texts)["timed"] == [0, signals.TIMED]
    assert not parts(asking(), *texts).keys() & {"stance", "timed"}


def test_a_speakers_opening_turns_gain():
    turns = (candidate(n, session="s", before=range(n - 1, 0, -1)) for n in (1, 2, 3))
    assert parts(asking(form="speaker"), *turns)["opening"] == [signals.OPENING] * 2 + [0]


def test_a_run_of_failures_loses_from_the_second_on():
    once, twice, thrice = parts(asking(), *(candidate(n, failures_in_a_row=n) for n in (1, 2, 3)))[
        "failing"
    ]
    assert thrice < twice < once == 0


def test_a_turn_borrows_the_words_that_it_lacks_from_its_own_session():
    question = candidate(1, "Which database?", session="s", after=[2, 3])
    reply = candidate(2, "Postgres", session="s", before=[1], after=[3])
    later = candidate(3, "Fine", session="s", before=[2, 1])
    stranger = candidate(4, "Postgres", session="other", before=[1])
    found = parts(asking("database"), question, reply, later, stranger)
    none, in_full, in_part, nothing = found["neighbours"]
    assert none == nothing == 0 < in_part < in_full


def test_a_named_source_gains():
    ada, other = candidate(1, source="Ada"), candidate(2, source="Bo")
    query = asking(names={array("q", ada.memory.names)[0]: 1.0})
    assert parts(query, ada, other)["name"] == [signals.NAME, 0]


def test_a_date_fades_faster_before_the_period_than_after_it():
    times = (START - 2 * DAY, START + 1, START + 3 * DAY)
    query = asking(days=Days(date(2026, 1, 1), 1))
    early, within, late = parts(query, *(candidate(n, at=at) for n, at in enumerate(times)))["date"]
    assert 0 < early < late < within == signals.DATE


def test_decay_is_the_logarithm_of_the_decayed_confidence():
    found = parts(
        asking(), candidate(1), candidate(2, at=START - 16 * DAY), candidate(3, confidence=0)
    )
    assert found["decay"][:2] == pytest.approx([0, signals.DECAY * math.log(0.25)])
    assert -1 < found["decay"][2] < found["decay"][1]


def test_a_memory_goes_just_behind_a_fresher_twin_and_not_behind_a_stranger():
    old = candidate(1, at=START - 9 * DAY)
    twin = candidate(2, vector=unit(EAST + 0.3 * NORTH))
    found = parts(asking(), old, twin)
    first, second = np.sum(list(found.values()), axis=0)
    assert found["interference"][0] < 0 and 0 < second - first < 0.1
    stranger = candidate(2, "other things " * 15, vector=unit(EAST + NORTH))
    assert parts(asking(), old, stranger)["interference"] == [0, 0]
