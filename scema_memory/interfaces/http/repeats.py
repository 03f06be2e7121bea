"""The answers to recent writes that carried a key, so that one that is sent again lands once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from scema_memory.errors import validating
from scema_memory.remote.protocol import AGE_HEADER, KEY_HEADER

_KEPT_SECONDS, _KEPT_BYTES = 120, 64 << 20
_UNKNOWN = "the service has restarted or moved on, and cannot tell whether this write was made"


@dataclass
class _Write:
    answer: asyncio.Task[bytes]
    at: float
    size: int = 0


class Repeats:
    def __init__(self) -> None:
        self._writes: OrderedDict[tuple[str, ...], _Write] = OrderedDict()
        self._bytes, self._knows_since = 0, time.monotonic()

    async def once(
        self, request: Request, write: Callable[[], Coroutine[Any, Any, bytes]]
    ) -> bytes:
        if not (given := request.headers.get(KEY_HEADER)):
            return await write()
        key, now = (request.scope["caller"], str(request.url), given), time.monotonic()
        self._forget_old(now)
        if known := self._writes.get(key):
            return await asyncio.shield(known.answer)
        if age := request.headers.get(AGE_HEADER):
            with validating(AGE_HEADER):
                first_sent = request.scope["arrived"] - float(age)
            if first_sent < self._knows_since:
                raise HTTPException(409, _UNKNOWN)
        new = self._writes[key] = _Write(asyncio.create_task(write()), now)
        try:
            answer = await asyncio.shield(new.answer)
        except Exception:  # nothing was written, so another try may do better
            self._writes.pop(key, None)
            raise
        if key in self._writes:
            new.size = 1000 + len(answer)
            self._bytes += new.size
        return answer

    def _forget_old(self, now: float) -> None:
        while self._writes:
            oldest = next(iter(self._writes.values()))
            if oldest.at > now - _KEPT_SECONDS and self._bytes < _KEPT_BYTES:
                return
            self._writes.popitem(last=False)
            self._bytes, self._knows_since = self._bytes - oldest.size, oldest.at
