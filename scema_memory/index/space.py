"""An index is named after its model and projection, so no vector meets another model's."""

from contextlib import suppress
from pathlib import Path

from scema_memory.catalog.ledger import Ledger
from scema_memory.embedding.embedder import Embedder
from scema_memory.index import points
from scema_memory.index.embedded.shard import EdgeEngine
from scema_memory.index.engine import Engine
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import digest
from scema_memory.settings import Settings


def engine_for(ledger: Ledger, settings: Settings, fingerprint: str, dimension: int) -> Engine:
    space = digest(fingerprint, points.VERSION)
    if settings.qdrant_url is None:
        return EdgeEngine(ledger.root.index / f"qdrant-{space}", dimension)
    from scema_memory.index.server.collections import ServerEngine

    return ServerEngine(ledger.root, settings, space, dimension)


def known_space(root: Root, embedder: Embedder) -> tuple[str, int] | None:
    """The model's fingerprint and dimension, if they are known without loading it."""
    if embedder.identified:
        return embedder.fingerprint, embedder.dimension
    with suppress(OSError, ValueError):
        fingerprint, dimension = _note(root, embedder).read_text().split()
        return fingerprint, int(dimension)
    return None


def note_space(root: Root, embedder: Embedder) -> None:
    """For `known_space` in other processes."""
    with suppress(OSError), open(_note(root, embedder), "w", opener=disk.private) as file:
        print(embedder.fingerprint, embedder.dimension, file=file)


def _note(root: Root, embedder: Embedder) -> Path:
    return root.index / f"model-{digest(embedder.name)}"
