"""How often the `believe` tool answers a changed fact with one of its stale statements."""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from labelled import Labelled, load

from scema_memory import MemoryStore
from scema_memory.tools import TOOLS


def shown(labelled: Labelled, root: str) -> list[bool]:
    """For each question, of the write of its current statement. The rows are written in order."""
    ids, similar, now = {}, {}, 0.0
    with MemoryStore(root, clock=lambda: now) as store:
        store.sync()
        for row in labelled.memories:
            now = row["at"]
            answer = TOOLS["believe"](store, {"claim": row["text"]})
            ids[row["id"]] = answer["id"]
            similar[row["id"]] = {near["id"] for near in answer.get("similar", [])}
    return [
        any(ids[stale] in similar[question["evidence"][0]] for stale in question["stale"])
        for question in labelled.questions
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a set whose questions have `stale`")
    results = []
    for labelled in load(parser.parse_args().folder):
        with tempfile.TemporaryDirectory() as root:
            results += shown(labelled, root)
    print(f"{mean(results):.3f} of {len(results)}")
