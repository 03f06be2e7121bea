"""Copies the catalog's changed rows into a collection. Catching up and rebuilding are both this."""

from scema_memory.catalog.documents import Document
from scema_memory.catalog.queries import Catalog, Changes
from scema_memory.catalog.slots import line_number, slot_of
from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import DamageError
from scema_memory.index.encoder import Encoder, Source
from scema_memory.index.engine import Collection, Mark
from scema_memory.index.points import points_of
from scema_memory.model.values import Kind
from scema_memory.progress import Progress, silent


class Projector:
    def __init__(self, source: Source, embedder: Embedder) -> None:
        self.source, self.encoder = source, Encoder(source, embedder)

    def catch_up(self, kind: Kind, collection: Collection, progress: Progress = silent) -> None:
        """Up to at least where the log stood when this began."""
        goal = self.source.read(Catalog.heads)[kind].last
        line = -1
        while line < goal:
            line = self.step(kind, collection)
            progress(f"indexing {kind}", line_number(line), line_number(goal))
            if line < goal:  # an erasure shortens the log
                goal = min(goal, self.source.read(Catalog.heads)[kind].last)

    def step(self, kind: Kind, collection: Collection) -> int:
        """Project some of what is new. Returns the line reached."""

        def read(catalog: Catalog) -> tuple[bool, Changes, Mark, int]:
            changes = catalog.changes_since(kind, mark.line)
            reached = mark._replace(line=changes.line, checksum=catalog.checksum_at(changes.line))
            same_log = mark.checksum == catalog.checksum_at(mark.line)
            return same_log, changes, reached, self.source.generation

        with collection.projecting():
            mark = collection.mark()
            same_log, changes, reached, generation = self.source.read(
                lambda catalog: catalog.transaction(lambda: read(catalog))
            )
            if mark.line and not same_log:
                collection.discard()
                raise DamageError(f"the {kind} collection was built from another log")
            if reached != mark:
                self._project(collection, changes.documents, changes.stale, reached, generation)
            return reached.line

    def audit(self, kind: Kind, collection: Collection) -> None:
        """For a collection just opened: count its points, and retry what the model refused."""
        with collection.projecting():
            mark, generation = collection.mark(), self.source.generation
            if mark.skipped:
                documents = self.source.read(lambda catalog: catalog.documents_at(mark.skipped))
                self._project(collection, documents, [], mark, generation)
            head = self.source.read(Catalog.heads)[kind]
            if head.last == mark.line and (count := collection.count()) != head.points:
                collection.discard()
                raise DamageError(f"the {kind} collection has {count} of {head.points} points")

    def _project(
        self,
        collection: Collection,
        documents: list[Document],
        stale: list[int],
        mark: Mark,
        generation: int,
    ) -> None:
        encodings = self.encoder.encode(documents, generation)
        points = [point for document in documents for point in points_of(document, encodings)]
        refused = {slot_of(point.id) for point in points if point.id not in encodings}
        skipped = refused | set(mark.skipped).difference(document.slot for document in documents)
        collection.apply(points, stale, mark._replace(skipped=tuple(sorted(skipped))))
