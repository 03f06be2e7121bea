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
from string import ascii_lowercase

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
_SIGNED = regex.compile(r"(?<!\w)(?:\p{L}\w*(?:\+\+|#)(?!\w)|-\d+)")  # C++, C#, -18
_CLITIC = regex.compile(r"'(?:s|m|d|re|ve|ll)$", regex.IGNORECASE)

_ENDINGS = "?!.,"

_ENGLISH, _RUSSIAN = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)


def remembering_words[T](analyse: Callable[[str], T]) -> Callable[[str], T]:
    """Words recur. A long run without spaces does not, and would fill the memory."""
    cached = lru_cache(1 << 16)(analyse)
    return lambda word: cached(word) if len(word) <= 64 else analyse(word)


def _term(text: str) -> int:
    return zlib.crc32(text.encode())


def _stem(word: str) -> int:
    word = word.casefold()
    stemmer = _RUSSIAN if "а" <= word[:1] <= "я" else _ENGLISH
    return _term(stemmer.stemWord(BASE_FORMS.get(word, word)))


def plain(text: str) -> str:
    """Text without accents, ligatures, width variants or curly apostrophes."""
    if text.isascii():
        return text
    text = _HEAP_OF_MARKS.sub(r"\1", text)
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).replace("\u2019", "'")
    return unicodedata.normalize("NFC", bare)


def _signed(word: str) -> list[int]:
    return [_term(name.casefold()) for name in _SIGNED.findall(word)]


def _ordinary(word: str) -> bool:
    return word.isascii() and word.isalpha() and word[1:].islower()


@remembering_words
def word_terms(word: str) -> tuple[int, ...]:
    """The terms of one run of text between spaces."""
    if _ordinary(bare := word.rstrip(_ENDINGS)):
        return (_stem(bare),)
    found = _signed(word)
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
    found = _signed(word)
    for piece in _PIECE.finditer(plain(word)):
        if piece[1] or _FOREIGN.search(piece[0]):
            found += word_terms(piece[0])
        elif _IDENTIFIER.search(piece[0]):
            found += word_terms(piece[0])[:1]
    return tuple(found)


def changed(term: int) -> int:
    """The form that a term also takes in a text that tells of a change."""
    return term ^ 0x5BD1E995


def near_misses(word: str) -> dict[int, str]:
    """By term, what a word may have been with one slip undone. Its first letter stands."""
    cuts = [(word[:n], word[n:]) for n in range(1, len(word) + 1)]
    forms = chain(
        (head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1),
        (head + tail[1:] for head, tail in cuts),
        (
            head + letter + tail[n:]
            for n in (0, 1)
            for head, tail in cuts
            for letter in ascii_lowercase
        ),
    )
    return {_stem(form): form for form in reversed(list(forms))}


def script_of(word: str) -> str:
    """Of its first letter that is not Latin, as Unicode names it."""
    letter = None if word.isascii() else _FOREIGN.search(word)
    return unicodedata.name(letter[0], "?").split()[0] if letter else "LATIN"


STOP_TERMS = frozenset(distinct_terms(STOP_WORDS))
"""They are indexed, and left out only of a query that has other words."""


def content_terms(text: str) -> set[int]:
    """Without stop words, and with an identifier such as `depends_on` as its words."""
    return distinct_terms(text.replace("_", " ")) - STOP_TERMS
