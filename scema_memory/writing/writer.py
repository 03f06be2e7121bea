"""Carries out a write: plans it under the store's lock, appends, syncs, and only then returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scema_memory.catalog.live import Append, LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.writing.batch import Batch


@dataclass(frozen=True)
class Writer:
    live: LiveCatalog
    now: Callable[[], float]
    dimension: int | None
    """The setting of a store without a model."""
    permit: Callable[[], None]
    """Raises if the write is no longer allowed. It is asked under the lock."""

    def write[T](self, plan: Callable[[Batch], T]) -> T:
        def work(catalog: Catalog, append: Append) -> T:
            result = plan(batch := self._batch(catalog))
            append(batch.lines, True)
            return result

        return self.live.write(work)

    def write_in_parts(self, plans: Callable[[], Iterable[Callable[[Batch], None]]]) -> None:
        """One write that is too large for memory. Each plan sees what the earlier ones wrote."""

        def work(catalog: Catalog, append: Append) -> None:
            for plan in plans():
                plan(batch := self._batch(catalog))
                append(batch.lines, False)

        self.live.write(work)

    def _batch(self, catalog: Catalog) -> Batch:
        self.permit()
        return Batch(self.live, catalog, self.now(), self.dimension)
