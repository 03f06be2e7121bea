import asyncio
import inspect
import threading

from scema_memory import AsyncMemoryStore, MemoryStore
from tests.support import Words, ids


def test_every_verb_has_its_twin():
    verbs = {name for name, _ in inspect.getmembers(MemoryStore, inspect.isfunction)}
    assert {name for name in verbs - set(vars(AsyncMemoryStore)) if name[0] != "_"} == {
        "now",
        "load_model",
        "awaits_download",
    }
    assert inspect.iscoroutinefunction(AsyncMemoryStore.get)
    assert inspect.signature(AsyncMemoryStore.get) == inspect.signature(MemoryStore.get)


def test_the_loop_runs_while_a_verb_waits(opened):
    released = threading.Event()

    class Waiting(Words):
        def embed_query(self, text):
            assert released.wait(30)
            return super().embed_query(text)

    async def story():
        async with AsyncMemoryStore(opened(model=Waiting())) as store:
            alice = store.scoped("alice")
            await alice.remember("apple", id="a")
            recalling = asyncio.create_task(alice.recall("apple"))
            await asyncio.sleep(0.05)
            assert [record.id async for record in alice.records()] == ["a"]
            released.set()
            assert ids(await recalling) == ["a"]

    asyncio.run(story())
