"""What a query asks for, read against one namespace's own words and names."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import Literal

import numpy as np

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import EDGE_FIELD, EVERY_MEMORY, NAME_FIELD
from scema_memory.embedding.embedder import Embedder, Encoding, Vector, unit
from scema_memory.embedding.tokens import token_width
from scema_memory.index.points import Sparse
from scema_memory.model import keys
from scema_memory.model.filters import Selection
from scema_memory.text import cues
from scema_memory.text.dates import Days, mentions
from scema_memory.text.passages import passages
from scema_memory.text.terms import (
    STOP_TERMS,
    distinct_terms,
    literal_terms,
    near_misses,
    plain,
    script_of,
    word_terms,
)

# A pasted page is a fair query. Its meaning is taken from all of it, and the rest from its most
# telling parts, which bounds the work.
_MOST_TERMS, _MOST_TOKENS, _MOST_WORDS, _MOST_CHARACTERS = 128, 32, 256, 4096
_NAME_WORDS = 4  # the longest name that is looked for
_COMMON = 3000  # candidates are not sought by a word that so many memories hold
_LITERAL = 2.5  # how many times more an identifier or a word in another script counts
_DATE_WORD = 0.4  # what a word of a date counts for among the tokens
_SHORT = 10  # content words; beyond them a query is long
_MISTYPED = re.compile(r"\b(?:[a-z]{6,20}|[A-Z][a-z]{7,19})\b")  # shorter words are too alike
_MOST_SLIPS = 2
_NO_WORDS = Sparse([], [])


@dataclass(slots=True)
class Query:
    vector: Vector
    corpus: int = 0
    """How many memories it is asked of."""
    tokens: bytes = b""
    token_shares: Vector | float = 1.0
    """A column, which sums to 1. Without token vectors, each word is one token."""
    token_terms: list[int] = field(default_factory=list)
    """The word that each token is part of."""
    keywords: Sparse = _NO_WORDS
    """Weighted by rarity, and scaled so that holding every word once scores about 1."""
    telling: Sparse = _NO_WORDS
    """The keywords that candidates are sought by: not those that thousands of memories hold."""
    names: dict[int, float] = field(default_factory=dict)
    """Name keys, and the share of the reward that each earns."""
    edge_terms: set[int] = field(default_factory=set)
    """Its words that are also in the type of an edge."""
    days: Days | None = None
    unread: float = 0.0
    """The share of the query's content that the model cannot read."""
    length: float = 0.0
    """How many e-folds it is longer than a short question."""
    form: Literal["fact", "speaker", "request"] = "fact"
    """It asks for a fact, or about someone who has spoken, or for something to be done."""
    personal: bool = False
    """It is a request, a long text, or about the asker's own affairs."""
    past: bool = False
    former: bool = False
    """It asks how something was before it changed."""
    question: bool = False
    when: bool = False
    only_time: bool = False
    """It names a period and no topic."""


