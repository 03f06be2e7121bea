"""One line of JSON on stderr for each request, and an audit line for each erasure and refusal.

No line holds a memory's text, a query, an id or a token.
"""

import asyncio
import json
import sys
import threading
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scema_memory.interfaces.http.guard import problem
from scema_memory.interfaces.http.metrics import Metrics

_REFUSALS, _UNANSWERED = (401, 403, 413, 429), 499
_MOST_LINES, _SECONDS_BETWEEN_WRITES = 100_000, 0.05


class Journal:
    """A thread does the writing, so that a full pipe holds up no request."""

    def __init__(self) -> None:
        self._lines: deque[dict[str, Any]] = deque(maxlen=_MOST_LINES)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write, name="scema-journal", daemon=True)
        self.add = self._lines.append

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(1)

    def _write(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_SECONDS_BETWEEN_WRITES)
            if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
                with suppress(OSError, ValueError):
                    print(*map(json.dumps, lines), sep="\n", file=sys.stderr, flush=True)


class Observer:
    """Sees every request. A path that is not ours counts as "other", so labels are few."""

    def __init__(
        self, app: ASGIApp, journal: Journal, metrics: Metrics, paths: Collection[str]
    ) -> None:
        self._app, self._journal, self._metrics, self._paths = app, journal, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["arrived"], status = time.monotonic(), _UNANSWERED

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        except asyncio.CancelledError:  # the service is ending, and has waited long enough
            if status == _UNANSWERED:
                await problem(503, "the service is stopping")(scope, receive, noting)
            return None
        except Exception:
            status = 500
            raise
        finally:
            self._note(scope, status, time.monotonic() - scope["arrived"])

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        call = scope["path"].removeprefix("/v1/") if scope["path"] in self._paths else "other"
        self._metrics.count(call, status, seconds)
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "event": "request",
            "call": call,
            "status": status,
            "ms": round(1000 * seconds, 1),
            "namespace": scope.get("namespace"),
            "caller": scope.get("caller"),
            "client": scope["client"][0] if scope.get("client") else None,
        }
        self._journal.add(line)
        if erased := scope.get("erased"):
            counts = {name: erased[name] for name in ("memories", "lines", "server_pending")}
            self._journal.add(line | {"event": "audit", "action": "erasure"} | counts)
        elif status in _REFUSALS:
            self._journal.add(line | {"event": "audit", "action": "refusal"})
        elif call == "revoke" and status == 200:
            self._journal.add(line | {"event": "audit", "action": "revocation"})
