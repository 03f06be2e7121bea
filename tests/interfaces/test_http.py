import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.testclient import TestClient

from scema_memory.interfaces.http.app import create_app
from scema_memory.interfaces.http.tokens import Grant, issue
from scema_memory.remote.protocol import MAX_BODY
from tests.support import cli


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def api(service):
    with httpx.Client(base_url=service.url, headers=bearer(service.token), timeout=60) as client:
        yield client


def test_the_verbs_as_json_in_a_namespace(api):
    def post(verb, **body):
        return api.post(f"/v1/{verb}?namespace=verbs", json=body)

    post("learn", name="restart the queue", steps=["drain"], id="p")
    assert post("reinforce", id="p", success=True).json()["confidence"] == 0.6
    assert [hit["id"] for hit in post("recall", query="queue is stuck").json()] == ["p"]
    assert [line["body"]["body"] for line in post("history", id="p", offset=1).json()] == [
        "reinforcement"
    ]
    snapshot, exported = post("snapshot").content, post("export").content
    post("forget", id="p")
    assert api.post("/v1/restore?namespace=verbs", content=snapshot).json() == 1
    written = api.post("/v1/import?namespace=verbs", content=exported).json()
    assert (written["rows"], written["added"]) == (2, 0)
    assert api.post("/v1/get", json={"id": "p"}).status_code == 404
    for verb, body in (("support", {"id": "p"}), ("recall", {"k": 201}), ("get", {"idd": "p"})):
        refused = post(verb, **body)
        assert refused.status_code == 422 and refused.json()["error"]


def test_a_token_is_always_needed(service):
    for headers in ({}, bearer("wrong"), bearer(issue("another secret", Grant()))):
        for path in ("/v1/recall", "/mcp", "/openapi.json"):
            assert httpx.post(service.url + path, json={}, headers=headers).status_code == 401
    assert httpx.get(f"{service.url}/healthz").json().keys() == {"status", "lag"}


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Origin": "null"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(api, header):
    assert api.post("/v1/stats", json={}, headers=header).status_code == 403
    assert api.get("/", headers=header).status_code == 403


def test_a_token_can_be_limited_to_a_namespace_or_to_reading(service, api, root):
    def limited(*words):
        token = cli(root, "token", *words, env={"SCEMA_TOKEN": service.token}).stdout.decode()
        return lambda path, **body: api.post(
            f"/v1/{path}", json=body, headers=bearer(token.strip())
        )

    alice, reader = limited("--namespace", "alice"), limited("--read-only")
    assert alice("remember", text="mine").json()["namespace"] == "alice"
    assert alice("namespaces").json() == ["alice"] and len(alice("recall").json()) == 1
    assert len(reader("recall?namespace=alice").json()) == 1
    for refused in (
        *(
            alice("recall?namespace=default"),
            alice("verify"),
            alice("erase_namespace", name="default"),
        ),
        *(
            reader("remember", text="x"),
            reader("erase", id="tls"),
            reader("rebuild"),
            reader("import"),
        ),
    ):
        assert refused.status_code == 403
    assert alice("import", text="x", namespace="default").status_code == 422


@pytest.mark.parametrize("declared", [True, False])
def test_the_body_is_bounded(store, declared):
    body = b'{"text": "' + b"x" * MAX_BODY + b'"}'
    client = TestClient(create_app(store, "t"), "http://localhost", headers=bearer("t"))
    assert (
        client.post("/v1/remember", content=body if declared else iter([body])).status_code == 413
    )


def test_an_outage_is_503_for_recall_and_health_but_not_for_writes(opened, qdrant):
    qdrant.down = True
    store = opened(qdrant_url=qdrant.url, qdrant_deadline=0.1)
    client = TestClient(create_app(store, "t"), "http://localhost", headers=bearer("t"))
    assert client.post("/v1/remember", json={"text": "x"}).status_code == 200
    assert client.post("/v1/recall", json={"query": "x"}).status_code == 503
    assert client.get("/healthz").status_code == 503


def test_mcp_over_http_follows_the_token(service):
    async def tools_and_memories(grant):
        http = httpx2.AsyncClient(headers=bearer(issue(service.token, grant)))
        async with (
            http,
            Client(streamable_http_client(f"{service.url}/mcp", http_client=http)) as client,
        ):
            found = await client.call_tool("recall", {"query": "checkout timed out"})
            return len((await client.list_tools()).tools), bool(
                found.structured_content["memories"]
            )

    assert asyncio.run(tools_and_memories(Grant(None, True))) == (4, True)
    assert asyncio.run(tools_and_memories(Grant("nobody", False))) == (18, False)


def test_concurrent_clients_lose_nothing(api):
    def client(number):
        for turn in range(3):
            tag = f"{number}-{turn}"
            api.post("/v1/remember?namespace=load", json={"text": "note", "tags": [tag]})
            found = api.post("/v1/recall?namespace=load", json={"query": "note", "tags": [tag]})
            assert len(found.json()) == 1

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(client, range(32)))
    assert api.post("/v1/stats?namespace=load", json={}).json()["total"] == 96


def test_the_api_does_what_its_description_says(service, tmp_path):
    """Some rules are beyond a schema (an id's kind, a vector's length), so valid may be refused."""
    checked = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
            *("-H", f"Authorization: Bearer {service.token}", "--seed", "1", "-n", "12"),
            *("--phases", "fuzzing", "--exclude-checks", "positive_data_acceptance"),
            *("--exclude-operation-id", "rebuild", "--suppress-health-check", "all"),
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert checked.returncode == 0 and "passed" in checked.stdout, checked.stdout[-6000:]
