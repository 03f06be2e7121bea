"""The collections that this process searches. Whatever is searched has caught up with the log."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from scema_memory.catalog.live import ATTEMPTS, LiveCatalog
from scema_memory.catalog.queries import PAGE, Catalog
from scema_memory.catalog.schema import Head
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import DamageError, IndexUnavailableError, StaleError, StorageError
from scema_memory.index.engine import Collection, Mark
from scema_memory.index.projector import Part, Projector
from scema_memory.index.searches import Searches
from scema_memory.index.space import engine_for, note_space, recognise, space_of
from scema_memory.locks import new_lock
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent
from scema_memory.settings import Settings

logger = logging.getLogger("scema_memory")
_SMALL_PAGE = 32  # passages; Edge holds the GIL for about 3 ms to take them


def mending[T](attempt: Callable[[], T]) -> T:
    """Try again after damage, or after files went from under us in a rebuild or erasure."""
    for _ in range(2 * ATTEMPTS):
        try:
            return attempt()
        except StaleError as error:
            cause = str(error)
        except DamageError as error:
            logger.warning("%s; rebuilding it from the catalog", cause := str(error))
    raise IndexUnavailableError(f"the index does not stay in place: {cause}")


class Current(NamedTuple):
    """What one search works on."""

    collections: dict[Kind, Collection]
    heads: dict[Kind, Head]
    generation: int


@dataclass
class _Followed:
    collection: Collection
    generation: int | None = None
    """The catalog's, when the collection was last found to be of the same log."""
    audited: bool = False
    ahead: dict[str, int] = field(default_factory=dict)
    """The lines up to which namespaces have been projected, where that is beyond its mark."""


class Index:
    """Searches overlap. Each waits only for its own namespace's changes to be projected."""

    def __init__(self, live: LiveCatalog, settings: Settings, embedder: Embedder) -> None:
        recognise(live.root, embedder)
        self.live, self.embedder = live, embedder
        self.projector = Projector(live, embedder)
        self.encoder = self.projector.encoder
        self.engine = engine_for(live.root, settings, space_of(embedder))
        self.watched = False
        """Whether a thread projects what the searches leave."""
        self._searches, self._closed = Searches(), False
        self._opening = {kind: new_lock() for kind in KINDS}
        self._open: dict[Kind, _Followed] = {}
        self._spent: SimpleQueue[Collection] = SimpleQueue()
        """Closing a large one takes as long as opening the next, so no search does both."""

    @property
    def marks(self) -> dict[Kind, Mark]:
        return {kind: followed.collection.mark for kind, followed in self._open.copy().items()}

    def searching[T](
        self,
        kinds: Iterable[Kind],
        work: Callable[[Current], T],
        namespace: str | None = None,
        progress: Progress = silent,
    ) -> T:
        """Run `work` on those of the kinds that have any points, caught up with the namespace."""

        def attempt() -> T:
            heads, generation = self.live.read(lambda c: (c.latest, c.generation), progress)
            used: dict[Kind, _Followed] = {}
            try:
                for kind in filter(lambda kind: heads[kind].last, kinds):
                    used[kind] = self._opened(kind)
                    self._catch_up(kind, used[kind], heads[kind], generation, namespace, progress)
                with self._searches.counting() if namespace else nullcontext():
                    collections = {kind: followed.collection for kind, followed in used.items()}
                    result = work(Current(collections, heads, generation))
            except StorageError:
                for kind, followed in used.items():
                    self._recheck(kind, followed)
                raise
            if not self.live.intact(generation):
                raise StaleError("the slots have other meanings now")
            return result

        try:
            return mending(attempt)
        finally:
            if self._closed:  # by another thread, while this recall was on its way here
                self.close()

    def catch_up(self, progress: Progress = silent) -> None:
        self.searching(KINDS, lambda _: None, None, progress)

    def retry_refused(self, progress: Progress) -> None:
        """Catch up, and offer the model again what it has refused."""

        def retry(current: Current) -> None:
            for kind, collection in current.collections.items():
                if collection.look().skipped or collection.mark.line < current.heads[kind].last:
                    self.projector.catch_up(kind, collection, progress)
                    self.projector.audit(kind, collection)

        self.searching(KINDS, retry, None, progress)

    def tend(self, waiting: Progress | None = None) -> None:
        """The engine's upkeep. A better collection is caught up beside the one that serves."""
        self._close_spent()
        for kind, old in self._open.copy().items():
            with suppress(DamageError, StaleError):  # the old one serves until next time
                if old.collection.tend(waiting):
                    self._replace(kind, old, waiting)

    def close(self, *, exiting: bool = False) -> None:
        self._closed = True
        self._close_spent()
        for kind in KINDS:
            with self._opening[kind]:
                if followed := self._open.pop(kind, None):
                    followed.collection.close(exiting=exiting)
        self.encoder.cache.close()
        self.engine.close()

    def _opened(self, kind: Kind) -> _Followed:
        if followed := self._open.get(kind):
            return followed
        with self.engine.awaited(), self._opening[kind]:
            if kind not in self._open:
                note_space(self.live.root, self.embedder)
                self._open[kind] = _Followed(self.engine.open(kind))
            return self._open[kind]

    def _catch_up(
        self,
        kind: Kind,
        followed: _Followed,
        head: Head,
        generation: int,
        namespace: str | None,
        progress: Progress,
    ) -> None:
        collection, line = followed.collection, followed.collection.mark.line
        if followed.generation != generation:
            followed.ahead = {}
        elif line >= head.last:
            return
        ahead = followed.ahead  # this generation's, whatever another thread makes of it
        if namespace is not None:
            line = max(line, ahead.get(namespace, 0))
            changed = partial(Catalog.count_changed, kind=kind, line=line, most=PAGE)
            pending = self.live.reread(partial(changed, namespace=namespace))
            if not pending and followed.generation == generation:
                return
            if pending == PAGE and not self.watched:  # else each short process would repeat them
                namespace = None
        after = ahead.get(namespace, 0) if namespace else 0
        line = self.projector.catch_up(kind, collection, progress, self._paced(namespace, after))
        if namespace:
            ahead[namespace] = line
        if not followed.audited:
            self.projector.audit(kind, collection)
        followed.generation, followed.audited = generation, True

    def _paced(self, namespace: str | None = None, after: int = 0) -> Iterator[Part]:
        """While others search, a long backlog is taken in small pages, and lets them go first."""
        while True:
            yield Part(namespace, after, _SMALL_PAGE if self._searches.lately() else PAGE)
            self._searches.give_way()

    def _recheck(self, kind: Kind, followed: _Followed) -> None:
        """After a failure: a collection that is still sound stays, and any other is let go."""
        try:
            followed.generation = None
            followed.collection.look()
        except StorageError:
            with self._opening[kind]:
                if self._open.get(kind) is followed:
                    del self._open[kind]
            self._spent.put(followed.collection)
            if not self.watched:
                self._close_spent()

    def _close_spent(self) -> None:
        with suppress(Empty):
            while True:
                self._spent.get_nowait().close()

    def _replace(self, kind: Kind, old: _Followed, waiting: Progress | None) -> None:
        spare = self.engine.open(kind)
        try:
            self.projector.catch_up(kind, spare, silent, self._paced())
            spare.tend(waiting)
            with self._opening[kind]:
                if self._open.get(kind) is old:
                    self._open[kind], spare = _Followed(spare), old.collection
        finally:
            spare.close()
