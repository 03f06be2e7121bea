"""Every filter applies before the top k: k matches come back whenever k exist."""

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


def test_pages_follow_on(store):
    store.remember_many({"text": f"apple {'x ' * n}", "at": START - n % 7} for n in range(25))
    for query in ("apple", None):
        pages = [hit for offset in (0, 10, 20) for hit in store.recall(query, offset=offset)]
        assert ids(pages) == ids(store.recall(query, k=25))
    assert len(store.recall(k=None)) == 25


def test_of_a_crowd_of_equals_the_freshest_come_first(store):
    days = [(n * 37) % 300 for n in range(300)]
    store.remember_many({"id": str(n), "text": "backup ok", "at": START - n * DAY} for n in days)
    assert ids(store.recall("backup", k=3, now=START + DAY)) == ["0", "1", "2"]


def test_extreme_filters_are_answered_and_harm_nothing(store, caplog):
    store.remember("apple", id="a", tags=["t"], metadata={"n": 2**64 + 1})
    for query in ("apple", None):
        assert ids(store.recall(query, tags=["t"] * 2000, where={"n": {"$gt": 2**64}})) == ["a"]
    assert caplog.records == []
