"""The four files as one log, in which a write of any number of lines is whole or absent.

Before a long write touches a file, it notes in a journal how the files stood and which
lines are its own. It has happened once the journal is gone. Whoever takes the store's lock and
finds a journal takes those lines out again. The lines themselves carry no mark.
"""

import json
import zlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from scema_memory.errors import StorageError
from scema_memory.log import disk
from scema_memory.log.file import LogFile, Position, RawLine, parse
from scema_memory.model.values import KINDS, Kind

Lines = Sequence[tuple[Kind, bytes]]
Stamps = dict[Kind, disk.Stamp]
_LONG = 16 << 10  # bytes; a longer line is journalled too, so that no reader waits for its fold


class Log:
    def __init__(self, folder: Path) -> None:
        self.files = {kind: LogFile(folder, kind) for kind in KINDS}
        self._journal = folder / ".unfinished"

    def stamps(self) -> Stamps:
        return {kind: file.stamp() for kind, file in self.files.items()}

    def settled(self) -> Stamps:
        """How the files stand without the write that is under way or was cut short, if any."""
        stamps = self.stamps()
        return self._journalled(head_only=True)[0] or stamps

    def write[T](self, work: Callable[[Callable[[Lines, bool], None]], T]) -> T:
        """All that `work` appends stays, or none if it raises. The caller holds the lock.

        With its lines, `work` says whether they are all that it will append.
        """
        before, journalled, touched = self.stamps(), False, set[Kind]()

        def append(lines: Lines, alone: bool) -> None:
            nonlocal journalled
            if len(lines) > (1 if alone else 0) or any(len(line) > _LONG for _, line in lines):
                journalled = True
                self._note(before, lines)
            for kind, file in self.files.items():
                if data := b"".join(line for of, line in lines if of == kind):
                    touched.add(kind)
                    file.append(data)

        try:
            result = work(append)
            if journalled:
                self._finish()
            return result
        except BaseException:
            # After a failed sync the bytes may be in memory only; nobody may build on them.
            with suppress(StorageError):  # the journal stays, for whoever comes next
                if disk.inode(self._journal):
                    self.undo_unfinished()
                else:
                    for kind in touched:
                        self.files[kind].truncate(before[kind][1])
            raise

    def undo_unfinished(self) -> None:
        """Lines that another program has added since are kept. The caller holds the lock."""
        if not disk.inode(self._journal):
            return
        before, own = self._journalled()
        for kind, (_, size, *_) in before.items():
            file = self.files[kind]
            tail = file.read(Position(size), file.stamp()[1])
            cuts = [(raw.start, raw.end.offset, b"") for raw in tail if _among(raw, own)]
            if size + sum(end - start for start, end, _ in cuts) >= file.stamp()[1] - 1:
                file.truncate(size)  # the odd byte is the newline that closed a torn line
            elif cuts:
                file.rewrite(cuts)
        self._finish()

    @disk.translating()
    def _note(self, before: Stamps, lines: Lines) -> None:
        with open(self._journal, "ab", opener=disk.private) as file:
            if not file.tell():
                file.write(json.dumps(before).encode() + b"\n")
            file.write(array("I", (zlib.crc32(line.strip()) for _, line in lines)))
            file.flush()
            disk.sync(file.fileno())
        disk.sync_folder(self._journal.parent)

    @disk.translating()
    def _journalled(self, head_only: bool = False) -> tuple[Stamps, set[int]]:
        """How the files stood, and the checksums of the lines. A torn start holds neither."""
        with suppress(FileNotFoundError, ValueError), open(self._journal, "rb") as file:
            head, rest = file.readline(), b"" if head_only else file.read()
            before = {kind: tuple(stamp) for kind, stamp in json.loads(head).items()}
            return before, set(array("I", rest[: len(rest) // 4 * 4]))
        return {}, set()

    @disk.translating()
    def _finish(self) -> None:
        with suppress(FileNotFoundError):
            self._journal.unlink()
            disk.sync_folder(self._journal.parent)


def _among(raw: RawLine, own: set[int]) -> bool:
    """A torn last line is the unfinished write's too."""
    if zlib.crc32(raw.data.strip()) in own:
        return True
    with suppress(ValueError):
        return not (raw.terminated or parse(raw.data))
    return True
