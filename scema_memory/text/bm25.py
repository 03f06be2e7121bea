"""A passage's BM25 weights, packed as bytes. Corpus statistics travel with the query instead."""

import struct
from collections import Counter
from collections.abc import Iterable
from typing import cast

import numpy as np

TERM = np.dtype([("term", "<u4"), ("weight", "<f4")])
_pack = struct.Struct("<If").pack

# BM25's usual k1 and b, and a fixed mean length.
_SATURATION, _LENGTH_SHARE, _MEAN_TERMS = 1.2, 0.75, 40


def weighted(counts: Counter[int], extra: Iterable[int] = ()) -> bytes:
    """Each `extra` term counts as held once, and does not make the passage longer."""
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * counts.total() / _MEAN_TERMS)
    counts = Counter(dict.fromkeys(extra, 1) | counts) if extra else counts
    weights = {n: n * (_SATURATION + 1) / (n + damping) for n in set(counts.values())}
    return b"".join(map(_pack, counts, map(weights.__getitem__, counts.values()), strict=True))


def terms_of(packed: bytes) -> list[int]:
    return memoryview(packed).cast("I")[::2].tolist()


def weights_of(packed: bytes) -> list[float]:
    return cast(list[float], memoryview(packed).cast("f")[1::2].tolist())
