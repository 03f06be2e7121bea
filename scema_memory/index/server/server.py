"""One store's collections on a server, whatever their model.

Each kind has an alias, which points at one collection. A collection's metadata says whose it is,
and one that is not ours is never changed or dropped.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.index.server.bodies import Json
from scema_memory.index.server.connection import BRIEFLY, Connection, RefusedError, Request
from scema_memory.index.server.identity import identity
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.settings import Settings

_SECONDS_BETWEEN_SWEEPS, _SECONDS_FOR_NODES = 30, 3


class Server:
    def __init__(self, root: Root, settings: Settings) -> None:
        self.root, self.settings = root, settings
        self.connection = Connection(settings)
        self._swept_at = -float("inf")

    def prefix(self) -> str:
        return f"scema_{identity(self.root).store}_"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against the store's other projectors, in any process."""
        with self.connection.awaited(), disk.FolderLock(self.root.path):
            yield

    def is_current(self, metadata: Json, field: str = "epoch") -> bool:
        """Whether a collection is of its kind's present epoch or, by "follows", of the next."""
        return field in metadata and metadata[field] == identity(self.root).epochs[metadata["kind"]]

    def config(self, name: str, *, patient: bool = True) -> Json | None:
        """Of the collection or alias; None if there is none, and empty if it is not ours."""
        try:
            info = self.connection.call(Request("GET", f"/collections/{name}"), patient=patient)
        except StaleError:
            return None
        config: Json = info["config"]
        return config if (config.get("metadata") or {}).get("owner") == self.prefix() else {}

    def ours(self, named: Callable[[str], bool]) -> Iterator[Json]:
        """The configs of those whose names pass the test."""
        prefix, listed = self.prefix(), self.connection.call(Request("GET", "/collections"))
        for name in (collection["name"] for collection in listed["collections"]):
            config = name.startswith(prefix) and named(name) and self.config(name)
            if config and config["metadata"]["name"] == name:  # else it is someone's copy of ours
                yield config

    def take_alias(self, alias: str, name: str) -> None:
        if self.config(alias) == {}:
            raise RefusedError(f"{alias} on the server is not ours; rename it")
        swap = {"actions": [{"create_alias": {"collection_name": name, "alias_name": alias}}]}
        self.connection.call(Request("POST", f"/collections/aliases{BRIEFLY}", swap, True))
        for config in self.ours(lambda other: other.startswith(f"{alias}_") and other != name):
            if self.is_current(config["metadata"]):
                self.drop(config["metadata"]["name"])

    def drop(self, name: str, *, patient: bool = True) -> None:
        with suppress(StaleError):
            self.connection.call(
                Request("DELETE", f"/collections/{name}", None, True), patient=patient
            )

    def drop_erased(self) -> None:
        """Drop every collection from before the latest erasure from its kind."""
        current = [f"_{kind}_{epoch}_" for kind, epoch in identity(self.root).epochs.items()]
        for config in self.ours(lambda name: not any(part in name for part in current)):
            metadata = config["metadata"]
            if not (self.is_current(metadata) or self.is_current(metadata, "follows")):
                self.drop(metadata["name"])
        self._swept_at = time.monotonic()

    def sweep_now_and_then(self) -> None:
        """A restored snapshot may bring such a collection back at any time."""
        if time.monotonic() > self._swept_at + _SECONDS_BETWEEN_SWEEPS:
            self.drop_erased()

    def all_nodes_agree(self) -> bool:
        """Whether every node of a cluster has carried out all that has been decided so far."""
        cluster = self.connection.call(Request("GET", "/cluster"))
        if cluster["status"] == "disabled":
            return True
        decided, deadline = cluster["raft_info"]["commit"], time.monotonic() + _SECONDS_FOR_NODES
        while time.monotonic() < deadline:
            try:
                report = self.connection.call(Request("GET", "/cluster/telemetry"), patient=False)
            except IndexUnavailableError, StaleError:
                return False
            nodes = [peer.get("details") for peer in report["cluster"]["peers"].values()]
            if not all(nodes):
                return False
            if all(n["commit"] >= decided and not n["num_pending_operations"] for n in nodes):
                return True
            time.sleep(0.05)
        return False

    def close(self) -> None:
        self.connection.close()
