"""Keeps an index that is in use current, so that no recall inherits a long backlog."""

import logging
import threading
from contextlib import suppress

from scema_memory.index.live import Index

logger = logging.getLogger("scema_memory")
_SECONDS_BETWEEN_LOOKS = 1.0


class _Stopped(Exception):
    pass


class Watcher:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._stopping, self._unstarted = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._watch, name="scema-memory", daemon=True)

    def start(self) -> None:
        """From the first search on."""
        if self._unstarted.acquire(blocking=False):
            with suppress(RuntimeError):  # the interpreter is ending
                self._thread.start()
                self._index.watched = True

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _watch(self) -> None:
        index, seen, reported = self._index, None, None
        while not self._stopping.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                if (stamps := index.live.log.stamps()) != seen and index.live.root.index.exists():
                    index.catch_up(self._go_on)
                    seen = stamps
                index.tend()
                reported = None
            except _Stopped:
                return
            except Exception as error:  # noqa: BLE001 - nobody else is there to hear of it
                if reported != (reported := str(error)):
                    logger.warning("the index is not being kept current: %s", error)

    def _go_on(self, step: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _Stopped
