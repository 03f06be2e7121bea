"""What every handle offers beside the verbs, be the memory in a folder or behind a service."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import tzinfo
from typing import Self

from scema_memory.errors import validating
from scema_memory.model.values import Kind, check_name
from scema_memory.store.verbs import Verbs


class Store(Verbs, ABC):
    """A `MemoryStore` or a `RemoteStore`. Use it to annotate code that takes either."""

    @property
    def namespace(self) -> str:
        """The one that this handle works in."""
        return self._namespace

    @property
    @abstractmethod
    def decay(self) -> dict[Kind, float]:
        """The exponent for each kind."""

    @property
    @abstractmethod
    def timezone(self) -> tzinfo | None:
        """The zone of the dates that are read and shown. None is the machine's."""

    @abstractmethod
    def now(self) -> float:
        """The store's clock, in Unix seconds."""

    def scoped(self, namespace: str, *, also_read: Iterable[str] = ()) -> Self:
        """A handle that is confined to one namespace.

        :param namespace: The only one that it can change.
        :param also_read: Others that it recalls from too.
        """
        with validating():
            check_name(namespace, "namespace")
            if isinstance(also_read, str) or not isinstance(also_read, Iterable):
                raise ValueError(f"also_read must be a list of namespaces, got {also_read!r}")
            shared = [check_name(name, "also_read") for name in also_read]
        if self._parent and not (namespace == self._namespace and {*shared} <= {*self._also_read}):
            self._require_unscoped("reach another namespace")
        handle = copy.copy(self)
        handle._namespace, handle._parent = namespace, self
        handle._also_read = tuple(dict.fromkeys(name for name in shared if name != namespace))
        return handle

    @abstractmethod
    def close(self, *, exiting: bool = False) -> None:
        """Release the files and connections. A scoped handle owns none.

        :param exiting: The process is about to end, so leave the index ready for the next one.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
