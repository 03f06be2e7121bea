"""Qdrant Edge, in this process. Its write-ahead log is off: ours is the only one.

After a kill a shard is not a prefix of its operations, so one that was not closed is never
opened again.
"""

import errno
import shutil
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from scema_memory.embedding.embedder import Vector
from scema_memory.errors import DamageError, ScemaError
from scema_memory.heap import give_back, keep_forever
from scema_memory.index.embedded import layout, searches
from scema_memory.index.embedded.replicas import Home, State, seal
from scema_memory.index.engine import Mark, Narrowing, Scored, stored_point
from scema_memory.index.points import Point, Sparse
from scema_memory.log import disk
from scema_memory.model.values import Kind

# Under this many points an exact search takes less than a millisecond, and is reproducible.
EXACT_BELOW = 20_000
# Beyond it, the points outside HNSW are kept few enough to scan in half of that.
MOST_UNOPTIMISED = 5_000
# Edge writes through memory maps, where a full disk is a crash and not an error.
_HEADROOM = 32 << 20

_open: "weakref.WeakSet[EdgeCollection]" = weakref.WeakSet()


class EdgeEngine:
    embedded = True

    def __init__(self, folder: Path, dimension: int) -> None:
        self.folder, self.dimension = folder, dimension

    def home(self, kind: Kind) -> Home:
        return Home(self.folder / kind)

    def name(self, kind: Kind) -> str:
        return f"{self.folder.name}/{kind}"

    def open(self, kind: Kind) -> "EdgeCollection":
        return EdgeCollection(self.home(kind), self.home(kind).claim(), self.dimension)

    def draft(self, kind: Kind, *, from_base: bool = False) -> "EdgeCollection":
        home = self.home(kind)
        return EdgeCollection(home, home.draft(from_base=from_base), self.dimension)

    def peek(self, kind: Kind) -> Mark:
        return self.home(kind).furthest()

    def drop_other_models(self) -> None:
        for folder in disk.matching(self.folder.parent, "qdrant-*"):
            if folder != self.folder:
                disk.remove(folder)

    def close(self) -> None:
        pass


