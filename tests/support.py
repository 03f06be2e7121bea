"""What many tests share."""

import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

DAY = 86_400
START = 1_767_225_600  # 2026-01-01, a Thursday
SAMPLES = Path(__file__).parent / "samples"
PROJECT = Path(__file__).parent.parent


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now


class Words:
    """A quick model: a bag of hashed words. It keeps a list of what it has embedded."""

    def __init__(self, salt="", dimension=256):
        self.salt, self.dimension, self.seen = salt, dimension, []

    def embed_query(self, text):
        vector = [0.0] * self.dimension
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32((self.salt + word).encode()) % self.dimension] += 1
        return vector

    def embed_documents(self, texts):
        self.seen += texts
        return [self.embed_query(text) for text in texts]


def ids(found):
    return [item.id for item in found]


def logs(root):
    return {path.name: path.read_bytes() for path in Path(root).glob("memory/*.jsonl")}


def files_holding(root, needle):
    found = subprocess.run(["grep", "-rlaF", needle, root], capture_output=True, text=True)
    return found.stdout.split()


def python(code, *arguments, env=None, **how):
    """Run code in a fresh process that can import these helpers."""
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(PROJECT)} | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
        **how,
    )


def command(root, *words):
    return [sys.executable, "-m", "scema_memory", "--root", str(root), *map(str, words)]


def cli(root, *words, env=None, **how):
    return subprocess.run(
        command(root, *words), env=os.environ | (env or {}), capture_output=True, timeout=300, **how
    )


def cli_json(root, *words, **how):
    done = cli(root, *words, "--json", **how)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
