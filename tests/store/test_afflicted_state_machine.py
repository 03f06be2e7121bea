"""The state machine, with an interrupt or a failing I/O call at a chosen point of each verb."""

import random
import shutil
import sys
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from scema_memory import MemoryStore, NotFoundError, StorageError
from scema_memory.store.declaration import VERBS
from scripts.soak import failing_io, is_locked
from tests.store.test_state_machine import Busy
from tests.support import Words, logs

KEPT = []
"""Every error with its traceback, as a REPL would keep them."""


def interrupted(work, nth):
    """Python delivers a signal where a function begins, and where a call into C returns."""
    events = count()

    def profile(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith(("scema_memory", "contextlib"))
        if event in ("call", "c_return") and ours and next(events) == nth:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        return work()
    finally:
        sys.setprofile(None)


def written(root):
    return {name: data for name, data in logs(root).items() if data}


class Afflicted:
    """A scoped handle. Each verb suffers a fault, and is then found whole or absent."""

    def __init__(self, machine, handle):
        self.machine, self.handle = machine, handle

    def __getattr__(self, name):
        verb = getattr(self.handle, name)
        if name == "records" or (
            VERBS[name].access == "read" and self.machine.chance.random() < 0.9
        ):
            return verb
        return lambda *arguments, **named: self.call(name, arguments, named)

    def call(self, name, arguments, named):
        root, chance, verb = self.handle.root, self.machine.chance, getattr(self.handle, name)
        copy = self.machine.folder / "before"
        shutil.rmtree(copy, ignore_errors=True)
        with suppress(FileNotFoundError):
            shutil.copytree(root / "memory", copy / "memory")
        try:
            if chance.random() < 0.3:
                with failing_io(chance.randrange(6)):
                    return verb(*arguments, **named)
            return interrupted(lambda: verb(*arguments, **named), chance.randrange(700))
        except (KeyboardInterrupt, StorageError) as error:
            KEPT.append(error)
        assert not (root / "memory").exists() or not all(is_locked(root) for _ in range(50_000))
        self.handle.stats()
        if name == "erase" and written(root) != written(copy):  # it is finished by erasing again
            with suppress(NotFoundError):
                verb(*arguments, **named)
            return None
        if written(root) == written(copy):
            return verb(*arguments, **named)
        with MemoryStore(copy, model=Words(), clock=self.machine.clock) as unharmed:
            result = getattr(unharmed.scoped(self.handle.namespace), name)(*arguments, **named)
        assert written(root) == written(copy)
        return result


class Unlucky(Busy):
    chance = random.Random(0)

    @initialize(seed=st.integers())
    def begin(self, seed):
        self.chance.seed(seed)

    def scoped(self, namespace):
        return Afflicted(self, self.store.scoped(namespace))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_store_agrees_with_the_model_whatever_befalls_a_verb():
    run_state_machine_as_test(
        Unlucky, settings=settings(max_examples=15, stateful_step_count=30, phases=["generate"])
    )
    assert {type(error) for error in KEPT} >= {KeyboardInterrupt, StorageError}
