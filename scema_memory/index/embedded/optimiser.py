"""Builds HNSW for a large embedded collection, in a child process: Edge holds the GIL throughout.

The child catches a draft up from the catalog and the vector cache, optimises it and publishes it
as the base. It never loads a model. Searching processes then move to a copy of the new base.
"""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scema_memory import children
from scema_memory.catalog.ledger import Ledger
from scema_memory.embedding.embedder import Embedder, Encoding
from scema_memory.errors import ModelUnavailableError
from scema_memory.index.embedded.shard import EdgeEngine
from scema_memory.index.projector import Projector
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import KINDS, Kind

_PAUSE_AFTER_FAILURE = 60


class Optimiser:
    """The parent's side: at most one child at a time."""

    def __init__(self, root: Root, engine: EdgeEngine, embedder: Embedder) -> None:
        self._folder = engine.folder
        self._arguments = [
            *(root.path, root.scratch, engine.folder),
            *(embedder.fingerprint, embedder.dimension, embedder.name or ""),
        ]
        self._child: children.Child | None = None
        self._started = 0.0

    def start(self, kind: Kind) -> None:
        """Does nothing while a child of any process is at work."""
        if self._child:
            failed = self._child.poll() and time.monotonic() < self._started + _PAUSE_AFTER_FAILURE
            if failed or self._child.returncode is None:
                return
        with suppress(BlockingIOError, FileNotFoundError):
            disk.FolderLock(self._folder, wait=False).release()
            self._spawn(kind)

    def finish(self, kind: Kind) -> None:
        """Wait until the kind's base is optimised."""
        if self._child:
            self._child.wait()
        self._spawn(kind).wait()

    def stop(self) -> None:
        children.stop(self._child)

    def _spawn(self, kind: Kind) -> children.Child:
        self._started = time.monotonic()
        self._child = children.spawn(__name__, kind, *self._arguments)
        return self._child


class _CacheOnly(Embedder):
    def __init__(self, fingerprint: str, dimension: int, name: str | None) -> None:
        self.fingerprint, self.dimension, self.name = fingerprint, dimension, name

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> Encoding:
        raise ModelUnavailableError("not embedded yet")


def _optimise(kind: Kind, root: Root, engine: EdgeEngine, embedder: Embedder) -> None:
    with disk.FolderLock(engine.folder):
        draft = engine.draft(kind, from_base=True)
        try:
            with suppress(ModelUnavailableError):  # the rest is left to the replicas
                Projector(Ledger(root), embedder).catch_up(kind, draft)
            if draft.needs_optimising():
                draft.optimise()
        finally:
            draft.close()


if __name__ == "__main__":
    kind, path, scratch, folder, fingerprint, dimension, name = sys.argv[1:]
    os.nice(10)
    _optimise(
        KINDS[KINDS.index(kind)],
        Root(Path(path), Path(scratch)),
        EdgeEngine(Path(folder), int(dimension)),
        _CacheOnly(fingerprint, int(dimension), name or None),
    )
