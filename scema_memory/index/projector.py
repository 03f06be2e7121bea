"""Copies the catalog's changed rows into a collection. Catching up and rebuilding are both this."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from scema_memory.catalog.documents import Document
from scema_memory.catalog.queries import PAGE, Catalog, Changes
from scema_memory.catalog.slots import line_number, slot_of
from scema_memory.embedding.embedder import Embedder, Encoding
from scema_memory.errors import DamageError, ModelUnavailableError, StaleError
from scema_memory.index.encoder import Encoder, Source
from scema_memory.index.engine import Collection, Mark, Space
from scema_memory.index.points import points_of
from scema_memory.model.values import Kind
from scema_memory.progress import Progress, silent


class Part(NamedTuple):
    """Which changes to project. One namespace's can go ahead of the collection's mark."""

    namespace: str | None = None
    after: int = 0
    """The line up to which that namespace has gone ahead already."""
    page: int = PAGE


_ALL = Part()


class _Page(NamedTuple):
    changes: Changes
    mark: Mark
    """Where the collection will stand after them."""
    head: int
    generation: int


class Projector:
    def __init__(self, source: Source, embedder: Embedder) -> None:
        self.source, self.encoder = source, Encoder(source, embedder)

    def catch_up(
        self,
        kind: Kind,
        collection: Collection,
        progress: Progress = silent,
        parts: Iterator[Part] | None = None,
    ) -> int:
        """Up to at least where the log stood when this began. Returns the line reached."""
        goal = self.source.read(Catalog.heads)[kind].last
        line = -1
        while line < goal:
            part = next(parts) if parts else _ALL
            line = self.step(kind, collection, part._replace(after=max(part.after, line)))
            progress(f"indexing {kind}", line_number(line), line_number(goal))
            if line < goal:  # an erasure shortens the log
                goal = min(goal, self.source.read(Catalog.heads)[kind].last)
        return line

    def step(self, kind: Kind, collection: Collection, part: Part = _ALL) -> int:
        """Project some of what is new. Returns the line reached."""
        mark = collection.look()
        page = self.source.read(lambda c: c.transaction(partial(_read, c, kind, mark, part)))
        if page is None:
            collection.discard()
            raise DamageError(f"the {kind} collection was built from another log")
        if page.changes.documents or page.mark != mark:
            self._project(kind, collection, mark, page)
        return page.changes.line

    def audit(self, kind: Kind, collection: Collection) -> None:
        """For a collection just opened: count its points, and retry what the model refused."""
        if (mark := collection.mark).skipped:

            def refused(catalog: Catalog) -> _Page:
                changes = catalog.changes_to(list(mark.skipped), mark.line)
                return _Page(changes, mark, catalog.heads()[kind].last, catalog.generation)

            self._project(kind, collection, mark, self.source.read(refused))
        head = self.source.read(Catalog.heads)[kind]
        count = collection.count() if head.last == mark.line else head.points
        if count != head.points and self.source.read(Catalog.heads)[kind] == head:
            collection.discard()
            raise DamageError(f"the {kind} collection has {count} of {head.points} points")

    def _project(self, kind: Kind, collection: Collection, start: Mark, page: _Page) -> None:
        """The model works before the lock is taken. What changed meanwhile is read again."""
        changes, places = page.changes, [document.slot for document in page.changes.documents]

        def afresh(catalog: Catalog) -> Changes:
            if catalog.generation != page.generation:
                raise StaleError("the slots have other meanings now")
            unchanged = catalog.heads()[kind].last == page.head
            return changes if unchanged else catalog.changes_to(places, changes.line)

        encodings = self._encoded(changes.documents, page.generation)
        with collection.projecting():
            held = collection.mark
            if held.line > start.line and held.line >= changes.line:  # another thread was quicker
                return
            documents, stale, _ = self.source.read(lambda c: c.transaction(partial(afresh, c)))
            if documents != changes.documents:
                encodings = self._encoded(documents, page.generation)
            points = [point for document in documents for point in points_of(document, encodings)]
            refused = {slot_of(point.id) for point in points if point.id not in encodings}
            skipped = tuple(sorted(refused | set(held.skipped).difference(places)))
            reached = held if held.line > page.mark.line else page.mark
            collection.apply(points, stale, start, reached._replace(skipped=skipped))

    def _encoded(self, documents: list[Document], generation: int) -> dict[int, Encoding]:
        """A namespace at a time, so that a recall that wants one of them waits for no other."""
        in_order = sorted(documents, key=lambda document: document.facts.ns)
        groups = groupby(in_order, lambda document: document.facts.ns)
        found = (self.encoder.encode(group, generation) for _, group in groups)
        return {point: encoding for some in found for point, encoding in some.items()}


def _read(catalog: Catalog, kind: Kind, mark: Mark, part: Part) -> _Page | None:
    """None if the mark is not of this log."""
    if mark.line and mark.checksum != catalog.checksum_at(mark.line):
        return None
    after = mark.line if part.namespace is None else max(mark.line, part.after)
    changes = catalog.changes_since(kind, after, None, part.namespace, part.page)
    if not (
        part.namespace and catalog.others_changed(kind, mark.line, changes.line, part.namespace)
    ):
        mark = mark._replace(line=changes.line, checksum=catalog.checksum_at(changes.line))
    return _Page(changes, mark, catalog.heads()[kind].last, catalog.generation)


class _CacheOnly(Embedder):
    def __init__(self, space: Space) -> None:
        self.name, self.fingerprint, self.dimension = space

    def embed(self, texts: Sequence[str]) -> list[Encoding]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> Encoding:
        raise ModelUnavailableError("not embedded yet")


def project_cached(source: Source, space: Space, kind: Kind, collection: Collection) -> None:
    """With no model: as far as the cache has vectors. The rest is left to whoever searches."""
    projector = Projector(source, _CacheOnly(space))
    with closing(projector.encoder.cache), suppress(ModelUnavailableError):
        projector.catch_up(kind, collection)
