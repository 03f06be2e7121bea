"""Child processes: ours, for long work that holds the GIL, and those that the caller forks."""

import ctypes
import math
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Protocol, cast

from scema_memory.errors import StorageError

Child = subprocess.Popen[bytes]
_CGROUP = Path("/sys/fs/cgroup")


class ParentsOwn(Protocol):
    def abandon(self) -> None:
        """Let go in a forked child, and leave things as the parent has them."""


PARENTS_OWN: weakref.WeakSet[ParentsOwn] = weakref.WeakSet()


@cache
def cores() -> int:
    """A container's quota counts too: more threads than that only wait for each other."""
    count = os.process_cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such version of cgroups, or "max"
            quota, period = map(int, " ".join((_CGROUP / f).read_text() for f in files).split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def keep_forever(value: object) -> None:
    """For a native object whose destructor must not run in a forked child, even at its exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def spawn(
    module: str, *arguments: object, detached: bool = False, streams: int = subprocess.DEVNULL
) -> Child:
    """Run one of our modules, with this process's imports and none of its streams or locks."""
    path = [*filter(None, sys.path), str(Path(__file__).parent.parent)]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=streams,
        stdout=streams,
        stderr=subprocess.DEVNULL,
        umask=0o077,
        start_new_session=detached,
    )


def stop(child: Child | None) -> None:
    if child:
        child.kill()
        child.wait()


class Worker:
    """A child that runs functions of ours, one at a time. By default it gives way to others."""

    def __init__(self, niceness: int = 10) -> None:
        self._child = spawn(__name__, niceness, streams=subprocess.PIPE)

    def call[T](self, work: Callable[[], T]) -> T:
        """It is pickled, and so is what it returns or raises."""
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump(work, self._child.stdin)
            self._child.stdin.flush()
            result, error = pickle.load(self._child.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            self.close()
            raise WorkerLost("a child process ended before its work was done; try again") from None
        if error:
            raise error
        return cast(T, result)

    def alive(self) -> bool:
        return self._child.poll() is None

    def close(self) -> None:
        with suppress(OSError), self._child:
            self._child.kill()


class WorkerLost(StorageError):
    """It was killed, perhaps for want of memory."""


def call[T](work: Callable[[], T]) -> T:
    with closing(Worker()) as worker:
        return worker.call(work)


def _serve() -> None:
    os.nice(int(sys.argv[1]))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr

    def answer(work: Callable[[], object]) -> None:
        try:
            outcome: tuple[object, Exception | None] = work(), None
        except Exception as error:  # noqa: BLE001 - the parent raises it
            outcome = None, error
        pickle.dump(outcome, answers)
        answers.flush()

    threading.excepthook = lambda _: os._exit(1)
    try:
        while True:  # this thread goes on reading, and so sees at once if the parent has died
            threading.Thread(target=answer, args=[pickle.load(sys.stdin.buffer)]).start()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
