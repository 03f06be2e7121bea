"""Copies the catalog's changed rows into a collection. Catching up and rebuilding are both this."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from scema_memory.catalog.outlines import Outline
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.schema import PASSAGE_BITS, line_key
from scema_memory.embedding.cache import VectorCache
from scema_memory.embedding.embedder import Embedder, unit
from scema_memory.errors import DamageError, ModelUnavailableError
from scema_memory.index import points
from scema_memory.index.engine import Collection, Mark
from scema_memory.index.points import Passage, Point
from scema_memory.log.root import Root
from scema_memory.model.values import Kind
from scema_memory.progress import Progress, silent

T = TypeVar("T")
logger = logging.getLogger("scema_memory")


class Source(Protocol):
    """The ledger, or the catalog that a rebuild is folding."""

    root: Root
    era: int

    def read(self, ask: Callable[[Catalog], T]) -> T: ...

    def intact(self, era: int) -> bool: ...


class Changes(NamedTuple):
    outlines: list[Outline]
    mark: Mark
    era: int


class Projector:
    def __init__(self, source: Source, embedder: Embedder) -> None:
        self.source, self.embedder = source, embedder
        self.cache = VectorCache(source.root, embedder.fingerprint)
        self.embedded = 0
        """Passages that it has had to embed."""

    def check(self, kind: Kind, collection: Collection, mark: Mark) -> None:
        """A collection must have been projected from the very bytes that the log now holds."""
        if mark.line and mark.checksum != self.source.read(lambda c: c.checksum_at(mark.line)):
            collection.discard()
            raise DamageError(f"the {kind} collection was built from another log")

    def catch_up(self, kind: Kind, collection: Collection, progress: Progress = silent) -> None:
        """Up to at least where the log stood when this began."""
        first = line_key(kind, 0)
        goal = self.source.read(Catalog.heads)[kind].last
        line = -1
        while line < goal:
            line = self.step(kind, collection)
            progress(f"indexing {kind}", max(0, line - first), max(0, goal - first))
            if line < goal:  # an erasure shortens the log
                goal = min(goal, self.source.read(Catalog.heads)[kind].last)

    def step(self, kind: Kind, collection: Collection) -> int:
        """Project some of what is new. Returns the line reached."""
        with collection.projecting():
            mark = collection.mark()
            self.check(kind, collection, mark)
            changes = self.source.read(lambda catalog: self._changes(catalog, kind, mark))
            if changes.mark != mark:
                self._project(collection, *changes)
            return changes.mark.line

    def audit(self, kind: Kind, collection: Collection) -> None:
        """For a collection just opened: count its points, and retry what the model refused."""
        with collection.projecting():
            mark, era = collection.mark(), self.source.era
            if mark.skipped:
                outlines = self.source.read(lambda catalog: catalog.outlines_at(mark.skipped))
                self._project(collection, outlines, mark, era)
            head = self.source.read(Catalog.heads)[kind]
            if head.last == mark.line and (count := collection.count()) != head.points:
                collection.discard()
                raise DamageError(f"the {kind} collection has {count} of {head.points} points")

    def passages(self, outlines: Iterable[Outline]) -> list[Passage]:
        return [p for outline in outlines for p in points.passages_of(outline, self.embedder)]

    def entries(self, passages: Sequence[Passage], era: int) -> dict[int, bytes]:
        """The passages' cache entries, made if need be. Those the model refuses are absent."""
        wanted = {passage.key: passage.content for passage in passages}
        found = self.cache.get(wanted.keys())
        texts, made = {}, {}
        for key, content in wanted.items():
            if key in found:
                continue
            if isinstance(content, str):
                texts[key] = content
            else:
                made[key] = unit(np.frombuffer(content, np.float32)).tobytes()
        made |= self._embed(texts)
        self.embedded += len(texts)
        self.cache.put(made, lambda: self.source.intact(era))
        return found | made

    def complete(self, passages: Sequence[Passage], entries: dict[int, bytes]) -> list[Point]:
        dimension = self.embedder.dimension
        return [points.completed(p, entries.get(p.key), dimension) for p in passages]

    def _changes(self, catalog: Catalog, kind: Kind, mark: Mark) -> Changes:
        with catalog.transaction():
            page = catalog.changed_since(kind, mark.line)
            line = page[-1].facts.change if page else catalog.heads()[kind].last
            reached = mark._replace(line=line, checksum=catalog.checksum_at(line))
            return Changes(page, reached, self.source.era)

    def _project(
        self, collection: Collection, outlines: list[Outline], mark: Mark, era: int
    ) -> None:
        passages = self.passages(outlines)
        stale = [id for facts, _ in outlines if facts.lines > 1 for id in points.stale_ids(facts)]
        entries = self.entries(passages, era)
        refused = {p.id >> PASSAGE_BITS for p in passages if p.key not in entries}
        skipped = refused | set(mark.skipped).difference(o.facts.slot for o in outlines)
        mark = mark._replace(skipped=tuple(sorted(skipped)))
        collection.apply(self.complete(passages, entries), stale, mark)

    def _embed(self, texts: dict[int, str]) -> dict[int, bytes]:
        if not texts:
            return {}
        try:
            encodings = self.embedder.embed(list(texts.values()))
        except ModelUnavailableError as error:
            self.embedder.load()  # if it is not just this text, there is no point in going on
            if len(texts) == 1:
                logger.warning("%s; until a later try, only its words find that memory", error)
                return {}
            return {k: v for item in texts.items() for k, v in self._embed(dict([item])).items()}
        return {k: e.vector.tobytes() + e.tokens for k, e in zip(texts, encodings, strict=True)}
