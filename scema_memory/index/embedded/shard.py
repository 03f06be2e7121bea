"""One open Edge shard.

After a kill a shard is not a prefix of its operations, so one that was not closed is never
opened again. Edge holds the GIL while it opens or closes one, for longer the more terms it has,
and keeps about 0.8 kB a point on the heap until it is optimised.
"""

import errno
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from scema_memory.children import PARENTS_OWN, keep_forever
from scema_memory.errors import DamageError, StaleError, StorageError
from scema_memory.index.embedded import layout, searches
from scema_memory.index.embedded.folders import ShardFolders, State, seal
from scema_memory.index.engine import Mark, Scored, Search, stored_point
from scema_memory.index.points import Point
from scema_memory.locks import new_lock
from scema_memory.log import disk
from scema_memory.progress import Progress

# Under this many points an exact search takes less than a millisecond, and is reproducible.
EXACT_BELOW = 20_000
# Beyond it, the points outside HNSW are kept few enough to scan in half of that.
MOST_UNOPTIMISED = 5_000
# Edge writes through memory maps, where a full disk is a crash and not an error.
_HEADROOM = 32 << 20
_SECONDS_BETWEEN_REPORTS = 10
_POINTS_AT_ONCE, _PAUSE = 32, 0.00005  # between them, searches get at the shard


