"""A caller's file, folder or zip as drafts."""

import io
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.formats import FORMATS, Format
from scema_memory.exchange.formats.flat import NoTextError
from scema_memory.exchange.source import MISSHAPEN, Source
from scema_memory.writing.bulk import Placed

_KNOWN = f"the formats are {', '.join(FORMATS)}, and one can be named with --format"
_IN_FOLDERS = FORMATS.keys() - {"csv", "rows"}
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/|node_modules/)|/$")
_CONVERSATIONS = re.compile(
    r"(^|/)conversations(-\d+)?\.json$"
)  # an export's other files repeat it
_TEXT = re.compile(r"\.(md|markdown|jsonl?|[ct]sv)$", re.IGNORECASE)

_MOST_UNPACKED = 256 << 20  # bytes, of a zip that was sent to the service


class Upload(io.BytesIO):
    """A file that was sent. Its path on the sender's machine only names what is in it."""

    def __init__(self, data: bytes, path: str = "") -> None:
        super().__init__(data)
        self.path = path


def upload_of(given: str | os.PathLike[str] | IO[Any], most: int) -> Upload:
    """A folder goes as a zip. Reading stops soon after `most` bytes."""
    path = os.path.abspath(given) if isinstance(given, str | os.PathLike) else ""
    if not os.path.isdir(path):
        with opened(given) as file:
            data = file.read(most + 1)
        with validating():
            return Upload(data.encode() if isinstance(data, str) else data, path)
    upload = Upload(b"", path)
    with validating(), zipfile.ZipFile(upload, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in _files_under(Path(path)):
            if not _TEXT.search(name) or _HIDDEN.search(name):
                archive.writestr(name, b"")  # it is only counted
            elif upload.tell() <= most:
                with opened(Path(path, name)) as file, archive.open(name, "w") as entry:
                    shutil.copyfileobj(file, entry)
    return upload


def opened(file: str | os.PathLike[str] | IO[Any]) -> AbstractContextManager[IO[Any]]:
    """A caller's file. One that is open already stays open."""
    if not isinstance(file, str | os.PathLike):
        return nullcontext(file)
    try:
        return open(file, "rb")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InvalidInputError(f"cannot read {os.fspath(file)!r}: {reason}") from None


class Importing:
    """`namespace` is for the rows that name none. If `confined`, no row may name another."""

    def __init__(
        self, namespace: str, embedder: Embedder, format: Format | None, confined: bool
    ) -> None:
        self._namespace, self._embedder = namespace, embedder
        self._format, self._confined = format, confined
        self.masked = self.skipped = self.unreadable = 0

    def drafts(self, given: str | os.PathLike[str] | IO[Any]) -> Iterator[Placed]:
        if isinstance(given, str | os.PathLike):
            path = Path(os.path.abspath(given))
            if os.path.isdir(path):
                yield from self._among(path, _files_under(path), lambda name: opened(path / name))
                return
        else:
            path = Path(given.path if isinstance(given, Upload) else "")
        with opened(given) as file:
            source = Source(file, path, self._namespace, self._embedder)
            if path.name and source.head.startswith(b"PK"):
                yield from self._zipped(path, given if isinstance(given, Upload) else None)
            elif format := self._format or _recognised(source):
                yield from self._read(source, format)
            else:
                raise InvalidInputError(f"the file is in no known format; {_KNOWN}")

    def _zipped(self, path: Path, upload: Upload | None) -> Iterator[Placed]:
        try:
            with zipfile.ZipFile(upload or path) as archive:
                if upload and sum(one.file_size for one in archive.filelist) > _MOST_UNPACKED:
                    raise InvalidInputError(f"the zip holds over {_MOST_UNPACKED:,} bytes")
                yield from self._among(path, sorted(archive.namelist()), archive.open)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InvalidInputError(f"the zip cannot be read: {error}") from None

    def _among(
        self,
        folder: Path,
        names: list[str],
        open_: Callable[[str], AbstractContextManager[IO[Any]]],
    ) -> Iterator[Placed]:
        """Notes and chats. Tables and rows are read only if that format is named."""
        names = [name for name in names if not _HIDDEN.search(name)]
        read = 0
        for name in list(filter(_CONVERSATIONS.search, names)) or filter(_TEXT.search, names):
            with open_(name) as file:
                source = Source(file, folder / name, self._namespace, self._embedder)
                format = _recognised(source)
                if format and format in ([self._format] if self._format else _IN_FOLDERS):
                    yield from self._read(source, format, f"{name}: ")
                    read += 1
        self.skipped = len(names) - read
        if not read:
            raise InvalidInputError(f"it holds no notes or chats; {_KNOWN}")

    def _read(self, source: Source, format: Format, name: str = "") -> Iterator[Placed]:
        try:
            for place, draft in FORMATS[format].drafts(source):
                if self._confined and draft.line.ns != self._namespace:
                    raise InvalidInputError(
                        f"{place}: a handle scoped to {self._namespace!r} cannot write to "
                        f"{draft.line.ns!r}"
                    )
                yield name + place, draft
        except UnicodeError:
            raise InvalidInputError(f"{name}the file is not UTF-8; save it as UTF-8") from None
        except InvalidInputError as error:
            unknown = format == "rows" and isinstance(error.__context__, NoTextError)
            raise InvalidInputError(f"{name}{error}" + f"; {_KNOWN}" * unknown) from None
        except MISSHAPEN as error:
            raise InvalidInputError(f"{name}it is not shaped as {format} is: {error!r}") from error
        self.masked += source.masked
        self.unreadable += source.unreadable


def _recognised(source: Source) -> Format | None:
    return next((name for name, format in FORMATS.items() if format.recognises(source)), None)


def _files_under(folder: Path) -> list[str]:
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _HIDDEN.search(f"{name}/x")]
        paths = (Path(parent, name) for name in files)
        found += [str(path.relative_to(folder)) for path in paths if path.is_file()]
    return sorted(found)
