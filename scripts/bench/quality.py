"""Recall on the labelled sets through the public `recall`, with ablations and off-topic checks."""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from labelled import TUNED, Labelled, load, share_found, table

from scema_memory import RELEVANCE_FLOOR, MemoryStore
from scema_memory.recall import rank
from scema_memory.recall.signals import SIGNALS

PARTS = [signal.name for signal in SIGNALS]


def among_long(commands: Labelled) -> Labelled:
    """A quarter of the questions, with half of the other commands glued into texts of forty."""
    questions = commands.questions[::4]
    asked = {id for question in questions for id in question["evidence"]}
    short = [m for n, m in enumerate(commands.memories) if m["id"] in asked or n % 8 == 0]
    rest = [m["text"] for n, m in enumerate(commands.memories) if m["id"] not in asked and n % 2]
    random.Random(0).shuffle(rest)
    long = [
        {"id": f"long{n}", "text": "\n".join(rest[n : n + 40])} for n in range(0, len(rest), 40)
    ]
    return Labelled("among-long", short + long, questions)


class Bench:
    def __init__(self, data: Path, folder: Path, model: str | None) -> None:
        self.sets = {name: load(data / name) for name in ("locomo", "nl2bash", "hadoop")}
        self.sets["short among long"] = [among_long(self.sets["nl2bash"][0])]
        self.folder, self.model = folder, model
        self.stores: dict[str, MemoryStore] = {}

    def store(self, labelled: Labelled) -> MemoryStore:
        if labelled.name not in self.stores:
            store = MemoryStore(self.folder / labelled.name, model=self.model)
            store.remember_many(labelled.memories)
            store.sync()
            self.stores[labelled.name] = store
        return self.stores[labelled.name]

    def scores(self, files: list[Labelled], floor: float = 0) -> dict[int, float]:
        found = defaultdict(list)
        for labelled in files:
            store, now = self.store(labelled), labelled.now
            for question in labelled.questions:
                hits = store.recall(question["query"], now=now, min_relevance=floor)
                for k in (5, 10):
                    found[k].append(share_found(question, [hit.id for hit in hits], k))
        return {k: mean(shares) * 1.0 for k, shares in found.items()}

    def only(self, parts: list[str], files: list[Labelled]) -> float:
        with patch.object(rank, "SIGNALS", [s for s in SIGNALS if s.name in parts]):
            return self.scores(files)[10]

    def headline(self) -> None:
        row = table(["Set", "recall@10", "recall@5", "recall@10 above the floor", "cosine only"])
        chats = self.sets["locomo"]
        halves = {"locomo, tuned five": chats[:TUNED], "locomo, other five": chats[TUNED:]}
        for name, files in ({"locomo": chats} | halves | self.sets).items():
            alone = self.only(["meaning"], files)
            scores, floored = self.scores(files), self.scores(files, RELEVANCE_FLOOR)
            row(name, scores[10], scores[5], floored[10], alone)

    def off_topic(self) -> None:
        names = ["locomo", "nl2bash", "hadoop"]
        row = table(["Store", *(f"{name} questions left empty" for name in names)])
        for name in names:
            shares: list[object] = []
            for other in names:
                asked = [q["query"] for file in self.sets[other] for q in file.questions]
                files = self.sets[name]
                times = [file.now for file in files]
                empty = (
                    not self.store(files[n % len(files)]).recall(
                        query, min_relevance=RELEVANCE_FLOOR, now=times[n % len(files)]
                    )
                    for n, query in enumerate(asked)
                )
                shares.append("" if other == name else mean(empty) * 1.0)
            row(name, *shares)

    def ablations(self) -> None:
        row = table(["recall@10", *self.sets])
        for part in PARTS:
            others = [name for name in PARTS if name != part]
            row(f"no {part}", *(self.only(others, files) for files in self.sets.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder), arguments.model)
        bench.headline()
        bench.off_topic()
        if arguments.ablate:
            bench.ablations()
        for store in bench.stores.values():
            store.close()
