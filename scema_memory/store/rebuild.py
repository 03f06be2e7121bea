"""Replays the log into a new catalog and new collections beside the live ones, then swaps.

The vector cache is filled as it goes, so a run that was killed embeds nothing again.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from scema_memory import settings
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import replace_catalog
from scema_memory.embedding.choice import choose
from scema_memory.errors import InvalidInputError
from scema_memory.index.live import Index
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress
from scema_memory.store.core import Core


@dataclass(frozen=True)
class Rebuild:
    """`embedded` counts the passages that were not in the cache; a dry run leaves them so."""

    model: str | None
    points: dict[Kind, int]
    embedded: int
    corrupt_lines: int
    seconds: float
    dry_run: bool


def rebuild(
    core: Core, kind: Kind | None, model: str | None, dry_run: bool, progress: Progress
) -> Rebuild:
    if kind and model:
        raise InvalidInputError("a store has one model: leave out either the kind or the model")
    started, kinds = time.perf_counter(), [kind] if kind else KINDS
    core.refresh()
    target, embedder = core.settings, core.embedder
    if model:
        target = settings.load(core.root.path, core.arguments | {"model": model, "dimension": None})
        embedder = choose(target)
        embedder.load()
    embedded = 0
    if core.exists():
        with closing(Index(core.ledger, target, embedder)) as index:
            if dry_run:
                embedded = sum(_uncached(index, kind, progress) for kind in kinds)
            else:
                _replay(index, kinds, progress, refold=not kind)
                embedded = index.projector.embedded
    if model and not dry_run:
        _move(core, str(target.model))
    if core.exists() and not dry_run:
        core.kept().index.searching(kinds, id, progress)
    heads = core.ledger.read(Catalog.heads)
    return Rebuild(
        embedder.name,
        {kind: heads[kind].points for kind in kinds},
        embedded,
        core.ledger.read(Catalog.corrupt_count),
        time.perf_counter() - started,
        dry_run,
    )


def _replay(index: Index, kinds: Sequence[Kind], progress: Progress, *, refold: bool) -> None:
    def collection(kind: Kind) -> None:
        with closing(index.engine.draft(kind)) as draft:
            index.projector.catch_up(kind, draft, progress)
            draft.publish()

    if refold and index.ledger.path.exists():
        index.mending(lambda: replace_catalog(index.ledger, progress))
    heads = index.ledger.read(Catalog.heads, progress)
    for kind in kinds:
        if heads[kind].last:
            index.mending(lambda: collection(kind))  # noqa: B023


def _move(core: Core, model: str) -> None:
    with core.ledger.locked(create=True):
        settings.save_model(core.root.path, model)
    core.arguments |= {"model": model, "dimension": None}
    core.refresh(force=True)
    core.kept().index.engine.drop_other_models()


def _uncached(index: Index, kind: Kind, progress: Progress) -> int:
    missing: set[int] = set()
    after = done = 0
    while rows := index.ledger.read(lambda c: list(c.changed_since(kind, after, 256))):  # noqa: B023
        passages = index.projector.passages(rows)
        keys = {p.key for p in passages if isinstance(p.content, str)}
        missing |= keys - index.projector.cache.get(keys).keys()
        after, done = rows[-1].change, done + len(passages)
        progress(f"checking {kind}", done, index.ledger.heads[kind].points)
    return len(missing)
