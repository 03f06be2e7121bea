"""Kills processes at random while they write, recall, rebuild and erase on one root.

After every kill it checks that each acknowledged write is in the log exactly once, and that
`verify` is clean, while the other processes go on working.
"""

import argparse
import json
import logging
import multiprocessing
import os
import random
import tempfile
import time
import zlib
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from scema_memory import MemoryStore

KILLS_A_STORE = 25  # then a fresh one, so that `verify` stays quick


class Hashed:
    """A model that takes no time, so that the kills land in our code."""

    def embed_query(self, text: str) -> list[float]:
        slots = {zlib.crc32(word.encode()) % 128 for word in text.split()}
        return [float(slot in slots) for slot in range(128)]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def work(root: Path, journal: Path, name: str) -> None:
    chance, store = random.Random(name), MemoryStore(root, model=Hashed())
    acknowledged = os.open(journal, os.O_WRONLY | os.O_APPEND)
    for n in count():
        id, dice = f"{name}-{n}", chance.random()
        if dice < 0.45:
            done = [chance.choice([store.remember, store.believe])(f"note {id}", id=id).id]
        elif dice < 0.7:
            store.reinforce("shared", True, evidence=id)
            done = [id]
        elif dice < 0.76:
            rows = [{"id": f"{id}-{row}", "text": f"row {id}-{row}"} for row in range(10)]
            done = [record.id for record in store.remember_many(rows)]
        elif dice < 0.96:
            store.believe(f"fresh {id}", id=id, tags=[id])
            found = store.recall(f"fresh {id}", tags=[id])
            done = [id] if [hit.id for hit in found] == [id] else [f"stale:{id}"]
        elif dice < 0.98:
            store.rebuild()
            done = []
        else:
            store.erase(store.believe(f"secret-{id}-secret").id)
            done = [f"erased:secret-{id}-secret"]
        os.write(acknowledged, "".join(f"{entry}\n" for entry in done).encode())


def check(store: MemoryStore, journal: Path, report: Counter[str]) -> int:
    acknowledged = journal.read_text().split("\n")[:-1]
    data = b"\n".join(path.read_bytes() for path in store.root.glob("memory/*.jsonl"))
    written: Counter[str] = Counter()
    for raw in data.splitlines():
        with suppress(ValueError):
            line = json.loads(raw)
            written[line["body"]["evidence"] if "success" in line["body"] else line["id"]] += 1
    report["duplicated"] += sum(times > 1 for times in written.values())
    for entry in acknowledged:
        label, _, id = entry.rpartition(":")
        report["lost"] += not label and id not in written
        report["stale recalls"] += label == "stale"
        report["erased but present"] += label == "erased" and id.encode() in data
    mismatches = store.verify().mismatches
    report["verify failed"] += bool(mismatches)
    report.update(mismatches)
    return len(acknowledged)


def soak(kills: int, processes: int = 4, seed: int = 0) -> Counter[str]:
    chance, report = random.Random(seed), Counter[str]()
    names, fork = (f"w{n}" for n in count()), multiprocessing.get_context("fork")
    while report["kills"] < kills:
        with (
            tempfile.TemporaryDirectory() as folder,
            MemoryStore(Path(folder, "root"), model=Hashed()) as store,
        ):
            journal = Path(folder, "acknowledged")
            journal.touch()
            store.learn("shared", ["step"], id="shared")
            workers = []
            for _ in range(min(KILLS_A_STORE, kills - report["kills"])):
                while len(workers) < processes:
                    workers.append(
                        fork.Process(target=work, args=(store.root, journal, next(names)))
                    )
                    workers[-1].start()
                time.sleep(chance.uniform(0, 0.15))
                stop(workers.pop(chance.randrange(processes)), report)
                report["kills"] += 1
                check(store, journal, report)
            for worker in workers:
                stop(worker, report)
            report["acknowledged"] += check(store, journal, report)
    return report


def stop(worker: multiprocessing.Process, report: Counter[str]) -> None:
    worker.kill()
    worker.join()
    report["crashed by themselves"] += worker.exitcode != -9


def faults(report: Counter[str]) -> dict[str, int]:
    return {k: n for k, n in report.items() if n and k not in ("kills", "acknowledged")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    logging.getLogger("scema_memory").setLevel(logging.ERROR)  # healing is expected here
    outcome = soak(**vars(parser.parse_args()))
    print(json.dumps(outcome, indent=2))
    raise SystemExit(bool(faults(outcome)))
