"""A memory's decayed confidence through its life, for drawing."""

from collections.abc import Iterable

import numpy as np

from scema_memory.model.decay import DAY, decayed
from scema_memory.model.fold import apply
from scema_memory.model.lines import Line

_SAMPLES, _MOST_STEPS = 120, 200


def confidence_curve(lines: Iterable[Line], exponent: float, now: float) -> list[list[float]]:
    """(time, confidence) pairs from its creation to a while after `now`, should it lie unused."""
    memory, states = None, {}
    for line in lines:
        memory = apply(memory, line)
        states[memory.changed_at] = (memory.record.confidence, memory.record.last_used_at)
    changes = np.array(sorted(states), float)
    confidence, last_used_at = np.array([states[at] for at in sorted(states)]).T
    end = max(now, changes[-1]) + max(30 * DAY, (now - changes[0]) / 3)
    steps = changes[1:][-_MOST_STEPS:]
    times = np.unique([*np.linspace(changes[0], end, _SAMPLES), *steps, *(steps - 1)])
    state = changes.searchsorted(times, "right") - 1
    values = decayed(confidence[state], last_used_at[state], times, exponent)
    return [[time, value] for time, value in zip(times.tolist(), values.tolist(), strict=True)]
