"""Of two memories that say nearly the same, the fresher or better confirmed comes first.

"The office is in Berlin" and "The office is in Lisbon" match a question about the office equally
well, give or take the model's noise, and that noise is larger than decay may be allowed to be.
"""

from collections.abc import Sequence

import numpy as np

from scema_memory.recall.evidence import Array

CONTENDERS = 24
"""Only so many of the best memories are compared."""
_STRONGER = 0.05  # in ln(confidence): about a tenth less idle
_SAME_MEANING, _SAME_WORDS = 0.85, 0.5  # a cosine; the share of their terms that two have in common
_JUST_BEHIND = 0.01


def setbacks(
    score: Array,
    strength: Array,
    answers: Array,
    vectors: Array,
    terms: Sequence[bytes],
    noise: float,
    baseline: float,
) -> Array:
    """What puts each memory just behind its stronger twins, if it leads them by less than `noise`.

    Twins also have equal `answers`: nothing that the query names tells them apart.
    """
    lead = score[:, None] - score
    rivals = (lead > -_JUST_BEHIND) & (lead < noise) & (answers[:, None] == answers)
    rivals &= strength - strength[:, None] > _STRONGER
    weaker, stronger = rivals.nonzero()
    found = np.zeros(len(score))
    if not len(weaker):
        return found
    cosine = np.vecdot(vectors[weaker], vectors[stronger])
    alike = (cosine > baseline + _SAME_MEANING * (1 - baseline)).tolist()
    for one, other, same in zip(weaker.tolist(), stronger.tolist(), alike, strict=True):
        if same or _overlap(terms[one], terms[other]):
            found[one] = min(found[one], -lead[one, other] - _JUST_BEHIND)
    return found


def _overlap(one: bytes, other: bytes) -> bool:
    sizes = len(one) // 4, len(other) // 4
    if not min(sizes) > _SAME_WORDS * max(sizes):
        return False
    shared = len(set(memoryview(one).cast("I")).intersection(memoryview(other).cast("I")))
    return shared >= _SAME_WORDS * (sum(sizes) - shared)
