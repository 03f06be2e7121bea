"""A second catalog, folded from the first line of the log while the live one goes on serving.

A child process can fold a long log, so that this one uses the rows as they come. Whatever the
child leaves undone, for any reason, is then folded here.
"""

import json
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from scema_memory import children
from scema_memory.catalog.follower import catch_up, follow
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.errors import StaleError
from scema_memory.log import disk
from scema_memory.log.file import LogFile
from scema_memory.model.values import Kind
from scema_memory.progress import Progress

LONG_LOG = 2 << 20
"""In bytes. Folding this much takes longer than starting a process."""


class Refold:
    """It comes to hold what the log did when it began."""

    def __init__(self, live: LiveCatalog, claim: disk.FolderLock) -> None:
        """The caller holds the lock, so that an erasure removes all of it or finds nothing yet."""
        self.root, self._live, self._claim = live.root, live, claim
        self._stamps = live.log.settled()
        self._path = claim.folder / "catalog.sqlite"
        self.catalog = Catalog(self._path, draft=True)
        self._child: children.Child | None = None

    def start_child(self) -> None:
        if sum(map(self.size, self._stamps)) > LONG_LOG:
            stamps = json.dumps(self._stamps)
            with suppress(OSError):
                self._child = children.spawn(__name__, self._path, self.root.memory, stamps)

    def read[T](self, ask: Callable[[Catalog], T]) -> T:
        if not self._claim.holds():
            raise StaleError(f"{self._claim.folder} was removed")
        return ask(self.catalog)

    def intact(self, generation: int) -> bool:
        return self._claim.holds()

    def size(self, kind: Kind) -> int:
        return self._stamps[kind][1]

    def under_way(self, kind: Kind) -> bool:
        """Whether the child has more of the kind's log to fold."""
        return self._child is not None and self._child.poll() is None and not self._folded(kind)

    def finish(self, kind: Kind, progress: Progress) -> None:
        """Fold the rest of a kind's log here."""
        if not self._folded(kind):
            children.stop(self._child)
            follow(self.catalog, self._live.log.files[kind], self._stamps[kind], progress)

    def catch_up(self) -> None:
        """With what was written since it began. The caller holds the lock."""
        children.stop(self._child)
        if not (self.catalog.in_place() and catch_up(self.catalog, self._live.log)):
            raise StaleError("the log was replaced")

    @disk.translating()
    def publish(self) -> None:
        """Make it the live catalog."""
        children.stop(self._child)
        self.catalog.run("PRAGMA journal_mode=OFF")  # all in one file from here on
        with open(self._path, "rb") as file:
            disk.sync(file.fileno())  # the long wait comes before the lock
            with self._live.locked():
                self.catch_up()
                disk.sync(file.fileno())
                self.catalog.close()
                with self._live.replacing():
                    self._path.rename(self._live.path)

    def close(self) -> None:
        children.stop(self._child)
        self.catalog.close()

    def _folded(self, kind: Kind) -> bool:
        return self.catalog.heads()[kind].stamp == str(self._stamps[kind])


@contextmanager
def workplace(live: LiveCatalog) -> Iterator[disk.FolderLock]:
    """A folder for a second catalog. It goes when the work ends, or when an erasure does."""
    with ExitStack() as stack:
        with live.locked():
            index = live.root.disposable(live.root.index)
            disk.remove_abandoned(index, "refold-*")
            folder = disk.make_folder(index / f"refold-{secrets.token_hex(4)}")
            claim = stack.enter_context(disk.FolderLock(folder))
            stack.callback(disk.remove, folder)
        yield claim


@contextmanager
def refolding(live: LiveCatalog) -> Iterator[Refold]:
    with ExitStack() as stack:
        with live.locked():
            claim = stack.enter_context(workplace(live))
            refold = stack.enter_context(closing(Refold(live, claim)))
        yield refold


if __name__ == "__main__":
    path, logs, stamps = sys.argv[1:]
    with closing(Catalog(Path(path), draft=True)) as catalog:
        for kind, stamp in json.loads(stamps).items():
            follow(catalog, LogFile(Path(logs), kind), tuple(stamp))
