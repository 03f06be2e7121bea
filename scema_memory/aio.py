"""The same verbs, awaitable. Each runs on a worker thread, so the event loop never waits."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial, wraps
from itertools import islice
from typing import Any, Self

from scema_memory.remote.store import RemoteStore
from scema_memory.store.declaration import VERBS, Awaiting, Declaration
from scema_memory.store.store import Store
from scema_memory.store.verbs import Verbs


class AsyncMemoryStore(Verbs, Awaiting):
    """A store whose verbs are awaited. A write that is cancelled may still be made.

    :param store: The one that does the work, such as `MemoryStore(root)`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    def scoped(self, namespace: str, *, also_read: Iterable[str] = ()) -> AsyncMemoryStore:
        return AsyncMemoryStore(self.store.scoped(namespace, also_read=also_read))

    async def close(self, *, exiting: bool = False) -> None:
        await _in_thread(partial(self.store.close, exiting=exiting))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncRemoteStore(AsyncMemoryStore):
    """A `RemoteStore` whose verbs are awaited. It takes the same arguments."""

    def __init__(self, url: str, **arguments: Any) -> None:
        super().__init__(RemoteStore(url, **arguments))


async def _in_thread[T](work: Callable[[], T]) -> T:
    import asyncio  # not at the top, where it would slow the start of every other program

    return await asyncio.to_thread(work)


def _awaitable(name: str, declaration: Declaration) -> Callable[..., Any]:
    async def call(self: AsyncMemoryStore, /, *args: Any, **kwargs: Any) -> Any:
        return await _in_thread(partial(getattr(self.store, name), *args, **kwargs))

    async def iterate(self: AsyncMemoryStore, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        items = await call(self, *args, **kwargs)
        while page := await _in_thread(lambda: list(islice(items, 200))):
            for item in page:
                yield item

    streams = declaration.returns is Iterator
    return wraps(declaration.function)(iterate if streams else call)


for _name, _declaration in VERBS.items():
    setattr(AsyncMemoryStore, _name, _awaitable(_name, _declaration))
