"""What all the handles on one root share: settings, the ledger and, once needed, the index.

Locks are taken in this order only: the index's, the cache's, the ledger's. Writes need the last
alone, so they never wait for the model or for Qdrant.
"""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from scema_memory import settings
from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.choice import choose
from scema_memory.errors import InvalidInputError, StorageError, validating
from scema_memory.log import disk
from scema_memory.log.root import SETTINGS_FILE, Root
from scema_memory.model.values import Kind, seconds
from scema_memory.store import forks
from scema_memory.store.batch import Batch

if TYPE_CHECKING:
    from scema_memory.store.keeper import Keeper

T = TypeVar("T")


class Core:
    def __init__(
        self, path: Path, arguments: dict[str, object], clock: Callable[[], float]
    ) -> None:
        if path.exists() and not path.is_dir():
            raise InvalidInputError(f"the root {path} is a file, not a folder")
        self._scratch = None
        if (path / "memory").is_dir() and not os.access(path, os.W_OK):
            self._scratch = tempfile.TemporaryDirectory(prefix="scema-")
        self.root = Root(path, Path(self._scratch.name) if self._scratch else path)
        self.ledger = Ledger(self.root)
        self.arguments, self._clock = arguments, clock
        self._settings_file = str(path / SETTINGS_FILE)
        self._stamp = disk.stamp(self._settings_file)
        self.settings = self._load()
        self.embedder = choose(self.settings)
        self.keeper: Keeper | None = None
        self.switch = threading.RLock()
        """Held while the keeper is made or changed."""
        forks.guard(self)

    def now(self) -> float:
        with validating("clock"):
            return seconds(self._clock())

    def exists(self) -> bool:
        return os.path.isdir(self.root.memory)

    def write(self, plan: Callable[[Batch], T], *, index: bool = True) -> T:
        """Plan under the lock, append and sync. Only then is the result returned."""

        dimension = None if self.embedder.name else self.embedder.dimension

        def planned(catalog: Catalog) -> tuple[T, list[tuple[Kind, bytes]]]:
            batch = Batch(self.ledger, catalog, self.now(), dimension)
            return plan(batch), batch.lines

        # A write that fails, or has nothing to add, creates nothing: plan the first one beforehand.
        first = None if self.exists() else self.ledger.read(planned)
        if first and not first[1]:
            return first[0]
        with self.ledger.locked(create=True):
            result, lines = self.ledger.read(
                lambda catalog: first if first and self.ledger.empty() else planned(catalog)
            )
            self.ledger.append(lines)
        if lines and index and self.keeper:
            self.keeper.after_write()
        return result

    def refresh(self, *, force: bool = False) -> None:
        """Follow `memory.toml`, where a rebuild in any process may have named another model."""
        if (stamp := disk.stamp(self._settings_file)) == self._stamp and not force:
            return
        with self.switch:
            old, new = self.settings, self._load()
            if (old.model, old.dimension) != (new.model, new.dimension):
                self.embedder = choose(new)
                self._retire()
            self.settings, self._stamp = new, stamp

    def kept(self) -> "Keeper":
        """The index and what keeps it current. The first call may load the model."""
        self.refresh()
        with self.switch:
            if self.keeper is None:
                from scema_memory.store.keeper import Keeper

                self.keeper = Keeper(self.ledger, self.settings, self.embedder)
            return self.keeper

    def close(self, *, exiting: bool = False) -> None:
        with self.switch:
            self._retire(exiting)
        self.ledger.close()

    def _retire(self, exiting: bool = False) -> None:
        keeper, self.keeper = self.keeper, None
        if keeper:
            with suppress(OSError):
                keeper.close(exiting)

    def _load(self) -> settings.Settings:
        try:
            return settings.load(self.root.path, self.arguments)
        except OSError as error:
            raise StorageError(f"cannot read {self._settings_file}: {error}") from error
