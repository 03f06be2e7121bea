"""Of two memories that say nearly the same, the fresher or better confirmed comes first.

"The office is in Berlin" and "The office is in Lisbon" match a question about the office equally
well, give or take the model's noise, and that noise is larger than decay may be allowed to be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scema_memory.recall.evidence import Array
from scema_memory.text.bm25 import TERM, terms_of

CONTENDERS = 24
"""Only so many of the best memories are compared."""
_STRONGER = 0.05  # in ln(confidence): about a tenth less idle
_SAME_MEANING, _SAME_TOPIC = 0.85, 0.55  # cosines: twins; twins if their words agree too
_SAME_WORDS = 0.5  # the share of their terms that two have in common
_JUST_BEHIND = 0.01


class Contenders(NamedTuple):
    score: Array
    strength: Array
    vectors: Array
    answers: Array
    """A row each, equal for those that neither their kind nor anything asked for tells apart."""


def setbacks(
    contenders: Contenders, terms: Callable[[int], bytes], noise: float, baseline: float
) -> dict[int, float]:
    """What puts a memory just behind its stronger twins, if it leads them by less than `noise`."""
    score, strength, vectors, answers = contenders
    lead = score[:, None] - score
    rivals = (lead > -_JUST_BEHIND) & (lead < noise) & (strength - strength[:, None] > _STRONGER)
    weaker, stronger = rivals.nonzero()
    cosine = (np.vecdot(vectors[:, None], vectors)[weaker, stronger] - baseline) / (1 - baseline)
    found: dict[int, float] = {}
    for pair in ((cosine > _SAME_TOPIC) | (cosine == 0)).nonzero()[0].tolist():  # 0: no vectors
        one, other = int(weaker[pair]), int(stronger[pair])
        alike = cosine[pair] > _SAME_MEANING or _overlap(terms(one), terms(other))
        if alike and (answers[one].round() == answers[other].round()).all():
            found[one] = min(found.get(one, 0), -lead[one, other] - _JUST_BEHIND)
    return found


def _overlap(one: bytes, other: bytes) -> bool:
    sizes = len(one) // TERM.itemsize, len(other) // TERM.itemsize
    if not min(sizes) > _SAME_WORDS * max(sizes):
        return False
    shared = len(set(terms_of(one)).intersection(terms_of(other)))
    return shared >= _SAME_WORDS * (sum(sizes) - shared)
