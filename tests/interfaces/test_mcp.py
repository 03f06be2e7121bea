import asyncio
import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from mcp import Client, MCPError, StdioServerParameters

from scema_memory.interfaces.mcp import Access, server
from tests.support import command


def launch(root, *words):
    program, *arguments = command(root, *words)
    return Client(StdioServerParameters(command=program, args=arguments, env=dict(os.environ)))


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


def test_two_servers_on_one_root_see_each_others_work(root):
    async def story():
        async with launch(root, "mcp") as writer, launch(root, "mcp", "--read-only") as reader:
            steps = ["freeze traffic", "redeploy"]
            learned = await answer(writer, "learn", name="roll back a release", steps=steps)
            await answer(writer, "reinforce", id=learned["id"], success=True)
            [found] = (await answer(reader, "recall", query="how to undo a release?"))["memories"]
            assert (found["confidence"], found["standing"]) == (0.6, "1 succeeded, 0 failed")
            assert (await answer(reader, "recall", query="recipe for pancakes"))["memories"] == []
            tools = (await reader.list_tools()).tools
            assert [tool.name for tool in tools] == ["recall", "get", "calibration", "brief"]
            with pytest.raises(MCPError, match="no such tool") as refusal:
                await answer(reader, "forget", id=learned["id"])
            assert refusal.value.code == -32602
            await answer(writer, "forget", id=learned["id"])
            assert "no live memory" in await answer(reader, "get", id=learned["id"])

    asyncio.run(story())


def in_process(store, story):
    async def run():
        async with Client(server(lambda _: Access(store.scoped("agent"), False))) as client:
            await story(client)

    asyncio.run(run())


def test_the_tools_are_few_small_and_annotated(store):
    async def story(client):
        tools = (await client.list_tools()).tools
        listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(tools) <= 18 and len(json.dumps(listed)) <= 11_000
        assert all(tool.annotations and tool.output_schema and tool.description for tool in tools)
        assert "namespace" not in str(listed) and "erase" not in str(listed)

    in_process(store, story)


def test_the_four_kinds_and_errors_that_an_agent_can_act_on(store):
    async def story(client):
        belief = await answer(client, "believe", claim="it is slow")
        await answer(client, "support", id=belief["id"])
        assert (
            "2 for, 1 against" in (await answer(client, "contradict", id=belief["id"]))["standing"]
        )
        branch = {"decision": "d", "hypothesis": "h"}
        await answer(client, "decline", statement="wait", projected=0.5, reason="late", **branch)
        assert (await answer(client, "calibration"))["open"] == [branch | {"statement": "wait"}]
        await answer(client, "resolve", realised=0.25, **branch)
        assert (await answer(client, "calibration"))["bias"] == 0.25
        assert "takes a procedure" in await answer(
            client, "reinforce", id=belief["id"], success=True
        )
        misspelt = await answer(client, "remember", text="x", namespace="other")
        assert misspelt == "namespace: unknown name. remember takes text, outcome, subject, tags"

    in_process(store, story)
    assert store.namespaces() == ["agent"]


def test_every_read_is_bounded_and_says_when_there_is_more(store):
    text = "apple " * 3000
    store.scoped("agent").remember_many({"text": text, "subject": text} for _ in range(60))

    async def story(client):
        found = await answer(client, "recall", k=50)
        assert len(json.dumps(found)) < 15_000 and "offset=" in found["more"]
        pages = [
            await answer(client, "get", id=found["memories"][0]["id"], offset=offset)
            for offset in (0, 8000, 16_000)
        ]
        assert "".join(page["text"] for page in pages) == text
        assert ["more" in page for page in pages] == [True, True, False]

    in_process(store, story)


def test_the_handshake_does_not_wait_for_a_model_that_hangs_and_prints(root):
    code = """
import os, sys, threading
from scema_memory import MemoryStore

from scema_memory.interfaces.mcp import serve_stdio
class Stuck:
    def embed_documents(self, texts):
        os.write(1, b"native noise\\n")
        os.write(2, b"loading\\n")
        threading.Event().wait()
    embed_query = embed_documents
serve_stdio(MemoryStore(sys.argv[1], model=Stuck()), read_only=False)
"""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code, root], text=True, **pipes) as child:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=child.stdin, flush=True)

        try:
            assert "loading\n" in iter(child.stderr.readline, "")
            send(id=1, method="initialize", params=hello)
            assert json.loads(child.stdout.readline())["id"] == 1
            send(method="notifications/initialized")
            send(id=2, method="tools/call", params={"name": "remember", "arguments": {"text": "x"}})
            assert json.loads(child.stdout.readline())["result"]["structuredContent"]["text"] == "x"
        finally:
            child.kill()


def test_a_teams_namespace_can_be_read_and_not_changed(root, opened):
    rule = opened(model=None).scoped("team").believe("Amounts are whole cents")

    async def story():
        async with launch(root, "mcp", "--also-read", "team") as client:
            [found] = (await answer(client, "recall", query="amounts"))["memories"]
            assert (await answer(client, "get", id=found["id"]))["namespace"] == "team"
            assert "whole cents" in (await answer(client, "brief"))["text"]
            for id in (found["id"], rule.id):
                assert "no live memory" in await answer(client, "forget", id=id)
            assert client.server_info.version == version("scema-memory")

    asyncio.run(story())
