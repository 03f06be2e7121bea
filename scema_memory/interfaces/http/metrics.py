"""The service's figures for Prometheus. No label holds a namespace or any other user's text."""

from collections.abc import Callable
from contextlib import suppress
from math import nan
from pathlib import Path
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from scema_memory.log import disk
from scema_memory.store.memory_store import MemoryStore

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, store: MemoryStore, waiting: Callable[[], float]) -> None:
        self._store, self._registry = store, CollectorRegistry()
        ProcessCollector(registry=self._registry)
        ours: dict[str, Any] = {"namespace": "scema", "registry": self._registry}
        self._calls = Counter("calls", "Requests.", ["call", "status"], **ours)
        self._errors = Counter("errors", "Requests that failed.", ["call", "status"], **ours)
        self._seconds = Histogram("call_seconds", "Latency.", ["call"], buckets=_BUCKETS, **ours)
        Gauge("calls_waiting", "Calls not yet answered.", **ours).set_function(waiting)
        self._lag = Gauge("index_lag_lines", "Lines that the index has not seen.", **ours)
        self._corrupt = Gauge("corrupt_lines", "Lines of the log that cannot be read.", **ours)
        self._namespaces = Gauge("namespaces", "Namespaces with any memory.", **ours)
        self._bytes = Gauge("size_bytes", "On the disk.", ["folder"], **ours)

    def count(self, call: str, status: int, seconds: float) -> None:
        self._calls.labels(call, status).inc()
        self._seconds.labels(call).observe(seconds)
        if status >= 400:
            self._errors.labels(call, status).inc()

    def text(self) -> bytes:
        stats = self._store.stats()
        self._lag.set(nan if stats.lag is None else stats.lag)
        self._corrupt.set(stats.corrupt_lines)
        self._namespaces.set(len(self._store.namespaces()))
        for folder in ("memory", "index", "cache"):
            self._bytes.labels(folder).set(
                sum(map(_size, disk.files_under(self._store.root / folder)))
            )
        return generate_latest(self._registry)


def _size(path: Path) -> int:
    with suppress(OSError):  # it has just gone
        return 512 * path.stat().st_blocks
    return 0
