"""The rules of keeping memory true: repeats, merges, and undoing what has ended a memory."""

from collections.abc import Sequence

from scema_memory.catalog.documents import doubts_of, gist_of
from scema_memory.catalog.view import not_found
from scema_memory.errors import InvalidInputError, NotFoundError
from scema_memory.model import keys
from scema_memory.model.fold import apply
from scema_memory.model.lines import Absorption, Dismissal, Ending, Update
from scema_memory.model.records import Belief, Edge, Episode, MemoryRecord, Procedure
from scema_memory.writing.batch import Batch, inherited, relation
from scema_memory.writing.drafts import Draft


def create_once(batch: Batch, draft: Draft) -> MemoryRecord:
    """An exact repeat is the memory that exists, with whatever key or pin the repeat brings."""
    line, new = draft.line, apply(None, draft.line).record
    for row in list(batch.catalog.saying(line.ns, gist_of(new))):
        known = row.memory.record
        topics = {keys.topic(record.subject, record.key) for record in (known, new)} - {0}
        if known.expired(batch.now) or len(topics) > 1:
            continue
        if isinstance(known.body, Belief):
            batch.tally(line.ns, known.id, True, None)
        if fields := inherited(new, known):
            batch.change(known, Update(fields=fields))
        if line.supersedes and line.supersedes != known.id:
            supersede(batch, line.ns, line.supersedes, known.id)
        batch.settle(batch.live(line.ns, known.id).record, prevail=True)
        return batch.live(line.ns, known.id).record
    return batch.create(draft)


def supersede(batch: Batch, namespace: str, id: str, by: str) -> MemoryRecord:
    older, newer = (batch.live(namespace, one).record for one in (id, by))
    if id == by or newer.superseded_at is not None:
        raise InvalidInputError(f"by: {by!r} must be another memory, and one that still stands")
    if older.superseded_at is None:
        batch.change(newer, Absorption(to=id))  # an empty share, only to name the successor
        batch.replace(older, newer)
        batch.settle(batch.live(namespace, by).record, prevail=True)
    return batch.live(namespace, by).record


def merge(batch: Batch, namespace: str, keep_id: str, ids: Sequence[str]) -> MemoryRecord:
    kept = batch.live(namespace, keep_id).record
    if kept.superseded_at is not None:
        raise InvalidInputError(f"{keep_id!r} is superseded; revive it, or keep another")
    group, planned = {keep_id, *ids}, set[str]()
    for id in dict.fromkeys(ids):
        other = batch.live(namespace, id).record
        if id == keep_id or other.body.body != kept.body.body:
            raise InvalidInputError(f"{id!r} must be another {kept.body.body} than {keep_id!r}")
        if merged := _merged_into(batch, other):
            if merged[0] == keep_id:
                continue  # a retry
            raise InvalidInputError(f"{id!r} is already merged into {merged[0]!r}")
        removed, added = _move_edges(batch, other, keep_id, group, planned)
        share = _share(batch.live(namespace, keep_id).record, other)
        batch.change(
            kept, share.model_copy(update={"edges_removed": removed, "edges_added": added})
        )
        batch.replace(other, kept)
    batch.settle(batch.live(namespace, keep_id).record, prevail=True)
    return batch.live(namespace, keep_id).record


def revive(batch: Batch, namespace: str, id: str) -> MemoryRecord:
    memory = batch.memory(namespace, id)
    if not memory or not memory.record.text:  # the place of an erased id has no text
        raise not_found(id, namespace)
    if memory.record.expired(batch.now):
        raise NotFoundError(f"{id!r} has expired; write it again")
    if memory.indexed:
        return memory.record
    record = batch.change(memory.record, Ending(body="revival"))
    if (merged := _merged_into(batch, record)) and (keeper := batch.memory(namespace, merged[0])):
        share = merged[1]
        batch.change(keeper.record, share.model_copy(update={"body": "release"}))
        for edge_id in share.edges_added:
            batch.unrelate(namespace, edge_id)
        for edge_id in share.edges_removed:
            if edge := batch.catalog.last_edge(namespace, edge_id):
                _add_edge(batch, namespace, edge)
    batch.settle(record, prevail=True)
    return batch.live(namespace, id).record


def dismiss(batch: Batch, namespace: str, ids: Sequence[str]) -> None:
    """Two are dismissed as a pair. Any other number is dismissed one by one."""
    records = [batch.live(namespace, id).record for id in dict.fromkeys(ids)]
    if len(records) == 2:
        batch.change(records[0], Dismissal(to=records[1].id))
        return
    for record in records:
        batch.change(record, Dismissal(doubts=doubts_of(record)))


def _share(kept: MemoryRecord, other: MemoryRecord) -> Absorption:
    """Evidence that both have counts once."""
    ours, theirs = (
        r.body.evidence if isinstance(r.body, Episode) else r.evidence_for for r in (kept, other)
    )
    new_for = [item for item in theirs if item not in ours]
    new_against = [item for item in other.evidence_against if item not in kept.evidence_against]
    in_favour = max(0, other.tallies[0] - len(theirs) + len(new_for))
    against = max(0, other.tallies[1] - len(other.evidence_against) + len(new_against))
    confidence = 0.0
    if isinstance(kept.body, Procedure) and (trials := in_favour + against):
        confidence = (other.confidence - kept.confidence) * trials / (trials + sum(kept.tallies))
    return Absorption(
        to=other.id,
        in_favour=in_favour,
        against=against,
        evidence_for=new_for,
        evidence_against=new_against,
        last_used_at=other.last_used_at,
        confidence=confidence,
    )


def _move_edges(
    batch: Batch, other: MemoryRecord, keep_id: str, group: set[str], planned: set[str]
) -> tuple[list[str], list[str]]:
    """Returns the ids of the edges removed and added. One within the group just goes."""
    namespace, removed, added = other.namespace, [], []
    outgoing = batch.catalog.edges(namespace, "from_id", other.id)
    for edge in outgoing + batch.catalog.edges(namespace, "to_id", other.id):
        if edge.id in planned:
            continue
        planned.add(edge.id)
        batch.unrelate(namespace, edge.id)
        removed.append(edge.id)
        source, target = (keep_id if end in group else end for end in (edge.from_id, edge.to_id))
        id = relation(source, target, edge.type, edge.properties).edge
        if source != target and id not in planned:
            planned.add(id)
            moved = edge.model_copy(update={"id": id, "from_id": source, "to_id": target})
            added += [id] * _add_edge(batch, namespace, moved)
    return removed, added


def _add_edge(batch: Batch, namespace: str, edge: Edge) -> bool:
    """False if it is there already. Its ends need not be live, since they may come back."""
    source = batch.memory(namespace, edge.from_id)
    if not source or batch.catalog.edges(namespace, "id", edge.id):
        return False
    batch.change(source.record, relation(edge.from_id, edge.to_id, edge.type, edge.properties))
    return True


def _merged_into(batch: Batch, record: MemoryRecord) -> tuple[str, Absorption] | None:
    for line in batch.store.lines(batch.catalog.merges(record.namespace, record.id)[-1:]):
        if isinstance(line.body, Absorption) and line.body.body == "absorption":
            return line.id, line.body
    return None
