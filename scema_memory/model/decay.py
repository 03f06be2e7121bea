"""ACT-R's power law of forgetting. It is applied when memory is read and is never stored."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DAY = 86_400


def decayed(
    confidence: ArrayLike, last_used_at: ArrayLike, now: ArrayLike, exponent: ArrayLike
) -> NDArray[Any]:
    """confidence * max(1, days since last use) ** -exponent, for one memory or an array of them."""
    days = np.maximum(1.0, np.subtract(now, last_used_at, dtype=float) / DAY)
    return np.asarray(confidence * days ** -np.asarray(exponent, dtype=float))


def longest_idle(min_confidence: float, exponent: float) -> float | None:
    """The idle seconds after which even full confidence is under the floor; None if never."""
    if not exponent or min_confidence <= 1e-6**exponent:
        return None
    return float(DAY * min_confidence ** (-1 / exponent))
