"""Text to search terms. A term is a 32-bit hash, the same in every process and on every engine.

A word gives its stem. An identifier gives itself and its parts. A script written without spaces
gives its characters and their pairs.
"""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import TypeVar

import regex
import Stemmer

from scema_memory.text.english import BASE_FORMS, STOP_WORDS

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_PIECE = regex.compile(rf"([{_UNSPACED}]+)|{_LETTER}+(?:(?:[-./:\\@']|_+){_LETTER}+)*", regex.V1)
_PART = regex.compile(r"\p{N}+|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{Lm}\p{M}]+")
_SEGMENT = regex.compile(r"[/:\\@]")
_IDENTIFIER = regex.compile(r"[\p{N}_./:\\@]|\p{Ll}\p{Lu}")
_FOREIGN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_ACCENT = regex.compile(r"[\u0300-\u036f]")
# Normalising sorts a run of marks in quadratic time. No language has more than a few in a row.
_HEAP_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")
_CLITIC = regex.compile(r"'(?:s|m|d|re|ve|ll)$", regex.IGNORECASE)

_ENDINGS = "?!.,"
T = TypeVar("T")

_stemmer = Stemmer.Stemmer("english", 0)


def remembering_words(analyse: Callable[[str], T]) -> Callable[[str], T]:
    """Words recur. A long run without spaces does not, and would fill the memory."""
    cached = lru_cache(1 << 16)(analyse)
    return lambda word: cached(word) if len(word) <= 64 else analyse(word)


def _term(text: str) -> int:
    return zlib.crc32(text.encode())


def _stem(word: str) -> int:
    word = word.casefold()
    return _term(_stemmer.stemWord(BASE_FORMS.get(word, word)))


def plain(text: str) -> str:
    """Text without accents, ligatures, width variants or curly apostrophes."""
    if text.isascii():
        return text
    text = _HEAP_OF_MARKS.sub(r"\1", text)
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).replace("\u2019", "'")
    return unicodedata.normalize("NFC", bare)


def _ordinary(word: str) -> bool:
    return word.isascii() and word.isalpha() and word[1:].islower()


@remembering_words
def word_terms(word: str) -> tuple[int, ...]:
    """The terms of one run of text between spaces."""
    if _ordinary(bare := word.rstrip(_ENDINGS)):
        return (_stem(bare),)
    found: list[int] = []
    for piece in _PIECE.finditer(plain(word)):
        if run := piece[1]:
            found += map(_term, chain(run, map("".join, pairwise(run))))
            continue
        whole = _CLITIC.sub("", piece[0])
        if whole.lower().endswith("n't"):
            found.append(_stem("not"))
        else:
            forms = (whole, *_SEGMENT.split(whole), *_PART.findall(whole))
            exact = [_term(whole.casefold())] if _IDENTIFIER.search(whole) else []  # not stemmed
            found += dict.fromkeys((*exact, *map(_stem, forms)))
    return tuple(found)


def _terms(texts: tuple[str, ...]) -> Iterator[int]:
    return chain.from_iterable(map(word_terms, " ".join(texts).split()))


def count_terms(*texts: str) -> Counter[int]:
    return Counter(_terms(texts))


def distinct_terms(*texts: str) -> set[int]:
    return set(_terms(texts))


@remembering_words
def literal_terms(word: str) -> tuple[int, ...]:
    """The terms that a model blurs or has never seen: whole identifiers and other scripts."""
    if _ordinary(word.rstrip(_ENDINGS)):
        return ()
    found: list[int] = []
    for piece in _PIECE.finditer(plain(word)):
        if piece[1] or _FOREIGN.search(piece[0]):
            found += word_terms(piece[0])
        elif _IDENTIFIER.search(piece[0]):
            found += word_terms(piece[0])[:1]
    return tuple(found)


_YOU, _WE = distinct_terms("you your"), distinct_terms("I me my we our")


def addressing(counts: Counter[int]) -> int:
    """How much a turn is about its listener and not its speaker, in per cent, by its pronouns."""
    you = sum(counts[term] for term in counts.keys() & _YOU)
    return you and 100 * you // (you + sum(counts[term] for term in counts.keys() & _WE))


STOP_TERMS = frozenset(distinct_terms(STOP_WORDS))
"""They are indexed, and left out only of a query that has other words."""
