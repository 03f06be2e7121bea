"""Bulk work makes objects by the million, and none of them in cycles."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector for one chunk of such work. It would take a seventh of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def give_back() -> None:
    """After closing a large shard. glibc would keep its hundreds of megabytes for itself."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def keep_forever(value: object) -> None:
    """For a native object whose destructor must not run."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
