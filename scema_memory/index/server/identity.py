"""Who a store is to a Qdrant server, and how often it has been erased from.

One file beside the logs holds a random id and then a byte for each erasure. Its inode is part of
the identity, so a copy of the root is another store and never meets the original's collections.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import digest

_ID_BYTES = 32


class Identity(NamedTuple):
    store: str
    erasures: int


def _path(root: Root) -> Path:
    return root.memory / ".server-id"


def has_met_a_server(root: Root) -> bool:
    return _path(root).exists()


@disk.translating()
def identity(root: Root) -> Identity:
    path = _path(root)
    if not path.exists():
        draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
        with disk.replacing(draft) as file:
            file.write(secrets.token_hex(_ID_BYTES // 2).encode())
        with suppress(FileExistsError):  # the first of several processes wins
            os.link(draft, path)
        draft.unlink()
        disk.sync_folder(root.memory)
    data = path.read_bytes()
    return Identity(digest(data[:_ID_BYTES].hex(), disk.inode(path)), len(data) - _ID_BYTES)


@disk.translating()
def note_erasure(root: Root) -> None:
    """From now on, any process that reaches the server drops what the store had there."""
    if has_met_a_server(root):
        with open(_path(root), "ab", buffering=0) as file:
            file.write(b".")
            disk.sync(file.fileno())
