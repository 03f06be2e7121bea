"""The catalog, kept in step with the log.

Whoever reads sees every write that was acknowledged before, in any process. Whoever writes holds
the store's lock from the first look at the state until the lines are synced and folded.
"""

import logging
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import TypeVar

from scema_memory.catalog.database import Database
from scema_memory.catalog.follower import catch_up, follow
from scema_memory.catalog.queries import Catalog, Span
from scema_memory.catalog.schema import Head
from scema_memory.catalog.slots import kind_of
from scema_memory.errors import DamageError, InvalidInputError, StaleError, StorageError
from scema_memory.log import disk
from scema_memory.log.files import Lines, Log, Stamps
from scema_memory.log.root import Root, self_ignore
from scema_memory.model.lines import Line
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress, silent

T = TypeVar("T")
Append = Callable[[Lines, bool], None]
logger = logging.getLogger("scema_memory")
ATTEMPTS = 5
"""Damage is mended at the first; the others are for files that vanish again meanwhile."""


class LiveCatalog:
    def __init__(self, root: Root) -> None:
        self.root, self.log = root, Log(root.memory)
        self.path = root.index / "catalog.sqlite"
        self.heads: dict[Kind, Head] = dict.fromkeys(KINDS, Head())
        """As of this process's latest read."""
        self.generation = 0
        """Goes up whenever the catalog is another than before, and so may the slots be."""
        self._mutex = threading.RLock()
        self._catalog: Catalog | None = None
        self._lock: Callable[[], disk.FolderLock | None] = lambda: None
        self._ignoring = self._stored = False
        self._seen: Stamps = {}

    def read(self, ask: Callable[[Catalog], T], progress: Progress = silent) -> T:
        """Ask the caught-up catalog. If it proves damaged, it is rebuilt and asked again."""
        with self._mutex:
            for _ in range(ATTEMPTS - 1):
                try:
                    return ask(self._current(progress))
                except StaleError:
                    continue
                except DamageError as damage:
                    self._heal(damage)
            return ask(self._current(progress))

    def reread(self, ask: Callable[[Catalog], T]) -> T:
        """As `read`, for a caller that has just read and need not see what was written since."""
        with self._mutex:
            if self._catalog:
                with suppress(StorageError):
                    return ask(self._catalog)
            return self.read(ask)

    def read_locked(self, ask: Callable[[Catalog], T]) -> T:
        """As `read`, with writers kept out, for what also reads lines from the files."""
        with self.locked():
            return self.read(ask)

    def catch_up(self, progress: Progress = silent) -> dict[Kind, Head]:
        return self.read(lambda _: self.heads, progress)

    def write(self, work: Callable[[Catalog, Append], T]) -> T:
        """The lines that `work` appends are folded at once, and stay only if it returns."""

        def attempt(catalog: Catalog) -> T:
            def in_transaction(append: Append) -> T:
                return catalog.transaction(
                    lambda: work(catalog, partial(self._fold, catalog, append))
                )

            if catalog.in_transaction:
                raise InvalidInputError("a strategy or a progress callback cannot write")
            return self.log.write(in_transaction)

        absent = self.root.absent()
        with self.locked(create=True):
            try:
                for kind, head in self.catch_up().items():
                    if head.unterminated:  # its newline changes a line that has been read
                        self.log.files[kind].append(b"")
                result = self.read(attempt)
                with suppress(StorageError):  # the write stands
                    self.catch_up()
                return result
            finally:  # a first write that fails, or has nothing to add, creates nothing
                if absent and not any(size for _, size, *_ in self.log.stamps().values()):
                    self.close()
                    self._stored = False
                    self.root.take_back(absent)

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator[None]:
        """The store's lock. A store that does not exist has none, unless it is to be created."""
        with self._mutex:
            if self._holds_lock() or not (lock := self._take_lock(create)):
                yield
                return
            with lock:
                self._lock = weakref.ref(lock)  # so that an interrupt cannot leave it held here
                if not self.root.read_only:
                    self.log.undo_unfinished()
                yield

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Closed, and kept so."""
        with self._mutex:
            self.close()
            yield

    def lines(self, spans: Iterable[Span]) -> Iterator[Line]:
        """The caller holds the lock."""
        for kind, run in groupby(spans, lambda span: kind_of(span.line)):
            yield from self.log.files[kind].lines_at(span[1:] for span in run)

    def intact(self, generation: int) -> bool:
        """Whether what was read in a generation can still be trusted not to have been erased."""
        catalog = self._catalog  # without the mutex, which an eraser holds while it waits for us
        return generation == self.generation and catalog is not None and catalog.in_place()

    def reset(self) -> None:
        """Start from an empty catalog and no embedded index. The caller holds the lock."""
        self.close()
        Database.delete(self.path)
        self.root.clear_index()
        if self.root.read_only:
            disk.remove(self.root.cache)  # no eraser can reach it
        elif self.root.exists():
            self.root.disposable(self.root.index)
            Catalog(self.path).close()

    def close(self) -> None:
        """The next read opens it again."""
        with self._mutex:
            catalog, self._catalog, self._seen = self._catalog, None, {}
            if catalog:
                catalog.close()

    def _holds_lock(self) -> bool:
        return bool((lock := self._lock()) and lock.holds())

    def _take_lock(self, create: bool) -> disk.FolderLock | None:
        while True:
            with suppress(StaleError):  # the folder went while we waited for it
                if create:
                    self._create()
                return disk.FolderLock(self.root.memory) if create or self.root.exists() else None

    def _create(self) -> None:
        if self.root.read_only:
            raise StorageError(f"cannot write to {self.root.path}: the folder is read-only")
        if not (self._ignoring and self.root.exists()):
            self._require_unmoved()
            self.root.create()
            self_ignore(self.root.path)
            self._ignoring = True

    def _require_unmoved(self) -> None:
        if any(head.last for head in self.heads.values()) and not self.root.exists():
            raise StorageError(
                f"{self.root.memory} was moved or deleted while in use; open the store again"
            )

    def _fold(self, catalog: Catalog, append: Append, lines: Lines, alone: bool) -> None:
        append(lines, alone)
        heads = catalog.heads()
        for kind, count in Counter(kind for kind, _ in lines).items():
            follow(catalog, self.log.files[kind], self.log.files[kind].stamp())
            if catalog.lines_folded(kind, heads[kind].last) < count:
                reasons = [
                    reason for span, reason in catalog.corrupt() if kind_of(span.line) == kind
                ]
                raise InvalidInputError(f"it could not be read back: {reasons[-1:]}")

    def _current(self, progress: Progress) -> Catalog:
        if not self._catalog and disk.inode(self.path) and self.log.is_being_written():
            self._open(stored=True)  # a long write keeps no reader waiting
        if (catalog := self._catalog) and catalog.in_transaction:
            return catalog  # this thread is in the middle of a write
        if catalog and self._stored and catalog.in_place():
            if self.log.stamps() == self._seen:
                return catalog
            stamps, self.heads = self.log.settled(), catalog.heads()
            if all(self.heads[kind].stamp == str(stamp) for kind, stamp in stamps.items()):
                self._seen = stamps
                return catalog
        with self.locked():
            self._require_unmoved()
            catalog = self._open(self._holds_lock())
            if not catch_up(catalog, self.log, progress):
                raise DamageError(f"a log in {self.root.memory} changed other than by an append")
            self.heads = catalog.heads()
            return catalog

    def _open(self, stored: bool) -> Catalog:
        """Its file has no name if the store is absent, or read-only: no eraser could reach it."""
        if self._catalog and self._catalog.in_place() and stored == self._stored:
            return self._catalog
        self.close()
        self.generation += 1
        named = stored and not self.root.read_only
        if named and self._holds_lock() and not disk.inode(self.path):
            if any(size for _, size, *_ in self.log.stamps().values()):
                level = (
                    logging.WARNING if self._stored or disk.inode(self.root.index) else logging.INFO
                )
                logger.log(level, "%s is missing; rebuilding it from the log", self.path)
            self.reset()
        self._stored = stored
        self._catalog = Catalog(self.path if named else None)
        return self._catalog

    def _heal(self, damage: DamageError) -> None:
        with self.locked():
            if self._catalog is None or self._catalog.in_place():  # else another process has
                logger.warning("%s; rebuilding the catalog and the index from the log", damage)
                self.reset()
