"""An index is named after its model and projection, so no vector meets another model's."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import StorageError
from scema_memory.index.engine import Engine, Space
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import digest
from scema_memory.settings import Settings

_SAME_MODEL = 0.99  # a cosine; the default model on two processors agrees to 0.996


def engine_for(root: Root, settings: Settings, space: Space) -> Engine:
    """Each engine's library is imported only if it is used."""
    if settings.qdrant_url is None:
        from scema_memory.index.embedded.engine import EdgeEngine

        return EdgeEngine(root, space)
    from scema_memory.index.server.engine import ServerEngine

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


def note_space(root: Root, embedder: Embedder) -> None:
    """For `known_space` and `recognise` in other processes."""
    with suppress(OSError, StorageError):
        with open(_note(root, embedder.name), "w", opener=disk.private) as file:
            print(embedder.fingerprint, embedder.dimension, file=file)
        if (
            embedder.sample is not None
            and not _sample(root, embedder, embedder.fingerprint).exists()
        ):
            root.disposable(root.cache)
            with disk.replacing(_sample(root, embedder, embedder.fingerprint)) as sample:
                sample.write(embedder.sample.tobytes())


def recognise(root: Root, embedder: Embedder) -> None:
    """A hosted model, or one on another processor, never gives quite the same vectors twice.

    So it takes the fingerprint of a model of its name that the store knows, if the two agree.
    """
    if (ours := embedder.sample) is None:
        return
    for path in sorted(disk.matching(root.cache, _sample(root, embedder, "*").name)):
        with suppress(OSError, ValueError):
            theirs = np.fromfile(path, np.float32).reshape(ours.shape)
            if np.vecdot(ours, theirs).min() > _SAME_MODEL:
                embedder.fingerprint = path.suffix[1:]
                return


def _sample(root: Root, embedder: Embedder, fingerprint: str) -> Path:
    return root.cache / f"sample-{digest(embedder.name)}.{fingerprint}"


def _note(root: Root, model: str | None) -> Path:
    return root.index / f"model-{digest(model)}"
