"""Odd values, odd callers and odd surroundings cost nobody else anything."""

import io
import json
import os
import shutil
import sqlite3
import threading

import numpy as np
import pytest

from scema_memory import InvalidInputError, MemoryStore, NotFoundError, StorageError, children
from scema_memory.locks import new_lock
from scema_memory.log import file
from scema_memory.text.terms import plain
from scema_memory.tools import TOOLS
from tests.support import Words, files_holding, ids, logs, python

LARGEST = 2**62 - 1


def line(id, body, **more):
    return json.dumps({"id": id, "kind": "semantic", "at": 1, "v": 1, "body": body} | more) + "\n"


def test_what_could_not_be_replayed_is_refused(store):
    store.believe("x", id="b", support=LARGEST)
    before = logs(store.root)
    expired = line("e", {"body": "belief", "claim": "x"}, expires_at=-1e300)
    for write in (lambda: store.support("b"), lambda: store.import_file(io.StringIO(expired))):
        with pytest.raises(InvalidInputError):
            write()
    assert logs(store.root) == before


def test_a_line_at_the_limits_costs_its_own_memory_alone_and_can_be_erased(store, root):
    store.scoped("bob").believe("hello", id="bobs")
    with open(root / "memory/semantic.jsonl", "a") as log:
        log.write(line("full", {"body": "belief", "claim": "x", "support": LARGEST}, nth=LARGEST))
        log.write(line("full", {"body": "tally", "supports": True}, seq=LARGEST))
        log.write(line("odd", {"body": "belief", "claim": "x"}, expires_at=-1e300, seq=LARGEST))
    store.contradict("full")
    assert ids(store.scoped("bob").recall("hello")) == ["bobs"]
    assert (ids(store.recall("x")), store.stats().corrupt_lines) == (["full"], 1)
    assert (store.erase("full").lines, store.erase("odd").lines, store.verify().ok) == (3, 1, True)


@pytest.mark.parametrize("error", [FileNotFoundError("mine"), sqlite3.DatabaseError("mine")])
def test_a_callers_error_comes_out_once_and_as_it_is(opened, root, error):
    store, calls = opened(model=(model := Words())), []
    store.learn("p", [], id="p")
    store.recall("p")
    replicas = list(root.glob("index/*/*/replica-*"))

    def failing(*_):
        calls.append(1)
        raise error

    model.embed_query = failing
    for verb in (
        lambda: store.reinforce("p", True, strategy=failing),
        lambda: store.remember_many(failing() for _ in range(2)),
        lambda: store.verify(progress=failing),
        lambda: store.recall("p"),
    ):
        with pytest.raises(type(error)) as raised:
            verb()
        assert raised.value is error and calls.pop() and not calls
    assert list(root.glob("index/*/*/replica-*")) == replicas


def test_a_progress_callback_may_read_and_may_not_write(store):
    store.remember("first")
    store.remember_many([{"text": "a"}, {"text": "b"}], progress=lambda *_: store.stats())
    with pytest.raises(InvalidInputError, match="callback"):
        store.remember_many(
            [{"text": "c"}], progress=lambda step, *_: step == "writing" and store.believe("x")
        )
    assert store.stats().total == 3


def test_a_heap_of_accents_is_cut_before_it_is_sorted():
    assert len(plain("a" + "\u0316\u20d7" * 100_000)) <= 31


def test_a_memory_with_countless_tags_keeps_small_points_and_is_still_filtered(store):
    store.remember("long " * 500, id="tagged", tags=[f"t{n}" for n in range(5000)])
    store.remember("long", tags=["other"])
    assert ids(store.recall("long", tags="t4999")) == ids(store.recall(tags="t7")) == ["tagged"]
    assert store.recall("long", tags="absent") == []
    assert (
        store._live.read(lambda catalog: catalog.value("SELECT max(length(keys)) FROM memories"))
        < 99
    )


def test_a_revision_does_not_read_all_the_earlier_ones(store, monkeypatch):
    for n in range(50):
        store.remember(f"revision {n}", id="a")
    parsed, parse = [], file.parse
    monkeypatch.setattr(file, "parse", lambda data: parsed.append(data) or parse(data))
    store.remember("one more", id="a")
    assert len(parsed) == 1


def test_an_erased_id_is_gone_though_another_begins_with_it(store, root):
    for id in ("canary", "canary~draft"):
        store.remember("x", id=id)
    store.erase("canary")
    assert b'"canary"' not in logs(root)["episodic.jsonl"]


def test_a_killed_reader_of_a_read_only_root_leaves_nothing_that_outlives_an_erasure(
    store, tmp_path, monkeypatch
):
    store.remember("canary7f3a", id="a")
    (scratch := tmp_path / "tmp").mkdir()
    code = """
import os, sys
from scema_memory import MemoryStore
os.access = lambda *_: False
store = MemoryStore(sys.argv[1], dimension=2)
assert store.recall("canary7f3a") and store.rebuild() and store.verify().ok
os.kill(os.getpid(), 9)
"""
    assert python(code, store.root, env={"TMPDIR": str(scratch)}).returncode == -9
    assert files_holding(scratch, "canary7f3a") == [] and os.listdir(scratch)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    store.erase("a")
    assert os.listdir(scratch) == []