class EdgeCollection:
    def __init__(
        self,
        folders: ShardFolders,
        claim: disk.FolderLock,
        dimension: int,
        optimise: Callable[[str, bool], None],
    ) -> None:
        """`optimise` has a kind optimised elsewhere, and is told whether to wait for it."""
        self._folders, self._claim, self._optimise_elsewhere = folders, claim, optimise
        self._shard: Any = None
        self._due = self._read_ahead = False
        self._using, self._projecting = new_lock(), new_lock()
        self._reported_at = time.monotonic()
        PARENTS_OWN.add(self)
        with self._guarded():
            self._state = self._saved = State.read(claim.folder)
            self._check_room(0)
            path = claim.folder / "shard"
            if self._state.seal not in (None, seal(claim.folder)):
                disk.remove(claim.folder)  # the base has a seal of its own, and may be sound
                raise DamageError(f"the files in {claim.folder} have changed")
            self._state = self._state.model_copy(update={"seal": None})
            self._save()
            if self._state.mark.line:
                self._shard = edge.EdgeShard.load(str(path))
            else:
                disk.remove(path)
                disk.make_folder(path)
                self._shard = edge.EdgeShard.create(str(path), layout.config(dimension))
            info = self._shard.info()
            self._indexed = set(info.payload_schema)
            self._optimised: int = max(0, info.points_count - self._state.unoptimised)
            disk.make_private(path)
        self._note_if_due()

    @property
    def mark(self) -> Mark:
        return self._state.mark

    def look(self) -> Mark:
        self._require_claim()
        return self._state.mark

    def projecting(self) -> AbstractContextManager[object]:
        return self._projecting

    def apply(self, points: Sequence[Point], stale: Sequence[int], start: Mark, end: Mark) -> None:
        self._check_room(len(points))
        for first in range(0, len(points), _POINTS_AT_ONCE):
            if first:
                time.sleep(_PAUSE)
            with self._guarded():  # singly, Edge reuses its allocations, and is a sixth faster
                for point in points[first : first + _POINTS_AT_ONCE]:
                    self._shard.update(edge.UpdateOperation.upsert_points([layout.point(point)]))
        with self._guarded():
            if stale:
                self._shard.update(edge.UpdateOperation.delete_points(list(stale)))
            unoptimised = self._state.unoptimised + len(points)
            self._state = self._state.model_copy(update={"mark": end, "unoptimised": unoptimised})
            self._note_if_due()

    def search(self, search: Search) -> Scored:
        ordered_by = set() if search.freshest_above is None else {"last_used_at"}
        self._index(search.narrowing.fields() | ordered_by)
        with self._guarded():
            return searches.run(self._shard, self._optimised, search)

    def count(self) -> int:
        with self._guarded():
            return int(self._shard.count(edge.CountRequest(exact=True)))

    def points(self, ids: Sequence[int]) -> list[Point]:
        with self._guarded():
            return list(map(stored_point, self._shard.retrieve(ids, True, True)))

    def tend(self, waiting: Progress | None) -> bool:
        kind = self._folders.folder.name
        if self._due and not self._outdated():
            if waiting:
                waiting(f"optimising {kind}", 0, 0)
            self._optimise_elsewhere(kind, bool(waiting))
        if self._optimised and not self._read_ahead:  # searches would, but a page at a time
            self._read_ahead = True
            disk.read_ahead(self._claim.folder)
        with self._using:  # for other processes' `lag`
            late = time.monotonic() > self._reported_at + _SECONDS_BETWEEN_REPORTS
            if late and self._state != self._saved and self._claim.holds():
                self._save()
        return self._outdated()

    def optimise_if_due(self) -> bool:
        """Builds HNSW and publishes this draft. It holds the GIL: for a child process only."""
        if self._due:
            self._index(set(layout.INDEXES))
            with self._guarded():
                self._shard.optimize()
            self._state = self._state.model_copy(update={"unoptimised": 0})
            self._seal()
            self._folders.publish(self._claim, replacing=self._state.base, everything=False)
        return self._due

    def index_namespaces(self) -> None:
        """The first search of a shared store would otherwise stop to do it."""
        self._index({"namespace"})

    def publish(self) -> None:
        self._seal()
        self._folders.publish(self._claim, replacing=None, everything=True)

    def discard(self) -> None:
        with self._using:
            self._drop_shard()
            self._folders.discard(self._claim)

    def close(self, *, exiting: bool = False) -> None:
        with self._using, self._claim:
            keep = self._claim.holds() and self._claim.folder.name.startswith("replica")
            if keep and not self._outdated():
                with suppress(StorageError):  # an unsealed shard is replaced next time
                    self._seal(exiting)
            else:
                self._drop_shard()
                disk.remove(self._claim.folder)

    def abandon(self) -> None:
        """In a forked child, dropping the parent's shard would flush it."""
        keep_forever(self._shard)
        self._shard = None

    def _outdated(self) -> bool:
        """Whether a newer base has been published."""
        return self._folders.base() not in (None, self._state.base)

    def _note_if_due(self) -> None:
        if not self._due and self._state.unoptimised >= MOST_UNOPTIMISED:
            self._due = self._optimised > 0 or self.count() >= EXACT_BELOW

    def _index(self, fields: set[str]) -> None:
        """Until it is optimised, a shard has only the payload indexes that filters have needed."""
        for field in fields - self._indexed:
            self._check_room(self._state.unoptimised // 64)
            with self._guarded():
                schema = layout.INDEXES[field]
                self._shard.update(edge.UpdateOperation.create_field_index(field, schema))
            self._indexed.add(field)
            disk.make_private(self._claim.folder)

    @disk.translating()
    def _check_room(self, points: int) -> None:
        if shutil.disk_usage(self._claim.folder).free < _HEADROOM + 8192 * points:
            raise OSError(errno.ENOSPC, f"no space left for the index in {self._claim.folder}")

    def _save(self) -> None:
        state, self._reported_at = self._state, time.monotonic()
        disk.make_private(self._claim.folder)
        state.write(self._claim.folder)
        self._saved = state

    def _seal(self, exiting: bool = False) -> None:
        with self._guarded():
            if exiting:  # closing evicts its files from the page cache, which slows the next run
                self._shard.flush()
                self.abandon()
            else:
                self._shard.close()  # flushes
                self._shard = None
            self._state = self._state.model_copy(update={"seal": seal(self._claim.folder)})
            self._save()

    def _drop_shard(self) -> None:
        shard, self._shard = self._shard, None
        if shard:  # closing flushes, into a folder that may be gone or full
            with suppress(StorageError), _translating(self._claim.folder):
                shard.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After a failure the shard is not used again, and after damage its folder goes."""
        with self._using:
            try:
                self._require_claim()
                with _translating(self._claim.folder):
                    yield
            except StorageError as error:
                removed = not self._claim.holds()
                if isinstance(error, DamageError):
                    self.discard()
                self._drop_shard()
                self._claim.release()
                if removed and error.__cause__:
                    raise StaleError(f"{self._claim.folder} was removed") from error
                raise

    def _require_claim(self) -> None:
        if not self._claim.holds():  # deleted, erased, rebuilt or closed: no fault of the shard's
            raise StaleError(f"{self._claim.folder} was removed")


@contextmanager
def _translating(folder: Path) -> Iterator[None]:
    """Edge reports damage as a bare `Exception`, or as a panic, which is not even that."""
    try:
        yield
    except KeyboardInterrupt, SystemExit, GeneratorExit, StorageError:
        raise
    except BaseException as error:
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            raise disk.failure(error) from error
        raise DamageError(f"the shard in {folder} is damaged ({error})") from error
