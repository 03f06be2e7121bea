"""An export is the log's good lines in the order of writing, each under its memory's own id."""

import heapq
from collections.abc import Iterator

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import line_range
from scema_memory.errors import StorageError
from scema_memory.model.lines import Line
from scema_memory.model.values import KINDS, Kind

_PAGE_LINES, _PAGE_BYTES = 500, 4 << 20


def exported(live: LiveCatalog, namespace: str | None) -> Iterator[Line]:
    """As the store stood when this began. Writers go on meanwhile."""
    ends = live.read_locked(
        lambda c: {k: (head.last, c.checksum_at(head.last)) for k, head in c.heads().items()}
    )
    files = (_lines(live, kind, namespace, *ends[kind]) for kind in KINDS)
    return heapq.merge(*files, key=lambda line: line.seq)


def _lines(
    live: LiveCatalog, kind: Kind, namespace: str | None, last: int, checksum: int | None
) -> Iterator[Line]:
    after = line_range(kind)[0]

    def page(catalog: Catalog) -> list[tuple[int, Line]]:
        if catalog.checksum_at(last) != checksum:
            raise StorageError(
                "the log was erased from or replaced during the export; export again"
            )
        found, size = [], 0
        places = catalog.lines_after(after, last, namespace, _PAGE_LINES)
        lines = live.lines(span for *_, span in places)
        for (seq, id, span), line in zip(places, lines, strict=True):
            found.append(
                (span.line, line.model_copy(update={"id": id, "seq": seq, "v": line.least_version}))
            )
            if (size := size + span.end - span.start) > _PAGE_BYTES:
                break
        return found

    while lines := live.read_locked(page):
        yield from (line for _, line in lines if line.body.body != "erasure")
        after = lines[-1][0]
