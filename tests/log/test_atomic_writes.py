"""A write of several lines is whole or absent, whatever stops it."""

import errno
import json
import os

import pytest

from scema_memory import StorageError
from scema_memory.log.files import Log
from tests.support import ids, logs, python

WRITES = {
    "supersede": 'store.believe("new", id="new", supersedes="old")',
    "batch": 'store.remember_many({"text": f"row {n}"} for n in range(2500))',
}
KILLED_AT_A_SYNC = """
import os, sys
from scema_memory import MemoryStore
store, left, sync = MemoryStore(sys.argv[1], dimension=2), [int(sys.argv[2])], os.fsync
store.get("old")
def mortal(descriptor):
    left[0] -= 1
    return sync(descriptor) if left[0] else os.kill(os.getpid(), 9)
os.fsync = mortal
"""


@pytest.fixture
def store(opened):
    store = opened(dimension=2)
    store.remember("old", id="old")
    store.believe("other", id="other")
    return store


@pytest.mark.parametrize("write", WRITES)
def test_a_failure_at_any_sync_leaves_nothing(store, root, monkeypatch, write):
    before, real = logs(root), os.fsync
    for failing in range(99):
        calls = iter(range(999))

        def flaky(descriptor, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.EIO, "Input/output error")
            real(descriptor)

        monkeypatch.setattr(os, "fsync", flaky)
        try:
            exec(WRITES[write], {"store": store})
            break
        except StorageError:
            assert logs(root) == before and sorted(ids(store.recall())) == ["old", "other"]
    assert failing >= 4 and store.stats().total == {"supersede": 3, "batch": 2502}[write]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("sync", [1, 3, 4])
@pytest.mark.parametrize("torn", [False, True])
def test_a_kill_or_a_power_cut_leaves_nothing(store, opened, root, write, sync, torn):
    before = logs(root)
    assert python(KILLED_AT_A_SYNC + WRITES[write], root, sync).returncode == -9
    for name, data in logs(root).items():
        if torn and data != before[name]:
            os.truncate(root / "memory" / name, len(data) - 9)
    for handle in (store, opened(dimension=2)):
        assert sorted(ids(handle.recall())) == ["old", "other"]
    assert logs(root) == before and store.verify().ok


def test_what_the_crate_adds_after_the_kill_is_kept(store, opened, root):
    python(KILLED_AT_A_SYNC + WRITES["supersede"], root, 4)
    line = {"id": "theirs", "kind": "semantic", "at": 1, "body": {"body": "belief", "claim": "c"}}
    with open(root / "memory/semantic.jsonl", "a") as log:
        print(json.dumps(line), file=log)
    assert sorted(ids(opened(dimension=2).recall())) == ["old", "other", "theirs"]


def test_a_reader_neither_waits_for_a_batch_nor_sees_part_of_it(store, opened):
    reader, seen = opened(dimension=2), []
    reader.get("old")
    rows = ({"text": f"row {n}"} for n in range(5000))
    store.remember_many(rows, progress=lambda *_: seen.append(reader.stats().total))
    assert (set(seen), reader.stats().total) == ({2}, 5002)


def test_a_failed_write_takes_out_only_its_own_lines(tmp_path):
    log = Log(tmp_path)

    def work(append):
        append([("episodic", b'{"ours": 1}\n')], False)
        with open(tmp_path / "episodic.jsonl", "ab") as file:
            file.write(b'{"theirs": 1}\n')
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        log.write(work)
    assert (tmp_path / "episodic.jsonl").read_bytes() == b'{"theirs": 1}\n'
