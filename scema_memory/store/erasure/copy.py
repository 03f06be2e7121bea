"""A copy of the store without what is being erased. It catches up with the store in rounds.

It holds only paths and positions, so that a child process can do a long round.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Self

from scema_memory.catalog.follower import follow
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Head
from scema_memory.catalog.slots import kind_of, line_key
from scema_memory.catalog.view import not_found
from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.index.engine import Space
from scema_memory.index.projector import project_cached
from scema_memory.index.space import engine_for
from scema_memory.log import disk
from scema_memory.log.file import Cut, LogFile, Position, RawLine
from scema_memory.log.root import Root
from scema_memory.model.values import KINDS, Kind
from scema_memory.settings import Settings
from scema_memory.store.erasure.target import Target
from scema_memory.store.verify import CorruptLine


@dataclass
class _Folded:
    """The copy's catalog, for the projector."""

    root: Root
    catalog: Catalog

    def read[T](self, ask: Callable[[Catalog], T]) -> T:
        return ask(self.catalog)

    def intact(self, generation: int) -> bool:
        return False  # it embeds nothing, and so has nothing to cache


@dataclass
class Copy:
    root: Root
    folder: Path
    target: Target
    settings: Settings
    space: Space | None
    """None if no index is to be made."""
    drafts: dict[Kind, LogFile] = field(default_factory=dict)
    """Of the logs that change."""
    prepared: list[Kind] = field(default_factory=list)
    """The kinds whose next collection is ready."""
    lines: int = 0
    untraced: list[CorruptLine] = field(default_factory=list)
    read: dict[Kind, Position] = field(default_factory=lambda: dict.fromkeys(KINDS, Position()))
    _marks: dict[Kind, tuple[int, int | None]] = field(default_factory=dict)
    _removed: dict[Kind, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))

    @property
    def catalog_path(self) -> Path:
        return self.folder / "catalog.sqlite"

    def advanced(self, live: LiveCatalog | None = None, *, last: bool = False) -> Self:
        """One round. For the `last`, the caller holds the store's lock."""
        if live is None:
            with closing(LiveCatalog(self.root)) as own:
                return self.advanced(own)
        first = not self._marks
        heads, corrupt = live.read_still(partial(self._survey, live))
        for kind, file in live.log.files.items():
            size = file.stamp()[1] if last else heads[kind].position.offset
            self._copy(file, size, corrupt, last)
        if not live.read(self._is_same_log):
            raise StaleError("the log was replaced")
        unknown = (self.target.ids or frozenset[str]()) - self.target.found
        if unknown and (last or not corrupt):  # a torn last line may yet name it
            raise not_found(min(unknown), self.target.namespace)
        if self.drafts:
            with closing(Catalog(self.catalog_path, draft=True)) as catalog:
                self._fold(live, catalog)
                if first:
                    self._index(catalog)
                catalog.run("PRAGMA journal_mode=OFF")  # all in one file
            disk.sync_file(self.catalog_path)
        return self

    def _survey(
        self, live: LiveCatalog, catalog: Catalog
    ) -> tuple[dict[Kind, Head], dict[int, str]]:
        if not self._is_same_log(catalog):
            raise StaleError("the log was replaced")
        self.target.survey(live, catalog, {k: self._marks.get(k, (0,))[0] for k in KINDS})
        heads = catalog.heads()
        self._marks = {k: (head.last, catalog.checksum_at(head.last)) for k, head in heads.items()}
        return heads, {span.line: reason for span, reason in catalog.corrupt()}

    def _is_same_log(self, catalog: Catalog) -> bool:
        return all(catalog.checksum_at(line) == checksum for line, checksum in self._marks.values())

    def _copy(self, file: LogFile, size: int, corrupt: dict[int, str], last: bool) -> None:
        kind, start = file.kind, self.read[file.kind]
        whole = takewhile(lambda raw: raw.terminated or last, file.read(start, size))
        cuts = list(self._cuts(file, whole, corrupt))
        self.lines += len(cuts)
        if cuts and kind not in self.drafts:
            real = file.path.resolve()
            draft = LogFile(real.parent, kind, f"{real.name}.{self.folder.name}.tmp")
            self.drafts[kind], start = draft, Position()
        if kind in self.drafts:
            with disk.translating(), open(self.drafts[kind].path, "ab", opener=disk.private) as new:
                file.copy(start.offset, self.read[kind].offset, cuts, new)
                new.flush()
                disk.sync(new.fileno())

    def _cuts(
        self, file: LogFile, lines: Iterator[RawLine], corrupt: dict[int, str]
    ) -> Iterator[Cut]:
        kind = file.kind
        for raw in lines:
            key, self.read[kind] = line_key(kind, raw.end.number), raw.end
            if key not in corrupt:
                try:
                    replacement = self.target.replacement(key, raw)
                except ValueError:
                    raise StaleError("the log was replaced") from None
            else:
                replacement = b"" if (owned := self.target.owns(raw)) else None
                if owned is None:
                    number = raw.end.number - self._removed[kind]
                    self.untraced.append(CorruptLine(str(file.path), number, corrupt[key]))
            if replacement is not None:
                self._removed[kind] += not replacement
                yield raw.start, raw.end.offset, replacement

    def _fold(self, live: LiveCatalog, catalog: Catalog) -> None:
        """A log that first changes in a later round is the same up to where it had been folded."""
        for kind, file in live.log.files.items():
            draft = self.drafts.get(kind)
            size = draft.stamp()[1] if draft else self.read[kind].offset
            follow(catalog, draft or file, (0, size, 0, 0))

    def _index(self, catalog: Catalog) -> None:
        if not self.space:
            return
        heads, source = catalog.heads(), _Folded(self.root, catalog)
        with (
            closing(engine_for(self.root, self.settings, self.space)) as engine,
            suppress(IndexUnavailableError),
        ):
            for kind in self.drafts:
                if heads[kind].points and engine.peek(kind).line:
                    fill = partial(project_cached, source, self.space, kind)
                    engine.prepare(kind, self.folder, fill)
                    self.prepared.append(kind)

    @disk.translating()
    def replace_logs(self, live: LiveCatalog) -> None:
        """The memories' own lines go last: after a kill, erasing again finds what is left."""
        own = set(map(kind_of, self.target.slots))
        for kind in sorted(self.drafts, key=own.__contains__):
            real = live.log.files[kind].path.resolve()
            os.replace(self.drafts[kind].path, real)
            disk.sync_folder(real.parent)
