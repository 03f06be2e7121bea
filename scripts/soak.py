"""Kills, interrupts and failing I/O at random moments, while processes work on one root.

After every kill it checks that each acknowledged write is in the log exactly once, that no write is
there by half, and that `verify` is clean, while the other processes go on working. After every
interrupt it also checks that no lock is held and that the handle still works. With --cluster the
index is on three Qdrant nodes, one of which is killed now and then (see nodes.py).
"""

import argparse
import errno
import fcntl
import json
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

from scema_memory import Belief, MemoryRecord, MemoryStore, StorageError

KILLS_A_STORE, INTERRUPTS_A_STORE = 25, 250  # then a fresh one, so that `verify` stays quick
BATCH = 10
TALLIES = ("kills", "nodes killed", "interrupts", "acknowledged", "failed I/O")


class Hashed:
    """A model that takes no time, so that the kills land in our code."""

    def embed_query(self, text: str) -> list[float]:
        slots = {zlib.crc32(word.encode()) % 128 for word in text.split()}
        return [float(slot in slots) for slot in range(128)]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


@contextmanager
def failing_io(nth: int) -> Iterator[None]:
    """The nth call that changes a file fails."""
    calls = count()

    def flaky(real: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object, **options: object) -> object:
            if next(calls) == nth:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments, **options)

        return call

    with ExitStack() as stack:
        for name in ("write", "fsync", "unlink", "replace", "rename", "mkdir"):
            stack.enter_context(patch.object(os, name, flaky(getattr(os, name))))
        yield


def is_locked(root: Path) -> bool:
    descriptor = os.open(root / "memory", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)


def one_step(store: MemoryStore, id: str, dice: float) -> list[str]:
    """Returns what was acknowledged."""
    if dice < 0.25:
        return [store.remember(f"note {id}", id=id).id]
    if dice < 0.45:
        store.reinforce("shared", True, evidence=id)
        return [id]
    if dice < 0.6:  # each of these two spans two logs
        older = store.remember(f"older {id}", id=f"{id}-older")
        return [older.id, store.believe(f"newer {id}", id=id, supersedes=older.id).id]
    if dice < 0.7:
        belief = MemoryRecord(id=f"{id}-row0", kind="semantic", at=0, body=Belief(claim=id))
        rows = [{"id": f"{id}-row{n}", "text": f"row {id}"} for n in range(1, BATCH)]
        return [record.id for record in store.remember_many([belief, *rows])]
    if dice < 0.76:
        store.recall(k=50), store.history("shared"), store.stats(), next(store.export())
        store.recall("note", as_of=store.now() - 1)
        return []
    if dice < 0.96:
        store.believe(f"fresh {id}", id=id, tags=[id])
        found = store.recall(f"fresh {id}", tags=[id])
        return [id] if [hit.id for hit in found] == [id] else [f"stale:{id}"]
    if dice < 0.98:
        store.rebuild()
        return []
    store.erase(store.believe(f"secret-{id}-secret").id)
    return [f"erased:secret-{id}-secret"]


def work(root: Path, journal: Path, name: str) -> None:
    chance, store = random.Random(name), MemoryStore(root, model=Hashed())
    acknowledged = os.open(journal, os.O_WRONLY | os.O_APPEND)
    for n in count():
        try:
            with failing_io(chance.randrange(60)):
                done = one_step(store, f"{name}-{n}", chance.random())
        except StorageError as error:
            if "Input/output" not in str(error) and "erased from" not in str(error):
                raise
            done = ["failed:"]
        os.write(acknowledged, "".join(f"{entry}\n" for entry in done).encode())


def check(store: MemoryStore, acknowledged: list[str], report: Counter[str]) -> None:
    with store._live.locked():
        data = b"\n".join(path.read_bytes() for path in store.root.glob("memory/*.jsonl"))
    written, retired, superseded = Counter[str](), set(), set()
    for raw in data.splitlines():
        with suppress(ValueError):
            line = json.loads(raw)
            superseded.add(line.get("supersedes"))
            if line["body"]["body"] == "supersession":
                retired.add(line["id"])
            else:
                written[line["body"]["evidence"] if "success" in line["body"] else line["id"]] += 1
    batches = Counter(id.rpartition("-row")[0] for id in written if "-row" in id)
    report["half applied"] += len(retired ^ (superseded - {None}))
    report["half applied"] += sum(rows != BATCH for rows in batches.values())
    report["duplicated"] += sum(times > 1 for times in written.values())
    for entry in acknowledged:
        label, _, id = entry.rpartition(":")
        report["lost"] += not label and id not in written
        report["stale recalls"] += label == "stale"
        report["erased but present"] += label == "erased" and id.encode() in data
    mismatches = store.verify().mismatches
    report["verify failed"] += bool(mismatches)
    report.update(mismatches)


