"""Replays the log into a new catalog and new collections beside the live ones, then swaps.

The vector cache is filled as it goes, so a run that was killed embeds nothing again.
"""

import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from scema_memory import settings
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import Refold, refolding
from scema_memory.catalog.schema import line_place
from scema_memory.embedding.choice import choose
from scema_memory.errors import InvalidInputError
from scema_memory.index.engine import Engine
from scema_memory.index.live import Index
from scema_memory.index.projector import Projector
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress
from scema_memory.store.core import Core

_WAIT_FOR_ROWS = 0.02  # seconds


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
            elif kind:
                embedded = index.mending(partial(_reproject, index, kind, progress))
            else:
                embedded = index.mending(partial(_replay, index, progress))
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


def _replay(index: Index, progress: Progress) -> int:
    """Returns the passages embedded."""
    with refolding(index.ledger) as refold:
        refold.start_child()
        projector = Projector(refold, index.embedder)
        with closing(projector.cache):
            for kind in KINDS:
                _replay_kind(refold, projector, index.engine, kind, progress)
        refold.publish()
    return projector.embedded


def _replay_kind(
    refold: Refold, projector: Projector, engine: Engine, kind: Kind, progress: Progress
) -> None:
    if not refold.size(kind):
        return
    with closing(engine.draft(kind)) as draft:
        line = 0
        while refold.under_way(kind):
            if line == (line := projector.step(kind, draft)):
                time.sleep(_WAIT_FOR_ROWS)
            progress(f"indexing {kind}", line_place(line)[1], 0)
        refold.finish(kind, progress)
        projector.catch_up(kind, draft, progress)
        draft.publish()


def _reproject(index: Index, kind: Kind, progress: Progress) -> int:
    """One collection, from the catalog as it is. Returns the passages embedded."""
    if index.ledger.read(Catalog.heads, progress)[kind].last:
        with closing(index.engine.draft(kind)) as draft:
            index.projector.catch_up(kind, draft, progress)
            draft.publish()
    return index.projector.embedded


def _move(core: Core, model: str) -> None:
    with core.ledger.locked(create=True):
        settings.save_model(core.root.path, model)
    core.arguments |= {"model": model, "dimension": None}
    core.refresh(force=True)
    core.kept().index.engine.drop_other_models()


def _uncached(index: Index, kind: Kind, progress: Progress) -> int:
    missing: set[int] = set()
    after = done = 0
    while page := index.ledger.read(partial(Catalog.changed_since, kind=kind, line=after)):
        passages = index.projector.passages(page)
        keys = {p.key for p in passages if isinstance(p.content, str)}
        missing |= keys - index.projector.cache.get(keys).keys()
        after, done = page[-1].facts.change, done + len(passages)
        progress(f"checking {kind}", done, index.ledger.heads[kind].points)
    return len(missing)
