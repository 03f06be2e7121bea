"""Real Qdrant nodes, which each test starts for itself. See scripts/nodes.py."""

import signal
import time

import pytest

from scema_memory import IndexUnavailableError
from scripts.nodes import PROGRAM, nodes, wait_until_whole
from tests.support import ids

pytestmark = pytest.mark.skipif(not PROGRAM, reason="there is no qdrant program; set QDRANT")


def fill(store, count=200):
    store.remember_many({"id": f"m{n}", "text": f"note number n{n}"} for n in range(count))
    store.sync()


def test_a_restored_snapshot_neither_loses_a_write_nor_brings_back_an_erasure(opened):
    with nodes() as [node]:
        fill(store := opened(qdrant_url=node.url))
        [name] = node.collections()
        snapshot = node.call("POST", f"/collections/{name}/snapshots")["name"]
        location = {"location": f"file://{node.folder}/snapshots/{name}/{snapshot}"}
        store.update("m1", text="walrus")
        store.remember("penguin", id="later")
        store.sync()
        node.call("PUT", f"/collections/{name}/snapshots/recover", location)
        assert ids(store.recall("walrus", k=1) + store.recall("penguin", k=1)) == ["m1", "later"]
        store.erase("m2")
        node.call("PUT", f"/collections/{name}/snapshots/recover", location)
        assert "m2" not in ids(opened(qdrant_url=node.url).recall("n2"))
        assert name not in node.collections() and store.verify().ok


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("role", ["Leader", "Follower"])
def test_a_cluster_outlives_any_one_node(opened, fate, role):
    with nodes(3) as cluster:
        lost = next(n for n in cluster if n.call("GET", "/cluster")["raft_info"]["role"] == role)
        urls = [node.url for node in sorted(cluster, key=lambda node: node is not lost)]
        fill(store := opened(qdrant_url=urls, qdrant_shards=6, qdrant_replicas=2))
        lost.process.send_signal(fate)
        for write, word in ((store.remember, "walrus"), (store.believe, "penguin")):
            write(word, id=word)
            assert ids(store.recall(word, k=1)) == [word]
        store.rebuild()
        assert store.erase("m2").server_pending
        assert ids(store.recall("n3", k=1)) == ["m3"]
        if fate == signal.SIGKILL:
            lost.start()
        else:
            lost.process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + 60
        while len({tuple(n.collections()) for n in cluster}) > 1 and time.monotonic() < deadline:
            time.sleep(0.2)
        wait_until_whole(cluster)
        assert [len(node.collections()) for node in cluster] == [2, 2, 2]
        assert opened(qdrant_url=lost.url).verify().ok
        assert not store.erase("m3").server_pending


def strict(**caps):
    named = {name.upper(): cap for name, cap in (caps | {"enabled": "true"}).items()}
    return {f"STORAGE__COLLECTION__STRICT_MODE__{name}": cap for name, cap in named.items()}


def test_strict_mode_and_a_rate_limit_only_slow_it_down(opened):
    caps = {"max_query_limit": 20, "search_max_hnsw_ef": 64, "upsert_max_batchsize": 50}
    with nodes(**strict(**caps, write_rate_limit=3000)) as [node]:
        fill(store := opened(qdrant_url=node.url, qdrant_deadline=2), 3300)
        assert len(store.recall("note", k=100)) == 100 and store.verify().ok


def test_a_refusal_names_its_cause(opened):
    keys = {"SERVICE__API_KEY": "writer", "SERVICE__READ_ONLY_API_KEY": "reader"}
    with nodes(**keys, STORAGE__MAX_COLLECTIONS=1) as [node]:
        reader, writer = (
            opened(qdrant_url=node.url, qdrant_api_key=k) for k in ("reader", "writer")
        )
        reader.remember("apple")
        with pytest.raises(IndexUnavailableError, match="must allow writing"):
            reader.recall("apple")
        assert writer.recall("apple") and reader.recall("apple")
        writer.believe("pear")
        with pytest.raises(IndexUnavailableError, match="(?i)collections.*limit|max.*collections"):
            writer.recall("pear")
