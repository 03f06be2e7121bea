"""The default model: all-MiniLM-L6-v2 as int8 ONNX, without torch. A process loads it once.

Each text has a run of its own. That is faster than batching, and an int8 vector would otherwise
depend on its batch mates, so that a rebuild would not reproduce it.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from scema_memory.embedding.embedder import Baseline, Embedder, Encoding, sign_bits, unit
from scema_memory.errors import ModelUnavailableError
from scema_memory.heap import keep_forever
from scema_memory.model.values import digest
from scema_memory.settings import DEFAULT_MODEL
from scema_memory.text.english import muted

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_UNKNOWN, _OPENING, _CLOSING = 100, 101, 102
_WINDOW = 510
_QUERY_THREADS = 2  # a fifth faster than one; a query is too short to share further


class MiniLM(Embedder):
    name = DEFAULT_MODEL
    dimension = 384
    fingerprint = digest(_REPOSITORY, _REVISION)
    baseline = Baseline()  # the ranking weights are on this model's scale

    def __init__(self) -> None:
        self._alone = threading.Lock()

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        session = _session(1, os.getpid())
        _tokenizer()  # loaded here, and not by each thread

        def run(some: Sequence[str]) -> list[Encoding]:
            return [_encode(session, text) for text in some]

        if len(texts) <= 4:
            return run(texts)
        with ThreadPoolExecutor(_cores()) as pool:
            shares = pool.map(run, (texts[start : start + 4] for start in range(0, len(texts), 4)))
            return [encoding for share in shares for encoding in share]

    def embed_query(self, text: str) -> Encoding:
        alone = self._alone.acquire(blocking=False)  # else other queries have a use for the cores
        try:
            threads = min(_QUERY_THREADS, _cores()) if alone else 1
            return _encode(_session(threads, os.getpid()), text)
        finally:
            if alone:
                self._alone.release()


def _encode(session: Any, text: str) -> Encoding:
    tokens = _tokenizer().encode(text, add_special_tokens=False)
    ids, runs = tokens.ids, []
    for first in range(0, len(ids) or 1, _WINDOW):
        window = [_OPENING, *ids[first : first + _WINDOW], _CLOSING]
        rows = np.array([[window], [[1] * len(window)], [[0] * len(window)]], np.int64)
        inputs = {"input_ids": rows[0], "attention_mask": rows[1], "token_type_ids": rows[2]}
        runs.append(session.run(["last_hidden_state"], inputs)[0][0])
    text = muted(text)
    words = {n: start for n, (start, _) in enumerate(tokens.offsets) if text[start].isalnum()}
    known = [n for n in words if ids[n] != _UNKNOWN]
    states = np.concatenate([run[1:-1] for run in runs]).take(known, axis=0)
    vector = unit(sum(np.add.reduce(run) for run in runs))
    return Encoding(vector, sign_bits(states), [words[n] for n in known], len(words) - len(known))


@cache
def _session(threads: int, process: int) -> Any:
    """A forked child has none of its parent's threads, and so needs a session of its own."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with _loading("onnx/model_quantized.onnx") as path:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.enable_mem_pattern = False  # every text has another shape
        # The helper thread stays awake for a query that follows at once, and no longer.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "3000")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    keep_forever(session)  # freeing it waits for its threads, which a forked child lacks
    return session


@cache
def _tokenizer() -> Any:
    with _loading("tokenizer.json") as path:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(path)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _loading(file: str) -> Iterator[str]:
    """The file's path. The hub is asked only for a file that is not in its cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = "models--" + _REPOSITORY.replace("/", "--")
    # The cache's documented layout. The hub's client would cost a quarter second of imports.
    path = os.path.join(HF_HUB_CACHE, folder, "snapshots", _REVISION, file)
    if not os.path.exists(path):
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from tenacity import Retrying, stop_after_attempt, wait_fixed

        try:
            # With no network at all, the download would go on trying for half a minute.
            briefly = Retrying(stop=stop_after_attempt(3), wait=wait_fixed(0.5), reraise=True)
            briefly(get_hf_file_metadata, hf_hub_url(_REPOSITORY, file, revision=_REVISION))
            path = hf_hub_download(_REPOSITORY, file, revision=_REVISION)  # shows progress
        except Exception as error:
            raise ModelUnavailableError(
                f"the model {_REPOSITORY} (23 MB) is not cached and cannot be downloaded "
                f"({type(error).__name__}). Run `scema-memory sync` once with a network, or copy "
                f"{folder} from another machine into {HF_HUB_CACHE}. "
                "Writing and listing work without it."
            ) from error
    try:
        yield path
    except Exception as error:
        raise ModelUnavailableError(
            f"cannot load {path}: {error}; delete {folder} to download it again"
        ) from error
