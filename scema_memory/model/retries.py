"""When a line says again what an earlier one said, so that writing it would add nothing."""

import json
from typing import Any

from scema_memory.model.lines import Line

_BOOKKEEPING = {"id", "v", "seq", "nth", "revision", "model"}
_TALLIES = {"support", "contradiction", "successes", "failures"}


def repeats(line: Line, earlier: Line, *, dated: bool = True) -> bool:
    """`dated` is False where the clock chose `at`."""
    ours, theirs = (one.model_dump(exclude=_BOOKKEEPING) for one in (line, earlier))
    if earlier.past and not line.past:
        theirs = _as_first_written(theirs, ours)
    for fields in (ours, theirs):
        if not dated:
            del fields["at"]
        if line.ttl is not None:  # the expiry follows from the clock
            fields.pop("expires_at", None)
    # As JSON, because in Python 1 equals True.
    return json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True)


def _as_first_written(restored: dict[str, Any], asked: dict[str, Any]) -> dict[str, Any]:
    """A restored record without what it had gathered, so that its creation is still a retry."""
    past, body = restored.pop("past"), restored["body"]
    restored["at"] = past["at"]
    if past["first_confidence"] is not None:
        restored["confidence"] = past["first_confidence"]
    if restored.pop("expires_at", None) and "ttl" in asked:
        restored["ttl"] = asked["ttl"]
    for tally in body.keys() & asked["body"].keys() & _TALLIES:
        body[tally] = min(body[tally], asked["body"][tally])
    return restored
