"""One collection on a server, addressed by its own name, so that a swap cannot mix two."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from types import SimpleNamespace
from typing import Any

from scema_memory.errors import DamageError, IndexUnavailableError, StaleError
from scema_memory.index.engine import SPARSE, Mark, Scored, Search, stored_point
from scema_memory.index.points import Point
from scema_memory.index.server import bodies
from scema_memory.index.server.bodies import Caps, Json
from scema_memory.index.server.connection import Request
from scema_memory.index.server.markers import Markers
from scema_memory.index.server.server import Server
from scema_memory.progress import Progress

_MANY_POINTS = 2000


class ServerCollection:
    def __init__(self, server: Server, config: Json) -> None:
        self._server, self._call, self._config = server, server.connection.call, config
        self._metadata = config["metadata"]
        self.name, self._caps = self._metadata["name"], Caps.of(config)
        self._path, self._params = (
            f"/collections/{self.name}",
            bodies.search_params(config, self._caps),
        )
        self._markers = Markers(config["params"].get("shard_number") or 1, self._metadata["epoch"])
        self.mark = Mark()

    def look(self) -> Mark:
        self.mark = self.seen_mark()
        return self.mark

    def seen_mark(self, *, patient: bool = True) -> Mark:
        self._require_current()
        requests = self._batches(self._markers.queries(self._caps))
        answers = (self._call(request, patient=patient) for request in requests)
        found = [point for answer in answers for page in answer for point in page["points"]]
        if (mark := self._markers.read(found)) is None:
            self.discard()
            raise DamageError(f"{self.name} has lost points, or has some that were erased")
        return mark

    def projecting(self) -> AbstractContextManager[object]:
        return self._server.locked()

    def apply(self, points: Sequence[Point], stale: Sequence[int], start: Mark, end: Mark) -> None:
        before, after = self._markers.around(start, end)
        self._write([(before, 0), *bodies.changes(points, stale, self._caps), (after, 0)])
        self.mark = end

    def searching(self, searches: Sequence[Search]) -> Searching:
        """With the markers, which then come from the very replicas that answer."""
        self._require_current()
        asked = [bodies.queries(search, self._params, self._caps) for search in searches]
        asked.append(self._markers.queries(self._caps))
        return Searching(self, self.mark, asked, self._batches([q for some in asked for q in some]))

    def require_at_least(self, mark: Mark, markers: list[Json]) -> None:
        seen = self._markers.read(markers)
        if seen is None or seen.line < mark.line:
            raise StaleError(f"{self.name} has gone back")

    def count(self) -> int:
        request = Request("POST", f"{self._path}/points/count", {"exact": True})
        return int(self._call(request)["count"]) - self._markers.count

    def points(self, ids: Sequence[int]) -> list[Point]:
        most, found = self._caps.max_query_limit, []
        for start in range(0, len(ids), most):
            body = {"ids": ids[start : start + most], "with_payload": True, "with_vector": True}
            found += self._call(Request("POST", f"{self._path}/points", body))
        return list(map(_stored, found))

    def publish(self) -> None:
        with self._server.locked():
            self.take_alias()

    def take_alias(self) -> None:
        """The caller holds the lock."""
        self._require_current()
        self._server.take_alias(self._metadata["alias"], self.name)

    def discard(self) -> None:
        self._server.drop(self.name)

    def tend(self, waiting: Progress | None) -> bool:
        self._server.sweep_now_and_then()
        return False  # the server does its own

    def close(self, *, exiting: bool = False) -> None:
        pass

    def _require_current(self) -> None:
        if not self._server.is_current(self._metadata):
            raise StaleError(f"{self.name} is from before an erasure")

    def _batches(self, queries: list[Json]) -> list[Request]:
        most, path = self._caps.search_max_batchsize, f"{self._path}/points/query/batch"
        starts = range(0, len(queries), most)
        return [Request("POST", path, {"searches": queries[n : n + most]}) for n in starts]

    def _write(self, operations: list[tuple[Json, int]], wait: bool = True) -> None:
        """In one request, unless it is too large or a rate limit could cut it short every time."""
        size = sum(size for _, size in operations)
        together = size <= bodies.REQUEST_BYTES and not self._caps.write_rate_limit
        path = f"{self._path}/points/batch?wait={str(wait).lower()}"
        for batch in [operations] if together else [[one] for one in operations]:
            self._call(Request("POST", path, {"operations": [one for one, _ in batch]}, True))


class Draft(ServerCollection):
    """Only its maker sees it. So its writes are not waited for, and its markers come last."""

    def __init__(self, server: Server, config: Json) -> None:
        super().__init__(server, config)
        self._written, self._kept = 0, False

    def look(self) -> Mark:
        return self.mark

    def projecting(self) -> AbstractContextManager[object]:
        return self._server.connection.awaited()

    def apply(self, points: Sequence[Point], stale: Sequence[int], start: Mark, end: Mark) -> None:
        if self._written < _MANY_POINTS <= self._written + len(points):
            self._build_graph_from(0)  # not yet: it would be built over and over
        if operations := list(bodies.changes(points, stale, self._caps)):
            self._write(operations, wait=False)
        self.mark, self._written = end, self._written + len(points)

    def finish(self) -> None:
        """A shard applies its writes in order, so all are done when its markers are."""
        self._write([(one, 0) for one in self._markers.creation(self.mark, self._caps)])
        if self._written >= _MANY_POINTS:
            self._build_graph_from(self._config["optimizer_config"]["indexing_threshold"])
        self._kept = True

    def publish(self) -> None:
        self.finish()
        super().publish()

    def close(self, *, exiting: bool = False) -> None:
        if not self._kept:
            with suppress(IndexUnavailableError):  # it goes with the next rebuild or erasure
                self._server.drop(self.name, patient=False)

    def _build_graph_from(self, kilobytes: int) -> None:
        change = {"optimizers_config": {"indexing_threshold": kilobytes}}
        self._call(Request("PATCH", self._path, change, True))


class Searching:
    """Some searches of one collection: the requests, and how to read their answers."""

    def __init__(
        self,
        collection: ServerCollection,
        mark: Mark,
        asked: list[list[Json]],
        requests: list[Request],
    ) -> None:
        self._collection, self._mark, self._asked = collection, mark, asked
        self.requests = requests

    def read(self, answers: list[Any]) -> list[Scored]:
        pages = (page["points"] for answer in answers for page in answer)
        *found, markers = (
            [point for page in islice(pages, len(queries)) for point in page]
            for queries in self._asked
        )
        self._collection.require_at_least(self._mark, markers)
        scores = ({point["id"]: point["score"] for point in points} for points in found)
        return [[(score, id) for id, score in some.items()] for some in scores]


def _stored(record: Json) -> Point:
    vectors = dict(record.get("vector") or {})
    if SPARSE in vectors:
        vectors[SPARSE] = SimpleNamespace(**vectors[SPARSE])
    return stored_point(SimpleNamespace(id=record["id"], vector=vectors, payload=record["payload"]))
