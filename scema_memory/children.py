"""Child processes, for long work that the GIL would not let run beside ours."""

import os
import subprocess
import sys
from pathlib import Path

Child = subprocess.Popen[bytes]


def spawn(module: str, *arguments: object) -> Child:
    """Run one of our modules, with this process's imports and none of its streams or locks."""
    path = [*filter(None, sys.path), str(Path(__file__).parent.parent)]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        umask=0o077,
    )


def stop(child: Child | None) -> None:
    if child:
        child.kill()
        child.wait()
