"""A memory's decayed confidence through its life, for drawing."""

from bisect import bisect
from collections.abc import Iterable

import numpy as np

from scema_memory.model.fold import states
from scema_memory.model.lines import Line
from scema_memory.text.times import DAY

Curve = list[list[float]]
_SAMPLES, _MOST_STEPS = 120, 200


def confidence_curve(lines: Iterable[Line], exponent: float, now: float) -> Curve:
    """(time, confidence) pairs from its creation to a while after `now`, should it lie unused."""
    held = {memory.changed_at: memory.record for _, memory in states(lines)}
    changes = sorted(held)
    end = max(now, changes[-1]) + max(30 * DAY, (now - changes[0]) / 3)
    steps = [at - lead for at in changes[1:][-_MOST_STEPS:] for lead in (0, 1)]
    times = sorted({*np.linspace(changes[0], end, _SAMPLES).tolist(), *steps})
    records = ((at, held[changes[bisect(changes, at) - 1]]) for at in times)
    return [[at, r.confidence_at(at, exponent)] for at, r in records]
