"""Makes the copy, and swaps it in.

Only the swap is under the store's lock, and the logs are its last step but the new catalog. After
a kill a memory is therefore either gone everywhere, or still in the log.
"""

import glob
import logging
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from scema_memory import children
from scema_memory.catalog.follower import follow
from scema_memory.catalog.live import LiveCatalog
from scema_memory.catalog.queries import Catalog
from scema_memory.catalog.refold import LONG_LOG, workplace
from scema_memory.catalog.view import not_found
from scema_memory.embedding.cache import caches
from scema_memory.errors import IndexUnavailableError, StaleError
from scema_memory.index.live import mending
from scema_memory.index.server.identity import has_met_a_server, note_erasure
from scema_memory.index.space import engine_for, known_space
from scema_memory.log import disk
from scema_memory.log.root import remove_abandoned_scratch
from scema_memory.model.reinforcement import FixedRate
from scema_memory.store.erasure.copy import Copy
from scema_memory.store.erasure.target import Target
from scema_memory.store.setup import Setup
from scema_memory.store.verify import CorruptLine

logger = logging.getLogger("scema_memory")
_SHORT_TAIL, _MOST_ROUNDS = 32 << 10, 8  # bytes that may be left for the round under the lock


@dataclass(frozen=True)
class Erasure:
    memories: int
    lines: int
    untraced: list[CorruptLine]
    """Corrupt lines that may belong to anything. They stay: look at them yourself."""
    server_pending: bool
    """A Qdrant server, or one of its nodes, was out of reach. Its vectors go when it is back."""


def erase(live: LiveCatalog, setup: Setup, namespace: str, ids: frozenset[str] | None) -> Erasure:
    """Some memories, or with no ids the whole namespace."""
    if not live.root.exists():
        if ids:
            raise not_found(min(ids), namespace)
        return Erasure(0, 0, [], False)
    with live.locked(create=True):  # which fails at once if the root is read-only
        live.catch_up()
    copy = mending(lambda: _attempt(live, setup, Target(namespace, ids)))
    pending = bool(copy.lines) and not _reach_server(copy)
    return Erasure(len(copy.target.slots), copy.lines, copy.untraced, pending)


def _attempt(live: LiveCatalog, setup: Setup, target: Target) -> Copy:
    root = live.root
    # A child needs neither the caller's model nor its strategy, and they may not be picklable.
    settings = setup.settings.model_copy(update={"model": None, "strategy": FixedRate()})
    with ExitStack() as stack:
        stack.enter_context(disk.FolderLock(disk.make_folder(root.index / "erasing")))
        folder = stack.enter_context(workplace(live)).folder
        stack.callback(_remove_drafts, live, folder.name)
        copy = Copy(root, folder, target, settings, known_space(root, setup.embedder()))
        for rounds in range(_MOST_ROUNDS):
            heads = live.catch_up().items()
            behind = sum(head.position.offset - copy.read[k].offset for k, head in heads)
            if rounds and behind <= _SHORT_TAIL:
                break
            copy = children.call(copy.advanced) if behind > LONG_LOG else copy.advanced(live)
        # Freeing a large file takes long, and is put off while something holds it open.
        stack.enter_context(disk.held_open(_large_files(live, copy)))
        with live.locked():
            if copy.advanced(live, last=True).lines:
                _swap(live, copy)
    return copy


def _swap(live: LiveCatalog, copy: Copy) -> None:
    root = live.root
    if not copy.catalog_path.exists():
        raise StaleError(f"{copy.folder} was removed")
    with live.replacing():  # first, so that nobody can cache or index it again
        root.clear_index(copy.drafts, keep=copy.folder)
        remove_abandoned_scratch()
        note_erasure(root, copy.drafts, copy.folder)
        for cache in caches(root):
            with closing(cache):
                cache.erase(copy.target.cache_keys)
        _remove_drafts(live, "*", keep=[draft.path for draft in copy.drafts.values()])
        copy.replace_logs(live)
        if copy.space and copy.prepared:
            with closing(engine_for(root, copy.settings, copy.space)) as engine:
                for kind in copy.prepared:
                    engine.adopt(kind, copy.folder)
        with closing(Catalog(copy.catalog_path)) as catalog:
            for file in live.log.files.values():
                follow(catalog, file, file.stamp())  # no line is new, only the stamps
        with disk.translating():
            copy.catalog_path.rename(live.path)


def _large_files(live: LiveCatalog, copy: Copy) -> list[Path]:
    shards = (path for kind in copy.drafts for path in live.root.shards(kind))
    logs = [live.log.files[kind].path for kind in copy.drafts]
    return [*logs, *(file for folder in shards for file in disk.files_under(folder))]


@disk.translating()
def _remove_drafts(live: LiveCatalog, maker: str, keep: Collection[Path] = ()) -> None:
    """Of the logs. Those that a kill has left may hold anything."""
    for real in {file.path.resolve() for file in live.log.files.values()}:
        for draft in disk.matching(real.parent, f"{glob.escape(real.name)}.{maker}.tmp"):
            if draft not in keep:
                draft.unlink(missing_ok=True)


def _reach_server(copy: Copy) -> bool:
    if not has_met_a_server(copy.root):
        return True
    if not copy.settings.qdrant_url:
        return False
    from scema_memory.index.server.server import Server

    try:
        if copy.space and copy.prepared:
            with closing(engine_for(copy.root, copy.settings, copy.space)) as engine:
                for kind in copy.prepared:
                    engine.open(kind).close()
        with closing(Server(copy.root, copy.settings)) as server:
            server.drop_erased()
            return server.all_nodes_agree()
    except (IndexUnavailableError, StaleError) as error:
        logger.warning("the erasure reaches the server later: %s", error)
        return False
