"""The agent's tools over MCP. Their calls take turns as the verbs do."""

from contextlib import AsyncExitStack
from functools import partial

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from scema_memory.interfaces import mcp
from scema_memory.interfaces.http.calls import Calls, read_body
from scema_memory.interfaces.http.reach import parameters_of, reach_of
from scema_memory.remote.protocol import MAX_BODY


class Tools:
    def __init__(self, calls: Calls) -> None:
        self._calls, server = calls, mcp.server(lambda request: request.scope["access"])
        self.sessions = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=MAX_BODY
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, calls = Request(scope, receive), self._calls
        reach = reach_of(request, "read", calls.store.namespace)._replace(confined=True)
        parameters_of(request)
        async with AsyncExitStack() as stack:
            tenant = stack.enter_context(calls.turns.admitted(reach.namespace))
            body, long = await read_body(request, tenant, stack)
            unread = [{"type": "http.request", "body": body}]

            async def again() -> Message:
                return unread.pop() if unread else await receive()

            run = partial(calls.run, reach, tenant, long)
            scope["access"] = mcp.Access(reach.handle(calls.store), scope["grant"].read_only, run)
            await self.sessions.handle_request(scope, again, send)
