"""A Qdrant server beside the embedded engine, and beside mem0 on the same server.

It starts a node of its own (see scripts/nodes.py). Run it from the project's root, with
PYTHONPATH=. and, for mem0, in the peers' environment.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

from labelled import load, table
from synthetic import NOW, Corpus
from timing import each

from scema_memory import MemoryStore
from scripts.nodes import Node, nodes

CALLERS = 16
Row = Callable[..., None]


def four_kinds(row: Row, node: Node, corpus: Corpus, folder: Path) -> None:
    with MemoryStore(folder) as embedded, MemoryStore(folder, qdrant_url=node.url) as server:
        texts = iter(corpus.sentences)
        embedded.remember_many({"text": next(texts)} for _ in range(1000))
        for n in range(100):
            embedded.believe(next(texts))
            embedded.learn(next(texts), [next(texts)])
            embedded.decline(str(n), "h", next(texts), projected=0.5, reason="outranked")
        for store in (embedded, server):
            store.sync()
        pairs = [
            [each(s.recall, [q])[0] for s in (embedded, server)] for q in corpus.questions[:400]
        ]
        near, far = (median(column) for column in zip(*pairs, strict=True))
        row("recall over four kinds", f"{far:.1f} ms, {far / near:.1f}x the embedded {near:.1f}")


def large(row: Row, node: Node, corpus: Corpus, root: Path) -> None:
    def top_tens(store: MemoryStore) -> list[set[str]]:
        return [{hit.id for hit in store.recall(q, now=NOW)} for q in corpus.questions[:200]]

    with MemoryStore(root) as embedded:
        seconds = embedded.rebuild().seconds
        embedded.sync()
        wanted = top_tens(embedded)
    with MemoryStore(root, qdrant_url=node.url) as server:
        taken = server.rebuild().seconds
        row("rebuild", f"{taken:.0f} s, {taken / seconds:.1f}x the embedded {seconds:.0f}")
    for quantization in ("binary", "int8"):
        for name in node.collections():
            node.call("DELETE", f"/collections/{name}")
        with MemoryStore(root, qdrant_url=node.url, qdrant_quantization=quantization) as server:
            server.rebuild()
            while any(
                node.call("GET", f"/collections/{c}")["status"] != "green"
                for c in node.collections()
            ):
                time.sleep(1)
            started, found = time.perf_counter(), top_tens(server)
            ms = 1000 * (time.perf_counter() - started) / len(found)
            kept = mean(len(a & b) / len(b) for a, b in zip(found, wanted, strict=True))
            row(f"quantization {quantization}", f"{kept:.3f} of the embedded top ten, {ms:.0f} ms")


def beside_mem0(row: Row, node: Node, data: Path, folder: Path) -> None:
    import peers

    labelled = load(data / "locomo")[0]
    questions = [question["query"] for question in labelled.questions]
    for name, system in (("scema-memory", peers.scema), ("mem0", peers.mem0)):
        ask = system(Path(tempfile.mkdtemp(dir=folder)), labelled, url=node.url)()
        ask("warm up")
        with ThreadPoolExecutor(CALLERS) as pool:
            started = time.perf_counter()
            answered = sum(map(bool, pool.map(ask, 4 * questions)))
        row(
            f"{name}, {CALLERS} callers",
            f"{answered / (time.perf_counter() - started):.0f} recalls/s",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", type=Path, help="a store that scale.py has made")
    parser.add_argument("--mem0", action="store_true")
    given = parser.parse_args()
    row, corpus = table(["Work", "On a server"]), Corpus(given.data)
    with nodes() as [node], tempfile.TemporaryDirectory() as scratch:
        four_kinds(row, node, corpus, Path(scratch, "kinds"))
        if given.mem0:
            beside_mem0(row, node, given.data, Path(scratch))
        if given.large:
            large(row, node, corpus, given.large)
