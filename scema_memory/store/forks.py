"""Makes open stores safe across `fork`.

Neither a SQLite connection nor an Edge shard may be used on both sides. So the forking thread
waits until the others are at rest and closes the connections, which reopen when next needed, and
the child leaves the parent's shards, locks and thread behind.
"""

import os
import weakref
from contextlib import ExitStack
from functools import cache

from scema_memory.children import PARENTS_OWN
from scema_memory.store.setup import Setup

_stores: weakref.WeakSet[Setup] = weakref.WeakSet()
_held: list[ExitStack] = []


def guard(setup: Setup) -> None:
    _register()
    _stores.add(setup)


@cache
def _register() -> None:
    os.register_at_fork(before=_rest, after_in_parent=_resume, after_in_child=_start_afresh)


def _rest() -> None:
    stack = ExitStack()
    for setup in sorted(_stores, key=id):
        stack.enter_context(setup.at_rest())
    _held.append(stack)


def _resume() -> None:
    _held.pop().close()


def _start_afresh() -> None:
    for inherited in list(PARENTS_OWN):
        inherited.abandon()
    for setup in _stores:
        setup.opened = None
    _resume()
