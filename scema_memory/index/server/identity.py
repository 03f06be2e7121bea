"""Who a store is to a Qdrant server, and the *epoch* of each kind, which an erasure ends.

One file beside the logs holds a random id, and then a line for each kind of each erasure. Its inode
is part of the identity, so a copy of the root is another store and never meets the original's
collections.
"""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import KINDS, Kind, digest

_ID_BYTES = 32


class Identity(NamedTuple):
    store: str
    epochs: dict[Kind, str]


def _path(root: Root) -> Path:
    return root.memory / ".server-id"


def has_met_a_server(root: Root) -> bool:
    return _path(root).exists()


@disk.translating()
def identity(root: Root) -> Identity:
    path = _path(root)
    if not (stamp := disk.stamp(path))[0]:
        draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
        with disk.replacing(draft) as file:
            file.write(secrets.token_hex(_ID_BYTES // 2).encode())
        with suppress(FileExistsError):  # the first of several processes wins
            os.link(draft, path)
        draft.unlink()
        disk.sync_folder(root.memory)
        stamp = disk.stamp(path)
    return _read(path, stamp)


@lru_cache(maxsize=64)
def _read(path: Path, stamp: disk.Stamp) -> Identity:
    data = path.read_bytes()
    # Release 0.1.0 wrote a dot for each erasure.
    dots, *lines = data[_ID_BYTES:].decode(errors="replace").split("\n")
    noted = dict(line.partition(" ")[::2] for line in lines)
    epochs = {kind: noted.get(kind, str(len(dots))) for kind in KINDS}
    return Identity(digest(data[:_ID_BYTES].hex(), stamp[0]), epochs)


def epoch_after(folder: Path) -> str:
    """The one that begins with the erasure whose folder this is."""
    return digest(folder.name)[:8]


@disk.translating()
def note_erasure(root: Root, kinds: Iterable[Kind], folder: Path) -> None:
    """From now on, any process that reaches the server drops what the kinds had there."""
    if has_met_a_server(root):
        with open(_path(root), "ab", buffering=0) as file:
            file.write("".join(f"\n{kind} {epoch_after(folder)}" for kind in kinds).encode())
            disk.sync(file.fileno())
