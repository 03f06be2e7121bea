"""Whether a memory bears on a query at all, between 0 and 1. Pure.

Hiding an allergy costs more than some idle tokens. So the best match decides whether the query is
on topic, and if it is, the others need much less. A memory may pass by its meaning or by its words.
"""

from statistics import NormalDist

import numpy as np

from scema_memory.embedding.embedder import Baseline
from scema_memory.recall.matching import Array
from scema_memory.recall.pool import Pool
from scema_memory.recall.signals import KEYWORDS_IF_UNREAD

RELEVANCE_FLOOR = 0.5
"""The `min_relevance` of `context` and of agents' tools. It turns off-topic questions away."""

# To be on topic, the best match must beat what chance gives nine times in ten, which grows with the
# namespace. These are the mean and the deviation of chance matches.
_CHANCE_COSINE, _CHANCE_WORDS = (0.03, 0.092), (5.6, 1.0)
_PERSONAL_DEVIATION = 0.068  # less, since what bears on a person's own affairs is seldom as near
_LARGE = 2000  # memories; beyond this many, chance matches get no better
# Then any other needs this much, and must be within this much of the best.
_ENOUGH_COSINE, _ENOUGH_WORDS = (0.15, 0.35), (6.5, 9.0)
_NATS_PER_COSINE = 25.0
_TOKENS, _KEYWORDS = 13.0, 2.7  # whatever the form of the query
_SURE = 0.2  # by so many nats over the bar, the query is taken to be on topic
_SPREAD = 3.0
_OTHER_MODEL = 0.06  # its scale is estimated from a few sentences, so the bars are lower


def relevance(pool: Pool, parts: dict[str, Array], baseline: Baseline) -> tuple[Array, Array]:
    """Also returns by how many nats each would show the query to be on topic by itself."""
    query, cosine = pool.query, pool.read * pool.matches.cosine[0]
    if baseline != Baseline():
        cosine = cosine + _OTHER_MODEL
    keywords = (_KEYWORDS + KEYWORDS_IF_UNREAD * query.unread) * pool.keyword_match
    named = sum(parts.get(name, 0) for name in ("neighbours", "name", "date"))
    words = _TOKENS * pool.token_match + keywords + named

    def over(least_cosine: float, least_words: float) -> Array:
        return np.asarray(
            np.maximum(_NATS_PER_COSINE * (cosine - least_cosine), words - least_words)
        )

    luck = NormalDist().inv_cdf(0.9 ** (1 / min(query.corpus or 1, _LARGE)))
    deviation = _PERSONAL_DEVIATION if query.personal else _CHANCE_COSINE[1]
    margin = over(_CHANCE_COSINE[0] + luck * deviation, _CHANCE_WORDS[0] + luck * _CHANCE_WORDS[1])
    generous = over(
        max(_ENOUGH_COSINE[0], cosine.max() - _ENOUGH_COSINE[1]),
        max(_ENOUGH_WORDS[0], words.max() - _ENOUGH_WORDS[1]),
    )
    trust = min(max(margin.max() / _SURE, 0), 1)
    lead = margin + trust * np.maximum(generous - margin, 0)
    return 1 / (1 + np.exp(np.minimum(lead / -_SPREAD, 50))), margin