class EdgeCollection:
    def __init__(self, home: Home, claim: disk.FolderLock, dimension: int) -> None:
        self.home, self._claim = home, claim
        self._shard: Any = None
        self._dirty = self._warm = False
        with self._guarded():
            self._state = State.read(claim.folder)
            self._check_room(0)
            path = claim.folder / "shard"
            if self._state.seal not in (None, seal(claim.folder)):
                disk.remove(claim.folder)  # the base has a seal of its own, and may be sound
                raise DamageError(f"the files in {claim.folder} have changed")
            self._save(seal=None)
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
        _open.add(self)

    def mark(self) -> Mark:
        if not self._claim.holds():  # deleted, erased or rebuilt: no fault of the shard's
            raise FileNotFoundError(self._claim.folder)
        return self._state.mark

    def projecting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def apply(self, points: Sequence[Point], stale: Sequence[int], mark: Mark) -> None:
        self._check_room(len(points))
        with self._guarded():
            if stale:
                self._shard.update(edge.UpdateOperation.delete_points(list(stale)))
            for point in points:  # singly, Edge reuses its allocations, and is a sixth faster
                self._shard.update(edge.UpdateOperation.upsert_points([layout.point(point)]))
        unoptimised = self._state.unoptimised + len(points)
        self._state = self._state.model_copy(update={"mark": mark, "unoptimised": unoptimised})
        self._dirty = True

    def search(self, query: Vector | Sparse, narrowing: Narrowing, limit: int) -> Scored:
        with self._guarded():
            self._index(narrowing.fields())
            return searches.best(self._shard, self._optimised, query, narrowing, limit)

    def freshest(self, query: Vector, narrowing: Narrowing, floor: float, limit: int) -> list[int]:
        with self._guarded():
            self._index({"last_used_at", *narrowing.fields()})
            return searches.freshest(self._shard, self._optimised, query, narrowing, floor, limit)

    def count(self) -> int:
        with self._guarded():
            return int(self._shard.count(edge.CountRequest(exact=True)))

    def payloads(self, ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        with self._guarded():
            return {found.id: found.payload for found in self._shard.retrieve(ids, True, False)}

    def points(self, ids: Sequence[int]) -> list[Point]:
        with self._guarded():
            return list(map(stored_point, self._shard.retrieve(ids, True, True)))

    def needs_optimising(self) -> bool:
        fresh = self._state.unoptimised
        return fresh >= MOST_UNOPTIMISED and (self._optimised > 0 or self.count() >= EXACT_BELOW)

    def outdated(self) -> bool:
        """Whether a newer base has been published."""
        return self.home.base() not in (None, self._state.base)

    def optimise(self) -> None:
        """Builds HNSW and publishes this draft. It holds the GIL: for a child process only."""
        with self._guarded():
            self._index(set(layout.INDEXES))
            self._shard.optimize()
        self._state = self._state.model_copy(update={"unoptimised": 0})
        self._seal()
        self.home.publish(self._claim, replacing=self._state.base, everything=False)

    def publish(self) -> None:
        self._seal()
        self.home.publish(self._claim, replacing=None, everything=True)

    def warm(self) -> None:
        """Read a large shard into the page cache, which its searches would do a page at a time."""
        if self._optimised and not self._warm:
            self._warm = True
            disk.read_ahead(self._claim.folder)

    def report(self) -> None:
        """Let other processes see the mark."""
        if self._dirty and self._claim.holds():
            with self._guarded():
                disk.make_private(self._claim.folder)
                self._save()
            self._dirty = False

    def discard(self) -> None:
        self._drop_shard()
        self.home.discard(self._claim)

    def close(self, *, stay_mapped: bool = False) -> None:
        """Closing a shard evicts its files from the page cache, unless it is to `stay_mapped`."""
        keep = self._claim.holds() and self._claim.folder.name.startswith("replica")
        if keep and not self.outdated():
            with suppress(ScemaError, OSError):  # an unsealed shard is replaced next time
                self._seal(stay_mapped)
        else:
            self._drop_shard()
            disk.remove(self._claim.folder)
        self._claim.release()

    def _index(self, fields: set[str]) -> None:
        """Until it is optimised, a shard has only the payload indexes that filters have needed."""
        for field in fields - self._indexed:
            schema = layout.INDEXES[field]
            self._shard.update(edge.UpdateOperation.create_field_index(field, schema))
            self._indexed.add(field)
            disk.make_private(self._claim.folder)

    def _check_room(self, points: int) -> None:
        if shutil.disk_usage(self._claim.folder).free < _HEADROOM + 8192 * points:
            raise OSError(errno.ENOSPC, "no space left for the index")

    def _save(self, **changes: object) -> None:
        self._state = self._state.model_copy(update=changes)
        self._state.write(self._claim.folder)

    def _seal(self, stay_mapped: bool = False) -> None:
        with self._guarded():
            if stay_mapped:
                self._shard.flush()
                keep_forever(self._shard)
            else:
                self._shard.close()  # flushes
            self._shard = None
            give_back()
            disk.make_private(self._claim.folder)
            self._save(seal=seal(self._claim.folder))

    def _drop_shard(self) -> None:
        shard, self._shard = self._shard, None
        if shard:  # closing would flush, into a folder that may be gone or full
            with suppress(BaseException):
                shard.close()
            give_back()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Edge reports damage as a bare `Exception`, or as a panic, which is not even that."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            raise
        except DamageError:
            self._claim.release()
            raise
        except BaseException as error:
            if not self._claim.holds():
                self._drop_shard()
                self._claim.release()
                raise FileNotFoundError(self._claim.folder) from None
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                self._drop_shard()
                self._claim.release()
                raise
            self.discard()
            raise DamageError(f"the shard in {self._claim.folder} is damaged ({error})") from None


def abandon_shards() -> None:
    """For a forked child. The shards are its parent's, and dropping one would flush it."""
    for collection in _open:
        keep_forever(collection._shard)
        collection._shard = None
