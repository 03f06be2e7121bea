"""The contract of each verb: on each engine, and through `RemoteStore`."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime
from unittest.mock import patch

import numpy as np
import pytest

from scema_memory import Belief, InvalidInputError, MemoryRecord, NotFoundError, self_ignore
from tests.conftest import ENGINES
from tests.serving import remote_twin, served
from tests.support import DAY, START, Words, ids, logs

pytestmark = pytest.mark.parametrize("engine", [*ENGINES, "remote"], indirect=True)


@pytest.fixture
def opened(opened, engine):
    with ExitStack() as stack:

        def open_remote(*path, **arguments):
            url = stack.enter_context(served(store := opened(*path, **arguments)))
            return stack.enter_context(remote_twin(store, url))

        yield open_remote if engine == "remote" else opened


def test_nothing_is_created_until_the_first_write(store):
    assert store.recall("anything") == store.recall() == list(store.records()) == []
    assert (store.stats().total, store.verify().ok, store.remember_many([])) == (0, True, [])
    assert store.calibration().mean_abs_error is None
    store.sync()
    store.rebuild()
    store.remember("gone at once", ttl=0)
    with pytest.raises(NotFoundError):
        store.reinforce("p", True)
    with pytest.raises(NotFoundError):
        store.erase("p")
    assert not store.root.exists()
    store.remember("first")
    assert (store.root / ".gitignore").read_text() == "*\n"


def test_among_the_users_files_only_our_folders_are_ignored(store):
    store.root.mkdir()
    (store.root / "notes.txt").touch()
    store.remember("first")
    store.recall("first")
    self_ignore(store.root / "not there")
    ignoring = {path.parent.name for path in store.root.rglob(".gitignore")}
    assert ignoring == {"memory", "index", "cache"}


def test_lines_have_the_crates_shape(store):
    store.remember("it broke", id="e1", outcome="failed", at="2026-01-01T01:00:00+01:00")
    line = json.loads(logs(store.root)["episodic.jsonl"])
    body = {"body": "episode", "what": "it broke", "outcome": "failed", "evidence": []}
    crates = {"id": "e1", "kind": "episodic", "at": START, "subject": "", "tags": [], "source": ""}
    assert line == crates | {"body": body, "v": 1, "ns": "default", "seq": 1}


@pytest.mark.parametrize("at", [START, START + 0.9, "2026-01-01", datetime(2026, 1, 1)])
def test_a_time_without_a_zone_is_utc(store, at):
    assert store.remember("x", at=at).at == datetime(2026, 1, 1, tzinfo=UTC).timestamp()


def test_decay_is_per_kind_reckoned_at_recall_and_never_written(opened, clock):
    store = opened(decay={"procedural": 1})
    store.remember("alpha", id="e")
    store.believe("alpha", id="b", support=3)
    store.learn("alpha", [], id="p", confidence=0.8)
    store.decline("d", "h", "alpha", id="c", projected=1, reason="r")
    before = logs(store.root)
    clock.now += 16 * DAY
    expected = {"e": 0.25, "b": 0.8 * 16**-0.2, "p": 0.05, "c": 16**-0.3}
    for query in ("alpha", None):
        assert {h.id: h.confidence for h in store.recall(query)} == pytest.approx(expected)
    assert {hit.confidence for hit in opened(decay=0).recall("alpha")} == {1, 0.8}
    assert logs(store.root) == before
    store.support("b")
    assert store.recall("alpha", kinds="semantic")[0].confidence == pytest.approx(5 / 6)


def test_hits_come_best_first_and_the_explanation_says_why(store):
    for id, text, days in (
        ("old", "alpha beta", 90),
        ("new", "alpha beta", 0),
        ("half", "alpha", 0),
    ):
        store.remember(text, id=id, at=START - days * DAY)
    new, old, half = hits = store.recall("alpha beta")
    assert ids(hits) == ["new", "old", "half"] and new.score > old.score > half.score
    assert {part for part, n in new.explanation.items() if n != old.explanation[part]} == {"decay"}
    assert half.explanation["keywords"] < new.explanation["keywords"]
    assert 1 >= new.relevance == old.relevance > half.relevance >= 0


def test_a_retry_adds_nothing_and_other_arguments_make_a_revision(store, clock):
    store.learn("deploy", ["a"], id="p", ttl=1000)
    store.remember("other", id="e")
    edge = store.relate("p", "e", "about")
    reinforced, before = store.reinforce("p", True, evidence="run 1"), logs(store.root)
    clock.now += 5
    assert store.learn("deploy", ["a"], id="p", ttl=1000) == reinforced
    assert store.reinforce("p", True, evidence="run 1") == reinforced
    assert store.relate("p", "e", "about") == edge
    assert logs(store.root) == before
    revised = store.learn("deploy", ["b"], id="p")
    assert (revised.confidence, revised.body.successes, revised.expires_at) == (0.5, 0, None)
    assert store.relations("p") == [edge]
    bodies = [line.body.body for line in store.history("p")]
    assert bodies == ["procedure", "relation", "reinforcement", "procedure"]


def test_a_contradicted_belief_stays_and_shows_both_sides(store):
    store.believe("the cache is safe", id="b")
    store.support("b", evidence="audit")
    store.contradict("b", evidence="outage")
    store.contradict("b", evidence="outage")
    [hit] = store.recall("cache")
    assert (hit.standing, hit.confidence) == ("2 for, 1 against, contested", 0.6)
    assert (hit.record.evidence_for, hit.record.evidence_against) == (["audit"], ["outage"])


def test_an_update_keeps_what_it_does_not_name(store):
    details = {"subject": "s", "tags": ["t"], "metadata": {"a": 1}, "session": "x", "ttl": 99}
    old = store.remember("red apple", id="e", evidence=["log"], **details)
    new = store.update("e", text="green pear", outcome="failed")
    assert new.model_dump(exclude={"body", "text", "standing"}).items() <= old.model_dump().items()
    assert (new.body.evidence, new.body.outcome) == (["log"], "failed")
    assert store.recall("pear")[0].relevance > store.recall("apple")[0].relevance


def test_ttl_is_durable_and_zero_forgets(opened, clock):
    store = opened()
    for id in "abcd":
        store.remember("alpha", id=id, ttl=10)
    store.set_ttl("b", None)
    store.set_ttl("c", 0)
    store.remember("alpha", id="d", ttl=0)
    assert sorted(ids(store.recall("alpha"))) == ["a", "b"]
    clock.now += 10
    assert ids(opened().recall("alpha")) == ["b"]
    for verb in (store.get, store.forget, store.relations, lambda id: store.set_ttl(id, 5)):
        with pytest.raises(NotFoundError, match="'a'"):
            verb("a")
    assert len(store.history("a")) == 1


def test_a_superseded_memory_is_not_revived_by_removing_the_newer(store):
    store.believe("the office is in Oslo", id="old")
    store.remember("the office moved to Bergen", id="new", supersedes="old")
    assert ids(store.recall("office")) == ids(store.recall()) == ["new"]
    store.erase("new")
    assert store.recall("office") == []
    assert store.get("old").superseded_at == START


def test_calibration_counts_the_unresolved_and_scores_only_first_words(store, clock):
    store.resolve("d", "early", 0.5)
    store.resolve("d", "never declined", 9)
    store.decline("d", "early", "one", projected=0.7, reason="risky", subject="db", ttl=5)
    open_ = store.decline("d", "open", "two", projected=0.9, reason="risky")
    late = store.decline("d", "late", "three", projected=0.1, reason="slow")
    assert "unresolved" in store.recall("two", k=1)[0].standing
    clock.now += 10
    store.resolve("d", "late", 0.5)
    store.resolve("d", "late", 0.1)
    store.decline("d", "late", "three", projected=0.5, reason="slow")
    assert store.recall("three", k=1)[0].record.realised == 0.5
    store.forget(late.id)
    report = store.calibration()
    assert (report.recorded, report.resolved, report.unresolved) == (3, 2, 1)
    assert (report.mean_abs_error, report.bias) == pytest.approx((0.3, -0.1))
    assert (report.by_reason["risky"].unresolved, report.by_subject["db"].resolved) == (1, 1)
    assert ids(store.branches(resolved=False)) == [open_.id]
    assert store.calibration(as_of=START).resolved == 1
    store.erase(late.id)
    assert store.calibration().recorded == 2


def test_edges_cross_kinds_and_hide_with_their_ends(store, clock):
    store.remember("outage", id="e")
    store.learn("rollback", [], id="p")
    store.believe("leak", id="b", ttl=5)
    fixed, explains = store.relate("e", "p", "fixed_by", {"n": 1}), store.relate("b", "e", "why")
    assert store.relations("e", direction="both") == [fixed, explains]
    related = store.recall("outage", k=1, related=True)[0].related
    assert [(r.direction, r.record.id) for r in related] == [("outgoing", "p"), ("incoming", "b")]
    clock.now += 5
    assert store.relations("e", direction="incoming") == []
    assert (store.unrelate(fixed.id), store.unrelate(fixed.id)) == (True, False)
    assert (store.relations("e"), store.relations("e", as_of=START)) == ([], [fixed])


def test_as_of_gives_the_revision_and_confidence_of_then(store, clock):
    store.learn("restart the cache", [], id="p")
    store.remember("cache was flushed", id="e")
    clock.now += 4 * DAY
    store.reinforce("p", True)
    store.forget("e")
    clock.now += DAY
    store.learn("drain the queue", [], id="p")
    store.believe("cache is new", id="b")
    then = {hit.id: hit for hit in store.recall("cache", as_of=START + 4 * DAY - 1)}
    assert then.keys() == {"p", "e"}
    assert (then["p"].text, round(then["p"].confidence, 3)) == ("restart the cache", 0.25)
    assert store.get("p", as_of=START + 4 * DAY).confidence == 0.6
    with pytest.raises(NotFoundError):
        store.get("b", as_of=START)


def test_namespaces_never_touch_even_with_equal_ids_and_texts(store):
    foo, foobar, team = store.scoped("foo"), store.scoped("foobar"), store.scoped("team")
    for handle in (foo, foobar, team):
        handle.remember("same text", id="same")
    score = foo.recall("same text")[0].score
    foobar.remember_many({"text": f"same {n}"} for n in range(60))
    assert [(hit.record.namespace, hit.score) for hit in foo.recall("same text")] == [
        ("foo", score)
    ]
    foobar.forget("same")
    sharing = store.scoped("foobar", also_read=["team"])
    assert sharing.recall("same text")[0].record.namespace == "team"
    with pytest.raises(NotFoundError):
        sharing.get("same")
    assert store.recall() == []
    for beyond in (
        *(foo.verify, foo.rebuild, lambda: foo.scoped("team"), lambda: foo.erase_namespace("team")),
        *(lambda: foo.export(all_namespaces=True), lambda: foo.scoped("foo", also_read=["team"])),
    ):
        with pytest.raises(InvalidInputError, match="scoped"):
            beyond()


def test_a_query_is_embedded_once_for_all_the_namespaces_read(opened):
    store = opened(model=(model := Words()))
    for name in ("me", "team"):
        store.scoped(name).remember("apple")
    sharing = store.scoped("me", also_read=["team"])
    sharing.recall("warm up")
    with patch.object(model, "embed_query", wraps=model.embed_query) as embed:
        assert len(sharing.recall("apple")) == 2
    assert embed.call_count == 1


def test_callers_vectors_live_in_the_log(opened, tmp_path):
    store = opened(dimension=3)
    store.learn("north", [], id="n", embedding=[0, 2, 0])
    store.learn("east", [], id="e", embedding=np.array([1.0, 0, 0]))
    store.remember("no vector, only words", id="w")
    store.update("n", name="due north")
    store.rebuild()
    assert ids(store.recall([0.1, 1, 0])) == ["n", "e", "w"]
    assert ids(store.recall("words")) == ["w"]
    with pytest.raises(InvalidInputError, match="dimension 2.* 3"):
        store.recall([1, 0])
    for attempt in (lambda s: s.recall([1, 0]), lambda s: s.remember("x", embedding=[1, 0])):
        with pytest.raises(InvalidInputError, match="dimension"):
            attempt(opened(dimension=2))
    with pytest.raises(InvalidInputError, match="dimension 3"):
        opened(tmp_path / "other", dimension=2).restore(store.snapshot())


def test_restore_appends_only_the_differences(store, opened, clock, tmp_path):
    for id in "pqr":
        store.learn(id, ["step"], id=id, embedding=[1.0] * 256)
    store.reinforce("p", True, evidence="run")
    edge = store.relate("p", "q", "refines")
    wanted, data = list(store.records()), store.snapshot("procedural")
    assert store.restore(data) == 0
    clock.now += DAY
    store.reinforce("p", False)
    store.unrelate(edge.id)
    store.forget("q")
    store.learn("extra", [], id="s")
    store.remember("another kind", id="e")
    clock.now += DAY
    assert store.restore(data) == 4
    assert list(store.records("procedural")) == wanted
    assert (ids(store.relations("p")), ids(store.records("episodic"))) == ([edge.id], ["e"])
    assert store.get("p", as_of=START + DAY).body.failures == 1
    other = opened(tmp_path / "other")
    other.restore(data)
    assert list(other.records()) == wanted
    assert other.recall([1.0] * 256)[0].relevance > 0.99


def test_remember_many_takes_records_and_dicts_and_checks_all_first(store):
    record = MemoryRecord(id="b", kind="semantic", at=START, body=Belief(claim="c", support=3))
    with pytest.raises(InvalidInputError, match="row 3000.*text"):
        store.remember_many([{"text": "fine"}] * 3000 + [{"text": " "}])
    with pytest.raises(InvalidInputError, match="row 3001.*'b'"):
        store.remember_many([record, *[{"text": "fine"}] * 3000, {"text": "x", "id": "b"}])
    assert not store.root.exists()
    written = store.remember_many([record, {"text": "twin"}, {"text": "twin", "outcome": None}])
    assert (written[0], written[0].confidence) == (record, 0.8)
    assert sorted(ids(written)) == ids(store.records())


def test_rows_without_ids_are_new_each_time_whatever_was_erased(store):
    rows = [{"text": f"row {n % 2}"} for n in range(3)]
    store.erase(store.remember_many(rows)[-1].id)
    store.remember_many(rows)
    assert store.stats().total == 5


def test_settings_come_from_arguments_then_variables_then_the_file(opened, root, monkeypatch):
    root.mkdir()
    (root / "memory.toml").write_text('namespace = "file"\n[decay]\nsemantic = 1.5\n')
    assert (opened().namespace, opened().decay["semantic"]) == ("file", 1.5)
    monkeypatch.setenv("SCEMA_NAMESPACE", "variable")
    assert (opened().namespace, opened(namespace="given").namespace) == ("variable", "given")
    (root / "memory.toml").write_text("decya = 1")
    with pytest.raises(InvalidInputError, match="memory.toml: decya"):
        opened()


def test_creating_a_restored_memory_again_is_still_a_retry(store, opened, tmp_path):
    store.learn("p", ["a"], id="p", confidence=0.3, ttl=99)
    store.believe("b", id="b")
    store.reinforce("p", True)
    store.support("b")
    other = opened(tmp_path / "other")
    other.restore(store.snapshot())
    assert other.learn("p", ["a"], id="p", confidence=0.3, ttl=99) == store.get("p")
    assert other.believe("b", id="b") == store.get("b")
    assert other.learn("p", ["a"], id="p").body.successes == 0


def test_writing_a_record_back_keeps_its_vector(opened):
    store = opened(dimension=2)
    record = store.learn("p", ["a"], id="p", embedding=[1, 0])
    store.remember_many([record, record.model_copy(update={"tags": ["t"]})])
    assert len(store.history("p")) == 2 and store.recall([1, 0], tags="t")[0].relevance > 0.99


def test_a_batch_with_revisions_is_safe_to_retry_and_is_checked_whole(store):
    rows = [{"id": "st", "text": text} for text in "ab"]
    store.remember_many(rows)
    before = logs(store.root)
    store.remember_many(rows)
    with pytest.raises(NotFoundError, match="row 3000"):
        store.remember_many(
            [{"text": "x"}] * 3000 + [{"id": "st", "text": "n", "supersedes": "no"}]
        )
    assert logs(store.root) == before


def test_a_forgotten_branch_counts_and_keeps_its_words_to_itself(store):
    store.forget(store.decline("d", "h", "secret", projected=1, reason="r").id)
    assert [branch.statement for branch in store.branches()] == [""]


def test_stats_counts_what_records_lists(store, clock):
    store.remember("expires", ttl=5)
    store.remember("expires, and is forgotten first", id="both", ttl=5)
    store.believe("forgotten, then written again", id="back")
    store.believe("newer", supersedes=store.believe("superseded").id)
    store.scoped("other").remember("elsewhere")
    store.forget("both"), store.forget("back")
    store.believe("written again", id="back")
    assert store.stats().total == len(list(store.records())) == 4
    clock.now += 5
    assert store.stats().counts == dict.fromkeys(store.decay, 0) | {"semantic": 3}
