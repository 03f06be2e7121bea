"""Token vectors as sign bits, which rank as well as floats in a thirty-second of the room."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def token_width(dimension: int) -> int:
    """The 64-bit words that one token takes."""
    return -(-dimension // 64)


def sign_bits(tokens: NDArray[np.floating]) -> bytes:
    bits = np.packbits(tokens > 0, axis=1)
    spare = -bits.shape[1] % 8
    return (np.pad(bits, ((0, 0), (0, spare))) if spare else bits).tobytes()


def token_match(
    query: bytes, tokens: bytes, firsts: ArrayLike, dimension: int
) -> NDArray[np.float32]:
    """Per query token and text, the best cosine with any of the text's tokens, from signs alone.

    `tokens` holds the texts end to end, and `firsts` the number of the first token of each.
    """
    width = token_width(dimension)
    columns = np.ascontiguousarray(np.frombuffer(tokens, np.uint64).reshape(-1, width).T)
    asked = np.frombuffer(query, np.uint64).reshape(-1, width, 1)
    distances = np.empty((len(asked), columns.shape[1]), np.uint16)
    differing = np.empty_like(columns)
    for token, out in zip(asked, distances, strict=True):  # one at a time stays in the CPU's cache
        np.bitwise_xor(columns, token, out=differing)
        np.add.reduce(np.bitwise_count(differing), axis=0, dtype=np.uint16, out=out)
    nearest = np.minimum.reduceat(distances, np.asarray(firsts), axis=1)
    return np.asarray(1 - nearest * np.float32(2 / dimension), np.float32)
