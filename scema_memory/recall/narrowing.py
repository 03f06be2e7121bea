"""Filters as conditions on payloads, so that they apply inside the search and before the top k."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import EVERY_MEMORY
from scema_memory.index.engine import Narrowing, Range
from scema_memory.index.points import namespace_key
from scema_memory.model.decay import longest_idle
from scema_memory.model.filters import ORDERINGS, Selection, conditions
from scema_memory.model.keys import key, metadata_field

_DRIFT = 1e-9  # a float in a payload may come back off by one bit


def narrow(
    catalog: Catalog, namespace: str, selection: Selection, *, shared: bool = False
) -> Narrowing | None:
    """None if nothing can match. A `shared` collection may be ahead of the catalog."""
    any_of: list[tuple[int, ...]] = [(key(*label),) for label in sorted(selection.labels)]
    none_of = []
    tests: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    if selection.subject:
        tests["subject"].append(("contains", selection.subject))
    for name, operator, operand in conditions(selection.where):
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
    others, expired = catalog.unwanted(namespace, selection.now)
    return Narrowing(
        namespace_key(namespace) if others or shared else None,
        math.floor(selection.now) if expired else None,
        tuple(any_of),
        tuple(none_of),
        tuple(_ranges(selection)),
    )


def _ranges(selection: Selection) -> Iterator[Range]:
    first = None if selection.since == -math.inf else selection.since
    last = None if selection.until == math.inf else math.ceil(selection.until) - 1
    if (first, last) != (None, None):
        yield Range("at", first, last)
    if selection.as_of != math.inf:
        yield Range("changed_at", None, math.floor(selection.as_of))
    if selection.min_confidence:
        yield Range("confidence", selection.min_confidence - _DRIFT)
        slowest = min((selection.decay[kind] for kind in selection.kinds), default=0)
        if idle := longest_idle(selection.min_confidence, slowest):
            yield Range("last_used_at", math.floor(selection.now - idle) - 1)
