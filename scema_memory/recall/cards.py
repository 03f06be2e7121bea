"""What ranking knows about a point: its Qdrant payload and its cached vectors, packed as bytes."""

import struct
from binascii import a2b_base64
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from scema_memory.catalog.schema import KIND_SHIFT, PASSAGE_BITS, point_id
from scema_memory.embedding.tokens import token_width
from scema_memory.index.engine import Collection
from scema_memory.index.live import Index
from scema_memory.index.points import TRAITS, Passage
from scema_memory.model.values import KINDS, Kind
from scema_memory.text.bm25 import TERM

_NEVER = 1 << 62
_MOST_BYTES = 48 << 20
_pack = struct.Struct("<7qd").pack


@cache
def facts_type(dimension: int) -> np.dtype[np.void]:
    """`tokens` and `terms` are counts. From `key` to `names` are the point's traits."""
    own = ("id", "tokens", "terms", "at", "changed_at", "last_used_at", "expires_at")
    return np.dtype(
        [
            *((name, "<i8") for name in own),
            ("confidence", "<f8"),
            *((name, "<i8") for name in ("key", "session", "size", "asks", "addressing")),
            ("names", "<i8", 4),
            ("vector", "<f4", (dimension,)),
        ]
    )


class Card(NamedTuple):
    facts: bytes
    tokens: bytes
    terms: bytes
    session: int
    names: tuple[int, ...]

    def vector(self, dimension: int) -> bytes:
        return self.facts[-4 * dimension :]


def _card(id: int, payload: dict[str, Any], traits: bytes, entry: bytes, dimension: int) -> Card:
    tokens, terms = entry[4 * dimension :], traits[TRAITS.size :]
    own = _pack(
        id,
        len(tokens) // (8 * token_width(dimension)),
        len(terms) // TERM.itemsize,
        payload["at"],
        payload["changed_at"],
        payload["last_used_at"],
        payload.get("expires_at", _NEVER),
        payload["confidence"],
    )
    facts, known = own + traits[: TRAITS.size] + entry[: 4 * dimension], TRAITS.unpack_from(traits)
    return Card(facts, tokens, terms, known[1], known[-4:])


def kind_of(id: int) -> Kind:
    return KINDS[id >> KIND_SHIFT + PASSAGE_BITS]


def cards_of(passages: Sequence[Passage], index: Index) -> dict[int, Card]:
    """Made from the catalog, for what the index or the cache does not hold."""
    entries = index.projector.entries(passages, index.ledger.era)
    dimension, cards = index.embedder.dimension, {}
    for id, _, _, payload, key in passages:
        entry = entries.get(key, bytes(4 * dimension))
        cards[id] = _card(id, payload, a2b_base64(payload["traits"]), entry, dimension)
    return cards


class Deck:
    """The cards of recently ranked points. Used under the index's lock."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._cards: dict[int, Card | None] = {}  # None: there is no such point
        self._later_passages: dict[int, list[int]] = defaultdict(list)
        self._bytes = 0
        self._marks = dict(index.marks)
        self._era = -1

    def refresh(self) -> None:
        """Drop the cards of whatever has been projected since the last recall."""
        ledger, marks = self._index.ledger, self._index.marks
        if self._era != self._index.era or self._bytes > _MOST_BYTES:
            self._clear()
        for kind, mark in marks.items():
            if self._cards and mark != (seen := self._marks.get(kind)):
                line = seen.line if seen else 0
                slots = ledger.read(lambda c: c.slots_changed_since(kind, line, 1000))  # noqa: B023
                if len(slots) == 1000 or (seen and seen.skipped != mark.skipped):
                    self._clear()
                for slot in slots:
                    for id in (point_id(slot), *self._later_passages.pop(slot, ())):
                        self._cards.pop(id, None)
        self._marks.update(marks)
        self._era = self._index.era

    def draw(self, collections: dict[Kind, Collection], ids: set[int]) -> dict[int, Card]:
        cards = self._cards
        if missing := ids.difference(cards):
            self._load(missing, collections)
        return {id: found for id in ids if (found := cards[id])}

    def _load(self, ids: set[int], collections: dict[Kind, Collection]) -> None:
        index, by_kind = self._index, defaultdict(list)
        for id in ids:
            by_kind[kind_of(id)].append(id)
        payloads: dict[int, dict[str, Any]] = {}
        for kind, some in by_kind.items():
            payloads |= collections[kind].payloads(some)
        traits = [a2b_base64(payload["traits"]) for payload in payloads.values()]
        keys = [int.from_bytes(packed[:8], "little") for packed in traits]
        entries, dimension = index.projector.cache.get(set(keys)), index.embedder.dimension
        loaded = {
            id: _card(id, payload, packed, entries[key], dimension)
            for (id, payload), packed, key in zip(payloads.items(), traits, keys, strict=True)
            if key in entries
        }
        if lost := payloads.keys() - loaded.keys():
            slots = {id >> PASSAGE_BITS for id in lost}
            passages = index.projector.passages(index.ledger.read(lambda c: c.outlines_at(slots)))
            loaded |= cards_of([passage for passage in passages if passage.id in lost], index)
        for id in ids:
            self._cards[id] = loaded.get(id)
            if id != point_id(id >> PASSAGE_BITS):
                self._later_passages[id >> PASSAGE_BITS].append(id)
        self._bytes += sum(map(len, entries.values())) + 800 * len(ids)

    def _clear(self) -> None:
        self._cards.clear()
        self._later_passages.clear()
        self._bytes = 0
