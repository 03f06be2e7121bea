"""The collections that this process searches. Whatever is searched has caught up with the log."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from scema_memory.catalog.live import ATTEMPTS, LiveCatalog
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import DamageError, IndexUnavailableError, StaleError, StorageError
from scema_memory.index.engine import Collection, Mark
from scema_memory.index.projector import Projector
from scema_memory.index.space import engine_for, note_space, recognise, space_of
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent
from scema_memory.settings import Settings

T = TypeVar("T")
logger = logging.getLogger("scema_memory")


def mending(attempt: Callable[[], T]) -> T:
    """Try again after damage, or after files went from under us in a rebuild or erasure."""
    for _ in range(2 * ATTEMPTS):
        try:
            return attempt()
        except StaleError as error:
            cause = str(error)
        except DamageError as error:
            logger.warning("%s; rebuilding it from the catalog", cause := str(error))
    raise IndexUnavailableError(f"the index does not stay in place: {cause}")


class Index:
    def __init__(self, live: LiveCatalog, settings: Settings, embedder: Embedder) -> None:
        recognise(live.root, embedder)
        self.live, self.embedder = live, embedder
        self.projector = Projector(live, embedder)
        self.encoder = self.projector.encoder
        self.engine = engine_for(live.root, settings, space_of(embedder))
        self.marks: dict[Kind, Mark] = {}
        self.generation = 0
        """The catalog's, when the collections were opened. In another, point ids differ."""
        self._lock = threading.RLock()
        self._open: dict[Kind, Collection] = {}
        self._closed = False

    def searching(
        self,
        kinds: Iterable[Kind],
        work: Callable[[dict[Kind, Collection]], T],
        progress: Progress = silent,
    ) -> T:
        """Run `work` on those of the kinds that have any points, caught up and held still."""

        def attempt() -> T:
            heads = self.live.catch_up(progress)
            if self.generation != self.live.generation:
                self._close_collections()
                self.generation = self.live.generation
                note_space(self.live.root, self.embedder)
            wanted = [kind for kind in kinds if heads[kind].last]
            try:
                return work({k: self._caught_up(k, heads[k].last, progress) for k in wanted})
            except StorageError:
                self._close_collections()
                raise

        with self._lock:
            try:
                return mending(attempt)
            finally:
                if self._closed:  # by another thread, while this recall was on its way here
                    self.close()

    def catch_up(self, progress: Progress = silent) -> None:
        self.searching(KINDS, lambda _: None, progress)

    def retry_refused(self, progress: Progress) -> None:
        """Catch up, and offer the model again what it has refused."""

        def retry(collections: dict[Kind, Collection]) -> None:
            for kind, collection in collections.items():
                if self.marks[kind].skipped:
                    self.projector.audit(kind, collection)
                    self.marks[kind] = collection.mark()

        self.searching(KINDS, retry, progress)

    def tend(self, waiting: Progress | None = None) -> None:
        """The engine's upkeep. A better collection is caught up beside the one that serves."""
        for kind, old in list(self._open.items()):
            with suppress(DamageError, StaleError):  # the old one serves until next time
                if old.tend(waiting):
                    self._replace(kind, old, waiting)

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """With no search or projection under way, and no database open."""
        with self._lock, self.encoder.cache.at_rest():
            yield

    def close(self, *, exiting: bool = False) -> None:
        with self._lock:
            self._closed = True
            self._close_collections(exiting)
            self.encoder.cache.close()
            self.engine.close()

    def _replace(self, kind: Kind, old: Collection, waiting: Progress | None) -> None:
        spare = self.engine.open(kind)
        try:
            self.projector.catch_up(kind, spare)
            spare.tend(waiting)
            with self._lock:
                if self._open.get(kind) is old:
                    self._open[kind], spare = spare, old
        finally:
            spare.close()

    def _caught_up(self, kind: Kind, goal: int, progress: Progress) -> Collection:
        fresh = kind not in self._open
        if fresh:
            self._open[kind] = self.engine.open(kind)
        collection = self._open[kind]
        mark = collection.mark()
        if fresh or mark != self.marks.get(kind) or mark.line != goal:
            self.marks.pop(kind, None)
            self.projector.catch_up(kind, collection, progress)
            if fresh:
                self.projector.audit(kind, collection)
            self.marks[kind] = collection.mark()
        return collection

    def _close_collections(self, exiting: bool = False) -> None:
        self.marks.clear()
        while self._open:
            self._open.popitem()[1].close(exiting=exiting)
