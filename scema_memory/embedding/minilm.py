"""The default model: all-MiniLM-L6-v2 as int8 ONNX, without torch. A process loads it once.

Each text has a run of its own. That is faster than batching, and an int8 vector would otherwise
depend on its batch mates, so that a rebuild would not reproduce it. Seven tenths of the time is
matrix products; fusing the rest of the graph by hand saves 6%, and needs the `onnx` package.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from scema_memory.children import cores, keep_forever
from scema_memory.embedding.embedder import Baseline, Embedder, Encoding, unit
from scema_memory.embedding.tokens import sign_bits
from scema_memory.errors import ModelUnavailableError
from scema_memory.model.values import digest
from scema_memory.settings import DEFAULT_MODEL
from scema_memory.text.english import muted
from scema_memory.text.terms import remembering_words

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_GRAPH, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_FOLDER = "models--" + _REPOSITORY.replace("/", "--")
_UNKNOWN, _OPENING, _CLOSING = 100, 101, 102
_WINDOW = 510
_MASK, _TYPES = np.ones((1, _WINDOW + 2), np.int64), np.zeros((1, _WINDOW + 2), np.int64)
_LATELY = 1.0  # seconds
_QUERY_THREADS = 2  # a fifth faster than one; a query is too short to share further


class MiniLM(Embedder):
    name = DEFAULT_MODEL
    dimension, sample = 384, None
    fingerprint = digest(_REPOSITORY, _REVISION)
    baseline = Baseline()

    def __init__(self) -> None:
        self._asked_at, self._asker = -_LATELY, 0

    @property
    def ready(self) -> bool:
        return all(os.path.exists(_cached(file)) for file in (_GRAPH, _TOKENIZER))

    def reads(self, script: str) -> bool:
        return script == "LATIN"

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        encode = partial(_encode, _session(1, os.getpid()))
        _tokenizer()  # loaded here, and not by each thread
        if len(texts) <= 4:
            return list(map(encode, texts))
        caller, all_but_one = threading.get_ident(), threading.Semaphore(max(1, cores() - 1))

        def considerately(text: str) -> Encoding:
            """While other threads send queries, a core is left to them."""
            asking = self._asker != caller and time.monotonic() < self._asked_at + _LATELY
            with all_but_one if asking else nullcontext():
                return encode(text)

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(considerately, texts))

    def embed_query(self, text: str) -> Encoding:
        """A program that asks from several threads has its own use for the cores."""
        self._asked_at, self._asker = time.monotonic(), threading.get_ident()
        alone = threading.current_thread() is threading.main_thread()
        return _encode(_session(min(_QUERY_THREADS, cores()) if alone else 1, os.getpid()), text)


def _encode(session: Any, text: str) -> Encoding:
    ids: list[int] = []
    kept, words, unknown = [], [], 0
    for word in text.split():
        pieces, telling, unread = _pieces(word)
        for place in telling:
            kept.append(len(ids) + place)
            words.append(word)
        ids += pieces
        unknown += unread
    runs = [_run(session, ids[n : n + _WINDOW]) for n in range(0, len(ids) or 1, _WINDOW)]
    states = np.concatenate(runs)
    rows = [n + 1 + 2 * (n // _WINDOW) for n in kept]  # past each window's own two marks
    return Encoding(unit(np.add.reduce(states)), sign_bits(states.take(rows, 0)), words, unknown)


@remembering_words
def _pieces(word: str) -> tuple[list[int], list[int], int]:
    """Its token ids, the places of those that are kept, and how many more are unknown."""
    tokens, letters = _tokenizer().encode(word, add_special_tokens=False), muted(word)
    ids = tokens.ids
    telling = [n for n, (start, _) in enumerate(tokens.offsets) if letters[start].isalnum()]
    known = [n for n in telling if ids[n] != _UNKNOWN]
    return ids, known, len(telling) - len(known)


def _run(session: Any, ids: list[int]) -> Any:
    window = np.array([[_OPENING, *ids, _CLOSING]], np.int64)
    mask, types = _MASK[:, : window.size], _TYPES[:, : window.size]
    inputs = {"input_ids": window, "attention_mask": mask, "token_type_ids": types}
    return session.run(["last_hidden_state"], inputs)[0][0]


@cache
def _session(threads: int, process: int) -> Any:
    """A forked child has none of its parent's threads, and so needs a session of its own."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with _loading(_GRAPH) as path:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.enable_mem_pattern = threads > 1  # queries repeat their lengths, texts seldom
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    keep_forever(session)  # freeing it waits for its threads, which a forked child lacks
    return session


@cache
def _tokenizer() -> Any:
    with _loading(_TOKENIZER) as path:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(path)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _cached(file: str) -> str:
    """By the cache's documented layout. The hub's client makes a cold recall a quarter slower."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return os.path.join(HF_HUB_CACHE, _FOLDER, "snapshots", _REVISION, file)


@contextmanager
def _loading(file: str) -> Iterator[str]:
    """The file's path. The hub is asked only for a file that is not in its cache."""
    if not os.path.exists(path := _cached(file)):
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from huggingface_hub.constants import HF_HUB_CACHE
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
                f"{_FOLDER} from another machine into {HF_HUB_CACHE}, following its links "
                "(cp -RL). Writing and listing work without it."
            ) from error
    try:
        yield path
    except Exception as error:
        raise ModelUnavailableError(
            f"cannot load {path}: {error}; delete {_FOLDER} to download it again"
        ) from error
