"""What is read by id: a memory as of a time, and its edges."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.errors import NotFoundError
from scema_memory.model import keys
from scema_memory.model.fold import Memory, as_it_stood
from scema_memory.model.records import MemoryRecord, Related
from scema_memory.model.values import KINDS, Kind

Direction = Literal["outgoing", "incoming", "both"]


def not_found(id: str, namespace: str) -> NotFoundError:
    return NotFoundError(f"no live memory has the id {id!r} in the namespace {namespace!r}")


@dataclass(frozen=True)
class View:
    """One namespace at one time. For the present, `as_of` is infinity."""

    live: LiveCatalog
    catalog: Catalog
    namespace: str
    now: float
    as_of: float

    def memory(self, row: Row) -> Memory | None:
        """A key's value ends where the next begins, even if that one was only told later."""
        memory = self._folded(row)
        if memory is row.memory or not (memory and memory.indexed and memory.record.key):
            return memory
        record = memory.record
        topic = keys.topic(record.subject, record.key)
        for other in self.catalog.of_topic(self.namespace, topic, False):
            began = other.memory.record.at
            then = self._folded(other) if record.at < began <= self.as_of else None
            stood = then and then.indexed and then.live(self.now) and then.record
            if stood and keys.topic(stood.subject, stood.key) == topic:
                return replace(memory, record=record.model_copy(update={"superseded_at": began}))
        return memory

    def _folded(self, row: Row) -> Memory | None:
        if row.memory.changed_at <= self.as_of:
            return row.memory
        lines = self.live.lines(self.catalog.spans(row.slot))
        return as_it_stood(row.memory.record.id, lines, self.as_of)

    def find(self, id: str) -> MemoryRecord | None:
        row = self.catalog.row(self.namespace, id)
        if row and (memory := self.memory(row)) and memory.live(self.now):
            return self.catalog.resolved(memory.record, self.as_of)
        return None

    def record(self, id: str) -> MemoryRecord:
        if not (record := self.find(id)):
            raise not_found(id, self.namespace)
        return record

    def counts(self) -> dict[Kind, int]:
        """Of the live memories."""
        if self.as_of == math.inf:
            return self.catalog.live_counts(self.namespace, self.now)
        counts = self.catalog.unchanged_counts(self.namespace, self.as_of)
        for slot, _ in self.catalog.changed_after(self.namespace, self.as_of):
            if (memory := self.memory(self.catalog.row_at(slot))) and memory.live(self.now):
                counts[memory.record.kind] += 1
        return {kind: counts[kind] for kind in KINDS}

    def related(self, id: str, direction: Direction) -> Iterator[Related]:
        """An edge whose other end is not live is not shown."""
        if direction != "incoming":
            for edge in self.catalog.edges(self.namespace, "from_id", id, self.as_of):
                if other := self.find(edge.to_id):
                    yield Related(edge, "outgoing", other)
        if direction != "outgoing":
            for edge in self.catalog.edges(self.namespace, "to_id", id, self.as_of):
                looped = direction == "both" and edge.from_id == id
                if not looped and (other := self.find(edge.from_id)):
                    yield Related(edge, "incoming", other)


def viewing[T](
    live: LiveCatalog, namespace: str, now: float, as_of: float, look: Callable[[View], T]
) -> T:
    read = live.read if as_of == math.inf else live.read_still
    return read(lambda catalog: look(View(live, catalog, namespace, now, as_of)))


def every_row(live: LiveCatalog, namespace: str, after: str = "") -> Iterator[Row]:
    """By id, a page at a time. The caller may write in between."""
    while rows := live.read(partial(Catalog.rows_after, namespace=namespace, id=after, limit=200)):
        yield from rows
        after = rows[-1].memory.record.id
