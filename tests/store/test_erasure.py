import base64
import os
import stat
import threading

import numpy as np
import pytest

from scema_memory import NotFoundError
from scema_memory.embedding.embedder import unit
from scema_memory.recall.candidate import CandidateCache
from tests.support import Words, files_holding, ids, logs, python

CANARY = "canary7f3a"
SECRET = f"my password is {CANARY}"


def holds_bytes(root, needle):
    return any(needle in path.read_bytes() for path in root.glob("cache/*.sqlite*"))


@pytest.fixture
def filled(store):
    store.remember("innocent before", id="a")
    store.believe(SECRET, id="secret", subject=CANARY, tags=[CANARY], metadata={CANARY: CANARY})
    store.support("secret", evidence=CANARY)
    store.unrelate(store.relate("a", "secret", f"was {CANARY}").id)
    store.relate("a", "secret", CANARY, {"note": CANARY})
    store.relate("secret", "a", CANARY)
    store.recall(SECRET)
    store.believe(f"revised {CANARY}", id="secret", embedding=[0.5] * 256)
    store.believe("innocent after", id="b")
    store.scoped("other").believe("same id elsewhere", id="secret")
    store.recall(SECRET)
    return store


def test_erasure_leaves_no_byte_and_touches_no_other_line(filled, opened, root):
    other = opened()
    assert "secret" in ids(other.recall(SECRET))
    vector, before = unit(Words().embed_query(SECRET)).tobytes(), logs(root)
    assert files_holding(root, CANARY) and holds_bytes(root, vector)
    (root / "memory/semantic.jsonl.123.tmp").write_text(SECRET)
    filled.forget("secret")
    assert (shards := list(root.glob("index/*/semantic/replica-*")))
    report = filled.erase("secret")
    assert (report.memories, report.lines, report.untraced) == (1, 8, [])
    assert files_holding(root, CANARY) == [] and not holds_bytes(root, vector)
    assert not files_holding(root, base64.b64encode(np.full(9, 0.5, "f").tobytes()))
    assert not any(path.exists() for path in shards)
    for name, data in before.items():
        lines = data.splitlines(keepends=True)
        kept = [line for line in lines if b'"secret"' not in line or b"elsewhere" in line]
        assert logs(root)[name] == b"".join(kept)
    assert sorted(ids(other.recall(SECRET))) == ["a", "b"]
    assert other.scoped("other").get("secret").text == "same id elsewhere"
    with pytest.raises(NotFoundError):
        other.history("secret")
    assert other.verify().ok and files_holding(root, CANARY) == []


def test_erasing_a_namespace_spares_one_whose_name_begins_alike(store, root):
    for name in (CANARY, "canary"):
        store.scoped(name).decline("d", "h", f"by {name}", projected=1, reason="r", id="same")
        store.scoped(name).recall("by")
    assert store.erase_namespace(CANARY).memories == 1
    assert files_holding(root, CANARY) == []
    assert (store.namespaces(), store.scoped("canary").calibration().recorded) == (["canary"], 1)


def test_corrupt_lines_go_if_they_can_be_traced_and_are_reported_if_not(store, root):
    store.remember(SECRET, id="secret")
    line = logs(root)["episodic.jsonl"]
    with open(root / "memory/episodic.jsonl", "ab") as file:
        retried = line.replace(b'"id":"secret"', b'"id":"retry"')
        file.write(b"\n".join([line[:-20], b"whose is this?", retried[:-20]]))
    report = store.erase("secret")
    assert files_holding(root, CANARY) == []
    assert [(os.path.basename(c.file), c.line) for c in report.untraced] == [("episodic.jsonl", 1)]


def test_writers_at_the_same_moment_lose_nothing(opened, root):
    eraser, writer, written = opened(), opened(), []
    thread = threading.Thread(
        target=lambda: written.extend(writer.remember(f"kept {n}").id for n in range(150))
    )
    thread.start()
    while thread.is_alive():
        eraser.erase(eraser.remember(SECRET).id)
    assert sorted(written) == ids(eraser.records()) and len(written) == 150
    assert files_holding(root, CANARY) == []


@pytest.mark.parametrize("step", range(1, 6))
def test_after_a_kill_at_any_step_erasing_again_finishes(filled, root, step):
    filled.close()
    killed = python(
        """
import os, sys
from scema_memory import MemoryStore
from scema_memory.log import disk
left = [int(sys.argv[2])]
def mortal(function):
    def call(*arguments):
        left[0] -= 1
        return function(*arguments) if left[0] else os.kill(os.getpid(), 9)
    return call
disk.sync, disk.remove, os.replace = map(mortal, (disk.sync, disk.remove, os.replace))
MemoryStore(sys.argv[1]).erase("secret")
""",
        *(root, step),
    )
    assert killed.returncode == -9
    if "secret" in ids(filled.records()):
        filled.erase("secret")
    assert files_holding(root, CANARY) == []
    assert (ids(filled.records()), filled.verify().ok) == (["a", "b"], True)


def test_only_the_owner_can_read_what_we_create(opened, root):
    usual = os.umask(0)
    try:
        store = opened()
        store.remember("alpha", tags=["t"])
        store.erase(store.remember("beta").id)
        store.recall("alpha", tags=["t"])
        opened().rebuild()
        store.recall("alpha", since=0)
        loose = [p for p in (root, *root.rglob("*")) if stat.S_IMODE(p.stat().st_mode) & 0o077]
    finally:
        os.umask(usual)
    assert loose == []


def test_a_corrupt_line_of_the_crates_belongs_to_the_default_namespace(crate, store):
    before = logs(crate)
    with pytest.raises(NotFoundError):
        store.scoped("alice").erase("9c1d")
    assert logs(crate) == before and store.erase("9c1d").lines == 1


def test_an_erasure_by_another_just_as_a_search_begins_hides_nothing_else(opened, monkeypatch):
    store, eraser, refresh = opened(), opened(), CandidateCache.refreshed
    store.remember("first", id="first", tags=["f"])
    store.recall("first", tags=["f"])
    store.remember("second", id="second", tags=["t"])

    def overtaken(cache, current):
        monkeypatch.setattr(CandidateCache, "refreshed", refresh)
        eraser.erase("first")  # the second moves up a line
        return refresh(cache, current)

    monkeypatch.setattr(CandidateCache, "refreshed", overtaken)
    assert ids(store.recall("second", tags=["t"])) == ["second"]


def test_several_are_erased_in_one_pass_or_none_is(store):
    store.remember_many({"id": f"m{n}", "text": f"secret{n} word"} for n in range(5))
    store.sync()
    with pytest.raises(NotFoundError, match="'missing'"):
        store.erase("m0", "missing")
    assert store.erase("m0", "m1", "m2").memories == 3
    assert [bool(files_holding(store.root, f"secret{n}")) for n in range(5)] == [0, 0, 0, 1, 1]
    assert sorted(ids(store.recall("word"))) == ["m3", "m4"] and store.verify().ok


def test_an_export_goes_on_through_anothers_erasure(store):
    alice, bob = store.scoped("alice"), store.scoped("bob")
    alice.remember("first in the log", id="a")
    bob.remember_many({"text": f"note {n}"} for n in range(50))
    whole, lines = list(bob.export()), bob.export()
    first = next(lines)
    alice.erase("a")
    assert [first, *lines] == whole
