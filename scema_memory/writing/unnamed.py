"""Ids for imported rows that have none, so that a second run adds nothing.

A row is named by its content, and twins by their order too. But a row with no time may be a turn
that another chat also has. Its id therefore ends in a mark of the file that brought it, and it is
known again only in a file that is mostly that one: the same, grown, cut or edited.
"""

from collections.abc import Iterable
from hashlib import blake2b

from scema_memory.catalog.queries import Catalog

_SHARED_BY_CHANCE = 5  # two short chats may have so many greetings and thanks in common


def content_id(content: str, twin: int) -> str:
    return content if twin == 1 else f"{content}-{twin}"


class Undated:
    def __init__(self, catalog: Catalog, rows: Iterable[tuple[str, str, int]]) -> None:
        """Takes the namespace, the content's hash and the twin's number of each of a file's."""
        self._catalog, self._size, self._known = catalog, 0, 0
        whole = blake2b(digest_size=4)
        for namespace, content, twin in rows:
            whole.update(content.encode())
            self._size += 1
            self._known += bool(self._marks(namespace, content_id(content, twin)))
        self._mark = f".{whole.hexdigest()}.{self._size}"

    def id(self, namespace: str, content: str, twin: int) -> str:
        base = content_id(content, twin)
        return base + next(filter(self._is_this_file, self._marks(namespace, base)), self._mark)

    def _marks(self, namespace: str, base: str) -> list[str]:
        """Release 0.1.0 gave none."""
        marked = [id[len(base) :] for id in self._catalog.ids_beginning(namespace, f"{base}.")]
        return [*marked, ""] if self._catalog.row(namespace, base) else marked

    def _is_this_file(self, mark: str) -> bool:
        noted = mark.rpartition(".")[2]
        size = int(noted) if noted.isdigit() else self._size
        grown_or_cut = self._known in (size, self._size)
        return grown_or_cut or self._known > max(size / 2, _SHARED_BY_CHANCE)
