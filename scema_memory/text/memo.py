"""Words recur, so what is worked out about one is kept."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_MOST_WORDS, _LONGEST = 1 << 16, 64  # text without spaces would otherwise be kept whole


class _Memo(dict[str, T]):
    def __init__(self, analyse: Callable[[str], T]) -> None:
        self._analyse = analyse

    def __missing__(self, word: str) -> T:
        found = self._analyse(word)
        if len(self) >= _MOST_WORDS:
            self.clear()
        if len(word) <= _LONGEST:
            self[word] = found
        return found


def memoised(analyse: Callable[[str], T]) -> Callable[[str], T]:
    """A plain lookup, which is several times faster than a call to `lru_cache`."""
    return _Memo(analyse).__getitem__
