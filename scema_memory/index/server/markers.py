"""A collection's mark is kept in *markers*: points with no vector, at least one in each shard.

So the mark goes back whenever points do, be it by a restored snapshot, a lost shard or a replica
that lags, and the collection's is that of the marker furthest behind.
"""

import math
import secrets

from scema_memory.index.engine import Mark
from scema_memory.index.server.bodies import Caps, Json, pages


class Markers:
    def __init__(self, shards: int, epoch: str) -> None:
        # The server spreads points by a hash. With so many, 1 collection in 1,000 has a bare shard.
        self.count = 1 if shards == 1 else math.ceil(shards * (math.log(shards) + 7))
        self._epoch = epoch

    def creation(self, mark: Mark, caps: Caps) -> list[Json]:
        """Their ids are those of a line 0, which no memory has."""
        payload = mark._asdict() | {"epoch": self._epoch}
        points = [{"id": id, "vector": {}, "payload": payload} for id in range(self.count)]
        starts = range(0, self.count, caps.points_at_once)
        return [{"upsert": {"points": points[n : n + caps.points_at_once]}} for n in starts]

    def around(self, start: Mark, end: Mark) -> tuple[Json, Json]:
        """The operations before and after the changes between two marks.

        The first takes the markers back to the start, in case a request that timed out arrives
        late. The second moves on only those that the first found, and that nothing has restored.
        """
        writing = secrets.randbits(52)
        return (
            _setting(start._asdict() | {"writing": writing}, "line", range={"gte": start.line}),
            _setting(end._asdict(), "writing", match={"value": writing}),
        )

    def queries(self, caps: Caps) -> list[Json]:
        every = {"must": [{"key": "line", "range": {"gte": 0}}]}
        return pages({"filter": every, "with_payload": True}, self.count, caps)

    def read(self, found: list[Json]) -> Mark | None:
        """None if some are lost, or are from before an erasure."""
        payloads = [marker["payload"] for marker in found]
        if sum(payload["epoch"] == self._epoch for payload in payloads) != self.count:
            return None
        last = min(payloads, key=lambda payload: payload["line"])
        return Mark(last["line"], last.get("checksum"), tuple(last["skipped"]))


def _setting(payload: Json, key: str, **condition: Json) -> Json:
    return {"set_payload": {"payload": payload, "filter": {"must": [{"key": key} | condition]}}}
