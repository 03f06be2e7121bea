"""The log and its catalog, kept in step.

Whoever reads sees every write that was acknowledged before, in any process. Whoever writes holds
the store's lock from the first look at the state until the lines are synced and folded.
"""

import logging
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import TypeVar

from scema_memory.catalog import schema
from scema_memory.catalog.database import Database, diagnose
from scema_memory.catalog.follower import follow
from scema_memory.catalog.queries import Catalog, Span
from scema_memory.catalog.schema import Head, Row
from scema_memory.errors import DamageError, ScemaError, StorageError
from scema_memory.log import disk
from scema_memory.log.file import LogFile
from scema_memory.log.root import Root, self_ignore
from scema_memory.model.fold import Memory, as_it_stood
from scema_memory.model.lines import Line
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent

T = TypeVar("T")
logger = logging.getLogger("scema_memory")
ATTEMPTS = 5
"""Damage is mended at the first; the others are for files that vanish again meanwhile."""


class Ledger:
    def __init__(self, root: Root) -> None:
        self.root = root
        self.logs = {kind: LogFile(root.memory, kind) for kind in KINDS}
        self.mutex = threading.RLock()
        self.heads: dict[Kind, Head] = dict.fromkeys(KINDS, Head())
        """As of this process's latest read or write."""
        self.era = 0
        """Goes up whenever the catalog is another than before, and so may the log be."""
        self.path = root.index / "catalog.sqlite"
        self._catalog: Catalog | None = None
        self._lock: disk.FolderLock | None = None
        self._ignoring = False
        self._seen: list[disk.Stamp] = []

    def reread(self, ask: Callable[[Catalog], T]) -> T:
        """As `read`, for a caller that has just read and need not see what was written since."""
        with self.mutex:
            if self._catalog:
                with suppress(DamageError, sqlite3.DatabaseError):
                    return ask(self._catalog)
            return self.read(ask)

    def read(self, ask: Callable[[Catalog], T], progress: Progress = silent) -> T:
        """Ask the caught-up catalog. If it proves damaged, it is rebuilt and asked again."""
        with self.mutex:
            for attempt in range(ATTEMPTS):
                try:
                    return ask(self._current(progress))
                except DamageError as error:
                    fault: ScemaError = error
                except sqlite3.DatabaseError as error:
                    fault = diagnose(error, self.path)
                except OSError as error:
                    fault = diagnose(error, self.root.path)
                if isinstance(fault, DamageError):
                    self._heal(fault)
                # SQLite also says "cannot open" of a folder that was just removed.
                elif attempt or self.path.exists():
                    break
            raise fault

    def read_locked(self, ask: Callable[[Catalog], T]) -> T:
        """As `read`, with writers kept out, for what also reads lines from the files."""
        with self.locked():
            return self.read(ask)

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator[None]:
        """The store's lock. A store that does not exist has none, unless it is to be created."""
        with self.mutex:
            if self._lock:
                yield
                return
            try:
                if create:
                    self._create()
                with suppress(FileNotFoundError):
                    self._lock = disk.FolderLock(self.root.memory)
                yield
            except OSError as error:
                raise diagnose(error, self.root.path) from error
            finally:
                lock, self._lock = self._lock, None
                if lock:
                    lock.release()

    def append(self, lines: Iterable[tuple[Kind, bytes]]) -> None:
        """The caller holds the lock, and has read since taking it."""
        data = defaultdict(list)
        for kind, line in lines:
            data[kind].append(line)
        for kind, parts in data.items():
            self.logs[kind].append(b"".join(parts))
        # The write stands from here on. If folding fails, the next read tries again and tells.
        with suppress(sqlite3.DatabaseError, StorageError, OSError):
            if self._catalog and not any(self.heads[kind].unterminated for kind in data):
                for kind in data:
                    follow(self._catalog, self.logs[kind], self.logs[kind].stamp())
                self.heads = self._catalog.heads()

    def lines(self, spans: Iterable[Span]) -> Iterator[Line]:
        """The caller holds the lock."""
        for kind, run in groupby(spans, lambda span: schema.line_place(span.line)[0]):
            yield from self.logs[kind].lines_at(span[1:] for span in run)

    def memory_at(self, catalog: Catalog, row: Row, as_of: float | None) -> Memory | None:
        """A memory as it stood at a time. For a past time, the caller holds the lock."""
        if as_of is None or row.memory.changed_at <= as_of:
            return row.memory
        return as_it_stood(row.memory.record.id, self.lines(catalog.spans(row.slot)), as_of)

    def empty(self) -> bool:
        return not any(head.last for head in self.heads.values())

    def intact(self, era: int) -> bool:
        """Whether what was read in an era can still be trusted not to have been erased."""
        catalog = self._catalog  # without the mutex, which an eraser holds while it waits for us
        return era == self.era and catalog is not None and catalog.in_place()

    def discard(self) -> None:
        """Remove the catalog, and the embedded index that follows it. The caller holds the lock."""
        self.close()
        Database.delete(self.path)
        disk.remove(self.root.index)

    def close(self) -> None:
        """The next read opens it again."""
        with self.mutex:
            if self._catalog:
                self._catalog.close()
            self._catalog = None

    def _create(self) -> None:
        if self.root.scratch != self.root.path:
            raise StorageError(f"cannot write to {self.root.path}: the folder is read-only")
        if not self._ignoring or not self.root.memory.is_dir():
            self.root.create()
            self_ignore(self.root.path)
            self._ignoring = True

    def _current(self, progress: Progress) -> Catalog:
        catalog = self._catalog
        if catalog and catalog.in_place():
            if (stamps := [log.stamp() for log in self.logs.values()]) == self._seen:
                return catalog
            self.heads = catalog.heads()
            if [head.stamp for head in self.heads.values()] == list(map(str, stamps)):
                self._seen = stamps
                return catalog
        self._seen = []
        with self.locked():
            catalog = self._open()
            if not catch_up(catalog, self.logs.values(), progress):
                raise DamageError(f"a log in {self.root.memory} changed other than by an append")
            self.heads = catalog.heads()
            return catalog

    def _open(self) -> Catalog:
        exists = self._lock is not None
        if self._catalog and (self._catalog.in_place() if exists else not self._catalog.path):
            return self._catalog
        self.close()
        self.era += 1
        if exists and not self.path.exists():
            if any(log.stamp()[1] for log in self.logs.values()):
                lost = self.root.index.exists() or not self.empty()
                level = logging.WARNING if lost else logging.INFO
                logger.log(level, "%s is missing; rebuilding it from the log", self.path)
            self.discard()
            self.root.disposable(self.root.index)
        self._catalog = Catalog(self.path if exists else None)
        return self._catalog

    def _heal(self, damage: DamageError) -> None:
        with self.locked():
            if self._catalog is None or self._catalog.in_place():  # else another process has
                logger.warning("%s; rebuilding the catalog and the index from the log", damage)
                try:
                    self.reset()
                except sqlite3.DatabaseError as error:
                    raise diagnose(error, self.path) from error

    def reset(self) -> None:
        """Start from an empty catalog, which the next read fills. The caller holds the lock."""
        self.discard()
        if self._lock:
            self.root.disposable(self.root.index)
            Catalog(self.path).close()


def catch_up(catalog: Catalog, logs: Iterable[LogFile], progress: Progress = silent) -> bool:
    """Fold what is new. False if a log no longer begins with what the catalog has read of it."""
    heads = catalog.heads()
    for log in logs:
        head, stamp = heads[log.kind], log.stamp()
        if head.stamp == str(stamp):
            continue
        continued = head.unterminated and stamp[1] > head.position.offset
        if continued or not log.begins_with(head.position):
            return False
        log.sync()  # a writer may have died before its own sync, and a retry will rely on it
        follow(catalog, log, stamp, progress)
    return True
