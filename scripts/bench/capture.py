"""Whether chats rank as well through `observe` as imported, and what the masking finds in a set."""

import argparse
import tempfile
from itertools import groupby
from pathlib import Path
from statistics import mean

from labelled import Labelled, load, share_found, table

from scema_memory import MemoryStore
from scema_memory.text.secrets import mask


def observed(store: MemoryStore, labelled: Labelled) -> dict[str, str]:
    """Returns the set's id for each of ours."""
    ids = {}
    for session, group in groupby(labelled.memories, lambda row: row["session"]):
        rows = list(group)
        chat = [{"role": "user", "name": row["source"], "content": row["text"]} for row in rows]
        records = store.observe(chat, session=session, at=rows[0]["at"])
        ids |= {record.id: row["id"] for record, row in zip(records, rows, strict=True)}
    return ids


def shares(store: MemoryStore, labelled: Labelled, ids: dict[str, str]) -> list[float]:
    def ask(query: str) -> list[str]:
        hits = store.context(query, k=10, max_tokens=100_000, now=labelled.now).hits
        return [ids.get(hit.id, hit.id) for hit in hits]

    return [share_found(question, ask(question["query"])) for question in labelled.questions]


def main(data: Path) -> None:
    row = table(["Set", "texts", "with something masked"])
    for folder in sorted(filter(Path.is_dir, data.iterdir())):
        texts = [memory["text"] for labelled in load(folder) for memory in labelled.memories]
        row(folder.name, len(texts), sum(mask(text)[1] > 0 for text in texts))
    flat, chats = [], []
    for labelled in load(data / "locomo"):
        with tempfile.TemporaryDirectory() as root, MemoryStore(root, timezone="UTC") as store:
            store.remember_many(labelled.memories)
            flat += shares(store, labelled, {})
            chat = store.scoped("chat")
            chats += shares(chat, labelled, observed(chat, labelled))
    print(f"\nrecall@10: {mean(flat):.3f} as flat rows, {mean(chats):.3f} through observe")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
