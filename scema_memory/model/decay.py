"""ACT-R's power law of forgetting. It is applied when memory is read and is never stored."""

import math

from scema_memory.text.times import DAY


def decayed(confidence: float, idle_seconds: float, exponent: float) -> float:
    return confidence * math.pow(max(1.0, idle_seconds / DAY), -exponent)


def longest_idle(min_confidence: float, exponent: float) -> float | None:
    """The idle seconds after which even full confidence is under the floor; None if never."""
    if not exponent or min_confidence <= 1e-6**exponent:
        return None
    return float(DAY * min_confidence ** (-1 / exponent))
