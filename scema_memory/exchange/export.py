"""An export is the log's good lines in the order of writing, each under its memory's own id."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from scema_memory.catalog.database import Database
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.slots import kind_of
from scema_memory.errors import DamageError, StaleError, StorageError
from scema_memory.log.file import OpenLog
from scema_memory.model.lines import Line
from scema_memory.model.values import Kind

_PLACES = "CREATE TABLE places (line, seq, ns, id, start, end)"
_IN_ORDER = "SELECT * FROM places ORDER BY seq, line"


def exported(live: LiveCatalog, namespace: str | None) -> Iterator[Line]:
    """As the store stood when this began, less what is erased meanwhile. Writers go on.

    An erasure moves lines, so this reads the files that were there at first, through descriptors.
    """
    return _lines(live, *live.read_still(partial(_as_it_stands, live, namespace)))


def _as_it_stands(
    live: LiveCatalog, namespace: str | None, catalog: Catalog
) -> tuple[Database, dict[Kind, OpenLog], int]:
    places = Database(None, _PLACES, 1, draft=True)
    rows = catalog.places_of_lines(namespace)
    places.transaction(lambda: places.run_each("INSERT INTO places VALUES (?,?,?,?,?,?)", rows))
    files = {k: OpenLog(live.log.files[k]) for k, head in catalog.heads().items() if head.last}
    if not catalog.in_place():
        raise StaleError("the log was replaced")
    return places, files, catalog.generation


def _lines(
    live: LiveCatalog, places: Database, files: dict[Kind, OpenLog], generation: int
) -> Iterator[Line]:
    with closing(places):
        for key, seq, namespace, id, start, end in places.stream(_IN_ORDER):
            try:
                line = files[kind_of(key)].line_at(start, end)
            except DamageError:
                raise StorageError("the log was edited during the export; export again") from None
            if line.body.body == "erasure":
                continue
            if live.intact(generation) or live.read(partial(_is_kept, namespace, id, line)):
                yield line.model_copy(update={"id": id, "seq": seq, "v": line.least_version})


def _is_kept(namespace: str, id: str, line: Line, catalog: Catalog) -> bool:
    """Whether no erasure has taken the line's memory, or the one that it leads to."""
    return all(catalog.row(namespace, one) for one in (id, getattr(line.body, "to", None) or id))
