"""Recall and the bulk verbs on a store of a given size. The store is kept for interfaces.py."""

import argparse
import random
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
from scema_memory.text.passages import passages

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


def long_requests(row: Row, store: MemoryStore, corpus: Corpus) -> None:
    """What a request of 300 words costs beyond a short question, and what its embedding does."""
    chance, embedder = random.Random(2), store._setup.embedder()
    long = [
        " ".join(" ".join(chance.sample(corpus.sentences, 40)).split()[:300]) for _ in range(60)
    ]

    def extra(work: Callable[[str], object]) -> float:
        return median(each(work, long)) - median(each(work, corpus.questions[2300:2360]))

    model = extra(lambda text: list(map(embedder.embed_query, passages(text))))
    whole = extra(lambda text: store.context(text, max_tokens=1000))
    row("context of 300 words", f"{whole:.0f} ms more, of which the model takes {model:.0f}")


def before_the_graph(
    row: Row, store: MemoryStore, small: MemoryStore, questions: list[str]
) -> None:
    store.rebuild()
    pairs = [[each(one.recall, [q])[0] for one in (store, small)] for q in questions[2100:2300]]
    large, usual = (median(column) for column in zip(*pairs, strict=True))
    row(
        "recall just after a rebuild", f"{large:.2f} ms, {large / usual:.1f}x its time at {SMALL:,}"
    )
    store.sync()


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
    "snapshot": MemoryStore.snapshot,
    "erase": lambda store: store.erase(store.remember("to be erased").id),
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
        long_requests(row, handles[0], corpus)
        before_the_graph(row, store, small, corpus.questions)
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
