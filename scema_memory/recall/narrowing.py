"""Filters as conditions on payloads, so that they apply inside the search and before the top k."""

import math
from collections import defaultdict
from typing import Any

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import EVERY_MEMORY
from scema_memory.index.engine import Narrowing, Range
from scema_memory.index.points import namespace_key
from scema_memory.model.decay import longest_idle
from scema_memory.model.filters import ORDERINGS, Filters, conditions
from scema_memory.model.keys import key, metadata_field

_DRIFT = 1e-9  # a float in a payload may come back off by one bit


def narrow(
    catalog: Catalog, namespace: str, filters: Filters, slowest: float = 0, *, shared: bool = False
) -> Narrowing | None:
    """None if nothing can match.

    `slowest` is the least decay exponent of the kinds asked for. A `shared` collection may be ahead
    of the catalog.
    """
    any_of: list[tuple[int, ...]] = [(key("tag", tag),) for tag in filters.tags]
    none_of = []
    for field, value in (("source", filters.source), ("session", filters.session)):
        if value:
            any_of.append((key(field, value),))
    tests: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    if filters.subject:
        tests["subject"].append(("contains", filters.subject.casefold()))
    for name, operator, operand in conditions(filters.where or {}):
        field = metadata_field(name)
        if operator in ORDERINGS:
            tests[field].append((operator, operand))
        elif operator != "$ne":
            any_of.append(
                tuple(key(field, v) for v in (operand if operator == "$in" else [operand]))
            )
        elif not isinstance(operand, list | dict):
            none_of.append(key(field, operand))
    for field, passing in tests.items():
        # A test that many values pass leaves most candidates standing, and needs no help.
        most = 1000 + catalog.term_counts(namespace, [EVERY_MEMORY]).get(EVERY_MEMORY, 0) // 50
        if len(found := catalog.facet_keys(namespace, field, passing, most)) < most:
            any_of.append(tuple(found))
    if not all(any_of):
        return None
    # Each condition doubles the cost of a search, so these are left out where they change nothing.
    others, expired = catalog.unwanted(namespace, filters.now)
    return Narrowing(
        namespace_key(namespace) if others or shared else None,
        math.floor(filters.now) if expired else None,
        tuple(any_of),
        tuple(none_of),
        _ranges(filters, slowest),
    )


def _ranges(filters: Filters, slowest: float) -> tuple[Range, ...]:
    ranges = []
    if filters.since is not None or filters.until is not None:
        last = None if filters.until is None else math.ceil(filters.until) - 1
        ranges.append(Range("at", filters.since, last))
    if filters.as_of is not None:
        ranges.append(Range("changed_at", None, math.floor(filters.as_of)))
    if filters.min_confidence:
        ranges.append(Range("confidence", filters.min_confidence - _DRIFT))
        if idle := longest_idle(filters.min_confidence, slowest):
            ranges.append(Range("last_used_at", math.floor(filters.now - idle) - 1))
    return tuple(ranges)
