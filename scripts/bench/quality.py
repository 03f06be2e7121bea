"""What goes through `context` on the labelled sets, beside the model's cosine alone."""

import argparse
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
from labelled import TUNED, Labelled, current_first, load, share_found, table

from scema_memory import MemoryStore
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.minilm import MiniLM
from scema_memory.recall import rank
from scema_memory.recall.signals import SIGNALS
from scema_memory.text.passages import passages

SETS = ("locomo", "prefeval", "memora", "nl2bash", "hadoop", "alfred")
RELATED = ({"locomo", "prefeval", "memora"}, {"nl2bash", "hadoop"})
"""Daily life, and computers. Within each, one set's questions are often on another's topics."""
OFF_TOPIC_QUERIES = 200

Ask = Callable[[Labelled], Callable[[str], list[str]]]


class WithoutTokens:
    """The default model, as a user's own embedder would give it."""

    def embed_query(self, text: str) -> object:
        return MiniLM().embed_query(text).vector

    def embed_documents(self, texts: list[str]) -> object:
        return [encoding.vector for encoding in MiniLM().embed(texts)]


class Bench:
    def __init__(
        self, sets: dict[str, list[Labelled]], store: Callable[[Labelled], MemoryStore]
    ) -> None:
        self.sets, self.store = sets, store

    def context(self, labelled: Labelled) -> Callable[[str], list[str]]:
        store, now = self.store(labelled), labelled.now
        return lambda query: [
            h.id for h in store.context(query, k=10, max_tokens=100_000, now=now).hits
        ]

    def cosine(self, labelled: Labelled) -> Callable[[str], list[str]]:
        """An exact search of the same vectors, each memory by its best passage."""
        index = self.store(labelled)._setup.open().index

        def everything(catalog: Catalog) -> list:
            return catalog.documents_at(
                slot for (slot,) in catalog.run("SELECT slot FROM memories")
            )

        documents = index.live.read(everything)
        encodings = index.encoder.encode(documents, 0)
        vectors = np.array([encodings[p.point].vector for d in documents for p in d.passages])
        owners = [d.facts.id for d in documents for _ in d.passages]

        def ask(query: str) -> list[str]:
            vector = sum(index.embedder.embed_query(part).vector for part in passages(query))
            return list(dict.fromkeys(owners[n] for n in np.argsort(vectors @ -vector)[:200]))

        return ask

    def scores(self, files: list[Labelled], asker: Ask) -> dict[str, float]:
        found = defaultdict(list)
        for labelled in files:
            ask = asker(labelled)
            for question in labelled.questions:
                ids = ask(question["query"])
                for k in (10, 5):
                    found[f"recall@{k}"].append(share_found(question, ids, k))
                if "stale" in question:
                    found["current first"].append(current_first(question, ids))
        return {name: float(mean(values)) for name, values in found.items()}

    def headline(self) -> None:
        row, sets = table(["Set", "Figure", "through context", "cosine alone"]), dict(self.sets)
        if len(chats := sets.get("locomo", [])) > TUNED:
            sets |= {"locomo, first five": chats[:TUNED], "locomo, other five": chats[TUNED:]}
        for name, files in sets.items():
            ours, alone = self.scores(files, self.context), self.scores(files, self.cosine)
            for figure in ours:
                row(name, figure, ours[figure], alone[figure])

    def off_topic(self) -> None:
        empty = {}
        for name, other in permutations(self.sets, 2):
            asked = [q["query"] for file in self.sets[other] for q in file.questions]
            asked = random.Random(0).sample(asked, min(len(asked), OFF_TOPIC_QUERIES))
            askers = list(map(self.context, self.sets[name]))
            empty[name, other] = float(
                mean(not askers[n % len(askers)](q) for n, q in enumerate(asked))
            )
        row = table(["Left empty by", *(f"{name} questions" for name in self.sets)])
        for name in self.sets:
            row(name, *(empty.get((name, other), "") for other in self.sets))
        unrelated = [
            v for pair, v in empty.items() if not any({*pair} <= group for group in RELATED)
        ]
        print(f"\nMean: {mean(unrelated):.3f} if unrelated, {mean(empty.values()):.3f} over all")

    def ablations(self) -> None:
        row = table(["recall@10, or current first", *self.sets])
        changes = {
            f"no {s.__name__}": ("SIGNALS", [x for x in SIGNALS if x is not s]) for s in SIGNALS
        }
        changes["no later"] = "successors", lambda *_: {}
        for name, change in changes.items():
            with patch.object(rank, *change):
                scores = [self.scores(files, self.context) for files in self.sets.values()]
            row(name, *(found.get("current first", found["recall@10"]) for found in scores))


def main(
    data: Path, model: str | None, stores: Path | None, files: int | None, ablate: bool
) -> None:
    sets = {name: load(data / name)[:files] for name in SETS if (data / name).is_dir()}
    with ExitStack() as stack:
        folder, opened = stores or Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        chosen = WithoutTokens() if model == "without-tokens" else model

        def store(labelled: Labelled) -> MemoryStore:
            if labelled.name not in opened:
                new = stack.enter_context(
                    MemoryStore(folder / labelled.name, model=chosen, timezone="UTC")
                )
                if not new.stats().total:
                    new.remember_many(labelled.memories)
                new.sync()
                opened[labelled.name] = new
            return opened[labelled.name]

        bench = Bench(sets, store)
        bench.headline()
        bench.off_topic()
        if ablate:
            bench.ablations()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="a model's name, or without-tokens")
    parser.add_argument("--stores", type=Path, help="keep the stores here, for the next run")
    parser.add_argument("--files", type=int, help="at most so many of each set")
    parser.add_argument("--ablate", action="store_true")
    main(**vars(parser.parse_args()))
