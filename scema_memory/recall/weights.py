"""Every tuned constant of the score, in nats. docs/ranking.md has what each one buys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    # How well the text matches
    meaning: float = 8.0
    """Per unit of cosine between the whole query and the whole passage."""
    tokens: float = 13.0
    """Per unit of token match, which sees the one relevant clause in a passage about much else."""
    keywords: float = 2.7
    """For all of the query's words, by BM25."""
    literal: float = 2.5
    """How many times more an identifier or a word in another script counts among the keywords."""
    length: float = 0.8
    """Off for each e-fold of text beyond a short paragraph: long texts match by chance."""

    # What surrounds it in a session
    neighbours: float = 1.0
    """Per nat of tokens and keywords that the turns around it add."""
    filler: float = 1.5
    """Off for each e-fold that a turn is shorter than a sentence or two, unless it is a reply."""

    # What the query names
    name: float = 3.6
    """For the first source or subject named; half of it for later ones."""
    addressing: float = 0.3
    """The share of a speaker's reward lost by a turn that is all about "you", the listener."""
    date: float = 5.0
    told_within_days: float = 3.0
    """The date's reward fades over this long after it: things are told after they happen."""

    # Time
    decay: float = 0.1
    """Per unit of ln(decayed confidence): enough to order equals, too little to bury an answer."""
    noise: float = 2.0
    """The most by which a memory may lead a fresher or surer twin, and still go behind it."""

    # From the match to a relevance between 0 and 1
    midpoint: float = 12.9
    """The match whose relevance is a half: about the best that an off-topic question finds."""
    lenience: float = 0.5
    """Off the midpoint for each e-fold that a namespace is smaller than 2,000 memories, since
    fewer memories offer fewer matches by chance."""
    trust: float = 1.5
    """The most that comes off it because the best match shows the question to be on topic."""
    spread: float = 2.0


WEIGHTS = Weights()

REACH = {-1: 0.85, 1: 0.8, -2: 0.85, 2: 0.75, -3: 0.55, 3: 0.55}
"""What a word counts for, by the turn that holds it. Two turns away is mostly the same speaker.
A question just before counts in full."""

RELEVANCE_FLOOR = 0.5
"""The `min_relevance` of `context` and of agents' tools. It turns off-topic questions away."""
