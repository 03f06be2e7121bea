"""Ctrl-C, or a signal handler's exception, can come between any two steps of a verb.

It may skip the release of a lock or a cursor. Each of those is also released when it is dropped,
but a traceback keeps it alive, and a REPL or a future keeps the traceback. So the variables of our
own frames are cleared before the exception leaves the verb, and the thread lets go of its locks.
"""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress

from scema_memory import locks
from scema_memory.errors import ScemaError

_OURS = ("scema_memory", "contextlib", "weakref", "_weakrefset")


def leaving_nothing_held[T](work: Callable[[], T]) -> T:
    callers_own = sys.exception()
    try:
        return work()
    except BaseException as error:
        cause: BaseException | None = error
        interrupt = None
        while cause and cause is not callers_own:
            _clear_our_frames(cause)
            interrupt = cause if isinstance(cause, KeyboardInterrupt) else interrupt
            cause = cause.__context__
        if not (isinstance(error, ScemaError) or _is_within_another_verb()):
            locks.release_all()
        if interrupt and interrupt is not error:  # it made some tidying fail, as in `rmtree`
            raise interrupt from None
        raise


def each_leaving_nothing_held[T](items: Iterator[T]) -> Iterator[T]:
    with suppress(StopIteration):
        while True:
            yield leaving_nothing_held(items.__next__)


def _is_within_another_verb() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return sum(frame.f_code is leaving_nothing_held.__code__ for frame, _ in frames) > 1


def _clear_our_frames(error: BaseException) -> None:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(_OURS):
            with suppress(RuntimeError):  # it is still running
                frame.clear()