def test_the_index_may_be_a_link_to_a_folder_that_holds_other_things(store, root, tmp_path):
    store.remember_many([{"text": "canary7f3a", "id": "a"}, {"text": "other", "id": "b"}])
    store.close()
    (root / "index").symlink_to(shutil.move(root / "index", tmp_path / "fast"))
    (tmp_path / "fast/mine").touch()
    store.erase("a")
    assert ids(store.recall("other")) == ["b"] and files_holding(tmp_path, "canary7f3a") == []
    assert (root / "index").is_symlink() and (tmp_path / "fast/mine").exists()


def test_a_root_that_is_moved_says_so(store, root, tmp_path):
    store.remember("one")
    root.rename(tmp_path / "moved")
    for verb in (store.recall, lambda: store.recall("one"), lambda: store.remember("two")):
        with pytest.raises(StorageError, match="moved or deleted"):
            verb()
    assert not root.exists()


def test_two_merged_copies_keep_each_sides_changes_with_its_own_memory(opened, root, tmp_path):
    ours, theirs = opened(), opened(tmp_path / "theirs")
    ours.remember("our note", id="note")
    theirs.forget(theirs.remember("their note", id="note").id)
    with open(root / "memory/episodic.jsonl", "ab") as log:
        log.write(logs(theirs.root)["episodic.jsonl"])
    ours.update("note~merged", tags=["kept"])
    ours.erase("note")
    assert [(r.id, r.text, r.tags) for r in ours.records()] == [
        ("note~merged", "our note", ["kept"])
    ]
    assert ours.verify().ok


def test_a_model_whose_vectors_jitter_is_the_same_model(opened, root):
    class Hosted(Words):
        def embed_query(self, text):
            exact = np.array(super().embed_query(text))
            return exact + noise.normal(0, 0.004 * np.linalg.norm(exact), self.dimension)

    noise = np.random.default_rng(0)
    with opened(model=Hosted()) as first:
        first.remember("apple", id="a")
        first.sync()
    second = opened(model=(model := Hosted()))
    assert ids(second.recall("apple")) == ["a"] and "apple" not in model.seen
    for path in root.glob("cache/*.sqlite*"):
        path.unlink()
    assert second.verify().ok


def test_no_write_waits_for_the_model(opened):
    store, threads = opened(model=(model := Words())), set()
    store.remember("first")
    store.sync()
    model.embed_documents = lambda texts: (
        threads.add(threading.current_thread()) or [[1] * 256] * len(texts)
    )
    for n in range(40):
        store.remember(f"note {n}")
    store.remember_many({"text": f"row {n}"} for n in range(40))
    assert threading.current_thread() not in threads


def test_a_nearly_full_disk_stops_a_filters_first_index(store, monkeypatch):
    store.remember("apple")
    store.recall("apple")
    usage = shutil.disk_usage(store.root)._replace(free=4 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(StorageError, match="no space"):
        store.recall("apple", since=5)


def test_a_shared_memory_says_whose_it_is_and_its_id_reaches_none_of_mine(store):
    mine = store.scoped("me", also_read=["team"])
    mine.believe("my own note", id="x")
    store.scoped("team").believe("the team's rule", id="x")
    hit = mine.recall("the team's rule")[0]
    [shown] = TOOLS["recall"](mine, {"query": "the team's rule", "k": 1})["memories"]
    assert (hit.namespace, shown["namespace"], mine.get(hit.id).text) == ("team", "team", hit.text)
    assert '"namespace":"team"' in mine.context("the team's rule", max_tokens=500).text
    for id in (hit.id, shown["id"]):
        with pytest.raises(NotFoundError):
            mine.forget(id)


def test_another_namespaces_snapshot_replaces_nothing_unasked(store):
    alice, bob = store.scoped("alice"), store.scoped("bob")
    alice.remember("hers", id="a")
    bob.remember("his", id="b")
    with pytest.raises(InvalidInputError, match="'alice'.*'bob'"):
        bob.restore(alice.snapshot())
    assert (bob.restore(alice.snapshot(), replace=True), ids(bob.records())) == (2, ["a"])


def test_an_address_is_not_a_root():
    with pytest.raises(InvalidInputError, match="address"):
        MemoryStore("http://localhost:6333")


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 64)])
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(children, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert children.cores.__wrapped__() == cores


def test_windows_is_pointed_to_wsl():
    done = python("import sys; sys.modules['fcntl'] = None; import scema_memory")
    assert done.stderr.strip().endswith("on Windows, run it under WSL.")


def test_a_lock_that_an_interrupt_left_held_is_released_as_the_verb_ends(opened):
    lock = new_lock()

    def interrupted():
        lock.acquire()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        opened(clock=interrupted).stats()
    assert not lock.locked()


def test_a_stream_that_a_traceback_keeps_leaves_no_connection_in_the_past(opened):
    store, other, kept = opened(), opened(), []
    store.remember_many({"text": "x"} for _ in range(50))

    def interrupted(catalog):
        kept.append(rows := catalog.stream("SELECT slot FROM memories"))
        next(rows)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store._live.read(interrupted)
    other.remember("later", id="later")
    assert store.get("later")
