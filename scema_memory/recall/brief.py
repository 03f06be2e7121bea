"""What an agent should know before it is asked anything. It needs no query and no model.

Each section has a share of the budget, so that none crowds out another, and takes memories on
different topics before a second one on any. What a section leaves over goes to the others.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from scema_memory.catalog import slots
from scema_memory.catalog.view import View
from scema_memory.model.filters import Selection
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS, Kind
from scema_memory.recall.context import Packer
from scema_memory.recall.hits import Hit, hit
from scema_memory.text.bm25 import terms_of
from scema_memory.text.terms import STOP_TERMS
from scema_memory.text.times import DAY

_LATELY = 30 * DAY
_MOST_PASSED_OVER = 3  # in search of one that still fits
_SAME_TOPIC = 0.5  # the share of the shorter one's words that two have in common


class Section(NamedTuple):
    kind: Kind
    test: str
    """On the catalog's columns, where ?3 is the time from which on things are recent."""
    share: float
    looks_at: int
    most: int


SECTIONS = (
    Section("semantic", "worth >= 0.49 AND confidence >= 0.5", 0.55, 400, 100),
    Section("procedural", "worth >= 0.4 AND NOT doubts", 0.2, 60, 20),
    Section("procedural", "doubts AND changed_at > ?3", 0.05, 20, 3),
    Section("episodic", "worth = 1 AND last_used_at > ?3", 0.08, 40, 4),
    Section("episodic", "worth = 0", 0.07, 60, 5),
    Section("counterfactual", "worth = 1", 0.05, 30, 4),
)
"""Beliefs, procedures that work, those that fail, failed episodes, others, and open branches."""


def brief(views: list[View], first: list[Hit], selection: Selection, packer: Packer) -> list[Hit]:
    """The hits that fit after `first`, in the order of their sections."""
    room = packer.room() - sum(map(packer.cost, first))
    put_off: list[list[tuple[View, int]]] = [[] for _ in SECTIONS]
    offers = [
        _offered(views, s, selection, later) for s, later in zip(SECTIONS, put_off, strict=True)
    ]
    chosen: list[list[Hit]] = [[] for _ in SECTIONS]

    def fill(number: int, allowance: float) -> None:
        nonlocal room
        too_long: list[Hit] = []
        while len(chosen[number]) < SECTIONS[number].most and len(too_long) < _MOST_PASSED_OVER:
            if not (one := next(offers[number], None)):
                break
            if (cost := packer.cost(one)) > min(allowance, room):
                too_long.append(one)
            else:
                chosen[number].append(one)
                allowance, room = allowance - cost, room - cost
        offers[number] = chain(too_long, offers[number])

    for number, allowance in enumerate([room * section.share for section in SECTIONS]):
        fill(number, allowance)
    for number in range(len(SECTIONS)):
        fill(number, room)
    for number, section in enumerate(SECTIONS):
        if section.kind in ("semantic", "procedural"):  # a second event of a sort is a chore
            offers[number] = filter(None, (_hit(*row, selection) for row in put_off[number]))
            fill(number, room)
    return [one for hits in chosen for one in hits]


def _offered(
    views: list[View], section: Section, selection: Selection, put_off: list[tuple[View, int]]
) -> Iterator[Hit]:
    """The best on each topic. The others are added to `put_off`."""
    rows = [(*row, view) for view in views for row in _best(view, section)]
    rows.sort(key=lambda row: row[:2], reverse=True)
    topics: list[set[int]] = []
    gists = set()
    for _, _, slot, gist, terms, view in rows:
        if gist in gists:
            continue
        gists.add(gist)
        words = set(terms_of(terms)) - STOP_TERMS
        if any(
            len(words & seen) >= _SAME_TOPIC * min(len(words), len(seen)) > 0 for seen in topics
        ):
            put_off.append((view, slot))
        elif found := _hit(view, slot, selection):
            topics.append(words)
            yield found


def _best(view: View, section: Section) -> list[tuple[float, int, int, int, bytes]]:
    query = f"""SELECT worth, last_used_at, slot, gist, terms FROM memories
        CROSS JOIN passages ON point = {slots.SQL_FIRST_POINT}
        WHERE ns = ?1 AND {slots.SQL_KIND} = ?2 AND passages AND NOT pinned AND {section.test}
        ORDER BY worth DESC, last_used_at DESC, slot DESC LIMIT ?4"""
    values = view.namespace, KINDS.index(section.kind), view.now - _LATELY, section.looks_at
    return view.catalog.run(query, *values)


def _hit(view: View, slot: int, selection: Selection) -> Hit | None:
    record: MemoryRecord = view.catalog.resolved(view.catalog.row_at(slot).memory.record)
    if record.realised is not None or not selection.admits(record):
        return None
    return hit(record, selection.confidence(record), 1.0, {}, passage=0)
