"""Keeps an index that is in use current, so that no recall inherits a long backlog."""

import logging
import threading
from contextlib import suppress
from itertools import count

from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError, ScemaError
from scema_memory.index.live import Index
from scema_memory.model.values import KINDS
from scema_memory.recall.search import Searcher
from scema_memory.settings import Settings

logger = logging.getLogger("scema_memory")

# In lines. Fewer wait for the thread or the next recall. A writer that has outrun the thread by
# so many projects them itself, and more than that are someone else's bulk write.
_OUTRUN = range(16, 128)
_LOOK_EVERY, _REPORT_EVERY = 1.0, 10  # seconds; looks


class _Closing(Exception):
    pass


class Keeper:
    def __init__(self, ledger: Ledger, settings: Settings, embedder: Embedder) -> None:
        stored = ledger.read(Catalog.own_dimension) if embedder.name is None else None
        for what, dimension in (("the setting", settings.dimension), ("the log", stored)):
            if dimension and dimension != embedder.dimension:
                raise InvalidInputError(
                    f"the dimension is {dimension} in {what}, and {embedder.dimension} in "
                    f"{embedder.name or 'the setting'}"
                )
        self.index = Index(ledger, settings, embedder)
        self.searcher = Searcher(self.index)
        self._closing, self._unstarted = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._watch, name="scema-memory", daemon=True)

    def start(self) -> None:
        """From the first search on."""
        if self._unstarted.acquire(blocking=False):
            with suppress(RuntimeError):  # the interpreter is ending
                self._thread.start()

    def after_write(self, *, bulk: bool = False) -> None:
        """A write stands whatever happens here, and never waits for a server or for a search."""
        index = self.index
        if self._thread.ident is None or not index.engine.embedded:
            return
        if (bulk or index.behind() in _OUTRUN) and index.lock.acquire(blocking=bulk):
            try:
                with suppress(ScemaError):
                    index.searching(KINDS, id)
            finally:
                index.lock.release()

    def close(self, exiting: bool = False) -> None:
        self._closing.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()
        if self.index.optimiser and not exiting:
            self.index.optimiser.stop()
        self.index.close(exiting=exiting)

    def _watch(self) -> None:
        """For other processes' writes, for a server, and for upkeep."""
        index, seen, looks = self.index, None, count(1)
        while not self._closing.wait(_LOOK_EVERY):
            try:
                stamps = [log.stamp() for log in index.ledger.logs.values()]
                if stamps != seen and index.ledger.path.exists():
                    # A server that is down fails here, with no lock held.
                    index.engine.peek(KINDS[0])
                    index.searching(KINDS, id, self._go_on)
                    seen = stamps
                index.tend(report=next(looks) % _REPORT_EVERY == 0)
            except _Closing:
                return
            except Exception:  # the next recall meets it too, and has someone to tell
                logger.debug("index upkeep failed", exc_info=True)

    def _go_on(self, step: str, done: int, total: int) -> None:
        if self._closing.is_set():
            raise _Closing
