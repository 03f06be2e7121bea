"""The real client against a stand-in on loopback."""

import random
import shutil
import ssl
import time
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trustme

from scema_memory import IndexUnavailableError
from scema_memory.index.server import bodies
from scema_memory.index.server.connection import Connection
from scema_memory.recall.gather import DEPTH
from scema_memory.settings import load
from scripts.nodes import free_port
from tests.qdrant_stand_in import StandIn
from tests.support import DAY, START, Words, ids

UPSERT, QUERY = "POST .*/points/batch", "POST .*/query/batch"


@pytest.fixture
def remote(opened, qdrant):
    return lambda *path, **more: opened(
        *path, **{"qdrant_url": qdrant.url, "qdrant_deadline": 20} | more
    )


def test_collections_have_aliases_indexes_and_the_chosen_settings_and_hold_no_text(remote, qdrant):
    store = remote(qdrant_shards=6, qdrant_replicas=2, qdrant_quantization="int8")
    details = {"subject": "secret", "tags": ["secret"], "source": "secret", "session": "secret"}
    store.scoped("secret").remember("secret", metadata={"secret": 1}, ttl=5, **details)
    every_filter = {"since": 0, "until": START + DAY, "as_of": START, "min_confidence": 0.5}
    where = {"secret": {"$gt": 0, "$ne": 2}}
    assert store.scoped("secret").recall("secret", where=where, **every_filter, **details)
    assert store.scoped("secret").recall("secret", now=START + 9) == []
    [name], [alias] = qdrant.names(), qdrant.local.get_aliases().aliases
    assert (alias.alias_name, alias.collection_name) == (
        store.stats().collections["episodic"],
        name,
    )
    created = qdrant.created[name]
    assert (created["shard_number"], created["replication_factor"]) == (6, 2)
    assert created["quantization_config"]["scalar"]["type"] == "int8"
    assert qdrant.indexed[name]["namespace"]["is_tenant"]
    assert "secret" not in str(qdrant.local.scroll(name))


def test_both_engines_rank_alike_where_they_must_choose_the_candidates(remote, opened):
    class Scattered(Words):
        """No two texts tie, and its vectors are too short to be stored rounded."""

        def embed_query(self, text):
            seeds = (zlib.crc32(word.encode()) for word in text.split())
            return sum(np.random.default_rng(seed).standard_normal(64) for seed in seeds)

    chance, words = random.Random(0), [f"w{n}" for n in range(60)]
    server, embedded = remote(model=Scattered()), opened(model=Scattered())
    server.remember_many(
        {"text": " ".join(chance.sample(words, 8)), "session": f"s{n // 9}"}
        for n in range(8 * DEPTH)
    )
    for query in (" ".join(chance.sample(words, 3)) for _ in range(10)):
        assert server.recall(query) == embedded.recall(query)


def test_a_recall_sends_each_collection_its_searches_together(remote, qdrant):
    store = remote()
    store.remember("apple")
    store.believe("apple")
    store.sync()
    qdrant.requests.clear()
    assert len(store.recall("apple")) == 2
    assert sum("query" in request for request, *_ in qdrant.requests) == 2


def test_processes_share_collections_and_a_copy_of_the_root_does_not(
    remote, qdrant, root, tmp_path
):
    first, model = remote(), Words()
    first.remember("apple", id="a")
    first.sync()
    upserts = [r for r in qdrant.requests if r[0].endswith("/points/batch")]
    assert ids(remote(model=model).recall("apple")) == ["a"]
    assert upserts == [r for r in qdrant.requests if r[0].endswith("/points/batch")]
    assert len(qdrant.names()) == 1 and "apple" not in model.seen
    copy = remote(shutil.copytree(root, tmp_path / "copy"))
    copy.forget("a")
    copy.rebuild()
    assert (copy.recall("apple"), ids(first.recall("apple")), len(qdrant.names())) == ([], ["a"], 2)


def test_a_collection_that_we_did_not_create_is_never_touched(remote, qdrant):
    store = remote()
    store.erase(store.remember("first").id)
    store.remember("apple")
    store.sync()
    lookalike = f"{store.stats().collections['episodic']}_backup"
    qdrant.local.create_collection(lookalike, {})
    store.rebuild()
    store.erase(store.recall("apple")[0].id)
    assert qdrant.names() == [lookalike]


@pytest.mark.parametrize("comes_back_empty", [False, True])
def test_writes_go_on_through_an_outage_and_recall_catches_up(remote, qdrant, comes_back_empty):
    store = remote(qdrant_deadline=2)
    store.remember("apple", id="a")
    store.sync()
    qdrant.down = True
    store.remember("apple pie", id="b")
    assert (ids(store.recall()), store.stats().lag) == (["b", "a"], None)
    with pytest.raises(IndexUnavailableError, match=qdrant.address):
        store.recall("apple")
    if comes_back_empty:
        qdrant.wipe()
    qdrant.down = False
    assert ids(store.recall("apple")) == ["a", "b"]
    assert store.verify().ok


def test_an_erasure_during_an_outage_reaches_the_server_later(remote, qdrant):
    store = remote(qdrant_deadline=2)
    store.believe("secret", id="s")
    store.remember("kept", id="k")
    store.sync()
    before, qdrant.down = qdrant.names(), True
    assert store.erase("s").server_pending
    qdrant.down = False
    assert ids(remote().recall("secret")) == ["k"]
    assert qdrant.names() == [name for name in before if "episodic" in name]


