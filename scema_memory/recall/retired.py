"""Finding what has been superseded or forgotten. It is in no index, so its words are matched."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from scema_memory.catalog.view import View
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind


@dataclass(frozen=True, slots=True)
class Retired:
    record: MemoryRecord
    state: Literal["superseded", "forgotten"]


def retired(view: View, query: str, kinds: Collection[Kind]) -> Iterator[Retired]:
    words = query.casefold().split()
    for row in view.catalog.maybe_retired(view.namespace, view.as_of):
        if not (memory := view.memory(row)) or memory.indexed:
            continue
        record = memory.record
        said = f"{record.id} {record.subject} {record.text}".casefold()
        wanted = record.kind in kinds and all(word in said for word in words)
        if wanted and record.text and not record.expired(view.now):  # an erased id has no text
            resolved = view.catalog.resolved(record, view.as_of)
            yield Retired(resolved, "forgotten" if memory.forgotten else "superseded")
