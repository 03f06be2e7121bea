"""What the index needs from a model. Making an embedder loads nothing; using it does."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scema_memory.embedding.tokens import token_match
from scema_memory.errors import InvalidInputError, ModelUnavailableError
from scema_memory.model.values import digest

Vector = NDArray[np.float32]

# Sentences on unrelated topics, each with a question that it answers. They identify a model, and
# show how alike it finds things that belong together and things that do not.
_PAIRS = {
    "The ferry leaves the harbour at dawn.": "When does the boat leave?",
    "Compile the kernel with debugging symbols.": "How should the kernel be built?",
    "My grandmother bakes rye bread on Sundays.": "Who in the family makes bread?",
    "Interest rates rose again last quarter.": "Did the rates on loans go up?",
    "A violin has four strings.": "How many strings does a fiddle have?",
    "Glaciers carve deep valleys.": "What shaped these valleys in the ice age?",
    "I stopped running after I hurt my knee.": "Suggest some exercise that is easy on a knee.",
    "The cat hides whenever it thunders.": "Is the cat afraid of storms?",
}
_PROBES = list(_PAIRS)


class Encoding(NamedTuple):
    """A text's unit vector and, where the model gives them, the sign bits of its tokens.

    Those of punctuation and stop words are left out: they are half of all, and match by chance.
    """

    vector: Vector
    tokens: bytes = b""
    words: Sequence[str] = ()
    """For each of those tokens, the run of text between spaces that it comes from."""
    unknown: int = 0
    """How many more tokens the model's vocabulary had no entry for."""


class Scale(NamedTuple):
    """A model's mean similarity for unrelated texts, and for a question and its answer."""

    unrelated: float
    related: float

    def like(self, other: Scale, similarities: NDArray[Any]) -> NDArray[Any]:
        """What a model of the other scale would have said."""
        if self == other:
            return similarities
        stretch = (other.related - other.unrelated) / max(self.related - self.unrelated, 0.05)
        return np.asarray((similarities - self.unrelated) * stretch + other.unrelated)


class Baseline(NamedTuple):
    """By default, the default model's. The constants of the ranking are on its scale."""

    text: Scale = Scale(0.028, 0.571)
    token: Scale = Scale(0.076, 0.412)


def unit(vector: ArrayLike) -> Vector:
    values = np.asarray(vector, dtype=np.float64)
    return (values / (math.sqrt(values @ values) or 1.0)).astype(np.float32)


class Embedder(ABC):
    name: str | None
    """What the user calls the model. It labels the vectors that callers supply."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        """Passages of memories."""

    @abstractmethod
    def embed_query(self, text: str) -> Encoding:
        """One passage of a query."""

    def load(self) -> None:
        """Raises `ModelUnavailableError` unless the model works now."""
        self.embed(_PROBES[:1])
        self.embed_query(_PROBES[0])

    @property
    def identified(self) -> bool:
        """Whether `fingerprint` and `dimension` can be had without loading the model."""
        return isinstance(inspect.getattr_static(self, "fingerprint"), str)

    @property
    def ready(self) -> bool:
        """Whether using it would wait for no download and no long load."""
        return self.identified

    @cached_property
    def _probed(self) -> list[Encoding]:
        return self.embed(_PROBES)

    @cached_property
    def dimension(self) -> int:
        return len(self._probed[0].vector)

    @cached_property
    def sample(self) -> Vector | None:
        """What it makes of some sentences, a row each; None if it is known without that."""
        return np.array([probe.vector for probe in self._probed])

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models of one name and dimension."""
        signs = [np.sign(probe.vector).astype(int).tolist() for probe in self._probed[:2]]
        return digest(self.name, signs)

    @cached_property
    def baseline(self) -> Baseline:
        queries, own = (
            [self.embed_query(query) for query in _PAIRS.values()],
            np.eye(len(_PAIRS)) > 0,
        )

        def scale(similarity: Callable[[Encoding, Encoding], Any]) -> Scale:
            table = np.array([[similarity(q, probe) for probe in self._probed] for q in queries])
            return Scale(float(table[~own].mean()), float(table[own].mean()))

        text = scale(lambda query, probe: query.vector @ probe.vector)
        if not all(encoding.tokens for encoding in queries + self._probed):
            return Baseline(text)
        size = self.dimension
        return Baseline(text, scale(lambda q, p: token_match(q.tokens, p.tokens, [0], size).mean()))

    def reads(self, script: str) -> bool:
        """Whether it knows words in that script, and does not just spell them out."""
        return True


class NoModel(Embedder):
    """Callers bring all vectors."""

    name = sample = None

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.fingerprint = digest("own vectors", dimension)
        self.baseline = Baseline()

    def load(self) -> None:
        pass

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> Encoding:
        """Near nothing, so that words alone decide."""
        return Encoding(np.zeros(self.dimension, np.float32))


def checked_vector(values: object, dimension: int, what: str) -> Vector:
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(values, dtype=np.float32)
    except TypeError, ValueError, OverflowError:
        raise InvalidInputError(f"{what} must be a list of {dimension} numbers") from None
    if vector.shape != (dimension,):
        size = "x".join(map(str, vector.shape)) or 0
        raise InvalidInputError(f"{what} has dimension {size}, and this store's is {dimension}")
    if not np.isfinite(vector).all():
        raise InvalidInputError(f"{what} holds NaN or infinity; its values must be finite float32")
    return vector


def model_failure(name: str | None, error: Exception) -> ModelUnavailableError:
    return ModelUnavailableError(f"the model {name} failed: {type(error).__name__}: {error}")
