"""Private files, durable writes and locks. What is made here only its owner can read."""

import glob
import os
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scema_memory.children import PARENTS_OWN
from scema_memory.errors import StaleError, StorageError

try:
    import fcntl
except ImportError:
    raise ImportError("scema-memory needs Linux or macOS; on Windows, run it under WSL.") from None

Stamp = tuple[int, int, int, int]


def failure(error: OSError) -> StorageError:
    if isinstance(error, FileNotFoundError):
        return StaleError(f"{error.filename} was removed while in use")
    return StorageError(f"{error}; check the store's free space and permissions, then try again")


@contextmanager
def translating() -> Iterator[None]:
    """Turns the system's errors into ours. It goes around I/O, and never around a caller's code."""
    try:
        yield
    except OSError as error:
        raise failure(error) from error


def stamp(path: str | Path) -> Stamp:
    """What changes whenever the file does; zeros if there is no file."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return 0, 0, 0, 0
    except OSError as error:
        raise failure(error) from error
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def inode(path: str | Path) -> int:
    return stamp(path)[0]


def private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


@translating()
def make_folder(path: Path) -> Path:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def matching(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, it finds nothing in a folder that is being removed, and does not fail."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder)]


@translating()
def make_private(folder: Path) -> None:
    """Take group and world access from what another library made inside `folder`."""
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)


def files_under(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


@contextmanager
def held_open(paths: Iterable[Path]) -> Iterator[None]:
    """Those of the files that are large."""
    with ExitStack() as stack:
        for path in paths:
            with suppress(OSError):
                if path.stat().st_blocks > 2048:
                    stack.enter_context(open(path, "rb"))
        yield


def read_ahead(folder: Path) -> None:
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        for path in files_under(folder):
            with open(path, "rb") as file:
                shutil.copyfileobj(file, nowhere)


@translating()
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


@translating()
def sync_file(path: Path) -> None:
    with open(path, "rb") as file:
        sync(file.fileno())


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
    with translating():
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

    Each instance has its own descriptor, so it excludes threads as well as processes. One that is
    dropped is released. A folder that is gone, or taken when `wait` is off, raises `StaleError`.
    """

    @translating()
    def __init__(self, folder: Path, *, wait: bool = True) -> None:
        self.folder, self._name = folder, str(folder)
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._close.atexit = False
        PARENTS_OWN.add(self)
        self._inode = 0
        with suppress(BlockingIOError):
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            self._inode = os.fstat(self._descriptor).st_ino
        if not self.holds():
            self.release()
            raise StaleError(f"{folder} is taken, or was removed")

    def holds(self) -> bool:
        """False once the folder has been removed or replaced."""
        return self._close.alive and 0 != self._inode == inode(self._name)

    def release(self) -> None:
        if self._close.alive:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            self._close()

    def abandon(self) -> None:
        """A forked child's copy of the descriptor would keep its parent's lock alive."""
        self._close()

    def __enter__(self) -> FolderLock:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def unclaimed(folder: Path, pattern: str) -> Iterator[FolderLock]:
    """Locks each of the matching folders that nobody holds."""
    for path in matching(folder, pattern):
        with suppress(StaleError):
            yield FolderLock(path, wait=False)


def remove_abandoned(folder: Path, pattern: str) -> None:
    for lock in unclaimed(folder, pattern):
        with lock:
            remove(lock.folder)
