"""Many tenants on one service: their tokens, their turns, and what an operator sees."""

import hmac
import json
import os
import socket
import subprocess
import threading
import time
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from scema_memory import InvalidInputError, ModelUnavailableError, NotAllowedError, RemoteStore
from scema_memory.interfaces.http.tokens import Grant, issue
from scema_memory.interfaces.http.turns import Limits
from tests.serving import SECRET, served
from tests.support import Words, cli, command, files_holding, ids


def post(url, path, token=SECRET, **body):
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    return httpx.post(url + path, json=body, headers=headers, timeout=60)


class Stalling(Words):
    """It stops at a text that says so, until it is let go."""

    def __init__(self):
        super().__init__()
        self.stalled, self.go = threading.Event(), threading.Event()

    def embed_query(self, text):
        if "stall" in text:
            self.stalled.set()
            assert self.go.wait(60)
        return super().embed_query(text)


def test_a_tenant_that_waits_for_the_model_holds_up_no_other_and_is_told_to_back_off(opened):
    store = opened(model=(model := Stalling()))
    with served(store, limits=Limits(max_waiting=2)) as url, ThreadPoolExecutor() as pool:
        alice, bob = (RemoteStore(url, token=SECRET, namespace=name) for name in ("alice", "bob"))
        alice.remember("stall")
        waiting = [pool.submit(alice.recall, "apple") for _ in range(2)]
        assert model.stalled.wait(60)
        while (refused := post(url, "/v1/recall?namespace=alice", k=0)).status_code == 200:
            time.sleep(0.01)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert ids(bob.recall(bob.remember("apple", id="b").text)) == ["b"]
        model.go.set()
        assert all(call.result() for call in waiting)


def test_past_the_rate_is_429_and_the_client_waits(store):
    with served(store, limits=Limits(max_rate=1)) as url:
        assert 429 in [post(url, "/v1/stats").status_code for _ in range(5)]
        assert post(url, "/v1/stats?namespace=other").status_code == 200
        assert RemoteStore(url, token=SECRET).remember("x")


def test_no_query_parameter_is_ignored(store):
    remember = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    remember["params"] = {"name": "remember", "arguments": {"text": "x"}}
    with served(store) as url:
        for path in ("/v1/stats?ns=bob", "/v1/stats?namespace=a&namespace=b", "/mcp?user=bob"):
            assert post(url, path).status_code == 422
        assert post(url, "/v1/stats?namespace=").status_code == 422
        alices = issue(SECRET, Grant("alice"))
        assert post(url, "/mcp?namespace=bob", alices, **remember).status_code == 403
        post(url, "/mcp?namespace=bob", **remember)
    assert store.namespaces() == ["bob"]


def test_a_token_reads_what_it_is_lent_expires_and_is_revoked_alone(store, root):
    def token(*words):
        made = cli(root, "token", "--namespace", "alice", *words, env={"SCEMA_TOKEN": SECRET})
        return made.stdout.decode().strip()

    store.scoped("team").remember("apple", id="t")
    with served(store) as url:
        admin, lent, plain = SECRET, token("--also-read", "team", "--ttl", "3600"), token()
        assert ids(RemoteStore(url, token=lent).recall("apple")) == ["t"]
        with pytest.raises(NotAllowedError, match="cannot read the namespace 'team'"):
            RemoteStore(url, token=plain).scoped("alice", also_read=["team"]).recall("apple")
        expired = issue(SECRET, Grant("alice", expires_at=time.time() - 1))
        assert "expired" in post(url, "/v1/stats", expired).json()["error"]
        with pytest.raises(InvalidInputError, match="no limited token of this service"):
            RemoteStore(url, token=admin).revoke(issue("another secret", Grant()))
        RemoteStore(url, token=admin).revoke(plain)
        assert [post(url, "/v1/stats", t).status_code for t in (plain, lent)] == [401, 200]
        with pytest.raises(InvalidInputError, match="change SCEMA_TOKEN"):
            store.revoke(admin)


def test_erasing_a_namespace_revokes_its_tokens_and_keeps_no_name(store):
    store.scoped("alice").remember("apple")
    own, lent = (issue(SECRET, grant) for grant in (Grant("alice"), Grant("bob", False, ["alice"])))
    store.erase_namespace("alice")
    assert files_holding(store.root, "alice") == []
    with served(store) as url:
        assert post(url, "/v1/remember", own, text="x").status_code == 401
        assert post(url, "/v1/remember", issue(SECRET, Grant("alice")), text="new").is_success
        assert post(url, "/v1/recall", lent).json() == []


