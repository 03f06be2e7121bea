"""The service's tokens that no longer hold. They are kept beside the log, and backed up with it.

Each line has a digest, of a token or of an erased namespace, and the time. No name is kept.
"""

import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from scema_memory.log import disk
from scema_memory.model.values import digest

What = Literal["token", "namespace"]
LIMITED_TOKEN = re.compile(r"W[\w-]+\.[0-9a-f]{64}")
"""A JSON list in base64, and its signature."""


class Revocations:
    def __init__(self, memory: Path) -> None:
        self._path = memory / ".revoked"

    @disk.translating()
    def add(self, what: What, name: str) -> None:
        with open(self._path, "ab", buffering=0, opener=disk.private) as file:
            file.write(f"\n{digest(what, name)} {time.time()}".encode())
            disk.sync(file.fileno())
        disk.sync_folder(self._path.parent)

    def since(self, issued_at: float, what: What, name: str) -> bool:
        """Whether it has been revoked since then."""
        times = _read(self._path, disk.stamp(self._path))
        return bool(times) and times.get(digest(what, name), -1) >= issued_at


@lru_cache(maxsize=4)
@disk.translating()
def _read(path: Path, stamp: disk.Stamp) -> dict[str, float]:
    times: dict[str, float] = {}
    for line in path.read_text(errors="replace").splitlines() if stamp[0] else ():
        with suppress(ValueError):  # it is torn, and so was never acknowledged
            name, at = line.split()
            times[name] = max(float(at), times.get(name, 0))
    return times
