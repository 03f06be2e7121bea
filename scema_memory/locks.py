"""Locks between threads that an interrupt cannot leave held.

Python may run a signal's handler after `with` has taken a lock and before the block that would
release it has begun. So a verb that is interrupted releases whatever its thread still holds.
"""

import threading
import weakref
from contextlib import suppress

_ALL: weakref.WeakSet[threading.RLock] = weakref.WeakSet()


def new_lock() -> threading.RLock:
    """It is reentrant, and so knows its holder."""
    _ALL.add(lock := threading.RLock())
    return lock


def release_all() -> None:
    """Those of this thread."""
    for lock in _ALL:
        with suppress(RuntimeError):  # it is not this thread's, or is no longer
            while True:
                lock.release()
