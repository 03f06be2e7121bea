"""Where a command finds the memory: in a folder, or behind a service."""

import os
from pathlib import Path
from typing import NamedTuple

from scema_memory.errors import InvalidInputError
from scema_memory.model.values import DEFAULT_NAMESPACE
from scema_memory.remote.store import RemoteStore
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.store import Store


class Place(NamedTuple):
    root: str
    """With a service, only the hooks keep anything here."""
    url: str | None
    namespace: str | None
    """The one that an option or a variable names."""

    @property
    def folder(self) -> Path:
        return Path(self.root).expanduser().absolute()

    def open(self) -> Store:
        if self.url:
            return RemoteStore(self.url, namespace=self.namespace)
        return MemoryStore(self.root, namespace=self.namespace)

    def chosen_namespace(self, store: Store) -> str | None:
        """The one that the user has chosen in any way, a setting and a token included."""
        if self.namespace or store.namespace != DEFAULT_NAMESPACE:
            return store.namespace
        return store.namespace if isinstance(store, RemoteStore) and store.about.limited else None


def place_of(root: str | None, url: str | None, namespace: str | None) -> Place:
    """From the options. Either goes before the other's variable."""
    if url == "":
        raise InvalidInputError("--url is empty")
    if root and url:
        raise InvalidInputError("give --root or --url, not both")
    url = url or (None if root else os.environ.get("SCEMA_URL"))
    namespace = os.environ.get("SCEMA_NAMESPACE") or None if namespace is None else namespace
    return Place(root or _default_root(), url, namespace)


def _default_root() -> str:
    if named := os.environ.get("SCEMA_ROOT"):
        return named
    if os.path.isdir(".scema"):
        return ".scema"
    from platformdirs import user_data_path

    return str(user_data_path("scema-memory"))
