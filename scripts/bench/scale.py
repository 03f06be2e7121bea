"""Every verb of the library on a store of a given size. The store is kept for interfaces.py."""

import argparse
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import qdrant_edge
from labelled import table
from synthetic import NOW, SPAN, Corpus
from timing import bulk, each, heap, typical

from scema_memory import MemoryStore
from scema_memory.index.embedded import searches

FILTERS = {
    "recall": {},
    "recall, tag (10% match)": {"tags": ["tenth3"]},
    "recall, source (2%)": {"source": "agent7"},
    "recall, metadata range (5%)": {"where": {"priority": {"$gte": 95}}},
    "recall, since (4%)": {"since": NOW - SPAN // 25},
    "recall, as_of (50%)": {"as_of": NOW - SPAN // 2},
}
SMALL = 1000
Row = Callable[..., None]


def exact_search() -> AbstractContextManager[object]:
    exact = qdrant_edge.SearchParams(exact=True)
    return patch.object(searches, "_params", lambda *_: exact)


def recalls(row: Row, handles: list[MemoryStore], small: MemoryStore, questions: list[str]) -> None:
    """No store is asked a question twice while timed, so none has its candidates at hand."""
    for number, (name, filters) in enumerate(FILTERS.items()):

        def ask(n: int, stores: list[MemoryStore] = handles, filters: dict = filters) -> set[str]:
            hits = stores[n % len(stores)].recall(questions[n], now=NOW, **filters)
            return {hit.id for hit in hits}

        asked, times, usual = range(300 * number, 300 * number + 300), [], []
        for start in range(0, 300, 30):  # in turn, so that a noisy moment hits both alike
            times += each(ask, asked[start : start + 30])
            usual += each(lambda n: ask(n, [small]), asked[start : start + 30])
        found = [ask(n) for n in asked[:100]]
        with exact_search():
            exact = [ask(n) for n in asked[:100]]
        same = mean(len(a & b) / len(b) if b else not a for a, b in zip(found, exact, strict=True))
        ratio = f"{median(times) / median(usual):.1f}x its time at {SMALL:,}"
        row(name, f"{median(times):.2f} ms, {ratio}, {same:.1%} of exact")
    store = handles[0]
    row("context", typical(lambda q: store.context(q, max_tokens=1000), questions[1800:2000]))
    row("brief", typical(lambda _: store.brief(), range(20)))
    row("listing", typical(lambda _: store.recall(), range(100)))
    row("stats", typical(lambda _: store.stats(), range(5)))
    row("heap while recalling", f"{heap()} MB")


def writes(row: Row, store: MemoryStore, texts: list[str]) -> None:
    with open(store.root / "probe", "wb", buffering=0) as file:
        row("a bare append and sync", typical(lambda _: (file.write(b"x"), os.fsync(file)), texts))
    (store.root / "probe").unlink()
    embedder = store._setup.embedder()
    row("embedding one memory", typical(lambda text: embedder.embed([text]), texts))
    ids: list[str] = []
    times = each(lambda text: ids.append(store.remember(text).id), texts)
    row("remember", f"{median(times):.2f} ms; {mean(times):.2f} ms with its share of indexing")
    procedure, belief = store.learn("restart", ["stop", "start"]), store.believe("it is up")
    row("reinforce", typical(lambda _: store.reinforce(procedure.id, True), texts))
    row("support", typical(lambda _: store.support(belief.id), texts))
    row("get", typical(store.get, ids))
    row("history", typical(store.history, ids))
    row("update", typical(lambda id: store.update(id, tags=["seen"]), ids))
    row("relate", typical(lambda id: store.relate(id, belief.id, "about"), ids))
    row("set_ttl", typical(lambda id: store.set_ttl(id, 3600), ids))
    row("decline", typical(lambda id: store.decline(id, "h", "no", projected=1, reason="r"), ids))
    row("resolve", typical(lambda id: store.resolve(id, "h", 0.5), ids))
    row("calibration", typical(lambda _: store.calibration(), range(10)))
    row("forget", typical(store.forget, ids))


def grow(row: Row, store: MemoryStore, corpus: Corpus, count: int) -> None:
    """One write at a time with a recall now and then, while the index looks after itself."""
    times: list[float] = []
    for n, memory in enumerate(corpus.rows(count, seed=int(time.time()))):
        times += each(store.remember, [memory["text"]])
        if n % 20 == 0:
            times += each(store.recall, [corpus.questions[n // 20 % 2000]])
    row(f"{count:,} more, one at a time", f"{median(times):.2f} ms, slowest {max(times):.0f} ms")
    row("recall after those", typical(store.recall, corpus.questions[2000:]))


BULK: dict[str, Callable[[MemoryStore], object]] = {
    "import, vectors cached": lambda store: store.import_file(store.root.with_suffix(".jsonl")),
    "rebuild, until searchable": MemoryStore.rebuild,
    "building HNSW after it": MemoryStore.sync,
    "export": lambda store: deque(store.export(all_namespaces=True), maxlen=0),
    "verify": lambda store: store.verify().ok or sys.exit("verify failed"),
}


def bulk_work(name: str, root: Path, size: int) -> str:
    with MemoryStore(root) as store:
        return bulk(lambda: BULK[name](store), size)


def main(data: Path, root: Path, size: int, namespaces: int, more: int) -> None:
    corpus, row = Corpus(data), table(["Work", f"{size:,} memories"])
    if not root.exists():
        file = corpus.prepare(root, size, namespaces)
        for name in BULK:  # each in a process of its own, for the sake of the heap's figure
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                row(name, process.submit(bulk_work, name, root, size).result())
        file.unlink()
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(Path(folder, "small")) as small,
        MemoryStore(root) as store,
    ):
        small.import_file(corpus.prepare(small.root, SMALL, 1))
        store.sync()
        handles = [store.scoped(name) for name in store.namespaces()]
        recalls(row, handles, small, corpus.questions)
        writes(row, handles[0], [m["text"] for m in corpus.rows(200, seed=int(time.time()))])
        if more:
            grow(row, handles[0], corpus, more)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("root", type=Path, help="made if it does not exist")
    parser.add_argument("size", type=int)
    parser.add_argument("--namespaces", type=int, default=1)
    parser.add_argument("--grow", dest="more", type=int, default=0)
    main(**vars(parser.parse_args()))
