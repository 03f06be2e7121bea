import asyncio
from typing import TypedDict

from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from scema_memory import MemoryStore
from scema_memory.langgraph import ScemaStore
from tests.support import Words

paths = st.lists(st.sampled_from(["foo", "foobar", "a/b", "a"]), min_size=1, max_size=3).map(tuple)
places = st.tuples(paths, st.sampled_from(["k", "b/k"]))
values = st.fixed_dictionaries(
    {"n": st.integers(0, 3)},
    optional={"s": st.sampled_from(["x", "y", ""]), "o": st.just({"p": [1], "q": None})},
)
filters = st.sampled_from(
    [None, {"s": "x"}, {"s": None}, {"n": {"$gte": 1, "$ne": 2}}, {"o": {"p": [1]}}, {"n": 1.0}]
)
patterns = st.none() | st.lists(st.sampled_from(["foo", "a", "*"]), min_size=1, max_size=2).map(
    tuple
)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(places, st.none() | values), max_size=12), paths, filters, patterns, patterns
)
def test_it_agrees_with_the_in_memory_store(tmp_path_factory, puts, path, filter, prefix, suffix):
    def seen(items):
        return sorted((item.namespace, item.key, item.value) for item in items if item)

    with MemoryStore(tmp_path_factory.mktemp("graph"), model=Words()) as memory:
        ours, theirs = stores = ScemaStore(memory), InMemoryStore()
        for place, value in puts:
            for store in stores:
                store.delete(*place) if value is None else store.put(*place, value)
            assert seen([ours.get(*place)]) == seen([theirs.get(*place)])
        for start in (path, path[:1], ()):
            expected = seen(theirs.search(start, filter=filter, limit=99))
            pages = [ours.search(start, filter=filter, limit=3, offset=n) for n in range(0, 12, 3)]
            assert seen(item for page in pages for item in page) == expected
        assert seen(ours.search((), query="x", filter=filter, limit=99)) == expected
        fresh = InMemoryStore()  # the other lists paths that it has emptied or only read
        for item in theirs.search((), limit=99):
            fresh.put(item.namespace, item.key, item.value)
        for depth in (None, 1):
            asked = {"prefix": prefix, "suffix": suffix, "max_depth": depth}
            assert ours.list_namespaces(**asked) == fresh.list_namespaces(**asked)


def test_semantic_search_covers_the_indexed_fields_only(real):
    store = ScemaStore(real, fields=["note"])
    store.put(("u",), "food", {"note": "loves spicy noodles", "aside": "drives a truck"})
    store.put(("u",), "car", {"note": "owns a red convertible"})
    store.put(("u",), "hidden", {"note": "a vehicle"}, index=False)
    found = store.search(("u",), query="what vehicle do they drive?")
    assert [(item.key, item.score is None) for item in found] == [
        *(("car", False), ("food", False), ("hidden", True))
    ]


def test_ttl_is_in_minutes_and_a_read_refreshes_it(store, clock):
    graph = ScemaStore(store)
    for key in ("read", "peeked"):
        graph.put(("u",), key, {"large": "x" * 100_000}, ttl=1)
    clock.now += 50
    assert graph.get(("u",), "read") and graph.get(("u",), "peeked", refresh_ttl=False)
    clock.now += 50
    assert [item.key for item in graph.search(("u",))] == ["read"]


def test_inside_a_graph_and_within_the_handles_namespace(store):
    class State(TypedDict):
        said: str
        recalled: list[str]

    async def converse(state: State, *, store: BaseStore):
        found = await store.asearch(("user",), query=state["said"])
        await store.aput(("user",), state["said"], {"text": state["said"]})
        return {"recalled": [item.value["text"] for item in found]}

    def ask(namespace, said):
        builder = StateGraph(State).add_node(converse).add_edge(START, "converse")
        graph = builder.compile(store=ScemaStore(store.scoped(namespace)))
        return asyncio.run(graph.ainvoke({"said": said}))["recalled"]

    assert ask("alice", "I like tea") == ask("bob", "tea?") == []
    assert ask("alice", "tea?") == ["I like tea"]


def test_frequent_reads_add_few_lines(store, clock):
    graph = ScemaStore(store)
    graph.put(("u",), "k", {"text": "x"}, ttl=60)
    for _ in range(300):
        clock.now += 1
        assert graph.get(("u",), "k")
    assert len(store.history(store.recall()[0].id)) == 2
    clock.now += 3599
    assert graph.get(("u",), "k", refresh_ttl=False)


def test_the_score_is_the_cosine_and_a_filter_may_name_a_path(store):
    graph = ScemaStore(store, fields=["text"])
    for key, level in (("a b c d", 1), ("a", 2), ("a b", 2)):
        graph.put(("u",), key, {"text": key, "user": {"level": level, "name": key}})
    scores = [round(item.score, 3) for item in graph.search(("u",), query="a")]
    assert scores == [1, 0.707, 0.5]
    assert len(graph.search(("u",), filter={"user.level": {"$gt": 1}})) == 2
    assert [item.key for item in graph.search(("u",), filter={"user.name": "a"})] == ["a"]
