"""A store's settings, the model that they name, and the index for that model.

A rebuild in any process may name another model in `memory.toml`, and all three follow. Locks are
taken in this order only: this one, a collection's, the store's, the cache's. Writes need the
store's alone, so they never wait for the model or for Qdrant.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from scema_memory import settings
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.choice import choose
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError, StorageError
from scema_memory.index.live import Index
from scema_memory.index.watcher import Watcher
from scema_memory.locks import new_lock
from scema_memory.log import disk
from scema_memory.log.root import SETTINGS_FILE
from scema_memory.recall.past import PastCache
from scema_memory.recall.search import Searcher


@dataclass(frozen=True)
class OpenIndex:
    index: Index
    searcher: Searcher
    watcher: Watcher


class Setup:
    def __init__(self, live: LiveCatalog, arguments: dict[str, object]) -> None:
        self._live, self._arguments = live, arguments
        self._file = str(live.root.path / SETTINGS_FILE)
        self._stamp = disk.stamp(self._file)
        self.settings = settings.load(live.root.path, arguments)
        self._embedder = choose(self.settings)
        self.pasts = PastCache()
        self.opened: OpenIndex | None = None
        self._changing = new_lock()

    def embedder(self) -> Embedder:
        if disk.stamp(self._file) != self._stamp:
            self._reload()
        return self._embedder

    def open(self) -> OpenIndex:
        """The first call may load the model."""
        self.embedder()
        if opened := self.opened:
            return opened
        with self._changing:
            if self.opened is None:
                self._check_dimension()
                index = Index(self._live, self.settings, self._embedder)
                self.opened = OpenIndex(index, Searcher(index, self.pasts), Watcher(index))
            return self.opened

    def with_model(self, model: str) -> settings.Settings:
        return settings.load(self._live.root.path, self._arguments | _choice(model))

    def move_to(self, model: str) -> None:
        with self._live.locked(create=True):
            settings.save_model(self._live.root.path, model)
        self._arguments |= _choice(model)
        self._reload()

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """With no database open."""
        with self._changing, self._live.at_rest(), ExitStack() as stack:
            if self.opened:
                stack.enter_context(self.opened.index.encoder.cache.at_rest())
            yield

    def close(self, *, exiting: bool = False) -> None:
        with self._changing:
            opened, self.opened = self.opened, None
            if opened:
                opened.watcher.stop()
                with suppress(StorageError):
                    opened.index.close(exiting=exiting)

    def _reload(self) -> None:
        with self._changing:
            stamp, old = disk.stamp(self._file), self.settings
            new = settings.load(self._live.root.path, self._arguments)
            if (old.model, old.dimension) != (new.model, new.dimension):
                self._embedder = choose(new)
                self.close()
            self.settings, self._stamp = new, stamp

    def _check_dimension(self) -> None:
        embedder = self._embedder
        stored = self._live.read(Catalog.own_dimension) if embedder.name is None else None
        for what, dimension in (("the setting", self.settings.dimension), ("the log", stored)):
            if dimension and dimension != embedder.dimension:
                raise InvalidInputError(
                    f"the dimension is {dimension} in {what}, and {embedder.dimension} in "
                    f"{embedder.name or 'the setting'}"
                )


def _choice(model: str) -> dict[str, object]:
    return {"model": model, "dimension": None}
