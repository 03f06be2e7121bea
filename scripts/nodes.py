"""Qdrant nodes on loopback, with telemetry off, for the tests, the soak and the benchmarks.

The program is `qdrant` on the PATH, or the one that `QDRANT` names.
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import urllib3

PROGRAM = shutil.which(os.environ.get("QDRANT", "qdrant"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Node:
    def __init__(self, folder: str, settings: dict[str, object], peers: list[Node] | None) -> None:
        """`settings` are Qdrant's own, such as SERVICE__API_KEY. `peers` make it a cluster."""
        port, grpc, p2p = (free_port() for _ in range(3))
        self.url, self.uri, self.grpc_port = (
            f"http://127.0.0.1:{port}",
            f"http://127.0.0.1:{p2p}",
            grpc,
        )
        ours = {
            "SERVICE__HOST": "127.0.0.1",
            "SERVICE__HTTP_PORT": port,
            "SERVICE__GRPC_PORT": grpc,
        }
        ours |= {"TELEMETRY_DISABLED": "true", "CLUSTER__P2P__PORT": p2p}
        ours |= {"CLUSTER__ENABLED": json.dumps(peers is not None)}
        self.folder = folder
        self._variables = {
            f"QDRANT__{name}": str(value) for name, value in (ours | settings).items()
        }
        self._options = [] if peers is None else ["--uri", self.uri]
        self._options += ["--bootstrap", peers[0].uri] if peers else []

    def start(self) -> None:
        with open(os.path.join(self.folder, "log"), "ab") as log:
            self.process = subprocess.Popen(
                [PROGRAM, *self._options],
                cwd=self.folder,
                env=os.environ | self._variables,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(urllib3.exceptions.HTTPError):
                if urllib3.request("GET", f"{self.url}/readyz", retries=False).status == 200:
                    return
            time.sleep(0.1)
        with open(os.path.join(self.folder, "log")) as log:
            raise RuntimeError(f"Qdrant did not start: {log.read()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: object = None) -> Any:
        response = urllib3.request(method, self.url + path, json=body, timeout=60, retries=False)
        if response.status != 200:
            raise RuntimeError(response.data)
        return response.json()["result"]

    def collections(self) -> list[str]:
        return sorted(one["name"] for one in self.call("GET", "/collections")["collections"])

    def is_whole(self) -> bool:
        """Whether every replica that it knows of is active."""
        states = (self.call("GET", f"/collections/{name}/cluster") for name in self.collections())
        shards = (
            shard for state in states for shard in state["local_shards"] + state["remote_shards"]
        )
        return all(shard["state"] == "Active" for shard in shards)


@contextmanager
def nodes(count: int = 1, **settings: object) -> Iterator[list[Node]]:
    """One node, or a cluster."""
    started: list[Node] = []
    with ExitStack() as stack:
        for _ in range(count):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            started.append(node := Node(folder, settings, started if count > 1 else None))
            stack.callback(node.kill)
            node.start()
        yield started


def wait_until_whole(cluster: list[Node]) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(RuntimeError):  # a collection went meanwhile
            if all(node.is_whole() for node in cluster):
                return
        time.sleep(0.2)
    raise TimeoutError("a replica stays behind")
