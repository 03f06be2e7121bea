"""A disposable SQLite file that several processes share. The catalog and the cache are such."""

import os
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from scema_memory.errors import DamageError, StaleError, StorageError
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


class Database:
    """SQLite's errors are translated here. With no path, it is a temporary file that has no name.

    The caller keeps other openers out while it is created.
    """

    @disk.translating()
    def __init__(self, path: Path | None, schema: str, version: int, *, draft: bool = False):
        self.path, self._name = path, str(path or "the temporary folder")
        self._streams: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()
        new = path is None or not path.exists()
        if path and new:
            Database.delete(path)  # a journal left behind would be replayed into the new file
            os.close(disk.private(path, os.O_CREAT | os.O_WRONLY))
        self._inode = disk.inode(path) if path else 0
        self._sql = self._call(
            sqlite3.connect, path or "", timeout=60, isolation_level=None, check_same_thread=False
        )
        try:
            if new:
                self.script(
                    f"PRAGMA synchronous=OFF; BEGIN; {schema};PRAGMA user_version={version}; COMMIT"
                )
            self.script(
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous={'OFF' if draft else 'NORMAL'};"
                "PRAGMA cache_size=-32000; PRAGMA journal_size_limit=33554432"
            )
            if self.value("PRAGMA user_version") != version:
                raise DamageError(f"{path} is empty or from another release")
        except BaseException:
            self.close()
            raise

    def in_place(self) -> bool:
        """False once the file has been deleted or replaced. Being open, its inode is not reused."""
        return self.path is None or disk.inode(self._name) == self._inode

    @property
    def in_transaction(self) -> bool:
        return self._sql.in_transaction

    def run(self, query: str, *values: object) -> list[Any]:
        """All the rows."""
        return self._call(lambda: self._sql.execute(query, values).fetchall())

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.run(query, *values)), None)

    def stream(self, query: str, *values: object) -> Iterator[Any]:
        """The rows, for a caller that may not want them all."""
        self._streams.add(cursor := self._call(self._sql.cursor))
        self._call(cursor.execute, query, values)
        while rows := self._call(cursor.fetchmany, 16):
            yield from rows

    def run_each(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        self._call(self._sql.executemany, query, rows)

    def put(self, table: str, rows: Sequence[Sequence[object]], clash: str = "REPLACE") -> None:
        if rows:
            marks = ",".join("?" * len(rows[0]))
            self.run_each(f"INSERT OR {clash} INTO {table} VALUES ({marks})", rows)

    def script(self, statements: str) -> None:
        self._call(self._sql.executescript, statements)

    def transaction[T](self, work: Callable[[], T], mode: str = "DEFERRED") -> T:
        """Inside another, it is part of that one."""
        if self._sql.in_transaction:
            return work()
        try:
            self.run(f"BEGIN {mode}")
            result = work()
            self.run("COMMIT")
            return result
        finally:
            try:  # with no call of ours before it, where an interrupt could land
                self._sql.rollback()
            except sqlite3.DatabaseError as error:
                raise self._translated(error) from error

    def let_go(self) -> None:
        """After an exception, whose traceback may keep a stream and so an old snapshot alive."""
        with suppress(sqlite3.Error):
            for cursor in self._streams:
                cursor.close()
            self._sql.rollback()

    def close(self) -> None:
        self._sql.close()

    @staticmethod
    @disk.translating()
    def delete(path: Path) -> None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)

    def _call[T](self, function: Callable[..., T], *arguments: object, **options: object) -> T:
        try:
            return function(*arguments, **options)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    def _translated(self, error: sqlite3.DatabaseError) -> StorageError:
        if not self.in_place():
            return StaleError(f"{self._name} was replaced while in use")
        if _is_damage(error):
            return DamageError(f"{self._name}: {error}")
        return disk.failure(OSError(f"cannot use {self._name}: {error}"))


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_ERROR:  # also what SQLite says of a query that it does not like
        return str(error).startswith(("no such", "unsupported file", "malformed database"))
    return code not in _NOT_DAMAGE and not isinstance(error, sqlite3.ProgrammingError)
