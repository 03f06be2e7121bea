"""Carries a request out: in its tenant's turn, and in a worker if it is long or large."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import islice
from typing import Any

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from scema_memory.errors import ScemaError
from scema_memory.interfaces.http.operations import Operation, answer
from scema_memory.interfaces.http.reach import Reach, parameters_of, reach_of
from scema_memory.interfaces.http.readers import Readers
from scema_memory.interfaces.http.repeats import Repeats
from scema_memory.interfaces.http.tokens import require_signed
from scema_memory.interfaces.http.turns import Limits, Tenant, Turns
from scema_memory.interfaces.http.workers import Workers
from scema_memory.store.memory_store import MemoryStore

LARGE = 32 << 10  # bytes of a body
_ERASING = ("erase", "erase_namespace")
_SECONDS_TO_SEND, _LINES_AT_ONCE = 120, 100


class Calls:
    def __init__(self, store: MemoryStore, secret: str, limits: Limits, with_workers: bool) -> None:
        self.store, self.turns, self._repeats = store, Turns(limits), Repeats()
        self._secret = secret
        self._workers = Workers(store, self.turns) if with_workers else None
        self._readers = Readers(store, lambda: self.turns.calls) if with_workers else None

    async def serve(self, operation: Operation, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        reach = reach_of(request, operation.access, self.store.namespace)
        query = parameters_of(request, operation.arguments if operation.takes_file else ())
        async with AsyncExitStack() as stack:
            tenant = stack.enter_context(self.turns.admitted(reach.namespace))
            if operation.name == "export":  # its reader sets the pace, so it takes no worker
                arguments = operation.checked(query, (await read_body(request, tenant, stack))[0])
                response = await self._export(reach.handle(self.store), arguments)
                return await response(scope, receive, send)
            body, long = await read_body(request, tenant, stack, operation.long)
            if operation.name == "revoke":
                require_signed(self._secret, operation.checked(query, body)["token"])
            carry_out = partial(self._answer, operation, reach, tenant, query, body, long)
            reads = operation.access == "read"
            result = await (carry_out() if reads else self._repeats.once(request, body, carry_out))
            if operation.name in _ERASING:
                self._note_erasure(scope, from_json(body), from_json(result))
        return await Response(result, media_type="application/json")(scope, receive, send)

    async def run[T](
        self,
        reach: Reach,
        tenant: Tenant,
        long: bool,
        writes: bool,
        work: Callable[[MemoryStore], T],
    ) -> T:
        confined = partial(_within, reach, work)
        here = partial(confined, self.store)
        if long and self._workers:
            return await self._workers.run(confined)
        if long:
            return await self.turns.in_thread(here)
        if writes:
            return await self.turns.write(tenant, here)
        anywhere = partial(self._readers.read, confined) if self._readers else here
        return await self.turns.read(tenant, anywhere)

    def close(self) -> None:
        if self._workers and self._readers:
            self._workers.close()
            self._readers.close()

    async def _answer(
        self,
        operation: Operation,
        reach: Reach,
        tenant: Tenant,
        query: dict[str, str],
        body: bytes,
        long: bool,
    ) -> bytes:
        work = partial(answer, operation.name, query, body)
        if operation.name == "sync":  # it is this process's index that is to be ready
            return await self.turns.in_thread(partial(work, self.store))
        result = await self.run(reach, tenant, long, operation.access != "read", work)
        if operation.name == "import" and operation.checked(query, b"").get("index", True):
            with suppress(ScemaError):  # the rows are written, so this is no failure of the import
                await self.turns.in_thread(partial(self.store.sync, optimise=False))
        if operation.name in _ERASING:  # so that no other tenant is the one to open the new index
            with suppress(ScemaError):
                await self.turns.in_thread(partial(reach.handle(self.store).recall, "any", k=1))
        return result

    def _note_erasure(self, scope: Scope, asked: dict[str, Any], result: object) -> None:
        """For the audit line. No answer that is kept may tell of what is gone."""
        scope["erased"], scope["namespace"] = result, asked.get("name", scope["namespace"])
        ids = [asked["id"], *asked.get("ids", ())] if "id" in asked else []
        self._repeats.erase(scope["namespace"], ids)

    async def _export(self, handle: MemoryStore, arguments: dict[str, bool]) -> Response:
        lines = await self.turns.in_a_lull(partial(handle.export, **arguments))

        async def pages() -> AsyncIterator[bytes]:
            try:
                while page := await self.turns.in_a_lull(
                    lambda: b"".join(islice(lines, _LINES_AT_ONCE))
                ):
                    yield page
            except ScemaError:  # the connection is then cut, and the file shows it too
                yield b'{"error": "this export broke off, and is not whole"}'
                raise

        return StreamingResponse(pages(), media_type="application/x-ndjson")


async def read_body(
    request: Request, tenant: Tenant, stack: AsyncExitStack, long: bool = False
) -> tuple[bytes, bool]:
    """And whether the call is a long one. A tenant's long calls are read and run one at a time."""
    chunks, size = [], 0
    if long:
        await stack.enter_async_context(tenant.long_call)
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                chunks.append(await anext(stream))
        except StopAsyncIteration:
            return b"".join(chunks), long
        except TimeoutError:
            raise HTTPException(408, "the body did not arrive in time") from None
        if (size := size + len(chunks[-1])) > LARGE and not long:
            await stack.enter_async_context(tenant.long_call)
            long = True


def _within[T](reach: Reach, work: Callable[[MemoryStore], T], store: MemoryStore) -> T:
    return work(reach.handle(store))
