"""A Qdrant server or cluster, shared by every process of the store.

Each kind has an alias, which points at one collection. The collection's metadata holds its owner
and its mark. A collection without our owner's mark is never changed or dropped.
"""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, cast

from qdrant_client import models

from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.index.engine import (
    CROWD,
    DENSE,
    EF_CONSTRUCT,
    RANGE_FIELDS,
    SPARSE,
    Collection,
    Mark,
    Scored,
    Search,
    Space,
    hnsw_ef,
    stored_point,
)
from scema_memory.index.points import Point, Sparse
from scema_memory.index.server.connection import Connection
from scema_memory.index.server.identity import identity
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import Kind
from scema_memory.progress import Progress
from scema_memory.settings import Settings

_REQUEST_BYTES = 8 << 20  # a quarter of the server's default limit
_SEARCH = models.SearchParams(
    hnsw_ef=hnsw_ef(1_000_000), acorn=models.AcornSearchParams(enable=True)
)
_QUANTIZATION: dict[str, Any] = {
    "none": None,
    "int8": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    ),
    "binary": models.BinaryQuantization(binary=models.BinaryQuantizationConfig(always_ram=True)),
}
_INDEXES: dict[str, Any] = {
    "namespace": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "keys": models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, range=False),
    "confidence": models.FloatIndexParams(type=models.FloatIndexType.FLOAT),
    **dict.fromkeys(
        RANGE_FIELDS, models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=False)
    ),
}


class Server:
    """This store's collections on one server, whatever their model."""

    def __init__(self, root: Root, settings: Settings) -> None:
        self.root, self.settings = root, settings
        self.connection = Connection(settings)
        self.call = self.connection.call

    def prefix(self) -> str:
        return f"scema_{identity(self.root).store}_"

    def metadata(self, name: str, *, patient: bool = True) -> dict[str, Any] | None:
        """Of the collection or alias; None if there is none, and empty if it is not ours."""
        try:
            found = self.call(lambda client: client.get_collection(name), patient=patient)
        except StaleError:
            return None
        metadata = found.config.metadata or {}
        return metadata if metadata.get("owner") == self.prefix() else {}

    def ours(self) -> Iterator[dict[str, Any]]:
        for collection in self.call(lambda client: client.get_collections()).collections:
            if collection.name.startswith(self.prefix()):
                metadata = self.metadata(collection.name)
                if metadata and metadata["name"] == collection.name:  # else someone's copy of it
                    yield metadata

    def drop(self, name: str) -> None:
        with suppress(StaleError):
            self.call(lambda client: client.delete_collection(name))

    def drop_erased(self) -> None:
        """Drop every collection from before the latest erasure."""
        for metadata in self.ours():
            if metadata["erasures"] != identity(self.root).erasures:
                self.drop(metadata["name"])

    def close(self) -> None:
        self.connection.close()


class ServerEngine(Server):
    shared = True

    def __init__(self, root: Root, settings: Settings, space: Space) -> None:
        super().__init__(root, settings)
        self.space, self.dimension = space.name, space.dimension

    def name(self, kind: Kind) -> str:
        return f"{self.prefix()}{self.space}_{kind}"

    def lock(self) -> disk.FolderLock:
        return disk.FolderLock(self.root.path)

    def open(self, kind: Kind) -> "ServerCollection":
        self.drop_erased()
        alias = self.name(kind)
        if metadata := self.metadata(alias):
            return ServerCollection(self, alias, metadata["name"])
        with self.lock():
            if metadata := self.metadata(alias):
                return ServerCollection(self, alias, metadata["name"])
            collection = self.draft(kind)
            collection.take_alias()
            return collection

    def draft(self, kind: Kind) -> "ServerCollection":
        alias, settings = self.name(kind), self.settings
        name = f"{alias}_{secrets.token_hex(4)}"
        owner = {"owner": self.prefix(), "erasures": identity(self.root).erasures, "name": name}
        dense = models.VectorParams(
            size=self.dimension,
            distance=models.Distance.DOT,
            on_disk=settings.qdrant_quantization != "none",
        )
        self.call(
            lambda client: (
                client.collection_exists(name)  # after a timeout, it may
                or client.create_collection(
                    name,
                    vectors_config={DENSE: dense},
                    sparse_vectors_config={SPARSE: models.SparseVectorParams()},
                    hnsw_config=models.HnswConfigDiff(ef_construct=EF_CONSTRUCT),
                    shard_number=settings.qdrant_shards,
                    replication_factor=settings.qdrant_replicas,
                    # A write that all replicas hold can be read from any.
                    write_consistency_factor=settings.qdrant_replicas,
                    quantization_config=_QUANTIZATION[settings.qdrant_quantization],
                    metadata=owner | {"mark": json.dumps(Mark())},
                )
            )
        )
        for index in _INDEXES.items():
            self.call(lambda client: client.create_payload_index(name, *index))  # noqa: B023
        return ServerCollection(self, alias, name)

    def peek(self, kind: Kind) -> Mark:
        metadata = self.metadata(self.name(kind), patient=False)
        current = metadata and metadata["erasures"] == identity(self.root).erasures
        return _mark(metadata) if metadata and current else Mark()

    def search(
        self, collections: Mapping[Kind, Collection], searches: Sequence[Search]
    ) -> list[Scored]:
        """One request for each collection."""
        answers = {
            kind: iter(cast(ServerCollection, collection).search(asked))
            for kind, collection in collections.items()
            if (asked := [search for search in searches if search.kind == kind])
        }
        return [next(answers[search.kind]) for search in searches]

    def drop_other_models(self) -> None:
        for metadata in self.ours():
            if not metadata["name"].startswith(f"{self.prefix()}{self.space}_"):
                self.drop(metadata["name"])


