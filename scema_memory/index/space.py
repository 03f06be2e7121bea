"""An index is named after its model and projection, so no vector meets another model's."""

from contextlib import suppress
from pathlib import Path

from scema_memory.embedding.embedder import Embedder
from scema_memory.index.engine import Engine, Space
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import digest
from scema_memory.settings import Settings


def engine_for(root: Root, settings: Settings, space: Space) -> Engine:
    """Each engine's library is imported only if it is used."""
    if settings.qdrant_url is None:
        from scema_memory.index.embedded.engine import EdgeEngine

        return EdgeEngine(root, space)
    from scema_memory.index.server.collections import ServerEngine

    return ServerEngine(root, settings, space)


def space_of(embedder: Embedder) -> Space:
    return Space(embedder.name, embedder.fingerprint, embedder.dimension)


def known_space(root: Root, embedder: Embedder) -> Space | None:
    """If it is known without loading the model."""
    if embedder.identified:
        return space_of(embedder)
    with suppress(OSError, ValueError):
        fingerprint, dimension = _note(root, embedder.name).read_text().split()
        return Space(embedder.name, fingerprint, int(dimension))
    return None


def note_space(root: Root, space: Space) -> None:
    """For `known_space` in other processes."""
    with suppress(OSError), open(_note(root, space.model), "w", opener=disk.private) as file:
        print(space.fingerprint, space.dimension, file=file)


def _note(root: Root, model: str | None) -> Path:
    return root.index / f"model-{digest(model)}"
