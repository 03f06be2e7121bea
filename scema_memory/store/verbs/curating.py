"""The verbs that keep memory true over time, and the brief."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Annotated

import numpy as np

from scema_memory.catalog.schema import EVERY_MEMORY
from scema_memory.catalog.view import View, not_found
from scema_memory.errors import IndexUnavailableError
from scema_memory.index.live import mending
from scema_memory.model import keys
from scema_memory.model.fold import Memory
from scema_memory.model.records import MemoryRecord
from scema_memory.model.values import KINDS, Count, Kind, Label, Name, When
from scema_memory.recall.brief import brief
from scema_memory.recall.context import Context, Packer, estimate_tokens
from scema_memory.recall.hits import Hit
from scema_memory.recall.neighbours import neighbours
from scema_memory.recall.relevance import RELEVANCE_FLOOR
from scema_memory.recall.retired import Retired, retired
from scema_memory.recall.review import Review, ReviewItem
from scema_memory.store.declaration import IN_PROCESS, verb
from scema_memory.store.stats import index_state
from scema_memory.store.verbs.reading import ReadingVerbs
from scema_memory.writing import curation

_OPENING_CHARACTERS = 2000  # of a long memory, what others are compared with
_SHORT_BACKLOG = 64  # lines; embedding them takes a fraction of a second


class CuratingVerbs(ReadingVerbs):
    @verb("write")
    def merge(self, keep_id: Name, *ids: Name) -> MemoryRecord:
        """Let one memory take over the others' tallies, evidence and edges, and supersede them.

        :param keep_id: The one that stays.
        :param ids: The others, of the same kind.
        """
        return self._change(curation.merge, keep_id, ids)

    @verb("write")
    def supersede(self, id: Name, *, by: Name) -> MemoryRecord:
        """Retire a memory in favour of one that exists, and return that one.

        :param id: The one that is outdated.
        :param by: The one that takes its place, with its pin and key but not its tallies.
        """
        return self._change(curation.supersede, id, by)

    @verb("read")
    def retired(
        self,
        query: Label = "",
        *,
        kinds: list[Kind] | None = None,
        as_of: When | None = None,
    ) -> list[Retired]:
        """The superseded and the forgotten memories, newest first. `revive` brings one back.

        :param query: Only those that hold all of these words.
        :param kinds: Only these kinds.
        :param as_of: As memory stood then.
        """
        return self._view(as_of, lambda view: list(retired(view, query, kinds or KINDS)))

    @verb("write")
    def revive(self, id: Name) -> MemoryRecord:
        """Undo `forget`, a supersession or a merge. A keyed belief becomes the current value.

        :param id: The memory that was ended.
        """
        return self._change(curation.revive, id)

    @verb("write")
    def dismiss(self, *ids: Name) -> None:
        """Decide that an item of `review` is right as it is, so that it does not come back.

        :param ids: All of the item's.
        """
        self._writer().write(lambda batch: curation.dismiss(batch, self._namespace, ids))

    @verb("read")
    def review(self, *, k: Count = 10) -> list[ReviewItem]:
        """What needs a decision, most useful first.

        :param k: How many items.
        """
        if not any(head.last for head in self._live.catch_up().values()):
            return []

        def attempt() -> list[ReviewItem]:
            index = self._setup.open().index
            with neighbours(index, self._namespace) as near:
                return Review(near, partial(self._view, None)).items(k)

        return mending(attempt)

    @verb("read")
    def similar(
        self, id: Name, *, k: Count = 5, kind: Kind | None = None, wait: bool = True
    ) -> list[Hit]:
        """The live memories that say the same as one, or speak of the same thing.

        :param id: The memory.
        :param k: The most hits.
        :param kind: Only this kind.
        :param wait: If False, fail at once where the model or the index is not ready.
        """

        def find(view: View) -> Memory:
            if not ((row := view.catalog.row(self._namespace, id)) and row.memory.live(view.now)):
                raise not_found(id, self._namespace)
            return row.memory

        memory, embedder = self._view(None, find), self._setup.embedder()
        if not wait:
            lag = index_state(self._live, self._setup).lag
            if not embedder.ready or lag is None or lag > _SHORT_BACKLOG:
                raise IndexUnavailableError("the index is not ready; sync() or a recall readies it")
        asked: object = memory.record.text[:_OPENING_CHARACTERS]
        if memory.supplied and memory.supplied.model == embedder.name:
            asked = np.frombuffer(memory.supplied.vector, np.float32)
        selection = self._selection({"kinds": kind, "min_relevance": RELEVANCE_FLOOR})
        hits = self._search(asked, selection, k, False, memory.record).hits
        return self._finished(hits[:k], selection, False)

    @verb("read")
    def around(self, id: Name, *, before: Count = 2, after: Count = 2) -> list[MemoryRecord]:
        """The turns on either side of a memory in its session, in order, without itself.

        :param id: The memory.
        :param before: How many earlier turns.
        :param after: How many later turns.
        """

        def turns(view: View) -> list[MemoryRecord]:
            row = view.catalog.row(self._namespace, view.record(id).id)

            def side(later: bool, count: int) -> list[MemoryRecord]:
                others = (turn.memory for turn in view.catalog.turns(row, later)) if row else ()
                live = (view.catalog.resolved(m.record) for m in others if m.live(view.now))
                return list(islice(live, count))

            return side(False, before)[::-1] + side(True, after)

        return self._view(None, turns)

    @verb("read")
    def timeline(self, key: Name, *, subject: Label = "") -> list[MemoryRecord]:
        """The values that a key has had, latest first.

        :param key: As `believe` was given it.
        :param subject: Likewise.
        """

        def values(view: View) -> list[MemoryRecord]:
            rows = view.catalog.of_topic(self._namespace, keys.topic(subject, key), False)
            return [view.catalog.resolved(r.memory.record) for r in rows if r.memory.live(view.now)]

        return self._view(None, values)

    @verb("read")
    def brief(
        self,
        *,
        max_tokens: Count = 2000,
        count_tokens: Annotated[Callable[[str], int], IN_PROCESS] = estimate_tokens,
    ) -> Context:
        """What to know at the start of a conversation. It takes no query and loads no model.

        :param max_tokens: The budget.
        :param count_tokens: Your model's counter. The default overestimates.
        """
        selection = self._selection({})
        first = self._pinned(selection)
        packer = Packer(max_tokens, count_tokens, self._namespace, selection.zone)

        def chosen(view: View) -> tuple[list[Hit], int]:
            views = [replace(view, namespace=name) for name in (self._namespace, *self._also_read)]
            counts = (v.catalog.term_counts(v.namespace, [EVERY_MEMORY]) for v in views)
            total = sum(count.get(EVERY_MEMORY, 0) for count in counts)
            return first + brief(views, first, selection, packer), total

        hits, total = self._view(None, chosen)
        left_out = max(0, total - len(hits))
        return packer.pack(self._finished(hits, selection, False), left_out, excerpts=True)
