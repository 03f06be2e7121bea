"""Memories as they stood at `as_of`, for those that have changed since.

The index holds current revisions only. These are folded from their lines, and all are ranked.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from scema_memory.catalog.schema import Row
from scema_memory.catalog.view import View
from scema_memory.model.filters import Selection


def past_rows(view: View, selection: Selection) -> Iterator[Row]:
    """Those that the filters admit."""
    if view.as_of == math.inf:
        return
    for row in view.catalog.changed_after(view.namespace, view.as_of):
        memory = view.memory(row)
        if memory and not memory.forgotten and selection.admits(memory.record):
            yield replace(row, memory=memory)