class ServerCollection:
    """Addressed by its own name, so that a swap of the alias cannot mix two in one recall."""

    def __init__(self, engine: ServerEngine, alias: str, name: str) -> None:
        self._engine, self._call, self._alias, self._name = engine, engine.call, alias, name

    def mark(self) -> Mark:
        metadata = self._engine.metadata(self._name)
        if not metadata or metadata["erasures"] != identity(self._engine.root).erasures:
            raise StaleError(f"the collection {self._name} is gone")
        return _mark(metadata)

    def projecting(self) -> AbstractContextManager[object]:
        return self._engine.lock()

    def apply(self, points: Sequence[Point], stale: Sequence[int], mark: Mark) -> None:
        name = self._name
        for start in range(0, len(stale), 100_000):
            ids = models.PointIdsList(points=[*stale[start : start + 100_000]])
            self._call(lambda client: client.delete(name, ids, wait=True))  # noqa: B023
        for batch in _requests(points):
            self._call(lambda client: client.upsert(name, batch, wait=True))  # noqa: B023
        position = {"mark": json.dumps(mark)}  # one string, since metadata merges on update
        self._call(lambda client: client.update_collection(name, metadata=position))

    def search(self, searches: Sequence[Search]) -> list[Scored]:
        requests = list(map(_query, searches))
        answers = self._call(lambda client: client.query_batch_points(self._name, requests))
        return [[(p.score, cast(int, p.id)) for p in answer.points] for answer in answers]

    def count(self) -> int:
        return self._call(lambda client: client.count(self._name, exact=True)).count

    def points(self, ids: Sequence[int]) -> list[Point]:
        found = self._call(lambda client: client.retrieve(self._name, ids, True, True))
        return list(map(stored_point, found))

    def publish(self) -> None:
        with self.projecting():
            self.mark()  # it may have been erased meanwhile
            self.take_alias()

    def take_alias(self) -> None:
        if self._engine.metadata(self._alias) == {}:
            raise IndexUnavailableError(f"{self._alias} on the server is not ours; rename it")
        alias = models.CreateAlias(collection_name=self._name, alias_name=self._alias)
        swap = [models.CreateAliasOperation(create_alias=alias)]
        self._call(lambda client: client.update_collection_aliases(swap))
        for metadata in self._engine.ours():
            if metadata["name"].startswith(f"{self._alias}_") and metadata["name"] != self._name:
                self._engine.drop(metadata["name"])

    def discard(self) -> None:
        self._engine.drop(self._name)

    def tend(self, waiting: Progress | None) -> bool:
        return False  # the server does its own

    def close(self, *, exiting: bool = False) -> None:
        pass


def _mark(metadata: dict[str, Any]) -> Mark:
    line, checksum, skipped = json.loads(metadata["mark"])
    return Mark(line, checksum, tuple(skipped))


def _requests(points: Sequence[Point]) -> Iterator[list[models.PointStruct]]:
    batch: list[models.PointStruct] = []
    size = 0
    for point in points:
        vectors: dict[str, Any] = {SPARSE: _sparse(point.sparse)}
        if point.dense is not None:
            vectors[DENSE] = point.dense.tolist()
        numbers = len(vectors.get(DENSE, ())) + 2 * len(point.sparse.terms)
        numbers += len(point.payload["keys"])
        cost = 500 + 25 * numbers  # as JSON, at the most
        if batch and size + cost > _REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(models.PointStruct(id=point.id, vector=vectors, payload=point.payload))
        size += cost
    if batch:
        yield batch


def _sparse(vector: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=vector.terms, values=vector.weights)


def _query(search: Search) -> models.QueryRequest:
    _, query, narrowing, limit, floor = search
    nearest: dict[str, Any] = {
        "query": _sparse(query) if isinstance(query, Sparse) else query.tolist(),
        "using": SPARSE if isinstance(query, Sparse) else DENSE,
        "filter": narrowing.as_filter(models, models.Range),
        "params": _SEARCH,
    }
    if floor is None:
        return models.QueryRequest(**nearest, limit=limit)
    crowd = models.Prefetch(**nearest, score_threshold=floor, limit=CROWD)
    order = models.OrderBy(key="last_used_at", direction=models.Direction.DESC)
    return models.QueryRequest(
        prefetch=crowd, query=models.OrderByQuery(order_by=order), limit=limit
    )
