"""From the `model` setting to an embedder."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scema_memory.embedding.embedder import Embedder, Encoding, NoModel, model_failure, unit
from scema_memory.embedding.minilm import MiniLM
from scema_memory.embedding.sentence import SentenceModel
from scema_memory.errors import InvalidInputError
from scema_memory.settings import DEFAULT_MODEL, Settings


class OwnModel(Embedder):
    """The user's object, with `embed_documents` and `embed_query`."""

    def __init__(self, model: Any) -> None:
        self._model = model
        names = (getattr(model, field, None) for field in ("name", "model_name", "model"))
        self.name = next((n for n in names if isinstance(n, str)), type(model).__qualname__)

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return self._ask(lambda: self._model.embed_documents(list(texts)), len(texts))

    def embed_query(self, text: str) -> Encoding:
        return self._ask(lambda: [self._model.embed_query(text)], 1)[0]

    def _ask(self, vectors: Callable[[], Any], count: int) -> list[Encoding]:
        try:
            return _encodings(vectors(), count)
        except FileNotFoundError, sqlite3.Error:
            raise  # a fault in the caller's own files, which no retry will mend
        except Exception as error:
            raise model_failure(self.name, error) from error


def _encodings(vectors: Any, count: int) -> list[Encoding]:
    matrix = np.asarray(vectors, dtype=float)
    if matrix.ndim != 2 or len(matrix) != count or not np.isfinite(matrix).all():
        raise ValueError(f"expected {count} finite vectors, got an array of shape {matrix.shape}")
    return [Encoding(unit(row)) for row in matrix]


def choose(settings: Settings) -> Embedder:
    model = settings.model
    if model is None and settings.dimension:
        return NoModel(settings.dimension)
    if model is None or isinstance(model, str):
        if model in (None, DEFAULT_MODEL, f"sentence-transformers/{DEFAULT_MODEL}"):
            return MiniLM()
        return SentenceModel(str(model), settings.device)
    if hasattr(model, "embed_documents") and hasattr(model, "embed_query"):
        return OwnModel(model)
    if hasattr(model, "model_card_data"):
        return SentenceModel(model.model_card_data.base_model or "SentenceTransformer", None, model)
    raise InvalidInputError(
        "model must be a name, a folder, a SentenceTransformer or an object with "
        f"embed_documents(texts) and embed_query(text), got a {type(model).__name__}"
    )
