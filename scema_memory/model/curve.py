"""A memory's decayed confidence through its life, for drawing."""

from collections.abc import Iterable

import numpy as np

from scema_memory.model.decay import DAY, decayed
from scema_memory.model.fold import states
from scema_memory.model.lines import Line

_SAMPLES, _MOST_STEPS = 120, 200


def confidence_curve(lines: Iterable[Line], exponent: float, now: float) -> list[list[float]]:
    """(time, confidence) pairs from its creation to a while after `now`, should it lie unused."""
    held = {m.changed_at: (m.record.confidence, m.record.last_used_at) for _, m in states(lines)}
    changes = np.array(sorted(held), float)
    confidence, last_used_at = np.array([held[at] for at in sorted(held)]).T
    end = max(now, changes[-1]) + max(30 * DAY, (now - changes[0]) / 3)
    steps = changes[1:][-_MOST_STEPS:]
    times = np.unique([*np.linspace(changes[0], end, _SAMPLES), *steps, *(steps - 1)])
    state = changes.searchsorted(times, "right") - 1
    values = decayed(confidence[state], last_used_at[state], times, exponent)
    return [[time, value] for time, value in zip(times.tolist(), values.tolist(), strict=True)]
