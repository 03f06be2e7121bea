"""Any sentence-transformers model, by hub name, by folder or already loaded."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from scema_memory.embedding.embedder import Embedder, Encoding, model_failure, unit
from scema_memory.embedding.tokens import sign_bits
from scema_memory.errors import ModelUnavailableError, missing_extra
from scema_memory.locks import new_lock
from scema_memory.text.english import muted
from scema_memory.text.terms import script_of

_WORDS_OF_A_SCRIPT = 600  # English vocabularies have under 500 entries in any other
_E5_PROMPTS = ("query: ", "passage: ")  # the E5 models need them, and do not declare them
# A folder may have any name. Its model card still says what the model is, or was made from.
_E5_CARD = re.compile(
    r"^(- name:|base_model:\s*-?|#) *(intfloat/)?(multilingual-)?e5-", re.I | re.M
)


class SentenceModel(Embedder):
    def __init__(self, name: str, device: str | None = None, loaded: Any = None) -> None:
        self.name: str = name
        self._device, self._loaded = device, loaded
        self._loading = new_lock()
        self._busy = new_lock()  # the tokenizer serves one thread at a time

    @cached_property
    def _model(self) -> Any:
        with self._loading:
            if self._loaded is None:
                self._loaded = self._load()
        return self._loaded

    def _load(self) -> Any:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            needs = missing_extra(f"the model {self.name}", "sentence-transformers")
            raise ModelUnavailableError(needs) from None
        with suppress(Exception):  # the hub is asked only about a model that is not cached
            return SentenceTransformer(self.name, device=self._device, local_files_only=True)
        try:
            return SentenceTransformer(self.name, device=self._device)
        except Exception as error:
            raise model_failure(self.name, error) from error

    @cached_property
    def _prompts(self) -> tuple[str, str]:
        """For queries and for documents."""
        declared = self._model.prompts
        default = declared.get(self._model.default_prompt_name) or ""
        document = next(filter(None, map(declared.get, ("document", "passage", "corpus"))), default)
        query = declared.get("query") or default
        known_as = f"{self.name} {self._model.model_card_data.base_model}".lower()
        card = getattr(self._model, "_model_card_text", None) or ""
        is_e5 = "e5" in re.split(r"[\s/_-]", known_as) or _E5_CARD.search(card)
        return _E5_PROMPTS if is_e5 and not (query or document) else (query, document)

    @cached_property
    def _scripts(self) -> Counter[str]:
        vocabulary: dict[str, int] = getattr(
            getattr(self._model, "tokenizer", None), "get_vocab", dict
        )()
        return Counter(map(script_of, vocabulary))

    def reads(self, script: str) -> bool:
        if script == "LATIN":
            return True
        spells_bytes = self._scripts["LATIN"] == self._scripts.total()  # and may know anything
        return spells_bytes or self._scripts[script] >= _WORDS_OF_A_SCRIPT

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return self._encode(texts, self._prompts[1], "document")

    def embed_query(self, text: str) -> Encoding:
        return self._encode([text], self._prompts[0], "query")[0]

    def _encode(self, texts: Sequence[str], prompt: str, task: str) -> list[Encoding]:
        with self._busy:
            try:
                windows = [self._windows(text, prompt) for text in texts]
                flat = [text for parts in windows for text, _ in parts]
                outputs = iter(
                    self._model.encode(flat, prompt=prompt, task=task, output_value=None)
                )
            except Exception as error:
                raise model_failure(self.name, error) from error
        return [_joined([(next(outputs), words) for _, words in parts]) for parts in windows]

    def _windows(self, text: str, prompt: str) -> list[tuple[str, list[str]]]:
        """The text in halves until each fits the model, with the word of each token."""
        tokenizer: Any = getattr(self._model, "tokenizer", None)
        if not getattr(tokenizer, "is_fast", False):
            return [(text, [])]
        offsets = tokenizer(prompt + text, return_offsets_mapping=True, verbose=False)
        spans = offsets["offset_mapping"]
        if len(spans) <= self._model.max_seq_length or len(text) < 2:
            places = _words_by_place(text, len(prompt))
            return [(text, [places.get(end - 1, "") if end > at else "" for at, end in spans])]
        cut = text.rfind(" ", len(text) // 4, len(text) // 2) + 1 or len(text) // 2
        return [*self._windows(text[:cut], prompt), *self._windows(text[cut:], prompt)]


def _words_by_place(text: str, shift: int) -> dict[int, str]:
    """Punctuation and stop words have none."""
    letters = muted(text)
    return {
        shift + place: word[0]
        for word in re.finditer(r"\S+", text)
        for place in range(*word.span())
        if letters[place].isalnum()
    }


def _joined(parts: list[tuple[dict[str, Any], list[str]]]) -> Encoding:
    vectors, tokens = [], b""
    kept: list[str] = []
    for output, words in parts:
        vectors.append(unit(output["sentence_embedding"].float().cpu().numpy()))
        if "token_embeddings" not in output or not words:
            continue
        states = output["token_embeddings"][output["attention_mask"].bool()].float().cpu().numpy()
        if states.shape == (len(words), len(vectors[0])):
            tokens += sign_bits(states[list(map(bool, words))])
            kept += filter(None, words)
    return Encoding(unit(np.sum(vectors, axis=0)), tokens, kept)
