"""Requests to a Qdrant server. One that fails for a passing reason goes to the next address.

Every request is absolute, so one that was applied and then timed out can be repeated. No error
shows the key.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import urllib3
from pydantic_core import from_json, to_json
from urllib3 import BaseHTTPResponse as Response

from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.network import pool_for
from scema_memory.settings import Settings

BRIEFLY = "?timeout=1"
"""A cluster otherwise waits 10 s for a node that is down, after the change has been made."""
_PASSING = {408, 429, 500, 502, 503, 504}
_RATE_PERIOD = 61  # seconds; Qdrant's limits are by the minute
_SHORTEST_TRY, _GIVING_UP = 0.05, 20  # seconds
_HINTS = {
    401: "check SCEMA_QDRANT_API_KEY",
    403: "SCEMA_QDRANT_API_KEY must be right, and must allow writing",
    404: "no Qdrant answers at that path; check qdrant_url and the proxy",
    413: "let the proxy pass requests of 8 MB",
    507: "the server is out of disk or memory",
}


class Request(NamedTuple):
    method: str
    path: str
    body: object = None
    writes: bool = False


class RefusedError(IndexUnavailableError):
    """The server understood, and trying again will not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class _Passing(Exception):
    def __init__(self, reason: str, retry_after: int | None = None, limited: bool = False) -> None:
        self.reason, self.retry_after, self.limited = reason, retry_after, limited


class Connection:
    def __init__(self, settings: Settings) -> None:
        assert settings.qdrant_url
        self._settings, urls = settings, settings.qdrant_url
        self.address = ", ".join(f"{url.host}:{url.port}" for url in urls)
        self._urls = [f"{u.scheme}://{u.host}:{u.port}{(u.path or '').rstrip('/')}" for u in urls]
        self._pools = [pool_for(url, settings.qdrant_ca_file) for url in self._urls]
        self._key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else ""
        self._headers = {"content-type": "application/json"}
        if self._key:
            self._headers["api-key"] = self._key
        self._node, self._clustered = 0, len(urls) > 1 or (settings.qdrant_replicas or 1) > 1
        self._written_at, self._mine = 0.0, threading.local()

    def call(self, request: Request, *, patient: bool = True) -> Any:
        """Its result. Without patience, each address is tried once."""
        body = None if request.body is None else to_json(request.body)
        started, pause = self._start(), 0.05
        for attempt in count(1):
            node, deadline = self._node, started + self._settings.qdrant_deadline
            try:
                return self._send(node, request, body, deadline - time.monotonic())
            except _Passing as failure:
                reason, asked, limited = failure.reason, failure.retry_after, failure.limited
            request = request._replace(path=request.path.removesuffix(BRIEFLY))  # it may be busy
            if limited and asked and request.writes and patient and asked <= _RATE_PERIOD:
                started = self._written_at = time.monotonic() + asked  # a rate limit is no outage
                time.sleep(asked)
                continue
            if self._node == node:
                self._node = (node + 1) % len(self._urls)
            all_tried = attempt % len(self._urls) == 0
            delay = (asked or 0) + all_tried * random.uniform(pause / 2, pause)
            if time.monotonic() + delay >= deadline or (all_tried and not patient):
                break
            time.sleep(delay)
            pause = min(pause * (1 + all_tried), 1)
        raise IndexUnavailableError(
            f"Qdrant at {self.address} is unavailable ({self._safe(reason)}). "
            "Writes still work, and recall catches up when it is back."
        )

    def call_all(self, requests: Sequence[Request]) -> list[Any]:
        """Side by side, so that they take one round trip."""
        others = [self._threads.submit(self.call, request) for request in requests[1:]]
        return [*map(self.call, requests[:1]), *(other.result() for other in others)]

    @contextmanager
    def awaited(self) -> Iterator[None]:
        """The block's first request counts its deadline from now, or from the last progress."""
        self._mine.waiting_since = time.monotonic()
        try:
            yield
        finally:
            self._mine.waiting_since = None

    def close(self) -> None:
        """A call that is still under way in another thread connects again."""
        vars(self).pop("_threads", None)
        for pool in self._pools:
            pool.clear()

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(256, "scema-qdrant")

    def _start(self) -> float:
        since, self._mine.waiting_since = getattr(self._mine, "waiting_since", None), None
        return time.monotonic() if since is None else max(since, self._written_at)

    def _send(self, node: int, request: Request, body: bytes | None, left: float) -> Any:
        deadline = self._settings.qdrant_deadline
        if self._clustered and request.writes:
            response = self._while_alive(node, request, body)
        else:  # a node may be frozen, so a try leaves time for another
            share = 0.25 if len(self._urls) > 1 else 0.7
            timeout = max(_SHORTEST_TRY, min(left, share * deadline))
            response = self._exchange(node, request, body, timeout)
        answer: Any = None
        with suppress(ValueError):
            answer = from_json(response.data)
        if response.status != 200 or not isinstance(answer, dict):
            raise self._failure(response, answer)
        if request.writes:
            self._written_at = time.monotonic()
        return answer.get("result", answer)

    def _while_alive(self, node: int, request: Request, body: bytes | None) -> Response:
        """A cluster takes 10 s or more to give up a frozen replica, and only if a write waits."""
        deadline = self._settings.qdrant_deadline
        sent = self._threads.submit(self._exchange, node, request, body, deadline + _GIVING_UP)
        while not wait([sent], min(1, deadline / 4)).done:
            self._exchange(node, Request("GET", "/"), None, deadline / 4)
        return sent.result()

    def _exchange(
        self, node: int, request: Request, body: bytes | None, timeout: float
    ) -> Response:
        try:
            return self._pools[node].urlopen(
                request.method,
                self._urls[node] + request.path,
                body=body,
                headers=self._headers,
                timeout=timeout,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                hint = "name the file of a private CA in qdrant_ca_file"
                raise RefusedError(f"Qdrant at {self.address}: {error}; {hint}") from None
            raise _Passing(str(error)) from None

    def _failure(self, response: Response, answer: Any) -> Exception:
        status, said = response.status, None
        with suppress(TypeError, KeyError):
            said = str(answer["status"]["error"])
        reason = f"{status} {said or ' '.join(response.data.decode(errors='replace').split())}"
        if status == 404 and said:
            return StaleError(f"a collection at {self.address} is gone")
        if status in _PASSING:
            asked = response.headers.get("retry-after", "")
            return _Passing(reason, int(asked) if asked.isdigit() else None, status == 429)
        hint = _HINTS.get(status if status >= 400 else 404)
        message = f"Qdrant at {self.address} answered {self._safe(reason)}"
        return RefusedError(f"{message}; {hint}" if hint else message, status)

    def _safe(self, reason: str) -> str:
        return (reason.replace(self._key, "***") if self._key else reason)[:300]
