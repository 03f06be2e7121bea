"""`MemoryStore`: opens a root, and carries the verbs out in this process."""

import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from scema_memory.catalog.live import LiveCatalog
from scema_memory.embedding.minilm import MiniLM
from scema_memory.log.root import root_at
from scema_memory.model.reinforcement import Strategy
from scema_memory.model.values import Kind
from scema_memory.settings import Embeds
from scema_memory.store import forks
from scema_memory.store.setup import Setup
from scema_memory.store.store import Store

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

type Model = str | os.PathLike[str] | Embeds | SentenceTransformer


class MemoryStore(Store):
    """Long-term memory under one folder. A handle works in one namespace.

    It is safe to use from many threads and processes. Nothing is created until the first write.
    A setting left as None comes from `SCEMA_*` variables, then from `<root>/memory.toml`.

    :param root: The folder.
    :param namespace: The one that this handle works in; by default, "default".
    :param model: An embedding model's name or folder, or an object that embeds.
    :param dimension: With no model, the length of the vectors that you bring.
    :param device: Where a sentence-transformers model runs, such as "cuda".
    :param qdrant_url: A server's address, or those of a cluster. By default Qdrant is embedded.
    :param qdrant_api_key: That server's key.
    :param decay: The exponent of decay, for all kinds or by kind. 0 turns it off.
    :param strategy: How a trial moves a procedure's confidence.
    :param timezone: An IANA name, for the days in queries and the dates that are shown.
    :param clock: A function that returns Unix seconds.
    :param qdrant_settings: The server's other settings, such as `qdrant_replicas`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        namespace: str | None = None,
        model: Model | None = None,
        dimension: int | None = None,
        device: str | None = None,
        qdrant_url: str | Sequence[str] | None = None,
        qdrant_api_key: str | None = None,
        decay: float | Mapping[Kind, float] | None = None,
        strategy: Strategy | str | None = None,
        timezone: str | None = None,
        clock: Callable[[], float] = time.time,
        **qdrant_settings: object,
    ) -> None:
        arguments = qdrant_settings | {
            "namespace": namespace,
            "model": model,
            "dimension": dimension,
            "device": device,
            "qdrant_url": qdrant_url,
            "qdrant_api_key": qdrant_api_key,
            "decay": decay,
            "strategy": strategy,
            "timezone": timezone,
        }
        self._live = LiveCatalog(root_at(root))
        self._setup, self._clock = Setup(self._live, arguments), clock
        self._namespace = self._setup.settings.namespace
        forks.guard(self._setup)
        weakref.finalize(self, _close, self._setup, self._live)

    @property
    def root(self) -> Path:
        """The folder."""
        return self._live.root.path

    @property
    def decay(self) -> dict[Kind, float]:
        return dict(self._setup.settings.decay)

    @property
    def timezone(self) -> tzinfo | None:
        return self._setup.settings.timezone

    def now(self) -> float:
        return self._now()

    def awaits_download(self) -> bool:
        """Whether a search would first have to fetch the default model."""
        embedder = self._setup.embedder()
        return isinstance(embedder, MiniLM) and not embedder.ready

    def load_model(self) -> None:
        """Load the model now. Raises `ModelUnavailableError` unless it works."""
        self._setup.embedder().load()

    def close(self, *, exiting: bool = False) -> None:
        if not self._parent:
            _close(self._setup, self._live, exiting)

    def __repr__(self) -> str:
        return f"MemoryStore({str(self.root)!r}, namespace={self._namespace!r})"


def _close(setup: Setup, live: LiveCatalog, exiting: bool = False) -> None:
    setup.close(exiting=exiting)
    live.close()