class Reader:
    """Reads one query for each namespace that it is asked of, and embeds it once."""

    def __init__(self, live: LiveCatalog, embedder: Embedder, selection: Selection) -> None:
        self._live, self._embedder, self._selection = live, embedder, selection
        self._encoded: dict[str, Encoding] = {}

    def understand(self, asked: str | Vector, namespace: str, statement: bool = False) -> Query:
        """A `statement` is taken as it stands: it asks nothing, and names no period."""
        if not isinstance(asked, str):
            counts = self._live.read(lambda catalog: catalog.term_counts(namespace, [EVERY_MEMORY]))
            return Query(unit(asked), counts.get(EVERY_MEMORY, 0))
        query, unknown = self._read(asked, namespace)
        if statement:
            return replace(
                query,
                form="fact",
                past=True,
                former=False,
                when=False,
                days=None,
                only_time=False,
                edge_terms=set(),
            )
        mended = asked
        for word in self._doubtful(unknown)[:_MOST_SLIPS] if not query.length else ():
            forms = near_misses(word.lower())
            if counts := self._live.reread(lambda catalog: catalog.term_counts(namespace, forms)):  # noqa: B023
                mended = mended.replace(word, forms[max(counts, key=lambda t: (counts[t], t))])
        return query if mended == asked else self._read(mended, namespace)[0]

    def _doubtful(self, unknown: list[str]) -> list[str]:
        """Of words that no memory holds, those that the model does not know whole either."""
        pieces = [word for encoding in self._encoded.values() for word in encoding.words]
        return [word for word in unknown if sum(word in piece for piece in pieces) != 1]

    def _read(self, text: str, namespace: str) -> tuple[Query, list[str]]:
        """Also returns the words that may be mistyped."""
        start, topic, days = text[:_MOST_CHARACTERS], text, None
        for mention in mentions(start, self._selection.now, self._selection.zone)[:1]:
            topic, days = f"{text[: mention.start]} {text[mention.end :]}", mention.days
        terms, phrases = distinct_terms(text), _phrases(text)
        content, topical = terms - STOP_TERMS, distinct_terms(topic) - STOP_TERMS if days else terms

        def look_up(catalog: Catalog) -> tuple[dict[int, int], list[tuple[str, int]], set[int]]:
            counts = catalog.term_counts(namespace, (EVERY_MEMORY, *terms))
            edges = {term for term, _ in catalog.facets(namespace, EDGE_FIELD, content)}
            return counts, catalog.facets(namespace, NAME_FIELD, phrases), edges

        counts, named, edge_terms = self._live.read(look_up)
        named = [(name, key) for name, key in named if distinct_terms(name) - STOP_TERMS]
        speakers = [name for name, key in named if key == keys.key("named speaker", name)]
        spoken = _as_spoken(text, speakers)
        if spoken is not text:  # a turn that holds a speaker's name is mostly someone else's
            content = content & distinct_terms(spoken) or content
        total = counts.get(EVERY_MEMORY, 0)
        rarity = {term: rarity_of(counts.get(term, 0), total) for term in content or terms}
        # The date signal reads the date. To a token, "next week" is much like "last week".
        query = self._embedded(
            spoken, {t: r * (1 if t in topical else _DATE_WORD) for t, r in rarity.items()}
        )
        query.corpus, query.days, query.edge_terms = total, days, edge_terms
        query.keywords = _keywords(text, rarity, counts)
        rare = max(1, sum(counts[term] < _COMMON for term in query.keywords.terms))
        query.telling = Sparse(query.keywords.terms[:rare], query.keywords.weights[:rare])
        first = min((phrases[name] for name, _ in named), default=0)
        query.names = {key: 1.0 if phrases[name] == first else 0.5 for name, key in named}
        query.length = min(math.log(max(len(content) / _SHORT, 1)), 1.5)
        query.past, query.when = cues.is_about_the_past(start), cues.asks_when(start)
        query.former = cues.asks_for_the_former(start)
        query.question = len(content) <= 3 or cues.is_a_question(start)
        if speakers and spoken != plain(text):
            query.form = "speaker"
        elif cues.is_a_request(start) and not (query.past or _names_a_thing(start, counts)):
            query.form = "request"
        query.personal = query.form == "request" or query.length > 0 or cues.is_personal(terms)
        query.only_time = days is not None and cues.names_no_topic(topical)
        absent = rarity.keys() - counts.keys()
        return query, [w for w in _MISTYPED.findall(start) if absent.issuperset(word_terms(w))]

    def _embedded(self, text: str, rarity: dict[int, float]) -> Query:
        """A word's tokens share its rarity."""
        embedder = self._embedder
        size, unknown, vectors = 8 * token_width(embedder.dimension), 0, []
        weighted: list[tuple[float, bytes, int]] = []
        for passage in passages(text):
            if passage not in self._encoded:
                self._encoded[passage] = embedder.embed_query(passage)
            encoding = self._encoded[passage]
            vectors.append(encoding.vector)
            unknown += encoding.unknown
            words = encoding.words or passage.split()
            for word, run in groupby(range(len(words)), words.__getitem__):
                tokens = [encoding.tokens[n * size : (n + 1) * size] for n in run]
                if not embedder.reads(script_of(word)):
                    unknown += len(tokens)
                elif found := [term for term in word_terms(word) if term in rarity]:
                    share = sum(map(rarity.__getitem__, found)) / len(found) / len(tokens)
                    weighted += [(share, token, found[0]) for token in tokens]
        query = Query(vectors[0] if len(vectors) == 1 else unit(np.sum(vectors, axis=0)))
        query.unread = unknown / (unknown + len(weighted) or 1) if embedder.name else 1.0
        if weighted := sorted(weighted, reverse=True)[:_MOST_TOKENS]:
            shares, kept, terms = zip(*weighted, strict=True)
            query.tokens, query.token_terms = b"".join(kept), list(terms)
            query.token_shares = np.array(shares, np.float32)[:, None] / sum(shares)
        return query


def rarity_of(holders: int, corpus: int) -> float:
    """BM25's inverse document frequency."""
    return math.log1p((corpus - holders + 0.5) / (holders + 0.5))


def _names_a_thing(text: str, counts: dict[int, int]) -> bool:
    """Whether it holds an identifier that some memory holds too. A plain number is none."""
    words = (word for word in text.split() if not word.strip(".,?!$%").isdigit())
    return any(term in counts for word in words if word.isascii() for term in literal_terms(word))


def _phrases(text: str) -> dict[str, int]:
    """Each run of words that could be a name, and where it first begins."""
    words = keys.name_words(text)[:_MOST_WORDS]
    return {
        " ".join(words[start:end]): start
        for start in reversed(range(len(words)))
        for end in range(start + 1, min(start + _NAME_WORDS, len(words)) + 1)
    }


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
