"""A second catalog, folded from the first line of the log while the live one goes on serving.

A child process can fold a long log, so that this one uses the rows as they come. Whatever the
child leaves undone, for any reason, is then folded here.
"""

import json
import secrets
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from scema_memory import children
from scema_memory.catalog.database import Database, diagnose
from scema_memory.catalog.follower import follow
from scema_memory.catalog.ledger import Ledger, catch_up
from scema_memory.catalog.queries import Catalog
from scema_memory.log import disk
from scema_memory.log.file import LogFile
from scema_memory.model.values import Kind
from scema_memory.progress import Progress

T = TypeVar("T")
LONG_LOG = 2 << 20
"""In bytes. Folding this much takes longer than starting a process."""


class Refold:
    """It comes to hold what the log did when it began. `FileNotFoundError` means: start again."""

    era = 0

    def __init__(self, ledger: Ledger, claim: disk.FolderLock) -> None:
        """The caller holds the lock, so that an erasure removes all of it or finds nothing yet."""
        self.root, self._ledger, self._claim = ledger.root, ledger, claim
        self._stamps = {kind: log.stamp() for kind, log in ledger.logs.items()}
        self._path = claim.folder / "catalog.sqlite"
        self.catalog = Catalog(self._path, draft=True)
        self._child: children.Child | None = None

    def start_child(self) -> None:
        if sum(map(self.size, self._stamps)) > LONG_LOG:
            stamps = json.dumps(self._stamps)
            with suppress(OSError):
                self._child = children.spawn(__name__, self._path, self.root.memory, stamps)

    def read(self, ask: Callable[[Catalog], T]) -> T:
        if not self.intact(self.era):
            raise FileNotFoundError(self._claim.folder)
        return ask(self.catalog)

    def intact(self, era: int) -> bool:
        return self._claim.holds()

    def size(self, kind: Kind) -> int:
        return self._stamps[kind][1]

    def under_way(self, kind: Kind) -> bool:
        """Whether the child has more of the kind's log to fold."""
        at_work = self._child is not None and self._child.poll() is None
        return at_work and self.catalog.heads()[kind].stamp != str(self._stamps[kind])

    def finish(self, kind: Kind, progress: Progress) -> None:
        """Fold the rest of a kind's log here."""
        if self.catalog.heads()[kind].stamp != str(self._stamps[kind]):
            children.stop(self._child)
            follow(self.catalog, self._ledger.logs[kind], self._stamps[kind], progress)

    def catch_up(self) -> None:
        """With what was written since it began. The caller holds the lock."""
        children.stop(self._child)
        if not (self.catalog.in_place() and catch_up(self.catalog, self._ledger.logs.values())):
            raise FileNotFoundError("the log was replaced")

    def publish(self) -> None:
        """Make it the live catalog."""
        children.stop(self._child)
        self.catalog.sql.execute("PRAGMA journal_mode=OFF")  # all in one file from here on
        with open(self._path, "rb") as file:
            disk.sync(file.fileno())  # the long wait comes before the lock
            with self._ledger.locked():
                self.catch_up()
                disk.sync(file.fileno())
                self.catalog.close()
                self._ledger.close()
                Database.delete(self._ledger.path)
                self._path.rename(self._ledger.path)

    def close(self) -> None:
        children.stop(self._child)
        self.catalog.close()


@contextmanager
def refolding(ledger: Ledger) -> Iterator[Refold]:
    with ExitStack() as stack:
        with ledger.locked():
            index = ledger.root.disposable(ledger.root.index)
            disk.remove_abandoned(index, "refold-*")
            folder = disk.make_folder(index / f"refold-{secrets.token_hex(4)}")
            claim = stack.enter_context(disk.FolderLock(folder))
            stack.callback(disk.remove, folder)
            stack.enter_context(_diagnosing(claim))
            refold = stack.enter_context(closing(Refold(ledger, claim)))
        yield refold


@contextmanager
def _diagnosing(claim: disk.FolderLock) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not claim.holds():
            raise FileNotFoundError(claim.folder) from None
        raise diagnose(error, claim.folder) from error


if __name__ == "__main__":
    path, logs, stamps = sys.argv[1:]
    with closing(Catalog(Path(path), draft=True)) as catalog:
        for kind, stamp in json.loads(stamps).items():
            follow(catalog, LogFile(Path(logs), kind), tuple(stamp))
