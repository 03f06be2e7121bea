"""Of two memories that say nearly the same, the fresher or better confirmed comes first.

"The office is in Berlin" and "The office is in Lisbon" match a question about the office equally
well, give or take the model's noise, and that noise is larger than decay may be allowed to be.
"""

import numpy as np

from scema_memory.catalog.slots import kind_of
from scema_memory.embedding.embedder import Baseline
from scema_memory.recall.matching import Array
from scema_memory.recall.pool import Pool
from scema_memory.text.bm25 import terms_of

NOISE = 2.0
"""The most by which a memory may lead a fresher or surer twin, and still go behind it."""
_CONTENDERS = 24  # only so many of the best are compared
_STRONGER = 0.05  # in ln(confidence): about a tenth less idle
_SAME_MEANING, _SAME_TOPIC = 0.85, 0.55  # cosines: twins; twins if their words agree too
_SAME_WORDS = 0.5  # the share of their terms that two have in common
JUST_BEHIND = 0.01


def interference(
    pool: Pool, parts: dict[str, Array], score: Array, strength: Array, baseline: Baseline
) -> Array:
    """What puts each memory just behind its stronger twins."""
    best = np.lexsort((strength, score.round(5)))[::-1][:_CONTENDERS]
    lead, gap = score[best, None] - score[best], strength[best] - strength[best, None]
    vectors = pool.vectors[best]
    similarity = np.vecdot(vectors[:, None], vectors)
    cosine = baseline.text.like(Baseline().text, similarity)
    near = (cosine > _SAME_TOPIC) | (similarity == 0)  # 0 where there are no vectors
    rivals = near & (lead > -JUST_BEHIND) & (lead < NOISE) & (gap > _STRONGER)

    def answers(entry: int) -> list[object]:
        """Equal for two that neither their kind nor anything asked for tells apart."""
        named = [round(parts[name][entry]) for name in ("name", "date") if name in parts]
        words = (pool.matches.keywords[:, entry] > 0).tolist()
        return [kind_of(pool.candidates[entry].slot), named, words]

    setbacks = np.zeros(len(score))
    for pair in zip(*rivals.nonzero(), strict=True):
        weaker, stronger = best[list(pair)]
        terms = (pool.candidates[entry].passage.terms for entry in (weaker, stronger))
        twins = cosine[pair] > _SAME_MEANING or _overlap(*terms)
        if twins and answers(weaker) == answers(stronger):
            setbacks[weaker] = min(setbacks[weaker], -lead[pair] - JUST_BEHIND)
    return setbacks


def _overlap(one: bytes, other: bytes) -> bool:
    ours, theirs = set(terms_of(one)), set(terms_of(other))
    return bool(ours) and len(ours & theirs) >= _SAME_WORDS * len(ours | theirs)
