"""What a query asks for, read against one namespace's own words and names."""

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.schema import EVERY_MEMORY
from scema_memory.embedding.embedder import Embedder, Encoding, Vector, unit
from scema_memory.embedding.tokens import token_width
from scema_memory.index.points import Sparse
from scema_memory.model import keys
from scema_memory.text.dates import Period, named_period
from scema_memory.text.passages import passages
from scema_memory.text.terms import STOP_TERMS, distinct_terms, literal_terms, plain, word_terms

# A pasted page is a fair query. Its meaning is taken from all of it, and the rest from its most
# telling parts, which bounds the work.
_MOST_TERMS, _MOST_TOKENS, _MOST_WORDS = 128, 32, 256
_NAME_WORDS = 4  # the longest name that is looked for
_COMMON = 3000  # candidates are not sought by a word that so many memories hold
_LITERAL = 2.5  # how many times more an identifier or a word in another script counts
_NO_WORDS = Sparse([], [])


@dataclass(slots=True)
class Query:
    vector: Vector
    corpus: int = 0
    """How many memories it is asked of."""
    tokens: bytes = b""
    token_shares: Vector | float = 1.0
    """A column, which sums to 1."""
    keywords: Sparse = _NO_WORDS
    """Weighted by rarity, and scaled so that holding every word once scores about 1."""
    telling: Sparse = _NO_WORDS
    """The keywords that candidates are sought by: not those that thousands of memories hold."""
    names: dict[int, float] = field(default_factory=dict)
    """Name keys, and the share of the reward that each earns."""
    period: Period | None = None
    unread: float = 0.0
    """The share of the query's content for which the model has no tokens."""


def understand(
    text: str | Vector,
    namespace: str,
    now: float,
    live: LiveCatalog,
    embedder: Embedder,
    encoded: dict[str, Encoding],
) -> Query:
    """`encoded` keeps the query's passages, for the next namespace that it is asked of."""
    if not isinstance(text, str):
        counts = live.read(lambda catalog: catalog.term_counts(namespace, [EVERY_MEMORY]))
        return Query(unit(text), counts.get(EVERY_MEMORY, 0))
    terms = distinct_terms(text)
    words = keys.name_words(text)[:_MOST_WORDS]
    phrases = {
        " ".join(words[start:end]): start
        for start in reversed(range(len(words)))
        for end in range(start + 1, min(start + _NAME_WORDS, len(words)) + 1)
    }
    counts, named = live.read(
        lambda catalog: (
            catalog.term_counts(namespace, (EVERY_MEMORY, *terms)),
            catalog.names(namespace, phrases),
        )
    )
    named = [(name, key) for name, key in named if not STOP_TERMS.issuperset(distinct_terms(name))]
    total = counts.get(EVERY_MEMORY, 0)
    rarity = {
        term: math.log1p((total - counts.get(term, 0) + 0.5) / (counts.get(term, 0) + 0.5))
        for term in terms - STOP_TERMS or terms
    }
    speakers = [name for name, key in named if key == keys.key("named speaker", name)]
    query = _embedded(_as_spoken(text, speakers), rarity, embedder, encoded)
    query.corpus = total
    query.keywords = _keywords(text, rarity, counts)
    rare = max(1, sum(counts[term] < _COMMON for term in query.keywords.terms))
    query.telling = Sparse(query.keywords.terms[:rare], query.keywords.weights[:rare])
    first = min((phrases[name] for name, _ in named), default=0)
    query.names = {key: 1.0 if phrases[name] == first else 0.5 for name, key in named}
    query.period = named_period(text[:4096], now)
    return query


def _as_spoken(text: str, speakers: list[str]) -> str:
    """People call themselves "I", and a name swamps a small model's vector.

    Only a capitalised name is replaced: "user" or "bill" may well be what the query is about.
    """
    spoken = plain(text) if speakers else text
    for name in sorted(speakers, key=len, reverse=True):
        spoken = _mention(name).sub(_first_person, spoken)
    return spoken if spoken is text or distinct_terms(spoken) - STOP_TERMS else text


@lru_cache(maxsize=256)
def _mention(name: str) -> re.Pattern[str]:
    words = r"[\W_]+".join(map(re.escape, name.split()))
    return re.compile(rf"\b({words})\b('s\b)?", re.IGNORECASE)


def _first_person(found: re.Match[str]) -> str:
    return ("my" if found[2] else "I") if found[1][0].isupper() else found[0]


def _keywords(text: str, rarity: dict[int, float], counts: dict[int, int]) -> Sparse:
    literal = {term for word in set(text.split()) for term in literal_terms(word)}
    total = sum(rarity.values())
    found = sorted(rarity.keys() & counts.keys(), key=lambda t: (-rarity[t], t))[:_MOST_TERMS]
    return Sparse(found, [rarity[t] / total * (_LITERAL if t in literal else 1) for t in found])


def _embedded(
    text: str, rarity: dict[int, float], embedder: Embedder, encoded: dict[str, Encoding]
) -> Query:
    """A word's tokens share its rarity."""
    size = 8 * token_width(embedder.dimension)
    vectors, weighted, unknown = [], [], 0
    for passage in passages(text):
        encoding = encoded[passage] = encoded.get(passage) or embedder.embed_query(passage)
        vectors.append(encoding.vector)
        unknown += encoding.unknown
        for word, run in groupby(range(len(encoding.words)), encoding.words.__getitem__):
            if found := [rarity[t] for t in word_terms(word) if t in rarity]:
                tokens = [encoding.tokens[n * size : (n + 1) * size] for n in run]
                weighted += [(sum(found) / len(found) / len(tokens), token) for token in tokens]
    query = Query(vectors[0] if len(vectors) == 1 else unit(np.sum(vectors, axis=0)))
    query.unread = unknown / (unknown + len(weighted) or 1) if embedder.name else 1.0
    if weighted := sorted(weighted, reverse=True)[:_MOST_TOKENS]:
        shares, kept = zip(*weighted, strict=True)
        query.tokens = b"".join(kept)
        query.token_shares = np.array(shares, np.float32)[:, None] / sum(shares)
    return query
