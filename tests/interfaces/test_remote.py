"""`RemoteStore`, and all that works over it. tests/store/test_verbs.py runs on it too."""

import asyncio
import json
import sys

import pytest
from langchain_core.messages import AIMessage
from mcp import Client, StdioServerParameters
from starlette.responses import HTMLResponse

from scema_memory import (
    AsyncRemoteStore,
    InvalidInputError,
    NotAllowedError,
    RemoteStore,
    ServiceUnavailableError,
    StorageError,
    SuccessRate,
)
from scema_memory.interfaces.http.app import create_app
from scema_memory.interfaces.http.tokens import Grant, issue
from scema_memory.langgraph import ScemaStore
from scema_memory.tools import TOOLS
from scripts.nodes import free_port
from tests.serving import SECRET, served
from tests.support import ids, python


@pytest.fixture
def url(store):
    with served(store) as url:
        yield url


@pytest.fixture
def remote(url):
    with RemoteStore(url, token=SECRET) as remote:
        yield remote


def losing_first_answers(app):
    """As a proxy that fails after the service has done the work, every other time."""
    requests = []

    async def lossy(scope, receive, send):
        requests.append(scope["type"])
        if scope["type"] != "http" or requests.count("http") % 2 == 0:
            return await app(scope, receive, send)
        await app(scope, receive, lambda _: asyncio.sleep(0))
        return await HTMLResponse("<h1>Bad Gateway</h1>", 502)(scope, receive, send)

    return lossy


def test_a_write_whose_answer_is_lost_lands_once(store):
    with served(store, losing_first_answers) as url:
        remote = RemoteStore(url, token=SECRET)
        belief = remote.believe("the sky is blue")
        remote.support(belief.id)
        remote.believe("the sky is blue", once=True)
        remote.remember_many([{"text": "twin"}, {"text": "twin"}])
        assert remote.erase(remote.remember("gone").id).memories == 1
    assert (store.get(belief.id).body.support, store.stats().total) == (3, 3)


def test_after_a_restart_a_write_that_may_have_landed_is_not_made_again(store):
    store.believe("the sky is blue", id="b")

    def restarting(_):
        async def fresh(scope, receive, send):
            await create_app(store, SECRET)(scope, receive, send)

        return losing_first_answers(fresh)

    with served(store, restarting) as url:
        remote = RemoteStore(url, token=SECRET)
        remote.remember("it has an id of its own, so it is safe")
        with pytest.raises(ServiceUnavailableError, match="cannot tell whether"):
            remote.support("b")
    assert (store.get("b").body.support, store.stats().total) == (2, 2)


def test_errors_name_their_cause_and_never_the_token(url):
    with pytest.raises(NotAllowedError, match="valid token") as raised:
        RemoteStore(url, token="hunter2").stats()
    assert "hunter2" not in str(raised.value)
    with pytest.raises(NotAllowedError, match="reading only"):
        RemoteStore(url, token=issue(SECRET, Grant(None, True))).remember("x")
    with pytest.raises(ServiceUnavailableError, match="is unavailable") as raised:
        RemoteStore(f"http://127.0.0.1:{free_port()}", token="t", timeout=0.2).support("b")
    assert "may have been made" not in str(raised.value)
    for wrong in ("localhost:8765", f"{url}/#token=abc"):
        with pytest.raises(InvalidInputError, match="address"):
            RemoteStore(wrong, token="t")


def test_lists_are_whole_past_the_services_page(store, remote):
    store.remember_many({"id": f"m{n}", "text": f"note w{n}"} for n in range(450))
    for n in range(210):
        store.update("m0", subject=str(n))
    for ask in (
        lambda s: s.recall(k=None),
        lambda s: s.recall(k=300, offset=7),
        lambda s: s.recall("note", k=250, offset=3),
        lambda s: list(s.records()),
        lambda s: s.history("m0"),
        lambda s: list(s.export()),
    ):
        assert ask(remote) == ask(store)


def test_functions_stay_with_the_caller(store, remote):
    store.remember_many({"text": f"deploy failed at step{n}"} for n in range(9))
    store.learn("deploy", ["a"], id="p")
    budget = {"max_tokens": 600, "count_tokens": len}
    assert remote.context("deploy failed", **budget) == store.context("deploy failed", **budget)
    assert 0 < len(remote.brief(**budget).text) <= 600
    assert remote.reinforce("p", True, strategy=SuccessRate()).confidence == pytest.approx(2 / 3)
    with pytest.raises(InvalidInputError, match="named strategies"):
        remote.reinforce("p", True, strategy=lambda *_: 1)


