"""Private files, durable writes and locks. What is made here only its owner can read."""

import fcntl
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Stamp = tuple[int, int, int, int]


def stamp(path: str | Path) -> Stamp:
    """What changes whenever the file does; zeros if there is no file."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return 0, 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def inode(path: str | Path) -> int:
    return stamp(path)[0]


def private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def make_folder(path: Path) -> Path:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def matching(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, it finds nothing in a folder that is being removed, and does not fail."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder)]


def make_private(folder: Path) -> None:
    """Take group and world access from what another library made inside `folder`."""
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)


def read_ahead(folder: Path) -> None:
    with suppress(FileNotFoundError), open(os.devnull, "wb") as nowhere:
        for path in filter(Path.is_file, folder.rglob("*")):
            with open(path, "rb") as file:
                shutil.copyfileobj(file, nowhere)


def remove(folder: Path) -> None:
    """Remove a folder, also while another process is at work in it."""
    for _ in range(10):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
    shutil.rmtree(folder)


def sync(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=private) as file:
            yield file
            file.flush()
            sync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


class FolderLock:
    """An exclusive lock on a folder itself: there is no lock file that could be deleted.

    Each instance has its own descriptor, so it excludes threads as well as processes. Without
    `wait`, a folder that is taken raises `BlockingIOError`.
    """

    def __init__(self, folder: Path, *, wait: bool = True) -> None:
        self.folder, self._name = folder, str(folder)
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            self._inode = os.fstat(self._descriptor).st_ino
            if not self.holds():
                raise FileNotFoundError(f"{folder} was removed")
        except BaseException:
            os.close(self._descriptor)
            raise
        _held.add(self)

    def holds(self) -> bool:
        """False once the folder has been removed or replaced."""
        return self._descriptor >= 0 and inode(self._name) == self._inode

    def release(self) -> None:
        if self in _held:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            self.disown()

    def disown(self) -> None:
        """Close our descriptor and leave the lock to whoever shares it."""
        _held.discard(self)
        descriptor, self._descriptor = self._descriptor, -1
        with suppress(OSError):
            os.close(descriptor)

    def __enter__(self) -> "FolderLock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


_held: set[FolderLock] = set()


def unclaimed(folder: Path, pattern: str) -> Iterator[FolderLock]:
    """Locks each of the matching folders that nobody holds."""
    for path in matching(folder, pattern):
        with suppress(BlockingIOError, FileNotFoundError):
            yield FolderLock(path, wait=False)


def remove_abandoned(folder: Path, pattern: str) -> None:
    for lock in unclaimed(folder, pattern):
        with lock:
            remove(lock.folder)


def disown_locks() -> None:
    """For a forked child, which would otherwise keep its parent's locks alive."""
    for lock in list(_held):
        lock.disown()
