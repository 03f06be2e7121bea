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
from scema_memory.recall.admission import Found
from scema_memory.recall.context import Context, Packer, estimate_tokens
from scema_memory.recall.hits import Hit, qualified
from scema_memory.recall.listing import newest, pinned, place_of
from scema_memory.recall.relevance import RELEVANCE_FLOOR
from scema_memory.recall.search import Wanted
from scema_memory.store.declaration import IN_PROCESS, verb
from scema_memory.store.handle import Handle

MAX_K = 10_000
Asked = Annotated[str | Embedding, PlainValidator(lambda given: given, str | list[float])]


def check_depth(count: int | None) -> int:
    if count is None or count > MAX_K:
        raise InvalidInputError(f"with a query, k plus offset is at most {MAX_K:,}, got {count}")
    return count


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
        distinct: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """The best k for a text or a vector; with no query, the newest. Filters apply first.

        :param query: What to look for.
        :param k: How many. With no query, None lists all.
        :param offset: How many to pass over.
        :param after: In a listing, the `cursor` of the last hit seen. Writes do not shift it.
        :param related: Bring each hit's related memories along.
        :param distinct: With a query, copies of one statement take one hit.
        """
        selection, count = self._selection(filters), None if k is None else offset + k
        if query is None:
            found = self._list(selection, count, after)
        elif after is None:
            found = self._search(query, selection, count, distinct).hits
        else:
            raise InvalidInputError("after pages a listing; with a query, use offset")
        return self._finished(found[offset:count], selection, related)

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
        """What is pinned, and as many of the best k as fit a prompt. Only what is relevant counts.

        :param query: The request that the agent is about to work on.
        :param max_tokens: The budget.
        :param count_tokens: Your model's counter. The default overestimates.
        :param k: The most entries, apart from the pinned.
        """
        if filters.get("min_relevance") is None:
            filters["min_relevance"] = RELEVANCE_FLOOR
        selection = self._selection(filters)
        first = self._pinned(selection)
        hits, omitted = self._search(query, selection, k + len(first), True)
        rest = [hit for hit in hits if not hit.record.pinned]
        omitted += sum(hit.copies for hit in rest[k:])
        packer = Packer(max_tokens, count_tokens, self._namespace, selection.zone)
        return packer.pack(self._finished(first + rest[:k], selection, True), omitted)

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

        return self._live.read(lines)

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

    def _selection(self, filters: Filters) -> Selection:
        settings = self._setup.settings
        return Selection(filters, self._now(), settings.decay, settings.timezone)

    def _in_each_namespace(
        self, selection: Selection, look: Callable[[View], list[Hit]]
    ) -> list[Hit]:
        names, times = (self._namespace, *self._also_read), (selection.now, selection.as_of)
        return [hit for name in names for hit in viewing(self._live, name, *times, look)]

    def _pinned(self, selection: Selection) -> list[Hit]:
        pasts = self._setup.pasts
        return self._in_each_namespace(selection, lambda v: pinned(v, pasts.of(v), selection))

    def _list(self, selection: Selection, count: int | None, after: str | None) -> list[Hit]:
        def first(view: View) -> list[Hit]:
            return list(islice(newest(view, self._setup.pasts.of(view), selection, after), count))

        hits = self._in_each_namespace(selection, first)
        return (
            sorted(hits, key=lambda h: place_of(h.cursor), reverse=True)
            if self._also_read
            else hits
        )

    def _search(
        self,
        query: object,
        selection: Selection,
        count: int | None,
        distinct: bool,
        like: MemoryRecord | None = None,
    ) -> Found:
        count = check_depth(count)
        asked: str | Vector
        if isinstance(query, str):
            with validating():
                asked = check_text(query, "query")
        else:
            asked = checked_vector(query, self._setup.embedder().dimension, "query")
        if not count or not (
            self._setup.opened or any(h.last for h in self._live.catch_up().values())
        ):
            return Found([])
        opened, names = self._setup.open(), (self._namespace, *self._also_read)
        found = opened.searcher.search(asked, names, Wanted(selection, count, distinct, like))
        opened.watcher.start()
        return found

    def _finished(self, hits: list[Hit], selection: Selection, related: bool) -> list[Hit]:
        """With ids that tell namespaces apart, and with their related memories if asked."""

        def finish(view: View) -> list[Hit]:
            tied = related and any(map(view.catalog.has_edges, {hit.namespace for hit in hits}))
            return [finish_one(view, hit, tied) for hit in hits]

        def finish_one(view: View, hit: Hit, tied: bool) -> Hit:
            if tied:
                theirs = replace(view, namespace=hit.namespace)
                hit = replace(hit, related=list(theirs.related(hit.id, "both")))
            clash = hit.namespace != self._namespace and view.catalog.row(self._namespace, hit.id)
            return replace(hit, id=qualified(hit.record)) if clash else hit

        if not (related or self._also_read):
            return hits
        return viewing(self._live, self._namespace, selection.now, selection.as_of, finish)
