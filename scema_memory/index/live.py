"""The collections that this process searches. Whatever is searched has caught up with the log."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from scema_memory.catalog.database import diagnose
from scema_memory.catalog.ledger import ATTEMPTS, Ledger
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import DamageError, IndexUnavailableError
from scema_memory.index.embedded.optimiser import Optimiser
from scema_memory.index.embedded.shard import EdgeCollection, EdgeEngine
from scema_memory.index.engine import Collection, Mark
from scema_memory.index.projector import Projector
from scema_memory.index.space import engine_for, note_space
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent
from scema_memory.settings import Settings

T = TypeVar("T")
logger = logging.getLogger("scema_memory")


class Index:
    def __init__(self, ledger: Ledger, settings: Settings, embedder: Embedder) -> None:
        self.ledger, self.embedder = ledger, embedder
        self.projector = Projector(ledger, embedder)
        self.engine = engine = engine_for(
            ledger, settings, embedder.fingerprint, embedder.dimension
        )
        self.optimiser = (
            Optimiser(ledger.root, engine, embedder) if isinstance(engine, EdgeEngine) else None
        )
        self.lock = threading.RLock()
        self.marks: dict[Kind, Mark] = {}
        self._open: dict[Kind, Collection] = {}
        self.era = 0
        """The ledger's, when the collections were opened. In another, point ids differ."""
        self._closed = False

    def searching(
        self,
        kinds: Iterable[Kind],
        work: Callable[[dict[Kind, Collection]], T],
        progress: Progress = silent,
    ) -> T:
        """Run `work` on those of the kinds that have any points, caught up and held still."""

        def attempt() -> T:
            self.ledger.read(id, progress)
            heads = self.ledger.heads
            if self.era != self.ledger.era:
                self._close_collections()
                self.era = self.ledger.era
                note_space(self.ledger.root, self.embedder)
            wanted = [kind for kind in kinds if heads[kind].last]
            return work({k: self._caught_up(k, heads[k].last, progress) for k in wanted})

        with self.lock:
            try:
                return self.mending(attempt, self._close_collections)
            finally:
                if self._closed:  # by another thread, while this recall was on its way here
                    self.close()

    def mending(self, attempt: Callable[[], T], reset: Callable[[], None] = lambda: None) -> T:
        """Try again after damage, or after files went from under us in a rebuild or erasure."""
        for _ in range(2 * ATTEMPTS):
            try:
                return attempt()
            except FileNotFoundError as error:
                cause: Exception = error
            except DamageError as error:
                logger.warning("%s; rebuilding it from the catalog", cause := error)
            except OSError as error:
                reset()
                raise diagnose(error, self.ledger.root.index) from error
            reset()
        raise IndexUnavailableError(f"the index does not stay in place: {cause}")

    def sync(self, progress: Progress = silent) -> None:
        """Catch up, and retry what the model refused."""

        def retry(collections: dict[Kind, Collection]) -> None:
            for kind, collection in collections.items():
                if self.marks[kind].skipped:
                    self.projector.audit(kind, collection)

        self.searching(KINDS, retry, progress)

    def optimise(self, progress: Progress = silent) -> None:
        """Wait for HNSW where it is due."""
        self._adopt()
        for kind in self._due():
            progress(f"optimising {kind}", 0, 0)
            if self.optimiser:
                self.optimiser.finish(kind)
            progress(f"optimising {kind}", 1, 1)
        self._adopt()
        self.searching(KINDS, id)
        self._warm()

    def behind(self) -> int:
        """Lines that this process has read and not projected."""
        heads = self.ledger.heads.items()
        return sum(self.marks.get(kind, Mark()).lines_before(head.last) for kind, head in heads)

    def tend(self, *, report: bool) -> None:
        """Upkeep for an embedded index. No step of it keeps a recall waiting for long."""
        self._adopt()
        for kind in self._due()[:1]:
            if self.optimiser:
                self.optimiser.start(kind)
        self._warm()
        with self.lock:
            for collection in self._embedded().values() if report else ():
                collection.report()

    def close(self, *, exiting: bool = False) -> None:
        with self.lock:
            for kind, collection in self._embedded().items() if exiting else ():
                del self._open[kind]
                collection.close(stay_mapped=True)
            self._closed = True
            self._close_collections()
            self.projector.cache.close()
            self.engine.close()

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

    def _embedded(self) -> dict[Kind, EdgeCollection]:
        return {k: c for k, c in list(self._open.items()) if isinstance(c, EdgeCollection)}

    def _warm(self) -> None:
        for collection in self._embedded().values():
            collection.warm()

    def _due(self) -> list[Kind]:
        with self.lock:
            return self.mending(
                lambda: [k for k, c in self._embedded().items() if c.needs_optimising()],
                self._close_collections,
            )

    def _adopt(self) -> None:
        """Move to a newer base. Copying it and catching it up happen beside the live replica."""
        for kind, old in self._embedded().items():
            if not old.outdated():
                continue
            with suppress(DamageError, FileNotFoundError):  # the old one serves until next time
                spare = self.engine.open(kind)
                try:
                    self.projector.catch_up(kind, spare)
                    with self.lock:
                        if self._open.get(kind) is old:
                            self._open[kind], spare = spare, old
                finally:
                    spare.close()

    def _close_collections(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
        self.marks.clear()