@contextmanager
def fresh_store() -> Iterator[MemoryStore]:
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(Path(folder, "root"), model=Hashed()) as store,
    ):
        store.learn("shared", ["step"], id="shared")
        yield store


def kill(
    kills: int, processes: int = 4, seed: int = 0, between: Callable[[], object] = lambda: None
) -> Counter[str]:
    chance, report = random.Random(seed), Counter[str]()
    names, fork = (f"w{n}" for n in count()), multiprocessing.get_context("fork")
    while report["kills"] < kills:
        with fresh_store() as store:
            (journal := store.root.with_name("acknowledged")).touch()
            workers = []
            for _ in range(min(KILLS_A_STORE, kills - report["kills"])):
                while len(workers) < processes:
                    workers.append(
                        fork.Process(target=work, args=(store.root, journal, next(names)))
                    )
                    workers[-1].start()
                between()
                time.sleep(chance.uniform(0, 0.15))
                stop(workers.pop(chance.randrange(processes)), report)
                report["kills"] += 1
                check(store, journal.read_text().split("\n")[:-1], report)
            for worker in workers:
                stop(worker, report)
            check(store, entries := journal.read_text().split("\n")[:-1], report)
            report["failed I/O"] += entries.count("failed:")
            report["acknowledged"] += len(entries) - entries.count("failed:")
    return report


def kill_on_a_cluster(kills: int, processes: int, seed: int) -> Counter[str]:
    """At most one node is down at a time."""
    from nodes import nodes, wait_until_whole

    chance, down, report = random.Random(seed), [], Counter[str]()

    def upset() -> None:
        time.sleep(1)  # for the workers, which are slower here
        if chance.random() > 0.3:
            return
        if down:
            down.pop().start()
            wait_until_whole(cluster)
        else:
            down.append(chance.choice(cluster))
            down[0].kill()
            report["nodes killed"] += 1

    with nodes(3) as cluster:
        urls = ",".join(node.url for node in cluster)
        settings = {"URL": urls, "SHARDS": "3", "REPLICAS": "2", "DEADLINE": "60"}
        with patch.dict(os.environ, {f"SCEMA_QDRANT_{k}": v for k, v in settings.items()}):
            report.update(kill(kills, processes, seed, upset))
    return report


def stop(worker: multiprocessing.Process, report: Counter[str]) -> None:
    worker.kill()
    worker.join()
    report["crashed by themselves"] += worker.exitcode != -9


def interrupt(interrupts: int, seed: int = 0) -> Counter[str]:
    """With real signals. Each traceback is kept, as a REPL would keep it."""
    chance, report, names = random.Random(seed), Counter[str](), map(str, count())
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    while report["interrupts"] < interrupts:
        with fresh_store() as store:
            acknowledged, kept = [], []
            while len(kept) < min(INTERRUPTS_A_STORE, interrupts - report["interrupts"]):
                try:
                    try:
                        signal.setitimer(signal.ITIMER_REAL, 10 ** chance.uniform(-4.5, -0.5))
                        done = one_step(store, next(names), chance.random())
                    finally:
                        signal.setitimer(signal.ITIMER_REAL, 0)
                    acknowledged += done
                except KeyboardInterrupt as error:
                    kept.append(error)
                    # Our own background thread may hold the lock, but only for a moment.
                    tries = (is_locked(store.root) and not time.sleep(0.02) for _ in range(100))
                    report["lock left held"] += all(tries)
                    store.stats()
            check(store, acknowledged, report)
            report["interrupts"] += len(kept)
            report["acknowledged"] += len(acknowledged)
    return report


def faults(report: Counter[str]) -> dict[str, int]:
    return {name: n for name, n in report.items() if n and name not in TALLIES}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--interrupts", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cluster", action="store_true")
    given = parser.parse_args()
    logging.getLogger("scema_memory").setLevel(logging.ERROR)  # healing is expected here
    sys.unraisablehook = lambda _: None  # an interrupt inside a finaliser, which Python drops
    outcome = (kill_on_a_cluster if given.cluster else kill)(
        given.kills, given.processes, given.seed
    )
    outcome.update(interrupt(given.interrupts, given.seed))
    print(json.dumps(outcome, indent=2))
    raise SystemExit(bool(faults(outcome)))
