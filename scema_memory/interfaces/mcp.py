"""The agent's tools over MCP. On the SDK's low-level server, which drops no argument."""

import json
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from scema_memory.errors import ScemaError
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store
from scema_memory.tools import REVIEW_PROMPT, TOOLS, Answer, Tool

logger = logging.getLogger("scema_memory")

_INSTRUCTIONS = (
    "Long-term memory. Read the brief first, and recall before you act. Afterwards remember what "
    "happened, reinforce the procedure that you followed, and record the options that you declined."
)


_BRIEF = types.Resource(
    name="brief",
    uri="memory://brief",
    description="What to know at the start of a conversation.",
    mime_type="text/plain",
)
_REVIEW = types.Prompt(name="review", description="Tidy long-term memory, one decision at a time.")


class Access(NamedTuple):
    """What the operator allows a caller."""

    store: Store
    read_only: bool
    run: Callable[[bool, Callable[[Store], Answer]], Awaitable[Answer]] | None = None
    """Does a tool's work in place of a plain thread. It is told whether the work writes."""

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> Answer:
        if self.run:
            return await self.run(tool.writes, partial(_use, tool.name, arguments))
        return await anyio.to_thread.run_sync(tool, self.store, arguments)

    def tools(self) -> dict[str, Tool]:
        return {name: tool for name, tool in TOOLS.items() if not (tool.writes and self.read_only)}


def _use(tool: str, arguments: dict[str, Any], store: Store) -> Answer:
    return TOOLS[tool](store, arguments)


def server(access_for: Callable[[Any], Access]) -> Server[Any]:
    """`access_for` is given the HTTP request, or None over stdio."""

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        tools = access_for(context.request).tools().values()
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        access = access_for(context.request)
        if not (tool := access.tools().get(call.name)):
            raise MCPError(
                types.INVALID_PARAMS, f"no such tool; there are {', '.join(access.tools())}"
            )
        try:
            answer = await access.call(tool, call.arguments or {})
        except ScemaError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = types.TextContent(text=json.dumps(answer, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=answer)

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_BRIEF])

    async def read_resource(
        context: ServerRequestContext[Any], asked: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if str(asked.uri) != str(_BRIEF.uri):
            raise MCPError(types.INVALID_PARAMS, f"no such resource; there is {_BRIEF.uri}")
        answer = await access_for(context.request).call(TOOLS["brief"], {})
        content = types.TextResourceContents(
            uri=_BRIEF.uri, mime_type="text/plain", text=answer["text"]
        )
        return types.ReadResourceResult(contents=[content])

    async def list_prompts(
        context: ServerRequestContext[Any], _: object
    ) -> types.ListPromptsResult:
        return types.ListPromptsResult(
            prompts=[] if access_for(context.request).read_only else [_REVIEW]
        )

    async def get_prompt(_: object, asked: types.GetPromptRequestParams) -> types.GetPromptResult:
        if asked.name != _REVIEW.name:
            raise MCPError(types.INVALID_PARAMS, f"no such prompt; there is {_REVIEW.name}")
        message = types.PromptMessage(role="user", content=types.TextContent(text=REVIEW_PROMPT))
        return types.GetPromptResult(messages=[message])

    return Server(
        "scema-memory",
        version=version("scema-memory"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        output_schema={"type": "object", "required": list(tool.answers)},
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.writes,
            destructive_hint=tool.name == "forget" if tool.writes else None,
            open_world_hint=False,
        ),
    )


@contextmanager
def warming(store: MemoryStore, delay: float = 0.0) -> Iterator[None]:
    """Load the model and catch the index up in the background.

    Leaving waits for the step in hand, since a process that exits during native code aborts.
    """
    leaving = threading.Event()

    def go_on(step: str, done: int, total: int) -> None:
        if leaving.is_set():
            raise CancelledError

    def sync() -> None:
        try:
            if not leaving.wait(delay):
                store.sync(optimise=False, progress=go_on)
        except ScemaError as error:
            logger.warning("recall is not ready: %s", error)

    with ThreadPoolExecutor(1) as background:
        background.submit(sync)
        try:
            yield
        finally:
            leaving.set()


def serve_stdio(store: Store, *, read_only: bool, also_read: Iterable[str] = ()) -> None:
    access = Access(store.scoped(store.namespace, also_read=also_read), read_only)
    mcp = server(lambda _: access)

    async def run() -> None:
        # From here on, stray output goes to stderr.
        async with stdio_server() as (reading, writing):
            # Loading holds the GIL, so the handshake goes first.
            with warming(store, delay=0.2) if isinstance(store, MemoryStore) else nullcontext():
                await mcp.run(reading, writing, mcp.create_initialization_options())

    anyio.run(run)
