"""Every filter applies before the top k: k matches come back whenever k exist."""

import random

import pytest

from tests.support import DAY, START, ids

pytestmark = pytest.mark.usefixtures("engine")

WANTED = {
    "subject": "Repo:Straße-API",
    "tags": ["x", "y"],
    "source": "cron",
    "session": "night",
    "metadata": {"n": 5, "env": "prod", "on": True, "list": [1, 2]},
}
OTHERS = {
    "subject": "web",
    "tags": ["x"],
    "source": "user",
    "session": "day",
    "at": START - 9 * DAY,
}
OTHERS["metadata"] = {"n": 1, "env": "dev", "on": 1, "list": [1]}


def test_three_poor_matches_are_found_behind_hundreds_of_good_ones(store):
    store.remember_many({"text": f"apple pie {n}", **OTHERS} for n in range(300))
    wanted = sorted(store.remember(f"zebra {n}", **WANTED).id for n in range(3))
    for filters in (
        {"subject": "STRASSE"},
        {"tags": ["y", "x"]},
        {"source": "cron"},
        {"session": "night"},
        {"since": START},
        {"min_confidence": 0.4},
        *({"where": {"n": test}} for test in (5.0, {"$gt": 1}, {"$gte": 5, "$lt": 6}, {"$ne": 1})),
        *({"where": {"env": test}} for test in ({"$in": ["prod", 3]}, {"$gt": "dev"})),
        {"where": {"on": True}},
        {"where": {"list": [1, 2]}},
    ):
        for query in ("apple pie", None):
            assert sorted(ids(store.recall(query, k=5, **filters))) == wanted, filters
    assert len(store.recall("apple", k=400, until=START)) == 300
    assert store.recall("apple", where={"n": {"$lt": "text"}}) == store.recall(kinds=[]) == []


def test_one_live_memory_is_found_behind_many_expired(store, clock):
    store.remember_many({"text": "apple pie", "ttl": 10.5} for _ in range(200))
    store.remember("zebra", id="live")
    clock.now += 10.5
    assert ids(store.recall("apple pie")) == ["live"]
    assert len(store.recall("apple pie", now=START)) == 10


def test_pages_are_slices_of_one_ranking(store):
    chance, words = random.Random(0), [f"w{n}" for n in range(30)]
    store.remember_many(
        {"text": " ".join(chance.sample(words, 5)), "at": START - n % 7, "session": f"s{n // 9}"}
        for n in range(250)
    )
    for query, size in (("w1 w2", 25), ("w1 w2", 7), (None, 25)):
        pages = [hit for n in range(0, 250, size) for hit in store.recall(query, k=size, offset=n)]
        assert pages == store.recall(query, k=300) and len(set(ids(pages))) == 250
        assert [hit.score for hit in pages] == sorted((hit.score for hit in pages), reverse=True)


def test_a_listing_is_paged_without_loss_while_others_write(store):
    written = store.remember_many({"text": "apple"} for _ in range(50))
    seen, after = [], None
    while page := store.recall(k=7, after=after):
        seen, after = seen + ids(page), page[-1].cursor
        store.remember_many({"text": "newer"} for _ in range(3))
        (store.erase if len(seen) == 14 else store.forget)(page[-1].id)
    assert seen == ids(written)[::-1]


def test_the_past_is_folded_once_for_many_calls(store, clock, monkeypatch):
    written = store.remember_many({"text": f"apple {n}", "tags": ["old"]} for n in range(100))
    clock.now += 10
    for record in written:
        store.update(record.id, text="pear", tags=[])
    assert store.recall("apple 77", tags="old", as_of=START)[0].text == "apple 77"
    store.remember("apple 5")
    monkeypatch.setattr("scema_memory.catalog.view.as_it_stood", None)
    assert store.recall("apple 5", as_of=START)[0].id == written[5].id
    assert ids(store.recall(k=2, as_of=START)) == [written[99].id, written[98].id]


def test_of_a_crowd_of_equals_the_freshest_come_first(store):
    days = [(n * 37) % 300 for n in range(300)]
    store.remember_many({"id": str(n), "text": "backup ok", "at": START - n * DAY} for n in days)
    assert ids(store.recall("backup", k=3, now=START + DAY)) == ["0", "1", "2"]


def test_extreme_filters_are_answered_and_harm_nothing(store, caplog):
    store.remember("apple", id="a", tags=["t"], metadata={"n": 2**64 + 1})
    for query in ("apple", None):
        assert ids(store.recall(query, tags=["t"] * 2000, where={"n": {"$gt": 2**64}})) == ["a"]
    assert caplog.records == []
