"""Replays the log into a new catalog and new collections beside the live ones, then swaps.

The vector cache is filled as it goes, so a run that was killed embeds nothing again.
"""

import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import Refold, refolding
from scema_memory.catalog.slots import line_number
from scema_memory.embedding.choice import choose
from scema_memory.errors import InvalidInputError
from scema_memory.index.engine import Engine
from scema_memory.index.live import Index, mending
from scema_memory.index.projector import Projector
from scema_memory.model.values import KINDS, Kind
from scema_memory.progress import Progress
from scema_memory.store.setup import Setup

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
    live: LiveCatalog,
    setup: Setup,
    kind: Kind | None,
    model: str | None,
    dry_run: bool,
    progress: Progress,
) -> Rebuild:
    if kind and model:
        raise InvalidInputError("a store has one model: leave out either the kind or the model")
    started, kinds = time.perf_counter(), [kind] if kind else KINDS
    embedder, target = setup.embedder(), setup.settings
    if model:
        target = setup.with_model(model)
        embedder = choose(target)
        embedder.load()
    embedded = 0
    if live.root.exists():
        with closing(Index(live, target, embedder)) as index:
            if dry_run:
                embedded = sum(_uncached(index, kind, progress) for kind in kinds)
            elif kind or live.root.read_only:
                for one in kinds:
                    embedded = mending(partial(_reproject, index, one, progress))
            else:
                embedded = mending(partial(_replay, index, progress))
    if model and not dry_run:
        setup.move_to(str(target.model))
        setup.open().index.engine.drop_other_models()
    if live.root.exists() and not dry_run:
        setup.open().index.searching(kinds, lambda _: None, None, progress)
    heads = live.read(Catalog.heads)
    return Rebuild(
        embedder.name,
        {kind: heads[kind].points for kind in kinds},
        embedded,
        live.read(Catalog.corrupt_count),
        time.perf_counter() - started,
        dry_run,
    )


def _replay(index: Index, progress: Progress) -> int:
    """Returns the passages embedded."""
    with refolding(index.live) as refold:
        refold.start_child()
        projector = Projector(refold, index.embedder)
        with closing(projector.encoder.cache):
            for kind in KINDS:
                _replay_kind(refold, projector, index.engine, kind, progress)
        refold.publish()
    return projector.encoder.embedded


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
            progress(f"indexing {kind}", line_number(line), 0)
        refold.finish(kind, progress)
        projector.catch_up(kind, draft, progress)
        draft.publish()


def _reproject(index: Index, kind: Kind, progress: Progress) -> int:
    """One collection, from the catalog as it is. Returns the passages embedded."""
    if index.live.catch_up(progress)[kind].last:
        with closing(index.engine.draft(kind)) as draft:
            index.projector.catch_up(kind, draft, progress)
            draft.publish()
    return index.encoder.embedded


def _uncached(index: Index, kind: Kind, progress: Progress) -> int:
    missing: set[int] = set()
    line, last = 0, index.live.catch_up()[kind].last
    while (page := index.live.read(partial(Catalog.changes_since, kind=kind, line=line))).documents:
        missing |= index.encoder.uncached(page.documents)
        line = page.line
        progress(f"checking {kind}", line_number(line), line_number(last))
    return len(missing)
