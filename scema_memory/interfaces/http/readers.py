"""Child processes that take a share of the reads while the service is crowded.

Threads cannot, since most of a recall is Python. Each holds a model and a copy of an embedded
index, so none is started before it is needed, and each ends when it has long been idle.
"""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

from scema_memory.children import Worker, WorkerLost, cores
from scema_memory.errors import ScemaError
from scema_memory.store.memory_store import MemoryStore

_MOST, _CROWD, _IDLE_SECONDS = 3, 8, 60  # processes; calls under way; seconds


def most_readers() -> int:
    return min(cores() - 1, _MOST)


class _Reader:
    def __init__(self) -> None:
        self.worker = Worker(niceness=0)
        self.free, self.dismissed = threading.Lock(), threading.Event()
        self.free.acquire()  # until it is ready
        self.used = True


class Readers:
    def __init__(self, store: MemoryStore, calls: Callable[[], int]) -> None:
        self._store, self._calls, self._place = store, calls, (store.root, store.namespace)
        self._here, self._room = threading.Lock(), threading.Semaphore(most_readers())
        self._readers: list[_Reader] = []

    def read[T](self, work: Callable[[MemoryStore], T]) -> T:
        """In this process, unless another read is running here and a reader is free."""
        if self._here.acquire(blocking=False):
            try:
                return work(self._store)
            finally:
                self._here.release()
        for reader in self._readers.copy():
            if not reader.dismissed.is_set() and reader.free.acquire(blocking=False):
                try:
                    reader.used = True
                    return reader.worker.call(partial(_with_kept_store, self._place, work))
                except WorkerLost:
                    reader.dismissed.set()
                finally:
                    reader.free.release()
        if self._calls() >= _CROWD and self._room.acquire(blocking=False):
            threading.Thread(target=self._keep_one, name="scema-reader", daemon=True).start()
        return work(self._store)

    def close(self) -> None:
        for reader in self._readers.copy():
            reader.dismissed.set()

    def _keep_one(self) -> None:
        with closing((reader := _Reader()).worker):
            self._readers.append(reader)
            with suppress(ScemaError):  # it is then not replaced until its idle time is over
                reader.worker.call(partial(_with_kept_store, self._place, _get_ready))
                reader.free.release()
            while reader.used and not reader.dismissed.is_set():
                reader.used = False
                reader.dismissed.wait(_IDLE_SECONDS)
            self._readers.remove(reader)
        self._room.release()


def _get_ready(store: MemoryStore) -> None:
    store.sync(optimise=False)
    store.recall("ready")


def _with_kept_store[T](place: tuple[Path, str], work: Callable[[MemoryStore], T]) -> T:
    return work(_kept_store(*place))


@cache
def _kept_store(root: Path, namespace: str) -> MemoryStore:
    return MemoryStore(root, namespace=namespace)
