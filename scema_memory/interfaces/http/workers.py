"""Child processes for the calls that would keep Python busy for long, and so hold up all others."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scema_memory.children import Worker
from scema_memory.interfaces.http.turns import Turns
from scema_memory.store.memory_store import MemoryStore

_MOST, _MOST_IDLE = 4, 1


class Workers:
    """Each opens the root for itself, so the store's settings must be in its file or variables."""

    def __init__(self, store: MemoryStore, turns: Turns) -> None:
        self._place, self._turns = (store.root, store.namespace), turns
        self._room, self._idle = asyncio.Semaphore(_MOST), list[Worker]()

    async def run[T](self, work: Callable[[MemoryStore], T]) -> T:
        async with self._room:
            return await self._turns.in_thread(partial(self._call, work))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _call[T](self, work: Callable[[MemoryStore], T]) -> T:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = Worker()
        try:
            return worker.call(partial(_with_store, self._place, work))
        finally:
            if worker.alive() and len(self._idle) < _MOST_IDLE:
                self._idle.append(worker)
            else:
                worker.close()


def _with_store[T](place: tuple[Path, str], work: Callable[[MemoryStore], T]) -> T:
    root, namespace = place
    with MemoryStore(root, namespace=namespace) as store:
        return work(store)
