"""The command line, MCP and HTTP beside the library, on a store that scale.py has made."""

import argparse
import asyncio
import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from labelled import table
from mcp import Client, StdioServerParameters
from synthetic import Corpus
from timing import each, typical

from scema_memory import MemoryStore

BARE = """
import numpy, onnxruntime, tokenizers
from huggingface_hub import hf_hub_download
get = lambda file: hf_hub_download("Xenova/all-MiniLM-L6-v2", file, local_files_only=True,
    revision="751bff37182d3f1213fa05d7196b954e230abad9")
ids = numpy.array([tokenizers.Tokenizer.from_file(get("tokenizer.json")).encode("a query").ids])
inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
onnxruntime.InferenceSession(get("onnx/model_quantized.onnx")).run(None, inputs)
"""
Row = Callable[..., None]


def program(root: Path) -> list[str]:
    return [sys.executable, "-m", "scema_memory", "--root", str(root)]


def hooks(row: Row, root: Path, questions: list[str]) -> None:
    def run(words: list[str], **event: str) -> None:
        subprocess.run(words, input=json.dumps(event).encode(), check=True, capture_output=True)

    hook = [*program(root), "--namespace", "default", "hook"]
    runs: dict[str, Callable[[str], None]] = {
        "a bare process": lambda _: run([sys.executable, "-c", BARE]),
        "start": lambda _: run(hook, hook_event_name="SessionStart"),
        "prompt": lambda prompt: run(hook, hook_event_name="UserPromptSubmit", prompt=prompt),
    }
    times = [[each(one, [question])[0] for one in runs.values()] for question in questions[:9]]
    for name, taken in zip(runs, zip(*times, strict=True), strict=True):
        row(f"hook: {name}", f"{median(taken):.0f} ms")


def command_line(row: Row, root: Path, questions: list[str], beside: str) -> None:
    runs = {
        "a bare process that embeds one query": lambda _: [sys.executable, "-c", BARE],
        "recall": lambda question: [*program(root), "recall", question],
        "remember": lambda question: [*program(root), "remember", question],
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    for question in questions[:9]:  # in turn, so that a noisy moment hits all alike
        for name, words in runs.items():
            times[name] += each(
                lambda words: subprocess.run(words, check=True, capture_output=True),
                [words(question)],
            )
    for name, taken in times.items():
        row(f"command line{beside}: {name}", f"{median(taken):.0f} ms, the first {taken[0]:.0f}")


async def over_mcp(row: Row, root: Path, questions: list[str]) -> None:
    started, (python, *words) = time.perf_counter(), program(root)
    launch = StdioServerParameters(command=python, args=[*words, "mcp"], env=dict(os.environ))
    async with Client(launch) as client:
        row("MCP: launch to handshake", f"{1000 * (time.perf_counter() - started):.0f} ms")

        async def timed(tool: str, **arguments: Any) -> float:
            started = time.perf_counter()
            assert not (await client.call_tool(tool, arguments)).is_error
            return 1000 * (time.perf_counter() - started)

        await timed("recall", query="warm up")
        command_line(row, root, questions[9:], " beside MCP")
        with MemoryStore(root) as store:
            store.sync()
            pairs = [
                (each(store.recall, [q])[0], await timed("recall", query=q))
                for q in questions[:300]
            ]
        ours, theirs = (median(column) for column in zip(*pairs, strict=True))
        row("MCP: recall", f"{theirs:.2f} ms, against the library's {ours:.2f}")
        row(
            "MCP: remember",
            f"{median([await timed('remember', text=q) for q in questions[:99]]):.2f} ms",
        )


@contextmanager
def service(root: Path) -> Iterator[Callable[..., Any]]:
    with subprocess.Popen(
        [*program(root), "serve", "--port", "0"], stdout=subprocess.PIPE
    ) as child:
        port, token = re.search(r":(\d+)/#token=(\S+)", child.stdout.readline().decode()).groups()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        mine = threading.local()

        def post(verb: str, **body: Any) -> Any:
            if not hasattr(mine, "connection"):
                mine.connection = http.client.HTTPConnection("127.0.0.1", int(port))
            mine.connection.request("POST", f"/v1/{verb}", json.dumps(body).encode(), headers)
            answer = json.load(response := mine.connection.getresponse())
            assert response.status == 200, answer
            return answer

        try:
            yield post
        finally:
            child.terminate()


def over_http(row: Row, root: Path, questions: list[str], seconds: float) -> None:
    with service(root) as post:
        post("sync")
        row("HTTP: recall", typical(lambda q: post("recall", query=q), questions[300:600]))
        row("HTTP: remember", typical(lambda q: post("remember", text=q), questions[:99]))
        before, end, turns = post("stats")["total"], time.monotonic() + seconds, count()

        def turn(n: int) -> None:
            question = questions[n % len(questions)]
            post("remember", text=f"{question} {n}") if n % 2 else post("recall", query=question)

        def client(_: int) -> list[float]:
            return each(turn, iter(lambda: next(turns) if time.monotonic() < end else None, None))

        if seconds:
            with ThreadPoolExecutor(32) as pool:
                times = sorted(t for taken in pool.map(client, range(32)) for t in taken)
                lost = before + len(times) // 2 - pool.submit(post, "stats").result()["total"]
            figures = (
                f"{len(times) / seconds:.0f} calls/s, p99 {times[len(times) * 99 // 100]:.0f} ms"
            )
            row("HTTP: 32 clients, half of the calls writes", f"{figures}, no error, {lost} lost")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("root", type=Path)
    parser.add_argument("--load-seconds", type=float, default=60)
    arguments = parser.parse_args()
    asked, row = Corpus(arguments.data).questions, table(["Work", arguments.root.name])
    command_line(row, arguments.root, asked, "")
    hooks(row, arguments.root, asked[20:])
    asyncio.run(over_mcp(row, arguments.root, asked))
    over_http(row, arguments.root, asked, arguments.load_seconds)
