"""The catalog, kept in step with the log.

Whoever reads sees every write that was acknowledged before, in any process. Whoever writes holds
the store's lock from the first look at the state until the lines are synced and folded. A
reader waits for no more than the short write that is being synced as it arrives.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby

from scema_memory.catalog.connections import Connection, Connections, Loan
from scema_memory.catalog.database import Database
from scema_memory.catalog.follower import catch_up, follow
from scema_memory.catalog.queries import Catalog, Span
from scema_memory.catalog.schema import Head
from scema_memory.catalog.slots import kind_of
from scema_memory.errors import DamageError, InvalidInputError, StaleError, StorageError
from scema_memory.log import disk
from scema_memory.log.files import Lines, Log
from scema_memory.log.root import Root, self_ignore
from scema_memory.model.lines import Line
from scema_memory.model.values import Kind
from scema_memory.progress import Progress, silent

Append = Callable[[Lines, bool], None]
logger = logging.getLogger("scema_memory")
ATTEMPTS = 5
"""Damage is mended at the first; the others are for files that vanish again meanwhile."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.0002, 0.005  # seconds between a reader's looks at a held lock


class LiveCatalog:
    def __init__(self, root: Root) -> None:
        self.root, self.log = root, Log(root.memory)
        self.path = root.index / "catalog.sqlite"
        self._connections = Connections(one_only=root.read_only)
        self.at_rest, self.close = self._connections.at_rest, self._connections.close
        self._ignoring = self._has_had_lines = False

    def read[T](self, ask: Callable[[Connection], T], progress: Progress = silent) -> T:
        """Ask the caught-up catalog. If it proves damaged, it is rebuilt and asked again."""
        with self._connections.borrowed() as loan:
            for _ in range(ATTEMPTS - 1):
                try:
                    return ask(self._current(loan, progress))
                except StaleError:
                    continue
                except DamageError as damage:
                    self._heal(loan, damage)
            return ask(self._current(loan, progress))

    def reread[T](self, ask: Callable[[Connection], T]) -> T:
        """As `read`, for a caller that has just read and need not see what was written since."""
        with self._connections.borrowed() as loan:
            if loan.connection:
                with suppress(StorageError):
                    return ask(loan.connection)
            return self.read(ask)

    def read_still[T](self, ask: Callable[[Connection], T]) -> T:
        """As `read`, and all that `ask` reads is of one moment. Writers go on meanwhile."""
        return self.read(lambda catalog: catalog.transaction(partial(ask, catalog)))

    def catch_up(self, progress: Progress = silent) -> dict[Kind, Head]:
        return self.read(lambda catalog: catalog.latest, progress)

    def write[T](self, work: Callable[[Catalog, Append], T]) -> T:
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
                self._has_had_lines |= any(size for _, size, *_ in self.log.stamps().values())
                return result
            finally:  # a first write that fails, or has nothing to add, creates nothing
                if absent and not any(size for _, size, *_ in self.log.stamps().values()):
                    self.close()
                    self.root.take_back(absent)

    @contextmanager
    def locked(self, *, create: bool = False, wait: bool = True) -> Iterator[bool]:
        """The store's lock. A store that does not exist has none, unless it is to be created.

        It yields False if another has the lock and `wait` is off.
        """
        with self._connections.borrowed() as loan:
            if loan.holds_lock() or not (create or self.root.exists()):
                yield True
            elif not (lock := self._take_lock(create, wait)):
                yield wait
            else:
                with lock:
                    loan.lock = lock
                    if not self.root.read_only:
                        self.log.undo_unfinished()
                    yield True

    def lines(self, spans: Iterable[Span]) -> Iterator[Line]:
        """Within a `read`. An erasure moves lines, but deletes the catalog before it does."""
        with self._connections.borrowed() as loan:
            catalog = loan.connection
        for kind, run in groupby(spans, lambda span: kind_of(span.line)):
            for line in self.log.files[kind].lines_at(span[1:] for span in run):
                if not (catalog and catalog.in_place()):
                    raise StaleError("the log was replaced")
                yield line

    def intact(self, generation: int) -> bool:
        """Whether what was read in a generation can still be trusted not to have been erased."""
        return self._connections.intact(generation)

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """The catalog is deleted, and the block puts another there. The caller holds the lock."""
        with self._door():
            self.close()
            Database.delete(self.path)
            yield

    def reset(self) -> None:
        """Start from an empty catalog and no embedded index. The caller holds the lock."""
        if not self.root.exists():
            self.close()
            return
        with self.replacing():
            self.root.clear_index()
            if self.root.read_only:
                disk.remove(self.root.cache)  # no eraser can reach it
            else:
                Catalog(self.path).close()

    def _door(self) -> disk.FolderLock:
        """Held to open or replace the catalog, lest SQLite pair one file with another's journal."""
        return disk.FolderLock(self.root.disposable(self.root.index))

    def _take_lock(self, create: bool, wait: bool) -> disk.FolderLock | None:
        while True:
            if create:
                self._create()
            with suppress(StaleError):  # it is taken, or the folder went while we waited for it
                return disk.FolderLock(self.root.memory, wait=wait)
            if not (wait and (create or self.root.exists())):
                return None

    def _create(self) -> None:
        if self.root.read_only:
            raise StorageError(f"cannot write to {self.root.path}: the folder is read-only")
        if not (self._ignoring and self.root.exists()):
            self._require_unmoved()
            self.root.create()
            self_ignore(self.root.path)
            self._ignoring = True

    def _require_unmoved(self) -> None:
        if self._has_had_lines and not self.root.exists():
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

    def _current(self, loan: Loan, progress: Progress) -> Connection:
        """A reader never queues for the lock, which a long write may be the next to get."""
        if (catalog := loan.connection) and catalog.in_transaction:
            return catalog  # this thread is in the middle of a write, or of `read_still`
        pause = _FIRST_PAUSE
        while not (catalog and self._is_current(catalog)):
            with self.locked(wait=False) as locked:
                if locked:
                    return self._caught_up(loan, progress)
            if not (catalog and catalog.stored and catalog.in_place()) and self._join(loan):
                catalog = loan.connection
            else:
                time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        return catalog

    def _is_current(self, catalog: Connection) -> bool:
        if not (catalog.stored and catalog.in_place()):
            return False
        if self.log.stamps() == catalog.seen:
            return True
        stamps, heads = self.log.settled(), catalog.heads()
        if any(heads[kind].stamp != str(stamp) for kind, stamp in stamps.items()):
            return False
        self._note(catalog, heads)
        catalog.seen = stamps
        return True

    def _caught_up(self, loan: Loan, progress: Progress) -> Connection:
        self._require_unmoved()
        catalog = self._open(loan)
        if not catch_up(catalog, self.log, progress):
            raise DamageError(f"a log in {self.root.memory} changed other than by an append")
        self._note(catalog, catalog.heads())
        return catalog

    def _note(self, catalog: Connection, heads: dict[Kind, Head]) -> None:
        catalog.latest = heads
        self._has_had_lines = any(head.last for head in heads.values())

    def _join(self, loan: Loan) -> bool:
        """Open the catalog that the lock's holder uses, if it is there and sound."""
        with suppress(StorageError), disk.FolderLock(self.root.index):  # the door, if it is there
            return self.path.exists() and bool(self._connections.open(loan, self.path, True))
        return False

    def _open(self, loan: Loan) -> Connection:
        """Its file has no name if the store is absent, or read-only: no eraser could reach it."""
        catalog, stored = loan.connection, loan.holds_lock()
        if catalog and catalog.in_place() and catalog.stored == stored:
            return catalog
        if self.root.read_only or not stored:
            return self._connections.open(loan, None, stored)
        if not disk.inode(self.path):
            if any(size for _, size, *_ in self.log.stamps().values()):
                lost = self._has_had_lines or disk.inode(self.root.index)
                level = logging.WARNING if lost else logging.INFO
                logger.log(level, "%s is missing; rebuilding it from the log", self.path)
            self.reset()
        with self._door():
            return self._connections.open(loan, self.path, True)

    def _heal(self, loan: Loan, damage: DamageError) -> None:
        def ours_to_heal() -> bool:
            return loan.connection is None or loan.connection.in_place()

        if ours_to_heal():
            with self.locked():
                if ours_to_heal():
                    logger.warning("%s; rebuilding the catalog and the index from the log", damage)
                    self.reset()
