"""A file into the store: read, check all, write, index."""

import codecs
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from io import TextIOBase
from typing import IO, Any, TextIO, cast

from scema_memory.errors import InvalidInputError, ScemaError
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
    file: str | os.PathLike[str] | IO[bytes] | IO[str],
    progress: Progress,
) -> Written:
    def allowed(source: Any) -> Iterator[Placed]:
        text = source if isinstance(source, TextIOBase) else codecs.getreader("utf-8")(source)
        rows = reader.objects(cast(TextIO, text))
        for place, draft in formats.drafts(rows, namespace, core.embedder):
            if scoped and draft.line.ns != namespace:
                raise InvalidInputError(
                    f"{place}: a handle scoped to {namespace!r} cannot write to {draft.line.ns!r}"
                )
            yield place, draft

    core.refresh()
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            path = os.fspath(file)
            try:
                file = stack.enter_context(open(path, "rb"))
            except (OSError, ValueError) as error:
                raise InvalidInputError(
                    f"cannot read {path!r}: {getattr(error, 'strerror', error)}"
                ) from None
        written = write_all(core, allowed(file), progress, importing=True)
    try:
        if written.rows:
            core.kept().index.searching(KINDS, id, progress)
    except ScemaError as error:  # the rows are written, so this is no failure of the import
        logger.warning("imported, and not searchable yet: %s", error)
    return written
