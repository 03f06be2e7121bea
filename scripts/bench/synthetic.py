"""A store of any size, without hours of embedding.

Each memory joins two sentences from the labelled sets and gets a ticket number of its own. The
vector cache is filled with the two sentences' real encodings, joined likewise. Queries are real
questions, embedded by the real model.
"""

import json
import random
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from labelled import load

from scema_memory.embedding.cache import VectorCache, cache_key
from scema_memory.embedding.embedder import Encoding, unit
from scema_memory.embedding.minilm import MiniLM
from scema_memory.log.root import Root

START, SPAN = 1_700_000_000, 2 * 365 * 86_400
NOW = START + SPAN + 86_400


class Corpus:
    def __init__(self, data: Path) -> None:
        files = [*load(data / "locomo"), *load(data / "nl2bash")]
        parts = (re.split(r"(?<=[.!?])\s|\n", m["text"]) for f in files for m in f.memories)
        pool = sorted({s for sentences in parts for s in sentences if 40 < len(s) < 160})
        self.sentences = random.Random(0).sample(pool, 12_000)
        asked = [question["query"] for file in files for question in file.questions]
        self.questions = random.Random(1).sample(asked, 2400)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        return MiniLM().embed(self.sentences)

    def rows(self, size: int, namespaces: int = 1, seed: int = 0) -> Iterator[dict[str, Any]]:
        chance = random.Random(seed)
        for n in range(size):
            pair = chance.sample(range(len(self.sentences)), 2)
            yield {
                "id": f"m{seed}-{n}",
                "text": f"{' '.join(self.sentences[i] for i in pair)} TCK-{seed}{n}",
                "namespace": f"user{n // 20 % namespaces}" if namespaces > 1 else "default",
                "at": START + SPAN * n // size,
                "session": f"s{seed}-{n // 20}",
                "source": f"agent{chance.randrange(50)}",
                "tags": [f"tenth{chance.randrange(10)}"],
                "metadata": {"priority": chance.randrange(100)},
                "pair": pair,
            }

    def prepare(self, root: Path, size: int, namespaces: int) -> Path:
        """Fill the cache under `root`, and return a file to import."""
        encodings = self._encodings
        cache = VectorCache(Root(root, root), MiniLM.fingerprint)
        path, rows = root.with_suffix(".jsonl"), self.rows(size, namespaces)
        root.mkdir(parents=True)
        with path.open("w") as file:
            while chunk := list(islice(rows, 5000)):
                entries = {}
                for row in chunk:
                    one, other = (encodings[i] for i in row.pop("pair"))
                    entry = unit(one.vector + other.vector).tobytes() + one.tokens + other.tokens
                    entries[cache_key(row["namespace"], row["text"])] = entry
                    print(json.dumps(row), file=file)
                cache.put(entries, lambda: True)
        cache.close()
        return path
