"""How often the embedded engine and a server give the same top 10."""

import argparse
import tempfile
from pathlib import Path

from labelled import load

from scema_memory import MemoryStore


def main(folder: Path, url: str) -> None:
    same = ordered = asked = 0
    for labelled in load(folder):
        with (
            tempfile.TemporaryDirectory() as root,
            MemoryStore(root) as embedded,
            MemoryStore(root, qdrant_url=url) as server,
        ):
            embedded.remember_many(labelled.memories)
            for question in labelled.questions:
                one, other = (
                    [hit.id for hit in store.recall(question["query"], now=labelled.now)]
                    for store in (embedded, server)
                )
                same, ordered = same + (set(one) == set(other)), ordered + (one == other)
                asked += 1
            server.erase_namespace("default")
    print(
        f"the same ten for {same / asked:.1%} of {asked}; in the same order, {ordered / asked:.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("url")
    main(**vars(parser.parse_args()))
