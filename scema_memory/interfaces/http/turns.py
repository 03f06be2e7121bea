"""Whose call runs next. Each namespace is a tenant, and no tenant can crowd out another.

Python runs one thread at a time, and threads that share it badly are slower than a queue. So few
calls run at once, and each tenant has only a few in the line that all share.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from scema_memory.interfaces.http.readers import most_readers

_READS, _WRITES = max(2, 1 + most_readers()), 1
_READS_OF_A_TENANT = 2 * _READS
_QUICK = 0.025  # seconds; a call that takes longer probably waits for something, and makes way


class Limits(NamedTuple):
    """For each namespace. Past either, a call is refused."""

    max_waiting: int = 128
    """Calls that have arrived and are not yet answered."""
    max_rate: int = 1000
    """Calls a second. So many may also come at once."""


class Tenant:
    def __init__(self) -> None:
        self.calls, self.busy_until = 0, 0.0
        """The second is when its calls so far would have ended, at exactly the highest rate."""
        self.reads, self.writes = asyncio.Semaphore(_READS_OF_A_TENANT), asyncio.Lock()
        self.long_call = asyncio.Lock()


class Turns:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._tenants = limits, dict[str, Tenant]()
        self._reads, self._writes = asyncio.Semaphore(_READS), asyncio.Semaphore(_WRITES)
        self._threads = ThreadPoolExecutor(512, "scema-call")
        self._quick_calls: set[asyncio.Future[object]] = set()
        self._tidied_at = 0.0
        self.calls = 0

    @contextmanager
    def admitted(self, namespace: str) -> Iterator[Tenant]:
        (most, rate), now = self._limits, time.monotonic()
        self._forget_idle_tenants(now)
        tenant = self._tenants.get(namespace) or self._tenants.setdefault(namespace, Tenant())
        if tenant.calls >= most:
            raise _too_many(f"this namespace has {most} calls waiting", 1)
        if tenant.busy_until + 1 / rate > now + 1:
            raise _too_many(f"this namespace is over {rate} calls a second", 1 / rate)
        tenant.busy_until = max(now, tenant.busy_until) + 1 / rate
        tenant.calls, self.calls = tenant.calls + 1, self.calls + 1
        try:
            yield tenant
        finally:
            tenant.calls, self.calls = tenant.calls - 1, self.calls - 1

    async def read[T](self, tenant: Tenant, work: Callable[[], T]) -> T:
        async with tenant.reads:
            async with self._reads:
                await self._while_quick(running := self.in_thread(work))
            return await running

    async def write[T](self, tenant: Tenant, work: Callable[[], T]) -> T:
        """Writes have a line of their own, so no read is behind one that waits for the log."""
        async with tenant.writes:
            async with self._writes:
                await self._while_quick(running := self.in_thread(work))
            return await running

    async def in_a_lull[T](self, work: Callable[[], T]) -> T:
        """For one small step of a long call: after the quick calls that are running now."""
        if self._quick_calls:
            await asyncio.wait(self._quick_calls, timeout=_QUICK)
        return await self.in_thread(work)

    def in_thread[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def _while_quick(self, running: asyncio.Future[Any]) -> None:
        self._quick_calls.add(running)
        try:
            await asyncio.wait([running], timeout=_QUICK)
        finally:
            self._quick_calls.discard(running)

    def _forget_idle_tenants(self, now: float) -> None:
        if now > self._tidied_at + 10:
            tenants = self._tenants.items()
            self._tenants = {name: t for name, t in tenants if t.calls or t.busy_until > now}
            self._tidied_at = now


def _too_many(message: str, seconds: float) -> HTTPException:
    return HTTPException(429, f"{message}; try again", {"Retry-After": str(math.ceil(seconds))})
