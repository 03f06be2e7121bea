"""The folders of one kind's embedded collection.

An Edge shard admits one process, so each claims a *replica* under a lock. A new replica starts as
a copy of the *base*, which nobody opens, or empty if there is none. A rebuild or an optimisation
works in a *draft*, which then becomes the base.
"""

import errno
import os
import secrets
from contextlib import suppress
from pathlib import Path

from scema_memory.errors import StaleError
from scema_memory.index.engine import Mark
from scema_memory.log import disk
from scema_memory.log.disk import FolderLock
from scema_memory.model.records import Frozen
from scema_memory.model.values import digest

_STATE = "state.json"


class State(Frozen):
    """What lies beside a shard. Without a seal it only tells how far its process has come."""

    mark: Mark = Mark()
    base: str | None = None
    unoptimised: int = 0
    """Points written since HNSW was last built."""
    seal: str | None = None
    """The sizes and times of the shard's files when it was closed; None while it may be open."""

    @staticmethod
    def read(folder: Path) -> State:
        return State.model_validate_json((folder / _STATE).read_bytes())

    def write(self, folder: Path) -> None:
        with disk.replacing(folder / _STATE) as file:
            file.write(self.model_dump_json().encode())


def seal(folder: Path) -> str:
    """Edge opens some damaged files and answers wrongly, so a change to any must be noticed."""
    files = (
        (os.path.relpath(path, folder), *disk.stamp(path)[1:3])
        for parent, _, names in os.walk(folder / "shard")
        for path in (os.path.join(parent, name) for name in names)
    )
    return digest(sorted(files))


class ShardFolders:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def base(self) -> str | None:
        return next((path.name for path in disk.matching(self.folder, "base-*")), None)

    def furthest(self) -> Mark:
        marks = [Mark()]
        for folder in (
            *disk.matching(self.folder, "base-*"),
            *disk.matching(self.folder, "replica-*"),
        ):
            with suppress(OSError, ValueError):
                marks.append(State.read(folder).mark)
        return max(marks, key=lambda mark: mark.line)

    def claim(self) -> FolderLock:
        """A closed replica of the current base, else a new one. One more is left as a spare."""
        with self._locked():
            base, free = self.base(), []
            for lock in disk.unclaimed(self.folder, "replica-*"):
                state, sealed = State(), True  # opening an unreadable one reports the damage
                with suppress(OSError, ValueError):
                    state = State.read(lock.folder)
                    sealed = state.seal is not None
                free.append((sealed and state.base == base, state.mark.line, lock))
            free.sort(key=lambda entry: entry[:2], reverse=True)
            usable = [lock for current, _, lock in free[:2] if current]
            for *_, lock in free[len(usable) :]:
                disk.remove(lock.folder)
                lock.release()
            for spare in usable[1:]:
                spare.release()
            return usable[0] if usable else self._new("replica", base)

    def draft(self, *, from_base: bool) -> FolderLock:
        with self._locked():
            return self._new("draft", self.base() if from_base else None)

    @disk.translating()
    def publish(self, draft: FolderLock, *, replacing: str | None, everything: bool) -> None:
        """Make a closed draft the base. With `everything` the replicas go too, whoever has them."""
        with self._locked(), draft:
            if not draft.holds():
                raise StaleError(f"{draft.folder} was removed")
            if not everything and self.base() != replacing:  # a rebuild came in between
                disk.remove(draft.folder)
                return
            for old in disk.matching(self.folder, "base-*"):
                disk.remove(old)
            draft.folder.rename(self.folder / f"base-{secrets.token_hex(4)}")
            for old in disk.matching(self.folder, "replica-*") if everything else ():
                disk.remove(old)

    def discard(self, replica: FolderLock) -> None:
        """The base goes too: the damage may have come from there."""
        if replica.holds():
            for folder in (replica.folder, *disk.matching(self.folder, "base-*")):
                disk.remove(folder)
        replica.release()

    def _locked(self) -> FolderLock:
        lock = FolderLock(disk.make_folder(self.folder))
        disk.remove_abandoned(self.folder, "draft-*")
        return lock

    @disk.translating()
    def _new(self, role: str, base: str | None) -> FolderLock:
        name = secrets.token_hex(4)
        folder = disk.make_folder(self.folder / f"draft-{name}")  # a draft until it is whole
        state = State()
        if base:
            try:
                state = State.read(self.folder / base)
                if state.seal != seal(self.folder / base):
                    raise ValueError("its files have changed")
                _copy_tree(self.folder / base / "shard", folder / "shard")
            except FileNotFoundError, ValueError:
                disk.remove(self.folder / base)
                disk.remove(folder)
                return self._new(role, None)
        state.model_copy(update={"base": base, "seal": None}).write(folder)
        return FolderLock(folder.rename(self.folder / f"{role}-{name}"))


def _copy_tree(source: Path, target: Path) -> None:
    disk.make_folder(target)
    for path in source.iterdir():
        (_copy_tree if path.is_dir() else _copy_sparse)(path, target / path.name)


def _copy_sparse(source: Path, target: Path) -> None:
    """A shard's files are mostly holes, which `shutil` would fill."""
    with open(source, "rb", 0) as old, open(target, "wb", opener=disk.private) as new:
        position, size = 0, old.seek(0, os.SEEK_END)
        while position < size:
            try:
                position = old.seek(position, os.SEEK_DATA)
            except OSError as error:
                if error.errno == errno.ENXIO:  # only a hole is left
                    break
                raise
            length = min(old.seek(position, os.SEEK_HOLE) - position, 1 << 20)
            new.seek(position)
            position += new.write(os.pread(old.fileno(), length, position))
        new.truncate(size)
