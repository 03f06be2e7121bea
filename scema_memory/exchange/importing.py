"""A caller's file as drafts."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

from scema_memory.embedding.embedder import Embedder
from scema_memory.errors import InvalidInputError
from scema_memory.exchange import formats, reader
from scema_memory.writing.bulk import Placed


def opened(file: str | os.PathLike[str] | IO[Any]) -> AbstractContextManager[IO[Any]]:
    """A caller's file. One that is open already stays open."""
    if not isinstance(file, str | os.PathLike):
        return nullcontext(file)
    try:
        return open(file, "rb")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InvalidInputError(f"cannot read {os.fspath(file)!r}: {reason}") from None


def drafts_in(
    file: IO[Any], namespace: str, embedder: Embedder, *, confined: bool
) -> Iterator[Placed]:
    """`namespace` is for the rows that name none. If `confined`, no row may name another."""
    for place, draft in formats.drafts(reader.objects(file), namespace, embedder):
        if confined and draft.line.ns != namespace:
            raise InvalidInputError(
                f"{place}: a handle scoped to {namespace!r} cannot write to {draft.line.ns!r}"
            )
        yield place, draft
