"""The names of memories that share an id, which the Rust crate does not keep unique.

Within a kind, the first keeps the id and each later one is named after its content. Between kinds,
one keeps it and the other is named after its kind. Our own lines share an id only where two copies
of a log were merged. There the later keeps it, since the lines that follow mean that one.
Every replay arrives at the same names.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from scema_memory.model.lines import Ending, Line
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS, Kind, digest

SEPARATOR = "~"


class Claim(NamedTuple):
    """Of two claims to an id the lesser wins, whichever file is read first."""

    by_crate: bool
    kind_number: int


def may_repeat(line: Line) -> bool:
    """Whether the line is a memory of its own even if another has its id."""
    return line.v is None and line.creates


def content_name(line: Line, twin: int = 1) -> str:
    """`twin` counts the lines that say exactly the same."""
    name = f"{line.id}~{digest(line.at, line.subject, line.body.model_dump())[:8]}"
    return _numbered(name, twin)


def names_meant(line: Line) -> tuple[str, ...]:
    """What the memory that a line changes may be called by now."""
    return line.id, _kind_name(line.id, line.kind), line.id.removesuffix(f"~{line.kind}")


def settle(
    line: Line, claim_to: Callable[[str], Claim | None], twins: Counter[str]
) -> tuple[str, str | None]:
    """The name of the line's new memory, and the new name of the id's holder if it must yield.

    `twins` remembers how many names for each content are known to be taken.
    """
    ours, held = Claim(line.v is None, KINDS.index(line.kind)), claim_to(line.id)
    if held is None and line.id.strip():
        return line.id, None
    if held and held == ours and not ours.by_crate:
        return line.id, _free_name(f"{line.id}~merged", claim_to, twins)
    fallback = _kind_name(line.id, line.kind)
    if held is None or held.kind_number == ours.kind_number or claim_to(fallback):
        return _free_name(content_name(line), claim_to, twins), None
    theirs = _kind_name(line.id, KINDS[held.kind_number])
    return (line.id, theirs) if ours < held and not claim_to(theirs) else (fallback, None)


def placeholder(record: MemoryRecord, first: Line) -> Line:
    """What an erased namesake leaves behind, so that the others do not move up and change names."""
    # A name that comes from the content is spelt out. Any other is arrived at again by the fold.
    id = first.id if record.id == _kind_name(first.id, record.kind) else record.id
    erased = Ending(body="erasure")
    return Line(id=id, ns=record.namespace, kind=record.kind, at=0, body=erased, v=first.v)


def _free_name(name: str, claim_to: Callable[[str], Claim | None], twins: Counter[str]) -> str:
    while claim_to(free := _numbered(name, twins[name] + 1)):
        twins[name] += 1
    return free


def _numbered(name: str, twin: int) -> str:
    return name if twin == 1 else f"{name}~{twin}"


def _kind_name(id: str, kind: Kind) -> str:
    return f"{id}~{kind}"
