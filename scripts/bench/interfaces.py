"""Each verb through the library, RemoteStore, MCP and the command line, and the hooks.

It works on a store that scale.py has made, and adds a few hundred memories to it.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from anyio.from_thread import start_blocking_portal
from labelled import table
from mcp import Client, StdioServerParameters
from service import TOKEN, service
from synthetic import Corpus
from timing import each

from scema_memory import MemoryStore, RemoteStore, Store
from scema_memory.store.declaration import VERBS
from scema_memory.tools import TOOLS

BARE = """
import numpy, onnxruntime, tokenizers
from huggingface_hub import hf_hub_download
get = lambda file: hf_hub_download("Xenova/all-MiniLM-L6-v2", file, local_files_only=True,
    revision="751bff37182d3f1213fa05d7196b954e230abad9")
ids = numpy.array([tokenizers.Tokenizer.from_file(get("tokenizer.json")).encode("a query").ids])
inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
onnxruntime.InferenceSession(get("onnx/model_quantized.onnx")).run(None, inputs)
"""
ROUNDS, ROUNDS_OF_COMMANDS = 15, 1
Arguments = dict[str, Any]
Front = Callable[[str, Arguments], object]


def one_round(store: MemoryStore, texts: Iterator[str]) -> dict[str, Arguments]:
    """Each verb with its arguments, on fresh memories and in an order in which all succeed."""
    name, text = secrets.token_hex(4), partial(next, texts)
    a, b, c = (store.believe(text()).id for _ in range(3))
    episode, procedure = store.remember(text(), session=name).id, store.learn(text(), ["a"]).id
    branch = {"decision": name, "hypothesis": "h"}
    return {
        "remember": {"text": text()},
        "believe": {"claim": text(), "key": name},
        "learn": {"name": text(), "steps": [text()]},
        "decline": branch | {"statement": text(), "projected": 0.5, "reason": "outranked"},
        "resolve": branch | {"realised": 0.3},
        "observe": {"messages": [{"role": "user", "content": text()}]},
        "support": {"id": a},
        "contradict": {"id": a},
        "reinforce": {"id": procedure, "success": True},
        "update": {"id": a, "text": text()},
        "set_ttl": {"id": episode, "seconds": 3600},
        "unrelate": {"edge_id": store.relate(episode, b, "about").id},
        "relate": {"from_id": episode, "to_id": a, "type": "about"},
        "dismiss": {"ids": [a]},
        "supersede": {"id": b, "by": a},
        "merge": {"keep_id": a, "ids": [c]},
        "forget": {"id": b},
        "revive": {"id": b},
        "similar": {"id": a},
        "recall": {"query": text()},
        "context": {"query": text(), "max_tokens": 1000},
        **{verb: {"id": episode} for verb in ("get", "history", "relations", "around")},
        "timeline": {"key": name},
        **{verb: {} for verb in ("brief", "review", "retired", "calibration", "branches", "stats")},
    }


def through(store: Store) -> Front:
    return lambda verb, arguments: VERBS[verb].call(getattr(store, verb), dict(arguments))


def run(words: list[Any], given: object = None) -> None:
    sent = json.dumps(given).encode()
    subprocess.run([sys.executable, *words], input=sent, check=True, capture_output=True)


def program(root: Path) -> list[str]:
    return ["-m", "scema_memory", "--root", str(root), "--namespace", "default"]


def command(root: Path, verb: str, arguments: Arguments) -> None:
    words = [verb.replace("_", "-"), "--json"]
    for name, value in arguments.items():
        if value is True:
            words.append(f"--{name}")
        elif not VERBS[verb].arguments[name].positional:
            words += [f"--{name.replace('_', '-')}", str(value)]
        elif name != "messages":
            words += value if isinstance(value, list) else [str(value)]
    run([*program(root), *words], arguments.get("messages"))


@contextmanager
def over_mcp(root: Path) -> Iterator[Front]:
    words = [*program(root), "mcp"]
    launch = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(launch)) as client,
    ):

        def call(verb: str, arguments: Arguments) -> None:
            if (answer := portal.call(client.call_tool, verb, arguments)).is_error:
                sys.exit(str(answer))

        yield call


def timed(front: Front, rounds: list[dict[str, Arguments]]) -> dict[str, str]:
    times = [{v: each(partial(front, v), [a])[0] for v, a in one.items()} for one in rounds]
    return {verb: f"{median(one[verb] for one in times):.1f}" for verb in rounds[0]}


def verbs(root: Path, texts: Iterator[str]) -> None:
    columns = {}
    with MemoryStore(root) as store:

        def rounds(count: int) -> list[dict[str, Arguments]]:
            made = [one_round(store, texts) for _ in range(count)]
            store.sync()
            return made

        columns["library"] = timed(through(store), rounds(ROUNDS))
        remote, tools, commands = rounds(ROUNDS), rounds(ROUNDS), rounds(ROUNDS_OF_COMMANDS)
    with service(root) as url:
        columns["RemoteStore"] = timed(through(RemoteStore(url, token=TOKEN)), remote)
    with over_mcp(root) as front:
        columns["MCP"] = timed(front, [{v: one[v] for v in one if v in TOOLS} for one in tools])
    columns["command line"] = timed(partial(command, root), commands)
    row = table([f"{root.name}, ms", *columns])
    for verb in columns["library"]:
        row(verb, *(column.get(verb, "") for column in columns.values()))


def from_cold(roots: list[Path], questions: list[str]) -> None:
    """The stores in turn, so that a noisy moment hits all alike."""

    def hook(event: str) -> Callable[[Path, str], None]:
        return lambda root, q: run(
            [*program(root), "hook"], {"hook_event_name": event, "prompt": q}
        )

    runs = {
        "a bare process that embeds one query": lambda *_: run(["-c", BARE]),
        "recall": lambda root, question: run([*program(root), "recall", question]),
        "the hook at a conversation's start": hook("SessionStart"),
        "the hook for a prompt": hook("UserPromptSubmit"),
    }
    row = table(["From cold, ms", *(root.name for root in roots)])
    for name, one in runs.items():
        times = [[each(partial(one, root), [q])[0] for root in roots] for q in questions[:7]]
        row(name, *(f"{median(column):.0f}" for column in zip(*times, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("roots", type=Path, nargs="+")
    given = parser.parse_args()
    corpus = Corpus(given.data)
    from_cold(given.roots, corpus.questions)
    for root in given.roots:
        verbs(root, iter(corpus.questions[100:]))
