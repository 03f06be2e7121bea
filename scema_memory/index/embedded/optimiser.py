"""The child process that builds HNSW for a large collection, since Edge holds the GIL throughout.

It catches a draft up from the catalog and the vector cache, optimises it and publishes it as the
base. It never loads a model. Searching processes then move to a copy of the new base.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import cast

from scema_memory.catalog.live import LiveCatalog
from scema_memory.embedding.embedder import Embedder, Encoding
from scema_memory.errors import ModelUnavailableError
from scema_memory.index.embedded.engine import EdgeEngine
from scema_memory.index.engine import Space
from scema_memory.index.projector import Projector
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import Kind


class _CacheOnly(Embedder):
    def __init__(self, space: Space) -> None:
        self.name, self.fingerprint, self.dimension = space

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> Encoding:
        raise ModelUnavailableError("not embedded yet")


def _optimise(kind: Kind, root: Root, space: Space) -> None:
    engine = EdgeEngine(root, space)
    with disk.FolderLock(engine.folder), closing(engine.draft(kind, from_base=True)) as draft:
        with suppress(ModelUnavailableError):  # the rest is left to the replicas
            Projector(LiveCatalog(root), _CacheOnly(space)).catch_up(kind, draft)
        draft.optimise_if_due()


if __name__ == "__main__":
    kind, path, scratch, space = sys.argv[1:]
    os.nice(10)
    _optimise(cast(Kind, kind), Root(Path(path), Path(scratch)), Space(*json.loads(space)))
