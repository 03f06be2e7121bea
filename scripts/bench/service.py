"""One service with 1,000 tenants: its throughput, and what one tenant can do to another.

The load comes from wrk, which must be on the PATH. The store is made if it does not exist.
"""

import argparse
import io
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

from labelled import table
from synthetic import Corpus
from timing import each

from scema_memory import MemoryStore, RemoteStore

TOKEN, TENANTS, CLIENTS = "a token for the benchmark", 1000, 32
SCRIPT = """
local questions, n = {}, 0
math.randomseed(os.time())
for line in io.lines(os.getenv("QUESTIONS")) do questions[#questions + 1] = line end
local every = tonumber(os.getenv("WRITE_EVERY"))
function request()
  n = n + 1
  local verb, field = "recall", "query"
  if every > 0 and n % every == 0 then verb, field = "remember", "text" end
  local path = "/v1/" .. verb .. "?namespace=user" .. math.random(0, os.getenv("TENANTS") - 1)
  local body = '{"' .. field .. '":' .. questions[math.random(#questions)] .. "}"
  return wrk.format("POST", path, nil, body)
end
function done(summary, latency)
  local rate = summary.requests / summary.duration * 1e6
  print("RESULT " .. rate .. " " .. latency:percentile(99) / 1e3)
end
"""
Row = Callable[..., None]


@contextmanager
def service(root: Path) -> Iterator[str]:
    words = [sys.executable, "-m", "scema_memory", "--root", root, "serve", "--port", "0"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env=os.environ | {"SCEMA_TOKEN": TOKEN}, **streams) as child:
        try:
            url = child.stdout.readline().decode().split()[-1]
            RemoteStore(url, token=TOKEN).sync()
            yield url
        finally:
            child.terminate()


def tenant(url: str, name: str) -> RemoteStore:
    return RemoteStore(url, token=TOKEN, namespace=name, timeout=600)


def throughput(row: Row, url: str, root: Path, questions: list[str], seconds: int) -> None:
    """The library and the service in turn, so that a noisy moment hits both alike."""
    with MemoryStore(root) as store:
        store.sync()
        names, chance = store.namespaces(), random.Random(0)

        def one_thread() -> float:
            asked = chance.sample(questions, 300)
            times = each(lambda query: store.scoped(chance.choice(names)).recall(query), asked)
            return 1000 * len(times) / sum(times)

        load(url, questions, 0, 8)  # until the service's readers have started
        for name, every in (("recalling", 0), ("half of the calls writes", 2)):
            runs = [(one_thread(), *load(url, questions, every, seconds // 4)) for _ in range(4)]
            alone, rate, slow = map(mean, zip(*runs, strict=True))
            figures = f"{rate:.0f} calls/s, {rate / alone:.2f}x one thread's {alone:.0f} recalls/s"
            row(f"{CLIENTS} clients, {name}", f"{figures}; p99 {slow:.0f} ms")


def load(url: str, questions: list[str], write_every: int, seconds: int) -> tuple[float, float]:
    """Calls a second, and the p99 in milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "load.lua")).write_text(SCRIPT)
        (asked := Path(folder, "questions")).write_text("\n".join(map(json.dumps, questions)))
        words = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout=30s", "-s", script]
        variables = {"QUESTIONS": asked, "WRITE_EVERY": str(write_every), "TENANTS": str(TENANTS)}
        report = subprocess.check_output(
            [*words, "-H", f"Authorization: Bearer {TOKEN}", url],
            env=os.environ | variables,
            text=True,
        )
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    rate, slow = re.search(r"RESULT (\S+) (\S+)", report).groups()
    return float(rate), float(slow)


def novel(sentences: list[str], size: int) -> Iterator[str]:
    """Texts that no cache has."""
    chance = random.Random()
    return (f"{chance.choice(sentences)} {chance.random():.6f}." for _ in range(size))


def importing(store: RemoteStore, sentences: list[str]) -> None:
    rows = "\n".join(json.dumps({"text": text}) for text in novel(sentences, 2000))
    store.import_file(io.StringIO(rows))


def erasing(store: RemoteStore, sentences: list[str]) -> None:
    store.erase(store.remember(next(novel(sentences, 1))).id)


def exporting(store: RemoteStore, _: list[str]) -> None:
    sum(1 for _ in RemoteStore(store.url, token=TOKEN).export(all_namespaces=True))


def largest(store: RemoteStore, sentences: list[str]) -> str:
    return " ".join(novel(sentences, 12_000)).encode()[: 1 << 20].decode(errors="ignore")


NOISES: dict[str, Callable[[RemoteStore, list[str]], object]] = {
    "imports": importing,
    "erases": erasing,
    "exports the whole store": exporting,
    "sends queries of 1 MB": lambda store, sentences: store.recall(largest(store, sentences)),
    "writes texts of 1 MB": lambda store, sentences: store.remember(largest(store, sentences)),
}


def noisy(url: str, name: str, sentences: list[str], seconds: int) -> None:
    store, end = tenant(url, "noisy"), time.monotonic() + seconds
    store.remember("hello")
    while time.monotonic() < end:
        NOISES[name](store, sentences)
        time.sleep(0.5 * (name == "writes texts of 1 MB"))  # else the backlog outlasts the run


def recalls_while(url: str, questions: list[str], going: Callable[[], bool]) -> list[float]:
    store, asked = tenant(url, "user0"), (questions[n % len(questions)] for n in count())
    times = []
    while going():
        times += each(store.recall, [next(asked)])
        time.sleep(0.01)
    return sorted(times)


def p99(times: list[float]) -> float:
    return times[len(times) * 99 // 100]


def fairness(row: Row, url: str, corpus: Corpus, names: list[str], seconds: int) -> None:
    end = time.monotonic() + seconds
    quiet = p99(recalls_while(url, corpus.questions, lambda: time.monotonic() < end))
    row("a tenant's recall, all quiet", f"p99 {quiet:.1f} ms")
    for name in names:
        other = get_context("fork").Process(
            target=noisy, args=(url, name, corpus.sentences, seconds)
        )
        other.start()
        times = recalls_while(url, corpus.questions, other.is_alive)
        if other.exitcode:
            sys.exit(f"the tenant that {name} failed")
        figures = f"p99 {p99(times):.1f} ms, {p99(times) / quiet:.1f}x; slowest {times[-1]:.0f} ms"
        row(f"while another {name}", figures)
        if name in ("imports", "writes texts of 1 MB"):
            tenant(url, "noisy").erase_namespace("noisy")


def erasures(row: Row, url: str, sentences: list[str]) -> None:
    store = tenant(url, "leaving")
    for size in (1, 100):
        ids = [r.id for r in store.remember_many({"text": t} for t in novel(sentences, size))]
        row(f"erasing {size}", f"{each(lambda ids: store.erase(*ids), [ids])[0] / 1000:.1f} s")


def main(data: Path, root: Path, size: int, seconds: int, only: list[str]) -> None:
    corpus, row = Corpus(data), table(["Work", f"{size:,} memories, {TENANTS:,} tenants"])
    if not root.exists():
        with MemoryStore(root) as store:
            store.import_file(corpus.prepare(root, size, TENANTS))
    with service(root) as url:
        if "load" in only:
            throughput(row, url, root, corpus.questions, seconds)
        if names := [name for name in NOISES if name.split()[0] in only]:
            fairness(row, url, corpus, names, seconds)
        if "erasures" in only:
            erasures(row, url, corpus.sentences)


if __name__ == "__main__":
    parts = ["load", *(name.split()[0] for name in NOISES), "erasures"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("root", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    main(**vars(parser.parse_args()))
