"""All that the inspector shows of one memory, as it stood at one time and with nothing later."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from scema_memory.catalog.view import not_found
from scema_memory.errors import NotFoundError
from scema_memory.model.curve import Curve, confidence_curve
from scema_memory.model.fold import as_it_stood, states
from scema_memory.model.lines import Line
from scema_memory.model.records import MemoryRecord, Related
from scema_memory.store.store import Store


@dataclass
class Portrait:
    record: MemoryRecord
    state: Literal["standing", "superseded", "forgotten", "expired", "shared"]
    """What is shared is of another namespace, and shows no more than its record."""
    now: float
    history: list[Line]
    curve: Curve
    related: list[Related] = field(default_factory=list)
    before: list[MemoryRecord] = field(default_factory=list)
    after: list[MemoryRecord] = field(default_factory=list)
    values: list[MemoryRecord] = field(default_factory=list)
    """Of its key, latest first."""


def curve(store: Store, id: str, as_of: float | None = None) -> Curve:
    """A memory's decayed confidence as [time, confidence] pairs, and on into the future."""
    return _alone(store, store.get(id, as_of=as_of).id, as_of).curve


def portrait(store: Store, id: str, as_of: float | None = None) -> Portrait:
    """One memory with its history and its surroundings, also if it is forgotten or expired."""

    def as_then(ids: Iterable[str]) -> list[MemoryRecord]:
        found = []
        for other in ids:
            with suppress(NotFoundError):
                found.append(store.get(other, as_of=as_of))
        return found

    try:
        whole = _alone(store, id, as_of)
    except NotFoundError:
        return Portrait(store.get(id, as_of=as_of), "shared", store.now(), [], [])
    with suppress(NotFoundError):  # what is not live has no surroundings
        whole.record = record = store.get(id, as_of=as_of)
        whole.state = "standing" if record.superseded_at is None else "superseded"
        for edge in store.relations(id, direction="both", as_of=as_of):
            outgoing = edge.from_id == id
            for other in as_then([edge.to_id if outgoing else edge.from_id]):
                whole.related.append(Related(edge, "outgoing" if outgoing else "incoming", other))
        if record.key:
            whole.values = as_then(v.id for v in store.timeline(record.key, subject=record.subject))
        whole.before = as_then(turn.id for turn in store.around(id, after=0))
        whole.after = as_then(turn.id for turn in store.around(id, before=0))
    return whole


def _alone(store: Store, id: str, as_of: float | None) -> Portrait:
    now, then = (store.now(), math.inf) if as_of is None else (as_of, as_of)
    lines = store.history(id)
    if not ((memory := as_it_stood(id, lines, then)) and (record := memory.record).text):
        raise not_found(id, store.namespace)
    earlier = (line for line, after in states(lines) if after.changed_at <= then)
    lines = [line.model_copy(update={"embedding": None}) for line in earlier]
    drawn = confidence_curve(lines, store.decay[record.kind], now)
    if memory.forgotten or record.expired(now):
        return Portrait(record, "forgotten" if memory.forgotten else "expired", now, lines, drawn)
    return Portrait(record, "standing", now, lines, drawn)
