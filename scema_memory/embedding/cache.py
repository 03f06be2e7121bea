"""One model's vectors by namespace and text. An entry that fails its checksum is a miss."""

import logging
import zlib
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path

from scema_memory.catalog.database import AMONG, FOR_EACH, Database, many
from scema_memory.errors import DamageError, StaleError
from scema_memory.locks import new_lock
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.keys import hashed

logger = logging.getLogger("scema_memory")

# Rows lie in the order of writing, which is the order of reading in a rebuild.
_SCHEMA = "CREATE TABLE vectors (key INT UNIQUE, checksum INT, data BLOB)"
_VERSION = 2


def cache_key(namespace: str, content: str | bytes) -> int:
    """For a passage, or for a vector that a caller supplied."""
    tagged = b"t" + content.encode() if isinstance(content, str) else b"v" + content
    return hashed(b"%d:%b%b" % (len(namespace), namespace.encode(), tagged))


class VectorCache:
    """An entry is a float32 vector followed by its tokens' sign bits."""

    def __init__(self, root: Root, fingerprint: str) -> None:
        self.root, self.path = root, root.cache / f"{fingerprint}.sqlite"
        self._mutex = new_lock()
        self._database: Database | None = None

    def get(self, keys: Set[int]) -> dict[int, bytes]:
        query = f"SELECT v.key, checksum, data FROM {FOR_EACH} vectors AS v ON v.key = given.value"
        rows = self._use(lambda database: database.run(query, many(keys)))
        found = {
            key: data
            for key, checksum, data in rows
            if isinstance(data, bytes) and _checksum(key, data) == checksum
        }
        if len(found) < len(rows):
            logger.warning("%s has damaged entries; embedding them again", self.path)
        return found

    def put(self, entries: Mapping[int, bytes], still_wanted: Callable[[], bool]) -> None:
        """`still_wanted` is asked with erasers kept out, so nothing erased can come back."""
        rows = [(key, _checksum(key, data), data) for key, data in entries.items()]

        def insert(database: Database) -> None:
            if still_wanted():
                database.put("vectors", rows)

        if rows:
            self._use(lambda database: database.transaction(lambda: insert(database), "IMMEDIATE"))

    def erase(self, keys: Set[int]) -> None:
        def delete(database: Database) -> None:
            database.run(f"DELETE FROM vectors WHERE key {AMONG}", many(keys))
            if database.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                Database.delete(self.path)  # a stuck reader keeps the old pages alive

        self._use(delete)

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Closed, and kept so."""
        with self._mutex:
            self.close()
            yield

    def close(self) -> None:
        with self._mutex:
            if self._database:
                self._database.close()
            self._database = None

    def _use[T](self, work: Callable[[Database], T]) -> T:
        with self._mutex:
            try:
                return work(self._open())
            except (DamageError, StaleError) as error:
                logger.warning("%s; starting the vector cache afresh", error)
                self.close()
                Database.delete(self.path)
                return work(self._open())

    def _open(self) -> Database:
        if not (self._database and self._database.in_place()):
            self.close()
            with disk.FolderLock(self.root.disposable(self.root.cache)):
                database = Database(self.path, _SCHEMA, _VERSION)
            database.script("PRAGMA secure_delete=ON; PRAGMA synchronous=OFF")
            self._database = database
        return self._database


def caches(root: Root) -> list[VectorCache]:
    """Those of every model that the store has been used with."""
    for journal in disk.matching(root.cache, "*.sqlite-*"):
        if not (owner := Path(str(journal).rpartition("-")[0])).exists():
            Database.delete(owner)
    return [VectorCache(root, path.stem) for path in disk.matching(root.cache, "*.sqlite")]


def _checksum(key: int, data: bytes) -> int:
    return zlib.crc32(data, key & 0xFFFFFFFF)
