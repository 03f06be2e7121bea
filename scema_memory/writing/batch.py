"""The rules of writing. A batch plans lines against the current state, under the store's lock.

Each planned line is applied at once, with the fold that replays it later, so that what cannot be
replayed is never written. If planning raises, nothing is written at all.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.view import not_found
from scema_memory.errors import InvalidInputError, NotFoundError, validating
from scema_memory.model import keys, namesakes
from scema_memory.model.fold import Memory, apply, states
from scema_memory.model.lines import (
    Change,
    Ending,
    Expiry,
    Fields,
    Line,
    Reinforcement,
    Relation,
    Tally,
    Unrelation,
    Update,
)
from scema_memory.model.records import Belief, Body, Edge, MemoryRecord, Procedure
from scema_memory.model.reinforcement import ReinforcementContext, Strategy, reinforced
from scema_memory.model.retries import repeats
from scema_memory.model.values import MAX_COUNT, Kind, digest
from scema_memory.text.times import MAX_SECONDS
from scema_memory.writing.drafts import Draft, check_body, new_id, restating


@dataclass(slots=True)
class _Entry:
    memory: Memory
    slot: int | None
    seq: int
    planned: list[Line] = field(default_factory=list)
    known: dict[str, list[Line]] | None = None
    """What `_known` has read."""


class Batch:
    def __init__(
        self, live: LiveCatalog, catalog: Catalog, now: float, dimension: int | None
    ) -> None:
        """`dimension` is the setting of a store without a model."""
        self.store, self.catalog, self.now = live, catalog, now
        self.lines: list[tuple[Kind, bytes]] = []
        self._seq = self.first_seq = max(head.seq for head in self.catalog.heads().values())
        self._entries: dict[tuple[str, str], _Entry | None] = {}
        self._holders: dict[tuple[str, int], set[str]] = {}  # by topic, the ids that may stand
        self._dimension = dimension

    def memory(self, namespace: str, id: str) -> Memory | None:
        entry = self._entry(namespace, id)
        return entry.memory if entry else None

    def live(self, namespace: str, id: str) -> Memory:
        memory = self.memory(namespace, id)
        if not (memory and memory.live(self.now)):
            raise not_found(id, namespace)
        return memory

    # Creating

    def create(self, draft: Draft, *, known_by: int | None = None) -> MemoryRecord:
        """A repeat of what a live memory was created with adds nothing.

        An import also skips what the history held by the sequence number `known_by`, even if it has
        been revised or forgotten since.
        """
        line = draft.line if draft.line.id else draft.line.model_copy(update={"id": new_id()})
        entry = self._entry(line.ns, line.id)
        stamped: dict[str, Any] = {} if draft.dated else {"at": math.floor(self.now)}
        if line.ttl is not None:
            stamped["expires_at"] = self._in(line.ttl)
        if entry and line.ttl != 0:
            if line.past and not line.embedding and entry.memory.record.text == _text(line):
                line = restating(apply(None, line).record, line.ns, entry.memory.supplied)
            if self._is_repeat(draft._replace(line=line), entry, known_by):
                return entry.memory.record
        if line.supersedes and line.past is None:
            older = self.memory(line.ns, line.supersedes)
            if not (older and (known_by is not None or older.live(self.now))):
                raise NotFoundError(f"supersedes: {not_found(line.supersedes, line.ns)}")
        if line.ttl == 0:
            return self._end_at_once(line.model_copy(update=stamped), entry, known_by)
        entry = self._add(line, **stamped)
        self._supersede(entry)
        self.settle(entry.memory.record)
        return entry.memory.record

    def adopt(self, line: Line, twin: int) -> None:
        """Take over a line of an export or a log, unless the history has it already.

        `twin` counts the equal lines in its file, up to this one.
        """
        taken = namesakes.may_repeat(line) and self._entry(line.ns, line.id)
        if taken and (twin := twin - self._holds(line, line.id)):
            line = line.model_copy(update={"id": namesakes.content_name(line, twin)})
        if not self._holds(line, line.id):
            self._add(line, nth=line.nth)

    def _holds(self, line: Line, id: str) -> bool:
        if not (entry := self._entry(line.ns, id)):
            return False
        known = [other for other in entry.planned if other.nth == line.nth]
        if entry.slot is not None:
            known += self.store.lines(self.catalog.nth_spans(entry.slot, line.creates, line.nth))
        return any(repeats(line, other) for other in known)

    def _is_repeat(self, draft: Draft, entry: _Entry, known_by: int | None) -> bool:
        line, memory = draft.line, entry.memory
        said = list(self._known(entry, known_by).get(_gist(line), ()))
        if memory.live(self.now):
            said.append(self._latest_creation(entry))
            if line.past:  # a whole record may equal the memory as it is
                said.append(restating(memory.record, line.ns, memory.supplied))
        return any(repeats(line, other, dated=draft.dated) for other in said)

    def _end_at_once(self, line: Line, entry: _Entry | None, known_by: int | None) -> MemoryRecord:
        with validating():
            line.encode()
        live = entry and entry.memory.live(self.now)
        if entry and live and "forgetting" not in self._known(entry, known_by):
            self.forget(line.ns, line.id)
        return apply(None, line).record

    # Changing

    def reinforce(
        self, namespace: str, id: str, success: bool, strategy: Strategy, evidence: str | None
    ) -> MemoryRecord:
        record = self.live(namespace, id).record
        if not isinstance(body := record.body, Procedure):
            raise _wrong_kind(record, "reinforce", "procedure")
        if evidence in (*record.evidence_for, *record.evidence_against):
            return record
        first = 0.5 if record.first_confidence is None else record.first_confidence
        idle = max(0.0, self.now - record.last_used_at)
        context = ReinforcementContext(body.successes, body.failures, idle, first)
        confidence = reinforced(strategy, record.confidence, success, context)
        if not success:  # whatever the strategy, a failure never makes it surer
            confidence = min(confidence, record.confidence)
        trial = Reinforcement(success=success, confidence=confidence, evidence=evidence)
        return self.change(record, trial)

    def tally(self, namespace: str, id: str, supports: bool, evidence: str | None) -> MemoryRecord:
        record = self.live(namespace, id).record
        if not isinstance(record.body, Belief):
            raise _wrong_kind(record, "support" if supports else "contradict", "belief")
        if evidence in (record.evidence_for if supports else record.evidence_against):
            return record
        return self.change(record, Tally(supports=supports, evidence=evidence))

    def update(
        self, namespace: str, id: str, fields: Fields, vector: dict[str, Any]
    ) -> MemoryRecord:
        record = self.live(namespace, id).record
        if not (fields or vector):
            return record
        updated = self.change(record, Update(fields=fields), **vector)
        if updated.text != record.text:
            with validating():
                check_body(updated.body)
        self.settle(updated)
        return self.live(namespace, id).record

    def set_ttl(self, namespace: str, id: str, seconds: float | None) -> MemoryRecord:
        if seconds == 0:  # as a forgetting, so that a clock that goes back cannot revive it
            return self.forget(namespace, id).model_copy(update={"expires_at": self._in(0)})
        expiry = Expiry(expires_at=None if seconds is None else self._in(seconds))
        return self.change(self.live(namespace, id).record, expiry)

    def forget(self, namespace: str, id: str) -> MemoryRecord:
        return self.change(self.live(namespace, id).record, Ending(body="forgetting"))

    def retire(self, namespace: str, id: str, at: int | None = None) -> None:
        """Supersede it, if it still stands."""
        memory = self.memory(namespace, id)
        if memory and memory.indexed and memory.live(self.now):
            self.change(
                memory.record, Ending(body="supersession"), **({} if at is None else {"at": at})
            )

    def replace(self, older: MemoryRecord, newer: MemoryRecord, at: int | None = None) -> None:
        """A pin and a key pass on, so that a corrected rule keeps its place."""
        before = len(self.lines)
        self.retire(older.namespace, older.id, at)
        if len(self.lines) > before and (
            fields := inherited(older, self.live(newer.namespace, newer.id).record)
        ):
            self.change(newer, Update(fields=fields))

    def settle(self, record: MemoryRecord, *, prevail: bool = False) -> None:
        """Of the beliefs with its subject and key, leave the latest standing, or else this one."""
        namespace, topic = record.namespace, keys.topic(record.subject, record.key)
        if not topic or record.superseded_at is not None or record.expired(self.now):
            return
        stored = (row.memory.record.id for row in self.catalog.of_topic(namespace, topic, True))
        holders = self._holders.setdefault((namespace, topic), set(stored))
        for id in sorted(holders - {record.id}):
            other = self.memory(namespace, id)
            if not (other and other.indexed and other.live(self.now)):
                continue
            if keys.topic(other.record.subject, other.record.key) != topic:
                continue
            if not prevail and other.record.at > record.at:
                self.replace(record, other.record, other.record.at)
                return
            self.replace(other.record, record, None if prevail else record.at)
        self._holders[namespace, topic] = {record.id}

    def relate(
        self, namespace: str, from_id: str, to_id: str, type: str, properties: dict[str, Any]
    ) -> Edge:
        """The same edge again is the same edge."""
        record = self.live(namespace, from_id).record
        self.live(namespace, to_id)
        body = relation(from_id, to_id, type, properties)
        if existing := self.catalog.edges(namespace, "id", body.edge):
            return existing[0]
        self.change(record, body)
        return body.as_edge(from_id, math.floor(self.now))

    def unrelate(self, namespace: str, edge_id: str) -> bool:
        for edge in self.catalog.edges(namespace, "id", edge_id):
            if source := self.memory(namespace, edge.from_id):
                self.change(source.record, Unrelation(edge=edge_id, to=edge.to_id))
                return True
        return False

    def change(self, record: MemoryRecord, body: Change, **more: Any) -> MemoryRecord:
        line = Line(id=record.id, ns=record.namespace, kind=record.kind, at=0, body=body)
        return self._add(line, **{"at": math.floor(self.now)} | more).memory.record

    def restate(self, line: Line) -> None:
        """Make a memory what `line` says, from now on, whatever it is at present."""
        self._add(line, at=math.floor(self.now))

    def _add(self, line: Line, **changes: Any) -> _Entry:
        entry, creates = self._entry(line.ns, line.id), line.creates
        if entry and entry.memory.record.kind != line.kind:
            raise InvalidInputError(
                f"the id {line.id!r} belongs to a memory of the kind {entry.memory.record.kind}, "
                f"not {line.kind}; use another"
            )
        self._seq = min(self._seq + 1, MAX_COUNT)
        numbered = {
            "v": line.least_version,
            "seq": self._seq,
            "nth": entry.memory.lines if entry else 0,
        }
        revision = {"revision": True if entry and creates else None}
        line = line.model_copy(update=numbered | revision | changes)
        with validating():
            memory = apply(entry.memory if entry else None, line)
            self._check_dimension(memory, line)
            if abs(line.expires_at or getattr(line.body, "expires_at", 0) or 0) > 2 * MAX_SECONDS:
                raise ValueError(f"expires_at: {memory.record.expires_at} is not Unix seconds")
            self.lines.append((line.kind, line.encode()))
        entry = self._entries[line.ns, line.id] = entry or _Entry(memory, None, self._seq)
        entry.memory, entry.seq = memory, self._seq if creates else entry.seq
        entry.planned.append(line)
        return entry

    def _entry(self, namespace: str, id: str) -> _Entry | None:
        if (namespace, id) not in self._entries:
            row = self.catalog.row(namespace, id)
            self._entries[namespace, id] = _Entry(row.memory, row.slot, row.seq) if row else None
        return self._entries[namespace, id]

    def _latest_creation(self, entry: _Entry) -> Line:
        planned = (line for line in reversed(entry.planned) if line.creates)
        spans = [] if entry.slot is None else self.catalog.latest_creation(entry.slot)
        return next(planned, None) or next(self.store.lines(spans))

    def _known(self, entry: _Entry, known_by: int | None) -> dict[str, list[Line]]:
        """By gist, the lines up to that sequence number, and the whole record after each."""
        if known_by is None or entry.slot is None:
            return {}
        if entry.known is None:
            entry.known = defaultdict(list)
            for line, memory in states(self.store.lines(self.catalog.spans(entry.slot, known_by))):
                for form in (line, restating(memory.record, line.ns, memory.supplied)):
                    entry.known[_gist(form)].append(form)
        return entry.known

    def _supersede(self, newer: _Entry) -> None:
        """It has a line of its own, which stays if the newer memory is erased."""
        record = newer.memory.record
        older = self._entry(record.namespace, record.supersedes) if record.supersedes else None
        if older and older.seq < newer.seq:
            self.replace(older.memory.record, record, record.at)

    def _in(self, seconds: float) -> float:
        return math.floor((self.now + seconds) * 1000) / 1000

    @cached_property
    def _stored_dimension(self) -> int | None:
        return self.catalog.own_dimension()

    def _check_dimension(self, memory: Memory, line: Line) -> None:
        if line.embedding and memory.supplied and line.model is None:
            dimension = len(memory.supplied.vector) // 4
            self._dimension = self._stored_dimension or self._dimension or dimension
            if dimension != self._dimension:
                raise ValueError(
                    f"embedding has dimension {dimension}, and this store's is {self._dimension}"
                )


def inherited(giver: MemoryRecord, heir: MemoryRecord) -> Fields:
    """The pin and the key that the heir lacks."""
    fields: Fields = {"pinned": True} if giver.pinned and not heir.pinned else {}
    if giver.key and not heir.key and (giver.kind, giver.subject) == (heir.kind, heir.subject):
        fields["key"] = giver.key
    return fields


def _gist(line: Line) -> str:
    """Equal for lines that repeat each other, and for few others."""
    return digest(_text(line), line.metadata or {}) if _text(line) else line.body.body


def _text(line: Line) -> str | None:
    return line.body.text if isinstance(line.body, Body) else None


def relation(from_id: str, to_id: str, type: str, properties: dict[str, Any]) -> Relation:
    edge = digest(from_id, to_id, type, properties)
    return Relation(edge=edge, to=to_id, type=type, properties=properties)


def _wrong_kind(record: MemoryRecord, verb: str, wanted: str) -> InvalidInputError:
    return InvalidInputError(
        f"{verb} takes a {wanted}, and {record.id!r} is of the kind {record.kind}"
    )
