"""What a verb works with: one namespace of one open store."""

import math
from collections.abc import Callable
from typing import Annotated

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.view import View, viewing
from scema_memory.errors import InvalidInputError, NotAllowedError, validating
from scema_memory.log.revocations import Revocations
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import When
from scema_memory.progress import Progress
from scema_memory.store.declaration import IN_PROCESS
from scema_memory.store.setup import Setup
from scema_memory.text.times import seconds
from scema_memory.writing.writer import Writer

Reporter = Annotated[Progress, IN_PROCESS]


class Handle:
    _live: LiveCatalog
    _setup: Setup
    _clock: Callable[[], float]
    _namespace: str
    _also_read: tuple[str, ...] = ()
    _parent: Handle | None = None
    """The handle that a scoped one was made from, which keeps the store open."""
    _granted_at: float | None = None

    def _now(self) -> float:
        now = self._clock()
        with validating("clock"):
            return seconds(now)

    def _writer(self) -> Writer:
        embedder = self._setup.embedder()
        dimension = None if embedder.name else embedder.dimension
        return Writer(self._live, self._now, dimension, self._require_unrevoked)

    def _require_unrevoked(self) -> None:
        if self._granted_at is not None:
            revoked = Revocations(self._live.root.memory)
            if revoked.since(self._granted_at, "namespace", self._namespace):
                raise NotAllowedError("this token has been revoked")

    def _change(self, rule: Callable[..., MemoryRecord], *arguments: object) -> MemoryRecord:
        return self._writer().write(
            lambda batch: batch.catalog.resolved(rule(batch, self._namespace, *arguments))
        )

    def _view[T](self, as_of: When | None, look: Callable[[View], T]) -> T:
        now, then = (self._now(), math.inf) if as_of is None else (seconds(as_of),) * 2
        return viewing(self._live, self._namespace, now, then, look)

    def _require_unscoped(self, action: str) -> None:
        if self._parent:
            raise InvalidInputError(f"a handle scoped to {self._namespace!r} cannot {action}")


def until_erased[H: Handle](handle: H, granted_at: float) -> H:
    """Makes a handle refuse every write, even one under way, once its namespace is erased."""
    handle._granted_at = granted_at
    return handle
