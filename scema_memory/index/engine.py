"""What a Qdrant engine does for us: store, filter and return candidates. Ranking is above it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from scema_memory.catalog.slots import line_number
from scema_memory.embedding.embedder import Vector
from scema_memory.index.points import VERSION, Point, Sparse
from scema_memory.model.values import Kind, digest
from scema_memory.progress import Progress

DENSE, SPARSE = "dense", "bm25"
RANGE_FIELDS = ("at", "changed_at", "last_used_at", "expires_at")
"""Integer fields with a payload index. `namespace`, `keys` and `confidence` have one too."""
CROWD = 4096
"""How many near-equal points a search for the freshest looks through."""
EF_CONSTRUCT = 200
"""Twice Qdrant's default. The graph takes twice as long to build, and misses a third as much."""


def hnsw_ef(points: int) -> int:
    """The breadth of search that keeps about 97% of the exact top 10."""
    return round(200 * math.sqrt(min(max(1, points / 100_000), 25)))


class Space(NamedTuple):
    """Whose vectors a collection holds."""

    model: str | None
    fingerprint: str
    dimension: int

    @property
    def name(self) -> str:
        return digest(self.fingerprint, VERSION)


class Mark(NamedTuple):
    """The line that a collection has been projected up to, and the log's checksum there."""

    line: int = 0
    checksum: int | None = None
    skipped: tuple[int, ...] = ()
    """Slots whose text the model refused. Words find them until a later try succeeds."""

    def lines_before(self, last: int) -> int:
        return max(0, line_number(last) - line_number(self.line))


class Range(NamedTuple):
    field: str
    least: float | None = None
    most: float | None = None


@dataclass(frozen=True, slots=True)
class Narrowing:
    """Conditions that every wanted point meets. Some unwanted ones may meet them too."""

    namespace: str | None
    """None where the collection holds no other."""
    expired_by: int | None = None
    any_of: tuple[tuple[int, ...], ...] = ()
    none_of: tuple[int, ...] = ()
    ranges: tuple[Range, ...] = ()

    @property
    def filtered(self) -> bool:
        return bool(self.any_of or self.none_of or self.ranges)

    def fields(self) -> set[str]:
        used = {
            "namespace": self.namespace,
            "keys": self.any_of or self.none_of,
            "expires_at": self.expired_by is not None,
        }
        return {*filter(used.get, used), *(field for field, _, _ in self.ranges)}

    def as_filter(self, types: Any, range_type: Callable[..., Any]) -> Any:
        """In Edge's types, or as JSON of the same shape."""
        field = types.FieldCondition
        must = [field(key="keys", match=types.MatchAny(any=list(keys))) for keys in self.any_of]
        must += [field(key=r.field, range=range_type(gte=r.least, lte=r.most)) for r in self.ranges]
        if self.namespace:
            must.append(field(key="namespace", match=types.MatchValue(value=self.namespace)))
        must_not = []
        if self.expired_by is not None:
            must_not.append(field(key="expires_at", range=range_type(lte=self.expired_by)))
        if self.none_of:
            must_not.append(field(key="keys", match=types.MatchAny(any=list(self.none_of))))
        if not (must or must_not):
            return None
        return types.Filter(must=must or None, must_not=must_not or None)


def stored_point(record: Any) -> Point:
    """From a record of either engine."""
    vectors = record.vector or {}
    dense, sparse = vectors.get(DENSE), vectors.get(SPARSE)
    return Point(
        record.id,
        None if dense is None else np.array(dense, np.float32),
        Sparse(sparse.indices, sparse.values) if sparse else Sparse([], []),
        record.payload,
    )


Scored = list[tuple[float, int]]
"""Scores with their point ids, best first."""


class Search(NamedTuple):
    kind: Kind
    query: Vector | Sparse
    narrowing: Narrowing
    limit: int
    freshest_above: float | None = None
    """If given, it finds the most recently used of the points that score at least this."""


class Collection(Protocol):
    """One kind's points. Threads share it. Once `look` fails, it must be opened anew."""

    @property
    def mark(self) -> Mark:
        """As this process last saw or set it."""

    def look(self) -> Mark:
        """The mark, from the collection itself."""

    def projecting(self) -> AbstractContextManager[object]:
        """Keeps other projectors out."""

    def apply(self, points: Sequence[Point], stale: Sequence[int], start: Mark, end: Mark) -> None:
        """What changed between two marks. Repeating it is harmless, since all is absolute."""

    def count(self) -> int: ...

    def points(self, ids: Sequence[int]) -> list[Point]: ...

    def publish(self) -> None:
        """Make a draft the live collection of its kind, for every process."""

    def discard(self) -> None:
        """Throw away a collection that cannot be trusted."""

    def tend(self, waiting: Progress | None) -> bool:
        """Upkeep, beside searches. With `waiting`, it is finished and not only begun.

        Returns whether opening the kind anew would give a better collection.
        """

    def close(self, *, exiting: bool = False) -> None: ...


class Engine(Protocol):
    shared: bool
    """Whether other processes write to the same collections, which may be ahead of our catalog."""

    def search(
        self, collections: Mapping[Kind, Collection], searches: Sequence[Search]
    ) -> list[Scored]:
        """An answer for each."""

    def name(self, kind: Kind) -> str: ...

    def awaited(self) -> AbstractContextManager[object]:
        """Around a wait for another thread's use of the engine, which counts towards a deadline."""

    def open(self, kind: Kind) -> Collection: ...

    def draft(self, kind: Kind) -> Collection:
        """An empty collection beside the live one."""

    def prepare(self, kind: Kind, folder: Path, fill: Callable[[Collection], None]) -> None:
        """Fill the collection that is to follow the erasure whose folder this is."""

    def adopt(self, kind: Kind, folder: Path) -> None:
        """Make that one the live collection. The caller holds the store's lock."""

    def peek(self, kind: Kind) -> Mark:
        """How far the kind has been projected, without opening it."""

    def drop_other_models(self) -> None: ...

    def close(self) -> None: ...
