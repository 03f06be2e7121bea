import json
import shutil
import sys
import threading
import time
from subprocess import run

import numpy as np
import pytest

from scema_memory import UpgradeNeededError, children
from scema_memory.catalog import refold
from scema_memory.index.embedded.shard import EXACT_BELOW
from tests.support import PROJECT, Words, files_holding, ids, logs, python


def rows(count, word="note"):
    return [{"id": f"{word}{n}", "text": f"{word} {n}"} for n in range(count)]


@pytest.mark.parametrize("long_log", [0, refold.LONG_LOG])
def test_a_rebuild_under_writes_recalls_and_erasure_gives_no_failed_or_stale_answer(
    engine, opened, monkeypatch, long_log
):
    monkeypatch.setattr(refold, "LONG_LOG", long_log)
    store, rebuilder, rebuilds = opened(), opened(), []
    store.remember_many(rows(150))
    thread = threading.Thread(target=lambda: rebuilds.extend(rebuilder.rebuild() for _ in range(3)))
    thread.start()
    n = 0
    while thread.is_alive() or n < 10:
        store.remember(f"fresh word{n}", id=f"f{n}")
        assert store.recall(f"fresh word{n}")[0].id == f"f{n}"
        (store.erase if n == 5 else store.forget)(f"f{n}")
        assert f"f{n}" not in ids(store.recall(f"fresh word{n}"))
        n += 1
    assert len(rebuilds) == 3 and files_holding(store.root, 'word5"') == []
    assert store.verify().points == 150 and store.verify().ok


@pytest.mark.parametrize("killed", [False, True])
def test_a_long_log_is_folded_beside_the_projection_even_if_the_child_dies(
    store, monkeypatch, killed
):
    store.remember_many(rows(6000))
    store.forget("note5")
    store.believe("note 7 is wrong")
    before = [(hit.id, hit.score) for hit in store.recall("note 7")]
    spawned, spawn, steps = [], children.spawn, set()

    def progress(step, done, total):
        steps.add(step)
        if killed:
            children.stop(spawned[0])

    monkeypatch.setattr(refold, "LONG_LOG", 0)
    monkeypatch.setattr(children, "spawn", lambda *a: spawned.append(spawn(*a)) or spawned[-1])
    assert store.rebuild(progress=progress).points["episodic"] == 5999
    assert ("reading the episodic log" in steps) == killed
    assert [(hit.id, hit.score) for hit in store.recall("note 7")] == before
    assert store.verify().ok and not list(store.root.glob("index/refold-*"))


def test_what_stops_the_folding_child_is_told_to_the_caller(store, monkeypatch):
    store.remember("kept")
    with open(store.root / "memory/episodic.jsonl", "ab") as log:
        log.write(b'{"v": 99}\n')
    monkeypatch.setattr(refold, "LONG_LOG", 0)
    with pytest.raises(UpgradeNeededError):
        store.rebuild()


def test_a_rebuild_leaves_no_orphan_of_a_shortened_or_forgotten_text(engine, store):
    store.remember("long " * 2000, id="a")
    store.remember("long " * 2000, id="b")
    assert store.verify().points > 20
    store.update("a", text="short")
    store.forget("b")
    assert (store.verify().ok, store.rebuild().points["episodic"], store.verify().ok) == (
        True,
        1,
        True,
    )


def test_a_dry_run_counts_and_embeds_nothing(opened):
    store = opened(model=(model := Words()))
    store.remember_many(rows(5))
    store.sync()
    store.close()
    store.believe("new")
    model.seen.clear()
    report = store.rebuild(dry_run=True)
    assert (report.embedded, sum(report.points.values()), model.seen) == (1, 6, [])
    assert store.rebuild(kind="episodic").points == {"episodic": 5}


def test_a_killed_rebuild_resumes_without_embedding_anything_twice(opened, root):
    store = opened(model=(model := Words()))
    store.remember_many(rows(1000))
    code = """
import os, sys
from scema_memory import MemoryStore
from tests.support import Words
def progress(step, done, total):
    if step.startswith("indexing") and done > 500:
        os.kill(os.getpid(), 9)
MemoryStore(sys.argv[1], model=Words()).rebuild(progress=progress)
"""
    assert python(code, root).returncode == -9
    assert store.rebuild().embedded == len([t for t in model.seen if t.startswith("note")]) == 488
    assert store.verify().ok and not list(root.glob("index/*/*/draft-*"))


def test_the_replay_script_is_the_same_rebuild(crate):
    before = logs(crate)
    script = [sys.executable, PROJECT / "scripts/replay.py", "--root", crate, "--json"]
    done = run(script, capture_output=True, check=True)
    assert sum(json.loads(done.stdout)["points"].values()) == 12
    assert b"indexing" in done.stderr and logs(crate) == before


def test_a_large_store_is_carried_whole_and_optimised_beside_the_live_index(opened, root):
    size = EXACT_BELOW + 1
    vectors = np.random.default_rng(0).standard_normal((size, 16))
    store = opened(dimension=16)
    store.remember_many(
        row | {"embedding": v, "tags": ["east" if v[0] > -0.5 else "west"]}
        for row, v in zip(rows(size), vectors, strict=True)
    )
    assert store.recall(vectors[-1])[0].id == f"note{size - 1}"
    deadline = time.monotonic() + 600
    while not any(
        b'"base":"base' in p.read_bytes() for p in root.glob("index/*/*/replica-*/state.json")
    ):
        assert time.monotonic() < deadline
        time.sleep(0.02)  # the optimiser gives way to every other process
        store.remember("meanwhile", id="m", embedding=vectors[0] * -1)
        assert store.recall(vectors[0] * -1)[0].id == "m"
    assert list(root.glob("index/*/episodic/base-*/shard/**/links*"))
    for handle in (store, opened(dimension=16)):
        found = [handle.recall(vectors[n], k=1)[0].id for n in range(0, size, 500)]
        assert found == [f"note{n}" for n in range(0, size, 500)]
    east = (vectors[:, 0] > -0.5).nonzero()[0]
    units = vectors[east] / np.linalg.norm(vectors[east], axis=1, keepdims=True)
    for query in (np.eye(16)[1], -np.eye(16)[0]):  # most of the nearest pass; none of them does
        found = ids(store.recall(query, tags="east", k=5))
        assert set(found) == {f"note{n}" for n in east[np.argsort(units @ query)[-5:]]}
    assert sum(1 for _ in store.export()) == sum(1 for _ in store.records()) == size + 1
    shutil.rmtree(root / "cache")
    assert store.verify().ok


def watchers():
    return {thread for thread in threading.enumerate() if thread.name == "scema-memory"}


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_index_follows_others_writes_until_it_is_closed(opened):
    others, reader = watchers(), opened()
    reader.remember("first")
    reader.recall("first")
    [watcher] = watchers() - others
    opened().remember_many(rows(200))
    eventually(lambda: reader.lag() == 0)
    reader.close()
    assert not watcher.is_alive()


def test_a_failure_in_the_background_is_reported(opened, caplog):
    store = opened(model=(model := Words()))
    store.remember("first")
    store.recall("first")
    model.embed_documents = lambda texts: 1 / 0
    store.remember("second")
    eventually(lambda: "not being kept current" in caplog.text)
    assert caplog.records[-1].levelname == "WARNING"