def test_a_folder_of_notes_is_the_same_by_either_way(store, remote, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "2026-01-01.md").write_text("# Plan\nShip it")
    (notes / "photo.png").write_bytes(b"\0")
    written = remote.import_file(notes)
    assert (written.added, written.skipped, store.import_file(notes).added) == (1, 1, 0)
    assert remote.import_file(notes / "2026-01-01.md").added == 0


def test_an_export_that_breaks_never_looks_whole(store, remote, monkeypatch):
    store.remember_many({"text": "x"} for _ in range(300))
    lines = list(store.export())

    def breaking(*_, **__):
        yield from lines[:250]
        raise StorageError("the disk has gone")

    monkeypatch.setattr(type(store), "export", breaking)
    with pytest.raises(ServiceUnavailableError, match="broke off"):
        list(remote.export())


def test_the_async_client_the_tools_and_langgraph(url, remote, store):
    async def converse():
        async with AsyncRemoteStore(url, token=SECRET, namespace="a") as memory:
            await memory.remember("apple", id="x")
            return ids(await memory.recall("apple")), [r.id async for r in memory.records()]

    assert asyncio.run(converse()) == (["x"], ["x"])
    TOOLS["believe"](remote, {"claim": "pears are green"})
    assert TOOLS["recall"](remote, {"query": "pears"}) == TOOLS["recall"](store, {"query": "pears"})
    ScemaStore(remote).put(("users",), "k", {"likes": "plums"})
    assert ScemaStore(remote).search(("users",), query="plums")[0].key == "k"


def test_it_loads_neither_a_model_nor_qdrant(url):
    code = """
import sys
from scema_memory import RemoteStore
remote = RemoteStore(sys.argv[1], token=sys.argv[2])
assert remote.recall(remote.remember("apple").text)
print([name for name in sys.modules if name.startswith(("onnx", "qdrant", "tokenizers", "torch"))])
"""
    assert python(code, url, SECRET).stdout == "[]\n"


def test_the_command_line_the_hook_and_mcp_share_one_memory(url, store, tmp_path):
    token = issue(SECRET, Grant("team"))
    env = {"SCEMA_URL": url, "SCEMA_TOKEN": token, "SCEMA_ROOT": str(tmp_path / "local")}

    def run(*words, **how):
        code = "import sys; from scema_memory.interfaces.cli.main import main; sys.exit(main())"
        done = python(code, *words, env=env, **how)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    run("believe", "deploys need a green build")
    turn = {"type": "user", "sessionId": "s", "message": {"role": "user", "content": "use tabs"}}
    (transcript := tmp_path / "s.jsonl").write_text(json.dumps(turn) + "\n")
    run("hook", input=json.dumps({"hook_event_name": "Stop", "transcript_path": str(transcript)}))
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "deploys need a green build"}
    assert "green build" in run("hook", input=json.dumps(event))
    assert len(run("export").splitlines()) == store.scoped("team").stats().total == 2
    assert f"--url={url}" in (settings := run("connect", "claude-code")) and token not in settings

    async def over_mcp():
        launch = StdioServerParameters(
            command=sys.executable, args=["-m", "scema_memory", "mcp"], env=env
        )
        async with Client(launch) as client:
            return (await client.call_tool("recall", {"query": "use tabs"})).structured_content

    assert asyncio.run(over_mcp())["memories"][0]["text"] == "use tabs"
    assert not (tmp_path / "local/memory").exists()


def test_messages_of_any_class_give_the_same_turns(store, remote):
    class Message:
        role, content = "assistant", property(lambda _: "cut \ud83d")

    picture = {"role": "user", "content": [{"type": "image", "data": b"\xff\xd8"}]}
    calling = AIMessage("", tool_calls=[{"name": "find", "args": {"q": "x"}, "id": "1"}])
    chat = [picture, Message(), calling, ("user", "thanks")]
    here, there = (
        front.scoped(name).observe(chat) for front, name in ((store, "a"), (remote, "b"))
    )
    assert len(here) == 4 and [(r.id, r.text) for r in here] == [(r.id, r.text) for r in there]
