"""The searches under way in this process, so that long work on the index can let them go first.

Python runs one thread at a time. A search lets go of that turn hundreds of times, and beside a
busy thread it would wait to get it back each time.
"""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_LATELY, _LONGEST_WAIT = 1.0, 0.02  # seconds


class _Search:
    def __init__(self) -> None:
        self.running = threading.Lock()


class Searches:
    def __init__(self) -> None:
        self._newest: weakref.ref[_Search] | None = None
        self._at, self._thread = -_LATELY, 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        with (search := _Search()).running:
            self._newest = weakref.ref(search)
            self._at, self._thread = time.monotonic(), threading.get_ident()
            yield

    def lately(self) -> bool:
        """Whether another thread has searched within the last second."""
        return self._thread != threading.get_ident() and time.monotonic() < self._at + _LATELY

    def give_way(self) -> None:
        """Wait for the search that began last, though not so long that the caller starves."""
        search = self._newest and self._newest()
        if search and search.running.acquire(timeout=_LONGEST_WAIT):
            search.running.release()
