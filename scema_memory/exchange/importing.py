"""A file into the store: read, check all, write, index."""

import codecs
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, TextIO, cast

from scema_memory.errors import IndexUnavailableError, InvalidInputError
from scema_memory.exchange import formats, reader
from scema_memory.model.values import KINDS
from scema_memory.progress import Progress
from scema_memory.store.bulk import Placed, Written, write_all
from scema_memory.store.core import Core

logger = logging.getLogger("scema_memory")


def import_file(
    core: Core,
    namespace: str,
    scoped: bool,
    file: str | os.PathLike[str] | IO[bytes],
    progress: Progress,
) -> Written:
    def allowed(source: IO[bytes]) -> Iterator[Placed]:
        rows = reader.objects(cast(TextIO, codecs.getreader("utf-8-sig")(source)))
        for place, draft in formats.drafts(rows, namespace, core.embedder):
            if scoped and draft.line.ns != namespace:
                raise InvalidInputError(
                    f"{place}: a handle scoped to {namespace!r} cannot write to {draft.line.ns!r}"
                )
            yield place, draft

    core.refresh()
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            try:
                file = stack.enter_context(open(file, "rb"))
            except OSError as error:
                raise InvalidInputError(f"cannot read {file}: {error.strerror}") from None
        written = write_all(core, allowed(file), progress, importing=True)
    try:
        if written.rows:
            core.kept().index.searching(KINDS, id, progress)
    except IndexUnavailableError as error:
        logger.warning("imported, and not searchable yet: %s", error)
    return written
