"""A chat in which answers were regenerated or questions edited is a tree. One branch was kept."""

from collections.abc import Callable, Mapping
from typing import Any


def kept_branch(
    nodes: Mapping[Any, Any], leaf: object, parent_field: str, time_of: Callable[[Any], Any]
) -> list[tuple[str, Any]]:
    """Ids and nodes from the root on. If the leaf is unknown, it is the latest node."""
    left, branch, id = dict(nodes), [], leaf
    if id not in left:
        id = max(reversed(left), key=lambda id: time_of(left[id]), default=None)
    while node := left.pop(id, None):
        branch.append((str(id), node))
        id = node.get(parent_field)
    return branch[::-1]
