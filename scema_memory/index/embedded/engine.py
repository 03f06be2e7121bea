"""Qdrant Edge, in this process. Its write-ahead log is off: ours is the only one."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import cast

from scema_memory import children
from scema_memory.errors import StaleError
from scema_memory.index.embedded.folders import ShardFolders
from scema_memory.index.embedded.shard import EdgeCollection
from scema_memory.index.engine import Collection, Mark, Scored, Search, Space
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import Kind

_SECONDS_AFTER_FAILURE = 60


class EdgeEngine:
    shared = False

    def __init__(self, root: Root, space: Space) -> None:
        self._root, self._space = root, space
        self.folder = root.index / f"qdrant-{space.name}"
        self._optimiser: children.Child | None = None
        self._started = 0.0

    def name(self, kind: Kind) -> str:
        return f"{self.folder.name}/{kind}"

    def open(self, kind: Kind) -> EdgeCollection:
        folders = ShardFolders(self.folder / kind)
        return EdgeCollection(folders, folders.claim(), self._space.dimension, self._optimise)

    def draft(self, kind: Kind, *, from_base: bool = False) -> EdgeCollection:
        folders = ShardFolders(self.folder / kind)
        claim = folders.draft(from_base=from_base)
        return EdgeCollection(folders, claim, self._space.dimension, self._optimise)

    def awaited(self) -> AbstractContextManager[object]:
        return nullcontext()

    def prepare(self, kind: Kind, folder: Path, fill: Callable[[Collection], None]) -> None:
        """Optimised, and with a replica, so that the next search has only to open it."""
        beside = EdgeEngine(Root(self._root.path, folder), self._space)
        with closing(beside.draft(kind)) as draft:
            fill(draft)
            if not draft.optimise_if_due():
                draft.index_namespaces()
                draft.publish()
        beside.open(kind).close()

    @disk.translating()
    def adopt(self, kind: Kind, folder: Path) -> None:
        target = disk.make_folder(self.folder) / kind
        disk.remove(target)
        (Root(self._root.path, folder).index / self.folder.name / kind).rename(target)

    def peek(self, kind: Kind) -> Mark:
        return ShardFolders(self.folder / kind).furthest()

    def search(
        self, collections: Mapping[Kind, Collection], searches: Sequence[Search]
    ) -> list[Scored]:
        return [cast(EdgeCollection, collections[s.kind]).search(s) for s in searches]

    def drop_other_models(self) -> None:
        for folder in disk.matching(self.folder.parent, "qdrant-*"):
            if folder != self.folder:
                disk.remove(folder)

    def close(self) -> None:
        children.stop(self._optimiser)

    def _optimise(self, kind: str, wait: bool) -> None:
        """Have a child build the kind's HNSW. At most one child of any process is at work."""
        child = self._optimiser
        if child and wait:
            child.wait()
        elif child:
            failed = child.poll() and time.monotonic() < self._started + _SECONDS_AFTER_FAILURE
            if failed or child.returncode is None:
                return
        with suppress(StaleError), disk.translating():
            disk.FolderLock(self.folder, wait=wait).release()
            place = self._root.path, self._root.scratch, json.dumps(self._space)
            self._started = time.monotonic()
            self._optimiser = children.spawn(f"{__package__}.optimiser", kind, *place)
            if wait:
                self._optimiser.wait()
