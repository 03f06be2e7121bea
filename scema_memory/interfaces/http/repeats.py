"""The answers to recent writes that carried a key, so that one that is sent again lands once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request

from scema_memory.errors import InvalidInputError, NotFoundError, validating
from scema_memory.remote.protocol import AGE_HEADER, KEY_HEADER

_KEPT_SECONDS, _KEPT_BYTES = 120, 64 << 20
_UNKNOWN = "the service has restarted or moved on, and cannot tell whether this write was made"


@dataclass
class _Write:
    answer: asyncio.Task[bytes] | None
    """None once what it told of has been erased."""
    at: float
    body: int
    namespace: str
    size: int = 0


class Repeats:
    def __init__(self) -> None:
        self._writes: OrderedDict[tuple[str, ...], _Write] = OrderedDict()
        self._bytes, self._knows_since = 0, time.monotonic()

    async def once(
        self, request: Request, body: bytes, write: Callable[[], Coroutine[Any, Any, bytes]]
    ) -> bytes:
        if not (given := request.headers.get(KEY_HEADER)):
            return await write()
        key, now = (request.scope["caller"], str(request.url), given), time.monotonic()
        self._forget_old(now)
        if known := self._writes.get(key):
            if known.body != hash(body):
                raise InvalidInputError(f"this {KEY_HEADER} has been used for another write")
            if not known.answer:
                raise NotFoundError("this write was made, and has been erased since")
            return await asyncio.shield(known.answer)
        if age := request.headers.get(AGE_HEADER):
            with validating(AGE_HEADER):
                first_sent = request.scope["arrived"] - float(age)
            if first_sent < self._knows_since:
                raise HTTPException(409, _UNKNOWN)
        writing = asyncio.create_task(write())
        new = self._writes[key] = _Write(writing, now, hash(body), request.scope["namespace"])
        try:
            answer = await asyncio.shield(writing)
        except Exception:  # nothing was written, so another try may do better
            self._writes.pop(key, None)
            raise
        if key in self._writes:
            new.size = 1000 + len(answer)
            self._bytes += new.size
        return answer

    def erase(self, namespace: str, ids: Collection[str]) -> None:
        """Drop the answers that name any of the ids, or with no ids all of the namespace's."""
        quoted = [to_json(id) for id in ids] or [b""]
        for write in self._writes.values():
            answer = write.size and write.namespace == namespace and write.answer
            if answer and any(id in answer.result() for id in quoted):
                write.answer = None

    def _forget_old(self, now: float) -> None:
        while self._writes:
            oldest = next(iter(self._writes.values()))
            if oldest.at > now - _KEPT_SECONDS and self._bytes < _KEPT_BYTES:
                return
            self._writes.popitem(last=False)
            self._bytes, self._knows_since = self._bytes - oldest.size, oldest.at
