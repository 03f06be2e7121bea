"""`MemoryStore`: opens a root, and carries the verbs out in this process."""

import copy
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Self

from scema_memory.catalog.live import LiveCatalog
from scema_memory.embedding.minilm import MiniLM
from scema_memory.errors import validating
from scema_memory.log.root import root_at
from scema_memory.model.reinforcement import Strategy
from scema_memory.model.values import Kind, check_name
from scema_memory.settings import Embeds
from scema_memory.store import forks
from scema_memory.store.setup import Setup
from scema_memory.store.verbs import Verbs

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer


class MemoryStore(Verbs):
    """Long-term memory under one folder. A handle works in one namespace.

    It is safe to use from many threads and processes. Nothing is created until the first write.
    A setting left as None comes from `SCEMA_*` variables, then from `<root>/memory.toml`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        namespace: str | None = None,
        model: "str | os.PathLike[str] | Embeds | SentenceTransformer | None" = None,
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
        return self._live.root.path

    @property
    def namespace(self) -> str:
        return self._namespace

    @property
    def decay(self) -> dict[Kind, float]:
        """The exponent for each kind."""
        return dict(self._setup.settings.decay)

    @property
    def timezone(self) -> tzinfo | None:
        """The zone of the dates that are read and shown. None is the machine's."""
        return self._setup.settings.timezone

    def now(self) -> float:
        """The store's clock."""
        return self._now()

    def scoped(self, namespace: str, *, also_read: Iterable[str] = ()) -> "MemoryStore":
        """A handle confined to one namespace, except that it recalls from `also_read` too."""
        with validating():
            check_name(namespace, "namespace")
            if isinstance(also_read, str) or not isinstance(also_read, Iterable):
                raise ValueError(f"also_read must be a list of namespaces, got {also_read!r}")
            shared = [check_name(name, "also_read") for name in also_read]
        if self._parent and not (namespace == self._namespace and {*shared} <= {*self._also_read}):
            self._require_unscoped("reach another namespace")
        handle = copy.copy(self)
        handle._namespace, handle._parent = namespace, self
        handle._also_read = tuple(dict.fromkeys(name for name in shared if name != namespace))
        return handle

    def awaits_download(self) -> bool:
        """Whether a search would first have to fetch the default model."""
        embedder = self._setup.embedder()
        return isinstance(embedder, MiniLM) and not embedder.ready

    def close(self, *, exiting: bool = False) -> None:
        """Release the index and the files. A scoped handle owns none.

        `exiting` is for a process that is about to end. It leaves the index in the page cache for
        the next one.
        """
        if not self._parent:
            _close(self._setup, self._live, exiting)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"MemoryStore({str(self.root)!r}, namespace={self._namespace!r})"


def _close(setup: Setup, live: LiveCatalog, exiting: bool = False) -> None:
    setup.close(exiting=exiting)
    live.close()
