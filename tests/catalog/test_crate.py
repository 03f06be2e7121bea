"""Logs that the Rust crate wrote open as they are."""

import json

import pytest

from tests.support import ids, logs


def crate_line(root, kind, id, body):
    with open(root / f"memory/{kind}.jsonl", "a") as file:
        print("\n" + json.dumps({"id": id, "kind": kind, "at": 1, "body": body}), file=file)


def test_the_sample_gives_its_known_results(crate, real):
    before, stats, report = logs(crate), real.stats(), real.calibration()
    assert (list(stats.counts.values()), stats.corrupt_lines) == ([3, 2, 1, 6], 1)
    assert real.get("p1").confidence == 0.8
    assert (report.recorded, report.resolved, report.unresolved) == (3, 1, 2)
    assert report.mean_abs_error == pytest.approx(0.25)
    listed = real.recall(subject="payments", kinds=["episodic"])
    assert [hit.text.split()[0] for hit in listed] == ["chose", "rolled"]
    assert real.recall("how do I undo a bad release?")[0].id == "p1"
    assert logs(crate) == before
    real.remember("a new episode", id="new")
    real.close()
    assert (real.get("new").text, real.stats().corrupt_lines) == ("a new episode", 1)


def test_repeated_ids_keep_their_names_through_changes_replays_and_erasure(crate, store):
    twin = {"body": "episode", "what": "twin"}
    for _ in range(3):
        crate_line(crate, "episodic", "t", twin)
    crate_line(crate, "semantic", "t", {"body": "belief", "claim": "another kind"})
    names = [id for id in ids(store.records()) if id.startswith("t")]
    assert len(names) == 4
    store.support("t~semantic")
    for number, id in enumerate(names):
        store.update(id, tags=[str(number)])
    for erased in (None, *names[:2]):
        if erased:
            store.erase(erased)
        store.rebuild()
        kept = {r.id: r.tags for r in store.records() if r.id in names}
        first = names.index(erased) + 1 if erased else 0
        assert kept == {id: [str(number)] for number, id in enumerate(names) if number >= first}


@pytest.mark.parametrize("erased", range(7))
def test_erasing_any_one_of_an_ids_namesakes_leaves_the_others_as_they_were(store, erased):
    store.learn("ours", [], id="t")
    for kind, body in [("episodic", {"body": "episode", "what": "twin"})] * 4 + [
        ("semantic", {"body": "belief", "claim": claim}) for claim in ("one", "two")
    ]:
        crate_line(store.root, kind, "t", body)
    records = [store.update(id, tags=[id]) for id in ids(store.records())]
    gone = records.pop(erased)
    for _ in range(2):
        store.erase(gone.id)
        assert list(store.records()) == records
    assert store.stats().corrupt_lines == 0


def test_a_memory_that_yields_its_id_keeps_its_edges_and_its_branch(store):
    store.remember("other", id="other")
    branch = {"decision": "d", "hypothesis": "h", "statement": "s", "projected": 1, "reason": "r"}
    crate_line(store.root, "counterfactual", "x", {"body": "counterfactual", **branch})
    store.relate("x", "other", "about")
    crate_line(store.root, "episodic", "x", {"body": "episode", "what": "later"})
    assert store.relations("x") == []
    [edge], [open_branch] = store.relations("x~counterfactual"), store.branches()
    assert edge.from_id == open_branch.id == "x~counterfactual"
    assert store.verify().ok


def test_our_id_stays_ours_when_the_crate_uses_it_later_in_another_file(store):
    store.believe("ours", id="x")
    crate_line(store.root, "episodic", "x", {"body": "episode", "what": "theirs"})
    store.update("x~episodic", outcome="failed")
    store.support("x")
    before = list(store.records())
    assert store.verify().ok
    store.rebuild()
    assert list(store.records()) == before
    assert [(r.id, r.standing) for r in before] == [
        ("x", "2 for, 0 against"),
        ("x~episodic", "failed"),
    ]
