"""The verbs that read memories."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Annotated, Unpack

from pydantic import PlainValidator

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.view import Direction, View, every_row, not_found, viewing
from scema_memory.embedding.embedder import Vector, checked_vector
from scema_memory.errors import InvalidInputError, validating
from scema_memory.model.calibration import Branch, Calibration, calibrate
from scema_memory.model.filters import Filters, Selection
from scema_memory.model.lines import Line
from scema_memory.model.records import Edge, MemoryRecord
from scema_memory.model.values import Count, Embedding, Kind, Name, When, check_text
from scema_memory.recall.context import Context, estimate_tokens, pack
from scema_memory.recall.hits import Hit, qualified
from scema_memory.recall.listing import newest, place_of
from scema_memory.recall.rank import RELEVANCE_FLOOR
from scema_memory.store.declaration import IN_PROCESS, verb
from scema_memory.store.handle import Handle

MAX_K = 10_000
Asked = Annotated[str | Embedding, PlainValidator(lambda given: given, str | list[float])]


class ReadingVerbs(Handle):
    @verb("read")
    def recall(
        self,
        query: Asked | None = None,
        *,
        k: Count | None = 10,
        offset: Count = 0,
        after: str | None = None,
        related: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """The best k for a text or a vector; with no query, the newest. Filters apply first.

        :param query: What to look for.
        :param k: How many. With no query, None lists all.
        :param offset: How many to pass over.
        :param after: In a listing, the `cursor` of the last hit seen. Writes do not shift it.
        :param related: Bring each hit's related memories along.
        """
        selection = Selection(filters, self._now(), self._setup.settings.decay)
        count = None if k is None else offset + k
        if query is None:
            found = self._list(selection, count, after)
        elif after is None:
            found = self._search(query, selection, count)
        else:
            raise InvalidInputError("after pages a listing; with a query, use offset")
        hits = [self._told_apart(hit) for hit in found[offset:count]]
        return [self._with_related(hit, selection) for hit in hits] if related else hits

    @verb("read")
    def context(
        self,
        query: str,
        *,
        max_tokens: Count,
        count_tokens: Annotated[Callable[[str], int], IN_PROCESS] = estimate_tokens,
        k: Count = 20,
        **filters: Unpack[Filters],
    ) -> Context:
        """As many of the best k as fit a prompt. It is empty when nothing is relevant.

        :param query: The request that the agent is about to work on.
        :param max_tokens: The budget.
        :param count_tokens: Your model's counter. The default overestimates.
        :param k: The most memories.
        """
        if filters.get("min_relevance") is None:
            filters["min_relevance"] = RELEVANCE_FLOOR
        return pack(self.recall(query, k=k, **filters), max_tokens, count_tokens, self._namespace)

    @verb("read")
    def get(self, id: Name, *, as_of: When | None = None) -> MemoryRecord:
        """One live memory.

        :param id: The memory. One of a namespace that the handle also reads is "id@namespace".
        :param as_of: As it stood then.
        """

        def find(view: View) -> MemoryRecord:
            for name in self._also_read:
                if id.endswith(f"@{name}") and not view.find(id):
                    return replace(view, namespace=name).record(id.removesuffix(f"@{name}"))
            return view.record(id)

        return self._view(as_of, find)

    @verb("read")
    def relations(
        self, id: Name, *, direction: Direction = "outgoing", as_of: When | None = None
    ) -> list[Edge]:
        """A memory's edges to, or from, other live memories.

        :param id: The memory.
        :param direction: Which edges.
        :param as_of: As they stood then.
        """
        ties = self._view(as_of, lambda view: list(view.related(view.record(id).id, direction)))
        return [tie.edge for tie in ties]

    @verb("read")
    def history(self, id: Name) -> list[Line]:
        """Every line about an id, oldest first, also once it is expired or forgotten.

        :param id: The memory.
        """

        def lines(catalog: Catalog) -> list[Line]:
            if not (row := catalog.row(self._namespace, id)):
                raise not_found(id, self._namespace)
            return list(self._live.lines(catalog.spans(row.slot)))

        return self._live.read_locked(lines)

    @verb("read")
    def records(self, kind: Kind | None = None, *, after: str = "") -> Iterator[MemoryRecord]:
        """All live memories, by id, a page at a time.

        :param kind: Only this kind.
        :param after: Only the ids that follow this one.
        """
        now = self._now()
        for row in every_row(self._live, self._namespace, after):
            if kind in (None, (record := row.memory.record).kind) and row.memory.live(now):
                yield self._live.reread(partial(Catalog.resolved, record=record))

    @verb("read")
    def branches(self, *, resolved: bool | None = None, as_of: When | None = None) -> list[Branch]:
        """What calibration counts, newest first.

        :param resolved: False lists the open branches, and True the others.
        :param as_of: As they stood then.
        """
        found = self._view(as_of, lambda v: v.catalog.branches(v.namespace, v.now, v.as_of))
        return [branch for branch in found if resolved in (None, branch.realised is not None)]

    @verb("read")
    def calibration(self, *, as_of: When | None = None) -> Calibration:
        """How well projections matched outcomes, over the resolved branches alone.

        :param as_of: As it stood then.
        """
        return calibrate(self.branches(as_of=as_of))

    def _list(self, selection: Selection, count: int | None, after: str | None) -> list[Hit]:
        def first(view: View) -> list[Hit]:
            return list(islice(newest(view, self._setup.pasts.of(view), selection, after), count))

        names, times = (self._namespace, *self._also_read), (selection.now, selection.as_of)
        hits = [hit for name in names for hit in viewing(self._live, name, *times, first)]
        return (
            sorted(hits, key=lambda hit: place_of(hit.cursor), reverse=True)
            if self._also_read
            else hits
        )

    def _search(self, query: object, selection: Selection, count: int | None) -> list[Hit]:
        if count is None or count > MAX_K:
            raise InvalidInputError(
                f"with a query, k plus offset is at most {MAX_K:,}, got {count}"
            )
        asked: str | Vector
        if isinstance(query, str):
            with validating():
                asked = check_text(query, "query")
        else:
            asked = checked_vector(query, self._setup.embedder().dimension, "query")
        if not count or not (
            self._setup.opened or any(h.last for h in self._live.catch_up().values())
        ):
            return []
        opened = self._setup.open()
        hits = opened.searcher.search(asked, (self._namespace, *self._also_read), selection, count)
        opened.watcher.start()
        return hits

    def _told_apart(self, hit: Hit) -> Hit:
        if hit.namespace == self._namespace or not self._view(None, lambda view: view.find(hit.id)):
            return hit
        return replace(hit, id=qualified(hit.record))

    def _with_related(self, hit: Hit, selection: Selection) -> Hit:
        place = self._live, hit.record.namespace, selection.now, selection.as_of
        return replace(
            hit, related=viewing(*place, lambda view: list(view.related(hit.record.id, "both")))
        )
