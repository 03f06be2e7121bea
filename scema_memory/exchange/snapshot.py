"""A namespace's live state as bytes, and the lines that bring a namespace back to it."""

from collections.abc import Sequence
from typing import Literal

from scema_memory.catalog.view import View, every_row
from scema_memory.errors import InvalidInputError
from scema_memory.model.fold import apply
from scema_memory.model.lines import Line
from scema_memory.model.records import Edge, Frozen
from scema_memory.model.retries import repeats
from scema_memory.model.values import DEFAULT_NAMESPACE, Kind
from scema_memory.writing.batch import Batch
from scema_memory.writing.drafts import restating


class ForeignSnapshotError(InvalidInputError):
    """The command line asks about it."""


class Snapshot(Frozen):
    """An edge belongs to the memory that it starts from."""

    scema_snapshot: Literal[1]
    namespace: str | None = None
    """Where it was taken. Its lines name none."""
    kinds: Sequence[Kind]
    memories: list[Line]
    edges: list[Edge]


def take(view: View, kinds: Sequence[Kind]) -> Snapshot:
    rows = [
        row
        for row in every_row(view.live, view.namespace)
        if row.memory.record.kind in kinds and row.memory.live(view.now)
    ]
    memories = [row.memory for row in sorted(rows, key=lambda row: (row.seq, row.slot))]
    return Snapshot(
        scema_snapshot=1,
        namespace=view.namespace,
        kinds=kinds,
        memories=[restating(m.record, DEFAULT_NAMESPACE, m.supplied) for m in memories],
        edges=[tie.edge for m in memories for tie in view.related(m.record.id, "outgoing")],
    )


def checked(data: bytes) -> Snapshot:
    snapshot = Snapshot.model_validate_json(data)
    for line in snapshot.memories:
        if line.kind not in snapshot.kinds or not line.past:
            raise ValueError(f"{line.id!r} does not belong in this snapshot")
        apply(None, line)
    return snapshot


def restore(batch: Batch, namespace: str, snapshot: Snapshot, replace: bool) -> int:
    """Plans only the differences, and returns how many there are."""
    if snapshot.namespace not in (None, namespace) and not replace:
        counts = batch.catalog.live_counts(namespace, batch.now)
        if held := sum(counts[kind] for kind in set(snapshot.kinds)):
            raise ForeignSnapshotError(
                f"the snapshot is of the namespace {snapshot.namespace!r}, and would replace the "
                f"{held:,} memories of {namespace!r}; pass replace=True if that is meant"
            )
    wanted = {line.id: line.model_copy(update={"ns": namespace}) for line in snapshot.memories}
    for row in every_row(batch.store, namespace):
        record = row.memory.record
        if record.kind in snapshot.kinds and record.id not in wanted and row.memory.live(batch.now):
            batch.forget(namespace, record.id)
    for id, line in wanted.items():
        now = batch.memory(namespace, id)
        if (
            not now
            or now.forgotten
            or not repeats(line, restating(now.record, namespace, now.supplied))
        ):
            batch.restate(line)

    def live(id: str) -> bool:
        memory = batch.memory(namespace, id)
        return bool(memory and memory.live(batch.now))

    kept = {edge.id for edge in snapshot.edges}
    for id in wanted:
        for edge in batch.catalog.edges(namespace, "from_id", id):
            if edge.id not in kept and live(edge.to_id):
                batch.unrelate(namespace, edge.id)
    for edge in snapshot.edges:
        if live(edge.from_id) and live(edge.to_id):
            batch.relate(namespace, edge.from_id, edge.to_id, edge.type, edge.properties)
    return len(batch.lines)
