"""Makes open stores safe across `fork`.

Neither a SQLite connection nor an Edge shard may be used on both sides. So the forking thread
waits until the others are at rest and closes the connections, which reopen when next needed, and
the child leaves the parent's shards, locks and thread behind.
"""

import os
import sys
import weakref
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from scema_memory.log import disk

if TYPE_CHECKING:
    from scema_memory.store.core import Core

_cores: "weakref.WeakSet[Core]" = weakref.WeakSet()
_held: list[ExitStack] = []


def guard(core: "Core") -> None:
    _register()
    _cores.add(core)


@cache
def _register() -> None:
    os.register_at_fork(before=_rest, after_in_parent=_resume, after_in_child=_start_afresh)


def _rest() -> None:
    stack, cores = ExitStack(), sorted(_cores, key=id)
    for core in cores:
        stack.enter_context(core.switch)
        if core.keeper:
            stack.enter_context(core.keeper.index.lock)
            stack.enter_context(core.keeper.index.projector.cache.mutex)
            core.keeper.index.projector.cache.close()
    for core in cores:
        stack.enter_context(core.ledger.mutex)
        core.ledger.close()
    _held.append(stack)


def _resume() -> None:
    _held.pop().close()


def _start_afresh() -> None:
    if edge := sys.modules.get("scema_memory.index.embedded.shard"):
        edge.abandon_shards()
    disk.disown_locks()
    for core in _cores:
        core.keeper = None
    _resume()
