"""Every tuned constant of the score, in nats. docs/ranking.md has what each one buys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    # How well the text matches
    meaning: float = 8.0
    """Per unit of cosine between the whole query and the whole passage."""
    tokens: float = 16.0
    """Per unit of token match, which sees the one relevant clause in a passage about much else."""
    keywords: float = 1.0
    """For all of the query's words, by BM25. Its main job is to find candidates."""
    literal: float = 6.0
    """How many times more an identifier or a word in another script counts among the keywords."""
    length: float = 0.6
    """Off for each e-fold of text beyond a short paragraph: long texts match by chance."""

    # What surrounds it in a session
    neighbours: float = 14.0
    """Per unit of token match that the turns around it add."""
    reach: tuple[tuple[int, float], ...] = ((-1, 0.9), (-2, 0.88), (1, 0.85), (2, 0.8))
    """What a token counts for, by the turn that holds it. A question just before counts fully."""
    session: float = 0.15
    """The share of its distance from the session's best turn that a turn makes up."""
    filler: float = 0.8
    """Off for each e-fold that a turn is shorter than a sentence or two."""

    # What the query names
    name: float = 2.8
    """For the first source or subject named; half of it for later ones."""
    date: float = 5.0
    told_within_days: float = 7.0
    """The date's reward fades over this long after it: things are told after they happen."""

    # Time
    decay: float = 0.15
    """Per unit of ln(decayed confidence): enough to order equals, too little to bury an answer."""
    interference: float = 1.5
    """The same, but between memories that say nearly the same, and at most this much."""

    # From the match to a relevance between 0 and 1
    midpoint: float = 9.0
    spread: float = 2.0


WEIGHTS = Weights()

RELEVANCE_FLOOR = 0.4
"""The `min_relevance` of `context` and of agents' tools. It turns off-topic questions away."""
