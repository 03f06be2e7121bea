"""One log file. An append is synced before it returns, and a bad line never hides a good one."""

import os
import weakref
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from scema_memory.errors import DamageError, UpgradeNeededError, explain
from scema_memory.log import disk
from scema_memory.model.lines import FORMAT_VERSION, MAX_LINE, Line
from scema_memory.model.values import Kind

_BLOCK = 1 << 20
_PADDING = b" \t\r\n\0"  # NULs are what a crash leaves where the file grew but no data came


Cut = tuple[int, int, bytes]
"""The bytes from a start to an end, and what takes their place."""


class Position(NamedTuple):
    """How far a file has been read, and a checksum of every byte up to there."""

    offset: int = 0
    number: int = 0
    checksum: int = 0


class RawLine(NamedTuple):
    start: int
    end: Position
    data: bytes
    """Cut off where the line is over the limit."""
    terminated: bool

    @property
    def blank(self) -> bool:
        return not self.data.strip() and len(self.data) <= MAX_LINE


def parse(data: bytes) -> Line:
    """Raises `ValueError` for a corrupt line."""
    if len(data) > MAX_LINE:
        raise ValueError(f"the line is over the limit of {MAX_LINE:,} bytes")
    data = data.removeprefix(BOM_UTF8).strip(_PADDING)
    try:
        line = Line.model_validate_json(data)
    except ValidationError as error:
        with suppress(ValueError, AttributeError):
            _check_version(from_json(data).get("v"))
        raise ValueError(explain(error)) from None
    _check_version(line.v)
    return line


def _check_version(version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UpgradeNeededError(
            f"found a line in log format {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade scema-memory"
        )


class LogFile:
    def __init__(self, folder: Path, kind: Kind, name: str | None = None) -> None:
        self.kind = kind
        self.path = folder / (name or f"{kind}.jsonl")
        self._name = str(self.path)

    def stamp(self) -> disk.Stamp:
        return disk.stamp(self._name)

    @disk.translating()
    def append(self, data: bytes) -> None:
        """After a newline, if the last line lacks one. The caller holds the store's lock."""
        with open(self._name, "a+b", buffering=0, opener=disk.private) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                data = b"\n" + data
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(file.fileno(), rest) :]
            disk.sync(file.fileno())
        if not size:
            disk.sync_folder(self.path.parent)

    @disk.translating()
    def truncate(self, size: int) -> None:
        if self.stamp()[1] > size:
            os.truncate(self._name, size)
            self.sync()

    @disk.translating()
    def rewrite(self, cuts: list[Cut]) -> None:
        """Replace the file at one stroke. All that is not cut stays byte for byte."""
        with disk.replacing(self.path.resolve()) as new:
            self.copy(0, self.stamp()[1], cuts, new)

    @disk.translating()
    def copy(self, first: int, last: int, cuts: list[Cut], new: BinaryIO) -> None:
        """The bytes between two offsets, with the cuts made."""
        with open(self._name, "rb") as old:
            old.seek(first)
            for start, end, replacement in [*cuts, (last, 0, b"")]:
                while block := old.read(min(start - old.tell(), _BLOCK)):
                    new.write(block)
                new.write(replacement)
                old.seek(end)

    @disk.translating()
    def sync(self) -> None:
        with suppress(FileNotFoundError), open(self._name, "rb") as file:
            disk.sync(file.fileno())

    def read(self, after: Position, size: int) -> Iterator[RawLine]:
        """The lines up to byte `size`, in bounded memory however long one is."""
        offset, number, checksum = after
        if size <= offset:
            return
        with disk.translating(), open(self._name, "rb") as file:
            file.seek(offset)
            while data := file.readline(min(MAX_LINE + 1, size - offset)):
                start, piece = offset, data
                while piece:
                    offset, checksum = offset + len(piece), zlib.crc32(piece, checksum)
                    if piece.endswith(b"\n"):
                        break
                    piece = file.readline(min(_BLOCK, size - offset))
                number += 1
                yield RawLine(start, Position(offset, number, checksum), data, bool(piece))

    def lines_at(self, spans: Iterable[tuple[int, int]]) -> Iterator[Line]:
        """The lines at these (start, end) offsets, which the catalog has seen to be good."""
        return starmap(OpenLog(self).line_at, spans)

    @disk.translating()
    def begins_with(self, position: Position) -> bool:
        """Whether the bytes that were read up to `position` are still there."""
        if not position.offset or position.offset > self.stamp()[1]:
            return not position.offset
        checksum = 0
        with open(self._name, "rb") as file:
            for start in range(0, position.offset, _BLOCK):
                checksum = zlib.crc32(file.read(min(_BLOCK, position.offset - start)), checksum)
        return checksum == position.checksum


class OpenLog:
    """A file as it is now, even once another has taken its name. Dropping it closes it."""

    @disk.translating()
    def __init__(self, file: LogFile) -> None:
        self._path, self._descriptor = file.path, os.open(file.path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def line_at(self, start: int, end: int) -> Line:
        try:
            return parse(os.pread(self._descriptor, min(end - start, MAX_LINE + 1), start))
        except OSError as error:
            raise disk.failure(error) from error
        except ValueError:
            raise DamageError(f"no line at byte {start} of {self._path}") from None
