"""A file into the store: read, check all, write, index."""

import codecs
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from io import TextIOBase
from typing import IO, Any, TextIO, cast

from scema_memory.errors import InvalidInputError, ScemaError
from scema_memory.exchange import formats, reader
from scema_memory.model.values import KINDS
from scema_memory.progress import Progress
from scema_memory.store.bulk import Placed, Written, write_all
from scema_memory.store.core import Core

logger = logging.getLogger("scema_memory")


def opened(file: str | os.PathLike[str] | IO[Any]) -> AbstractContextManager[IO[Any]]:
    """A caller's file. One that is open already stays open."""
    if not isinstance(file, str | os.PathLike):
        return nullcontext(file)
    try:
        return open(file, "rb")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InvalidInputError(f"cannot read {os.fspath(file)!r}: {reason}") from None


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
    with opened(file) as source:
        written = write_all(core, allowed(source), progress, importing=True)
    try:
        if written.rows:
            core.kept().index.searching(KINDS, id, progress)
    except ScemaError as error:  # the rows are written, so this is no failure of the import
        logger.warning("imported, and not searchable yet: %s", error)
    return written
