"""The default model: all-MiniLM-L6-v2 as int8 ONNX, without torch.

Each text has a run of its own. That is faster than batching, and an int8 vector would otherwise
depend on its batch mates, so that a rebuild would not reproduce it.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from scema_memory.embedding.embedder import Baseline, Embedder, Encoding, sign_bits, unit
from scema_memory.errors import ModelUnavailableError
from scema_memory.model.values import digest
from scema_memory.settings import DEFAULT_MODEL

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_UNKNOWN, _OPENING, _CLOSING = 100, 101, 102
_WINDOW = 510


class MiniLM(Embedder):
    name = DEFAULT_MODEL
    dimension = 384
    fingerprint = digest(_REPOSITORY, _REVISION)
    baseline = Baseline()  # the ranking weights are on this model's scale

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        files = _fetch("onnx/model_quantized.onnx"), _fetch("tokenizer.json")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # no pool: safe to fork
        try:
            session = onnxruntime.InferenceSession(files[0], options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(files[1])
        except Exception as error:
            folder = os.path.dirname(files[1])
            raise ModelUnavailableError(
                f"cannot load the model in {folder}: {error}; delete it to download it again"
            ) from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return session, tokenizer

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        tokenizer = self._model[1]

        def one(text: str) -> Encoding:
            return self._run(tokenizer.encode(text, add_special_tokens=False).ids)

        if len(texts) < 4:
            return [one(text) for text in texts]
        with ThreadPoolExecutor(_cores()) as pool:
            return list(pool.map(one, texts))

    def embed_query(self, text: str) -> Encoding:
        tokens = self._model[1].encode(text, add_special_tokens=False)
        ids = tokens.ids
        starts = [-1 if i == _UNKNOWN else s for i, (s, _) in zip(ids, tokens.offsets, strict=True)]
        return self._run(ids)._replace(starts=starts)

    def _run(self, ids: list[int]) -> Encoding:
        total, tokens = np.zeros(self.dimension, np.float32), b""
        for start in range(0, len(ids) or 1, _WINDOW):
            row = np.array([[_OPENING, *ids[start : start + _WINDOW], _CLOSING]], np.int64)
            blank = np.zeros(row.shape, np.int64)
            inputs = {"input_ids": row, "attention_mask": blank + 1, "token_type_ids": blank}
            states = self._model[0].run(["last_hidden_state"], inputs)[0][0]
            total += states.sum(axis=0)
            tokens += sign_bits(states[1:-1])
        return Encoding(unit(total), tokens)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _fetch(file: str) -> str:
    """The hub is asked only for a file that is not in its cache."""
    from huggingface_hub import constants

    folder = "models--" + _REPOSITORY.replace("/", "--")
    # The cache's documented layout. Asking the hub's client would cost a quarter second of imports.
    cached = os.path.join(constants.HF_HUB_CACHE, folder, "snapshots", _REVISION, file)
    if os.path.exists(cached):
        return cached
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(_REPOSITORY, file, revision=_REVISION))  # retries by itself
    except Exception as error:
        raise ModelUnavailableError(
            f"the model {_REPOSITORY} (23 MB) is not cached and cannot be downloaded "
            f"({type(error).__name__}). Run `scema-memory sync` once with a network, or copy "
            f"{folder} from another machine into {constants.HF_HUB_CACHE}. "
            "Writing and listing work without it."
        ) from error
