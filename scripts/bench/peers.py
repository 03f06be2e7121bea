"""Recall, ingest rate and latency beside VelesDB and mem0, in one run.

All use all-MiniLM-L6-v2 and no LLM. Each file gets a fresh store of each system in turn, so that a
noisy moment hits all alike. Models are loaded before the clock starts; making the store is timed.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import mean, median

os.environ |= {"MEM0_TELEMETRY": "False", "VELESDB_NO_UPDATE_CHECK": "1"}

import velesdb
from chart import bars
from fastembed import SparseTextEmbedding
from labelled import Labelled, current_first, load, share_found, table
from mem0 import Memory
from qdrant_client import QdrantClient
from sentence_transformers import SentenceTransformer

from scema_memory import MemoryStore
from scema_memory.embedding.minilm import MiniLM

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
STOP_WORDS = "a an and are as at be by did do does for from has have in is it of on or that the to"

Ask = Callable[[str], list[str]]
Ingest = Callable[[], Ask]


@cache
def sentence_model() -> SentenceTransformer:
    model = SentenceTransformer(MODEL, device="cpu")
    model.encode(["warm up"])
    return model


def texts_of(labelled: Labelled) -> list[str]:
    """The peers have no field for a speaker, so it goes in front of the text."""
    return [": ".join(filter(None, [m.get("source"), m["text"]])) for m in labelled.memories]


def scema(
    folder: Path, labelled: Labelled, *, through_context: bool = False, url: str | None = None
) -> Ingest:
    store, now = MemoryStore(folder, qdrant_url=url), labelled.now
    store.sync()

    def ingest() -> Ask:
        store.remember_many(labelled.memories)
        store.sync()
        if through_context:
            budget = {"k": 10, "max_tokens": 100_000}
            return lambda query: [hit.id for hit in store.context(query, now=now, **budget).hits]
        return lambda query: [hit.id for hit in store.recall(query, now=now)]

    return ingest


def veles(folder: Path, labelled: Labelled, *, ours: bool = False) -> Ingest:
    if ours:
        (embedder := MiniLM()).load()
        many = lambda texts: [found.vector for found in embedder.embed(texts)]  # noqa: E731
        one = lambda text: embedder.embed_query(text).vector  # noqa: E731
    else:
        many = one = sentence_model().encode

    def ingest() -> Ask:
        collection = velesdb.Database(str(folder)).create_collection("memories", dimension=384)
        texts = texts_of(labelled)
        collection.upsert(
            [
                {"id": number, "vector": vector.tolist(), "payload": {"text": text}}
                for number, (text, vector) in enumerate(zip(texts, many(texts), strict=True))
            ]
        )
        collection.flush()
        return lambda query: [
            labelled.memories[found["id"]]["id"]
            for found in collection.hybrid_search(one(query).tolist(), query, top_k=10)
        ]

    return ingest


def mem0(folder: Path, labelled: Labelled, *, url: str | None = None) -> Ingest:
    store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": 384}
    if url:
        store = {"client": QdrantClient(url), "embedding_model_dims": 384}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            "history_db_path": str(folder / "history.db"),
        }
    )
    # Its BM25 model is only a list of stop words. Without one it goes dense-only and says nothing.
    (folder / "english.txt").write_text("\n".join(STOP_WORDS.split()))
    bm25 = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder))
    memory.vector_store._bm25_encoder = bm25

    def ingest() -> Ask:
        for row, text in zip(labelled.memories, texts_of(labelled), strict=True):
            memory.add(text, user_id="user", infer=False, metadata={"row": row["id"]})
        return lambda query: [
            found["metadata"]["row"]
            for found in memory.search(query, filters={"user_id": "user"}, top_k=10)["results"]
        ]

    return ingest


SYSTEMS: dict[str, Callable[[Path, Labelled], Ingest]] = {
    "scema-memory": scema,
    "scema-memory, context": lambda folder, labelled: scema(folder, labelled, through_context=True),
    "VelesDB": veles,
    "mem0": mem0,
    "VelesDB with our embedder": lambda folder, labelled: veles(folder, labelled, ours=True),
}


def main(files: list[Labelled], names: list[str], scratch: Path, chart: Path | None) -> None:
    ingesting, latencies, shares = defaultdict(float), defaultdict(list), defaultdict(list)
    current: dict[str, list[bool]] = defaultdict(list)
    (embedder := MiniLM()).load()
    for labelled in files:
        started = time.perf_counter()
        embedder.embed([memory["text"] for memory in labelled.memories])
        ingesting["embedder"] += time.perf_counter() - started
        for name in names:
            ingest = SYSTEMS[name](Path(tempfile.mkdtemp(dir=scratch)), labelled)
            started = time.perf_counter()
            ask = ingest()
            ingesting[name] += time.perf_counter() - started
            ask("warm up")
            for question in labelled.questions:
                started = time.perf_counter()
                ids = ask(question["query"])
                latencies[name].append(1000 * (time.perf_counter() - started))
                shares[name].append(share_found(question, ids))
                if "stale" in question:
                    current[name].append(current_first(question, ids))
            del ingest, ask
    count = sum(len(labelled.memories) for labelled in files)
    row = table(["System", "recall@10", "ingest, memories/s", "recall, median ms", "p99 ms"])
    for name in names:
        times = sorted(latencies[name])
        speeds = f"{median(times):.2f}", f"{times[len(times) * 99 // 100]:.2f}"
        row(name, mean(shares[name]) * 1.0, round(count / ingesting[name]), *speeds)
    for name, leads in current.items():
        print(f"{name}: current first {mean(leads):.3f}")
    print(f"\nOur embedder alone: {count / ingesting['embedder']:.0f} texts/s")
    if chart:
        panels = {
            "recall@10": [(v := mean(shares[name]), f"{v:.3f}") for name in names],
            "Ingest, memories/s": [(v := count / ingesting[name], f"{v:.0f}") for name in names],
            "Recall, ms (less is better)": [(v := median(latencies[n]), f"{v:.1f}") for n in names],
        }
        chart.write_text(bars(names, panels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one labelled set, such as data/locomo")
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--files", type=int, help="stop after this many")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(
            load(arguments.folder)[: arguments.files],
            arguments.only,
            Path(scratch),
            arguments.chart,
        )
