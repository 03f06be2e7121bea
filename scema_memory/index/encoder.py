"""Each passage's vectors: from the cache, else from the model or from the memory's writer."""

import logging
import weakref
from collections.abc import Callable, Iterable, Set
from typing import Protocol

import numpy as np

from scema_memory.catalog.documents import Document
from scema_memory.catalog.queries import Catalog
from scema_memory.embedding.cache import VectorCache, cache_key
from scema_memory.embedding.embedder import Embedder, Encoding, unit
from scema_memory.errors import ModelUnavailableError
from scema_memory.locks import new_lock
from scema_memory.log.root import Root

logger = logging.getLogger("scema_memory")


class Source(Protocol):
    """The live catalog, or the one that a rebuild is folding."""

    root: Root

    def read[T](self, ask: Callable[[Catalog], T]) -> T: ...

    def intact(self, generation: int) -> bool: ...


class _Turn:
    """One call's embedding. Its lock is held while that goes on."""

    def __init__(self, keys: Set[int]) -> None:
        self.keys, self.lock = keys, new_lock()


class Encoder:
    def __init__(self, source: Source, embedder: Embedder) -> None:
        self._source, self._embedder = source, embedder
        self.cache = VectorCache(source.root, embedder.fingerprint)
        self.embedded = 0
        """Passages that it has had to embed."""
        self._mutex, self._turns = new_lock(), weakref.WeakSet[_Turn]()

    def encode(self, documents: Iterable[Document], generation: int) -> dict[int, Encoding]:
        """By point, for documents read in that generation. What the model refuses is absent."""
        keys, texts, supplied = self._sort_out(documents)
        entries = self.cache.get(texts.keys())
        if missing := {key: text for key, text in texts.items() if key not in entries}:
            entries |= self._make(missing, generation)
        size = 4 * self._embedder.dimension
        found = {
            key: Encoding(np.frombuffer(entry[:size], np.float32), entry[size:])
            for key, entry in entries.items()
        }
        return supplied | {point: found[key] for point, key in keys.items() if key in found}

    def uncached(self, documents: Iterable[Document]) -> set[int]:
        """The cache keys of the passages that `encode` would embed."""
        texts = self._sort_out(documents)[1]
        return texts.keys() - self.cache.get(texts.keys()).keys()

    def _make(self, texts: dict[int, str], generation: int) -> dict[int, bytes]:
        """A text that another thread is embedding is waited for, and no other."""
        turn = _Turn(texts.keys())
        with turn.lock:
            with self._mutex:
                earlier = [other for other in self._turns if not other.keys.isdisjoint(texts)]
                self._turns.add(turn)
            for other in earlier:
                with other.lock:
                    pass
            done = self.cache.get(texts.keys()) if earlier else {}
            made = self._embed({key: text for key, text in texts.items() if key not in done})
            self.cache.put(made, lambda: self._source.intact(generation))
        self.embedded += len(texts) - len(done)
        return done | made

    def _sort_out(
        self, documents: Iterable[Document]
    ) -> tuple[dict[int, int], dict[int, str], dict[int, Encoding]]:
        """Cache keys by point, texts by cache key, and supplied vectors by point."""
        keys, texts = {}, {}
        supplied: dict[int, Encoding] = {}
        space = self._embedder.name, 4 * self._embedder.dimension
        for _, facts, passages in documents:
            if facts.vector and (facts.model, len(facts.vector)) == space:
                encoding = Encoding(unit(np.frombuffer(facts.vector, np.float32)))
                supplied |= {passage.point: encoding for passage in passages}
                continue
            for passage in passages:
                key = keys[passage.point] = cache_key(facts.ns, passage.text)
                texts[key] = passage.text
        return keys, texts, supplied

    def _embed(self, texts: dict[int, str]) -> dict[int, bytes]:
        if not texts:
            return {}
        try:
            encodings = self._embedder.embed(list(texts.values()))
        except ModelUnavailableError as error:
            self._embedder.load()  # if it is not just this text, there is no point in going on
            if len(texts) == 1:
                logger.warning("%s; until a later try, only its words find that memory", error)
                return {}
            return {k: v for item in texts.items() for k, v in self._embed(dict([item])).items()}
        return {k: e.vector.tobytes() + e.tokens for k, e in zip(texts, encodings, strict=True)}
