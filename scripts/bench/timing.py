"""Stopwatches, and the heap's peak."""

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any


def each(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    """Milliseconds for each input, sorted."""
    times = []
    for value in inputs:
        started = time.perf_counter()
        work(value)
        times.append(1000 * (time.perf_counter() - started))
    return sorted(times)


def typical(work: Callable[[Any], object], inputs: Iterable[Any]) -> str:
    return f"{median(each(work, inputs)):.2f} ms"


def heap() -> int:
    """Anonymous resident memory in MB, on Linux: all but the files that are mapped."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) // 1024


def bulk(work: Callable[[], object], size: int) -> str:
    peak, done = [heap()], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            peak.append(heap())

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    done.set()
    return f"{seconds:.1f} s, {size / seconds:,.0f}/s, heap {max(peak)} MB"
