"""The numbers that the catalog and the index share. Every replay arrives at the same ones.

A *line key* is a kind and a line number. A memory's *slot* is the key of the line that created it.
A *point id* is a slot and the number of a passage.
"""

from scema_memory.model.values import KINDS, Kind
from scema_memory.text.passages import MAX_PASSAGES

_LINE_BITS, _PASSAGE_BITS = 30, (MAX_PASSAGES - 1).bit_length()

SQL_KIND = f"(slot >> {_LINE_BITS})"
"""A memory's kind, as its place in `KINDS`."""
SQL_SLOT = f"(point >> {_PASSAGE_BITS})"
SQL_FIRST_POINT = f"(slot << {_PASSAGE_BITS})"
SQL_OWN_POINTS = f"point >= slot << {_PASSAGE_BITS} AND point < (slot + 1) << {_PASSAGE_BITS}"


def line_key(kind: Kind, number: int) -> int:
    return KINDS.index(kind) << _LINE_BITS | number


def line_range(kind: Kind) -> tuple[int, int]:
    return line_key(kind, 0), line_key(kind, (1 << _LINE_BITS) - 1)


def kind_of(key: int) -> Kind:
    """Of a line key or a slot."""
    return KINDS[key >> _LINE_BITS]


def line_number(key: int) -> int:
    return key % (1 << _LINE_BITS)


def point_id(slot: int, passage: int = 0) -> int:
    return slot << _PASSAGE_BITS | passage


def slot_of(point: int) -> int:
    return point >> _PASSAGE_BITS


def passage_of(point: int) -> int:
    return point % MAX_PASSAGES
