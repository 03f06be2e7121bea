"""Keys, repeats, merges, revivals and the turns around a memory."""

import io

import pytest

from scema_memory import InvalidInputError, NotFoundError
from tests.support import DAY, ids, logs


def standing(store):
    return sorted(hit.record.text for hit in store.recall(k=100))


def test_a_key_has_one_current_value_and_a_history(store, clock):
    first = store.believe("CI is Jenkins", key="CI system")
    then, clock.now = clock.now, clock.now + DAY
    second = store.believe("CI is Buildkite", key="ci  System")
    store.believe("their CI is Travis", key="CI system", subject="vendor")
    assert standing(store) == ["CI is Buildkite", "their CI is Travis"]
    assert store.get(first.id).superseded_by == second.id
    assert [record.id for record in store.timeline("CI system")] == [second.id, first.id]
    assert [hit.id for hit in store.recall(as_of=then)] == [first.id]


def test_the_latest_value_stands_in_whatever_order_they_are_written(store, clock):
    for city, days in (("Bern", 5), ("Oslo", 1), ("Rome", 9)):
        store.believe(city, key="home", at=clock.now - days * DAY)
    late = store.believe("Lima", key="home", at=clock.now - 3 * DAY)
    assert standing(store) == ["Oslo"] and late.superseded_at
    assert [record.text for record in store.timeline("home")] == ["Oslo", "Lima", "Bern", "Rome"]


def test_a_value_that_returns_stands_again_and_a_pin_passes_on(store):
    for text in ("tabs", "spaces", "tabs"):
        record = store.believe(text, key="indent", once=True, pinned=text == "spaces")
    assert standing(store) == ["tabs"] and store.get(record.id).pinned


def test_an_exact_repeat_counts_for_the_belief_that_exists(store):
    first = store.believe("Deploys need two approvals.")
    again = store.believe("deploys  need two approvals", once=True)
    assert (again.id, again.tallies) == (first.id, (2, 0))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("the limit is 10", "the limit is 100"),
        ("the limit is 1.5", "the limit is 15"),
        ("the offset is -3", "the offset is 3"),
        ("keep it < 5", "keep it > 5"),
        ("we use C++", "we use C#"),
        ("we use C++", "we use C"),
        ("the area is 10²", "the area is 102"),
        ("the limit is 5 MB", "the limit is 5 Mb"),
        ("it is sold in the US", "it is sold in the us"),
        ("Paris owns Lyon", "Lyon owns Paris"),
        ("it is allowed", "it is not allowed"),
        ("x = 1", "x != 1"),
    ],
)
def test_another_number_name_or_negation_is_never_a_repeat(store, one, other):
    assert store.believe(one).id != store.believe(other, once=True).id
    assert store.learn("set up", [one]).id != store.learn("set up", [other], once=True).id


def test_a_merge_takes_over_tallies_evidence_and_edges_and_a_revival_gives_them_back(store):
    kept, other = store.believe("it is slow"), store.believe("it lags")
    store.support(kept.id, evidence="a")
    cause, fix = store.remember("the disk filled"), store.remember("we added a cache")
    store.support(other.id, evidence="b")
    store.contradict(other.id, evidence="c")
    store.relate(other.id, cause.id, "caused_by")
    store.relate(fix.id, other.id, "fixes")

    def state(id):
        record, edges = store.get(id), store.relations(id, direction="both")
        return record.tallies, record.evidence_for, record.evidence_against, {e.type for e in edges}

    before = state(kept.id), state(other.id)
    assert store.merge(kept.id, other.id) == store.merge(kept.id, other.id)
    assert state(kept.id) == ((4, 1), ["a", "b"], ["c"], {"caused_by", "fixes"})
    assert "it lags" not in standing(store) and store.get(other.id).superseded_by == kept.id
    store.revive(other.id)
    assert (state(kept.id), state(other.id)) == before and "it lags" in standing(store)


def test_a_merge_of_other_kinds_or_missing_ids_changes_nothing(store, root):
    belief, twin, episode = store.believe("a"), store.believe("b"), store.remember("c")
    before = logs(root)
    for named, error in (([episode.id], InvalidInputError), (["gone"], NotFoundError)):
        with pytest.raises(error):
            store.merge(belief.id, twin.id, *named)
    assert logs(root) == before


def test_erasing_a_merged_memory_takes_its_evidence_along(store, root):
    kept, other = store.believe("it is slow"), store.believe("it lags")
    store.support(other.id, evidence="a secret")
    store.merge(kept.id, other.id)
    store.erase(other.id)
    assert not any(b"secret" in data for data in logs(root).values())
    assert store.verify().ok and standing(store) == ["it is slow"]


def test_a_revival_undoes_forgetting_and_supersession_and_survives_an_export(opened, tmp_path):
    store = opened()
    old, lost = store.believe("old", key="k"), store.forget(store.remember("lost").id)
    store.believe("new", key="k")
    for id in (old.id, lost.id):
        store.revive(id)
    copy = opened(tmp_path / "copy")
    copy.import_file(io.BytesIO(b"".join(store.export())))
    assert standing(store) == standing(copy) == ["lost", "old"]
    store.erase(lost.id)
    with pytest.raises(NotFoundError):
        store.revive(lost.id)


def test_around_stays_in_the_session_and_passes_over_what_is_forgotten(store):
    turns = store.remember_many({"text": str(n), "session": "ab"[n % 2]} for n in range(12))
    store.forget(turns[4].id)
    assert [turn.text for turn in store.around(turns[6].id, after=1)] == ["0", "2", "8"]
    assert store.around(store.remember("alone").id) == []


def test_one_that_exists_supersedes_another_and_takes_its_pin_but_not_its_tallies(store):
    store.believe("the office is in Oslo", id="old", support=5, pinned=True)
    store.believe("the office is in Bergen", id="new")
    newer = store.supersede("old", by="new")
    assert (newer.pinned, newer.body.support, store.get("old").superseded_by) == (True, 1, "new")
    with pytest.raises(InvalidInputError, match="still stands"):
        store.supersede("new", by="old")
    assert store.revive("old").superseded_at is None and store.get("new").body.support == 1


def test_the_retired_can_be_found_and_counted_as_they_stood(store, clock):
    for id in "abc":
        store.believe(f"Claim {id} about Oslo", id=id)
    before, clock.now = clock.now, clock.now + 5
    store.forget("a")
    store.supersede("b", by="c")
    found = [(one.record.id, one.state) for one in store.retired("oslo claim")]
    assert found == [("b", "superseded"), ("a", "forgotten")]
    assert store.retired("bergen") == store.retired(kinds=["episodic"]) == []
    assert store.retired(as_of=before) == []
    assert [store.stats(as_of=at).total for at in (before - 1, before, None)] == [0, 3, 2]


def test_a_backdated_value_ends_the_time_of_the_one_before_it(store, clock):
    then = clock.now - 15
    for id, age, wanted in (
        ("first", 30, "first"),
        ("third", 10, "first"),
        ("second", 20, "second"),
    ):
        store.believe(f"the port is the {id}", id=id, key="port", at=clock.now - age)
        assert ids(store.recall("port", as_of=then)) == ids(store.recall(as_of=then)) == [wanted]
    assert store.get("first", as_of=then).superseded_at == clock.now - 20
    assert ids(store.recall(as_of=clock.now - 25)) == ["first"]
