"""The same verbs, awaitable. Each runs on a worker thread, so the event loop never waits."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from scema_memory.store.memory_store import MemoryStore

P = ParamSpec("P")
T = TypeVar("T")


async def _in_thread(work: Callable[[], T]) -> T:
    import asyncio  # not at the top, where it would slow the start of every other program

    return await asyncio.to_thread(work)


def _awaitable(
    verb: Callable[Concatenate[MemoryStore, P], T],
) -> Callable[Concatenate["AsyncMemoryStore", P], Coroutine[Any, Any, T]]:
    async def call(self: "AsyncMemoryStore", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(lambda: verb(self.store, *args, **kwargs))

    return functools.update_wrapper(call, verb)


def _iterable(
    verb: Callable[Concatenate[MemoryStore, P], Iterator[T]],
) -> Callable[Concatenate["AsyncMemoryStore", P], AsyncIterator[T]]:
    async def call(
        self: "AsyncMemoryStore", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncIterator[T]:
        items = await _in_thread(lambda: verb(self.store, *args, **kwargs))
        while page := await _in_thread(lambda: list(islice(items, 200))):
            for item in page:
                yield item

    return functools.update_wrapper(call, verb)


class AsyncMemoryStore:
    """`AsyncMemoryStore(MemoryStore(root))`. A write that is cancelled may still be made."""

    def __init__(self, store: MemoryStore) -> None:
        self.store = store

    def scoped(self, namespace: str, *, also_read: Iterable[str] = ()) -> "AsyncMemoryStore":
        return AsyncMemoryStore(self.store.scoped(namespace, also_read=also_read))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    remember = _awaitable(MemoryStore.remember)
    believe = _awaitable(MemoryStore.believe)
    learn = _awaitable(MemoryStore.learn)
    decline = _awaitable(MemoryStore.decline)
    resolve = _awaitable(MemoryStore.resolve)
    remember_many = _awaitable(MemoryStore.remember_many)
    support = _awaitable(MemoryStore.support)
    contradict = _awaitable(MemoryStore.contradict)
    reinforce = _awaitable(MemoryStore.reinforce)
    update = _awaitable(MemoryStore.update)
    set_ttl = _awaitable(MemoryStore.set_ttl)
    forget = _awaitable(MemoryStore.forget)
    relate = _awaitable(MemoryStore.relate)
    unrelate = _awaitable(MemoryStore.unrelate)
    recall = _awaitable(MemoryStore.recall)
    context = _awaitable(MemoryStore.context)
    get = _awaitable(MemoryStore.get)
    relations = _awaitable(MemoryStore.relations)
    history = _awaitable(MemoryStore.history)
    branches = _awaitable(MemoryStore.branches)
    calibration = _awaitable(MemoryStore.calibration)
    snapshot = _awaitable(MemoryStore.snapshot)
    restore = _awaitable(MemoryStore.restore)
    import_file = _awaitable(MemoryStore.import_file)
    erase = _awaitable(MemoryStore.erase)
    erase_namespace = _awaitable(MemoryStore.erase_namespace)
    namespaces = _awaitable(MemoryStore.namespaces)
    sync = _awaitable(MemoryStore.sync)
    stats = _awaitable(MemoryStore.stats)
    lag = _awaitable(MemoryStore.lag)
    verify = _awaitable(MemoryStore.verify)
    rebuild = _awaitable(MemoryStore.rebuild)
    close = _awaitable(MemoryStore.close)
    records = _iterable(MemoryStore.records)
    export = _iterable(MemoryStore.export)
