"""The verbs that move, erase and look after a store."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Annotated

from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.view import View
from scema_memory.errors import InvalidInputError, ScemaError, validating
from scema_memory.exchange import export, snapshot
from scema_memory.exchange.formats import Format
from scema_memory.exchange.importing import Importing
from scema_memory.log.revocations import LIMITED_TOKEN, Revocations, What
from scema_memory.model.lines import Line
from scema_memory.model.values import KINDS, Kind, Name, Text, When
from scema_memory.progress import silent
from scema_memory.store.declaration import IN_PROCESS, OPTIONAL, verb
from scema_memory.store.erasure.erase import Erasure, erase
from scema_memory.store.handle import Handle, Reporter
from scema_memory.store.rebuild import Rebuild, rebuild
from scema_memory.store.stats import Stats, index_state, stats
from scema_memory.store.verify import Verification, verify
from scema_memory.writing.bulk import BulkWrite, Written

logger = logging.getLogger("scema_memory")
File = Annotated[str | os.PathLike[str] | IO[bytes] | IO[str], IN_PROCESS]


class KeepingVerbs(Handle):
    @verb("read")
    def snapshot(self, kind: Kind | None = None) -> bytes:
        """This namespace's live state, for `restore`.

        :param kind: Only this kind.
        """
        take = partial(snapshot.take, kinds=(kind,) if kind else KINDS)
        taken = self._live.read_still(lambda _: self._view(None, take))
        return taken.model_dump_json().encode()

    @verb("write")
    def restore(self, data: Annotated[bytes, IN_PROCESS], *, replace: bool = False) -> int:
        """Make the live state equal to a snapshot's, in its kinds. Returns the lines appended.

        :param data: What `snapshot` gave.
        :param replace: Allow a snapshot of another namespace to replace what this one holds.
        """
        with validating("not a snapshot"):
            wanted = snapshot.checked(data)
        return self._writer().write(
            lambda batch: snapshot.restore(batch, self._namespace, wanted, replace)
        )

    @verb("read")
    def export(self, *, all_namespaces: Annotated[bool, IN_PROCESS] = False) -> Iterator[bytes]:
        """Lines of JSON that `import_file` reads back without loss, history included.

        :param all_namespaces: The whole store, and not this namespace alone.
        """
        if all_namespaces:
            self._require_unscoped("export all namespaces")
        lines = export.exported(self._live, None if all_namespaces else self._namespace)
        return map(Line.encode, lines)

    @verb("write")
    def import_file(
        self,
        file: File,
        *,
        format: Format | None = None,
        index: Annotated[bool, IN_PROCESS] = True,
        progress: Reporter = silent,
    ) -> Written:
        """Read chats, notes, a table, rows or an export.

        :param file: The path of a file, a folder or a zip, or a file that is open.
        :param format: By default it is recognised.
        :param index: If False, leave the embedding to the next recall.
        :param progress: Told how far it has come.
        """
        reading = Importing(self._namespace, self._setup.embedder(), format, bool(self._parent))
        written = BulkWrite(progress, importing=True).run(self._writer(), reading.drafts(file))
        try:
            if written.rows and index:
                self._setup.open().index.catch_up(progress)
        except ScemaError as error:  # the rows are written, so this is no failure of the import
            logger.warning("imported, and not searchable yet: %s", error)
        return replace(
            written, masked=reading.masked, skipped=reading.skipped, unreadable=reading.unreadable
        )

    @verb("write")
    def erase(self, id: Name, *ids: Annotated[Name, OPTIONAL]) -> Erasure:
        """Remove every byte of some memories from the disk. It cannot be undone.

        :param id: The memory.
        :param ids: Any others. They cost next to nothing more.
        """
        return erase(self._live, self._setup, self._namespace, frozenset([id, *ids]))

    @verb("all")
    def erase_namespace(self, name: Name) -> Erasure:
        """Remove every byte of a namespace from the disk, and revoke its tokens, for good.

        :param name: The namespace.
        """
        if name != self._namespace:
            self._require_unscoped("erase another namespace")
        if self._live.root.exists():  # first, so that nobody writes to it again
            self._revoke("namespace", name)
        return erase(self._live, self._setup, name, None)

    @verb("all")
    def revoke(self, token: Text) -> None:
        """Refuse one limited token of the service from now on.

        :param token: As `scema-memory token` printed it.
        """
        self._require_unscoped("revoke a token")
        if not LIMITED_TOKEN.fullmatch(token := token.strip()):
            raise InvalidInputError("it is no limited token; to end them all, change SCEMA_TOKEN")
        self._revoke("token", token)

    @verb("read")
    def namespaces(self) -> list[str]:
        """The namespaces that this handle can reach."""
        return [self._namespace] if self._parent else self._live.read(Catalog.namespaces)

    @verb("all")
    def sync(self, *, optimise: bool = True, progress: Reporter = silent) -> None:
        """Load the model and catch the index up now, not at the next recall.

        :param optimise: In a large store, also wait for HNSW to be built.
        :param progress: Told how far it has come.
        """
        index = (opened := self._setup.open()).index
        index.embedder.load()
        index.retry_refused(progress)
        if optimise:
            index.tend(progress)
        opened.watcher.start()

    @verb("read")
    def stats(self, *, as_of: When | None = None) -> Stats:
        """Counts, and the state of the index. It loads no model.

        :param as_of: The counts as they stood then.
        """
        return stats(self._live, self._setup, self._namespace, self._view(as_of, View.counts))

    @verb("read")
    def lag(self) -> int | None:
        """Lines of the log that the index has not seen; None if its server is out of reach."""
        return index_state(self._live, self._setup).lag

    @verb("all")
    def verify(self, *, progress: Reporter = silent) -> Verification:
        """Compare the catalog and the index with the log, point by point.

        :param progress: Told how far it has come.
        """
        self._require_unscoped("verify the whole store")
        if not self._live.root.exists():
            return Verification(True, [], [], 0)
        return verify(self._setup.open().index, progress)

    @verb("all")
    def rebuild(
        self,
        *,
        kind: Kind | None = None,
        model: Text | None = None,
        dry_run: bool = False,
        progress: Reporter = silent,
    ) -> Rebuild:
        """Replay the log beside the live index and swap.

        :param kind: Only this kind's collection.
        :param model: Move the store to this model.
        :param dry_run: Only count.
        :param progress: Told how far it has come.
        """
        self._require_unscoped("rebuild the whole store")
        return rebuild(self._live, self._setup, kind, model, dry_run, progress)

    def _revoke(self, what: What, name: str) -> None:
        with self._live.locked(create=True):
            Revocations(self._live.root.memory).add(what, name)
