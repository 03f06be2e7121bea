"""A thread borrows a connection to the catalog for itself, so that no reader waits for another.

A loan that is dropped, as by an interrupt, is over.
"""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from scema_memory.catalog.queries import Catalog
from scema_memory.locks import new_lock
from scema_memory.log.disk import FolderLock
from scema_memory.log.files import Stamps

_MOST_IDLE = 8  # each has a page cache of its own


class Connection(Catalog):
    def __init__(self, path: Path | None, stored: bool) -> None:
        super().__init__(path)
        self.stored = stored
        """Whether the store existed when it was opened."""
        self.seen: Stamps = {}
        """How the files stood when it was last found to be current."""
        self.latest = self.heads()
        """The heads then."""


class Loan:
    """What one thread holds during one call."""

    def __init__(self, connection: Connection | None) -> None:
        self.connection, self.over = connection, False
        self.lock: FolderLock | None = None

    def holds_lock(self) -> bool:
        return bool(self.lock and self.lock.holds())


class Connections:
    def __init__(self, *, one_only: bool) -> None:
        """With `one_only`, threads take turns: a file with no name cannot be opened twice."""
        self._turn = new_lock() if one_only else nullcontext()
        self._entrance, self._mutex = new_lock(), new_lock()
        self._mine = threading.local()
        self._idle: list[Connection] = []
        self._loans: weakref.WeakSet[Loan] = weakref.WeakSet()
        self._newest: Connection | None = None
        self._generations = 0

    @contextmanager
    def borrowed(self) -> Iterator[Loan]:
        """Inside another loan of this thread, it is that one."""
        if loan := self._own_loan():
            yield loan
            return
        with self._turn:
            with self._entrance, self._mutex:
                self._loans.add(loan := Loan(self._idle.pop() if self._idle else None))
            self._mine.loan = weakref.ref(loan)
            try:
                yield loan
            except BaseException:
                if loan.connection:
                    loan.connection.let_go()
                raise
            finally:
                self._take_back(loan)

    def open(self, loan: Loan, path: Path | None, stored: bool) -> Connection:
        """In place of the loan's. One to another file than the others' begins a generation."""
        new, old = Connection(path, stored), loan.connection  # while open, its inode is not reused
        with self._mutex:
            newest = self._newest
            if not (newest and newest.in_place() and newest.stored == stored):
                self._close_idle()
                self._generations += 1
            new.generation = self._generations
            self._newest = loan.connection = new
        if old:
            old.close()
        return new

    def intact(self, generation: int) -> bool:
        newest = self._newest
        return newest is not None and newest.generation == generation and newest.in_place()

    def close(self) -> None:
        """Those that other threads have borrowed are closed when they come back."""
        with self._mutex:
            self._newest = None
            self._close_idle()
        if (loan := self._own_loan()) and loan.connection:
            loan.connection.close()
            loan.connection = None

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """With all closed, and none lent."""
        with self._turn, self._entrance:
            while any(not loan.over and loan is not self._own_loan() for loan in self._loans):
                time.sleep(0.001)
            with self._mutex:
                self.close()
                yield

    def _own_loan(self) -> Loan | None:
        loan: Loan | None = getattr(self._mine, "loan", lambda: None)()
        return loan if loan and not loan.over else None

    def _take_back(self, loan: Loan) -> None:
        with self._mutex:
            loan.over, connection, newest = True, loan.connection, self._newest
            current = connection and newest and connection.generation == newest.generation
            if connection and current and len(self._idle) < _MOST_IDLE:
                self._idle.append(connection)
            elif connection:
                connection.close()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()
