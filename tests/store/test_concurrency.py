import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from scema_memory import MemoryStore
from scema_memory.log.disk import FolderLock
from scripts import soak
from tests.support import Words, ids, logs


def write_and_recall(store, name):
    for n in range(10):
        store.reinforce("p", True)
        id = store.remember(f"note {name} {n}", tags=[f"{name}-{n}"]).id
        assert ids(store.recall("note", tags=[f"{name}-{n}"])) == [id]


def in_own_store(root, name):
    with MemoryStore(root, model=Words()) as store:
        write_and_recall(store, name)


def test_twenty_threads_on_two_handles_lose_no_update(opened):
    stores = [opened(), opened()]
    stores[0].learn("p", [], id="p")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: write_and_recall(stores[n % 2], n), range(20)))
    assert (stores[0].get("p").body.successes, stores[1].stats().total) == (200, 201)
    assert stores[0].verify().ok


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_processes_share_a_root_and_a_forked_child_may_use_its_parents_handle(opened, method):
    store = opened(model=None) if method == "fork" else opened()
    store.learn("p", [], id="p")
    store.recall("warm")
    work = (write_and_recall, store) if method == "fork" else (in_own_store, store.root)
    process = multiprocessing.get_context(method).Process
    children = [process(target=work[0], args=(work[1], n)) for n in range(3)]
    for child in children:
        child.start()
    write_and_recall(store, "parent")
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert (store.get("p").body.successes, len(store.recall("note", k=99))) == (40, 41)
    assert store.verify().ok


def test_idle_replicas_are_reused_and_extra_ones_removed(opened, root):
    stores = [opened() for _ in range(4)]
    stores[0].remember("alpha")
    for store in stores:
        store.recall("alpha")
    replicas = set(root.glob("index/*/episodic/replica-*"))
    assert len(replicas) == 4
    for store in stores:
        store.close()
    opened().recall("alpha")
    left = set(root.glob("index/*/episodic/replica-*"))
    assert len(left) == 2 and left < replicas


def test_a_reader_waits_out_a_live_writers_half_line(opened, root):
    store, seen = opened(), []
    store.remember("first", id="a")
    line = logs(root)["episodic.jsonl"].replace(b'"a"', b'"b"')
    reader = threading.Thread(target=lambda: seen.append(store.stats()))
    with FolderLock(root / "memory"), open(root / "memory/episodic.jsonl", "ab", 0) as file:
        file.write(line[:40])
        reader.start()
        reader.join(0.2)
        file.write(line[40:])
    reader.join()
    assert (seen[0].total, seen[0].corrupt_lines) == (2, 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_at_random_moments_lose_and_duplicate_nothing():
    report = soak.kill(20)
    assert report["acknowledged"] > 20
    assert soak.faults(report) == {}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_interrupts_at_random_moments_leave_nothing_by_half_and_no_lock_held():
    report = soak.interrupt(150)
    assert report["acknowledged"] > 20
    assert soak.faults(report) == {}


def test_the_past_stands_still_while_others_write(opened, clock):
    reader, writer = opened(), opened()
    written, then = writer.remember_many({"text": f"thing {n}"} for n in range(150)), clock.now
    clock.now += 10
    with ThreadPoolExecutor(1) as pool:
        updating = pool.submit(lambda: [writer.update(r.id, tags=["new"]) for r in written])
        while not updating.done():
            assert {len(reader.recall(q, k=999, as_of=then)) for q in (None, "thing")} == {150}
