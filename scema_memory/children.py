"""Child processes: ours, for long work that holds the GIL, and those that the caller forks."""

import ctypes
import os
import subprocess
import sys
import weakref
from pathlib import Path
from typing import Protocol

Child = subprocess.Popen[bytes]


class ParentsOwn(Protocol):
    def abandon(self) -> None:
        """Let go in a forked child, and leave things as the parent has them."""


PARENTS_OWN: weakref.WeakSet[ParentsOwn] = weakref.WeakSet()


def keep_forever(value: object) -> None:
    """For a native object whose destructor must not run in a forked child, even at its exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def spawn(module: str, *arguments: object, detached: bool = False) -> Child:
    """Run one of our modules, with this process's imports and none of its streams or locks."""
    path = [*filter(None, sys.path), str(Path(__file__).parent.parent)]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        umask=0o077,
        start_new_session=detached,
    )


def stop(child: Child | None) -> None:
    if child:
        child.kill()
        child.wait()