def test_a_token_of_the_first_release_still_works(store):
    claims = urlsafe_b64encode(b'["alice", true]').rstrip(b"=")
    token = f"{claims.decode()}.{hmac.new(SECRET.encode(), claims, 'sha256').hexdigest()}"
    with served(store) as url:
        about = RemoteStore(url, token=token).about
    assert (about.namespace, about.read_only) == ("alice", True)


def test_the_log_and_the_metrics_tell_what_happened_and_hold_no_text(store, capfd):
    with served(store) as url:
        alice = RemoteStore(url, token=(token := issue(SECRET, Grant("alice"))))
        alice.recall(alice.remember("walrus", id="walrus").text)
        alice.erase("walrus")
        post(url, "/v1/walrus")
        post(url, "/v1/verify", token)
        asked = (
            httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {t}"})
            for t in ("no", token, SECRET)
        )
        *refused, metrics = asked
    log = capfd.readouterr().err
    lines = [json.loads(line) for line in log.splitlines()]
    assert [response.status_code for response in refused] == [401, 403]
    assert sum(line["event"] == "request" for line in lines) == 8
    audit = [(line["action"], line["call"]) for line in lines if line["event"] == "audit"]
    assert audit == [("erasure", "erase"), ("refusal", "verify"), *[("refusal", "/metrics")] * 2]
    assert not any(text in log + metrics.text for text in ("walrus", token, SECRET))
    assert "alice" not in metrics.text
    for sample in ('scema_errors_total{call="other",status="404"} 1', "scema_corrupt_lines 0"):
        assert sample in metrics.text


def test_health_tells_alive_from_able_to_recall(store, monkeypatch):
    def missing():
        raise ModelUnavailableError("no model")

    monkeypatch.setattr(store, "load_model", missing)
    with served(store) as url:
        alive, health = (httpx.get(url + path) for path in ("/livez", "/healthz"))
    assert (alive.status_code, health.status_code) == (200, 503)
    assert health.json()["status"] == "model unavailable"


def test_workers_do_the_long_calls_and_sigterm_ends_it_despite_a_stalled_client(root):
    env = os.environ | {"SCEMA_TOKEN": SECRET, "SCEMA_DIMENSION": "2"}
    words = command(root, "serve", "--port", "0")
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, text=True) as child:
        try:
            url = child.stdout.readline().split()[-1]
            remote = RemoteStore(url, token=SECRET, namespace="alice")
            large = remote.remember("walrus " * 10_000)
            assert ids(remote.recall("walrus")) == [large.id]
            assert remote.erase(large.id).memories == 1 and files_holding(root, "walrus") == []
            with pytest.raises(InvalidInputError, match="not a snapshot"):
                remote.restore(b"{}")
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as stalled:
                head = (
                    f"POST /v1/recall HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {SECRET}"
                )
                stalled.sendall(f"{head}\r\nContent-Length: 9\r\n\r\n{{".encode())
                remote.stats()
                child.terminate()
                assert child.wait(60) == 0
        finally:
            child.kill()


def test_a_write_that_is_under_way_does_not_refill_an_erased_namespace(store):
    store.scoped("alice").remember("first")
    headers = {"Authorization": f"Bearer {issue(SECRET, Grant('alice'))}"}

    def slowly():
        yield b'{"text": '
        while "scema_calls_waiting 1" not in httpx.get(f"{url}/metrics", headers=admin).text:
            time.sleep(0.01)
        store.erase_namespace("alice")
        yield b'"late"}'

    with served(store) as url:
        admin = {"Authorization": f"Bearer {SECRET}"}
        late = httpx.post(f"{url}/v1/remember", content=slowly(), headers=headers)
    assert (late.status_code, store.namespaces()) == (403, [])


def test_a_key_names_one_write_and_does_not_outlive_an_erasure(store):
    def send(text):
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": "1"}
        return httpx.post(f"{url}/v1/remember", json={"text": text}, headers=headers)

    with served(store) as url:
        id = send("walrus").json()["id"]
        assert (send("walrus").json()["id"], send("penguin").status_code) == (id, 422)
        post(url, "/v1/erase", id=id)
        assert (send("walrus").status_code, store.stats().total) == (404, 0)
