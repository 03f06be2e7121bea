"""Ctrl-C, or a signal handler's exception, can come between any two steps of a verb.

It may skip the release of a lock or a cursor. Each of those is also released when it is dropped,
but a traceback keeps it alive, and a REPL or a future keeps the traceback. So the variables of our
own frames are cleared before the exception leaves the verb.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def leaving_nothing_held(work: Callable[[], T]) -> T:
    try:
        return work()
    except BaseException as error:
        _clear_our_frames(error)
        raise


def each_leaving_nothing_held(items: Iterator[T]) -> Iterator[T]:
    with suppress(StopIteration):
        while True:
            yield leaving_nothing_held(items.__next__)


def _clear_our_frames(error: BaseException | None) -> None:
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith(
                ("scema_memory", "contextlib", "weakref", "_weakrefset")
            ):
                with suppress(RuntimeError):  # it is still running
                    frame.clear()
        error = error.__context__
