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
from scema_memory.model.filters import Selection
from scema_memory.model.keys import ANY_KEY, key, metadata_field
from scema_memory.model.where import ORDERINGS, Group, Test, comparable

_DRIFT = 1e-9  # a float in a payload may come back off by one bit


def narrow(
    catalog: Catalog, namespace: str, selection: Selection, *, shared: bool = False
) -> Narrowing:
    """A `shared` collection may be ahead of the catalog."""
    any_of = [[key(*label)] for label in sorted(selection.labels)]
    none_of: list[int] = []
    ordered: dict[tuple[str, str], list[tuple[str, Any]]] = defaultdict(list)
    if selection.subject:
        ordered["subject", ""].append(("contains", selection.subject))
    for test in _required(selection.where):
        if isinstance(test, Test) and test.operator in ORDERINGS:
            # A nested path may cross a list, and each test may then hold for another of its items.
            together = metadata_field(test.path), test.operator if "." in test.path else ""
            ordered[together].append((test.operator, comparable(test.operand)))
        elif (keys := _one_of(test)) is not None:
            any_of.append(keys)
        elif isinstance(test, Group) and test.operator == "$not":
            none_of += _none_of(test.parts[0])
    for (field, _), tests in ordered.items():
        # A test that many values pass leaves most candidates standing, and needs no help.
        most = 1000 + catalog.term_counts(namespace, [EVERY_MEMORY]).get(EVERY_MEMORY, 0) // 50
        if len(found := catalog.facet_keys(namespace, field, tests, most)) < most:
            any_of.append([*found, key(field, [])])  # each test may hold for another of a list
    # Each condition doubles the cost of a search, so these are left out where they change nothing.
    others, expired = catalog.unwanted(namespace, selection.now)
    return Narrowing(
        namespace_key(namespace) if others or shared else None,
        math.floor(selection.now) if expired else None,
        tuple((*keys, ANY_KEY) for keys in any_of),
        tuple(none_of),
        tuple(_ranges(selection)),
    )


def _required(test: Test | Group) -> list[Test | Group]:
    if isinstance(test, Group) and test.operator == "$and":
        return [required for part in test.parts for required in _required(part)]
    return [test]


def _one_of(test: Test | Group) -> list[int] | None:
    """Keys of which whatever passes holds one; None if there are no such."""
    if isinstance(test, Test):
        options = {"$eq": [test.operand], "$in": test.operand}.get(test.operator)
        field = metadata_field(test.path)
        return None if options is None else [key(field, comparable(value)) for value in options]
    parts = [keys for part in test.parts if (keys := _one_of(part)) is not None]
    if test.operator == "$or" and len(parts) == len(test.parts):
        return [key for keys in parts for key in keys]
    return parts[0] if test.operator == "$and" and parts else None


def _none_of(test: Test | Group) -> list[int]:
    """Keys that only what passes holds. All lists and objects share one, which tells nothing."""
    if isinstance(test, Group):
        return []
    return [k for k in _one_of(test) or () if k != key(metadata_field(test.path), [])]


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