def test_transient_faults_are_retried_and_retry_after_is_honoured(remote, qdrant):
    store = remote()
    store.remember("apple", id="a")
    qdrant.faults = [(UPSERT, 503), (UPSERT, 429), (QUERY, 429, {"Retry-After": "1"})]
    assert ids(store.recall("apple")) == ["a"] and not qdrant.faults
    refused, retried = [at for request, _, at in qdrant.requests if "query" in request][:2]
    assert retried - refused >= 1


def test_a_wait_beyond_the_deadline_is_not_begun(remote, qdrant):
    store = remote()
    store.remember("apple")
    qdrant.faults = [(QUERY, 429, {"Retry-After": "3600"})]
    with pytest.raises(IndexUnavailableError):
        store.recall("apple")


@pytest.mark.parametrize("request_", [UPSERT, "PUT /collections/[^/]+"])
def test_a_request_that_was_applied_and_then_timed_out_is_harmless(remote, qdrant, request_):
    store = remote(qdrant_deadline=2.9)
    store.remember("apple", id="a")
    qdrant.faults = [(request_, 2.2)]
    assert ids(store.recall("apple")) == ["a"] and store.verify().ok
    assert len(qdrant.names()) == 1


def test_a_wrong_key_is_not_retried_and_is_never_shown(remote, qdrant):
    qdrant.api_key, wrong = "right", "hunter" + "2"
    store = remote(qdrant_api_key=wrong)
    store.remember("apple")
    with pytest.raises(IndexUnavailableError, match=f"{qdrant.address} answered 401") as raised:
        store.recall("apple")
    assert len(qdrant.requests) == 1
    assert wrong not in "".join(traceback.format_exception(raised.value))
    assert remote(qdrant_api_key="right").recall("apple")


def test_requests_stay_under_the_limit(remote, qdrant, monkeypatch):
    store = remote(dimension=1024)
    chance = random.Random(0)
    vectors = [[chance.uniform(-1, 1) for _ in range(1024)] for _ in range(20)]
    store.remember_many({"text": "x", "embedding": vector} for vector in vectors)
    qdrant.limit = 100_000
    with pytest.raises(IndexUnavailableError, match="larger than allowed"):
        store.recall("x")
    monkeypatch.setattr(bodies, "REQUEST_BYTES", qdrant.limit)
    assert len(store.recall(vectors[0], k=50)) == 20


def test_a_restored_snapshot_takes_the_position_back_with_the_points(remote, qdrant):
    store = remote()
    store.remember("apple", id="a")
    store.sync()
    [name] = qdrant.names()
    points = qdrant.snapshot(name)
    store.update("a", text="walrus")
    store.remember("penguin", id="p")
    store.sync()
    qdrant.restore(name, points)
    assert ids(store.recall("penguin", k=1)) == ["p"] and store.verify().ok
    store.erase("a")
    qdrant.restore(*qdrant.names(), points)
    assert ids(store.recall("apple")) == ["p"] and store.verify().ok


def test_the_next_address_is_tried_and_an_erasure_waits_for_every_node(remote, qdrant):
    qdrant.peers = [True, True, False]
    store = remote(qdrant_url=f"http://127.0.0.1:{free_port()}, {qdrant.url}", qdrant_deadline=5)
    store.remember_many({"id": id, "text": "apple"} for id in "abc")
    assert len(store.recall("apple")) == 3 and store.erase("a").server_pending
    qdrant.peers = [True] * 3
    assert not store.erase("b").server_pending


def test_callers_do_not_queue_behind_one_that_waits(remote, qdrant):
    store = remote()
    store.remember("apple")
    store.sync()
    qdrant.faults = [(QUERY, 429, {"Retry-After": "2"})]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(store.recall, "apple")
        while qdrant.faults:
            time.sleep(0.01)
        assert store.recall("apple") and not waiting.done()


def test_a_strict_modes_caps_are_kept(remote, qdrant):
    qdrant.caps = dict.fromkeys(
        ("max_query_limit", "search_max_hnsw_ef", "upsert_max_batchsize"), 16
    )
    qdrant.caps["search_max_batchsize"] = 3
    store = remote()
    store.remember_many({"text": f"apple {n}"} for n in range(60))
    assert len(store.recall("apple", k=60)) == 60


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"version": "1.15.5"}, "version 1.15.5, and we need 1.16"),
        ({"prefix": "/elsewhere"}, "check qdrant_url and the proxy"),
        ({"faults": [("PUT .*/index", 507)]}, "out of disk"),
        ({"faults": [("PUT .*", 403)]}, "must allow writing"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing_behind(remote, qdrant, trouble, cause):
    vars(qdrant).update(trouble)
    store = remote()
    store.remember("apple")
    with pytest.raises(IndexUnavailableError, match=cause) as raised:
        store.recall("apple")
    assert "when it is back" not in str(raised.value) and qdrant.names() == []


def test_tls_with_a_private_ca_and_a_path_prefix(opened, tmp_path):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    with StandIn(context) as server:
        server.prefix, url = "/qdrant", f"https://{server.address}/qdrant/"
        opened().remember("apple")
        with pytest.raises(IndexUnavailableError, match="qdrant_ca_file"):
            opened(qdrant_url=url).recall("apple")
        assert opened(qdrant_url=url, qdrant_ca_file=ca_file).recall("apple")


def test_an_address_without_a_port_has_its_schemes(root):
    settings = load(root, {"qdrant_url": "https://one.example/qdrant, http://two.example"})
    assert Connection(settings).address == "one.example:443, two.example:80"
