"""What is read by id: a memory as of a time, its history, its edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from scema_memory.catalog.ledger import Ledger
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import Row
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind
from scema_memory.recall.hits import Related

Direction = Literal["outgoing", "incoming", "both"]


@dataclass(frozen=True)
class View:
    """One namespace at one time. For a past time, the caller holds the store's lock."""

    ledger: Ledger
    catalog: Catalog
    namespace: str
    now: float
    as_of: float | None

    def record(self, id: str) -> MemoryRecord | None:
        row = self.catalog.row(self.namespace, id)
        memory = self.ledger.memory_at(self.catalog, row, self.as_of) if row else None
        if memory and memory.live(self.now):
            return self.catalog.resolved(memory.record, self.as_of)
        return None

    def related(self, id: str, direction: Direction) -> Iterator[Related]:
        """An edge whose other end is not live is not shown."""
        if direction != "incoming":
            for edge in self.catalog.edges(self.namespace, "from_id", id, self.as_of):
                if other := self.record(edge.to_id):
                    yield Related(edge, "outgoing", other)
        if direction != "outgoing":
            for edge in self.catalog.edges(self.namespace, "to_id", id, self.as_of):
                looped = direction == "both" and edge.from_id == id
                if not looped and (other := self.record(edge.from_id)):
                    yield Related(edge, "incoming", other)


def live_records(
    ledger: Ledger, namespace: str, kinds: Sequence[Kind], now: float
) -> Iterator[MemoryRecord]:
    for row in every_row(ledger, namespace):
        if (record := row.memory.record).kind in kinds and row.memory.live(now):
            joined = record.kind == "counterfactual"
            yield ledger.read(partial(Catalog.resolved, record=record)) if joined else record


def every_row(ledger: Ledger, namespace: str) -> Iterator[Row]:
    """By id, a page at a time. The caller may write in between."""
    after = ""
    while rows := ledger.read(lambda catalog: catalog.rows_after(namespace, after, 200)):  # noqa: B023
        yield from rows
        after = rows[-1].memory.record.id
