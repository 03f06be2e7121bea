"""What needs a decision. We find it, and the caller decides: similarity alone changes nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal

from scema_memory.catalog.documents import gist_of
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.view import View
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import Kind
from scema_memory.recall.neighbours import Neighbours
from scema_memory.text import cues
from scema_memory.text.terms import content_terms
from scema_memory.text.times import DAY

Look = Callable[[Callable[[View], list[Any]]], list[Any]]
"""Runs a function on the namespace as it stands."""
Reason = Literal["update", "failing", "contested", "duplicate", "recurring", "open"]
ADVICE: dict[Reason, str] = {
    "update": "The second may outdate the first. Supersede the first, or keep both.",
    "failing": "It has begun to fail. Correct it, learn a replacement, or keep it.",
    "contested": "There is evidence against it. Correct it, forget it, or keep it.",
    "duplicate": "They seem to say the same. Merge them, or keep both.",
    "recurring": "This keeps happening. Draw a belief or a procedure from it, or leave it.",
    "open": "The branch has long been open. Resolve it if its value was observed, or leave it.",
}
"""Most useful first."""

_DUPLICATE, _UPDATE = 0.85, 0.7  # cosines; a text that tells of a change needs less for an update
_DRAWN_FROM = 0.5  # the cosine at which a belief or procedure speaks of an episode's topic
_RECURS, _MOST_IDS, _LEAST_WORDS = 3, 8, 3
_LONG_OPEN = 30 * DAY
_PARTICULARS = re.compile(r"\S*\d\S*|(?<=\s)[A-Z]\S*|\b(?:not|no|never)\b|n't")


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """`ids` and `records` are in one order, oldest first."""

    reason: Reason
    ids: list[str]
    records: list[MemoryRecord]
    advice: str


class Review:
    def __init__(self, near: Neighbours, look: Look) -> None:
        self._near, self._look = near, look

    def items(self, count: int) -> list[ReviewItem]:
        self._near.update()
        found = [*self._pairs("semantic", count), *self._pairs("procedural", count)]
        found += self._look(lambda view: list(islice(_doubted(view), count)))
        found += islice(self._recurring(), count)
        found += self._look(lambda view: list(islice(_long_open(view), count)))
        return sorted(found, key=lambda item: list(ADVICE).index(item.reason))[:count]

    def _pairs(self, kind: Kind, count: int) -> list[ReviewItem]:
        """A memory is in one item at most, since deciding that may settle its others."""
        pairs, settled = self._near.pairs(kind), []

        def undecided(view: View) -> Iterator[ReviewItem]:
            busy: set[int] = set()
            for one, other, cosine in pairs:
                if busy.isdisjoint((one, other)):
                    if item := _pair(view, one, other, cosine):
                        busy.update((one, other))
                        yield item
                    else:
                        settled.append((one, other))

        found = self._look(lambda view: list(islice(undecided(view), 2 * count)))
        self._near.drop(settled)
        return found

    def _recurring(self) -> Iterator[ReviewItem]:
        for group in _groups(self._near.pairs("episodic")):
            if len(group) < _RECURS:
                continue
            records = self._look(partial(_episodes_undecided, group))
            kinds: tuple[Kind, ...] = ("semantic", "procedural")
            if records and not any(self._near.nearest(group[-2:], k, _DRAWN_FROM) for k in kinds):
                yield _item("recurring", *records)


def _item(reason: Reason, *records: MemoryRecord) -> ReviewItem:
    in_order = sorted(records, key=lambda record: record.at)
    return ReviewItem(reason, [record.id for record in in_order], in_order, ADVICE[reason])


def _standing(view: View, slot: int) -> MemoryRecord | None:
    memory = view.catalog.row_at(slot).memory
    return memory.record if memory.indexed and memory.live(view.now) else None


def _dismissed(catalog: Catalog, slot: int, other: str = "", doubts: int = 0) -> bool:
    query = "SELECT 1 FROM dismissals WHERE slot = ? AND other = ? AND doubts >= ?"
    return bool(catalog.value(query, slot, other, doubts))


def _pair(view: View, one: int, other: int, cosine: float) -> ReviewItem | None:
    first, second, catalog = _standing(view, one), _standing(view, other), view.catalog
    if (
        not (first and second)
        or _decided(catalog, one, first, second)
        or _decided(catalog, other, second, first)
    ):
        return None
    if first.subject and second.subject and first.subject.casefold() != second.subject.casefold():
        return None
    older, newer = sorted((first, second), key=lambda record: record.at)
    alike = {*_PARTICULARS.findall(older.text)} == {*_PARTICULARS.findall(newer.text)}
    changes = cues.tells_a_change(newer.text) and not cues.tells_a_change(older.text)
    if gist_of(older) == gist_of(newer) or (cosine >= _DUPLICATE and alike and not changes):
        return _item("duplicate", older, newer)
    shares_words = content_terms(older.text) & content_terms(newer.text)
    if cosine >= _UPDATE or (shares_words and cues.tells_a_change(newer.text)):
        return _item("update", older, newer)
    return None


def _decided(catalog: Catalog, slot: int, record: MemoryRecord, other: MemoryRecord) -> bool:
    """An edge between them is a decision too, and so is having undone a merge or a supersession."""
    undone = "SELECT 1 FROM successors WHERE ns = ? AND older = ? AND slot = ?"
    return (
        _dismissed(catalog, slot, other.id)
        or any(e.to_id == other.id for e in catalog.edges(record.namespace, "from_id", record.id))
        or bool(catalog.value(undone, record.namespace, other.id, slot))
    )


def _doubted(view: View) -> Iterator[ReviewItem]:
    """One that was kept comes up again only with new evidence against it."""
    query = """SELECT slot, doubts FROM memories WHERE ns = ? AND doubts AND passages
        ORDER BY doubts DESC"""
    for slot, doubts in view.catalog.stream(query, view.namespace):
        if not _dismissed(view.catalog, slot, "", doubts) and (record := _standing(view, slot)):
            yield _item("contested" if record.contested else "failing", record)


def _long_open(view: View) -> Iterator[ReviewItem]:
    for branch in reversed(view.catalog.branches(view.namespace, view.now, view.as_of)):
        if branch.realised is None and branch.at < view.now - _LONG_OPEN:
            row = view.catalog.row(view.namespace, branch.id)
            if (
                row
                and not _dismissed(view.catalog, row.slot)
                and (record := _standing(view, row.slot))
            ):
                yield _item("open", record)


def _groups(pairs: list[tuple[int, int, float]]) -> list[list[int]]:
    """The slots that pairs connect, in order. The largest group comes first."""
    near = defaultdict(set)
    for one, other, _ in pairs:
        near[one].add(other)
        near[other].add(one)
    groups = []
    while near:
        group = [next(iter(near))]
        for slot in group:
            group += near.pop(slot, ())
        groups.append(sorted(set(group)))
    return sorted(groups, key=lambda group: (len(group), group[-1]), reverse=True)


def _episodes_undecided(group: list[int], view: View) -> list[MemoryRecord]:
    """The latest of them; none if one was dismissed or tied to a lesson, or if they are filler."""
    if any(_dismissed(view.catalog, slot) for slot in group):
        return []
    records = list(islice(filter(None, (_standing(view, s) for s in reversed(group))), _MOST_IDS))
    ties = (tie.record.kind for record in records for tie in view.related(record.id, "both"))
    if len(records) < _RECURS or {"semantic", "procedural"}.intersection(ties):
        return []
    return records[::-1] if len(content_terms(records[0].text)) >= _LEAST_WORDS else []
