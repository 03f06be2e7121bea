"""A disposable SQLite file that several processes share. The catalog and the cache are such."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json

from scema_memory.errors import DamageError, ScemaError, StorageError
from scema_memory.log import disk

# Failures of the surroundings. Any other means that the file is not what we wrote.
_NOT_DAMAGE = {
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM),
    *(sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM),
}

AMONG = "IN (SELECT value FROM json_each(?))"
"""Membership in a list of any length, bound as `many(values)`."""
FOR_EACH = "json_each(?) AS given CROSS JOIN"
"""A lookup for each `given.value`. It is quicker, where the values do not repeat."""


def many(values: Iterable[object]) -> str:
    return to_json(list(values)).decode()


def diagnose(error: Exception, place: Path | str) -> ScemaError:
    """Our error for one that SQLite or the system raised."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_ERROR:  # also what SQLite says of a query that it does not like
        damaged = str(error).startswith(("no such", "unsupported file", "malformed database"))
    else:
        damaged = (
            not isinstance(error, OSError | sqlite3.ProgrammingError) and code not in _NOT_DAMAGE
        )
    if damaged or isinstance(error, FileNotFoundError):
        return DamageError(f"{place}: {error}")
    return StorageError(
        f"cannot use {place}: {error}; check the free space and the permissions, then try again"
    )


class Database:
    """With no path, it lives in memory. The caller keeps other openers out while it is created."""

    def __init__(self, path: Path | None, schema: str, version: int, *, draft: bool = False):
        self.path = path
        new = path is None or not path.exists()
        if path and new:
            Database.delete(path)  # a journal left behind would be replayed into the new file
            os.close(disk.private(path, os.O_CREAT | os.O_WRONLY))
        self._name = str(path)
        self._inode = disk.inode(path) if path else 0
        self.sql = sqlite3.connect(
            path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
        )
        try:
            if new:
                self.sql.executescript(
                    f"PRAGMA synchronous=OFF; BEGIN; {schema};PRAGMA user_version={version}; COMMIT"
                )
            self.sql.executescript(
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous={'OFF' if draft else 'NORMAL'};"
                "PRAGMA cache_size=-32000; PRAGMA journal_size_limit=33554432"
            )
            if self.sql.execute("PRAGMA user_version").fetchone()[0] != version:
                raise DamageError(f"{path} is empty or from another release")
        except BaseException:
            self.sql.close()
            raise

    def in_place(self) -> bool:
        """False once the file has been deleted or replaced. Being open, its inode is not reused."""
        return self.path is not None and disk.inode(self._name) == self._inode

    @contextmanager
    def transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        self.sql.execute(f"BEGIN {mode}")
        with self.sql:
            yield self.sql

    def close(self) -> None:
        self.sql.close()

    @staticmethod
    def delete(path: Path) -> None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
