"""What lies where under a store's root."""

import os
import re
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scema_memory.errors import InvalidInputError, StorageError
from scema_memory.log import disk
from scema_memory.log.disk import make_folder, private, remove, sync_folder, translating

_FOLDERS = ("memory", "index", "cache", "hooks")
SETTINGS_FILE = "memory.toml"
_SCRATCH = "scema-reader-"


@dataclass(frozen=True)
class Root:
    path: Path
    scratch: Path
    """Where the disposable folders go: the root itself, unless that is read-only."""

    @property
    def memory(self) -> Path:
        return self.path / "memory"

    @property
    def index(self) -> Path:
        return self.scratch / "index"

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"

    @property
    def read_only(self) -> bool:
        return self.scratch != self.path

    def exists(self) -> bool:
        return os.path.isdir(self.memory)

    def absent(self) -> list[Path]:
        """What creating the store would make, innermost first."""
        if self.exists():
            return []
        inside = self.index, self.memory, self.path / ".gitignore"
        return [path for path in (*inside, self.path, *self.path.parents) if not path.exists()]

    def take_back(self, made: list[Path]) -> None:
        """Remove what `absent` listed before, while the store is empty and its lock is held."""
        for path in made:
            with suppress(OSError):
                if path in (self.index, self.memory):
                    remove(path)
                else:
                    (path.rmdir if path.is_dir() else path.unlink)()

    @translating()
    def create(self) -> None:
        if not self.exists():
            make_folder(self.memory)
            sync_folder(self.path)
            with suppress(PermissionError):  # a parent that we may enter but not read
                sync_folder(self.path.parent)

    def shards(self, kind: str) -> list[Path]:
        """A kind's embedded collections, one for each model."""
        return disk.matching(self.index, f"qdrant-*/{kind}")

    def clear_index(self, kinds: Iterable[str] = ("*",), keep: Path | None = None) -> None:
        """Only of what is ours, and the folder stays: it may be a link to another disk."""
        others = (f for name in ("refold-*", "review-*") for f in disk.matching(self.index, name))
        for folder in (*(shard for kind in kinds for shard in self.shards(kind)), *others):
            if folder != keep:
                remove(folder)

    @translating()
    def disposable(self, folder: Path) -> Path:
        """Make `index` or `cache`. Each ignores itself, since it may come before any write."""
        if not folder.is_dir():
            ignore_all(make_folder(folder))
        return folder


@translating()
def root_at(place: str | os.PathLike[str]) -> Root:
    if re.match(r"\w\w+://", os.fspath(place)):
        raise InvalidInputError(
            f"the root {place} is an address, not a folder; a Qdrant server's goes in qdrant_url"
        )
    path = Path(place).expanduser().absolute()
    if path.exists() and not path.is_dir():
        raise InvalidInputError(f"the root {path} is a file, not a folder")
    if not (path / "memory").is_dir() or os.access(path, os.W_OK):
        return Root(path, path)
    remove_abandoned_scratch()
    claim = disk.FolderLock(Path(tempfile.mkdtemp(prefix=_SCRATCH)))
    root = Root(path, claim.folder)
    weakref.finalize(root, lambda: claim.holds() and remove(claim.folder))
    return root


def remove_abandoned_scratch() -> None:
    """The vectors that killed readers of read-only roots have left in the temporary folder."""
    with suppress(StorageError):
        disk.remove_abandoned(Path(tempfile.gettempdir()), f"{_SCRATCH}*")


def self_ignore(root: str | os.PathLike[str]) -> None:
    """Keep a store out of git. Among the user's own files, only our folders are ignored.

    An existing `.gitignore` is never touched, and failure is not an error.

    :param root: The store's folder.
    """
    path = Path(root)
    with suppress(OSError):
        if set(os.listdir(path)) <= {*_FOLDERS, SETTINGS_FILE, ".gitignore"}:
            ignore_all(path)
        else:
            ignore_all(path / "memory")


def ignore_all(folder: Path) -> None:
    with suppress(OSError), open(folder / ".gitignore", "xb", opener=private) as file:
        file.write(b"*\n")
